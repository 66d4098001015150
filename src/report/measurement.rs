//! The summary of a measurement, from a replay or an import.

use std::collections::BTreeSet;

use super::findings::finding;
use super::layout::{aligned, new_table, omitted, sanitized};
use super::numbers::{estimate, quantity, size};
use super::ports::{telemetry_headline, telemetry_table};
use super::workloads::workloads;
use crate::analysis::count;
use crate::analysis::statistics::Estimate;
use crate::results::measured::{
    DeviceRecord, MeasuredPoint, Measurement, REPLAY, SOFT_ROCE, settings_label,
};
use crate::results::metrics::{self, MetricUnit};
use crate::results::{RunResult, Status};
use crate::scenario::json;
use crate::units::Time;

/// The key in `totals` and the heading of each column of a replay.
const COLUMNS: [(&str, &str); 7] = [
    ("duration_us", "Duration"),
    ("tail_us", "Tail"),
    ("ecn_marks", "Marks"),
    ("cnps", "CNPs"),
    ("pause_frames", "Pauses"),
    ("naks", "NAKs"),
    ("timeouts", "Timeouts"),
];
/// The columns of imported counters. Those that are unknown are left out, but for the usual ones.
const COUNTER_COLUMNS: [(&str, &str, bool); 11] = [
    ("ecn_marks", "Marks", true),
    ("cnps", "CNPs", true),
    ("pause_frames", "Pauses", false),
    ("pfc_frames", "PFC frames", false),
    ("paused_us", "Paused", false),
    ("drops", "Drops", true),
    ("naks", "NAKs", false),
    ("timeouts", "Timeouts", false),
    ("watchdog_storms", "Storms", false),
    ("watchdog_drops", "Watchdog drops", false),
    ("peak_queue_bytes", "Peak queue", false),
];
const MAX_FINDINGS: usize = 16;

pub(crate) fn measurement(measurement @ Measurement { result, measured }: &Measurement) -> String {
    let mut sections = match (measured.source.as_str(), &measured.telemetry) {
        (_, Some(telemetry)) => vec![
            telemetry_headline(telemetry, measurement.devices()),
            aligned(telemetry_table(telemetry)),
        ],
        (REPLAY, _) => replay_sections(result, &measured.points),
        ("counters", _) => {
            let totals = json(&result.totals);
            let shown = COUNTER_COLUMNS
                .iter()
                .filter(|(key, _, is_usual)| *is_usual || !totals[key].is_null());
            let columns = Vec::from_iter(shown.map(|&(key, heading, _)| (key, heading)));
            vec![totals_table(&measured.points, &columns)]
        }
        _ => vec![sizes_table(result, &measured.points)],
    };
    sections.extend(result.findings.iter().take(MAX_FINDINGS).map(finding));
    sections.extend(omitted(result.findings.len(), MAX_FINDINGS, "findings"));
    sections.join("\n\n") + "\n"
}

fn replay_sections(result: &RunResult, points: &[MeasuredPoint]) -> Vec<String> {
    let repeats = || points.iter().flat_map(|point| &point.repeats);
    let devices = || points.iter().flat_map(|point| &point.devices);
    let [skew, error] = [
        repeats().filter_map(|each| each.skew_us).fold(0.0, f64::max),
        repeats().filter_map(|each| each.clock_error_us).fold(0.0, f64::max),
    ]
    .map(Time::rounded);
    let status = match result.status {
        Status::Complete => "",
        Status::Incomplete => ", with work UNFINISHED",
        Status::Interrupted => ", and then CUT SHORT",
    };
    let is_soft_roce = devices().any(|device| device.congestion_control == SOFT_ROCE);
    let headline = format!(
        "Measured {} on {}{status}\nThe hosts began at most {skew} apart, by clocks that agree to {error}",
        count(repeats().count(), "repeat"),
        count(
            BTreeSet::from_iter(devices().map(DeviceRecord::physical_port)).len(),
            if is_soft_roce { "Soft-RoCE device" } else { "RoCE device" }
        ),
    );
    // A repeat that was kept ran to its end, whatever became of the rest.
    let status = if result.totals.flows_completed == result.totals.flows {
        Status::Complete
    } else {
        Status::Incomplete
    };
    let of_first = if points.len() > 1 { " of the first setting" } else { "" };
    let median_repeat = format!(
        "The median repeat{of_first}:\n{}",
        workloads(&RunResult { status, ..result.clone() })
    );
    vec![
        headline,
        totals_table(points, &COLUMNS) + "\nMeans of the repeats, with 95% intervals.",
        median_repeat,
    ]
}

/// A row for each setting, with the means of its repeats.
fn totals_table(points: &[MeasuredPoint], columns: &[(&str, &str)]) -> String {
    let mut table = new_table(&Vec::from_iter(
        ["Setting"].into_iter().chain(columns.iter().map(|column| column.1)),
    ));
    for point in points {
        let cell = |(key, _): &(&str, &str)| {
            let values =
                point.repeats.iter().filter_map(|repeat| repeat.result["totals"][key].as_f64());
            Estimate::of(values)
                .map_or("unknown".into(), |found| estimate(metrics::unit(key), found))
        };
        table.add_row(
            [sanitized(&settings_label(&point.settings))]
                .into_iter()
                .chain(columns.iter().map(cell)),
        );
    }
    aligned(table)
}

/// A row for each message size of a benchmark.
fn sizes_table(result: &RunResult, points: &[MeasuredPoint]) -> String {
    const MAX_SIZES: usize = 40;
    let is_collective = result.workloads.values().any(|workload| workload.busbw_gbytes_s.is_some());
    let mut table =
        new_table(&["Size", "Repeats", "Time", if is_collective { "busbw" } else { "Rate" }]);
    for (line, point) in
        result.workloads.values().flat_map(|workload| &workload.sizes).zip(points).take(MAX_SIZES)
    {
        table.add_row([
            size(line.size_bytes),
            point.repeats.len().to_string(),
            Time::rounded(line.time_us),
            if is_collective {
                quantity(MetricUnit::GbytesPerSecond, line.busbw_gbytes_s)
            } else {
                quantity(MetricUnit::Gbps, 8.0 * line.algbw_gbytes_s)
            },
        ]);
    }
    Vec::from_iter([aligned(table)].into_iter().chain(omitted(points.len(), MAX_SIZES, "sizes")))
        .join("\n")
}
