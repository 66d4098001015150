//! The report of a run.

use super::page::Page;
use super::{balance, flows, pause_tree, skipped, time_parts, timeline, topology};
use crate::analysis::count;
use crate::report::numbers::{grouped, quantity};
use crate::report::{fast, finding_headline, jobs, summary, workloads};
use crate::results::Severity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::RecordedRun;

pub(crate) fn run(run: &RecordedRun) -> Page {
    let result = &run.result;
    let totals = &run.result.totals;
    let serious =
        Vec::from_iter(result.findings.iter().filter(|finding| finding.severity > Severity::Info));
    let conclusion = match serious.first() {
        None if result.passed() => "Nothing needs attention.".into(),
        None => "The run did not finish.".into(),
        Some(first) if serious.len() == 1 => {
            format!("One finding needs attention: {} at {}.", first.code, first.place)
        }
        Some(first) => format!(
            "{} need attention; the first is {}.",
            count(serious.len(), "finding"),
            finding_headline(first).split_once(": ").unwrap_or_default().1
        ),
    };
    let [marks, cnps, pauses, drops] =
        [totals.ecn_marks, totals.cnps, totals.pause_frames, totals.drops]
            .map(|count| count.map_or("unknown".into(), grouped));
    let peak = quantity(MetricUnit::Bytes, totals.peak_queue_bytes.unwrap_or(0) as f64);
    let trims = totals.trims.filter(|&trims| trims > 0);
    let trims = trims.map_or(String::new(), |trims| format!(" Trims: {}.", grouped(trims)));
    let congestion = format!(
        "ECN marks: {marks}. CNPs: {cnps}. PFC pauses: {pauses}. Drops: {drops}.{trims} The deepest queue held {peak}."
    );
    let severity = if result.passed() {
        serious.first().map_or(Severity::Info, |first| first.severity)
    } else {
        Severity::Error
    };
    let mut page = Page::new(
        "run",
        severity,
        [
            vec![summary::headline(result) + "."],
            Vec::from_iter(result.fast.iter().map(|fast| fast::headline(fast) + ".")),
            jobs::headline(result),
            vec![congestion, conclusion],
        ]
        .concat(),
        &result.findings,
    );
    time_parts::add(&mut page, result);
    let (table, notes) = workloads::table(result);
    page.table(table);
    notes.into_iter().for_each(|note| page.text(note));
    result
        .expectations
        .iter()
        .filter(|each| each.passed)
        .take(20)
        .for_each(|each| page.text(format!("This expectation holds: {}", each.expect)));
    skipped::add_table(&mut page, result);
    timeline::add(&mut page, run);
    topology::add(&mut page, run);
    pause_tree::add(&mut page, run);
    flows::add_fct_charts(&mut page, run);
    flows::add_iteration_chart(&mut page, run);
    balance::add(&mut page, run);
    page
}
