//! One exact run of a choice that fast runs made, since those can miss a lock into pauses.

use super::outcome::ExactCheck;
use super::pool::Pool;
use crate::experiment::Abort;
use crate::experiment::trial::costs;
use crate::{Error, Scenario};

/// The check is made if its estimate is at most this share of that of all the runs before it.
const AFFORDABLE_SHARE: f64 = 0.5;

/// Runs the candidate at `place` in the scenarios' own world. `None` if the runs so far were exact,
/// or if an exact run is over the engine's limits or too long.
pub(super) fn run(pool: &Pool, place: usize) -> Result<Option<ExactCheck>, Abort> {
    let trials = &pool.trials;
    if trials.fast.total().is_none_or(|fast| fast.exact_runs == fast.runs) {
        return Ok(None);
    }
    let scenarios = &pool.candidates[place].scenarios;
    let with_fast = |value: &str| -> Result<(Vec<Scenario>, f64), Error> {
        let each = scenarios.iter().map(|scenario| scenario.with("fast", value));
        let each = each.collect::<Result<Vec<_>, _>>()?;
        let seconds = costs(&each, 1)?.iter().map(|(cost, _)| cost.seconds).sum();
        Ok((each, seconds))
    };
    let (Some(error), Ok((exact, seconds))) = (pool.fidelity.search, with_fast("false")) else {
        return Ok(None);
    };
    let in_fast_runs = seconds / with_fast(&error.to_string())?.1 * exact.len() as f64;
    let made = (trials.own_runs + trials.doubt_runs()) as f64;
    if in_fast_runs > AFFORDABLE_SHARE * made || !trials.has_time_for(in_fast_runs as usize) {
        return Ok(None);
    }
    trials.runner.add_planned(exact.len());
    let seed = pool.seeds[0];
    let (_, mut shortfalls) = pool.goal.score(&trials.runner.run_all(&exact, &[seed])?);
    // An exact run has no `fast` section to constrain.
    shortfalls.retain(|each| !each.constraint.to_lowercase().starts_with("fast."));
    Ok(Some(ExactCheck { seed, shortfalls }))
}
