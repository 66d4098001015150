//! A sweep, as a summary and as CSV.

use std::io::{self, Write};

use comfy_table::Table;

use super::layout::{MAX_LISTED, aligned, metric_label, new_table, omitted, sanitized, short_key};
use super::numbers::{estimate, interval_cells, interval_labels};
use super::{fast, findings};
use crate::analysis::count;
use crate::experiment::sweep::{Sweep, SweepPoint};
use crate::results::metrics;
use crate::results::tables::CsvText;

/// The most points in the table. A larger sweep shows only its Pareto front.
const MAX_ROWS: usize = 30;

pub(crate) fn sweep(sweep: &Sweep) -> String {
    let (table, shown) = table(sweep);
    let front = sweep.points.iter().filter(|point| point.pareto).count();
    let shows_all = sweep.points.iter().filter(|point| point.runs > 0).count() <= MAX_ROWS;
    let intervals = if sweep.seeds.len() > 1 { " (95% intervals)" } else { "" };
    let scope = if shows_all { "" } else { ", which alone are shown" };
    let mut lines = vec![
        format!(
            "{} on {}{intervals}, with {front} on the Pareto front{scope}\n",
            count(sweep.points.len(), "point"),
            count(sweep.seeds.len(), "seed")
        ),
        aligned(table),
    ];
    lines.extend(omitted(shown, MAX_ROWS, "points"));
    lines.extend(fast::runs(sweep.fast).map(|sentence| format!("\n{sentence}")));
    let failed = Vec::from_iter(
        sweep.points.iter().filter_map(|point| Some((point, point.error.as_ref()?))),
    );
    lines.extend(
        failed
            .iter()
            .take(MAX_LISTED)
            .map(|(point, error)| format!("\nerror at {}: {error}", settings(point))),
    );
    lines.extend(omitted(failed.len(), MAX_LISTED, "points that could not run"));
    lines.extend(sweep.findings.iter().map(|finding| format!("\n{}", findings::finding(finding))));
    lines.join("\n") + "\n"
}

/// The table of points, and the number of rows that it would have without [`MAX_ROWS`].
pub(super) fn table(sweep: &Sweep) -> (Table, usize) {
    let measured = Vec::from_iter(sweep.points.iter().filter(|point| point.runs > 0));
    let shows_all = measured.len() <= MAX_ROWS;
    let mut shown = Vec::from_iter(measured.iter().filter(|point| shows_all || point.pareto));
    if !shows_all {
        let first = |point: &SweepPoint| point.metrics.first().map_or(0.0, |(_, found)| found.mean);
        shown.sort_by(|a, b| first(a).total_cmp(&first(b)));
    }
    let labels = Vec::from_iter(
        sweep
            .keys
            .iter()
            .map(|key| short_key(key, &sweep.keys))
            .chain(sweep.objectives.iter().map(|key| metric_label(key).into()))
            .chain(["Front".into()]),
    );
    let mut table = new_table(&Vec::from_iter(labels.iter().map(String::as_str)));
    for point in shown.iter().take(MAX_ROWS) {
        let figures = sweep.objectives.iter().map(|key| {
            point.metrics.get(key).map_or("-".into(), |&found| estimate(metrics::unit(key), found))
        });
        let remarks = [
            (point.pareto, "*"),
            (point.unfinished > 0, "unfinished"),
            (point.failed_expectations > 0, "fails expect"),
        ];
        let remarks =
            Vec::from_iter(remarks.iter().filter(|remark| remark.0).map(|remark| remark.1))
                .join(", ");
        table.add_row(
            point.settings.values().map(|value| sanitized(value)).chain(figures).chain([remarks]),
        );
    }
    (table, shown.len())
}

fn settings(point: &SweepPoint) -> String {
    sanitized(
        &Vec::from_iter(point.settings.iter().map(|(key, value)| format!("{key}={value}")))
            .join(" "),
    )
}

pub(crate) fn sweep_csv(sweep: &Sweep, file: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(file);
    let counts = ["runs", "unfinished", "failed_expectations", "error", "pareto"].map(String::from);
    let labels = ["point".into()]
        .into_iter()
        .chain(sweep.keys.clone())
        .chain(counts)
        .chain(sweep.metrics.iter().flat_map(|key| interval_labels(key)));
    table.write_record(labels.map(|label| CsvText(&label).to_string()))?;
    for (index, point) in sweep.points.iter().enumerate() {
        let settings = point.settings.values().map(|value| CsvText(value).to_string());
        let counts = [point.runs, point.unfinished, point.failed_expectations]
            .map(|count| count.to_string());
        let verdicts = [
            CsvText(point.error.as_deref().unwrap_or_default()).to_string(),
            point.pareto.to_string(),
        ];
        let figures = sweep.metrics.iter().flat_map(|key| interval_cells(point.metrics.get(key)));
        table.write_record(
            [index.to_string()]
                .into_iter()
                .chain(settings)
                .chain(counts)
                .chain(verdicts)
                .chain(figures),
        )?;
    }
    table.flush()
}
