//! A NIC's ways for queue pairs that are not plain, kept apart so that plain ones pay nothing.

use super::Nic;
use crate::device::{Kind, Output, Packet};
use crate::units::Time;

impl Nic {
    /// The caller pumps.
    pub(in crate::device) fn post_read(&mut self, now: Time, slot: u32) {
        self.responders[slot as usize].reader_mut().expect("the connection reads").post(now);
        self.attend(slot);
    }

    #[inline(never)]
    pub(super) fn deliver_with_options(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        let responder = &mut self.responders[packet.slot as usize];
        let before = responder.delivered_bytes;
        responder.on_data_with_options(now, packet, &self.rules, out);
        self.counts.delivered_bytes += responder.delivered_bytes - before;
        let lane = if responder.arrived > 0 { responder.waiting_lane.take() } else { None };
        self.attend(packet.slot);
        lane
    }

    /// Puts a responder in line if it has something to send, and watches its deadline.
    pub(super) fn attend(&mut self, slot: u32) {
        self.arm_read_timeout(slot);
        if self.responders[slot as usize].wants_a_place() {
            self.line_up_reply(slot);
        }
    }

    /// Returns the bytes that it put on the wire.
    #[inline(never)]
    pub(super) fn send_reply_with_options(
        &mut self,
        now: Time,
        slot: u32,
        out: &mut impl Output,
    ) -> u32 {
        let packet = self.responders[slot as usize].reply_with_options(now, &self.rules);
        self.attend(slot);
        let Some(packet) = packet else { return 0 };
        self.counts.acks += u64::from(packet.kind == Kind::Ack);
        self.counts.naks += u64::from(matches!(packet.kind, Kind::Nak | Kind::SelectiveNak));
        self.mac.transmit(now, &packet, out);
        packet.wire_bytes()
    }

    /// Says whether its tenant's limit lets a sender go by `by`, and sets it a timer if not.
    #[inline(never)]
    pub(super) fn is_within_limit(&mut self, now: Time, by: Time, slot: u32) -> bool {
        let turn = self.senders[slot as usize].tenant_turn(now, &mut self.rarely.tenants_free_from);
        if turn > by {
            self.paced.push(turn, slot);
        }
        turn <= by
    }
}
