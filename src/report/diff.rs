//! The verdict of `diff`, as a summary and as JUnit.

use std::io::{self, Write};

use comfy_table::Table;

use super::fast;
use super::junit::{Suite, TestCase};
use super::layout::{MAX_LISTED, aligned, new_table, omitted, sanitized};
use super::numbers::contrast_cells;
use crate::analysis::count;
use crate::experiment::diff::{ConditionDiff, Diff, DiffVerdict, MetricDiff};

pub(crate) fn diff(diff: &Diff) -> String {
    let (healthy, degraded) =
        diff.conditions.split_first().expect("there is always the healthy one");
    let failing = Vec::from_iter(degraded.iter().filter(|outcome| !outcome.passed()));
    let mut verdict = verdict(diff);
    let mut sections = vec![verdict.remove(0), condition_section(healthy)];
    if !degraded.is_empty() {
        let relative_change = |outcome: &&ConditionDiff| {
            outcome.metrics.first().map_or(0.0, |row| {
                row.contrast.difference.mean / row.contrast.before.mean.max(1e-12)
            })
        };
        let worst = degraded
            .iter()
            .max_by(|a, b| relative_change(a).total_cmp(&relative_change(b)))
            .filter(|_| failing.is_empty());
        sections.push(verdict.remove(0));
        sections
            .extend(failing.iter().copied().take(MAX_LISTED).chain(worst).map(condition_section));
        sections.extend(omitted(failing.len(), MAX_LISTED, "that fail"));
    }
    sections.extend(verdict);
    sections.join("\n\n") + "\n"
}

/// The verdict in sentences: the method, the link failures if any were tried, and the outcome last.
pub(super) fn verdict(diff: &Diff) -> Vec<String> {
    let mut sections = vec![format!(
        "B against A on {} paired seeds, with 95% confidence intervals that are widened for the number of metrics.",
        diff.seeds.len()
    )];
    if let [_, degraded @ ..] = &diff.conditions[..]
        && !degraded.is_empty()
    {
        let passing = degraded.iter().filter(|outcome| outcome.passed()).count();
        sections
            .push(format!("B passes under {passing} of {} single link failures.", degraded.len()));
    }
    let inconclusive = diff
        .conditions
        .iter()
        .flat_map(|outcome| &outcome.metrics)
        .filter(|row| row.verdict == DiffVerdict::Inconclusive)
        .count();
    if inconclusive > 0 {
        sections.push(format!("Metrics whose mean is past the tolerance, but within the noise of these seeds: {inconclusive}. Use more --seeds."));
    }
    sections.extend(fast::runs(diff.fast));
    let error = diff.fast.filter(|fast| fast.error > 0.0).map(|fast| fast::share(fast.error));
    let error =
        error.map_or(String::new(), |error| format!(" and, for times, the error of {error}"));
    sections.push(match diff.passed {
        true => format!(
            "PASS: nothing is worse by more than {:.1}% beyond the noise{error}.",
            100.0 * diff.tolerance
        ),
        false => "FAIL: B has a regression, or a failed expectation.".into(),
    });
    sections
}

pub(super) fn table(outcome: &ConditionDiff) -> Table {
    let mut table = new_table(&[&outcome.condition, "A", "B", "Difference", "", ""]);
    for row in &outcome.metrics {
        let verdict = match row.verdict {
            DiffVerdict::Regression => "REGRESSION",
            DiffVerdict::Inconclusive => "inconclusive",
            DiffVerdict::Worse => "worse",
            DiffVerdict::WithinError => "within error",
            DiffVerdict::WithinNoise => "within noise",
            DiffVerdict::Same => "same",
            DiffVerdict::Better => "better",
        };
        table.add_row(contrast_cells(&row.contrast).into_iter().chain([verdict.into()]));
    }
    table
}

/// The table of one condition, with its unfinished seeds and failures under it.
fn condition_section(outcome: &ConditionDiff) -> String {
    let left_out = (outcome.unfinished_before > 0).then(|| {
        format!(
            "A did not finish on {}, which the metrics leave out.",
            count(outcome.unfinished_before, "seed")
        )
    });
    [aligned(table(outcome))]
        .into_iter()
        .chain(left_out)
        .chain(outcome.unmeasured.iter().map(|metric| {
            format!("{} is not compared, since no seed has it on both sides.", sanitized(metric))
        }))
        .chain(outcome.failures.iter().map(|failure| format!("FAILED: {}", sanitized(failure))))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Writes a JUnit suite for each condition, with a case for each metric and one for the expectations.
pub(crate) fn diff_junit(diff: &Diff, file: &mut dyn Write) -> io::Result<()> {
    let cases = |outcome: &ConditionDiff| -> Vec<TestCase> {
        let of_row = |row: &MetricDiff| {
            let [_, before, after, difference, _] = contrast_cells(&row.contrast);
            TestCase {
                name: row.contrast.metric.clone(),
                failure: (row.verdict == DiffVerdict::Regression)
                    .then(|| format!("from {before} to {after}: {difference}")),
            }
        };
        outcome
            .metrics
            .iter()
            .map(of_row)
            .chain([TestCase {
                name: "expectations".into(),
                failure: Some(outcome.failures.join("; ")).filter(|text| !text.is_empty()),
            }])
            .collect()
    };
    super::junit::write(
        "rocelab diff",
        &Vec::from_iter(
            diff.conditions
                .iter()
                .map(|outcome| Suite { name: &outcome.condition, cases: cases(outcome) }),
        ),
        file,
    )
}
