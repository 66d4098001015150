//! The report that nccl-tests writes with `-J`.

use serde_json::Value;

use super::row::WRONG;
use super::run::{Rank, Run};
use crate::interop::rows::at_line;
use crate::scenario::{Error, Source};

/// A run for each report in the file.
pub(super) fn runs(source: &Source) -> Result<Vec<Run>, Error> {
    let reports = serde_json::Deserializer::from_str(&source.text).into_iter::<Value>();
    let reports = reports.collect::<Result<Vec<_>, _>>().map_err(|error| {
        let state = if error.is_eof() { "cut short, as when a test crashes" } else { "not valid" };
        let remedy = "give the whole file that -J wrote, or the test's printed output";
        at_line(source, error.line(), format!("the JSON is {state}"), remedy)
    })?;
    Ok(reports.iter().filter(|report| report["results"].is_array()).map(run).collect())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn run(report: &Value) -> Run {
    let mut run = Run {
        program: report["args"][0].as_str().map(str::to_lowercase),
        has_failed: items(&report["errors"]).any(|error| error != ""),
        has_summary: report["out_of_bounds"].is_object(),
        error: (report["out_of_bounds"]["count"].as_f64() > Some(0.0)).then_some((0, WRONG)),
        ..Run::default()
    };
    // `env` is the whole environment, secrets and all.
    let entries = items(&report["env"]).filter_map(Value::as_str);
    for entry in entries.filter(|entry| entry.starts_with("NCCL_")) {
        run.setup.read_variables(0, entry);
    }
    run.ranks.extend(items(&report["config"]["devices"]).filter_map(|device| {
        let rank = Rank {
            group: device["group"].as_u64().unwrap_or(0),
            server: device["hostname"].as_str()?.into(),
            device: device["device"].as_u64(),
        };
        Some((device["rank"].as_u64()?.try_into().ok()?, rank))
    }));
    items(&report["results"]).for_each(|result| add_result(&mut run, result));
    run
}

/// Reads a result as the row that the table would have had.
fn add_result(run: &mut Run, result: &Value) {
    let text = |value: &Value| match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) if number.is_f64() => {
            format!("{:.6}", number.as_f64().unwrap_or(0.0))
        }
        _ => value.to_string(),
    };
    let mut cells = Vec::from_iter(
        ["size", "type", "redop", "root"]
            .into_iter()
            .filter_map(|name| Some((name, text(result.get(name)?)))),
    );
    let halves = ["out_of_place", "in_place"].map(|half| &result[half]);
    run.is_in_place |= !halves[0].is_object();
    for half in halves.into_iter().filter(|half| half.is_object()) {
        let time =
            if half.get("time").is_some() { ("time", "time") } else { ("cputime", "cpu_time") };
        let columns = [time, ("algbw", "alg_bw"), ("busbw", "bus_bw"), ("wrong", "nwrong")];
        cells.extend(columns.map(|(column, key)| (column, text(&half[key]))));
    }
    run.add_row(0, &Vec::from_iter(cells.iter().map(|(column, text)| (*column, text.as_str()))));
}
