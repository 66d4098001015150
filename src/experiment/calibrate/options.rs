//! What a calibration is asked to do, and how its budget and seeds are divided.

use std::time::Duration;

use crate::experiment::axis::Axis;
use crate::experiment::trial::{check_run_limit, seeds};
use crate::{Error, Scenario};

/// The fewest points that a budget must leave for the search.
pub(super) const MIN_POINTS: u64 = 6;
/// How many of the search's choices may be checked on further seeds, and on how many.
pub(super) const MAX_CONFIRMATIONS: u64 = 3;
const CONFIRMATION_SEEDS: u64 = 3;

#[derive(Default)]
pub(crate) struct Options<'a> {
    /// The limit on the runs in the scenarios' own world, the held-out ones too.
    pub budget: u64,
    pub time: Option<Duration>,
    pub seeds: u64,
    pub held_out: u64,
    pub search_seed: u64,
    pub with_dcqcn: bool,
    pub with_doubts: bool,
    /// Whether scenarios that say nothing of `fast` may be run with it.
    pub may_choose_fast: bool,
    /// The knobs to search, in place of the default ones.
    pub axes: &'a [Axis],
    pub constraints: &'a [String],
    pub objective: Option<&'a str>,
    /// The share by which a workload's tail may get worse.
    pub tail_margin: Option<f64>,
    /// Callback before the search, for each thing that the devices' limits did to its knobs.
    pub on_note: Option<&'a (dyn Fn(&str) + Sync)>,
}

/// Three disjoint sets of seeds.
pub(super) struct Seeds {
    pub search: Vec<u64>,
    pub confirmation: Vec<u64>,
    pub held_out: Vec<u64>,
}

impl Seeds {
    pub fn new(scenario: &Scenario, options: &Options) -> Self {
        Self {
            search: seeds(scenario, 0, options.seeds),
            confirmation: seeds(scenario, options.seeds, CONFIRMATION_SEEDS),
            held_out: seeds(scenario, options.seeds + CONFIRMATION_SEEDS, options.held_out),
        }
    }
}

/// The points that the budget leaves after the starting point, PFC alone and the checks at the end.
pub(super) fn affordable_points(scenarios: u64, options: &Options) -> Result<usize, Error> {
    check_run_limit(options.budget, "lower --budget")?;
    let per_point = scenarios * options.seeds;
    let reserved = scenarios
        * (2 * (options.seeds + options.held_out) + MAX_CONFIRMATIONS * CONFIRMATION_SEEDS + 1);
    match options.budget.saturating_sub(reserved) / per_point {
        points if points >= MIN_POINTS => {
            // The margin on tails needs the starting point on the confirmation's seeds too.
            let for_margin = options.tail_margin.map_or(0, |_| scenarios * CONFIRMATION_SEEDS);
            Ok(((options.budget - reserved - for_margin) / per_point) as usize)
        }
        _ => {
            let cause = format!(
                "{} runs are too few: {reserved} go to the starting point, PFC alone and the checks at the end, and each point takes {per_point}",
                options.budget
            );
            Err(Error::new(
                "--budget",
                cause,
                format!("give at least {}, or use fewer seeds", reserved + MIN_POINTS * per_point),
            ))
        }
    }
}
