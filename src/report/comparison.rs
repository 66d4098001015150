//! A simulation's error against a measurement.

use indexmap::IndexSet;

use super::layout::{aligned, new_table, percent, plain, quantity, short, wrapped};
use crate::experiment::compare::{Comparison, Figure, Line, Verdict};
use crate::results::measured::{REPLAY, SIMULATION, label};

pub(crate) fn comparison(comparison: &Comparison) -> String {
    let lines = || comparison.points.iter().flat_map(|point| &point.metrics);
    let judged = lines().filter(|line| line.tolerance.is_some()).count();
    let mut sections = vec![match (
        lines().filter(|line| line.verdict == Verdict::Failed).count(),
        judged,
    ) {
        (0, _) if !comparison.passed => "FAILED: only one side finished its work".into(),
        (_, 0) => {
            "Nothing was judged: counters are only when they are named, as in --tolerance cnps=30%"
                .into()
        }
        (0, _) => format!("Passed: {judged} of {judged} metrics are within tolerance"),
        (failed, _) => format!("FAILED: {failed} of {judged} metrics are not within tolerance"),
    }];
    sections.extend(comparison.findings.iter().map(super::finding));
    sections.push(table(comparison));
    let unknown = IndexSet::<_>::from_iter(
        lines()
            .filter(|line| line.verdict == Verdict::Unknown)
            .map(|line| plain(short(&line.figure.metric))),
    );
    sections.extend((!unknown.is_empty()).then(|| {
        wrapped(&format!("Not measured, so unknown: {}.", Vec::from_iter(unknown).join(", ")))
    }));
    sections.extend(comparison.ranking.as_ref().map(|ranking| {
        let [simulated, measured] = [ranking.best_simulated, ranking.best_measured].map(|place| name(comparison, place));
        let best = if simulated == measured { format!("Both find the best at {measured}") } else { format!("The best is at {measured} in the lab, and at {simulated} in the simulation") };
        let (metric, tau) = (plain(short(&ranking.metric)), ranking.kendall_tau);
        wrapped(&format!("By {metric}, the simulation orders {} of the {} pairs of settings that the lab tells apart as the lab does; over all pairs Kendall's tau is {tau:.2}. {best}.", ranking.agreeing, ranking.pairs))
    }));
    sections.join("\n\n") + "\n"
}

/// Of a point. Those of a benchmark differ in size, and any other key follows from that.
fn name(comparison: &Comparison, place: usize) -> String {
    let settings = &comparison.points[place].settings;
    match settings.first().filter(|_| ![REPLAY, SIMULATION].contains(&comparison.source.as_str())) {
        Some((_, size)) => format!("{} bytes", plain(size)),
        None => plain(&label(settings)),
    }
}

fn table(comparison: &Comparison) -> String {
    let points = &comparison.points;
    let mut table =
        new_table(&["Metric", "Simulated", "Measured", "Error", "Lab's spread", "Tolerance", ""]);
    for (place, point) in points.iter().enumerate() {
        let indent = if points.len() > 1 { "  " } else { "" };
        if points.len() > 1 {
            table.add_row([name(comparison, place)]);
        }
        for line in point.metrics.iter().filter(|line| line.verdict != Verdict::Unknown) {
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
    aligned(table)
}

fn cells(line: &Line) -> [String; 6] {
    let Figure { metric, simulated, measured, repeatability } = &line.figure;
    let verdict = match (line.verdict, line.within_noise) {
        (Verdict::Failed, Some(true)) => "OVER, but within the lab's noise",
        (Verdict::Failed, _) if measured.is_none() => "NOT MEASURED",
        (Verdict::Failed, _) => "OVER",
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
