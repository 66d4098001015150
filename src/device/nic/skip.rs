//! A NIC's part in skipping.

use super::{Advance, Nic, SkippedCalls};
use crate::device::Output;
use crate::units::Time;

impl Nic {
    pub(in crate::device) fn bridge(&mut self, now: Time, slot: u32, calls: SkippedCalls) {
        self.send_qps[slot as usize].bridge(now, calls, &self.rules);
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
        self.send_qps[slot as usize].resume(now, advance, &self.rules);
        self.schedule_if_idle(now, slot);
        self.poll_transmit(now, out);
    }

    pub(in crate::device) fn deliver_skipped(&mut self, slot: u32, advance: Advance) {
        self.recv_qps[slot as usize].accept_skipped(advance.packets, advance.bytes);
        self.counts.delivered_bytes += advance.bytes;
    }
}
