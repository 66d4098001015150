//! The state that only some receive queue pairs have: for keeping packets that arrive out of order,
//! for posting READs, and for congestion control that follows ACKs.

use super::read_requester::ReadRequester;
use super::reorder::ReorderBuffer;
use super::sack_receiver::SackReceiver;
use crate::device::Options;
use crate::fabric::Fabric;
use crate::traffic::{Connection, ConnectionId, Operation};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(super) struct Extensions {
    pub reorder: Option<ReorderBuffer>,
    pub read_requester: Option<ReadRequester>,
    /// Ultra Ethernet's and TCP's, in place of RoCE's sequence checks.
    pub sack_receiver: Option<Box<SackReceiver>>,
    /// The options of the last data packet, where RoCE's ACKs echo them.
    pub echoed: Option<Box<Options>>,
    /// Whether the queue pair is in a ready list.
    pub is_queued: bool,
}

impl Extensions {
    pub fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let rules = fabric.nic(connection.to.host, connection.to.nic);
        let selective = connection.uses_selective_repeat(fabric);
        let wait = if rules.out_of_order { rules.reorder_wait } else { Time::ZERO };
        let sack_receiver = SackReceiver::new(connection, fabric);
        let is_roce = sack_receiver.is_none();
        let echoed = (is_roce && connection.is_ack_driven(fabric)).then(Box::default);
        let reorder = (is_roce && (rules.out_of_order || selective))
            .then(|| ReorderBuffer::new(selective, wait, rules.reorder_wait.min(rules.nak_repeat)));
        let read_requester = match connection.attributes.operation {
            Operation::Read(transfer) => Some(ReadRequester::new(id, connection, transfer)),
            _ => None,
        };
        (reorder.is_some() || read_requester.is_some() || connection.is_ack_driven(fabric)).then(
            || Box::new(Self { reorder, read_requester, sack_receiver, echoed, is_queued: false }),
        )
    }
}
