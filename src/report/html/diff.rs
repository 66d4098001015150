//! The report of `diff`.

use super::contrasts::{MetricPair, add_error_chart, add_metric_charts};
use super::page::Page;
use crate::experiment::contrast::Contrast;
use crate::experiment::diff::{Decision, Diff, DiffVerdict};
use crate::report::diff::{conclusion, link_failures, method, table, worlds};
use crate::report::doubts::advice_sentences;
use crate::report::numbers::contrast_cells;
use crate::results::metrics::{self, MetricUnit, more_is_better};
use crate::results::{Finding, Severity};

/// `paths` are those of the two scenarios.
pub(crate) fn diff(diff: &Diff, paths: [&str; 2]) -> Page {
    let mut pairs = Vec::new();
    let mut findings = Vec::new();
    for outcome in &diff.conditions {
        for row in &outcome.metrics {
            let failed = row.verdict == DiffVerdict::Regression;
            pairs.push(MetricPair {
                tolerance: row.gated.then(|| passing_errors(&row.contrast, diff.tolerance)),
                failed,
                ..MetricPair::of(&outcome.condition, &row.contrast)
            });
            if failed {
                let [metric, before, after, difference, share] = contrast_cells(&row.contrast);
                findings.push(Finding::error(
                    "regression",
                    format!("{metric}, {}", outcome.condition),
                    format!("the metric goes from {before} to {after}: {difference} {share}"),
                ));
            }
        }
        for failure in &outcome.failures {
            findings.push(Finding::error("failed", outcome.condition.clone(), failure.clone()));
        }
    }
    let severity = match diff.decision() {
        _ if !diff.passed || diff.fails_as_dependent() => Severity::Error,
        Decision::Pass if diff.robust != Some(false) => Severity::Info,
        _ => Severity::Warning,
    };
    let mut page = Page::new("diff", severity, verdict(diff, paths), &findings);
    page.text("A is the first scenario, and B the second.");
    if diff.worlds.len() > 1 {
        page.table(worlds::table(diff));
        page.text(worlds::LEGEND);
    }
    add_error_chart(&mut page, &pairs, "B against A", "Difference, as a share of A");
    add_metric_charts(&mut page, &pairs, ["A", "B"]);
    let healthy_or_failing = diff
        .conditions
        .iter()
        .enumerate()
        .filter(|(index, outcome)| *index == 0 || outcome.decision() < Decision::Pass);
    healthy_or_failing.take(6).for_each(|(_, outcome)| page.table(table(outcome)));
    page
}

/// The verdict in sentences, the weightiest first.
fn verdict(diff: &Diff, paths: [&str; 2]) -> Vec<String> {
    let mut sentences = Vec::from_iter(worlds::headline(diff));
    if !sentences.is_empty() {
        sentences.extend(advice_sentences(&worlds::decisive(diff), diff.doubted_side(paths)));
    }
    sentences.extend(conclusion(diff).into_iter().rev());
    sentences.extend(link_failures(diff).into_iter().chain([method(diff)]));
    sentences
}

/// The least and the greatest relative change of a metric that are within `tolerance`.
fn passing_errors(contrast: &Contrast, tolerance: f64) -> [f64; 2] {
    // For a metric that is itself a share, the tolerance is in percentage points.
    let is_share = metrics::unit(&contrast.metric) == MetricUnit::Share;
    let most = tolerance / if is_share { contrast.before.mean } else { 1.0 };
    if more_is_better(&contrast.metric) {
        [-most, f64::INFINITY]
    } else {
        [f64::NEG_INFINITY, if most > 1.0 { f64::INFINITY } else { most }]
    }
}
