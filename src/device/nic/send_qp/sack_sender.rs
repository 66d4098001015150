//! The sender of the two transports that resend packet by packet: Ultra Ethernet's and TCP.
//!
//! | | Ultra Ethernet | TCP |
//! |---|---|---|
//! | A packet is lost when | A NACK names it | The third packet sent after it is acknowledged, or a resend is |
//! | At a timeout | The oldest packet is lost | All are, unless this is the tail-loss probe |
//! | It asks for an ACK | On a resend, at a message's end, and when the window is full | Likewise, but only for a window of one |
//! | It gives up after a silence of | `timeout` × (`retries` + 1) | 924 s, as Linux does |

use super::super::entropy::{EntropyPicker, PathFeedback};
use super::super::recv_qp::{REORDER_WINDOW, UET_ACK_BYTES};
use super::scoreboard::{Scoreboard, SentPacket};
use crate::device::cc::{Ack, CongestionControl, Loss, LossSignal};
use crate::device::nic::retry_timer::Expiry;
use crate::device::{Options, Packet};
use crate::fabric::Fabric;
use crate::traffic::{Connection, Transport};
use crate::units::Time;

const TCP_MAX_SILENCE: Time = Time::from_us(924_000_000);
const DUPLICATE_ACKS: u64 = 3;
/// No timeout is shorter than both this and the connection's first. The NIC wakes the sender that
/// often, so a timeout that shrinks never has to move a wake-up forward.
const MAX_WAKE_PERIOD: Time = Time::from_us(2000);

#[derive(Debug, Clone)]
pub(super) struct SackSender {
    pub scoreboard: Scoreboard,
    is_tcp: bool,
    entropy: Option<EntropyPicker>,
    /// A full packet's bytes on the wire.
    packet_bytes: u64,
    /// The window that the scenario gives, in such bytes.
    max_window: u64,
    last_asked_for_ack: bool,
    /// Whether the next packet is a tail-loss probe, which the window does not hold back.
    is_probing: bool,
    last_progress: Time,
    /// The time from the last progress to the last timeout since, or zero.
    silence: Time,
    max_silence: Time,
    wake_period: Time,
}

impl SackSender {
    /// `None` for RoCE.
    pub fn new(connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let rules = connection.sender(fabric);
        let is_tcp = match connection.transport(fabric) {
            Transport::Roce => return None,
            transport => transport == Transport::Tcp,
        };
        let packet_bytes = connection.packet_bytes(fabric);
        let packets = connection.window(fabric).map(|it| it.div_ceil(connection.path_mtu.into()));
        let timeout = connection.timeout(fabric);
        let all_retries = (0..rules.retries).fold(timeout, |sum, _| sum.saturating_add(timeout));
        let picker = || EntropyPicker::new(connection.forward(fabric).hash, &rules.congestion.nscc);
        Some(Box::new(Self {
            scoreboard: Scoreboard::default(),
            is_tcp,
            entropy: connection.is_sprayed(fabric).then(picker),
            packet_bytes,
            max_window: packets.map_or(u64::MAX, |packets| packets.saturating_mul(packet_bytes)),
            last_asked_for_ack: true,
            is_probing: false,
            last_progress: Time::ZERO,
            silence: Time::ZERO,
            max_silence: if is_tcp { TCP_MAX_SILENCE } else { all_retries },
            wake_period: connection.first_timeout(fabric).min(MAX_WAKE_PERIOD),
        }))
    }

    fn window(&self, cc: &CongestionControl) -> u64 {
        cc.window().unwrap_or(u64::MAX).min(self.max_window)
    }

    /// Whether the window lets the next packet go, be it a resend or a new one.
    pub fn may_send(&self, cc: &CongestionControl) -> bool {
        let in_flight = self.scoreboard.in_flight();
        // A window that has shrunk can be full of packets that will bring no ACK. One more asks.
        let needs_ack = !self.is_tcp && !self.last_asked_for_ack && in_flight < UET_ACK_BYTES;
        let has_room = in_flight + self.packet_bytes <= self.window(cc);
        let fits_receiver = self.scoreboard.next_lost().is_some()
            || self.scoreboard.span() < REORDER_WINDOW as usize;
        (has_room || needs_ack || self.is_probing) && fits_receiver
    }

    /// Gives a packet its entropy and its request for an ACK, and records it.
    pub fn on_sent(
        &mut self,
        now: Time,
        (psn, packet): (u64, &mut Packet),
        ends_message: bool,
        cc: &CongestionControl,
    ) {
        if self.scoreboard.span() == 0 {
            (self.last_progress, self.silence) = (now, Time::ZERO);
        }
        let in_flight = self.scoreboard.in_flight() + u64::from(packet.wire_bytes());
        let fills_window = match self.is_tcp {
            true => self.window(cc) < 2 * self.packet_bytes,
            false => in_flight + self.packet_bytes >= self.window(cc),
        };
        self.last_asked_for_ack = ends_message || fills_window || packet.has(Packet::RESENT);
        self.is_probing = false;
        packet.flags |= if self.last_asked_for_ack { Packet::ACK_REQUEST } else { 0 };
        packet.flags |= if self.is_tcp { 0 } else { Packet::TRIMMABLE };
        if let Some(entropy) = &mut self.entropy {
            packet.hash = entropy.next_hash();
        }
        self.scoreboard.on_sent(now, psn, *packet);
    }

    /// The outstanding packet that a reply answers, if the reply is sure to be of its last sending.
    /// TCP's timestamps tell all sendings apart, and Ultra Ethernet's one flag only the first two.
    fn answered(&self, psn: u64, reply: &Packet) -> Option<SentPacket> {
        let sent = self.scoreboard.outstanding(psn)?;
        let is_last = reply.has(Packet::RESENT) == (sent.sends > 1);
        (is_last && (self.is_tcp || sent.sends <= 2)).then_some(*sent)
    }

    /// Handles an ACK that expects `expected` next and answers `psn`. Returns whether it was progress.
    pub fn on_ack(
        &mut self,
        now: Time,
        (ack, options): (&Packet, &Options),
        [expected, psn]: [u64; 2],
        cc: &mut CongestionControl,
    ) -> bool {
        let answered = self.answered(psn, ack);
        let bytes = self.scoreboard.acknowledge(expected, psn, options.sack());
        if bytes > 0 {
            (self.last_progress, self.silence) = (now, Time::ZERO);
        }
        let is_marked = ack.has(Packet::ECHO);
        self.note_path(
            ack.hash,
            if is_marked { PathFeedback::Marked } else { PathFeedback::Clear },
        );
        if let Some(answered) = answered.filter(|_| self.is_tcp) {
            let lead = if answered.sends > 1 { 1 } else { DUPLICATE_ACKS };
            while let Some(&oldest) = self.scoreboard.oldest()
                && oldest.serial + lead <= answered.serial
            {
                self.lose(now, oldest, LossSignal::Overtaken, None, cc);
            }
        }
        let sent_at = answered.map(|answered| answered.sent_at);
        let in_flight = self.scoreboard.in_flight();
        cc.on_ack(&Ack { now, sent_at, bytes, in_flight, is_marked, options });
        bytes > 0
    }

    /// Handles the NACK of a packet that was trimmed.
    pub fn on_nack(&mut self, now: Time, nack: &Packet, psn: u64, cc: &mut CongestionControl) {
        let Some(&sent) = self.scoreboard.outstanding(psn) else { return };
        let feedback = match (nack.has(Packet::LAST_HOP), nack.has(Packet::ECHO)) {
            (false, _) => PathFeedback::Trimmed,
            (true, true) => PathFeedback::Marked,
            (true, false) => PathFeedback::Clear,
        };
        self.note_path(nack.hash, feedback);
        let rtt = self.answered(psn, nack).map(|answered| now - answered.sent_at);
        self.lose(now, sent, LossSignal::Trimmed, rtt, cc);
    }

    fn note_path(&mut self, hash: u32, feedback: PathFeedback) {
        self.entropy.iter_mut().for_each(|entropy| entropy.on_feedback(hash, feedback));
    }

    fn lose(
        &mut self,
        now: Time,
        SentPacket { packet, psn, sent_at, .. }: SentPacket,
        signal: LossSignal,
        rtt: Option<Time>,
        cc: &mut CongestionControl,
    ) {
        let [bytes, in_flight] = [packet.wire_bytes().into(), self.scoreboard.in_flight()];
        cc.on_loss(&Loss { now, signal, sent_at, rtt, bytes, in_flight });
        self.scoreboard.lose(psn);
    }

    /// When the timeout expires. TCP's starts again at each progress and each expiry.
    fn expiry(&self, cc: &CongestionControl) -> Time {
        let Some(oldest) = self.scoreboard.oldest() else { return Time::NEVER };
        let restart = if self.is_tcp { self.last_progress + self.silence } else { Time::ZERO };
        oldest.sent_at.max(restart).saturating_add(cc.timeout(self.silence))
    }

    /// When the NIC must next call [`Self::on_wake`].
    pub fn deadline(&self, now: Time, cc: &CongestionControl) -> Time {
        let expiry = self.expiry(cc).finite();
        expiry.map_or(Time::NEVER, |at| at.clamp(now + Time::TICK, now + self.wake_period))
    }

    pub fn on_wake(&mut self, now: Time, cc: &mut CongestionControl) -> Expiry {
        if self.expiry(cc) > now {
            return Expiry::Wait;
        }
        let is_first = std::mem::replace(&mut self.silence, now - self.last_progress) == Time::ZERO;
        if self.silence >= self.max_silence {
            return Expiry::GiveUp;
        }
        if self.is_tcp && is_first {
            let highest = self.scoreboard.highest().expect("the timer runs for a packet").psn;
            self.scoreboard.lose(highest);
            self.is_probing = true;
            return Expiry::Wait;
        }
        while let Some(&oldest) = self.scoreboard.oldest() {
            self.note_path(oldest.packet.hash, PathFeedback::TimedOut);
            self.lose(now, oldest, LossSignal::Timeout, None, cc);
            if !self.is_tcp {
                break;
            }
        }
        Expiry::Resend
    }
}
