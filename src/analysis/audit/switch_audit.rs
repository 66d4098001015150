//! The thresholds of one switch's buffer in a steady state.

use super::offered_load::PortPriority;
use crate::analysis::wording::size;
use crate::fabric::switch::QueueRules;
use crate::fabric::{Fabric, SwitchPlan};
use crate::topology::NodeId;

/// Egress queues of switches.
pub(super) type Queues = foldhash::HashSet<(NodeId, PortPriority)>;

/// Binary search for the most cells that `fits` accepts, or else 0. It must accept any fewer too.
pub(super) fn largest_fitting(fits: impl Fn(u32) -> bool) -> u32 {
    (0..31)
        .rev()
        .fold(0, |cells, bit| if fits(cells | 1 << bit) { cells | 1 << bit } else { cells })
}

/// One switch, as the checks of its buffer see it.
pub(super) struct SwitchAudit<'a> {
    pub fabric: &'a Fabric,
    pub node: NodeId,
    pub plan: &'a SwitchPlan,
}

impl<'a> SwitchAudit<'a> {
    pub fn new(fabric: &'a Fabric, node: NodeId) -> Self {
        Self { fabric, node, plan: fabric.switch(node) }
    }

    pub fn rules(&self, (port, priority): PortPriority) -> &QueueRules {
        &self.plan.ports[usize::from(port)].queues[priority]
    }

    pub fn slice(&self, (port, _): PortPriority) -> usize {
        self.plan.buffer.slice_of[usize::from(port)].into()
    }

    pub fn size(&self, cells: u64) -> String {
        size(cells * u64::from(self.plan.buffer.cell))
    }

    /// The cells that arrive at a group after it sends XOFF, capped at its headroom.
    pub fn headroom_used(&self, group: PortPriority, frame: u32) -> u64 {
        let link = self.plan.ports[usize::from(group.0)].link;
        let buffer = &self.plan.buffer;
        link.with_frame_size(frame)
            .headroom(buffer.cell.into(), buffer.cell_overhead.into())
            .min(self.rules(group).headroom.into())
    }

    /// The cells at which each of `groups` pauses, while all of them fill and no others do.
    pub fn xoff_thresholds(&self, groups: &[PortPriority]) -> Vec<u64> {
        // A slice's free cells once its groups are full, and an equal share of its pool.
        let steady_state = |slice: usize| {
            let pool = self.plan.buffer.ingress_pools[slice];
            let in_slice =
                Vec::from_iter(groups.iter().filter(|&&group| self.slice(group) == slice));
            let fits = |free: u32| {
                in_slice
                    .iter()
                    .map(|&&group| u64::from(self.rules(group).ingress.limit(free)))
                    .sum::<u64>()
                    + u64::from(free)
                    <= pool.into()
            };
            (largest_fitting(fits), pool / in_slice.len().max(1) as u32)
        };
        let slices: Vec<_> = (0..self.plan.buffer.ingress_pools.len()).map(steady_state).collect();
        let limit = |&group: &PortPriority| {
            let quota = self.rules(group).ingress;
            let (free, share) = slices[self.slice(group)];
            // With no cell free, the groups pause because the pool has run out.
            u64::from(quota.reserved)
                + u64::from(if free == 0 { quota.limit(1).min(share) } else { quota.limit(free) })
        };
        groups.iter().map(limit).collect()
    }
}
