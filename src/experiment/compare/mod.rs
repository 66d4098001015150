//! `compare`: a simulation beside a measurement of the same traffic.

mod caveats;
mod figures;
mod ranking;
mod side;
mod tolerance;
mod traffic;

use std::collections::HashMap;

pub(crate) use figures::{Agreement, ComparedPoint, Figure, JudgedFigure};
pub(super) use figures::{Pairing, is_counter};
use ranking::Ranking;
use serde::{Deserialize, Serialize};
pub(crate) use side::RunSet;
pub(crate) use tolerance::Tolerance;
pub(super) use traffic::Traffic;

use super::Abort;
use super::FORMAT;
use super::trial::{Runner, costs, fct_quantiles};
use crate::results::measured::{MeasuredPoint, NOT_MODELLED, Repeat, SIMULATION, settings_label};
use crate::results::{FastRuns, Finding};
use crate::{Error, Scenario};

/// `comparison.json`.
#[derive(Debug, Serialize, Deserialize)]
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
}

/// `scenario` is that of `simulated`, with the user's changes. Runs that `simulated` lacks are made
/// here.
pub(crate) fn compare(
    runner: &Runner,
    simulated: &RunSet,
    scenario: Option<&Scenario>,
    measured: &RunSet,
    tolerances: &[Tolerance],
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
        Some(scenarios) => simulated_runs(runner, simulated, scenarios)?,
        None => vec![traffic.check_results(simulated)?.into()],
    };
    let mut findings = caveats::caveats(measured, scenarios.as_deref());
    let mut points = Vec::new();
    for (point, runs) in measured.points.iter().zip(&runs) {
        if measured.scenario.is_none() {
            traffic.check_runs(runs, &point.repeats)?;
        }
        let pairing = Pairing::new(runs, &point.repeats);
        findings.extend(one_side_unfinished(runs, point));
        let metrics = pairing.figures().map(|figure| figure.judge(tolerances)).collect();
        points.push(ComparedPoint {
            settings: point.settings.clone(),
            repeats: point.repeats.len(),
            metrics,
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

/// The runs of each scenario: the stored ones of exactly that scenario, or else one new run.
fn simulated_runs(
    runner: &Runner,
    simulated: &RunSet,
    scenarios: &[Scenario],
) -> Result<Vec<Vec<Repeat>>, Abort> {
    let stored = simulated.points.iter().filter_map(|point| {
        Some((
            simulated.scenario.as_ref()?.with_settings(&point.settings).ok()?.to_json(),
            &point.repeats,
        ))
    });
    let stored = HashMap::<_, _>::from_iter(stored);
    let new = scenarios.iter().filter(|scenario| !stored.contains_key(&scenario.to_json()));
    runner.announce(&costs(new.filter(|_| simulated.source == SIMULATION), 1)?);
    runner.map(scenarios, |scenario| match stored.get(&scenario.to_json()) {
        Some(&runs) => Ok(runs.clone()),
        None if simulated.source != SIMULATION => Err(Error::new(
            "",
            format!("{} was measured at other settings", simulated.name),
            "give a scenario, which can be simulated at any",
        )
        .into()),
        None => {
            runner.add_planned(1);
            let (summary, simulation) = runner.simulate(scenario)?;
            let fct_quantiles_us = fct_quantiles(
                simulation.flow_rows().map(|row| (row.workload.0.into(), row.fct_us)),
            );
            Ok(vec![Repeat { result: summary.into_json(), fct_quantiles_us, ..Repeat::default() }])
        }
    })
}
