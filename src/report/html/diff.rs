//! The report of `diff`.

use super::contrasts::{MetricPair, add_error_chart, add_metric_charts};
use super::page::Page;
use crate::experiment::contrast::Contrast;
use crate::experiment::diff::{Diff, DiffVerdict};
use crate::report::diff::{table, verdict};
use crate::report::numbers::contrast_cells;
use crate::results::metrics::{self, MetricUnit, more_is_better};
use crate::results::{Finding, Severity};

pub(crate) fn diff(diff: &Diff) -> Page {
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
    let severity = if diff.passed { Severity::Info } else { Severity::Error };
    let mut page =
        Page::new("diff", severity, verdict(diff).into_iter().rev().collect(), &findings);
    page.text("A is the first scenario, and B the second.");
    add_error_chart(&mut page, &pairs, "B against A", "Difference, as a share of A");
    add_metric_charts(&mut page, &pairs, ["A", "B"]);
    let healthy_or_failing = diff
        .conditions
        .iter()
        .enumerate()
        .filter(|(index, outcome)| *index == 0 || !outcome.passed());
    healthy_or_failing.take(6).for_each(|(_, outcome)| page.table(table(outcome)));
    page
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
