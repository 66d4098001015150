//! Which send queue pairs share a DCQCN state. `rate_scope.rs` has the rule.

use indexmap::IndexMap;

use super::send_qp::SendQp;
use crate::device::cc::{CongestionControl, Skipped};
use crate::units::Time;

#[derive(Debug, Clone, Default)]
pub(super) struct SharedRates {
    /// The index in `groups` of each send queue pair, by its slot.
    group_of: Vec<u32>,
    groups: Vec<Group>,
}

/// The send queue pairs that share one state.
#[derive(Debug, Clone, Default)]
pub(super) struct Group {
    pub slots: Vec<u32>,
    /// The slot whose copy of the state is current.
    pub holder: u32,
    pub last_skip: Option<Box<LastSkip>>,
}

#[derive(Debug, Clone)]
pub(super) struct LastSkip {
    pub end: Time,
    pub skipped: Skipped,
    pub state_before: CongestionControl,
}

impl SharedRates {
    /// Each group goes on from the state of its slowest queue pair.
    pub fn new(send_qps: &[SendQp]) -> Self {
        let mut groups = IndexMap::<_, Group>::new();
        let mut group_of = Vec::new();
        for (slot, send_qp) in (0..).zip(send_qps) {
            let alone = send_qp.cc.is_ack_driven().then_some(slot);
            let entry =
                groups.entry((send_qp.destination(), send_qp.cc.line_rate().as_bps(), alone));
            group_of.push(entry.index() as u32);
            let group = entry.or_insert_with(|| Group { holder: slot, ..Group::default() });
            group.slots.push(slot);
            if send_qp.cc.rate() < send_qps[group.holder as usize].cc.rate() {
                group.holder = slot;
            }
        }
        Self { group_of, groups: groups.into_values().collect() }
    }

    pub fn is_any_shared(&self) -> bool {
        self.groups.len() < self.group_of.len()
    }

    pub fn group(&self, slot: u32) -> &Group {
        &self.groups[self.group_of[slot as usize] as usize]
    }

    pub fn group_mut(&mut self, slot: u32) -> &mut Group {
        &mut self.groups[self.group_of[slot as usize] as usize]
    }
}
