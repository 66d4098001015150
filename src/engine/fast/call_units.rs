//! The state of one call's units.

use std::collections::VecDeque;
use std::sync::Arc;

use super::claims::Claim;
use super::links::Route;
use super::sampler::{Sample, Sampler};
use crate::units::Time;

/// A unit that is being simulated.
#[derive(Debug, Clone)]
pub(super) struct Running {
    pub start: Time,
    /// When its last member started it.
    pub last_start: Option<Time>,
    pub opening_place: Option<usize>,
    pub is_needed: bool,
    /// `None` if it is no sample, since the run has changed or nothing may be skipped.
    pub claim: Option<Claim>,
    pub flows_error: Time,
}

/// What one call has done over the whole run.
#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    pub simulated: u64,
    pub skipped: u64,
    pub time: Time,
    /// The standard error and the likely bias of the skipped units' time, in microseconds.
    pub standard_error_us: f64,
    pub bias_us: f64,
    /// The bias from more meetings than the samples had, or from fewer if it is negative.
    pub meeting_bias_us: f64,
}

impl Tally {
    pub fn units(&self) -> u64 {
        self.simulated + self.skipped
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct CallUnits {
    pub sampler: Sampler,
    pub running: VecDeque<Running>,
    pub route: Option<Arc<Route>>,
    /// How often it was sampled anew because a unit was like none of its samples.
    pub relearnt: u32,
    /// The bytes of the largest unit that it wants simulated on its links, and whether it wants
    /// every unit everywhere.
    pub wanted_bytes: u64,
    pub wants_all: bool,
    /// Whether it needs a sample beside its neighbours' traffic.
    pub must_repeat: bool,
    /// The units that were skipped since the last simulated one: unmarked, and marked.
    pub skips_in_a_row: [u64; 2],
    /// The units in a row that were needed as samples, and missed others' traffic.
    pub misses: u32,
    /// When its last unit ended, if that was simulated.
    pub last_end: Option<Time>,
    /// Whether its present unit has met others, and the highest load of any meeting.
    pub has_met: bool,
    pub known_load: f64,
    /// The units that a minor call is still to be simulated for, in case it meets others again.
    pub follow_ups: u32,
    /// The sample and the end of its present unit, if that is skipped.
    pub skipped: Option<(Arc<Sample>, Time)>,
    pub tally: Tally,
}
