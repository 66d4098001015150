//! The script of a lane that repeats one transfer, at fixed or random intervals.

use crate::topology::hash::{self, Purpose};
use crate::traffic::{ConnectionId, Step, Transfer};
use crate::units::Time;

/// One transfer, posted `count` times whether or not the previous one has ended.
#[derive(Debug, Clone)]
pub(crate) struct Bursts {
    pub connection: ConnectionId,
    pub transfer: Transfer,
    pub count: u64,
    pub spacing: Spacing,
    pub seed: u64,
}

/// When each burst starts.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Spacing {
    /// Burst k starts up to `jitter` after `first + k × period`.
    Periodic { first: Time, period: Time, jitter: Time },
    /// A burst is followed by the time `on`, and then by an exponential time with the mean `off`.
    Random { on: Time, off: Time },
}

impl Bursts {
    pub(super) fn wait_for(&self, burst: u64) -> Step {
        let draw = hash::uniform(self.seed, Purpose::Timing, &[self.connection.into(), burst]);
        match self.spacing {
            Spacing::Periodic { first, period, jitter } => {
                Step::Until(first + period * burst + jitter.scaled(draw))
            }
            Spacing::Random { on, off } => Step::Compute(on + off.scaled(-(1.0 - draw).ln())),
        }
    }
}
