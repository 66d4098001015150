//! When a NIC sends XOFF and XON: as its receive buffer fills and drains, or in a PFC storm.
//!
//! Data waits in the receive buffer only while `receive.rate` or a fault slows the host, and until
//! that backlog has drained. Levels are bytes of frames, for each priority.
//!
//! - **XOFF** is asserted on a lossless priority when only `pfc.headroom` is left of
//!   `receive.buffer`, or a packet overflows it. A `pause_storm` fault asserts it on all of them.
//! - **XON** is asserted when the buffer has drained to `pfc.xon_offset` under the XOFF level.

use super::Nic;
use crate::device::{DropReason, Output, Packet, priorities};
use crate::units::Time;

impl Nic {
    /// Stores a data packet, and asserts XOFF on a lossless priority that reaches its XOFF level or
    /// overflows.
    #[inline(never)]
    pub(super) fn buffer_packet(&mut self, now: Time, packet: &Packet) {
        let priority = self.rules.classifier.priority(packet.qos_tag);
        let stored = self.cold.receive_buffer.push(now, *packet, priority, &self.rules.receive);
        if !stored {
            self.record_drop(now, packet, DropReason::ReceiveBuffer);
        } else if packet.has(Packet::OPTIONS) {
            self.cold.receive_buffer.options.push_back(self.cold.arriving_options);
        }
        let occupancy = self.cold.receive_buffer.occupancy[priority];
        let at_xoff = occupancy > 0 && (occupancy >= self.rules.receive.xoff[priority] || !stored);
        if at_xoff && self.rules.pause.is_lossless(priority) && !self.mac.is_xoff_asserted(priority)
        {
            self.mac.assert_xoff(priority, None);
        }
        self.slow_wake = self.slow_wake.min(self.cold.receive_buffer.next_drain_at);
    }

    /// Delivers the oldest buffered packet if it is due, and returns a lane that can resume.
    pub(super) fn drain_buffer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        let (packet, priority) = self.cold.receive_buffer.pop_due(now)?;
        self.buffering = self.cold.receive_buffer.rate.is_some()
            || self.cold.receive_buffer.next_drain_at != Time::NEVER;
        if self.mac.is_xoff_asserted(priority) {
            self.check_xon(priority);
        }
        if packet.has(Packet::OPTIONS) {
            self.cold.arriving_options = self.cold.receive_buffer.options.pop_front()?;
        }
        self.deliver(now, &packet, out)
    }

    /// Asserts XON at or below the XON level, unless the NIC is in a storm. A priority that has
    /// stopped being lossless is always resumed.
    fn check_xon(&mut self, priority: usize) {
        let at_xon =
            self.cold.receive_buffer.occupancy[priority] <= self.rules.receive.xon[priority];
        if at_xon && !self.is_in_pfc_storm() || !self.rules.pause.is_lossless(priority) {
            self.mac.assert_xon(priority);
        }
    }

    /// Limits the host's receive rate to the lower of its setting and a fault's.
    pub(super) fn set_receive_rate(&mut self) {
        let fault_rate = self.mac.impairment().and_then(|faults| faults.receive_rate);
        self.cold.receive_buffer.rate = self.rules.receive.rate.into_iter().chain(fault_rate).min();
        self.buffering |= self.cold.receive_buffer.rate.is_some();
    }

    /// Updates the receive rate and the pauses after a change of rules or faults.
    pub(super) fn refresh_pfc(&mut self) {
        self.set_receive_rate();
        priorities(self.mac.xoff_asserted).for_each(|priority| self.check_xon(priority));
        if self.is_in_pfc_storm() {
            priorities(self.rules.pause.lossless & !self.mac.xoff_asserted)
                .for_each(|priority| self.mac.assert_xoff(priority, None));
        }
        self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
    }

    /// Whether a fault makes the NIC pause all its lossless priorities.
    pub fn is_in_pfc_storm(&self) -> bool {
        self.mac.impairment().is_some_and(|faults| faults.pause_storm)
    }
}
