//! A send queue pair's response to ACKs, NAKs, CNPs and timeouts, with go-back-N.

use super::SendQp;
use crate::device::nic::retry_timer::{Expiry, RetryTimer};
use crate::device::{FlowEnd, HostEvent, Kind, Output, Packet};
use crate::fabric::nic::{MAX_NAKS_WITHOUT_PROGRESS, NicRules};
use crate::units::Time;

impl SendQp {
    /// Handles an ACK or NAK, whose PSN is the one that the receiver expects next.
    #[inline]
    pub fn on_reply(
        &mut self,
        now: Time,
        packet: &Packet,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let newly_acked = u64::from(packet.psn.wrapping_sub(self.acked_psn as u32));
        if newly_acked > self.sent_psn - self.acked_psn {
            return;
        }
        self.acked_psn += newly_acked;
        while self.oldest_end_psn <= self.acked_psn {
            out.report(HostEvent::Flow(self.finish_oldest(now)));
        }
        // After going back, an ACK may overtake the packets being repeated.
        if packet.kind == Kind::Nak || self.psn < self.acked_psn {
            self.go_back();
        }
        if !self.is_plain {
            self.prune_resends();
        }
        if newly_acked > 0 {
            self.retry_timer = RetryTimer::default();
            self.naks_without_progress = 0;
            self.has_untimed_nak = false;
            self.ack_requested_psn = self.ack_requested_psn.max(self.acked_psn);
            self.deadline = if self.ack_requested_psn > self.acked_psn {
                self.timeout_from(now, rules)
            } else {
                Time::NEVER
            };
        }
    }

    /// The deadline of a timer that starts at `now`.
    #[inline(always)]
    pub(super) fn timeout_from(&self, now: Time, rules: &NicRules) -> Time {
        now.saturating_add(RetryTimer::period(self.timeout, rules))
    }

    /// Keeps repeated NAKs from making a queue pair resend for ever. The caller must arm the timeout.
    #[inline(never)]
    pub fn count_nak(&mut self, now: Time, rules: &NicRules) {
        if self.acked_psn == self.sent_psn {
            return;
        }
        self.fail_after_many_naks(now);
        if self.has_failed() || self.deadline != Time::NEVER {
            return;
        }
        // NAKs may send the queue pair back before it reaches a packet that requests an ACK, and so
        // starts the timeout. Doing so for that long expires it.
        if !std::mem::replace(&mut self.has_untimed_nak, true) {
            self.first_untimed_nak = now;
        } else if now >= self.timeout_from(self.first_untimed_nak, rules) {
            self.deadline = now + Time::TICK;
        }
    }

    pub(super) fn fail_after_many_naks(&mut self, now: Time) {
        self.naks_without_progress += 1;
        if self.naks_without_progress == MAX_NAKS_WITHOUT_PROGRESS {
            self.fail(now);
        }
    }

    #[inline(never)]
    pub(super) fn finish_oldest(&mut self, now: Time) -> FlowEnd {
        let oldest =
            self.queue.pop_front().expect("`oldest_end_psn` is set only while a flow is queued");
        let flow = self.flow_record(&oldest, 0, now);
        if self.current == 0 {
            self.psn = self.oldest_end_psn;
            self.message = oldest.end().message;
            self.message_left = 0;
        }
        self.current = self.current.saturating_sub(1);
        self.oldest_end_psn = self.queue.front().map_or(u64::MAX, |next| next.end().psn);
        self.finished_flows += 1;
        self.cnps = 0;
        self.retransmitted = 0;
        flow
    }

    /// Acts on the deadline, which may be only a part of the wait for a timeout.
    pub fn on_deadline(&mut self, now: Time, rules: &NicRules) -> Expiry {
        let expiry = self.on_sack_deadline(now).unwrap_or_else(|| self.on_retry_period(now, rules));
        if expiry == Expiry::GiveUp {
            self.fail(now);
        }
        expiry
    }

    fn on_retry_period(&mut self, now: Time, rules: &NicRules) -> Expiry {
        self.has_untimed_nak = false;
        let expiry = self.retry_timer.on_period(self.timeout, rules);
        self.deadline = self.timeout_from(now, rules);
        if expiry == Expiry::Resend {
            self.deadline = Time::NEVER;
            self.go_back();
            self.prune_resends();
        }
        expiry
    }

    /// Gives up, and forgets the packets in flight, so that a late ACK finds nothing to acknowledge.
    fn fail(&mut self, now: Time) {
        self.failed_at = now;
        self.deadline = Time::NEVER;
        self.sent_psn = self.acked_psn;
        self.ack_requested_psn = self.acked_psn;
        self.message_left = 0;
        self.prune_resends();
    }

    /// Counts a CNP and, unless a fault makes the NIC ignore CNPs, reacts to it.
    pub fn on_cnp(&mut self, now: Time, is_ignored: bool, rules: &NicRules) {
        self.cnps = self.cnps.saturating_add(1);
        if !is_ignored {
            self.cc.on_cnp(now, rules);
        }
    }

    /// Makes the oldest unacknowledged packet the next to send. The timeout keeps running, so that
    /// NAKs which acknowledge nothing cannot keep a queue pair trying for ever.
    #[inline(never)]
    pub(super) fn go_back(&mut self) {
        if let Some(oldest) = self.queue.front().filter(|_| !self.has_failed()) {
            let (position, offset) = oldest.locate(self.acked_psn, self.path_mtu);
            self.psn = position.psn;
            self.message = position.message;
            self.message_left = if offset == 0 { 0 } else { oldest.transfer.size - offset };
        }
        self.current = 0;
        self.ack_requested_psn = self.acked_psn;
    }
}
