//! Exact runs of the choices that fast runs made, since those can miss a lock into pauses.

use indexmap::IndexMap;

use super::outcome::ExactCheck;
use super::pool::{BASELINE, Pool};
use crate::experiment::Abort;
use crate::experiment::trial::costs;
use crate::results::metrics::Total;
use crate::units::number::significant;
use crate::{Error, Scenario};

/// The checks of choices may be estimated at this share of all the fast runs.
const AFFORDABLE_SHARE: f64 = 0.5;

/// The exact runs so far, in the scenarios' own world and on the search's first seed.
#[derive(Default)]
pub(super) struct ExactChecks {
    /// By the text of the scenarios, since a point may be the starting point over again.
    made: IndexMap<String, Checked>,
}

struct Checked {
    report: ExactCheck,
    /// That of the exact run's score.
    violation: f64,
}

impl ExactChecks {
    /// What one check costs, in runs of the search. `None` if those were exact, or if an exact run
    /// is over the engine's limits.
    pub fn cost(pool: &Pool) -> Option<usize> {
        pool.trials.fast.total().filter(|fast| fast.has_skipped())?;
        let seconds = |fast: &str| {
            let costs = costs(&with_fast(pool.scenarios, fast).ok()?, 1).ok()?;
            Some(costs.iter().map(|(cost, _)| cost.seconds).sum::<f64>())
        };
        let ratio = seconds("false")? / seconds(&pool.fidelity.search?.to_string())?;
        Some((ratio * pool.scenarios.len() as f64).ceil() as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty()
    }

    /// Whether one more check of `cost` is affordable beside so many fast runs.
    pub fn has_room(&self, cost: usize, fast_runs: usize) -> bool {
        ((self.made.len() + 1) * cost) as f64 <= AFFORDABLE_SHARE * fast_runs as f64
    }

    /// The check of the candidate at `place`, if it has had one.
    pub fn of(&self, pool: &Pool, place: usize) -> Option<ExactCheck> {
        let own = key(pool, place);
        let others = self.made.iter().filter(|(key, it)| **key != own && !it.report.is_met());
        let refuted = Vec::from_iter(others.map(|(key, _)| key));
        Some(ExactCheck {
            refuted: refuted.len(),
            start_failed: refuted.contains(&&key(pool, BASELINE)),
            ..self.made.get(&own)?.report.clone()
        })
    }

    /// Checks the candidate at `place`, and makes it infeasible if it breaks a constraint. Returns
    /// whether it met them all.
    pub fn run(&mut self, pool: &mut Pool, place: usize) -> Result<bool, Abort> {
        let key = key(pool, place);
        if !self.made.contains_key(&key) {
            self.made.insert(key.clone(), check(pool, place)?);
        }
        let Checked { report: check, violation } = &self.made[&key];
        if !check.is_met() {
            let standing = &mut pool.candidates[place].standings[&0];
            (standing.score.violation, standing.shortfalls) =
                (*violation, check.shortfalls.clone());
        }
        Ok(check.is_met())
    }
}

fn key(pool: &Pool, place: usize) -> String {
    pool.candidates[place].scenarios.iter().map(Scenario::to_json).collect()
}

fn with_fast(scenarios: &[Scenario], value: &str) -> Result<Vec<Scenario>, Error> {
    scenarios.iter().map(|scenario| scenario.with("fast", value)).collect()
}

/// Runs a candidate exactly. What the report says of other candidates is left to [`ExactChecks::of`].
fn check(pool: &Pool, place: usize) -> Result<Checked, Abort> {
    let exact = with_fast(&pool.candidates[place].scenarios, "false")?;
    let (runner, seed) = (pool.trials.runner, pool.seeds[0]);
    runner.add_planned(exact.len());
    let runs = runner.run_all(&exact, &[seed])?;
    let (score, mut shortfalls) = pool.goal.score(&runs);
    // An exact run has no `fast` section to constrain.
    shortfalls.retain(|each| !each.constraint.to_lowercase().starts_with("fast."));
    let paused = runs.iter().flatten().map(|run| run.total(Total::BusyPausedShare));
    let report = ExactCheck {
        seed,
        objective: significant(pool.goal.value(score.objective), 9),
        busy_paused_share: paused.fold(0.0, f64::max),
        peak_queue_bytes: score.queue_bytes as f64,
        shortfalls,
        refuted: 0,
        start_failed: false,
    };
    Ok(Checked { report, violation: score.violation })
}
