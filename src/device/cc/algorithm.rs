//! The interface of the algorithms that follow ACKs, and what they have in common.

use std::fmt::Debug;

use dyn_clone::DynClone;

use crate::device::Options;
use crate::units::{Rate, Time};

/// The congestion control of one connection. Its sender obeys the rate and the window.
pub(crate) trait Algorithm: DynClone + Debug + Send + Sync {
    fn on_ack(&mut self, ack: &Ack);

    /// Only the transports that resend selectively report their losses.
    fn on_loss(&mut self, _loss: &Loss) {}

    /// The rate at which packets are paced, if that is not the line rate.
    fn rate(&self) -> Option<Rate> {
        None
    }

    /// The rate that results show. Without pacing, that is a window in each round trip.
    fn allowed_rate(&self) -> Option<Rate> {
        self.rate()
    }

    /// The congestion window in bytes: of payload on RoCE, and otherwise on the wire.
    fn window(&self) -> Option<u64> {
        None
    }

    /// How long a transport that resends selectively waits for a reply. `silence` is the time from
    /// its last progress to its last timeout since, or zero.
    fn timeout(&self, _silence: Time) -> Time {
        Time::NEVER
    }

    /// Its estimate of congestion, from 0 to 1.
    fn alpha(&self) -> Option<f64> {
        None
    }
}

dyn_clone::clone_trait_object!(Algorithm);

/// An ACK, as it reaches congestion control. Sizes are bytes on the wire.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ack<'a> {
    pub now: Time,
    /// When the packet that it answers was sent, unless that is ambiguous.
    pub sent_at: Option<Time>,
    /// What it newly acknowledges, which may be nothing.
    pub bytes: u64,
    /// What is still in flight.
    pub in_flight: u64,
    /// Whether it echoes an ECN mark.
    pub is_marked: bool,
    pub options: &'a Options,
}

impl Ack<'_> {
    pub fn rtt(&self) -> Option<Time> {
        self.sent_at.map(|sent_at| self.now - sent_at)
    }

    /// Whether its packet was sent at `time` or later, and so shows the effect of a change then.
    pub fn is_since(&self, time: Time) -> bool {
        self.sent_at.is_some_and(|sent_at| sent_at >= time)
    }
}

/// How a sender learnt of a loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LossSignal {
    /// A NACK answered the packet's trimmed header.
    Trimmed,
    /// Later packets were acknowledged.
    Overtaken,
    Timeout,
}

/// A lost packet. Sizes are bytes on the wire.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Loss {
    pub now: Time,
    pub signal: LossSignal,
    /// When it was last sent.
    pub sent_at: Time,
    /// The time until its NACK, unless that is ambiguous.
    pub rtt: Option<Time>,
    pub bytes: u64,
    /// What is in flight, with this packet.
    pub in_flight: u64,
}

/// What an algorithm knows of its connection from the start.
#[derive(Debug, Clone, Copy)]
pub(super) struct Path {
    /// The link's rate, or the flow's own if that is lower.
    pub line_rate: Rate,
    pub base_rtt: Time,
    /// A full packet: its bytes on the wire, and its payload.
    pub packet_bytes: u64,
    pub payload_bytes: u64,
    /// The window at the line rate: the one that is given, or the bandwidth-delay product.
    pub window: u64,
}

impl Path {
    pub fn line_bps(&self) -> f64 {
        self.line_rate.as_bps() as f64
    }

    /// A step in bits a second: the one that is given, or this share of the line rate.
    pub fn step(&self, given: Option<Rate>, share: f64) -> f64 {
        given.map_or(self.line_bps() * share, |step| step.as_bps() as f64)
    }

    /// A rate of `bps`, held between `floor` and the line rate.
    pub fn bounded(&self, bps: f64, floor: Rate) -> Rate {
        Rate::from_bps(bps as u64).max(floor).min(self.line_rate)
    }

    /// The window, in proportion to `rate`.
    pub fn window_at(&self, rate: Rate) -> u64 {
        ((self.window as f64 * rate.as_bps() as f64 / self.line_bps()) as u64).max(1)
    }
}

/// The rate of so many bytes in each `rtt_us`.
pub(super) fn window_rate(bytes: f64, rtt_us: f64) -> Rate {
    Rate::from_bps((8e6 * bytes / rtt_us) as u64)
}

/// Divides ACKs into round trips. A round ends at the ACK of the first packet that was sent in it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rounds {
    start: Time,
}

impl Rounds {
    /// Whether `ack` ends a round, as the very first does. If so the next round begins.
    pub fn ends_at(&mut self, ack: &Ack) -> bool {
        let ends = ack.is_since(self.start);
        if ends {
            self.start = ack.now;
        }
        ends
    }
}

#[cfg(test)]
pub(super) mod fixtures {
    use std::sync::LazyLock;

    use super::*;

    /// 100 Gb/s and 10 us, with packets of 1000 bytes and no headers.
    pub const PATH: Path = Path {
        line_rate: Rate::from_mbps(100_000),
        base_rtt: Time::from_us(10),
        packet_bytes: 1000,
        payload_bytes: 1000,
        window: 125_000,
    };

    /// An unmarked ACK of one packet, with a window's worth still in flight.
    pub fn ack(sent_us: u64, now_us: u64) -> Ack<'static> {
        static NONE: LazyLock<Options> = LazyLock::new(Options::default);
        Ack {
            now: Time::from_us(now_us),
            sent_at: Some(Time::from_us(sent_us)),
            bytes: PATH.packet_bytes,
            in_flight: PATH.window,
            is_marked: false,
            options: &NONE,
        }
    }
}
