//! The state that only some receive queue pairs have: for keeping packets that arrive out of order, and for posting READs.

use super::read_requester::Reader;
use super::reorder::Reorder;
use crate::fabric::Fabric;
use crate::traffic::{Connection, ConnectionId, Operation};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(super) struct Options {
    pub reorder: Option<Reorder>,
    pub reader: Option<Reader>,
    /// Whether the NIC has it in line to send.
    pub in_line: bool,
}

impl Options {
    pub fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let rules = fabric.nic(connection.to.host, connection.to.nic);
        let selective = connection.repeats_selectively(fabric);
        let wait = if rules.out_of_order { rules.reorder_wait } else { Time::ZERO };
        let reorder = (rules.out_of_order || selective)
            .then(|| Reorder::new(selective, wait, rules.reorder_wait.min(rules.nak_repeat)));
        let reader = match connection.attributes.operation {
            Operation::Read(transfer) => Some(Reader::new(id, connection, transfer)),
            _ => None,
        };
        (reorder.is_some() || reader.is_some())
            .then(|| Box::new(Self { reorder, reader, in_line: false }))
    }
}
