//! `rate_scope: destination`: the queue pairs to one destination share one DCQCN state.
//!
//! A CNP for any of them cuts the shared rate, and the byte counter counts what all of them send.
//! Each is paced at that rate by itself, so n of them may send n times as much. A flow that has a
//! `rate` of its own has another ceiling, and shares only with those that have the same.
//!
//! The state lies in the queue pair that used it last, and the next one copies it from there. So
//! queue pairs need no pointer to it, and a NIC that shares nothing pays one test of a flag.

use super::shared_rates::{LastSkip, SharedRates};
use super::{Nic, SendQp};
use crate::device::cc::{CongestionControl, Skipped};
use crate::units::Time;

impl Nic {
    /// Groups the send queue pairs as the rules say. Each must have its current state.
    pub(super) fn group_rates(&mut self) {
        self.cold.shared_rates = match self.rules.reaction_point.is_per_destination {
            true => SharedRates::new(&self.send_qps),
            false => SharedRates::default(),
        };
        self.shares_rates = self.cold.shared_rates.is_any_shared();
    }

    /// Gives a send queue pair the current state of its group. Call it before the queue pair reads
    /// or changes its rate.
    #[inline(always)]
    pub(super) fn load_rate(&mut self, slot: u32) {
        if self.shares_rates {
            self.load_shared_rate(slot);
        }
    }

    #[cold]
    #[inline(never)]
    fn load_shared_rate(&mut self, slot: u32) {
        let holder = std::mem::replace(&mut self.cold.shared_rates.group_mut(slot).holder, slot);
        if holder != slot {
            self.send_qps[slot as usize].cc = self.send_qps[holder as usize].cc.clone();
        }
    }

    /// The current congestion control of a send queue pair.
    pub(super) fn congestion_control(&self, slot: u32) -> &CongestionControl {
        let holder =
            if self.shares_rates { self.cold.shared_rates.group(slot).holder } else { slot };
        &self.send_qps[holder as usize].cc
    }

    /// The send queue pairs that have the state of `slot`, itself included.
    pub(super) fn sharers(&self, slot: u32) -> impl Iterator<Item = &SendQp> {
        let group = self.shares_rates.then(|| &self.cold.shared_rates.group(slot).slots);
        let slots = group.into_iter().flatten().copied().chain(group.is_none().then_some(slot));
        slots.map(|slot| &self.send_qps[slot as usize])
    }

    /// Carries a send queue pair's rate over time that `fast` skipped. A shared state passes through
    /// that time once, however many of its queue pairs skipped it.
    pub(super) fn skip_rate(&mut self, now: Time, slot: u32, mut skipped: Skipped) {
        self.load_rate(slot);
        let state = &mut self.send_qps[slot as usize].cc;
        if self.shares_rates {
            let last_skip = &mut self.cold.shared_rates.group_mut(slot).last_skip;
            match last_skip.as_deref() {
                Some(last) if last.end == now => {
                    *state = last.state_before.clone();
                    skipped = skipped.together_with(last.skipped);
                }
                Some(last) => skipped = skipped.not_before(last.end),
                None => {}
            }
            *last_skip = Some(LastSkip { end: now, skipped, state_before: state.clone() }.into());
        }
        state.skip(now, skipped, &self.rules);
    }
}
