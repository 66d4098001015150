//! `calibrate`: a search for settings within a budget of runs, and a test on seeds that it never
//! saw.

mod calibrator;
mod decision;
mod exact_check;
pub(crate) mod fidelity;
mod held_out;
mod improvement;
mod knob;
mod knobs;
mod ladders;
mod limits;
mod options;
mod outcome;
mod pool;
mod prefixes;
mod prior;
mod region;
mod search;
mod standing;
mod stress;
mod surrogate;
mod tails;
mod trials;
mod verdict;

use calibrator::{Calibrator, Decision};
use fidelity::Fidelity;
use indexmap::{IndexMap, IndexSet};
use knobs::{GridPoint, Knob, SearchSpace};
use options::Budget;
pub(crate) use options::Options;
pub(crate) use outcome::*;
use pool::{BASELINE, PFC_ONLY, Pool};
use search::Search;
use trials::Trials;

use super::Abort;
use super::FORMAT;
use super::axis::same_value;
use super::forecast::Forecast;
use super::goal::Goal;
use super::trial::{RememberedRuns, Runner, costs};
use super::worlds::Screening;
use crate::analysis::doubts::Doubt;
use crate::results::{Finding, Severity};
use crate::units::number::significant;
use crate::{Error, Scenario, Simulation};

const DEFAULT_CONSTRAINTS: [&str; 2] = ["totals.drops == 0", "totals.busy_paused_share <= 0.05"];
/// These are set even where their doubts are settled, since a NIC that turns out to have the worse
/// value needs them most.
const ALWAYS_MOOT_WITH: [(&str, &str); 2] =
    [("dcqcn.min_time_between_cnps", "0"), ("dcqcn.rpg_byte_reset", "0")];
const SHORTLISTED: usize = 3;

/// Returns the calibration, and each scenario with the recommendation applied.
pub(crate) fn calibrate(
    runner: &Runner,
    scenarios: &[Scenario],
    options: &Options,
) -> Result<(Calibration, Vec<Scenario>), Abort> {
    let fidelity = Fidelity::choose(scenarios, options.may_choose_fast)?;
    let at = |scenarios: &[Scenario], error| {
        scenarios.iter().map(|each| fidelity::at(each, error)).collect::<Result<Vec<_>, _>>()
    };
    let mut costs = costs(&at(scenarios, fidelity.search)?, 1)?;
    let defaults = DEFAULT_CONSTRAINTS.map(String::from);
    let constraints = if options.constraints.is_empty() { &defaults } else { options.constraints };
    let goal = Goal::new(scenarios, constraints, options.objective)?;
    let screening = Screening::new(scenarios);
    let space = search_space(scenarios, options, &screening.doubts())?;
    options.on_note.iter().for_each(|on_note| space.notes().iter().for_each(|note| on_note(note)));
    let budget = Budget::new(scenarios, options, Forecast::mean(&costs).seconds)?;
    if options.time.is_none() {
        let each = budget.likely_runs(options.with_doubts) / scenarios.len();
        costs.iter_mut().for_each(|(_, runs)| *runs = each);
        runner.announce(&costs);
    }
    runner.add_planned(budget.runs as usize);
    // The screening and the search share a few runs, which are worth their memory only if long.
    let remembered = RememberedRuns::new(runner.kept);
    let kept = if budget.has_long_runs { Some(&remembered as _) } else { runner.kept };
    let runner = &Runner { kept, ..*runner };
    let trials = Trials::new(runner, screening, options.time);
    let pool = Pool::new(trials, scenarios, &goal, fidelity, &budget);
    let mut calibrator = Calibrator::new(pool, options, &budget);
    let mut search = Search::new(&space, options.search_seed);
    let decision = calibrator.optimise(&mut search, budget.points)?;
    let verdict =
        verdict::reach(&mut calibrator, &decision, &space, options, &budget.held_out_seeds)?;

    let candidate = |place: usize| calibrator.pool.candidates[place].candidate(&goal, 0);
    let best = &calibrator.pool.candidates[decision.best];
    let recommends = verdict.status.recommends();
    let findings = runner.map(&at(&best.scenarios, fidelity.confirmation)?, warnings_and_errors)?;
    let is_safe = search.scores[&decision.point].is_feasible() && !verdict.fails_often();
    // This refits the kernel, which the shortlist then uses.
    let (knobs, points_in_safe_region) = knob_reports(&mut search, &decision.point, is_safe);
    let constraints = goal.constraints.iter().flatten().map(|each| each.text.clone());
    let shortlist = shortlist(&calibrator, &decision, &search, is_safe);
    let calibration = Calibration {
        format: FORMAT,
        status: verdict.status,
        robust: verdict.robust,
        best_is_safer: verdict.best_is_safer,
        doubts: verdict.doubts,
        worlds: verdict.worlds,
        objective: goal.objective.to_string(),
        constraints: IndexSet::<_>::from_iter(constraints).into_iter().collect(),
        tail_margin: options.tail_margin,
        tails_given_up: decision.gives_up_tails(&calibrator.pool),
        budget: budget.runs,
        runs: calibrator.pool.trials.own_runs + scenarios.len(),
        doubt_runs: calibrator.pool.trials.doubt_runs(),
        cut_short: calibrator.is_cut_short,
        fidelity,
        fast: calibrator.pool.trials.fast.total(),
        search_seeds: budget.search_seeds.clone(),
        confirmation_seeds: budget.confirmation_seeds.clone(),
        held_out_seeds: verdict.seeds,
        findings,
        recommended: if recommends { best.settings.clone() } else { IndexMap::new() },
        baseline: candidate(BASELINE),
        best: candidate(decision.best),
        pfc_only: candidate(PFC_ONLY),
        held_out: verdict.held_out,
        stress_tests: verdict.stress_tests,
        exact_check: verdict.exact_check,
        knobs,
        points_in_safe_region,
        shortlist: shortlist.into_iter().map(candidate).collect(),
        tried: calibrator.tried_in_own_world().map(candidate).collect(),
    };
    Ok((calibration, if recommends { best.scenarios.clone() } else { scenarios.into() }))
}

/// The knobs. With the NICs' among them, every point has the NIC settings that make doubts moot.
fn search_space(
    scenarios: &[Scenario],
    options: &Options,
    doubts: &[Doubt],
) -> Result<SearchSpace, Error> {
    if !options.axes.is_empty() {
        return SearchSpace::from_axes(options.axes, scenarios);
    }
    let mut space = SearchSpace::by_tier(scenarios, options.with_dcqcn)?;
    let is_nvidia =
        scenarios[0].document.nic.dcqcn.variant == crate::scenario::dcqcn::Variant::Nvidia;
    if options.with_dcqcn && options.with_doubts && is_nvidia {
        let prefixes = prefixes::nic_prefixes(scenarios)?;
        let settings = doubts.iter().flat_map(|doubt| &doubt.moot_with);
        let of_nics =
            settings.filter_map(|(key, value)| Some((key.split_once("nic.")?.1, &**value)));
        let of_nics = of_nics.chain(ALWAYS_MOOT_WITH);
        space.fixed.extend(IndexMap::<_, _>::from_iter(of_nics).into_iter().map(|(key, value)| {
            Knob {
                keys: prefixes
                    .iter()
                    .map(|prefix| Some(format!("{}.{key}", prefix.as_ref()?)))
                    .collect(),
                values: vec![value.into()],
                current: None,
            }
        }));
    }
    Ok(space)
}

fn warnings_and_errors(scenario: &Scenario) -> Result<Vec<Finding>, Abort> {
    let mut findings = Simulation::new(scenario)?.run().findings;
    findings.retain(|finding| finding.severity > Severity::Info);
    Ok(findings)
}

/// The places of the safe candidates that are worth trying in a lab, the best first.
fn shortlist(
    calibrator: &Calibrator,
    decision: &Decision,
    search: &Search,
    is_safe: bool,
) -> Vec<usize> {
    let points = if is_safe { search.shortlist(&decision.point, SHORTLISTED) } else { Vec::new() };
    let mut places = Vec::from_iter(points.iter().map(|point| calibrator.tried[point]));
    if calibrator.pool.candidates[PFC_ONLY].standings[&0].score.is_feasible() {
        places.insert(if decision.best == PFC_ONLY { 0 } else { places.len() }, PFC_ONLY);
    }
    places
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
            [region[index].start(), region[index].end()].map(|&end| {
                let at_end = [&point[..index], &[end], &point[index + 1..]].concat();
                search.space.value(&at_end, index).into()
            })
        }),
        at_edge: is_feasible && unsafe_neighbours.iter().any(|other| other[index] != point[index]),
        importance: significant(importance[index], 3),
    };
    (search.space.knobs.iter().enumerate().map(report).collect(), points_inside.unwrap_or(0))
}
