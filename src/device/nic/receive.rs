//! What a NIC does with each kind of frame that it receives.

use super::Nic;
use crate::device::{DropReason, Kind, Output, Packet};
use crate::scenario::loss_recovery::RestartCut;
use crate::units::Time;

impl Nic {
    /// Handles a frame, and returns a lane that can resume. The caller must then call
    /// `poll_transmit`.
    #[inline(always)]
    pub(in crate::device) fn on_frame(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        if self.lossy && self.is_lost(now, packet) {
            return None;
        }
        if packet.kind == Kind::Data {
            return self.on_data(now, packet, out);
        }
        if matches!(packet.kind, Kind::Ack | Kind::Nak) {
            if packet.has(Packet::OPTIONS) {
                self.on_reply_with_options(now, packet, out);
            } else {
                if packet.has(Packet::ECHO) {
                    self.on_cnp(now, packet.slot);
                }
                self.send_qps[packet.slot as usize].on_reply(now, packet, &self.rules, out);
            }
            if packet.kind == Kind::Nak {
                self.send_qps[packet.slot as usize].count_nak(now, &self.rules);
                self.arm_timeout(packet.slot);
                self.restart_slowly(now, packet.slot, false);
            }
            self.schedule_if_idle(now, packet.slot);
        } else {
            self.on_control_frame(now, packet, out);
        }
        None
    }

    /// Whether a fault drops this frame.
    #[cold]
    fn is_lost(&mut self, now: Time, packet: &Packet) -> bool {
        let reason = self.mac.link_loss(now, packet).filter(|_| packet.kind != Kind::Options);
        if let Some(reason) = reason.filter(|_| packet.kind != Kind::Pfc) {
            self.record_drop(now, packet, reason);
        }
        reason.is_some()
    }

    /// Handles the rarer frames: all but data, ACKs and NAKs.
    #[inline(never)]
    fn on_control_frame(&mut self, now: Time, packet: &Packet, out: &mut impl Output) {
        match packet.kind {
            Kind::Options => return self.cold.arriving_options.receive(packet),
            Kind::Trimmed => {
                // It delivers nothing, so no lane can resume.
                self.deliver_extended(now, packet, out);
                return;
            }
            Kind::Pfc => {
                self.mac.on_pfc(now, packet.into(), &self.rules.pause);
                self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
                return;
            }
            Kind::SelectiveNak => {
                self.send_qps[packet.slot as usize].on_selective_nak(now, packet);
                self.arm_timeout(packet.slot);
                self.restart_slowly(now, packet.slot, false);
            }
            Kind::ReadRequest => {
                if self.send_qps[packet.slot as usize].on_read_request(packet) {
                    self.restart_slowly(now, packet.slot, false);
                }
            }
            _ => return self.on_cnp(now, packet.slot),
        }
        self.schedule_if_idle(now, packet.slot);
    }

    #[inline(never)]
    fn on_cnp(&mut self, now: Time, slot: u32) {
        let is_ignored = self.mac.impairment().is_some_and(|faults| faults.ignores_cnps);
        self.cold.cnps_received[usize::from(is_ignored || !self.rules.dcqcn_enabled)] += 1;
        self.load_rate(slot);
        self.send_qps[slot as usize].on_cnp(now, is_ignored, &self.rules);
    }

    /// Slow restart, after a sender has learnt of a loss.
    #[inline(never)]
    pub(super) fn restart_slowly(&mut self, now: Time, slot: u32, is_timeout: bool) {
        let Some(cut) = self.rules.slow_restart else { return };
        self.load_rate(slot);
        match (cut, self.send_qps[slot as usize].cc.dcqcn()) {
            (RestartCut::Halve, Some(dcqcn)) => dcqcn.halve(now, &self.rules.reaction_point),
            (RestartCut::Cnp, Some(_)) if is_timeout => self.on_cnp(now, slot),
            _ => {}
        }
    }

    #[inline(always)]
    fn on_data(&mut self, now: Time, packet: &Packet, out: &mut impl Output) -> Option<u32> {
        if packet.exceeds(self.rules.mtu) {
            self.record_drop(now, packet, DropReason::Mtu);
            return None;
        }
        if packet.has(Packet::ECN_CE) && self.rules.dcqcn_enabled {
            self.on_ecn_mark(now, packet.slot);
        }
        if self.buffering {
            self.buffer_packet(now, packet);
            return None;
        }
        self.deliver(now, packet, out)
    }

    /// Hands a data packet to its queue pair, and returns a lane that can resume.
    #[inline(always)]
    pub(super) fn deliver(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        let recv_qp = &mut self.recv_qps[packet.slot as usize];
        if !recv_qp.is_plain() {
            return self.deliver_extended(now, packet, out);
        }
        let before = recv_qp.delivered_bytes;
        let reply = recv_qp.on_data(now, packet, &self.rules);
        self.counts.delivered_bytes += recv_qp.delivered_bytes - before;
        let lane = recv_qp.take_unblocked_lane();
        if reply && self.is_idle(now) {
            self.send_reply(now, packet.slot, out);
        } else if reply {
            self.mark_reply_ready(packet.slot);
        }
        lane
    }

    #[inline(always)]
    pub(super) fn mark_reply_ready(&mut self, slot: u32) {
        let priority = self.recv_qps[slot as usize].priority & 7;
        self.ready[usize::from(priority)].recv_ready.push_back(slot, &mut self.recv_qps);
        self.ready_priorities |= 1 << priority;
    }

    #[cold]
    pub(super) fn record_drop(&mut self, now: Time, packet: &Packet, reason: DropReason) {
        let priority = self.rules.classifier.priority(packet.qos_tag);
        self.counts.drops += 1;
        self.cold.drops.record(now, priority, reason, packet.kind);
    }
}
