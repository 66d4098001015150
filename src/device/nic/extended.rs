//! A NIC's paths for queue pairs that have extensions, kept apart so that plain ones pay nothing.

use super::Nic;
use crate::device::{Output, Packet};
use crate::units::Time;

impl Nic {
    /// Posts a READ. The caller must then call `poll_transmit`.
    pub(in crate::device) fn post_read(&mut self, now: Time, slot: u32) {
        self.recv_qps[slot as usize].read_requester_mut().expect("the connection reads").post(now);
        self.schedule_recv_qp(slot);
    }

    #[inline(never)]
    pub(super) fn deliver_extended(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<u32> {
        let recv_qp = &mut self.recv_qps[packet.slot as usize];
        let before = recv_qp.delivered_bytes;
        recv_qp.on_data_extended(now, (packet, &self.cold.arriving_options), &self.rules, out);
        self.counts.delivered_bytes += recv_qp.delivered_bytes - before;
        let lane = recv_qp.take_unblocked_lane();
        self.schedule_recv_qp(packet.slot);
        lane
    }

    /// Arms a receive queue pair's READ timeout, and marks it ready if it has something to send.
    pub(super) fn schedule_recv_qp(&mut self, slot: u32) {
        self.arm_read_timeout(slot);
        if self.recv_qps[slot as usize].try_mark_ready() {
            self.mark_reply_ready(slot);
        }
    }

    /// Returns the bytes put on the wire, which are none if the reply is no longer needed.
    #[inline(never)]
    pub(super) fn send_reply_extended(
        &mut self,
        now: Time,
        slot: u32,
        out: &mut impl Output,
    ) -> u32 {
        let reply = self.recv_qps[slot as usize].reply_extended(now, &self.rules);
        self.schedule_recv_qp(slot);
        let Some((packet, options)) = reply else { return 0 };
        options.inspect(|options| self.mac.send_options(now, &packet, options, out));
        self.mac.transmit(now, &packet, out);
        self.count_reply(now, slot, packet.kind);
        packet.wire_bytes()
    }

    /// Handles an ACK or NAK of a queue pair whose congestion control follows ACKs.
    #[inline(never)]
    pub(super) fn on_reply_with_options(
        &mut self,
        now: Time,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let send_qp = &mut self.send_qps[packet.slot as usize];
        let (paced_until, _) = send_qp.paced_until(now, &self.rules);
        send_qp.on_reply_with_options(now, (packet, &self.cold.arriving_options), &self.rules, out);
        // A higher rate brings forward a packet that waits for the old one.
        if paced_until > now.max(send_qp.paced_until(now, &self.rules).0)
            && self.pacing_timers.remove(packet.slot)
        {
            send_qp.scheduled = false;
        }
        self.arm_timeout(packet.slot);
    }

    /// Whether the tenant's limit lets a queue pair send by `by`. If not, a pacing timer is set.
    #[inline(never)]
    pub(super) fn check_tenant_limit(&mut self, now: Time, by: Time, slot: u32) -> bool {
        let send_at =
            self.send_qps[slot as usize].tenant_send_time(now, &mut self.cold.tenant_next_send);
        if send_at > by {
            self.pacing_timers.push(send_at, slot);
        }
        send_at <= by
    }
}
