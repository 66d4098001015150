//! The verdict of `diff`, as a summary and as JUnit.

mod junit;
pub(super) mod worlds;

use comfy_table::Table;
pub(crate) use junit::diff_junit;

use super::layout::{MAX_LISTED, aligned, new_table, omitted, sanitized, wrapped};
use super::numbers::contrast_cells;
use super::{doubts, fast};
use crate::analysis::count;
use crate::experiment::diff::{ConditionDiff, Decision, Diff, DiffVerdict, Obstacle};

/// `paths` are those of the two scenarios.
pub(crate) fn diff(diff: &Diff, paths: [&str; 2]) -> String {
    let (healthy, degraded) =
        diff.conditions.split_first().expect("there is always the healthy one");
    let mut sections = Vec::new();
    if let Some(headline) = worlds::headline(diff) {
        sections.push(wrapped(&headline));
        sections.push(aligned(worlds::table(diff)) + "\n" + worlds::LEGEND);
        sections.push(doubts::advice(&worlds::decisive(diff), diff.doubted_side(paths)));
    }
    sections.extend([wrapped(&method(diff)), condition_section(healthy)]);
    sections.extend(link_failures(diff).as_deref().map(wrapped));
    let mut troubled = Vec::from_iter(degraded.iter().filter(|it| it.decision() < Decision::Pass));
    troubled.sort_by_key(|outcome| outcome.decision());
    let relative_change = |outcome: &&ConditionDiff| {
        let first = outcome.metrics.first().map(|row| &row.contrast);
        first.map_or(0.0, |contrast| contrast.difference.mean / contrast.before.mean.max(1e-12))
    };
    let worst = degraded.iter().max_by(|a, b| relative_change(a).total_cmp(&relative_change(b)));
    let shown = troubled.iter().copied().take(MAX_LISTED);
    sections.extend(shown.chain(worst.filter(|_| troubled.is_empty())).map(condition_section));
    sections.extend(omitted(troubled.len(), MAX_LISTED, "that do not pass"));
    sections.extend(conclusion(diff).iter().map(|text| wrapped(text)));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n") + "\n"
}

pub(super) fn method(diff: &Diff) -> String {
    let seeds = Some(diff.conditions[0].seeds).filter(|&seeds| seeds > 0);
    let cap = diff.max_seeds.map(|cap| format!(" (more are added as needed, up to {cap})"));
    format!(
        "B against A on {} paired seeds{}, with 95% confidence intervals that are widened for the number of metrics.",
        seeds.unwrap_or(diff.seeds.len()),
        cap.unwrap_or_default()
    )
}

/// How B fares under link failures, if any were tried.
pub(super) fn link_failures(diff: &Diff) -> Option<String> {
    let degraded = diff.conditions.get(1..).filter(|degraded| !degraded.is_empty())?;
    let with = |decision| degraded.iter().filter(|each| each.decision() == decision).count();
    let tried = degraded.len();
    let mut text =
        format!("B passes under {} of {tried} single link failures", with(Decision::Pass));
    if let undecided @ 1.. = with(Decision::Undecided) {
        text += &format!(", and is undecided under {undecided}");
    }
    if let others @ 1.. = degraded.iter().map(|each| each.stands_for.len()).sum::<usize>() {
        let all = tried + others;
        text += &format!(
            ". Like links were sampled: {tried} stood for all {all}, and --all-uplinks tries each"
        );
    }
    Some(text + ".")
}

/// The closing sentences, with the outcome last.
pub(super) fn conclusion(diff: &Diff) -> Vec<String> {
    let mut sentences = Vec::from_iter(fast::runs(diff.fast).map(|text| text.replace('\n', " ")));
    sentences.extend(worlds::agreement(diff));
    sentences.extend(undecided(diff));
    let tolerance = format!("{:.1}%", 100.0 * diff.tolerance);
    let scope = if diff.robust == Some(false) { ", but only as assumed" } else { "" };
    sentences.push(match diff.decision() {
        Decision::Fail if scope.is_empty() => {
            "FAIL: B has a regression, or a failed expectation.".into()
        }
        Decision::Fail => "FAIL, as assumed: B has a regression, or a failed expectation.".into(),
        Decision::Undecided if diff.strict => {
            format!("FAIL: a regression of over {tolerance} is not ruled out, as --strict asks.")
        }
        _ if diff.fails_as_dependent() => {
            "FAIL: the verdict does not hold in every world, as --robust asks.".into()
        }
        Decision::Undecided => format!(
            "UNDECIDED: a regression of over {tolerance} is neither shown nor ruled out. Only --strict fails this."
        ),
        Decision::Pass => format!("PASS{scope}: nothing is worse by more than {tolerance}."),
    });
    sentences
}

/// A sentence for each thing that leaves metrics undecided.
fn undecided(diff: &Diff) -> impl Iterator<Item = String> {
    let causes = [
        (Obstacle::Noise, "The noise of these seeds", "Use more --seeds, or a wider --tolerance."),
        (Obstacle::FastError, "The error of `fast`", "Ask for a smaller error, or run exactly."),
    ];
    causes.into_iter().filter_map(|(obstacle, cause, remedy)| {
        let rows = diff.conditions.iter().flat_map(|outcome| &outcome.metrics);
        let rows = rows.filter(|row| row.obstacle() == Some(obstacle));
        let names = rows.map(|row| sanitized(super::layout::metric_label(&row.contrast.metric)));
        let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names)).join(", ");
        (!names.is_empty()).then(|| format!("{cause} could hide a regression in {names}. {remedy}"))
    })
}

pub(super) fn table(outcome: &ConditionDiff) -> Table {
    let mut table = new_table(&[&outcome.condition, "A", "B", "Difference", "", ""]);
    for row in &outcome.metrics {
        let verdict = match (row.verdict, row.obstacle()) {
            (DiffVerdict::Regression, _) => "REGRESSION",
            (DiffVerdict::WithinError, Some(_)) => "within error, undecided",
            (_, Some(_)) => "undecided",
            (DiffVerdict::Inconclusive, None) => "undecided",
            (DiffVerdict::Worse, None) => "worse",
            (DiffVerdict::WithinError, None) => "within error",
            (DiffVerdict::WithinNoise, None) => "within noise",
            (DiffVerdict::Same, None) => "same",
            (DiffVerdict::Better, None) => "better",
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
