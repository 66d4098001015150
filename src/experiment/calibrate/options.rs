//! What a calibration is asked to do, and how its budget and seeds are divided.

use std::time::Duration;

use crate::experiment::axis::Axis;
use crate::experiment::trial::{check_run_limit, seeds};
use crate::{Error, Scenario};

/// The fewest points that a budget must leave for the search.
pub(super) const MIN_POINTS: u64 = 6;
/// How many of the search's choices may be checked on further seeds.
pub(super) const MAX_CONFIRMATIONS: u64 = 3;
/// Runs that are estimated to take longer than this get fewer points and seeds by default.
const LONG_SECONDS: f64 = 5.0;
/// The most seeds of a stress test. So many miss a failure on 1% of seeds with a chance of 5%.
const MAX_STRESS_SEEDS: u64 = 300;

#[derive(Default)]
pub(crate) struct Options<'a> {
    /// The limit on the runs in the scenarios' own world, the held-out ones too.
    pub budget: Option<u64>,
    pub time: Option<Duration>,
    pub seeds: Option<u64>,
    pub held_out: Option<u64>,
    pub search_seed: u64,
    pub with_dcqcn: bool,
    pub with_doubts: bool,
    /// Whether the starting point is kept only if it is feasible in every world.
    pub must_be_robust: bool,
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

/// The runs that a calibration may make, and its disjoint sets of seeds.
pub(super) struct Budget {
    pub runs: u64,
    /// The points that are left after the starting point, PFC alone and the checks at the end.
    pub points: usize,
    pub search_seeds: Vec<u64>,
    pub confirmation_seeds: Vec<u64>,
    pub held_out_seeds: Vec<u64>,
    /// Empty if runs are long, if none are wanted beyond the budget, or if more seeds are held out.
    pub stress_seeds: Vec<u64>,
    /// Whether a run is so long that the doubts get only the runs that the verdict needs.
    pub has_long_runs: bool,
}

impl Budget {
    /// `seconds` is the estimate of one run of the search.
    pub fn new(scenarios: &[Scenario], options: &Options, seconds: f64) -> Result<Self, Error> {
        let has_long_runs = seconds > LONG_SECONDS;
        // A long run averages over many calls, so it varies less by seed.
        let ([search, confirmation, held_out], budgets) = match has_long_runs {
            false => ([2, 3, 8], [200, 400]),
            true => ([1, 1, 3], [25, 35]),
        };
        let [search, held_out] =
            [options.seeds.unwrap_or(search), options.held_out.unwrap_or(held_out)];
        let count = scenarios.len() as u64;
        let per_point = count * search;
        let reserved = count * (2 * (search + held_out) + MAX_CONFIRMATIONS * confirmation + 1);
        // The margin on tails needs the starting point on the confirmation's seeds too.
        let for_margin = options.tail_margin.map_or(0, |_| count * confirmation);
        let least = reserved + MIN_POINTS * per_point;
        let runs =
            options.budget.unwrap_or(least.max(count * budgets[usize::from(options.with_dcqcn)]));
        check_run_limit(runs, "lower --budget")?;
        if runs < least {
            let cause = format!(
                "{runs} runs are too few: {reserved} go to the starting point, PFC alone and the checks at the end, and each point takes {per_point}"
            );
            let fix = format!("give at least {least}, or use fewer seeds");
            return Err(Error::new("--budget", cause, fix));
        }
        let stress = (runs / count / 2).min(MAX_STRESS_SEEDS);
        let is_stressed = options.with_doubts && !has_long_runs && stress > held_out;
        Ok(Self {
            runs,
            points: ((runs - reserved - for_margin) / per_point) as usize,
            search_seeds: seeds(&scenarios[0], 0, search),
            confirmation_seeds: seeds(&scenarios[0], search, confirmation),
            held_out_seeds: seeds(&scenarios[0], search + confirmation, held_out),
            stress_seeds: seeds(
                &scenarios[0],
                search + confirmation + held_out,
                u64::from(is_stressed) * stress,
            ),
            has_long_runs,
        })
    }

    /// For the estimate: about how many runs it makes in all, since doubts and the stress
    /// test take further ones.
    pub fn likely_runs(&self, with_doubts: bool) -> usize {
        let stress = if self.stress_seeds.is_empty() { 0 } else { 4 };
        self.runs as usize * if with_doubts { 3 + stress } else { 1 }
    }
}
