//! When a NIC sends XOFF and XON: as its receive buffer fills and drains, or in a PFC storm.

use super::Nic;
use crate::device::{DropReason, Output, Packet, priorities};
use crate::units::Time;

impl Nic {
    #[inline(never)]
    pub(super) fn store(&mut self, now: Time, packet: &Packet) {
        let priority = self.rules.classifier.priority(packet.qos_tag);
        let stored = self.rarely.inbound.store(now, *packet, priority, &self.rules.receive);
        if !stored {
            self.discard(now, priority, DropReason::ReceiveBuffer);
        }
        let held = self.rarely.inbound.held[priority];
        let at_xoff = held > 0 && (held >= self.rules.receive.xoff[priority] || !stored);
        if at_xoff && self.rules.pause.is_lossless(priority) && !self.mac.holds(priority) {
            self.mac.hold(priority, None);
        }
        self.slow_wake = self.slow_wake.min(self.rarely.inbound.taken_at);
    }

    /// Lets the host take a packet from the receive buffer, if it is time.
    pub(super) fn drain(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        let (packet, priority) = self.rarely.inbound.take(now)?;
        self.buffering =
            self.rarely.inbound.rate.is_some() || self.rarely.inbound.taken_at != Time::NEVER;
        if self.mac.holds(priority) {
            self.consider_resume(priority);
        }
        self.deliver(now, &packet, out)
    }

    fn consider_resume(&mut self, priority: usize) {
        let at_xon = self.rarely.inbound.held[priority] <= self.rules.receive.xon[priority];
        if at_xon && !self.storms() || !self.rules.pause.is_lossless(priority) {
            self.mac.release(priority);
        }
    }

    pub(super) fn set_receive_rate(&mut self) {
        let of_fault = self.mac.impairment().and_then(|faults| faults.receive_rate);
        self.rarely.inbound.rate = self.rules.receive.rate.into_iter().chain(of_fault).min();
        self.buffering |= self.rarely.inbound.rate.is_some();
    }

    /// Brings the receive rate and the pauses into line with new rules or faults.
    pub(super) fn settle_receiving(&mut self) {
        self.set_receive_rate();
        priorities(self.mac.holding).for_each(|priority| self.consider_resume(priority));
        if self.storms() {
            priorities(self.rules.pause.lossless & !self.mac.holding)
                .for_each(|priority| self.mac.hold(priority, None));
        }
        self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
    }

    pub fn storms(&self) -> bool {
        self.mac.impairment().is_some_and(|faults| faults.storms)
    }
}
