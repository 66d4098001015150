//! `compare`: a simulation beside a measurement of the same traffic.

mod caveats;
mod figures;
mod ports;
mod ranking;
mod side;
mod tolerance;
mod traffic;

use std::collections::HashMap;

pub(super) use caveats::caveats;
pub(crate) use figures::{Agreement, ComparedPoint, Figure, JudgedFigure};
pub(super) use figures::{Pairing, Samples, is_counter};
use ports::PortComparison;
use ranking::Ranking;
use serde::{Deserialize, Serialize};
pub(crate) use side::RunSet;
pub(crate) use tolerance::Tolerance;
pub(super) use traffic::Traffic;

use super::Abort;
use super::FORMAT;
use super::trial::{self, Runner, check_run_limit, costs, fct_quantiles};
use crate::results::measured::{
    MeasuredPoint, NOT_MODELLED, Repeat, SIMULATION, TELEMETRY, settings_label,
};
use crate::results::{FastRuns, Finding};
use crate::{Error, Scenario};

/// The seeds of each setting, unless the measurement is a sweep with more, up to the second number.
const SEEDS: usize = 8;
const MAX_MATCHED_SEEDS: usize = 32;

/// `comparison.json`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub format: u32,
    pub passed: bool,
    pub source: String,
    /// Whether the lab is, as far as is known, what the model describes. Findings say why not.
    pub model_applies: bool,
    pub points: Vec<ComparedPoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
    pub findings: Vec<Finding>,
    /// The runs that had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
    /// Imported counters and telemetry, where they can be joined to the scenario's ports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<PortComparison>,
}

/// `scenario` is that of `simulated`, with the user's changes. Runs that `simulated` lacks are made
/// here.
pub(crate) fn compare(
    runner: &Runner,
    simulated: &RunSet,
    scenario: Option<&Scenario>,
    measured: &RunSet,
    tolerances: &[Tolerance],
    seeds: Option<usize>,
) -> Result<Comparison, Abort> {
    let has_totals = measured.source != TELEMETRY || scenario.is_none() || !tolerances.is_empty();
    let mut comparison = match has_totals {
        true => compare_totals(runner, simulated, scenario, measured, tolerances, seeds)?,
        false => Comparison {
            format: FORMAT,
            passed: true,
            source: TELEMETRY.into(),
            model_applies: true,
            ..Comparison::default()
        },
    };
    if let Some(scenario) =
        scenario.filter(|_| [TELEMETRY, "counters"].contains(&&*measured.source))
    {
        comparison.ports = ports::compare(
            runner,
            scenario,
            measured,
            seeds.unwrap_or(SEEDS),
            &mut comparison.findings,
        )?;
    }
    Ok(comparison)
}

fn compare_totals(
    runner: &Runner,
    simulated: &RunSet,
    scenario: Option<&Scenario>,
    measured: &RunSet,
    tolerances: &[Tolerance],
    seeds: Option<usize>,
) -> Result<Comparison, Abort> {
    if simulated.source != SIMULATION && measured.source == SIMULATION {
        return Err(Error::new(
            "",
            format!("{} is the measurement", simulated.name),
            "give the simulation first",
        )
        .into());
    }
    measured.check_measured()?;
    let traffic = Traffic::of(measured);
    let scenarios = scenario
        .map(|scenario| {
            measured
                .points
                .iter()
                .map(|point| traffic.at(scenario, point))
                .collect::<Result<Vec<_>, _>>()
        })
        .transpose()?;
    let runs = match &scenarios {
        Some(scenarios) => simulated_runs(runner, [simulated, measured], scenarios, seeds)?,
        None => vec![traffic.check_results(simulated)?.into()],
    };
    let mut findings = caveats(measured, scenarios.as_deref());
    let mut points = Vec::new();
    for (point, runs) in measured.points.iter().zip(&runs) {
        if measured.scenario.is_none() {
            traffic.check_runs(runs, &point.repeats)?;
        }
        let pairing = Pairing::new(runs, &point.repeats);
        findings.extend(one_side_unfinished(runs, point));
        let figures = pairing.samples().filter_map(|each| each.figure(measured.seeds_at(point)));
        points.push(ComparedPoint {
            settings: point.settings.clone(),
            repeats: point.repeats.len(),
            seeds: runs.len(),
            metrics: figures.map(|figure| figure.judge(tolerances)).collect(),
            distributions: pairing.fct_distances(),
        });
    }
    let lines = || points.iter().flat_map(|point| &point.metrics);
    tolerances.iter().try_for_each(|tolerance| {
        tolerance.check(lines().map(|line| line.figure.metric.as_str()))
    })?;
    let has_finding = |code| findings.iter().any(|finding| finding.code == code);
    let repeats = runs.iter().chain(measured.points.iter().map(|point| &point.repeats)).flatten();
    Ok(Comparison {
        format: FORMAT,
        passed: !has_finding("unfinished") && lines().all(|line| line.verdict != Agreement::Failed),
        source: measured.source.clone(),
        model_applies: !has_finding(NOT_MODELLED),
        ranking: Ranking::of(&points),
        points,
        findings,
        fast: FastRuns::of(repeats.map(|repeat| &repeat.result)),
        ports: None,
    })
}

/// An error if only the simulation, or only the lab, finished its work at a point.
fn one_side_unfinished(simulated: &[Repeat], point: &MeasuredPoint) -> Option<Finding> {
    let all_complete = |runs: &[Repeat]| runs.iter().all(|run| run.result["status"] == "complete");
    let message = match (all_complete(simulated), all_complete(&point.repeats)) {
        (true, false) => "only the simulation finished its work. Next: look at the lab's counters",
        (false, true) => "only the lab finished its work. Next: see why with `rocelab run`",
        _ => return None,
    };
    Some(Finding::error("unfinished", settings_label(&point.settings), message.into()))
}

/// The runs of each scenario: the stored ones of exactly that scenario, and new ones on further
/// seeds. Unless `seeds` is given, a stored sweep's seeds are enough.
fn simulated_runs(
    runner: &Runner,
    [simulated, measured]: [&RunSet; 2],
    scenarios: &[Scenario],
    seeds: Option<usize>,
) -> Result<Vec<Vec<Repeat>>, Abort> {
    let stored = simulated.points.iter().filter_map(|point| {
        Some((
            simulated.scenario.as_ref()?.with_settings(&point.settings).ok()?.to_json(),
            &point.repeats,
        ))
    });
    let stored = HashMap::<_, _>::from_iter(stored);
    let stored_of = |each: &Scenario| stored.get(&each.to_json()).map(|&runs| runs.clone());
    let mut runs = Vec::from_iter(scenarios.iter().map(|each| stored_of(each).unwrap_or_default()));
    if simulated.source != SIMULATION {
        let cause = format!("{} was measured at other settings", simulated.name);
        let error = Error::new("", cause, "give a scenario, which can be simulated at any");
        return if runs.iter().any(Vec::is_empty) { Err(error.into()) } else { Ok(runs) };
    }
    let mut new = Vec::new();
    let mut cost = Vec::new();
    for (index, (scenario, point)) in scenarios.iter().zip(&measured.points).enumerate() {
        let done = runs[index].len();
        let measured_seeds = measured.seeds_at(point);
        let default = if done > 1 { done } else { measured_seeds.clamp(SEEDS, MAX_MATCHED_SEEDS) };
        let more = seeds.unwrap_or(default).saturating_sub(done);
        cost.extend(costs((more > 0).then_some(scenario), more)?);
        let seeds = trial::seeds(scenario, done as u64, more as u64);
        new.extend(seeds.into_iter().map(|seed| (index, seed, measured_seeds == 1)));
    }
    check_run_limit(new.len() as u64, "use fewer --seeds")?;
    runner.announce(&cost);
    runner.add_planned(new.len());
    let made = runner.map(&new, |&(index, seed, keeps_traffic)| {
        let (summary, simulation) =
            runner.simulate(&scenarios[index].on_seed(seed, keeps_traffic))?;
        let fct_quantiles_us =
            fct_quantiles(simulation.flow_rows().map(|row| (row.workload.0.into(), row.fct_us)));
        Ok(Repeat { result: summary.into_json(), fct_quantiles_us, ..Repeat::default() })
    })?;
    new.iter().zip(made).for_each(|(&(index, ..), run)| runs[index].push(run));
    Ok(runs)
}
