//! Compares two sides on the same seeds, and adds seeds while a gated metric is undecided.

use super::gate::{Gate, judge};
use super::outcome::{ConditionDiff, Decision, MetricDiff, Obstacle};
use crate::Scenario;
use crate::analysis::statistics::CONFIDENCE;
use crate::experiment::Abort;
use crate::experiment::contrast::Contrast;
use crate::experiment::trial::{Runner, seeds};
use crate::results::metrics::Metric;
use crate::results::{FastRuns, FastTally, RunSummary};

/// The estimated time on one core beyond which a comparison gets no more seeds.
const MAX_SECONDS: f64 = 600.0;

/// The numbers of seeds at which to look at the verdict, given the estimated time of a run of each
/// side. They are fixed beforehand, so that the intervals can be widened for their number.
pub(super) fn looks(pair_seconds: f64) -> Vec<u64> {
    let mut looks = vec![10, 20, 40, 80];
    looks.retain(|&seeds| seeds as f64 * pair_seconds <= MAX_SECONDS);
    if looks.is_empty() { vec![5, 10] } else { looks }
}

#[derive(Clone, Copy)]
pub(super) struct Paired<'a> {
    pub runner: &'a Runner<'a>,
    pub gate: &'a Gate,
    pub looks: &'a [u64],
    /// The number of comparisons whose intervals must hold together.
    pub family: usize,
    pub fast: &'a FastTally,
}

impl Paired<'_> {
    /// Once the comparison has failed, only the undecided metrics that are `wanted` get more seeds.
    pub fn compare(
        &self,
        condition: Condition,
        sides: &[Scenario; 2],
        wanted: impl Fn(&MetricDiff) -> bool,
    ) -> Result<ConditionDiff, Abort> {
        let mut runs = [Vec::new(), Vec::new()];
        let mut looks = self.looks.iter().peekable();
        loop {
            let count = *looks.next().expect("the last look returns");
            self.extend(&mut runs, sides, count)?;
            let outcome = self.judge(condition, &runs, &seeds(&sides[0], 0, count));
            let has_failed = outcome.decision() == Decision::Fail;
            let needs_seeds = |row: &MetricDiff| {
                row.undecided == Some(Obstacle::Noise) && (!has_failed || wanted(row))
            };
            if looks.peek().is_none() || !outcome.metrics.iter().any(needs_seeds) {
                self.fast.add(runs.iter().flatten().map(RunSummary::as_json));
                return Ok(outcome);
            }
        }
    }

    /// Brings the `runs` of each side up to `count` seeds.
    pub fn extend(
        &self,
        runs: &mut [Vec<RunSummary>; 2],
        sides: &[Scenario; 2],
        count: u64,
    ) -> Result<(), Abort> {
        let done = runs[0].len() as u64;
        let seeds = seeds(&sides[0], done, count - done);
        self.runner.add_planned(2 * seeds.len());
        for (side, more) in runs.iter_mut().zip(self.runner.run_all(sides, &seeds)?) {
            side.extend(more);
        }
        Ok(())
    }

    pub fn judge(
        &self,
        condition: Condition,
        runs: &[Vec<RunSummary>; 2],
        seeds: &[u64],
    ) -> ConditionDiff {
        let metrics = self.gate.metrics(runs);
        let gated = metrics.iter().filter_map(|metric| self.gate.tolerance(metric)).count().max(1);
        let confidence = 1.0 - (1.0 - CONFIDENCE) / (gated * self.family * self.looks.len()) as f64;
        let fast = FastRuns::of(runs.iter().flatten().map(RunSummary::as_json));
        let fast_error = fast.map_or(0.0, |fast| fast.error);
        // The times of an unfinished run are only lower bounds, which any finished run could
        // exceed.
        let finished = runs[0].iter().zip(&runs[1]).filter(|(a, _)| a.is_complete());
        let (before, after): (Vec<_>, Vec<_>) =
            finished.map(|(a, b)| (a.clone(), b.clone())).unzip();
        let row = |metric: &Metric| {
            let contrast = Contrast::of(metric, &before, &after, confidence)?;
            Some(judge(metric, contrast, self.gate.tolerance(metric), fast_error))
        };
        let unmeasured = self.gate.requested.iter().filter(|metric| row(metric).is_none());
        ConditionDiff {
            condition: match condition {
                Condition::Healthy => "healthy".into(),
                Condition::LinkDown(name) => format!("{name} down"),
            },
            stands_for: Vec::new(),
            seeds: seeds.len(),
            confidence,
            unfinished_before: seeds.len() - before.len(),
            metrics: metrics.into_iter().filter_map(row).collect(),
            unmeasured: unmeasured.map(Metric::to_string).collect(),
            failures: failures(&runs[0], &runs[1], seeds, condition != Condition::Healthy),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition<'a> {
    Healthy,
    LinkDown(&'a str),
}

/// A line for each expectation that the second side fails, finishing included. With a link down,
/// what fails on the first side too is put down to the link, and left out.
fn failures(
    before: &[RunSummary],
    after: &[RunSummary],
    seeds: &[u64],
    has_link_down: bool,
) -> Vec<String> {
    // For each expectation: the first seed that fails, how many do, and the value on the first.
    let mut failures = indexmap::IndexMap::<String, (u64, usize, String)>::new();
    for ((a, b), &seed) in before.iter().zip(after).zip(seeds) {
        let unfinished = (!b.is_complete() && (!has_link_down || a.is_complete()))
            .then_some(("status == complete", "incomplete"));
        let is_new = |(text, _): &(&str, &str)| {
            !has_link_down || a.failed_expectations().all(|(other, _)| other != *text)
        };
        for (text, actual) in indexmap::IndexSet::<_>::from_iter(
            unfinished.into_iter().chain(b.failed_expectations().filter(is_new)),
        ) {
            failures.entry(text.into()).or_insert((seed, 0, actual.into())).1 += 1;
        }
    }
    let line = |(text, (seed, count, actual))| {
        format!(
            "expected {text}, but on {count} of {} seeds it fails: with seed {seed} it is {actual}",
            seeds.len()
        )
    };
    failures.into_iter().map(line).collect()
}
