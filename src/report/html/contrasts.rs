//! Two sides on the same axes: the reports of `diff` and `compare`.

use indexmap::{IndexMap, IndexSet};

use super::Page;
use super::flows::distribution;
use crate::analysis::more_is_better;
use crate::analysis::statistics::Estimate;
use crate::experiment::compare::{self, Comparison};
use crate::experiment::contrast::Contrast;
use crate::experiment::diff::{self, Diff};
use crate::report::chart::*;
use crate::report::layout::{contrast, exact_estimate, quantity, short};
use crate::report::{comparison as compared, diff as differed};
use crate::results::measured::SIMULATION;
use crate::results::{Finding, Severity};

const ROWS: usize = 30;
const METRICS: usize = 12;

/// One metric under one condition.
pub(super) struct Pair {
    pub condition: String,
    pub metric: String,
    /// The reference, and what is judged against it.
    pub sides: [Estimate; 2],
    /// As a share of the reference.
    pub error: Option<Estimate>,
    /// The shares within which it must stay.
    pub tolerance: Option<[f64; 2]>,
    pub failed: bool,
}

impl Pair {
    pub fn of(condition: &str, contrast: &Contrast) -> Self {
        let before = contrast.before.mean;
        let Estimate { mean, low, high } = contrast.difference;
        let error = (before > 0.0).then(|| Estimate {
            mean: mean / before,
            low: low.map(|low| low / before),
            high: high.map(|high| high / before),
        });
        Self {
            condition: condition.into(),
            metric: contrast.metric.clone(),
            sides: [contrast.before, contrast.after],
            error,
            tolerance: None,
            failed: false,
        }
    }
}

pub(super) fn interval(panel: &mut Panel, colour: Colour, row: f64, found: Estimate, least: f64) {
    panel.add(
        Shape::Line(2),
        colour,
        found.low.zip(found.high).into_iter().flat_map(|(low, high)| {
            [(if low > least { low } else { f64::NEG_INFINITY }, row), (high, row)]
        }),
    );
}

/// At most `count`, with those that failed among them, in their own order.
fn chosen<'a>(pairs: impl Iterator<Item = &'a Pair>, count: usize) -> (Vec<&'a Pair>, String) {
    let mut all = Vec::from_iter(pairs.enumerate());
    let note = if all.len() > count {
        format!(" These are {count} of {}, and include the failures.", all.len())
    } else {
        String::new()
    };
    all.sort_by_key(|(_, pair)| !pair.failed);
    all.truncate(count);
    all.sort_by_key(|(place, _)| *place);
    (all.into_iter().map(|(_, pair)| pair).collect(), note)
}

/// A row for each metric, with a mark for each condition.
pub(super) fn errors(page: &mut Page, pairs: &[Pair], title: &str, label: &str) {
    let mut rows = by_metric(pairs.iter().filter(|pair| pair.error.is_some()));
    rows.truncate(ROWS);
    let mut panel = Panel::rows("", rows.keys().map(|metric| short(metric).into()).collect(), 22);
    for (row, own) in (0..).map(f64::from).zip(rows.values()) {
        if let Some([low, high]) = own[0].tolerance {
            panel
                .add(Shape::Box, pale(GREEN), [(low, row - 0.5), (high, row + 0.5)])
                .key("tolerance");
        }
        for (pair, error) in chosen(own.iter().copied(), 100)
            .0
            .into_iter()
            .filter_map(|pair| Some((pair, pair.error?)))
        {
            let (shape, colour, key) = if pair.failed {
                (Shape::Cross, VERMILION, "fails")
            } else {
                (Shape::Dot, BLUE, "mean")
            };
            if own.len() == 1 {
                interval(&mut panel, colour, row, error, f64::NEG_INFINITY);
            }
            panel
                .add(shape, colour, [(error.mean, row)])
                .tip(format!("{}: {}", pair.condition, exact_estimate("_share", error)))
                .key(key);
        }
    }
    panel.add(Shape::Line(1), INK, [(0.0, f64::NEG_INFINITY), (0.0, f64::INFINITY)]);
    if let Some(most) = rows.values().map(Vec::len).max() {
        let marks = if most > 1 {
            "Each mark is one setting or condition."
        } else {
            "A line is the interval of a mean."
        };
        page.chart(
            Chart::new("errors", title, Axis::new(label, "_share", Spacing::Tight), vec![panel]),
            format!("{marks} A metric that starts from 0 has no share, and is left out here."),
        );
    }
}

/// Those with a failure first.
fn by_metric<'a>(pairs: impl Iterator<Item = &'a Pair>) -> IndexMap<&'a str, Vec<&'a Pair>> {
    let mut metrics = IndexMap::<&str, Vec<&Pair>>::new();
    pairs.for_each(|pair| metrics.entry(&pair.metric).or_default().push(pair));
    metrics.sort_by_key(|_, own| !own.iter().any(|pair| pair.failed));
    metrics
}

/// A chart for each metric.
fn sides(page: &mut Page, pairs: &[Pair], names: [&str; 2]) {
    let mut metrics = by_metric(pairs.iter());
    metrics.retain(|_, own| own.iter().any(|pair| pair.sides.iter().any(|side| side.mean != 0.0)));
    for (number, (metric, own)) in (1..).zip(metrics).take(METRICS) {
        let (shown, note) = chosen(own.into_iter(), ROWS);
        let mut panel = Panel::rows(
            "",
            shown.iter().map(|pair| pair.condition.clone()).collect(),
            if shown.len() > 8 { 20 } else { 34 },
        );
        for (row, pair) in (0..).map(f64::from).zip(&shown) {
            if let Some(ends) = pair.tolerance.filter(|_| pair.sides[0].mean > 0.0) {
                let [low, high] = ends.map(|share| {
                    if share > -1.0 {
                        pair.sides[0].mean * (1.0 + share)
                    } else {
                        f64::NEG_INFINITY
                    }
                });
                panel
                    .add(Shape::Box, pale(GREEN), [(low, row - 0.45), (high, row + 0.45)])
                    .key("tolerance");
            }
            for ((side, name), (shape, colour, row)) in pair
                .sides
                .into_iter()
                .zip(names)
                .zip([(Shape::Dot, BLUE, row - 0.2), (Shape::Square, ORANGE, row + 0.2)])
            {
                interval(&mut panel, colour, row, side, 0.0);
                panel
                    .add(shape, colour, [(side.mean, row)])
                    .tip(format!("{name}, {}: {}", pair.condition, exact_estimate(metric, side)))
                    .key(name);
            }
        }
        page.chart(
            Chart::new(
                &format!("metric-{number}"),
                short(metric),
                Axis::new(short(metric), metric, Spacing::Wide),
                vec![panel],
            ),
            note,
        );
    }
}

pub(crate) fn diff(diff: &Diff) -> Page {
    let mut pairs = Vec::new();
    let mut findings = Vec::new();
    for outcome in &diff.conditions {
        for row in &outcome.metrics {
            let failed = row.verdict == diff::DiffVerdict::Regression;
            // A share may grow by the tolerance in points.
            let most = diff.tolerance
                / if row.contrast.metric.ends_with("_share") {
                    row.contrast.before.mean
                } else {
                    1.0
                };
            let tolerance = if more_is_better(&row.contrast.metric) {
                [-most, f64::INFINITY]
            } else {
                [f64::NEG_INFINITY, if most > 1.0 { f64::INFINITY } else { most }]
            };
            pairs.push(Pair {
                tolerance: Some(tolerance).filter(|_| row.gated),
                failed,
                ..Pair::of(&outcome.condition, &row.contrast)
            });
            let [metric, before, after, difference, share] = contrast(&row.contrast);
            findings.extend(failed.then(|| {
                Finding::error(
                    "regression",
                    format!("{metric}, {}", outcome.condition),
                    format!("it goes from {before} to {after}: {difference} {share}"),
                )
            }));
        }
        findings.extend(
            outcome.failures.iter().map(|failure| {
                Finding::error("failed", outcome.condition.clone(), failure.clone())
            }),
        );
    }
    let mut page = Page::new(
        "diff",
        if diff.passed { Severity::Info } else { Severity::Error },
        differed::verdict(diff).into_iter().rev().collect(),
        &findings,
    );
    page.text("A is the first scenario, and B the second.");
    errors(&mut page, &pairs, "B against A", "Difference, as a share of A");
    sides(&mut page, &pairs, ["A", "B"]);
    let failing = diff
        .conditions
        .iter()
        .enumerate()
        .filter(|(place, outcome)| *place == 0 || !outcome.passed());
    failing.take(6).for_each(|(_, outcome)| page.table(differed::table(outcome)));
    page
}

pub(crate) fn comparison(comparison: &Comparison) -> Page {
    let lines = comparison
        .points
        .iter()
        .enumerate()
        .flat_map(|(place, point)| point.metrics.iter().map(move |line| (place, line)));
    let pairs = Vec::from_iter(lines.filter_map(|(place, line)| {
        let exactly = |mean| Estimate { mean, low: None, high: None };
        Some(Pair {
            condition: compared::name(comparison, place),
            metric: line.figure.metric.clone(),
            sides: [line.figure.measured?, exactly(line.figure.simulated)],
            error: line.error.filter(|_| line.tolerance.is_some()).map(exactly),
            tolerance: line.tolerance.map(|share| [-share, share]),
            failed: line.verdict == compare::Agreement::Failed,
        })
    }));
    let mut verdict = vec![compared::verdict(comparison) + "."];
    let worst = pairs
        .iter()
        .filter_map(|pair| Some((pair, pair.error?.mean)))
        .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
    verdict.extend(worst.map(|(pair, error)| {
        format!(
            "The largest judged error is {} in {} ({}).",
            quantity("_share", error),
            short(&pair.metric),
            pair.condition
        )
    }));
    verdict.extend(
        (!comparison.model_applies)
            .then(|| "The model does not describe this lab, as the findings say.".into()),
    );
    let tone = if !comparison.passed {
        Severity::Error
    } else if comparison.model_applies {
        Severity::Info
    } else {
        Severity::Warning
    };
    let mut page = Page::new("compare", tone, verdict, &comparison.findings);
    compared::remarks(comparison).into_iter().for_each(|remark| page.text(remark));
    errors(&mut page, &pairs, "Error of the simulation", "Simulated over measured, less 1");
    let reference =
        if comparison.source == SIMULATION { "the other simulation" } else { "measured" };
    sides(&mut page, &pairs, [reference, "simulated"]);
    let shapes = comparison
        .points
        .iter()
        .enumerate()
        .flat_map(|(place, point)| point.distributions.iter().map(move |shape| (place, shape)));
    let mut seen = IndexSet::new();
    for (number, (place, shape)) in
        (1..).zip(shapes.filter(|(_, shape)| seen.insert(&shape.workload))).take(4)
    {
        let both = [
            (reference, BLUE, shape.measured_us.clone()),
            ("simulated", VERMILION, shape.simulated_us.clone()),
        ];
        let chart = distribution(
            &format!("fct-{number}"),
            &format!("FCTs of {} ({})", shape.workload, compared::name(comparison, place)),
            both.into_iter(),
        );
        page.chart(
            chart,
            format!(
                "The area between the two is {} of the measured mean.",
                quantity("_share", shape.distance)
            ),
        );
    }
    page.table(compared::table(comparison));
    page
}
