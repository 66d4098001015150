//! Which flows results list one by one: all of them, or a sample that is spread over the run.
//!
//! Each connection has a quota. One that outgrows it lists every second flow, then every fourth,
//! and so on. Connections begin at different flows, so that no step of a job is always left out.

use std::ops::Range;

use crate::traffic::{ConnectionId, Program};

/// About how many flows, and how many spans, are listed. A large collective has billions.
pub(crate) const MAX_LISTED: usize = 1 << 19;

#[derive(Debug, Clone, Copy)]
pub(crate) struct FlowSample {
    /// The most flows that one connection lists.
    pub quota: u32,
}

impl FlowSample {
    pub fn new(program: &Program) -> Self {
        let flows: u64 = program.workloads.iter().map(|workload| workload.flows).sum();
        let share = (MAX_LISTED / program.connections.len().max(1)).max(1) as u32;
        Self { quota: if flows <= MAX_LISTED as u64 { u32::MAX } else { share } }
    }

    /// Whether flow `index` is listed, once its connection has come to flow `latest`.
    pub fn lists(self, connection: ConnectionId, index: u32, latest: u32) -> bool {
        (u64::from(index) + u64::from(connection)).is_multiple_of(self.stride(latest))
    }

    /// Which of a connection's last `flows` are listed.
    pub fn listed(self, connection: ConnectionId, flows: Range<u32>) -> impl Iterator<Item = u32> {
        let stride = self.stride(flows.end.saturating_sub(1));
        let offset = u64::from(flows.start) + u64::from(connection);
        flows.skip((offset.next_multiple_of(stride) - offset) as usize).step_by(stride as usize)
    }

    fn stride(self, latest: u32) -> u64 {
        (u64::from(latest / self.quota) + 1).next_power_of_two()
    }
}
