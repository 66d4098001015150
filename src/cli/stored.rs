//! What `compare` and `fit` are given: a scenario, or the output of `run`, `sweep`, `replay` or `import`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Failure, files, journal};
use crate::Scenario;
use crate::experiment::compare::Side;
use crate::experiment::trial::fct_quantiles;
use crate::results::measured::{Measured, Point, Repeat, SIMULATION};
use crate::results::{Finding, RunResult, Status};
use crate::scenario::{Source, json};

#[derive(Deserialize)]
struct Stored {
    #[serde(flatten)]
    result: RunResult,
    measured: Option<Measured>,
}

#[derive(Deserialize)]
struct FlowRow {
    workload: String,
    fct_us: Option<f64>,
}

pub(super) fn load(path: &Path) -> Result<Side, Failure> {
    let name = path.display().to_string();
    let side =
        |scenario, points| Side { name: name.clone(), source: SIMULATION.into(), scenario, points };
    let embedded = |scenario: &Value| Scenario::from_value(&name, scenario);
    if let Some((plan, records)) = journal::read(path).transpose()? {
        let settings =
            |point| plan.settings(point).map(|(key, value)| (key.into(), value.into())).collect();
        let mut points = Vec::from_iter(
            (0..plan.points.len())
                .map(|point| Point { settings: settings(point), ..Point::default() }),
        );
        let mut runs = Vec::from_iter(
            records
                .into_iter()
                .filter_map(|record| Some((record.point, record.seed, record.result?.0))),
        );
        runs.sort_by_key(|&(point, seed, _)| (point, seed));
        runs.into_iter().for_each(|(point, _, result)| {
            points[point].repeats.push(Repeat { result, ..Repeat::default() })
        });
        points.retain(|point| !point.repeats.is_empty());
        return Ok(side(Some(embedded(&plan.scenario)?), points));
    }
    // A result has a `format` where a scenario has a `version`.
    let file = if path.is_dir() { &path.join("result.json") } else { path };
    if !path.is_dir() && !Source::read(file)?.text.contains("\"format\"") {
        return Ok(side(Some(Scenario::load(file)?), Vec::new()));
    }
    let Stored { result, measured } = files::read_stored(file)?;
    if let Some(Measured { source, scenario, mut points }) = measured {
        points.retain(|point| !point.repeats.is_empty());
        if let Some(point) = points.first_mut().filter(|_| result.status == Status::Interrupted) {
            let message = "the replay was cut short, and may lack settings or repeats. Next: run it again, which goes on from there";
            point.findings.push(Finding::warning("cut_short", name.clone(), message.into()));
        }
        return Ok(Side { source, ..side(scenario.as_ref().map(embedded).transpose()?, points) });
    }
    if result.status == Status::Interrupted {
        return Err(Failure::new(
            format!("the run in {name} was interrupted"),
            "run it to its end",
        ));
    }
    // The files beside a result that has been given another name need not be its own.
    let beside = |name| {
        Some(file.with_file_name(name))
            .filter(|other| file.ends_with("result.json") && other.exists())
    };
    let flows = beside("flows.csv")
        .and_then(|table| csv::Reader::from_path(table).ok())
        .into_iter()
        .flat_map(|table| table.into_deserialize().map_while(Result::ok));
    let repeat = Repeat {
        result: json(&result),
        fct_quantiles_us: fct_quantiles(flows.map(|row: FlowRow| (row.workload, row.fct_us))),
        ..Repeat::default()
    };
    Ok(side(
        beside("scenario.resolved.json").map(Scenario::load).transpose()?,
        vec![Point { repeats: vec![repeat], ..Point::default() }],
    ))
}
