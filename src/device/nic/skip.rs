//! A NIC's part in skipping.

use super::{Advance, LongFlow, Nic, SkippedCalls};
use crate::device::Output;
use crate::units::Time;

impl Nic {
    /// Whether congestion control holds a send queue pair's rate down.
    pub fn is_slowed(&self, slot: u32) -> bool {
        self.congestion_control(slot).next_increase() != Time::NEVER
    }

    /// `None` if the queue pair has nothing new to send, or cannot be held.
    pub fn long_flow(&self, slot: u32) -> Option<LongFlow> {
        self.send_qps[slot as usize].long_flow(self.is_slowed(slot))
    }

    /// Carries a rate over skipped calls, unless it is in use and so is current.
    pub(in crate::device) fn bridge(&mut self, now: Time, slot: u32, calls: SkippedCalls) {
        let since = self
            .sharers(slot)
            .try_fold(calls.since, |since, send_qp| Some(since.max(send_qp.idle_since()?)));
        if let Some(since) = since {
            let skipped = self.send_qps[slot as usize].skipped_in(calls, [since, now]);
            self.skip_rate(now, slot, skipped);
        }
    }

    pub(in crate::device) fn hold(&mut self, slot: u32) {
        self.send_qps[slot as usize].hold();
    }

    pub(in crate::device) fn resume(
        &mut self,
        now: Time,
        slot: u32,
        advance: Advance,
        out: &mut impl Output,
    ) {
        let skipped = self.send_qps[slot as usize].resume(advance);
        self.skip_rate(now, slot, skipped);
        self.schedule_if_idle(now, slot);
        self.poll_transmit(now, out);
    }

    pub(in crate::device) fn deliver_skipped(&mut self, slot: u32, advance: Advance) {
        self.recv_qps[slot as usize].accept_skipped(advance.packets, advance.bytes);
        self.counts.delivered_bytes += advance.bytes;
    }
}
