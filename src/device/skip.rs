//! What the engine does to a host in a run with `fast`.

use super::nic::{Advance, SkippedCalls};
use super::{Host, Output};
use crate::traffic::{End, SignalId};
use crate::units::Time;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Skip {
    /// Gives one of a rank's counters `count` signals at `time`.
    Release { time: Time, signal: SignalId, count: u32 },
    /// Makes the gate of `start` hold all uses before this one, and no others.
    OpenGate { start: SignalId, first_use: u64 },
    /// Brings an idle send queue pair's congestion control over the calls that it has skipped.
    Bridge(End, SkippedCalls),
    /// Stops a send queue pair in the middle of its flow.
    Hold(End),
    /// Lets it go on, further along.
    Resume(End, Advance),
    /// Gives a receive queue pair the packets that its sender has skipped.
    Deliver(End, Advance),
}

impl Skip {
    pub(super) fn apply(self, now: Time, host: &mut Host, out: &mut impl Output) {
        let nics = &mut host.nics;
        match self {
            Self::Release { time, signal, count } => host.lanes.release(time, signal, count),
            Self::OpenGate { start, first_use } => host.lanes.open_gate_from(start, first_use),
            Self::Bridge(end, calls) => nics[usize::from(end.nic)].bridge(now, end.slot, calls),
            Self::Hold(end) => nics[usize::from(end.nic)].hold(end.slot),
            Self::Resume(end, by) => nics[usize::from(end.nic)].resume(now, end.slot, by, out),
            Self::Deliver(end, by) => nics[usize::from(end.nic)].deliver_skipped(end.slot, by),
        }
    }
}
