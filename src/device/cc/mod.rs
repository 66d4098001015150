//! Congestion control at the sender, with a file for each algorithm.
//!
//! A send queue pair reports its events to [`CongestionControl`], and obeys the rate and the window
//! that it gets back. DCQCN follows CNPs and timers, and lies on the packet path. Every other
//! algorithm follows ACKs: it implements [`Algorithm`], and has an arm in [`algorithm_of`].

mod algorithm;
mod cubic;
pub(crate) mod dcqcn;
mod dctcp;
mod hpcc;
mod nscc;
mod tcp;
mod timely;

pub(crate) use algorithm::{Ack, Loss, LossSignal};
use algorithm::{Algorithm, Path};

use super::Packet;
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::scenario::congestion::CongestionControl as Choice;
use crate::traffic::Connection;
use crate::units::{ByteTime, Rate, Time};

/// The congestion control of one queue pair. Its tag comes first, so that it shares a cache line
/// with the fields that every packet reads.
#[derive(Debug, Clone)]
#[repr(u8)]
pub(crate) enum CongestionControl {
    Dcqcn(dcqcn::ReactionPoint),
    AckDriven { rate: Rate, byte_time: ByteTime, line_rate: Rate, algorithm: Box<dyn Algorithm> },
}

/// The algorithm of a connection, unless that is DCQCN.
fn algorithm_of(
    connection: &Connection,
    fabric: &Fabric,
    line_rate: Rate,
) -> Option<Box<dyn Algorithm>> {
    let path = |base_rtt| Path {
        line_rate,
        base_rtt,
        packet_bytes: connection.packet_bytes(fabric),
        payload_bytes: connection.path_mtu.into(),
        window: connection.window(fabric).unwrap_or(line_rate.bytes_in(base_rtt).max(1)),
    };
    if let Some(options) = connection.attributes.tcp {
        let path = path(connection.round_trip(fabric));
        return Some(Box::new(tcp::Tcp::new(options, path, connection.timeout(fabric))));
    }
    let rules = &connection.sender(fabric).congestion;
    let path = || path(connection.base_rtt(fabric));
    Some(match rules.algorithm {
        Choice::Dcqcn => return None,
        Choice::Hpcc => Box::new(hpcc::Hpcc::new(rules.hpcc, path())),
        Choice::Timely => Box::new(timely::Timely::new(rules.timely, path())),
        Choice::Dctcp => Box::new(dctcp::Dctcp::new(rules.dctcp, path())),
        Choice::Nscc => {
            let trims = connection.queues(fabric).last().is_some_and(|queue| queue.trims);
            Box::new(nscc::Nscc::new(rules.nscc, path(), trims, connection.first_timeout(fabric)))
        }
    })
}

/// Time that a sender passed through without packets.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Skipped {
    pub since: Time,
    /// The full frames, of `frame` bytes, that were sent at an even pace and met no congestion.
    pub frames: u64,
    pub frame: u32,
    /// From this time on the path was congested, and the state is taken to end as it began.
    pub congested_from: Option<Time>,
    /// How long its packets waited in queues, which have drained. It sends as much again for that
    /// long, or else its rate would climb unmarked while they refill, and overshoot.
    pub queueing_delay: Time,
}

impl Skipped {
    /// What two senders skipped side by side. The one that met congestion sooner sets the times.
    pub fn together_with(self, other: Self) -> Self {
        let onset = |each: &Self| each.congested_from.unwrap_or(Time::NEVER);
        let first = std::cmp::min_by_key(self, other, onset);
        let frames = if onset(&first) > first.since { self.frames + other.frames } else { 0 };
        Self { frames, ..first }
    }

    pub fn not_before(self, start: Time) -> Self {
        let congested_from = self.congested_from.map(|from| from.max(start));
        Self { since: self.since.max(start), congested_from, ..self }
    }
}

impl CongestionControl {
    pub fn new(connection: &Connection, fabric: &Fabric) -> Self {
        let link_rate = fabric.cable(connection.from.host, connection.from.nic).rate;
        let line_rate = connection.attributes.rate.map_or(link_rate, |rate| rate.min(link_rate));
        match algorithm_of(connection, fabric, line_rate) {
            Some(algorithm) => {
                let byte_time = line_rate.byte_time();
                Self::AckDriven { rate: line_rate, byte_time, line_rate, algorithm }
            }
            None => {
                let rules = &connection.sender(fabric).reaction_point;
                Self::Dcqcn(dcqcn::ReactionPoint::new(line_rate, rules))
            }
        }
    }

    /// `None` for any other algorithm.
    #[inline(always)]
    pub fn dcqcn(&mut self) -> Option<&mut dcqcn::ReactionPoint> {
        if let Self::Dcqcn(dcqcn) = self { Some(dcqcn) } else { None }
    }

    fn algorithm(&self) -> Option<&dyn Algorithm> {
        if let Self::AckDriven { algorithm, .. } = self { Some(&**algorithm) } else { None }
    }

    pub fn is_ack_driven(&self) -> bool {
        self.algorithm().is_some()
    }

    /// Runs DCQCN's timers up to `now`. The rate is as of the last call.
    #[inline(always)]
    pub fn catch_up(&mut self, now: Time, rules: &NicRules) {
        if let Some(dcqcn) = self.dcqcn() {
            dcqcn.catch_up(now, &rules.reaction_point);
        }
    }

    /// A data packet, new or repeated, is being sent. The caller has caught up to the present.
    #[inline(always)]
    pub fn on_sent(&mut self, packet: &Packet, rules: &NicRules) {
        if let Some(dcqcn) = self.dcqcn() {
            dcqcn.on_sent(packet.frame.into(), &rules.reaction_point);
        }
    }

    /// An ACK or a NAK with options has arrived.
    pub fn on_ack(&mut self, ack: &Ack) {
        let Self::AckDriven { rate, byte_time, algorithm, .. } = self else { return };
        algorithm.on_ack(ack);
        if let Some(new) = algorithm.rate().filter(|new| new != rate) {
            (*rate, *byte_time) = (new, new.byte_time());
        }
    }

    /// A CNP has arrived, or an ACK that echoes an ECN mark.
    #[inline]
    pub fn on_cnp(&mut self, now: Time, rules: &NicRules) {
        if let Some(dcqcn) = self.dcqcn().filter(|_| rules.dcqcn_enabled) {
            dcqcn.on_cnp(now, &rules.reaction_point);
        }
    }

    /// A transport that resends selectively has found a packet lost.
    pub fn on_loss(&mut self, loss: &Loss) {
        if let Self::AckDriven { algorithm, .. } = self {
            algorithm.on_loss(loss);
        }
    }

    /// The NIC's settings have changed during the run. Only DCQCN's can.
    pub fn reconfigure(&mut self, now: Time, old: &NicRules, new: &NicRules) {
        if let Some(dcqcn) = self.dcqcn() {
            dcqcn.reconfigure(now, &old.reaction_point, &new.reaction_point);
        }
    }

    /// Goes on at `now`, after time that `fast` skipped. That takes only DCQCN.
    pub fn skip(&mut self, now: Time, skipped: Skipped, rules: &NicRules) {
        let Skipped { since, frames, frame, congested_from, queueing_delay } = skipped;
        let Some(dcqcn) = self.dcqcn() else { return };
        let rules = &rules.reaction_point;
        dcqcn.on_skipped([since, congested_from.unwrap_or(now)], frames, frame, rules);
        congested_from.inspect(|&from| dcqcn.postpone(from, now, rules));
        if queueing_delay > Time::ZERO {
            dcqcn.refill(now, queueing_delay, rules);
        }
    }

    /// The rate at which packets are paced.
    pub fn rate(&self) -> Rate {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.rate(),
            Self::AckDriven { rate, .. } => *rate,
        }
    }

    /// See [`Algorithm::allowed_rate`].
    pub fn allowed_rate(&self) -> Rate {
        let allowed = self.algorithm().and_then(Algorithm::allowed_rate);
        allowed.map_or(self.rate(), |rate| rate.min(self.line_rate()))
    }

    /// The algorithm's estimate of congestion, from 0 to 1, if it has one yet.
    pub fn alpha(&self, now: Time, rules: &NicRules) -> Option<f64> {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.alpha(now, &rules.reaction_point),
            Self::AckDriven { algorithm, .. } => algorithm.alpha(),
        }
    }

    /// See [`Algorithm::window`].
    pub fn window(&self) -> Option<u64> {
        self.algorithm()?.window()
    }

    /// See [`Algorithm::timeout`].
    pub fn timeout(&self, silence: Time) -> Time {
        self.algorithm().map_or(Time::NEVER, |algorithm| algorithm.timeout(silence))
    }

    /// [`Self::rate`] as the time for one byte, which spares the packet path a division.
    #[inline(always)]
    pub fn byte_time(&self) -> ByteTime {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.byte_time(),
            Self::AckDriven { byte_time, .. } => *byte_time,
        }
    }

    /// When a timer next raises the rate, or `Time::NEVER`. A waiting sender is paced again then.
    #[inline(always)]
    pub fn next_increase(&self) -> Time {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.next_increase(),
            Self::AckDriven { .. } => Time::NEVER,
        }
    }

    /// The link's rate, or the flow's own if that is lower.
    pub fn line_rate(&self) -> Rate {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.line_rate(),
            Self::AckDriven { line_rate, .. } => *line_rate,
        }
    }
}
