//! A benchmark's table of sizes as a measurement, for perftest and nccl-tests.

use serde_json::{Value, json};

use crate::interop::rows::in_file;
use crate::results::measured::{
    ChangedKeys, DeviceRecord, Measured, MeasuredPoint, Measurement, Repeat,
};
use crate::results::{FORMAT, RunResult, SizeResult, Status, Totals, WorkloadResult};
use crate::scenario::{Error, Source, path};
use crate::units::Rate;

pub(super) const MAX_ROWS: usize = 100_000;

/// One line of a benchmark's table.
#[derive(Debug, Clone)]
pub(super) struct TableRow {
    pub line: SizeResult,
    /// The settings that make the scenario run this size.
    pub settings: ChangedKeys,
    /// The row's figures, under the keys of a workload's result.
    pub figures: Value,
}

/// Makes a measurement in which rows of one size are repeats of one point. Its result is that of
/// the largest size, from which `workload_result` makes the workload's.
pub(super) fn tabulate(
    source: &str,
    mut scenario: Value,
    mut rows: Vec<TableRow>,
    devices: Vec<DeviceRecord>,
    workload_result: impl FnOnce(&SizeResult) -> WorkloadResult,
) -> Measurement {
    rows.sort_by_key(|row| row.line.size_bytes);
    let by_size = Vec::from_iter(rows.chunk_by(|a, b| a.line.size_bytes == b.line.size_bytes));
    let name = scenario["workloads"][0]["name"].as_str().unwrap_or_default().to_owned();
    let point = |rows: &&[TableRow]| MeasuredPoint {
        settings: if by_size.len() > 1 { rows[0].settings.clone() } else { ChangedKeys::new() },
        devices: devices.clone(),
        repeats: Vec::from_iter(rows.iter().map(|row| Repeat {
            result: json!({ "status": "complete", "workloads": { &name: row.figures } }),
            ..Repeat::default()
        })),
        ..MeasuredPoint::default()
    };
    let median = |rows: &&[TableRow]| {
        let mut lines = Vec::from_iter(rows.iter().map(|row| &row.line));
        lines.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        lines[(lines.len() - 1) / 2].clone()
    };
    let sizes = Vec::from_iter(by_size.iter().map(median));
    for (key, value) in &by_size[by_size.len() - 1][0].settings {
        let value = value.parse().unwrap_or(Value::Null);
        path::set(&mut scenario, key, value).expect("a key of this scenario");
    }
    let workload = workload_result(&sizes[sizes.len() - 1]);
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
        measured: Measured {
            source: source.into(),
            scenario: Some(scenario),
            points,
            telemetry: None,
        },
    }
}

/// The given rate, or else the slowest usual one of `min_gbps` or more that can carry `gbps`.
pub(super) fn link_rate(
    given: Option<Rate>,
    gbps: f64,
    min_gbps: u16,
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
                .find(|&rate| rate >= min_gbps && carries(rate.into()))
                .unwrap_or(1600);
            notes.push(format!("assumed links of {rate}Gbps, which the output does not state; pass --rate if they were not"));
            Ok(format!("{rate}Gbps"))
        }
    }
}

pub(super) fn check_row_limit(source: &Source, rows: usize) -> Result<(), Error> {
    if rows > MAX_ROWS {
        return Err(in_file(
            source,
            format!("the input is over the limit of {MAX_ROWS} lines of results"),
            "import a part",
        ));
    }
    Ok(())
}
