//! What a change is expected to do, and when to undo it.

use super::counters::Sample;
use super::outcome::{Counter, Effect, RollbackLimits};
use crate::Scenario;
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::experiment::contrast::{Contrast, headline_metrics};
use crate::results::metrics::{Metric, Total};
use crate::units::number::significant;

/// The share by which a time may get worse and not count, as in `diff`.
const TOLERANCE: f64 = 0.02;
/// A counter may be this many times its highest simulated rate, since the model is not the fabric.
const COUNTER_MARGIN: f64 = 2.0;

impl Effect {
    /// From the ticket's own runs.
    pub(super) fn measured(scenario: &Scenario, ends: [&[Sample]; 2]) -> Self {
        let [before, after] =
            ends.map(|runs| Vec::from_iter(runs.iter().map(|r| r.summary.clone())));
        let metrics = headline_metrics(&scenario.document).into_iter();
        let metrics =
            metrics.filter_map(|metric| Contrast::of(&metric, &before, &after, CONFIDENCE));
        Self {
            objective: Metric::total(Total::Tail).to_string(),
            change: tail_change(ends),
            metrics: metrics.collect(),
            seeds: before.len(),
            held_out: false,
            fast: scenario.document.fast.0,
            exact_check: None,
            stress_tests: Vec::new(),
            mends: Vec::new(),
            mends_in: None,
        }
    }

    /// The tails whose mean gets worse, each with its relative change, and whether that is beyond
    /// the noise.
    pub(super) fn worse_tails(&self) -> impl Iterator<Item = (&str, f64, bool)> {
        self.metrics.iter().filter_map(|Contrast { metric, before, difference, .. }| {
            let is_tail = metric.ends_with("tail_us") || metric.ends_with(".p99");
            let is_sure = difference.low.unwrap_or(difference.mean) > 0.0;
            (is_tail && difference.mean > TOLERANCE * before.mean)
                .then(|| (metric.as_str(), difference.mean / before.mean, is_sure))
        })
    }
}

/// The relative change of the tail, from the mean of its logarithm over the seeds.
fn tail_change([before, after]: [&[Sample]; 2]) -> Estimate {
    let log_tail = |run: &Sample| run.summary.total(Total::Tail).max(1e-9).ln();
    let logs = Estimate::of(before.iter().zip(after).map(|(a, b)| log_tail(b) - log_tail(a)));
    logs.expect("there are seeds").map(f64::exp_m1)
}

/// What the ticket's own runs have against the change.
pub(super) fn harms([before, after]: [&[Sample]; 2]) -> Vec<String> {
    let drops = |runs: &[Sample]| runs.iter().map(|r| r.summary.total(Total::Drops)).sum::<f64>();
    let mut harms = Vec::new();
    if after.iter().any(|run| !run.summary.is_complete()) {
        harms.push("With the change, the simulated traffic does not finish.".into());
    }
    if drops(after) > (1.0 + TOLERANCE) * drops(before) {
        let [before, after] =
            [before, after].map(|runs| significant(drops(runs) / runs.len() as f64, 3));
        harms.push(format!("With the change, a run drops {after} frames. Without it, {before}."));
    }
    harms
}

pub(super) fn rollback_limits(effect: &Effect, after: &[Sample]) -> RollbackLimits {
    let limit = |counter| {
        let highest = after.iter().map(|run| run.rate(counter)).fold(0.0, f64::max);
        significant(COUNTER_MARGIN * highest, 2)
    };
    let tail = effect.metrics.iter().find(|each| each.metric.ends_with("tail_us"));
    let expected = tail.map_or(0.0, |Contrast { before, difference, .. }| {
        difference.high.unwrap_or(difference.mean) / before.mean.max(1e-9)
    });
    RollbackLimits {
        slowdown: significant(expected.max(0.0) + TOLERANCE, 2),
        drops_per_second: limit(Counter::Drops),
        timeouts_per_second: limit(Counter::Timeouts),
        pfc_frames_per_second: limit(Counter::PfcFrames),
    }
}
