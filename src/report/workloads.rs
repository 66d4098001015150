//! The tables of each workload's results in a run.

use comfy_table::Table;

use super::layout::{MAX_LISTED, aligned, new_table, omitted};
use super::numbers::{grouped, quantity};
use crate::results::metrics::MetricUnit;
use crate::results::{Percentiles, RunResult, SizeResult, Status, WorkloadResult};
use crate::units::Time;

pub(super) fn workloads(result: &RunResult) -> String {
    let (table, lines) = table(result);
    [aligned(table)].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// The table of workloads, and the notes that go under it.
pub(super) fn table(result: &RunResult) -> (Table, Vec<String>) {
    let mut table =
        new_table(&["Workload", "Completion", "Goodput", "", "mean", "p50", "p95", "p99", "max"]);
    let mut lines = Vec::new();
    for (name, workload) in result.workloads.iter().take(2 * MAX_LISTED) {
        let WorkloadResult { flows, flows_completed, .. } = *workload;
        let ran_to_the_end =
            workload.start_us + workload.completion_us >= result.totals.duration_us - 1e-6;
        let bound = if result.status != Status::Complete && ran_to_the_end { "over " } else { "" };
        let completion = format!("{bound}{}", Time::rounded(workload.completion_us));
        let first_cells = [
            name.clone(),
            completion,
            quantity(MetricUnit::Gbps, workload.goodput_gbps),
            "FCT".into(),
        ];
        table.add_row(
            first_cells.into_iter().chain(percentile_cells(workload.fct_us, Time::rounded)),
        );
        let mut add = |label: &str, values: Option<Percentiles>, show: fn(f64) -> String| {
            if values.is_some() {
                table.add_row(
                    ["", "", "", label]
                        .map(String::from)
                        .into_iter()
                        .chain(percentile_cells(values, show)),
                );
            }
        };
        add("FCT of mice", workload.mice_fct_us, Time::rounded);
        add(&format!("whole {}", arrival(workload)), workload.incast_us, Time::rounded);
        add("slowdown", workload.slowdown, |factor| format!("{factor:.2}"));
        add(
            "iteration",
            workload
                .iteration_us
                .filter(|_| workload.iterations > Some(1) || workload.ideal_us.is_some()),
            Time::rounded,
        );
        let notes = notes(workload);
        if !notes.is_empty() {
            lines.push(format!("{name}: {}", notes.join(", ")));
        }
        if flows_completed < flows {
            let unfinished = grouped(flows - flows_completed);
            lines.push(format!(
                "{name}: {unfinished} of {} flows unfinished, so its times are lower bounds",
                grouped(flows)
            ));
        }
    }
    lines.extend(omitted(result.workloads.len(), 2 * MAX_LISTED, "workloads"));
    (table, lines)
}

/// What `incasts` counts in this workload.
fn arrival(workload: &WorkloadResult) -> &'static str {
    if workload.kind == "inference" { "request" } else { "incast" }
}

/// The figures of a collective or a job that have no column.
fn notes(workload: &WorkloadResult) -> Vec<String> {
    let mean = workload.iteration_us.map_or(0.0, |times| times.mean).max(1e-6);
    let notes = [
        workload.incasts.map(|count| format!("{} {}s", grouped(count), arrival(workload))),
        workload
            .algbw_gbytes_s
            .map(|algbw| format!("algbw {}", quantity(MetricUnit::GbytesPerSecond, algbw))),
        workload
            .busbw_gbytes_s
            .map(|busbw| format!("busbw {}", quantity(MetricUnit::GbytesPerSecond, busbw))),
        workload.iterations.zip(workload.iteration_stddev_us).map(|(count, stddev)| {
            format!(
                "{} iterations with a deviation of {:.1}%",
                grouped(count),
                100.0 * stddev / mean
            )
        }),
        workload.exposed_communication_us.map(|us| {
            format!(
                "{} of exposed communication in each ({:.0}%)",
                Time::rounded(us),
                100.0 * us / mean
            )
        }),
        workload.time_over_ideal.map(|ratio| format!("{ratio:.2} times the ideal")),
    ];
    notes.into_iter().flatten().collect()
}

fn percentile_cells(values: Option<Percentiles>, show: fn(f64) -> String) -> [String; 5] {
    let values = values.map(|each| [each.mean, each.p50, each.p95, each.p99, each.max]);
    values.map_or(["-"; 5].map(String::from), |values| values.map(show))
}

/// A table in the format of nccl-tests for each workload that has several sizes.
pub(super) fn size_tables(result: &RunResult) -> String {
    let with_sizes = result.workloads.iter().filter(|(_, workload)| !workload.sizes.is_empty());
    Vec::from_iter(with_sizes.map(|(name, workload)| size_table(name, workload))).join("\n\n")
}

/// The columns of nccl-tests that a simulation has values for. Elements are taken to be floats.
fn size_table(name: &str, workload: &WorkloadResult) -> String {
    let operation = if workload.kind.contains("reduce") { "sum" } else { "none" };
    let root = if workload.kind == "broadcast" { 0 } else { -1 };
    let rows = workload.sizes.iter().map(|SizeResult { size_bytes, time_us, algbw_gbytes_s, busbw_gbytes_s }| {
        format!("{size_bytes:12}  {:12}     float  {operation:>6}  {root:6}  {time_us:9.2}  {algbw_gbytes_s:6.2}  {busbw_gbytes_s:6.2}\n", size_bytes / 4)
    });
    let mean = workload.sizes.iter().map(|line| line.busbw_gbytes_s).sum::<f64>()
        / workload.sizes.len() as f64;
    format!(
        "# {name} (simulated)\n\
         #       size         count      type   redop    root       time   algbw   busbw\n\
         #        (B)    (elements)                                 (us)  (GB/s)  (GB/s)\n\
         {}# Avg bus bandwidth    : {mean:.4}",
        String::from_iter(rows)
    )
}
