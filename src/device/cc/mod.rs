//! Congestion control at the sender, with a file for each algorithm.
//!
//! A send queue pair reports its events to [`CongestionControl`], and obeys the rate and the window
//! that it gets back. An algorithm is a plain struct that takes `now` and owns no timer. To add
//! one, give it a file, a variant, and an arm in each method here.

pub(crate) mod dcqcn;

use super::Packet;
use crate::fabric::nic::NicRules;
use crate::units::{ByteTime, Rate, Time};

/// The congestion control of one queue pair. It is an enum so that it lies inside the queue pair,
/// and its calls are inlined. A variant larger than DCQCN's must box its state, as a send
/// queue pair must fit six cache lines.
#[derive(Debug, Clone)]
pub(crate) enum CongestionControl {
    Dcqcn(dcqcn::ReactionPoint),
}

/// How a sender learnt of a loss.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Loss {
    /// The receiver asked for packets again: by a NAK, a selective NAK or a repeated READ request.
    Reported,
    Timeout,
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
    /// `line_rate` is the link's rate, or the flow's own if that is lower.
    pub fn new(line_rate: Rate, rules: &NicRules) -> Self {
        Self::Dcqcn(dcqcn::ReactionPoint::new(line_rate, &rules.reaction_point))
    }

    /// Runs the algorithm's timers up to `now`. The rate and the window are as of the last call.
    #[inline(always)]
    pub fn catch_up(&mut self, now: Time, rules: &NicRules) {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.catch_up(now, &rules.reaction_point),
        }
    }

    /// A data packet, new or repeated, is being sent. The caller has caught up to `now`.
    #[inline(always)]
    pub fn on_sent(&mut self, _now: Time, packet: &Packet, rules: &NicRules) {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.on_sent(packet.frame.into(), &rules.reaction_point),
        }
    }

    /// An ACK or a NAK has arrived, and newly acknowledges this many packets, which may be none.
    #[inline(always)]
    pub fn on_ack(&mut self, _now: Time, _ack: &Packet, _packets: u64, _rules: &NicRules) {
        match self {
            Self::Dcqcn(_) => {}
        }
    }

    /// A CNP has arrived, or an ACK that echoes an ECN mark.
    #[inline]
    pub fn on_cnp(&mut self, now: Time, rules: &NicRules) {
        match self {
            Self::Dcqcn(dcqcn) if rules.dcqcn_enabled => dcqcn.on_cnp(now, &rules.reaction_point),
            Self::Dcqcn(_) => {}
        }
    }

    /// The sender has learnt of a loss.
    #[inline(always)]
    pub fn on_loss(&mut self, _now: Time, _loss: Loss, _rules: &NicRules) {
        match self {
            Self::Dcqcn(_) => {}
        }
    }

    /// The NIC's settings have changed during the run.
    pub fn reconfigure(&mut self, now: Time, old: &NicRules, new: &NicRules) {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.reconfigure(now, &old.reaction_point, &new.reaction_point),
        }
    }

    /// Goes on at `now`, after time that `fast` skipped.
    pub fn skip(&mut self, now: Time, skipped: Skipped, rules: &NicRules) {
        let Skipped { since, frames, frame, congested_from, queueing_delay } = skipped;
        match self {
            Self::Dcqcn(dcqcn) => {
                let rules = &rules.reaction_point;
                dcqcn.on_skipped([since, congested_from.unwrap_or(now)], frames, frame, rules);
                congested_from.inspect(|&from| dcqcn.postpone(from, now, rules));
                if queueing_delay > Time::ZERO {
                    dcqcn.refill(now, queueing_delay, rules);
                }
            }
        }
    }

    /// The rate at which packets are paced.
    pub fn rate(&self) -> Rate {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.rate(),
        }
    }

    /// The algorithm's estimate of congestion, from 0 to 1, if it has one yet.
    pub fn alpha(&self, now: Time, rules: &NicRules) -> Option<f64> {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.alpha(now, &rules.reaction_point),
        }
    }

    /// The most unacknowledged payload in bytes, if the algorithm has a congestion window.
    #[inline(always)]
    pub fn window(&self) -> Option<u64> {
        match self {
            Self::Dcqcn(_) => None,
        }
    }

    /// [`Self::rate`] as the time for one byte, which spares the packet path a division.
    #[inline(always)]
    pub fn byte_time(&self) -> ByteTime {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.byte_time(),
        }
    }

    /// When a timer next raises the rate, or `Time::NEVER`. A waiting sender is paced again then.
    #[inline(always)]
    pub fn next_increase(&self) -> Time {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.next_increase(),
        }
    }

    /// The rate that was given to [`Self::new`].
    pub fn line_rate(&self) -> Rate {
        match self {
            Self::Dcqcn(dcqcn) => dcqcn.line_rate(),
        }
    }
}
