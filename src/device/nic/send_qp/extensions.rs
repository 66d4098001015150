//! The state that only some send queue pairs have: for selective repeat, for answering READs, for
//! a tenant's rate limit, and for congestion control that follows ACKs.

use std::collections::VecDeque;
use std::ops::Range;

use super::sack_sender::SackSender;
use crate::device::Packet;
use crate::fabric::Fabric;
use crate::scenario::congestion::CongestionControl;
use crate::traffic::Connection;
use crate::units::{ByteTime, Time};

#[derive(Debug, Clone)]
pub(super) struct Extensions {
    /// The ranges of PSNs that the receiver has reported missing.
    pub resends: VecDeque<Range<u64>>,
    /// On a connection for READs, the number of messages that have been requested.
    pub read_messages: Option<u64>,
    /// The tenant's index, and its rate limit as the time for one byte.
    pub tenant: Option<(u16, ByteTime)>,
    /// The time that the next packet has reserved under the tenant's limit.
    pub tenant_send_at: Option<Time>,
    /// The flags by which RoCE's data has a timestamp, and collects telemetry.
    pub option_flags: u8,
    /// Ultra Ethernet's and TCP's, in place of go-back-N.
    pub sack_sender: Option<Box<SackSender>>,
}

impl Extensions {
    pub fn new(connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let tenant = connection.attributes.tenant.map(|(index, rate)| (index, rate.byte_time()));
        let read_messages = connection.is_read().then_some(0);
        let needed = tenant.is_some()
            || read_messages.is_some()
            || connection.uses_selective_repeat(fabric)
            || connection.is_ack_driven(fabric);
        let option_flags = match connection.nic_algorithm(fabric) {
            None | Some(CongestionControl::Dcqcn | CongestionControl::Nscc) => 0,
            Some(CongestionControl::Hpcc) => Packet::OPTIONS | Packet::TELEMETRY,
            Some(_) => Packet::OPTIONS,
        };
        needed.then(|| {
            Box::new(Self {
                resends: VecDeque::new(),
                read_messages,
                tenant,
                tenant_send_at: None,
                option_flags,
                sack_sender: SackSender::new(connection, fabric),
            })
        })
    }
}
