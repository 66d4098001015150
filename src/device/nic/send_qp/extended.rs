//! The paths of a send queue pair that has extensions: selective repeat, answering READs, and a
//! tenant's rate limit.

use super::SendQp;
use super::extensions::Extensions;
use crate::device::{Mac, Options, Output, Packet};
use crate::fabric::nic::NicRules;
use crate::fabric::wire;
use crate::units::Time;

impl SendQp {
    /// Widens a packet's PSN, which has 32 bits here and not RoCE's 24, to
    /// the 64-bit one that is nearest to `self.psn`.
    pub(super) fn widen_psn(&self, psn: u32) -> u64 {
        self.psn.wrapping_add_signed((psn.wrapping_sub(self.psn as u32) as i32).into())
    }

    pub(super) fn has_resends(&self) -> bool {
        self.extensions.as_ref().is_some_and(|extensions| !extensions.resends.is_empty())
            || self.sack_sender().is_some_and(|sender| sender.scoreboard.next_lost().is_some())
    }

    /// Drops the resends that have been acknowledged, or that go-back-N will send anyway.
    pub(super) fn prune_resends(&mut self) {
        let end = if self.has_failed() { 0 } else { self.psn };
        let Some(extensions) = &mut self.extensions else { return };
        while let Some(first) = extensions.resends.front_mut() {
            *first = first.start.max(self.acked_psn)..first.end.min(end);
            if !first.is_empty() {
                return;
            }
            extensions.resends.pop_front();
        }
    }

    /// Queues the run of packets that a selective NAK names for resending.
    pub fn on_selective_nak(&mut self, now: Time, packet: &Packet) {
        if self.sack_sender().is_some() {
            return self.on_nack(now, packet);
        }
        // A selective NAK's `payload` is the number of missing packets.
        let first = self.widen_psn(packet.psn);
        self.extensions.iter_mut().for_each(|extensions| {
            extensions.resends.push_back(first..first + u64::from(packet.payload))
        });
        self.prune_resends();
    }

    /// Handles a READ request, which asks for one message from a PSN on. That PSN may have been
    /// sent already. Requests are cumulative, so one also releases the messages of lost ones.
    /// Returns whether the queue pair went back, which a transport with ACKs never has to.
    pub fn on_read_request(&mut self, packet: &Packet) -> bool {
        let psn = self.widen_psn(packet.psn);
        let packets_per_message = self.queue[0].packets_per_message;
        let Some(extensions) = &mut self.extensions else { return false };
        let before = extensions.read_messages.unwrap_or(0);
        let has_acks = extensions.sack_sender.is_some();
        let requested = psn / packets_per_message + 1;
        extensions.read_messages = Some(if has_acks { requested.max(before) } else { requested });
        let goes_back = !has_acks && psn < before * packets_per_message;
        if goes_back {
            self.acked_psn = psn;
            self.go_back();
        }
        goes_back
    }

    /// Reserves the next packet's time under the tenant's limit, and returns it. `tenant_next_send`
    /// has each tenant's next free time.
    pub fn tenant_send_time(&mut self, now: Time, tenant_next_send: &mut Vec<Time>) -> Time {
        let Some(Extensions { tenant: Some((index, pace)), tenant_send_at, .. }) =
            self.extensions.as_deref_mut()
        else {
            return now;
        };
        *tenant_send_at.get_or_insert_with(|| {
            let message_left = if self.message_left > 0 {
                self.message_left
            } else {
                self.queue.get(self.current).map_or(u64::MAX, |next| next.transfer.size)
            };
            let frame = self.framing.data(
                message_left.min(self.path_mtu.into()) as u32,
                self.message_left == 0,
                false,
            );
            tenant_next_send
                .resize(tenant_next_send.len().max(usize::from(*index) + 1), Time::ZERO);
            let tenant_send_at = now.max(tenant_next_send[usize::from(*index)]);
            tenant_next_send[usize::from(*index)] = tenant_send_at + pace.of(frame + wire::GAP);
            tenant_send_at
        })
    }

    /// As [`Self::emit`], for a queue pair that has extensions. It also sends the packet's options.
    #[inline(never)]
    pub fn emit_extended(
        &mut self,
        now: Time,
        rules: &NicRules,
        mac: &Mac,
        out: &mut impl Output,
    ) -> (&Packet, bool) {
        let extensions = self.extensions.as_mut().expect("the queue pair has extensions");
        extensions.tenant_send_at = None;
        let option_flags = extensions.option_flags;
        let is_retransmission = match extensions.sack_sender {
            Some(_) => self.emit_sack(now, rules),
            None => self.emit_roce(now, rules),
        };
        if option_flags != 0 {
            self.packet.flags |= option_flags;
            mac.send_options(now, &self.packet, &Options::of_timestamp(now), out);
        }
        (&self.packet, is_retransmission)
    }

    fn emit_roce(&mut self, now: Time, rules: &NicRules) -> bool {
        let extensions = self.extensions.as_mut().expect("the queue pair has extensions");
        let answers_reads = extensions.read_messages.is_some();
        if let Some(psn) = extensions.resends.front_mut().and_then(Iterator::next) {
            self.resend(now, psn, rules);
            return true;
        }
        let (_, is_retransmission) = self.emit(now, rules);
        if answers_reads {
            // A READ response is not acknowledged: the requester times out instead.
            self.packet.flags &= !Packet::ACK_REQUEST;
            self.ack_requested_psn = self.acked_psn;
            self.deadline = Time::NEVER;
        }
        is_retransmission
    }

    fn resend(&mut self, now: Time, psn: u64, rules: &NicRules) {
        let request = self.queue[self.queue.partition_point(|request| request.end().psn <= psn)];
        let (_, offset) = request.locate(psn, self.path_mtu);
        let payload = (request.transfer.size - offset).min(self.path_mtu.into()) as u32;
        let immediate = request.transfer.immediate && psn + 1 == request.end().psn;
        self.packet.psn = psn as u32;
        self.packet.payload = payload as u16;
        self.packet.frame = self.framing.data(payload, offset == 0, immediate) as u16;
        self.packet.flags = self.packet.flags & Packet::ECN_CAPABLE
            | Packet::ACK_REQUEST
            | if immediate { Packet::IMMEDIATE } else { 0 };
        self.ack_requested_psn = self.ack_requested_psn.max(psn + 1);
        self.retransmitted += 1;
        self.deadline = self.deadline.min(self.timeout_from(now, rules));
        self.cc.catch_up(now, rules);
        self.pace(now, rules);
        self.prune_resends();
    }
}
