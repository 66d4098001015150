//! The state that only some send queue pairs have: for selective repeat, for answering READs, and
//! for a tenant's rate limit.

use std::collections::VecDeque;
use std::ops::Range;

use crate::fabric::Fabric;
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
}

impl Extensions {
    pub fn new(connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let tenant = connection.attributes.tenant.map(|(index, rate)| (index, rate.byte_time()));
        let read_messages = connection.is_read().then_some(0);
        let needed =
            tenant.is_some() || read_messages.is_some() || connection.uses_selective_repeat(fabric);
        needed.then(|| {
            Box::new(Self { resends: VecDeque::new(), read_messages, tenant, tenant_send_at: None })
        })
    }
}
