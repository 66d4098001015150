//! Measurements that other tools made, as results.

pub(crate) mod counters;
pub(crate) mod nccl;
pub(crate) mod perftest;
mod switches;

use serde_json::{Value, json};

use super::rows::{at_line, in_file};
use crate::results::measured::{DeviceRecord, Measured, Measurement, Point, Repeat, Settings};
use crate::results::{FORMAT, RunResult, SizeResult, Status, Totals, WorkloadResult};
use crate::scenario::{Error, Source};
use crate::units::Rate;

const MOST_ROWS: usize = 100_000;

/// A measurement, and what was assumed in making the scenario that is like it.
#[derive(Debug)]
pub(crate) struct Imported {
    pub measurement: Measurement,
    pub notes: Vec<String>,
}

/// One line of a benchmark's table.
#[derive(Debug, Clone)]
struct Row {
    line: SizeResult,
    /// What makes the scenario run this size.
    settings: Settings,
    /// Keys of a workload's result.
    figures: Value,
}

/// Lines of one size are repeats of one point. The result is that of the largest size.
fn tabulate(
    source: &str,
    mut scenario: Value,
    mut rows: Vec<Row>,
    devices: Vec<DeviceRecord>,
    whole: impl FnOnce(&SizeResult) -> WorkloadResult,
) -> Measurement {
    rows.sort_by_key(|row| row.line.size_bytes);
    let by_size = Vec::from_iter(rows.chunk_by(|a, b| a.line.size_bytes == b.line.size_bytes));
    let name = scenario["workloads"][0]["name"].as_str().unwrap_or_default().to_owned();
    let point = |rows: &&[Row]| Point {
        settings: if by_size.len() > 1 { rows[0].settings.clone() } else { Settings::new() },
        devices: devices.clone(),
        repeats: Vec::from_iter(rows.iter().map(|row| Repeat {
            result: json!({ "status": "complete", "workloads": { &name: row.figures } }),
            ..Repeat::default()
        })),
        ..Point::default()
    };
    let median = |rows: &&[Row]| {
        let mut lines = Vec::from_iter(rows.iter().map(|row| &row.line));
        lines.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        lines[(lines.len() - 1) / 2].clone()
    };
    let sizes = Vec::from_iter(by_size.iter().map(median));
    for (key, value) in &by_size[by_size.len() - 1][0].settings {
        let value = value.parse().unwrap_or(Value::Null);
        crate::scenario::path::set(&mut scenario, key, value).expect("a key of this scenario");
    }
    let workload = whole(&sizes[sizes.len() - 1]);
    let WorkloadResult {
        flows, flows_completed, payload_bytes, completion_us: duration_us, ..
    } = workload;
    let result = RunResult {
        format: FORMAT,
        status: Status::Complete,
        totals: Totals { duration_us, flows, flows_completed, payload_bytes, ..Totals::default() },
        workloads: [(name.clone(), WorkloadResult { sizes, ..workload })].into(),
        ..RunResult::default()
    };
    let points = by_size.iter().map(point).collect();
    Measurement {
        result,
        measured: Measured { source: source.into(), scenario: Some(scenario), points },
    }
}

/// The given rate, or else the slowest usual one that can carry so many Gb/s.
fn link_rate(
    given: Option<Rate>,
    gbps: f64,
    least: u16,
    notes: &mut Vec<String>,
) -> Result<String, Error> {
    // Figures are rounded, and so are the headers that were added to them.
    let carries = |rate: f64| 1.02 * rate >= gbps;
    match given {
        Some(rate) if carries(rate.as_gbps()) => Ok(rate.to_string()),
        Some(rate) => Err(Error::new(
            "--rate",
            format!("{rate} cannot carry the {gbps:.1} Gb/s that was measured"),
            "give the link's rate, or leave it out",
        )),
        None => {
            let rate = [10, 25, 40, 50, 100, 200, 400, 800]
                .into_iter()
                .find(|&rate| rate >= least && carries(rate.into()))
                .unwrap_or(1600);
            notes.push(format!("assumed links of {rate}Gbps, which the output does not state; pass --rate if they were not"));
            Ok(format!("{rate}Gbps"))
        }
    }
}

fn check_rows(source: &Source, rows: usize) -> Result<(), Error> {
    if rows > MOST_ROWS {
        return Err(in_file(
            source,
            format!("that is over the limit of {MOST_ROWS} lines of results"),
            "import a part",
        ));
    }
    Ok(())
}

/// Each with its number, whichever way they end, and without what a launcher puts before them:
/// `[1,0]<stdout>:` of mpirun, or `0: ` of srun.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| {
        let line = line.split_once("<stdout>:").map_or(line, |(_, rest)| rest);
        line.split_once(": ")
            .filter(|(rank, _)| rank.trim().parse::<u32>().is_ok())
            .map_or(line, |(_, rest)| rest)
            .trim()
    });
    (1..).zip(lines)
}
