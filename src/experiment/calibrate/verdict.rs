//! A calibration's verdict: its status in the scenarios' own world, and whether that holds in all.

use super::calibrator::{Calibrator, Decision};
use super::exact_check::ExactChecks;
use super::held_out::Test;
use super::knobs::SearchSpace;
use super::options::Options;
use super::outcome::{CalibrationStatus, ExactCheck, Failures, HeldOut, StressTest, WorldOutcome};
use super::pool::BASELINE;
use super::search::Search;
use crate::analysis::doubts::{Doubt, World};
use crate::experiment::Abort;

/// The margin by which a recommendation may be worse in another world, if tails have none.
const DEFAULT_MARGIN: f64 = 0.05;

pub(super) struct Verdict {
    pub status: CalibrationStatus,
    pub held_out: Option<HeldOut>,
    pub stress_tests: Vec<StressTest>,
    pub exact_check: Option<ExactCheck>,
    /// The held-out seeds, of which a time limit may leave fewer.
    pub seeds: Vec<u64>,
    pub robust: Option<bool>,
    pub best_is_safer: bool,
    pub doubts: Vec<Doubt>,
    pub worlds: Vec<WorldOutcome>,
}

impl Verdict {
    /// Whether the choice is not confirmed, and its stress test shows that this was not bad luck.
    pub fn fails_often(&self) -> bool {
        self.status == CalibrationStatus::NotConfirmed
            && self.stress_tests.iter().any(|test| test.failures() == Failures::Frequent)
    }
}

pub(super) fn reach(
    calibrator: &mut Calibrator,
    decision: &Decision,
    space: &SearchSpace,
    options: &Options,
    seeds: &[u64],
) -> Result<Verdict, Abort> {
    let left = calibrator.pool.trials.runs_left().unwrap_or(usize::MAX);
    let affordable = (left / calibrator.held_out_runs(1)).clamp(2, seeds.len());
    calibrator.is_cut_short |= affordable < seeds.len();
    let seeds = &seeds[..affordable];
    let mut tests = match decision.standard {
        Some(_) => test(calibrator, decision.best, options, seeds)?,
        None => Vec::new(),
    };
    let margin = options.tail_margin.unwrap_or(DEFAULT_MARGIN);
    let is_refuted = calibrator.is_refuted(decision.best);
    let mut best_is_safer = !is_refuted && is_best_safer(&tests, margin);
    let own_status = tests.first().map(|own| own.status);
    let mut must_change = best_is_safer && options.must_be_robust;
    let mut exact_check = calibrator.exact_checks.of(&calibrator.pool, decision.best);
    if own_status == Some(CalibrationStatus::NoGain) && !must_change && exact_check.is_some() {
        // Keeping the starting point is advice too, and fast runs alone found it feasible.
        exact_check = check_start(calibrator)?;
        if let Some(start) = exact_check.take_if(|start| !start.is_met()) {
            (tests[0].held_out.shortfalls_before, must_change) = (start.shortfalls, true);
            exact_check = calibrator.exact_checks.of(&calibrator.pool, decision.best);
        }
    }
    if must_change {
        (tests[0].status, best_is_safer) = (CalibrationStatus::MadeFeasible, false);
    }
    let is_kept = own_status == Some(CalibrationStatus::NoGain) && !must_change;
    let advised = if is_kept { BASELINE } else { decision.best };
    let stress_test = |world| Some(calibrator.pool.stress_test(advised, world)?.0);
    let stress_tests = Vec::from_iter((0..tests.len()).filter_map(stress_test));
    let is_priced = decision.is_priced() && stress_tests.len() == tests.len();
    let mut worlds = world_outcomes(&calibrator.pool.trials.worlds, &tests, margin, is_priced);
    if worlds[0].status.recommends() && is_refuted {
        // The other worlds have only fast runs, which have just been shown to be wrong.
        worlds.truncate(1);
        worlds[0].status = CalibrationStatus::NotConfirmed;
    }
    let is_unconfirmed = worlds[0].status == CalibrationStatus::NotConfirmed;
    if worlds.len() > 1 && (tests.is_empty() || worlds.iter().any(|world| !world.holds)) {
        add_best_of_each(calibrator, &mut worlds, space, options)?;
        // A choice that was made for the own world alone has had more seeds than its rivals.
        if !stress_tests.is_empty()
            && !is_unconfirmed
            && decision.standard.iter().any(|it| it.worlds == [0])
        {
            let pool = &calibrator.pool;
            worlds[0].best = Some(pool.candidates[decision.best].candidate(pool.goal, 0));
        }
    }
    let mut doubts = calibrator.pool.trials.screening.doubts();
    if !options.with_doubts {
        doubts.clear();
    }
    let holds = worlds.iter().all(|world| world.holds);
    // Without a screening of the choice itself, a doubt that matters only there would be missed.
    let is_known = !holds || calibrator.screened.contains(&decision.best);
    Ok(Verdict {
        status: worlds[0].status,
        held_out: worlds[0].held_out.clone(),
        stress_tests,
        exact_check,
        seeds: seeds.into(),
        robust: is_known.then_some(holds && !is_unconfirmed),
        best_is_safer,
        doubts,
        worlds: if worlds.len() > 1 { worlds } else { Vec::new() },
    })
}

fn world_outcomes(
    worlds: &[World],
    tests: &[Test],
    margin: f64,
    is_priced: bool,
) -> Vec<WorldOutcome> {
    let outcome = |(index, world): (usize, &World)| WorldOutcome {
        world: world.clone(),
        status: tests.get(index).map_or(CalibrationStatus::Infeasible, |test| test.status),
        holds: tests.get(index).is_none_or(|test| test.upholds(&tests[0], margin, is_priced)),
        held_out: tests.get(index).map(|test| test.held_out.clone()),
        best: None,
    };
    worlds.iter().enumerate().map(outcome).collect()
}

/// Whether the starting point would be kept although it fails in another world, and the choice
/// would hold in all.
fn is_best_safer(tests: &[Test], margin: f64) -> bool {
    tests.first().is_some_and(|own| {
        own.status == CalibrationStatus::NoGain
            && tests.iter().any(|test| !test.upholds(own, margin, false))
            && tests.iter().all(|test| test.is_harmless(margin))
    })
}

/// Runs the starting point exactly, if the time limit has room.
fn check_start(calibrator: &mut Calibrator) -> Result<Option<ExactCheck>, Abort> {
    let Calibrator { pool, exact_checks, .. } = calibrator;
    if ExactChecks::cost(pool).is_some_and(|cost| pool.trials.has_time_for(cost)) {
        exact_checks.run(pool, BASELINE)?;
    }
    Ok(exact_checks.of(pool, BASELINE))
}

/// Sets the candidate at `best` against the starting point, in each world.
fn test(
    calibrator: &mut Calibrator,
    best: usize,
    options: &Options,
    seeds: &[u64],
) -> Result<Vec<Test>, Abort> {
    let pool = &mut calibrator.pool;
    let sides = [BASELINE, best].map(|place| &pool.candidates[place].scenarios[..]);
    let worlds = 0..pool.trials.worlds.len();
    let batch = Vec::from_iter(worlds.flat_map(|world| sides.map(|side| (side, world))));
    let runs = pool.trials.run(&batch, seeds, pool.fidelity.confirmation)?;
    // A choice that fails on a few seeds needs no test on many.
    let is_met = |world: &usize| pool.goal.score(&runs[2 * world + 1]).0.is_feasible();
    let met = Vec::from_iter((0..pool.trials.worlds.len()).filter(is_met));
    calibrator.finish_stress(best, &met)?;
    let pool = &calibrator.pool;
    let test = |(world, pair): (usize, &[_])| {
        let stress = pool.stress_test(BASELINE, world).zip(pool.stress_test(best, world));
        let stress = stress.map(Into::into);
        Test::new(pool.goal, pool.scenarios, [&pair[0], &pair[1]], stress, options.tail_margin)
    };
    Ok(runs.chunks(2).enumerate().map(test).collect())
}

/// Gives each world its own best candidate, of those that have been run in it.
fn add_best_of_each(
    calibrator: &mut Calibrator,
    worlds: &mut [WorldOutcome],
    space: &SearchSpace,
    options: &Options,
) -> Result<(), Abort> {
    for (index, outcome) in worlds.iter_mut().enumerate() {
        let mut search = Search::new(space, options.search_seed);
        let best = calibrator.best_in_world(&mut search, index, 0)?;
        let pool = &calibrator.pool;
        outcome.best = best.map(|place| pool.candidates[place].candidate(pool.goal, index));
        // That nothing is feasible does not hold in a world in which something is.
        outcome.holds &= index == 0 || outcome.held_out.is_some() || outcome.best.is_none();
    }
    Ok(())
}
