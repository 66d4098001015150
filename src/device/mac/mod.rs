//! A port's transmitter, its PFC and its faults, which are the same on switches and NICs.

mod pause_log;
mod pfc;
mod pfc_state;

use pfc_state::PfcState;

use super::packet::{Kind, Packet};
use super::{CounterSample, DropReason, Options, Output, Stamp, power};
use crate::fabric::Cable;
use crate::fabric::faults::Impairment;
use crate::fabric::port::PauseRules;
use crate::topology::hash::{self, Purpose};
use crate::units::{ByteTime, Rate, Time};

#[derive(Debug, Clone)]
#[repr(C)]
pub(crate) struct Mac {
    /// When the frame in progress ends.
    pub(super) busy_until: Time,
    byte_time: ByteTime,
    /// The flight time, and the port at the other end.
    flight: Stamp,
    /// The bytes sent, with preambles and gaps, and with all of the frame in progress.
    wire_bytes: u64,
    pub data_packets: u64,
    /// The mailbox of the node at the other end.
    pub(super) peer_mailbox: u32,
    /// A bit for each priority that the peer has paused.
    pub paused: u8,
    /// A bit for each priority whose XOFF or XON is waiting to be sent.
    pub(super) pfc_pending: u8,
    /// A bit for each priority on which XOFF is asserted, whether or not it has been sent yet.
    pub xoff_asserted: u8,
    /// Whether `pfc` has ever been written to, so that most samples need not read it.
    pfc_used: bool,
    pub pfc: Box<PfcState>,
}

impl Mac {
    pub(super) fn new(cable: &Cable, mailboxes: &[u32]) -> Self {
        Self {
            busy_until: Time::ZERO,
            byte_time: cable.rate.byte_time(),
            flight: Stamp::new(cable.flight, cable.peer_port, false),
            wire_bytes: 0,
            data_packets: 0,
            peer_mailbox: mailboxes[cable.peer as usize],
            paused: 0,
            pfc_pending: 0,
            xoff_asserted: 0,
            pfc_used: false,
            pfc: Box::new(PfcState::new(cable)),
        }
    }

    /// Starts sending a frame. The transmitter must be free.
    #[inline(always)]
    pub(super) fn transmit(&mut self, now: Time, packet: &Packet, out: &mut impl Output) {
        self.data_packets += u64::from(packet.kind == Kind::Data);
        self.put_on_wire(now, packet, self.flight, out);
    }

    /// Sends the options of a frame. [`Self::transmit`] must follow at once, with that frame.
    pub(super) fn send_options(
        &self,
        now: Time,
        packet: &Packet,
        options: &Options,
        out: &mut impl Output,
    ) {
        let stamp =
            Stamp(Stamp::at(now + self.byte_time.of(packet.wire_bytes())).0 + self.flight.0);
        options.carriers().for_each(|carrier| out.send(stamp, self.peer_mailbox, &carrier));
    }

    /// The bytes of all the frames that it has begun to send.
    pub(super) fn wire_bytes(&self) -> u64 {
        self.wire_bytes
    }

    #[inline(always)]
    fn put_on_wire(&mut self, now: Time, packet: &Packet, flight: Stamp, out: &mut impl Output) {
        debug_assert!(self.busy_until <= now);
        self.busy_until = now + self.byte_time.of(packet.wire_bytes());
        self.wire_bytes += u64::from(packet.wire_bytes());
        out.send(Stamp(Stamp::at(self.busy_until).0 + flight.0), self.peer_mailbox, packet);
    }

    /// How long the port would take to finish its frame and then send `bytes`.
    pub(super) fn time_to_drain(&self, now: Time, bytes: u64) -> Time {
        self.busy_until.saturating_sub(now).saturating_add(self.byte_time.of(1024) * (bytes / 1024))
    }

    pub fn rate(&self) -> Rate {
        self.pfc.rate
    }

    pub(super) fn impairment(&self) -> Option<&Impairment> {
        self.pfc.impairment.as_deref()
    }

    /// Whether a fault may lose frames as they arrive at this port.
    pub(super) fn has_link_fault(&self) -> bool {
        self.impairment().is_some_and(|faults| faults.down || faults.bit_error_rate > 0.0)
    }

    /// Replaces the port's faults. A dead link still takes frames, and loses them at its far end.
    /// The caller must poll the port.
    pub(super) fn impair(&mut self, now: Time, impairment: Impairment, rules: &PauseRules) {
        let before = self.pfc.impairment.replace(impairment.into()).map(|before| *before);
        let was_down = before.is_some_and(|before| before.down);
        let ignored_pauses = before.is_some_and(|before| before.ignores_pauses);
        self.byte_time = impairment.rate.byte_time();
        self.pfc.rate = impairment.rate;
        match (was_down, impairment.down) {
            (false, true) => self.expire_pauses(now, u8::MAX),
            (true, false) => self.pfc_pending |= self.xoff_asserted,
            _ => {}
        }
        if ignored_pauses != impairment.ignores_pauses {
            self.pfc.ignored = if ignored_pauses { 0 } else { u8::MAX };
        }
        self.update_paused(now, rules);
    }

    /// Why a frame that arrives now is lost, if it is. Bit errors spare PFC frames.
    pub(super) fn link_loss(&self, now: Time, packet: &Packet) -> Option<DropReason> {
        let faults = self.impairment()?;
        if faults.down {
            return Some(DropReason::LinkDown);
        }
        let intact = power(1.0 - faults.bit_error_rate, 8 * u64::from(packet.frame));
        let corrupted = hash::uniform(faults.salt, Purpose::BitErrors, &[now.as_ps()]) >= intact;
        (corrupted && packet.kind != Kind::Pfc).then_some(DropReason::LinkError)
    }

    /// A frame that is being sent counts as far as it has got, so no bin exceeds the line rate.
    pub(super) fn sample_counters(&self, now: Time) -> CounterSample {
        let unsent = self.busy_until.saturating_sub(now);
        let unsent = if unsent == Time::ZERO { 0 } else { self.byte_time.bytes_in(unsent) };
        let mut sample = CounterSample {
            wire_bytes: self.wire_bytes.saturating_sub(unsent),
            ..CounterSample::default()
        };
        if self.pfc_used {
            sample.pauses = self.pfc.pauses_sent;
            sample.paused = self.paused_so_far(now);
        }
        sample
    }
}
