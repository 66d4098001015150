//! The paths of a send queue pair whose congestion control follows ACKs.

use super::SendQp;
use super::sack_sender::SackSender;
use crate::device::cc::{Ack, CongestionControl};
use crate::device::nic::retry_timer::Expiry;
use crate::device::{HostEvent, Options, Output, Packet};
use crate::fabric::nic::NicRules;
use crate::fabric::wire;
use crate::units::Time;

impl SendQp {
    /// `None` on RoCE.
    pub(super) fn sack_sender(&self) -> Option<&SackSender> {
        self.extensions.as_ref()?.sack_sender.as_deref()
    }

    /// Lets `act` change the sender, and then sets the deadline. `None` on RoCE, or after a failure.
    fn with_sack_sender<T>(
        &mut self,
        now: Time,
        act: impl FnOnce(&mut SackSender, &mut CongestionControl, &mut Packet) -> T,
    ) -> Option<T> {
        let has_failed = self.has_failed();
        let sender = self.extensions.as_mut()?.sack_sender.as_mut().filter(|_| !has_failed)?;
        let outcome = act(sender, &mut self.cc, &mut self.packet);
        self.deadline = sender.deadline(now, &self.cc);
        Some(outcome)
    }

    /// As [`Self::emit`], with a [`SackSender`]. Lost packets go before new ones.
    pub(super) fn emit_sack(&mut self, now: Time, rules: &NicRules) -> bool {
        let lost = self.sack_sender().and_then(|sender| sender.scoreboard.next_lost().copied());
        let psn = lost.map_or(self.psn, |lost| lost.psn);
        if let Some(lost) = lost {
            self.packet = Packet { flags: lost.packet.flags | Packet::RESENT, ..lost.packet };
            self.retransmitted += 1;
        } else {
            self.fill_next();
            self.psn += 1;
            self.sent_psn = self.psn;
        }
        let ends_message = self.message_left == 0;
        self.with_sack_sender(now, |sender, cc, packet| {
            sender.on_sent(now, (psn, packet), ends_message, cc)
        });
        self.pace(now, rules);
        lost.is_some()
    }

    /// Handles an ACK or NAK that has options.
    pub fn on_reply_with_options(
        &mut self,
        now: Time,
        (packet, options): (&Packet, &Options),
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        if self.sack_sender().is_some() {
            return self.on_sack(now, (packet, options), out);
        }
        let before = self.acked_psn;
        self.on_reply(now, packet, rules, out);
        let packet_bytes = u64::from(self.framing.data(self.path_mtu, false, false) + wire::GAP);
        self.cc.on_ack(&Ack {
            now,
            sent_at: Some(options.timestamp()),
            bytes: (self.acked_psn - before) * packet_bytes,
            in_flight: self.psn.saturating_sub(self.acked_psn) * packet_bytes,
            is_marked: packet.has(Packet::ECHO),
            options,
        });
    }

    fn on_sack(&mut self, now: Time, ack: (&Packet, &Options), out: &mut impl Output) {
        let psns = [ack.0.psn, ack.1.sack().psn].map(|psn| self.widen_psn(psn));
        let outcome = self.with_sack_sender(now, |sender, cc, _| {
            (sender.on_ack(now, ack, psns, cc), sender.scoreboard.first_psn())
        });
        let Some((is_progress, acked_psn)) = outcome else { return };
        self.acked_psn = acked_psn;
        if is_progress {
            self.naks_without_progress = 0;
        }
        while self.oldest_end_psn <= self.acked_psn {
            out.report(HostEvent::Flow(self.finish_oldest(now)));
        }
    }

    /// Handles the NACK of a trimmed packet.
    pub(super) fn on_nack(&mut self, now: Time, nack: &Packet) {
        let psn = self.widen_psn(nack.psn);
        if self.with_sack_sender(now, |sender, cc, _| sender.on_nack(now, nack, psn, cc)).is_some()
        {
            self.fail_after_many_naks(now);
        }
    }

    /// What a [`SackSender`] does at its deadline. `None` on RoCE.
    pub(super) fn on_sack_deadline(&mut self, now: Time) -> Option<Expiry> {
        self.with_sack_sender(now, |sender, cc, _| sender.on_wake(now, cc))
    }
}
