//! One metric before and after a change, over the same seeds.

use serde::{Deserialize, Serialize};

use crate::analysis::statistics::Estimate;
use crate::results::RunSummary;
use crate::results::metrics::{Metric, Statistic, Total, WorkloadDistribution};
use crate::scenario::Document;
use crate::scenario::workload::Workload;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Contrast {
    pub metric: String,
    pub before: Estimate,
    pub after: Estimate,
    /// The paired difference, after minus before, seed by seed.
    pub difference: Estimate,
}

impl Contrast {
    /// `None` if no seed has the metric on both sides.
    pub fn of(
        metric: &Metric,
        before: &[RunSummary],
        after: &[RunSummary],
        confidence: f64,
    ) -> Option<Self> {
        let pairs: Vec<(f64, f64)> = before
            .iter()
            .zip(after)
            .filter_map(|(a, b)| a.get(metric).zip(b.get(metric)))
            .collect();
        Some(Self {
            metric: metric.to_string(),
            before: Estimate::of(pairs.iter().map(|pair| pair.0))?,
            after: Estimate::of(pairs.iter().map(|pair| pair.1))?,
            difference: Estimate::with_confidence(
                confidence,
                pairs.iter().map(|pair| pair.1 - pair.0),
            )?,
        })
    }
}

/// The metrics that a user of this scenario would look at first. Lower is better in all of them.
pub(crate) fn headline_metrics(document: &Document) -> Vec<Metric> {
    let totals =
        [Total::Tail, Total::Drops, Total::PausedShare, Total::PeakQueue].map(Metric::total);
    let tails = document.workloads.iter().filter(|_| document.workloads.len() > 1).map(tail_metric);
    totals.into_iter().chain(tails).collect()
}

/// A workload's own tail: the p99 of its iteration times or, if it is not a job, of its FCTs.
pub(crate) fn tail_metric(workload: &Workload) -> Metric {
    let times = if workload.is_job() {
        WorkloadDistribution::IterationTime
    } else {
        WorkloadDistribution::Fct
    };
    Metric::statistic(workload.common().name, times, Statistic::P99)
}
