//! `calibrate`: a search for settings within a budget of runs, and a test on seeds that it never
//! saw.

mod calibrator;
mod holdable;
mod improvement;
mod knob;
mod knobs;
mod ladders;
mod limits;
mod outcome;
mod prefixes;
mod prior;
mod region;
mod search;
mod surrogate;

use calibrator::{Calibrator, MAX_CONFIRMATIONS, SearchOutcome};
use indexmap::{IndexMap, IndexSet};
use knobs::{GridPoint, Knob, SearchSpace};
pub(crate) use outcome::*;
use search::Search;

use super::Abort;
use super::FORMAT;
use super::axis::{Axis, rounded, same_value};
use super::goal::Goal;
use super::trial::{Runner, check_run_limit, costs, seeds};
use crate::results::{Finding, Severity};
use crate::{Error, Scenario, Simulation};

/// The fewest points that a budget must leave for the search.
const MIN_POINTS: u64 = 6;
/// The further seeds on which the search's choice is checked.
const CONFIRMATION_SEEDS: u64 = 3;
const SHORTLISTED: usize = 3;

pub(crate) struct Options<'a> {
    /// The limit on all runs, the held-out ones too.
    pub budget: u64,
    pub seeds: u64,
    pub held_out: u64,
    pub search_seed: u64,
    pub with_dcqcn: bool,
    /// The knobs to search, in place of the default ones.
    pub axes: &'a [Axis],
    pub constraints: &'a [String],
    pub objective: Option<&'a str>,
    /// Callback before the search, for each thing that the devices' limits did to its knobs.
    pub on_note: &'a (dyn Fn(&str) + Sync),
}

/// Three disjoint sets of seeds.
struct Seeds {
    search: Vec<u64>,
    confirmation: Vec<u64>,
    held_out: Vec<u64>,
}

impl Seeds {
    fn new(scenario: &Scenario, options: &Options) -> Self {
        Self {
            search: seeds(scenario, 0, options.seeds),
            confirmation: seeds(scenario, options.seeds, CONFIRMATION_SEEDS),
            held_out: seeds(scenario, options.seeds + CONFIRMATION_SEEDS, options.held_out),
        }
    }
}

/// Returns the calibration, and each scenario with the recommendation applied.
pub(crate) fn calibrate(
    runner: &Runner,
    scenarios: &[Scenario],
    options: &Options,
) -> Result<(Calibration, Vec<Scenario>), Abort> {
    let costs = costs(scenarios, options.budget as usize / scenarios.len())?;
    let goal = Goal::new(scenarios, options.constraints, options.objective)?;
    let space = if options.axes.is_empty() {
        SearchSpace::by_tier(scenarios, options.with_dcqcn)?
    } else {
        SearchSpace::from_axes(options.axes, scenarios)?
    };
    space.notes().iter().for_each(|note| (options.on_note)(note));
    let points = affordable_points(scenarios.len() as u64, options)?;
    runner.announce(&costs);
    runner.add_planned(options.budget as usize);
    let seeds = Seeds::new(&scenarios[0], options);
    let mut calibrator = Calibrator::new(runner, scenarios, &goal, &seeds.search);
    let mut search = Search::new(&space, options.search_seed);
    let found = calibrator.optimise(&mut search, points, &seeds.confirmation)?;

    let best = found.best();
    let held_out = best
        .score
        .is_feasible()
        .then(|| calibrator.test_held_out(&best.scenarios, &seeds.held_out))
        .transpose()?;
    let status =
        held_out.as_ref().map_or(CalibrationStatus::Infeasible, |held_out| status(held_out, &goal));
    let recommends =
        matches!(status, CalibrationStatus::Improved | CalibrationStatus::MadeFeasible);
    let findings = runner.map(&best.scenarios, warnings_and_errors)?;
    // This refits the kernel, which the shortlist then uses.
    let (knobs, points_in_safe_region) = knob_reports(&mut search, &found.point, found.is_feasible);
    // The 2 are the starting point and PFC alone, and the 1 is the run for the findings.
    let runs_per_scenario = (found.tried.len() + 2) * seeds.search.len()
        + found.confirmations * seeds.confirmation.len()
        + 1
        + held_out.as_ref().map_or(0, |_| 2 * seeds.held_out.len());
    let constraints: IndexSet<String> =
        goal.constraints.iter().flatten().map(|each| each.text.clone()).collect();
    let calibration = Calibration {
        format: FORMAT,
        status,
        objective: goal.objective.to_string(),
        constraints: constraints.into_iter().collect(),
        budget: options.budget,
        runs: scenarios.len() * runs_per_scenario,
        fast: calibrator.fast.total(),
        search_seeds: seeds.search,
        confirmation_seeds: seeds.confirmation,
        held_out_seeds: seeds.held_out,
        findings,
        recommended: if recommends { best.candidate.settings.clone() } else { IndexMap::new() },
        baseline: found.baseline.candidate.clone(),
        best: best.candidate.clone(),
        pfc_only: found.pfc_only.candidate.clone(),
        held_out,
        knobs,
        points_in_safe_region,
        shortlist: shortlist(&found, &search),
        tried: found.tried.values().map(|each| each.candidate.clone()).collect(),
    };
    Ok((calibration, if recommends { best.scenarios.clone() } else { scenarios.into() }))
}

fn warnings_and_errors(scenario: &Scenario) -> Result<Vec<Finding>, Abort> {
    let mut findings = Simulation::new(scenario)?.run().findings;
    findings.retain(|finding| finding.severity > Severity::Info);
    Ok(findings)
}

/// The feasible candidates that are worth trying in a lab, the best first.
fn shortlist(found: &SearchOutcome, search: &Search) -> Vec<Candidate> {
    let points =
        if found.is_feasible { search.shortlist(&found.point, SHORTLISTED) } else { Vec::new() };
    let mut shortlist =
        Vec::from_iter(points.iter().map(|point| found.tried[point].candidate.clone()));
    if found.pfc_only.score.is_feasible() {
        let index = if found.pfc_only_wins() { 0 } else { shortlist.len() };
        shortlist.insert(index, found.pfc_only.candidate.clone());
    }
    shortlist
}

/// The points that the budget leaves after the starting point, PFC alone and the checks at the end.
fn affordable_points(scenarios: u64, options: &Options) -> Result<usize, Error> {
    check_run_limit(options.budget, "lower --budget")?;
    let per_point = scenarios * options.seeds;
    let reserved = scenarios
        * (2 * (options.seeds + options.held_out) + MAX_CONFIRMATIONS * CONFIRMATION_SEEDS + 1);
    match options.budget.saturating_sub(reserved) / per_point {
        points if points >= MIN_POINTS => Ok(points as usize),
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

fn status(held_out: &HeldOut, goal: &Goal) -> CalibrationStatus {
    let gained = if goal.objective.more_is_better() {
        held_out.change.is_above_zero()
    } else {
        held_out.change.is_below_zero()
    };
    match (held_out.shortfalls_before.is_empty(), held_out.shortfalls_after.is_empty()) {
        (_, true) if gained => CalibrationStatus::Improved,
        (false, true) => CalibrationStatus::MadeFeasible,
        (true, true) => CalibrationStatus::NoGain,
        (_, false) => CalibrationStatus::NotConfirmed,
    }
}

/// The report on each knob at `point`, and the number of points that were run in the safe region.
fn knob_reports(
    search: &mut Search,
    point: &GridPoint,
    is_feasible: bool,
) -> (Vec<KnobReport>, usize) {
    let importance = search.importance();
    let (region, points_inside) = is_feasible.then(|| search.safe_region(point)).unzip();
    let unsafe_neighbours = Vec::from_iter(
        search
            .neighbours(point)
            .into_iter()
            .filter(|other| search.scores.get(other).is_some_and(|score| !score.is_feasible())),
    );
    let report = |(index, knob): (usize, &Knob)| KnobReport {
        key: knob.label().into(),
        values: knob.values.clone(),
        before: knob.current.as_ref().map(|current| {
            knob.values.iter().find(|value| same_value(value, current)).unwrap_or(current).clone()
        }),
        switches_by_value: search.space.uneven.get(knob.label()).cloned().unwrap_or_default(),
        best: search.space.value(point, index).into(),
        safe: region.as_ref().map(|region| {
            [region[index].start(), region[index].end()].map(|&end| knob.values[end].clone())
        }),
        at_edge: is_feasible && unsafe_neighbours.iter().any(|other| other[index] != point[index]),
        importance: rounded(importance[index], 3),
    };
    (search.space.knobs.iter().enumerate().map(report).collect(), points_inside.unwrap_or(0))
}
