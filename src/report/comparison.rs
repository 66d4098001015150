//! A simulation's error against a measurement.

use comfy_table::Table;
use indexmap::IndexSet;

use super::layout::{aligned, brief, new_table, percent, plain, quantity, short, wrapped};
use crate::experiment::compare::{Agreement, Compared, Comparison, Figure, Line};
use crate::results::measured::{REPLAY, SIMULATION, label};

pub(crate) fn comparison(comparison: &Comparison) -> String {
    let mut sections = vec![verdict(comparison)];
    sections.extend(comparison.findings.iter().map(super::finding));
    sections.push(aligned(table(comparison)));
    sections.extend(remarks(comparison).iter().map(|remark| wrapped(remark)));
    sections.join("\n\n") + "\n"
}

pub(super) fn verdict(comparison: &Comparison) -> String {
    let lines = || comparison.points.iter().flat_map(|point| &point.metrics);
    let judged = lines().filter(|line| line.tolerance.is_some()).count();
    match (lines().filter(|line| line.verdict == Agreement::Failed).count(), judged) {
        (0, _) if !comparison.passed => "FAILED: only one side finished its work".into(),
        (_, 0) => {
            "Nothing was judged: counters are only when they are named, as in --tolerance cnps=30%"
                .into()
        }
        (0, _) => format!("Passed: {judged} of {judged} metrics are within tolerance"),
        (failed, _) => format!("FAILED: {failed} of {judged} metrics are not within tolerance"),
    }
}

/// What was not measured, and how the settings rank.
pub(super) fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut sections = Vec::new();
    let lines = || comparison.points.iter().flat_map(|point| &point.metrics);
    let unknown = IndexSet::<_>::from_iter(
        lines()
            .filter(|line| line.verdict == Agreement::Unknown)
            .map(|line| plain(short(&line.figure.metric))),
    );
    sections.extend(
        (!unknown.is_empty())
            .then(|| format!("Not measured, so unknown: {}.", Vec::from_iter(unknown).join(", "))),
    );
    sections.extend(comparison.ranking.as_ref().map(|ranking| {
        let [simulated, measured] = [ranking.best_simulated, ranking.best_measured].map(|place| name(comparison, place));
        let best = if simulated == measured { format!("Both find the best at {measured}") } else { format!("The best is at {measured} in the lab, and at {simulated} in the simulation") };
let metric = plain(short(&ranking.metric));
let tau = ranking.kendall_tau;
        let pairs = match ranking.pairs {
            0 => "the lab's intervals tell no two settings apart".into(),
            pairs => format!("the simulation agrees on the order of {} of the {pairs} pairs of settings that the lab tells apart", ranking.agreeing),
        };
        format!("By {metric}, {pairs}. Over all pairs Kendall's tau is {tau:.2}. {best}.")
    }));
    sections
}

/// Of a point. Those of a benchmark differ in size, and any other key follows from that.
pub(super) fn name(comparison: &Comparison, place: usize) -> String {
    let Some(Compared { settings, .. }) = comparison.points.get(place) else {
        return String::new();
    };
    match settings.first().filter(|_| ![REPLAY, SIMULATION].contains(&comparison.source.as_str())) {
        Some((_, size)) => format!("{} bytes", plain(size)),
        None => {
            let keys = Vec::from_iter(settings.keys().cloned());
            plain(&label(
                &settings.iter().map(|(key, value)| (brief(key, &keys), value.clone())).collect(),
            ))
        }
    }
}

pub(super) fn table(comparison: &Comparison) -> Table {
    let points = &comparison.points;
    let mut table =
        new_table(&["Metric", "Simulated", "Measured", "Error", "Lab's spread", "Tolerance", ""]);
    for (place, point) in points.iter().enumerate() {
        let indent = if points.len() > 1 { "  " } else { "" };
        if points.len() > 1 {
            table.add_row([name(comparison, place)]);
        }
        for line in point.metrics.iter().filter(|line| line.verdict != Agreement::Unknown) {
            table.add_row(
                [format!("{indent}{}", plain(short(&line.figure.metric)))]
                    .into_iter()
                    .chain(cells(line)),
            );
        }
        for shape in &point.distributions {
            let name = format!("{indent}{}: distance of FCTs", plain(&shape.workload));
            table.add_row([
                name,
                String::new(),
                String::new(),
                percent(shape.distance),
                shape.between_repeats.map_or("-".into(), percent),
            ]);
        }
    }
    table
}

fn cells(line: &Line) -> [String; 6] {
    let Figure { metric, simulated, measured, repeatability } = &line.figure;
    let verdict = match (line.verdict, line.within_noise) {
        (Agreement::Failed, Some(true)) => "OVER, but within the lab's noise",
        (Agreement::Failed, _) if measured.is_none() => "NOT MEASURED",
        (Agreement::Failed, _) => "OVER",
        _ => "",
    };
    [
        quantity(metric, *simulated),
        measured.map_or("unknown".into(), |measured| quantity(metric, measured.mean)),
        line.error.map_or("-".into(), |error| format!("{:+.1}%", 100.0 * error)),
        repeatability.map_or("-".into(), percent),
        line.tolerance.map_or("-".into(), |share| quantity("_share", share)),
        verdict.into(),
    ]
}
