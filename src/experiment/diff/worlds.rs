//! Repeats the healthy comparison in the worlds of the doubts that matter.
//!
//! A doubt matters if it moves either side, or if it moves their difference across the tolerance.

use super::gate::{scale, worsening};
use super::outcome::{ConditionDiff, Decision, DiffVerdict, MetricDiff, WorldDiff};
use super::paired::{Condition, Paired};
use crate::analysis::doubts::{Doubt, World, doubts};
use crate::analysis::statistics::Estimate;
use crate::experiment::Abort;
use crate::experiment::trial::seeds;
use crate::experiment::worlds::{Screening, occurs};
use crate::results::RunSummary;
use crate::results::metrics::Metric;
use crate::scenario::{json, path};
use crate::{Scenario, Simulation};

/// The seeds that an alternative has had after each round, and the same for runs that are estimated
/// to take over [`LONG_SECONDS`]. Only an alternative that may still overturn gets the next round.
const ROUNDS: &[u64] = &[2, 4, 8];
const LONG_ROUNDS: &[u64] = &[1, 3];
const LONG_SECONDS: f64 = 2.0;

/// The runs of the two sides.
type Runs = [Vec<RunSummary>; 2];

/// The doubts of either side, but for those to which the other side gives the assumed value.
pub(super) fn open_doubts(sides: [&Scenario; 2]) -> Screening {
    let is_confirmed = |doubt: &Doubt| {
        sides.iter().any(|side| {
            let settings = json(&*side.document);
            let value = path::get(&settings, &doubt.key).map(|value| value.to_string());
            side.gives(&doubt.key)
                && doubts(side).iter().all(|own| own.key != doubt.key)
                && value.is_some_and(|value| value.trim_matches('"') == doubt.values[0])
        })
    };
    let mut screening = Screening::new(sides);
    screening.retain(|doubt| !is_confirmed(doubt));
    screening
}

/// Every doubt, and the comparison in each world. `own` is that in the sides' own world.
pub(super) fn compare(
    paired: &Paired,
    mut screening: Screening,
    sides: [&Scenario; 2],
    own: &ConditionDiff,
) -> Result<(Vec<Doubt>, Vec<WorldDiff>), Abort> {
    for side in sides {
        screening.screen(paired.runner, side)?;
    }
    let mut worlds = screening.worlds();
    let mut doubts = screening.doubts();
    for doubt in &mut doubts {
        // The first value is tried too, as the sides may assume different ones.
        for value in &doubt.values.clone() {
            let world = World([(doubt.key.clone(), value.clone())].into());
            if !worlds.contains(&world) && may_overturn(paired, doubt, &world, sides, own)? {
                doubt.matters = true;
                worlds.push(world);
            }
        }
    }
    doubts.sort_by_key(|doubt| !doubt.matters);

    // A gain here may be a regression there, though both fail on another metric.
    let could_contradict = |row: &MetricDiff| {
        let own = own.row(&row.contrast.metric).map(|row| row.verdict);
        matches!(own, Some(DiffVerdict::Better | DiffVerdict::Regression))
    };
    let mut compared = Vec::new();
    for world in worlds {
        let healthy = match sides_in(&world, sides) {
            Some(sides) => paired.compare(Condition::Healthy, &sides, could_contradict)?,
            None if compared.is_empty() => own.clone(),
            None => continue,
        };
        compared.push(WorldDiff { world, verdict: healthy.decision(), healthy });
    }
    Ok((doubts, compared))
}

/// `None` if the world changes neither side, or if a side cannot be built in it.
fn sides_in(world: &World, [a, b]: [&Scenario; 2]) -> Option<[Scenario; 2]> {
    let changed = [world.apply(a).ok()?, world.apply(b).ok()?];
    let is_new = changed[0].to_json() != a.to_json() || changed[1].to_json() != b.to_json();
    (is_new && changed.iter().all(|side| Simulation::new(side).is_ok())).then_some(changed)
}

/// Whether a few seeds show that `world`, which changes only `doubt`, may have another verdict.
fn may_overturn(
    paired: &Paired,
    doubt: &Doubt,
    world: &World,
    sides: [&Scenario; 2],
    own: &ConditionDiff,
) -> Result<bool, Abort> {
    let Some(changed) = sides_in(world, sides) else { return Ok(false) };
    let mut here = Runs::default();
    let mut there = Runs::default();
    let is_long = Simulation::new(sides[0])?.forecast().seconds > LONG_SECONDS;
    for &count in if is_long { LONG_ROUNDS } else { ROUNDS } {
        paired.extend(&mut here, &sides.map(Scenario::clone), count)?;
        if !here.iter().any(|runs| occurs(doubt.needs, runs)) {
            break;
        }
        paired.extend(&mut there, &changed, count)?;
        let seeds = seeds(sides[0], 0, count);
        let judged = [&here, &there].map(|runs| paired.judge(Condition::Healthy, runs, &seeds));
        if judged[1].decision() == Decision::Fail && own.decision() != Decision::Fail
            || judged[1].failures.is_empty() && !judged[0].failures.is_empty()
        {
            return Ok(true);
        }
        let crossing = |metric: &Metric| {
            let row = own.row(&metric.to_string())?;
            crossing_shift(metric, row, paired.gate.tolerance(metric)?, [&here, &there])
        };
        let shifts = Vec::from_iter(paired.gate.metrics(&there).into_iter().filter_map(crossing));
        if shifts.iter().any(|shift| shift.is_above_zero() || shift.is_below_zero()) {
            return Ok(true);
        }
        if shifts.is_empty() {
            break;
        }
    }
    Ok(false)
}

/// How much more a metric worsens in the other world than in the own one, in the tolerance's
/// terms. `None` unless that carries the worsening of `own` across the tolerance.
fn crossing_shift(
    metric: &Metric,
    own: &MetricDiff,
    tolerance: f64,
    worlds: [&Runs; 2],
) -> Option<Estimate> {
    // Any rise of a count from 0 is past the tolerance.
    let relative = |before: f64, change: f64| {
        worsening(metric, change) / Some(scale(metric, before)).filter(|&s| s > 0.0).unwrap_or(1.0)
    };
    let of_seed = |[a, b]: &Runs, seed: usize| {
        let before = a[seed].get(metric)?;
        Some(relative(before, b[seed].get(metric)? - before))
    };
    let [here, there] = worlds;
    let shifts =
        (0..here[0].len()).filter_map(|seed| Some(of_seed(there, seed)? - of_seed(here, seed)?));
    let shift = Estimate::of(shifts)?;
    let own = relative(own.contrast.before.mean, own.contrast.difference.mean);
    ((own > tolerance) != (own + shift.mean > tolerance)).then_some(shift)
}
