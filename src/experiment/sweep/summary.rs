//! From a sweep's runs to means, intervals and the Pareto front.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::plan::{RunRecord, SweepPlan};
use crate::Scenario;
use crate::analysis::statistics::Estimate;
use crate::analysis::wording::list_first_few;
use crate::experiment::FORMAT;
use crate::results::metrics::{
    FastMetric, Metric, Statistic, Total, WorkloadDistribution, WorkloadMetric,
};
use crate::results::{FastRuns, Finding, RunSummary};
use crate::scenario::Document;

/// `sweep.json`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sweep {
    pub format: u32,
    pub keys: Vec<String>,
    /// The scenario's own value of each key that has one.
    pub current: IndexMap<String, String>,
    pub seeds: Vec<u64>,
    /// The keys of each point's `metrics`.
    pub metrics: Vec<String>,
    /// The metrics that the Pareto front is over.
    pub objectives: Vec<String>,
    pub points: Vec<SweepPoint>,
    pub findings: Vec<Finding>,
    /// The runs that had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// One point of the grid, over all its seeds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SweepPoint {
    pub settings: IndexMap<String, String>,
    /// Runs that gave a result.
    pub runs: usize,
    /// Runs that ended with work left.
    pub unfinished: usize,
    /// Runs in which an expectation failed.
    pub failed_expectations: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether no other point is as good in every objective and better in one.
    pub pareto: bool,
    pub metrics: IndexMap<String, Estimate>,
}

impl Sweep {
    pub fn default_objectives() -> Vec<Metric> {
        [Total::Tail, Total::PausedShare, Total::Drops].map(Metric::total).into()
    }

    /// Summarises `records`, which must be all the runs of the plan in order.
    pub fn new(
        plan: &SweepPlan,
        scenario: &Scenario,
        current: IndexMap<String, String>,
        records: &[RunRecord],
        objectives: &[Metric],
    ) -> Self {
        let fast =
            FastRuns::of(records.iter().flat_map(|record| &record.result).map(RunSummary::as_json));
        let of_fast = fast.iter().flat_map(|_| [FastMetric::Error, FastMetric::SimulatedShare]);
        let defaults = default_metrics(&scenario.document).chain(of_fast.map(Metric::fast));
        let mut metrics = objectives.to_vec();
        metrics.extend(defaults.filter(|metric| !objectives.contains(metric)));
        let by_point: Vec<&[RunRecord]> = records.chunk_by(|a, b| a.point == b.point).collect();
        let point = |records: &&[RunRecord]| {
            let summaries = || records.iter().filter_map(|record| record.result.as_ref());
            let estimate = |metric: &Metric| {
                Some((
                    metric.to_string(),
                    Estimate::of(summaries().filter_map(|summary| summary.get(metric)))?,
                ))
            };
            SweepPoint {
                settings: plan
                    .settings(records[0].point)
                    .map(|(key, value)| (key.into(), value.into()))
                    .collect(),
                runs: summaries().count(),
                unfinished: summaries().filter(|summary| !summary.is_complete()).count(),
                failed_expectations: summaries()
                    .filter(|summary| summary.failed_expectations().next().is_some())
                    .count(),
                error: records.iter().find_map(|record| record.error.clone()),
                pareto: false,
                metrics: metrics.iter().filter_map(estimate).collect(),
            }
        };
        let mut points: Vec<SweepPoint> = by_point.iter().map(point).collect();
        mark_pareto_front(&mut points, objectives);
        let names = |metrics: &[Metric]| metrics.iter().map(Metric::to_string).collect();
        Self {
            format: FORMAT,
            keys: plan.axes.iter().map(|axis| axis.key.clone()).collect(),
            current,
            seeds: plan.seeds.clone(),
            metrics: names(&metrics),
            objectives: names(objectives),
            points,
            fast,
            findings: (0..plan.axes.len())
                .filter_map(|axis| ineffective_setting(plan, axis, records))
                .chain(hidden_keys(plan))
                .collect(),
        }
    }
}

fn default_metrics(document: &Document) -> impl Iterator<Item = Metric> {
    let totals = [
        Total::Tail,
        Total::Duration,
        Total::Drops,
        Total::RetransmittedPackets,
        Total::EcnMarks,
        Total::Cnps,
        Total::PauseFrames,
        Total::PausedTime,
        Total::PausedShare,
        Total::PeakQueue,
    ];
    let of_workloads = document.workloads.iter().flat_map(|workload| {
        let name = workload.common().name;
        let always = [
            Metric::workload(name, WorkloadMetric::Completion),
            Metric::workload(name, WorkloadMetric::Goodput),
            Metric::statistic(name, WorkloadDistribution::Fct, Statistic::P50),
            Metric::statistic(name, WorkloadDistribution::Fct, Statistic::P99),
            Metric::statistic(name, WorkloadDistribution::Slowdown, Statistic::P99),
        ];
        let of_job = workload
            .is_job()
            .then(|| Metric::statistic(name, WorkloadDistribution::IterationTime, Statistic::P99));
        let of_collective =
            workload.as_collective().map(|_| Metric::workload(name, WorkloadMetric::BusBandwidth));
        always.into_iter().chain(of_job).chain(of_collective)
    });
    totals.map(Metric::total).into_iter().chain(of_workloads)
}

/// Marks the Pareto front, by the means of the points whose every run finished.
fn mark_pareto_front(points: &mut [SweepPoint], objectives: &[Metric]) {
    let costs = |point: &SweepPoint| -> Option<Vec<f64>> {
        let cost = |metric: &Metric| {
            Some(
                point.metrics.get(&metric.to_string())?.mean
                    * if metric.more_is_better() { -1.0 } else { 1.0 },
            )
        };
        objectives
            .iter()
            .map(cost)
            .collect::<Option<_>>()
            .filter(|_| point.error.is_none() && point.unfinished == 0)
    };
    let mut ranked: Vec<(Vec<f64>, usize)> = points
        .iter()
        .enumerate()
        .filter_map(|(index, point)| Some((costs(point)?, index)))
        .collect();
    // In this order a point can be dominated only by one before it.
    ranked.sort_by(|a, b| a.partial_cmp(b).expect("results hold no NaN"));
    let mut front: Vec<&[f64]> = Vec::new();
    for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
        if !front
            .iter()
            .any(|other| other.iter().zip(&equals[0].0).all(|(other, own)| other <= own))
        {
            front.push(&equals[0].0);
            equals.iter().for_each(|(_, index)| points[*index].pareto = true);
        }
    }
}

/// A warning if the runs did not have all that their included files give.
fn hidden_keys(plan: &SweepPlan) -> Option<Finding> {
    let keys = list_first_few(plan.hidden_keys.iter().map(|key| format!("`{key}`")));
    let message = format!(
        "the scenario's own values win over those of the included files, for {keys}. Next: take those keys out of the scenario"
    );
    (!plan.hidden_keys.is_empty())
        .then(|| Finding::warning("ineffective_setting", "include".into(), message))
}

/// A warning if no run did what an axis affects, or if all its values gave the same results.
fn ineffective_setting(plan: &SweepPlan, axis: usize, records: &[RunRecord]) -> Option<Finding> {
    let key = &plan.axes[axis].key;
    let summaries = || records.iter().filter_map(|record| Some((record, record.result.as_ref()?)));
    let mut by_other_axes = foldhash::HashMap::<_, &RunSummary>::default();
    let mut compared = false;
    let mut differed = false;
    for (record, summary) in summaries() {
        let mut other_axes = plan.points[record.point].clone();
        other_axes.remove(axis);
        if let Some(other) = by_other_axes.insert((other_axes, record.seed), summary) {
            compared = true;
            differed |= other != summary;
        }
    }
    // Whether the key has one of `parts` in it, and `total` was 0 in every run.
    let never = |parts: &[&str], total: Total| {
        parts.iter().any(|part| key.to_lowercase().contains(part))
            && summaries().all(|(_, summary)| summary.total(total) == 0.0)
    };
    let why = match () {
        () if differed || plan.axes[axis].values.len() < 2 => return None,
        () if never(&["ecn", "dcqcn"], Total::EcnMarks) => "no packet was marked in any run",
        () if never(&["pfc", "pause"], Total::PauseFrames) && never(&[""], Total::Drops) => {
            "nothing was paused in any run"
        }
        () if never(&["watchdog"], Total::WatchdogStorms) => "no watchdog fired in any run",
        () if never(
            &[
                "wred",
                "timeout",
                "retries",
                "selective_repeat",
                "retransmission",
                "slow_restart",
                "cnp_on_gap",
                "trim",
            ],
            Total::Drops,
        ) && never(&[""], Total::RetransmittedPackets) =>
        {
            "nothing was lost in any run"
        }
        () if compared => "every run gave the same result with each of its values",
        () => return None,
    };
    let message = format!(
        "it could not have mattered here: {why}. Next: see that no override hides it, or raise the load, which `rocelab ramp` helps to choose"
    );
    Some(Finding::warning("ineffective_setting", key.clone(), message))
}
