//! Loads an input of `compare` or `fit`: a scenario, or the output of `run`, `sweep`, `replay` or `import`.

use std::path::Path;

use serde::Deserialize;

use super::names;
use super::read::{file_in, read_stored};
use super::resume::journal;
use crate::experiment::compare::RunSet;
use crate::experiment::sweep::{RunRecord, SweepPlan};
use crate::experiment::trial::fct_quantiles;
use crate::results::measured::{Measured, MeasuredPoint, Repeat, SIMULATION};
use crate::results::{Finding, RunResult, Status};
use crate::scenario::{Source, json};
use crate::{Error, Scenario};

/// A `result.json`, of a simulation or of a measurement.
#[derive(Deserialize)]
struct Stored {
    #[serde(flatten)]
    result: RunResult,
    measured: Option<Measured>,
}

/// The columns of `flows.csv` that FCT quantiles need.
#[derive(Deserialize)]
struct FlowRow {
    workload: String,
    fct_us: Option<f64>,
}

pub(crate) fn load(path: &Path) -> Result<RunSet, Error> {
    let name = path.display().to_string();
    if let Some((plan, records)) = journal::read(path)? {
        return from_sweep(name, &plan, records);
    }
    // A result has a `format` where a scenario has a `version`.
    if !path.is_dir() && !Source::read(path)?.text.contains("\"format\"") {
        return Ok(simulated(name, Some(Scenario::load(path)?), Vec::new()));
    }
    let file = file_in(path, names::RESULT);
    let Stored { result, measured } = read_stored(&file)?;
    match measured {
        Some(measured) => from_measurement(name, measured, &result),
        None => from_run(name, &file, &result),
    }
}

fn simulated(name: String, scenario: Option<Scenario>, points: Vec<MeasuredPoint>) -> RunSet {
    RunSet { name, source: SIMULATION.into(), scenario, points }
}

fn from_sweep(
    name: String,
    plan: &SweepPlan,
    mut records: Vec<RunRecord>,
) -> Result<RunSet, Error> {
    let mut points = Vec::from_iter((0..plan.points.len()).map(|point| MeasuredPoint {
        settings: plan.settings(point).map(|(key, value)| (key.into(), value.into())).collect(),
        ..MeasuredPoint::default()
    }));
    records.sort_by_key(|record| (record.point, record.seed));
    for record in records {
        if let Some(trial) = &record.result {
            points[record.point].repeats.push(Repeat { result: json(trial), ..Repeat::default() });
        }
    }
    points.retain(|point| !point.repeats.is_empty());
    let scenario = Scenario::from_value(&name, &plan.scenario)?;
    Ok(simulated(name, Some(scenario), points))
}

fn from_measurement(name: String, measured: Measured, result: &RunResult) -> Result<RunSet, Error> {
    let Measured { source, scenario, mut points, .. } = measured;
    points.retain(|point| !point.repeats.is_empty());
    if let Some(point) = points.first_mut().filter(|_| result.status == Status::Interrupted) {
        let message = "the replay was cut short, and may lack settings or repeats. Next: run it again, which goes on from there";
        point.findings.push(Finding::warning("cut_short", name.clone(), message.into()));
    }
    let scenario = scenario.map(|value| Scenario::from_value(&name, &value)).transpose()?;
    Ok(RunSet { name, source, scenario, points })
}

fn from_run(name: String, file: &Path, result: &RunResult) -> Result<RunSet, Error> {
    if result.status == Status::Interrupted {
        return Err(Error::new(
            "",
            format!("the run in {name} was interrupted"),
            "run it to its end",
        ));
    }
    // If the result has been renamed, the files beside it may belong to another run.
    let sibling = |name| {
        Some(file.with_file_name(name))
            .filter(|sibling| file.ends_with(names::RESULT) && sibling.exists())
    };
    let flows = sibling(names::FLOWS)
        .and_then(|table| csv::Reader::from_path(table).ok())
        .into_iter()
        .flat_map(|table| table.into_deserialize().map_while(Result::ok));
    let repeat = Repeat {
        result: json(result),
        fct_quantiles_us: fct_quantiles(flows.map(|row: FlowRow| (row.workload, row.fct_us))),
        ..Repeat::default()
    };
    let scenario = sibling(names::RESOLVED_SCENARIO).map(Scenario::load).transpose()?;
    Ok(simulated(
        name,
        scenario,
        vec![MeasuredPoint { repeats: vec![repeat], ..MeasuredPoint::default() }],
    ))
}
