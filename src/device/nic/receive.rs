//! What a NIC does with each kind of frame, and DCQCN's notification point.

use super::Nic;
use crate::device::{DropReason, Kind, Output, Packet};
use crate::units::Time;

impl Nic {
    /// Returns a lane that can go on. The caller pumps.
    #[inline(always)]
    pub(in crate::device) fn on_frame(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        if self.lossy && self.loses(now, packet) {
            return None;
        }
        if packet.kind == Kind::Data {
            return self.on_data(now, packet, out);
        }
        if matches!(packet.kind, Kind::Ack | Kind::Nak) {
            if packet.has(Packet::ECHO) {
                self.on_cnp(now, packet.slot);
            }
            self.senders[packet.slot as usize].on_reply(now, packet, &self.rules, out);
            self.offer(now, packet.slot);
        } else {
            self.on_signal(now, packet);
        }
        None
    }

    #[cold]
    fn loses(&mut self, now: Time, packet: &Packet) -> bool {
        let reason = self.mac.loss(now, packet);
        if let Some(reason) = reason.filter(|_| packet.kind != Kind::Pfc) {
            self.discard(now, self.rules.classifier.priority(packet.qos_tag), reason);
        }
        reason.is_some()
    }

    #[inline(never)]
    fn on_signal(&mut self, now: Time, packet: &Packet) {
        match packet.kind {
            Kind::Pfc => {
                self.mac.on_pfc(now, packet.into(), &self.rules.pause);
                self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
                return;
            }
            Kind::SelectiveNak => {
                self.senders[packet.slot as usize].on_gap(now, packet, &self.rules)
            }
            Kind::ReadRequest => {
                self.senders[packet.slot as usize].on_read_request(now, packet, &self.rules)
            }
            _ => return self.on_cnp(now, packet.slot),
        }
        self.offer(now, packet.slot);
    }

    #[inline(never)]
    fn on_cnp(&mut self, now: Time, slot: u32) {
        let is_ignored = self.mac.impairment().is_some_and(|faults| faults.ignores_cnps);
        self.senders[slot as usize].on_cnp(now, is_ignored, &self.rules);
    }

    #[inline(always)]
    fn on_data(&mut self, now: Time, packet: &Packet, out: &mut impl Output) -> Option<u32> {
        if packet.exceeds(self.rules.mtu) {
            self.discard(now, self.rules.classifier.priority(packet.qos_tag), DropReason::Mtu);
            return None;
        }
        if packet.has(Packet::ECN_CE) && self.rules.dcqcn {
            self.notify(now, packet.slot);
        }
        if self.buffering {
            self.store(now, packet);
            return None;
        }
        self.deliver(now, packet, out)
    }

    #[inline(always)]
    pub(super) fn deliver(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        let responder = &mut self.responders[packet.slot as usize];
        if !responder.is_plain() {
            return self.deliver_with_options(now, packet, out);
        }
        let before = responder.delivered_bytes;
        let reply = responder.on_data(now, packet, &self.rules);
        self.counts.delivered_bytes += responder.delivered_bytes - before;
        let lane = if responder.arrived > 0 { responder.waiting_lane.take() } else { None };
        if reply && self.is_idle(now) {
            self.send_reply(now, packet.slot, out);
        } else if reply {
            self.line_up_reply(packet.slot);
        }
        lane
    }

    #[inline(always)]
    pub(super) fn line_up_reply(&mut self, slot: u32) {
        let priority = self.responders[slot as usize].priority & 7;
        self.classes[usize::from(priority)].responders.join(slot, &mut self.responders);
        self.backlog |= 1 << priority;
    }

    #[cold]
    pub(super) fn discard(&mut self, now: Time, priority: usize, reason: DropReason) {
        self.counts.drops += 1;
        self.rarely.drops.record(now, priority, reason);
    }
}
