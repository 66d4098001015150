//! A send queue pair's next packet: whether its depth and window allow one, when its rate does, and
//! what the packet holds.

use super::SendQp;
use super::queue::Position;
use crate::device::Packet;
use crate::fabric::nic::NicRules;
use crate::units::Time;

impl SendQp {
    /// Whether there is a packet to send that the depth and the window allow.
    #[inline(always)]
    pub fn has_packet(&self, rules: &NicRules) -> bool {
        (self.message_left > 0 || self.may_begin_message())
            && !(self.has_window(rules) && self.waits_for_window(rules))
    }

    #[inline(never)]
    fn waits_for_window(&self, rules: &NicRules) -> bool {
        match self.sack_sender() {
            Some(sender) => self.has_failed() || !sender.may_send(&self.cc),
            // Without a request outstanding, no ACK would come to open the window.
            None => self.ack_requested_psn > self.acked_psn && self.window_full(rules),
        }
    }

    #[inline(never)]
    fn may_begin_message(&self) -> bool {
        match self.extensions.as_ref().map(|extensions| extensions.read_messages) {
            Some(_) if self.has_resends() => return true,
            Some(Some(read_messages)) => return self.message < read_messages,
            _ => {}
        }
        let within_depth = |oldest: u64| self.message - oldest < self.depth.into();
        self.current < self.queue.len()
            && !self.has_failed()
            && (within_depth(self.queue[0].first.message)
                || within_depth(self.position(self.acked_psn, 0).message))
    }

    /// The position of a packet of the work request at `index`, or of the last request if `index`
    /// is past the end.
    fn position(&self, psn: u64, index: usize) -> Position {
        self.queue[index.min(self.queue.len() - 1)].locate(psn, self.path_mtu).0
    }

    #[inline(always)]
    fn has_window(&self, rules: &NicRules) -> bool {
        self.has_own_window | rules.window.is_some()
    }

    /// The limit on unacknowledged payload: the lower of the configured window and the congestion
    /// window.
    fn window(&self, rules: &NicRules) -> u64 {
        let mut window =
            self.has_own_window.then_some(self.own_window).or(rules.window).unwrap_or(u64::MAX);
        if rules.window_follows_rate {
            let rate = u128::from(self.cc.rate().as_bps());
            let line_rate = u128::from(self.cc.line_rate().as_bps());
            window = ((u128::from(window) * rate / line_rate) as u64).max(1);
        }
        window.min(self.cc.window().unwrap_or(u64::MAX))
    }

    #[inline(never)]
    fn window_full(&self, rules: &NicRules) -> bool {
        !self.has_resends()
            && self.position(self.psn, self.current).byte - self.position(self.acked_psn, 0).byte
                >= self.window(rules)
    }

    /// The message that the next packet would begin, if it begins one.
    #[inline]
    pub fn starting_message(&self) -> Option<u64> {
        if self.message_left == 0 { Some(self.message) } else { None }
    }

    /// When the rate lets the next packet begin, and when a rate increase might next bring that
    /// forward.
    #[inline(always)]
    pub fn paced_until(&mut self, now: Time, rules: &NicRules) -> (Time, Time) {
        self.cc.catch_up(now, rules);
        if rules.repace && self.sent_psn > 0 {
            (
                self.last_start + self.cc.byte_time().of(self.packet.wire_bytes()),
                self.cc.next_increase(),
            )
        } else {
            (self.paced_until, Time::NEVER)
        }
    }

    /// Builds the next packet, and says whether it is a retransmission. [`Self::has_packet`] must
    /// hold.
    #[inline(always)]
    pub fn emit(&mut self, now: Time, rules: &NicRules) -> (&Packet, bool) {
        self.fill_next();
        let is_retransmission = self.psn < self.sent_psn;
        if is_retransmission {
            self.retransmitted += 1;
        }
        self.psn += 1;
        self.sent_psn = self.sent_psn.max(self.psn);

        self.cc.catch_up(now, rules);
        let unrequested = self.psn - self.ack_requested_psn;
        if self.message_left == 0
            || unrequested >= rules.ack_every.into()
            || self.has_window(rules) && self.window_needs_ack(unrequested, rules)
        {
            self.packet.flags |= Packet::ACK_REQUEST;
            self.ack_requested_psn = self.psn;
            self.deadline = self.deadline.min(self.timeout_from(now, rules));
        }
        self.pace(now, rules);
        (&self.packet, is_retransmission)
    }

    /// Reports the packet just built to congestion control, and sets when the next may begin.
    #[inline(always)]
    pub(super) fn pace(&mut self, now: Time, rules: &NicRules) {
        self.cc.on_sent(&self.packet, rules);
        self.last_start = now;
        self.paced_until = now + self.cc.byte_time().of(self.packet.wire_bytes());
    }

    /// Builds the packet at `psn`, and moves past its payload.
    #[inline(always)]
    pub(super) fn fill_next(&mut self) {
        self.packet.psn = self.psn as u32;
        self.packet.flags &= Packet::ECN_CAPABLE;
        if self.message_left > self.path_mtu.into() {
            self.fill(self.path_mtu, self.framing.data(self.path_mtu, false, false));
        } else {
            self.fill_first_or_last();
        }
    }

    #[inline(always)]
    fn fill(&mut self, payload: u32, frame: u32) {
        self.message_left -= u64::from(payload);
        self.packet.payload = payload as u16;
        self.packet.frame = frame as u16;
    }

    #[inline(never)]
    fn fill_first_or_last(&mut self) {
        let request = &self.queue[self.current];
        let first = self.message_left == 0;
        if first {
            self.message_left = request.transfer.size;
        }
        if self.message_left > self.path_mtu.into() {
            return self.fill(self.path_mtu, self.framing.data(self.path_mtu, first, false));
        }
        self.message += 1;
        let ends_flow = self.message == request.end().message;
        let payload = self.message_left as u32;
        let immediate = ends_flow && request.transfer.immediate;
        self.current += usize::from(ends_flow);
        self.packet.flags |= if immediate { Packet::IMMEDIATE } else { 0 };
        self.fill(payload, self.framing.last(payload, first, immediate));
    }

    /// Requests four ACKs in each window, so that the window keeps moving however large `ack_every`
    /// is.
    fn window_needs_ack(&self, unrequested: u64, rules: &NicRules) -> bool {
        unrequested * u64::from(self.path_mtu) >= self.window(rules) / 4 || self.window_full(rules)
    }
}
