//! The summary of `compare`: a simulation's error against a measurement.

use comfy_table::Table;
use indexmap::IndexSet;

use super::findings::finding;
use super::layout::{aligned, metric_label, new_table, sanitized, short_key, wrapped};
use super::numbers::{percent, quantity};
use super::{fast, ports};
use crate::experiment::compare::{Agreement, ComparedPoint, Comparison, Figure, JudgedFigure};
use crate::results::measured::{REPLAY, SIMULATION, settings_label};
use crate::results::metrics::{self, MetricUnit};

pub(crate) fn comparison(comparison: &Comparison) -> String {
    let mut sections = vec![verdict(comparison)];
    sections.extend(fast::runs(comparison.fast));
    sections.extend(comparison.findings.iter().map(finding));
    sections.extend((!comparison.points.is_empty()).then(|| aligned(table(comparison))));
    let by_port = comparison.ports.iter();
    sections.extend(by_port.flat_map(|it| ports::sections(&it.differences, &it.joined, it.seeds)));
    sections.extend(remarks(comparison).iter().map(|remark| wrapped(remark)));
    sections.join("\n\n") + "\n"
}

pub(super) fn verdict(comparison: &Comparison) -> String {
    let lines = || comparison.points.iter().flat_map(|point| &point.metrics);
    let judged = lines().filter(|line| line.tolerance.is_some()).count();
    match (lines().filter(|line| line.verdict == Agreement::Failed).count(), judged) {
        (0, _) if !comparison.passed => "FAILED: only one side finished its work".into(),
        _ if comparison.points.is_empty() => {
            "Nothing was judged: telemetry is compared by its ratios, which `rocelab explain` judges".into()
        }
        (_, 0) => {
            "Nothing was judged: a counter is judged only when it is named, as in --tolerance cnps=30%"
                .into()
        }
        (0, _) => match lines().filter(|line| is_excused_by_seeds(line)).count() {
            0 => format!("Passed: {judged} of {judged} metrics are within tolerance"),
            excused => format!(
                "Passed: {} of {judged} metrics are within tolerance, and the rest within the spread over seeds",
                judged - excused
            ),
        },
        (failed, _) => format!("FAILED: {failed} of {judged} metrics are not within tolerance"),
    }
}

/// Whether a metric passed only because other seeds could have given the measurement.
fn is_excused_by_seeds(line: &JudgedFigure) -> bool {
    let is_within = line.error.zip(line.tolerance).is_some_and(|(error, most)| error.abs() <= most);
    line.verdict == Agreement::Passed && !is_within
}

/// Paragraphs on what was not measured, and on how the settings rank.
pub(super) fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut sections = Vec::new();
    let lines = || comparison.points.iter().flat_map(|point| &point.metrics);
    let unknown = IndexSet::<_>::from_iter(
        lines()
            .filter(|line| line.verdict == Agreement::Unknown)
            .map(|line| sanitized(metric_label(&line.figure.metric))),
    );
    sections.extend(
        (!unknown.is_empty())
            .then(|| format!("Not measured, so unknown: {}.", Vec::from_iter(unknown).join(", "))),
    );
    sections.extend(ranking_remark(comparison));
    sections
}

fn ranking_remark(comparison: &Comparison) -> Option<String> {
    let ranking = comparison.ranking.as_ref()?;
    let simulated = point_name(comparison, ranking.best_simulated);
    let measured = point_name(comparison, ranking.best_measured);
    let best = if simulated == measured {
        format!("Both find the best at {measured}")
    } else {
        format!("The best is at {measured} in the lab, and at {simulated} in the simulation")
    };
    let metric = sanitized(metric_label(&ranking.metric));
    let tau = ranking.kendall_tau;
    let pairs = match ranking.pairs {
        0 => "the lab's intervals tell no two settings apart".into(),
        pairs => format!(
            "the simulation agrees on the order of {} of the {pairs} pairs of settings that the lab tells apart",
            ranking.agreeing
        ),
    };
    Some(format!("By {metric}, {pairs}. Over all pairs Kendall's tau is {tau:.2}. {best}."))
}

/// The name of a compared point. A benchmark's points are named by their size alone, since any
/// other key follows from it.
pub(super) fn point_name(comparison: &Comparison, index: usize) -> String {
    let Some(ComparedPoint { settings, .. }) = comparison.points.get(index) else {
        return String::new();
    };
    match settings.first().filter(|_| ![REPLAY, SIMULATION].contains(&comparison.source.as_str())) {
        Some((_, size)) => format!("{} bytes", sanitized(size)),
        None => {
            let keys = Vec::from_iter(settings.keys().cloned());
            sanitized(&settings_label(
                &settings
                    .iter()
                    .map(|(key, value)| (short_key(key, &keys), value.clone()))
                    .collect(),
            ))
        }
    }
}

pub(super) fn table(comparison: &Comparison) -> Table {
    let points = &comparison.points;
    let mut table = new_table(&[
        "Metric",
        "Simulated",
        "Measured",
        "Error",
        "Lab's spread",
        "Seeds' spread",
        "Tolerance",
        "",
    ]);
    for (index, point) in points.iter().enumerate() {
        let indent = if points.len() > 1 { "  " } else { "" };
        if points.len() > 1 {
            table.add_row([point_name(comparison, index)]);
        }
        for line in point.metrics.iter().filter(|line| line.verdict != Agreement::Unknown) {
            table.add_row(
                [format!("{indent}{}", sanitized(metric_label(&line.figure.metric)))]
                    .into_iter()
                    .chain(cells(line)),
            );
        }
        for distribution in &point.distributions {
            let name = format!("{indent}{}: distance of FCTs", sanitized(&distribution.workload));
            table.add_row([
                name,
                String::new(),
                String::new(),
                percent(distribution.distance),
                distribution.between_repeats.map_or("-".into(), percent),
            ]);
        }
    }
    table
}

fn cells(line: &JudgedFigure) -> [String; 7] {
    let Figure { metric, simulated, measured, repeatability, seed_spread, .. } = &line.figure;
    let unit = metrics::unit(metric);
    let verdict = match (line.verdict, line.within_noise) {
        (Agreement::Failed, Some(true)) => "OVER, but within the lab's noise",
        (Agreement::Failed, _) if measured.is_none() => "NOT MEASURED",
        (Agreement::Failed, _) => "OVER",
        _ if is_excused_by_seeds(line) => "over, but within the seeds' spread",
        _ => "",
    };
    [
        quantity(unit, *simulated),
        measured.map_or("unknown".into(), |measured| quantity(unit, measured.mean)),
        line.error.map_or("-".into(), |error| format!("{:+.1}%", 100.0 * error)),
        repeatability.map_or("-".into(), percent),
        seed_spread.map_or("-".into(), percent),
        line.tolerance.map_or("-".into(), |share| quantity(MetricUnit::Share, share)),
        verdict.into(),
    ]
}
