//! The paths of a send queue pair that has extensions: selective repeat, answering READs, and a tenant's rate limit.

use super::SendQp;
use super::extensions::Options;
use crate::device::Packet;
use crate::device::cc::Loss;
use crate::fabric::nic::NicRules;
use crate::fabric::wire;
use crate::units::Time;

impl SendQp {
    /// A number of the wire, as the one nearest to the next packet's.
    fn widen(&self, psn: u32) -> u64 {
        self.psn.wrapping_add_signed((psn.wrapping_sub(self.psn as u32) as i32).into())
    }

    pub(super) fn has_resends(&self) -> bool {
        self.options.as_ref().is_some_and(|options| !options.resends.is_empty())
    }

    /// Forgets those that have been acknowledged, or that going back will send anyway.
    pub(super) fn prune_resends(&mut self) {
        let Some(options) = &mut self.options else { return };
        let end = if self.failed.is_some() { 0 } else { self.psn };
        while let Some(first) = options.resends.front_mut() {
            *first = first.start.max(self.acked)..first.end.min(end);
            if !first.is_empty() {
                return;
            }
            options.resends.pop_front();
        }
    }

    /// A selective NAK, which names a run of packets.
    pub fn on_gap(&mut self, now: Time, packet: &Packet, rules: &NicRules) {
        self.cc.on_loss(now, Loss::Reported, rules);
        let first = self.widen(packet.psn);
        self.options.iter_mut().for_each(|options| {
            options.resends.push_back(first..first + u64::from(packet.payload))
        });
        self.prune_resends();
    }

    /// A READ request asks for one message from a packet on, which may have been sent already. It
    /// also stands for any earlier request that was lost.
    pub fn on_read_request(&mut self, now: Time, packet: &Packet, rules: &NicRules) {
        let psn = self.widen(packet.psn);
        let per_message = self.queue[0].per_message;
        let granted = self
            .options
            .as_mut()
            .and_then(|options| options.granted.replace(psn / per_message + 1));
        if psn < granted.unwrap_or(0) * per_message {
            self.cc.on_loss(now, Loss::Reported, rules);
            self.acked = psn;
            self.go_back();
        }
    }

    /// When its tenant's limit lets the next packet go. `free_from` has each tenant's next turn.
    pub fn tenant_turn(&mut self, now: Time, free_from: &mut Vec<Time>) -> Time {
        let Some(Options { tenant: Some((index, pace)), turn, .. }) = self.options.as_deref_mut()
        else {
            return now;
        };
        *turn.get_or_insert_with(|| {
            let left = if self.left > 0 {
                self.left
            } else {
                self.queue.get(self.current).map_or(u64::MAX, |next| next.transfer.size)
            };
            let frame =
                self.framing.data(left.min(self.path_mtu.into()) as u32, self.left == 0, false);
            free_from.resize(free_from.len().max(usize::from(*index) + 1), Time::ZERO);
            let turn = now.max(free_from[usize::from(*index)]);
            free_from[usize::from(*index)] = turn + pace.of(frame + wire::GAP);
            turn
        })
    }

    /// As [`Self::emit`], for a sender that is not plain.
    pub fn emit_with_options(&mut self, now: Time, rules: &NicRules) -> (&Packet, bool) {
        let options = self.options.as_mut().expect("it is not plain");
        options.turn = None;
        let answers_reads = options.granted.is_some();
        let resend = options.resends.front_mut().and_then(Iterator::next);
        if let Some(psn) = resend {
            self.resend(now, psn, rules);
            return (&self.packet, true);
        }
        let (_, repeat) = self.emit(now, rules);
        if answers_reads {
            // Nothing acknowledges a response. It is the requester that times out.
            self.packet.flags &= !Packet::ACK_REQUEST;
            (self.requested, self.deadline) = (self.acked, Time::NEVER);
        }
        (&self.packet, repeat)
    }

    fn resend(&mut self, now: Time, psn: u64, rules: &NicRules) {
        let posted = self.queue[self.queue.partition_point(|posted| posted.end().psn <= psn)];
        let (_, offset) = posted.locate(psn, self.path_mtu);
        let payload = (posted.transfer.size - offset).min(self.path_mtu.into()) as u32;
        let immediate = posted.transfer.immediate && psn + 1 == posted.end().psn;
        (self.packet.psn, self.packet.payload) = (psn as u32, payload as u16);
        self.packet.frame = self.framing.data(payload, offset == 0, immediate) as u16;
        self.packet.flags = self.packet.flags & Packet::ECN_CAPABLE
            | Packet::ACK_REQUEST
            | if immediate { Packet::IMMEDIATE } else { 0 };
        (self.requested, self.retransmitted) =
            (self.requested.max(psn + 1), self.retransmitted + 1);
        self.deadline = self.deadline.min(now.saturating_add(self.timeout));
        self.cc.catch_up(now, rules);
        self.pace(now, rules);
        self.prune_resends();
    }
}
