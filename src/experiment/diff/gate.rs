//! Which metrics can fail a diff, and the verdict on each.

use super::options::Options;
use super::outcome::{DiffVerdict, MetricDiff, Obstacle};
use crate::experiment::contrast::{Contrast, headline_metrics};
use crate::results::RunSummary;
use crate::results::metrics::{Metric, MetricUnit, Total};
use crate::{Error, Scenario};

/// The metrics that are compared, and which of them can fail the diff.
pub(super) struct Gate {
    metrics: Vec<Metric>,
    /// Named by `--metric`.
    pub requested: Vec<Metric>,
    /// Named by `--accept`.
    accepted: Vec<Metric>,
    tolerance: f64,
}

impl Gate {
    pub fn new([a, b]: [&Scenario; 2], options: &Options) -> Result<Self, Error> {
        let requested = options
            .metrics
            .iter()
            .map(|text| Metric::parse(text, &a.document).and(Metric::parse(text, &b.document)))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.under("--metric"))?;
        let mut accepted = options
            .accepted
            .iter()
            .map(|text| Metric::parse(text, &b.document))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.under("--accept"))?;
        // Both shares count the same pauses.
        let shares = [Total::PausedShare, Total::BusyPausedShare].map(Metric::total);
        if shares.iter().any(|share| accepted.contains(share)) {
            accepted.extend(shares.iter().filter(|share| !requested.contains(share)).cloned());
        }
        let mut metrics = headline_metrics(&b.document);
        metrics.push(Metric::total(Total::BusyPausedShare));
        metrics.retain(|metric| !requested.contains(metric));
        metrics.extend(requested.clone());
        Ok(Self { metrics, requested, accepted, tolerance: options.tolerance })
    }

    /// The metrics to compare on `runs`. `busy_paused_share` is left out where it only repeats
    /// `paused_share`.
    pub fn metrics(&self, runs: &[Vec<RunSummary>]) -> Vec<&Metric> {
        let busy = Metric::total(Total::BusyPausedShare);
        let repeats = |run: &RunSummary| {
            run.total(Total::BusyPausedShare) - run.total(Total::PausedShare) < 1e-3
        };
        let is_needless = !self.requested.contains(&busy) && runs.iter().flatten().all(repeats);
        self.metrics.iter().filter(|metric| !is_needless || **metric != busy).collect()
    }

    /// `None` for a metric that is not gated on.
    pub fn tolerance(&self, metric: &Metric) -> Option<f64> {
        let is_gated = !self.accepted.contains(metric)
            && (self.requested.contains(metric) || *metric != Metric::total(Total::PeakQueue));
        is_gated.then_some(self.tolerance)
    }
}

/// A change of `metric`, signed so that more is worse.
pub(super) fn worsening(metric: &Metric, change: f64) -> f64 {
    if metric.more_is_better() { -change } else { change }
}

/// What the tolerance is a share of. A share is already relative, and one that was tiny may double
/// without harm.
pub(super) fn scale(metric: &Metric, before: f64) -> f64 {
    if metric.unit() == MetricUnit::Share { 1.0 } else { before.abs() }
}

/// The verdict of the seeds alone. `tolerance` is `None` for a metric that is not gated on.
pub(crate) fn verdict(metric: &Metric, contrast: &Contrast, tolerance: Option<f64>) -> DiffVerdict {
    let difference = contrast.difference;
    let before = contrast.before.mean;
    let (worse, better) = match metric.more_is_better() {
        true => (difference.is_below_zero(), difference.is_above_zero()),
        false => (difference.is_above_zero(), difference.is_below_zero()),
    };
    let is_past =
        |tolerance: f64| worsening(metric, difference.mean) > tolerance * scale(metric, before);
    let counts_drops = [Total::Drops, Total::WatchdogDrops].map(Metric::total).contains(metric);
    match tolerance {
        // Even one seed that drops is no noise on a fabric that never did.
        Some(_) if counts_drops && before == 0.0 && difference.mean > 0.0 => {
            DiffVerdict::Regression
        }
        Some(tolerance) if worse && is_past(tolerance) => DiffVerdict::Regression,
        Some(tolerance) if is_past(tolerance) => DiffVerdict::Inconclusive,
        _ if worse => DiffVerdict::Worse,
        _ if better => DiffVerdict::Better,
        _ if difference.low == Some(0.0) && difference.high == Some(0.0) => DiffVerdict::Same,
        _ => DiffVerdict::WithinNoise,
    }
}

/// The verdict where times may be off by the share `fast_error`. A gated metric is decided if it
/// regresses, or if its whole interval, with that error added, is within the tolerance.
pub(super) fn judge(
    metric: &Metric,
    contrast: Contrast,
    tolerance: Option<f64>,
    fast_error: f64,
) -> MetricDiff {
    let Contrast { before, after, difference, .. } = contrast;
    let error = match metric.unit() {
        MetricUnit::Bytes | MetricUnit::Share | MetricUnit::Count => 0.0,
        _ => fast_error * before.mean.max(after.mean),
    };
    let verdict = match verdict(metric, &contrast, tolerance) {
        plain @ (DiffVerdict::Same | DiffVerdict::WithinNoise) => plain,
        _ if difference.mean.abs() <= error => DiffVerdict::WithinError,
        plain => plain,
    };
    let noise = difference.high.map_or(f64::INFINITY, |high| high - difference.mean);
    let obstacle = |tolerance: f64| {
        let room = tolerance * scale(metric, before.mean) - worsening(metric, difference.mean);
        let is_error_alone = error > room && noise <= error;
        (noise + error > room).then_some(match is_error_alone {
            true => Obstacle::FastError,
            false => Obstacle::Noise,
        })
    };
    let is_plain = matches!(verdict, DiffVerdict::Regression | DiffVerdict::Same);
    let undecided = tolerance.filter(|_| !is_plain).and_then(obstacle);
    MetricDiff { contrast, verdict, gated: tolerance.is_some(), undecided }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::statistics::Estimate;

    /// The verdict on a metric that goes from 100 to `after` ± `noise`, at a tolerance of 2%.
    fn judged(total: Total, after: f64, noise: f64, error: f64) -> (DiffVerdict, Option<Obstacle>) {
        let around = |mean| Estimate { mean, low: Some(mean - noise), high: Some(mean + noise) };
        let contrast = Contrast {
            metric: total.key().into(),
            before: around(100.0),
            after: around(after),
            difference: around(after - 100.0),
        };
        let row = judge(&Metric::total(total), contrast, Some(0.02), error);
        (row.verdict, row.undecided)
    }

    #[test]
    fn a_metric_is_decided_once_its_interval_rules_a_regression_in_or_out() {
        use DiffVerdict::*;
        assert_eq!(judged(Total::Tail, 104.0, 3.0, 0.0), (Regression, None));
        assert_eq!(judged(Total::Tail, 104.0, 5.0, 0.0), (Inconclusive, Some(Obstacle::Noise)));
        assert_eq!(judged(Total::Tail, 99.0, 4.0, 0.0), (WithinNoise, Some(Obstacle::Noise)));
        assert_eq!(judged(Total::Tail, 99.0, 2.0, 0.0), (WithinNoise, None));
        assert_eq!(judged(Total::Tail, 101.0, 0.5, 0.0), (Worse, None));
    }

    #[test]
    fn a_time_within_the_error_of_fast_is_not_significant() {
        use DiffVerdict::*;
        let hidden = Some(Obstacle::FastError);
        assert_eq!(judged(Total::Tail, 104.0, 0.0, 0.05), (WithinError, hidden));
        assert_eq!(judged(Total::Tail, 99.0, 0.0, 0.05), (WithinError, hidden));
        assert_eq!(judged(Total::Tail, 96.0, 0.0, 0.05), (WithinError, None));
        assert_eq!(judged(Total::Tail, 100.0, 0.0, 0.05), (Same, None));
        assert_eq!(judged(Total::Tail, 106.0, 0.0, 0.05), (Regression, None));
        assert_eq!(judged(Total::Drops, 104.0, 0.0, 0.05), (Regression, None));
    }
}
