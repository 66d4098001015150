//! `diff`: whether one scenario is worse than another, beyond the noise of seeds.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Abort;
use super::FORMAT;
use super::contrast::{Contrast, headline_metrics};
use super::trial::{Runner, check_run_limit, seeds};
use crate::analysis::statistics::CONFIDENCE;
use crate::results::metrics::{self, Metric, MetricUnit, Total};
use crate::results::{FastRuns, FastTally, RunSummary};
use crate::topology::Topology;
use crate::{Error, Scenario, Simulation};

#[derive(Debug)]
pub(crate) struct Options<'a> {
    pub seeds: u64,
    /// The share by which a metric may get worse.
    pub tolerance: f64,
    pub uplink_failures: bool,
    /// Metrics to gate on beside the default ones.
    pub metrics: &'a [String],
    /// Metrics not to gate on.
    pub accepted: &'a [String],
}

/// `diff.json`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub format: u32,
    pub passed: bool,
    pub seeds: Vec<u64>,
    pub tolerance: f64,
    pub conditions: Vec<ConditionDiff>,
    /// The runs that had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// The two sides compared in one condition: healthy, or with one link down.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ConditionDiff {
    pub condition: String,
    /// The confidence of each difference's interval. It has a Bonferroni correction, so that the
    /// intervals of the healthy fabric hold together at 95%, and so do those of all link failures.
    pub confidence: f64,
    /// Seeds on which the first side did not finish, and which `metrics` leave out.
    pub unfinished_before: usize,
    pub metrics: Vec<MetricDiff>,
    /// The metrics of `--metric` that no seed has on both sides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<String>,
    /// Runs of the second side that did not finish, and its expectations that failed.
    pub failures: Vec<String>,
}

/// One metric in one condition.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MetricDiff {
    #[serde(flatten)]
    pub contrast: Contrast,
    pub verdict: DiffVerdict,
    /// Whether the tolerance applies to the metric.
    pub gated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DiffVerdict {
    /// Worse beyond both the noise and the tolerance.
    Regression,
    /// Worse beyond the noise, but within the tolerance or not gated on.
    Worse,
    /// The mean is past the tolerance, but there are too few seeds to tell that from noise.
    Inconclusive,
    /// A time or a rate that differs by no more than the error of `fast`.
    WithinError,
    WithinNoise,
    Same,
    Better,
}

impl Diff {
    fn new(
        mut conditions: Vec<ConditionDiff>,
        seeds: Vec<u64>,
        tolerance: f64,
        fast: Option<FastRuns>,
    ) -> Self {
        let error = fast.map_or(0.0, |fast| fast.error);
        let rows = conditions.iter_mut().flat_map(|condition| &mut condition.metrics);
        rows.filter(|row| row.is_within(error))
            .for_each(|row| row.verdict = DiffVerdict::WithinError);
        let passed = conditions.iter().all(ConditionDiff::passed);
        Self { format: FORMAT, passed, seeds, tolerance, conditions, fast }
    }
}

impl MetricDiff {
    /// Whether an `error` in the runs' times would explain a difference that the seeds do not.
    fn is_within(&self, error: f64) -> bool {
        let Contrast { metric, before, after, difference } = &self.contrast;
        !matches!(self.verdict, DiffVerdict::Same | DiffVerdict::WithinNoise)
            && !matches!(
                metrics::unit(metric),
                MetricUnit::Bytes | MetricUnit::Share | MetricUnit::Count
            )
            && difference.mean.abs() <= error * before.mean.max(after.mean)
    }
}

impl ConditionDiff {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
            && self.metrics.iter().all(|row| row.verdict != DiffVerdict::Regression)
    }
}

/// The metrics that are compared, and which of them can fail the diff.
struct Gate {
    metrics: Vec<Metric>,
    /// Named by `--metric`.
    requested: Vec<Metric>,
    /// Named by `--accept`.
    accepted: Vec<Metric>,
}

impl Gate {
    fn new(a: &Scenario, b: &Scenario, options: &Options) -> Result<Self, Error> {
        let requested = options
            .metrics
            .iter()
            .map(|text| Metric::parse(text, &a.document).and(Metric::parse(text, &b.document)))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.under("--metric"))?;
        let accepted = options
            .accepted
            .iter()
            .map(|text| Metric::parse(text, &b.document))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.under("--accept"))?;
        let mut metrics = headline_metrics(&b.document);
        metrics.retain(|metric| !requested.contains(metric));
        metrics.extend(requested.clone());
        Ok(Self { metrics, requested, accepted })
    }

    fn is_gated(&self, metric: &Metric) -> bool {
        !self.accepted.contains(metric)
            && (self.requested.contains(metric) || *metric != Metric::total(Total::PeakQueue))
    }
}

pub(crate) fn diff(
    runner: &Runner,
    [a, b]: [&Scenario; 2],
    options: &Options,
) -> Result<Diff, Abort> {
    let cost = |side| Simulation::new(side).map(|simulation| simulation.forecast());
    let costs = [cost(a)?, cost(b)?];
    check_same_workloads(a, b)?;
    let gate = Gate::new(a, b, options)?;
    let links = if options.uplink_failures { uplinks(a, b)? } else { Vec::new() };
    let seeds = seeds(a, 0, options.seeds);
    let conditions = links.len() + 1;
    check_run_limit(2 * options.seeds * conditions as u64, "use fewer seeds, or a smaller fabric")?;
    runner.announce(&costs.map(|cost| (cost, seeds.len() * conditions)));
    runner.add_planned(2 * seeds.len() * conditions);

    let gated = gate.metrics.iter().filter(|metric| gate.is_gated(metric)).count().max(1);
    let mut outcomes = Vec::new();
    let fast = FastTally::default();
    for link in [None].into_iter().chain(links.iter().map(Some)) {
        let sides = [a, b].into_iter().enumerate().map(|(side, scenario)| match link {
            Some((_, faults)) => {
                scenario.with(&format!("faults.{}", scenario.document.faults.len()), &faults[side])
            }
            None => Ok(scenario.clone()),
        });
        let runs = runner.run_all(&sides.collect::<Result<Vec<_>, _>>()?, &seeds)?;
        fast.add(runs.iter().flatten().map(RunSummary::as_json));
        let confidence =
            1.0 - (1.0 - CONFIDENCE) / (gated * link.map_or(1, |_| links.len())) as f64;
        // The times of an unfinished run are only lower bounds, which any finished run could
        // exceed.
        let finished = runs[0].iter().zip(&runs[1]).filter(|(a, _)| a.is_complete());
        let (before, after): (Vec<_>, Vec<_>) =
            finished.map(|(a, b)| (a.clone(), b.clone())).unzip();
        let row = |metric: &Metric| {
            let contrast = Contrast::of(metric, &before, &after, confidence)?;
            let tolerance = gate.is_gated(metric).then_some(options.tolerance);
            Some(MetricDiff {
                verdict: verdict(metric, &contrast, tolerance),
                gated: gate.is_gated(metric),
                contrast,
            })
        };
        let unmeasured = gate.requested.iter().filter(|metric| row(metric).is_none());
        outcomes.push(ConditionDiff {
            condition: link.map_or("healthy".into(), |(name, _)| format!("{name} down")),
            confidence,
            unfinished_before: seeds.len() - before.len(),
            metrics: gate.metrics.iter().filter_map(row).collect(),
            unmeasured: unmeasured.map(Metric::to_string).collect(),
            failures: failures(&runs[0], &runs[1], &seeds, link.is_some()),
        });
    }
    Ok(Diff::new(outcomes, seeds, options.tolerance, fast.total()))
}

/// Refuses sides with different workloads, whose tails cannot be compared.
fn check_same_workloads(a: &Scenario, b: &Scenario) -> Result<(), Error> {
    let [a, b] = [a, b].map(|side| {
        std::collections::BTreeSet::from_iter(
            side.document.workloads.iter().map(|each| each.common().name),
        )
    });
    match a.symmetric_difference(&b).next() {
        Some(name) => Err(Error::new(
            "workloads",
            format!("only one side has a workload named `{name}`"),
            "give both sides the same workloads",
        )),
        None => Ok(()),
    }
}

/// `tolerance` is `None` for a metric that is not gated on.
fn verdict(metric: &Metric, contrast: &Contrast, tolerance: Option<f64>) -> DiffVerdict {
    let difference = contrast.difference;
    let before = contrast.before.mean;
    let (worse, better) = match metric.more_is_better() {
        true => (difference.is_below_zero(), difference.is_above_zero()),
        false => (difference.is_above_zero(), difference.is_below_zero()),
    };
    let worsening = if metric.more_is_better() { -difference.mean } else { difference.mean };
    // A share is already relative, and one that was tiny may double without harm.
    let scale = if metric.unit() == MetricUnit::Share { 1.0 } else { before.abs() };
    let counts_drops = [Total::Drops, Total::WatchdogDrops].map(Metric::total).contains(metric);
    match tolerance {
        // Even one seed that drops is no noise on a fabric that never did.
        Some(_) if counts_drops && before == 0.0 && difference.mean > 0.0 => {
            DiffVerdict::Regression
        }
        Some(tolerance) if worse && worsening > tolerance * scale => DiffVerdict::Regression,
        Some(tolerance) if !worse && worsening > tolerance * scale => DiffVerdict::Inconclusive,
        _ if worse => DiffVerdict::Worse,
        _ if better => DiffVerdict::Better,
        _ if difference.low == Some(0.0) && difference.high == Some(0.0) => DiffVerdict::Same,
        _ => DiffVerdict::WithinNoise,
    }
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

/// Each link between switches that both sides have, with the fault that takes it down on each.
fn uplinks(a: &Scenario, b: &Scenario) -> Result<Vec<(String, [String; 2])>, Error> {
    let links_of = |scenario: &Scenario| -> Result<indexmap::IndexMap<_, _>, Error> {
        let topology = Topology::build(&scenario.document.topology)?;
        let mut links = indexmap::IndexMap::new();
        for node in topology.switches() {
            let mut parallel = std::collections::HashMap::<_, u32>::new();
            for (port, link) in
                (0u16..).zip(topology.ports(node)).filter(|(_, link)| link.peer > node)
            {
                let nth = *parallel.entry(link.peer).and_modify(|nth| *nth += 1).or_default();
                let fault = json!({ "kind": "link_down", "on": topology.name(node), "ports": port, "reconvergence": "0s" });
                links.insert(
                    (topology.name(node).to_owned(), topology.name(link.peer).to_owned(), nth),
                    (topology.describe(node, port), fault.to_string()),
                );
            }
        }
        Ok(links)
    };
    let first = links_of(a)?;
    let second = links_of(b)?;
    let both: Vec<_> = first
        .into_iter()
        .filter_map(|(key, (name, fault))| Some((name, [fault, second.get(&key)?.1.clone()])))
        .collect();
    if both.is_empty() {
        return Err(Error::new(
            "--uplink-failures",
            "the two fabrics have no link between switches in common",
            "leave the flag out",
        ));
    }
    Ok(both)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on a metric that rises from 100 to `after` on every seed.
    fn judged(total: Total, after: f64, error: Option<f64>) -> (DiffVerdict, bool) {
        let runs = |value: f64| {
            vec![serde_json::from_value(json!({ "totals": { total.key(): value } })).unwrap(); 3]
        };
        let metric = Metric::total(total);
        let contrast = Contrast::of(&metric, &runs(100.0), &runs(after), CONFIDENCE).unwrap();
        let verdict = verdict(&metric, &contrast, Some(0.02));
        let condition = ConditionDiff {
            condition: "healthy".into(),
            confidence: CONFIDENCE,
            unfinished_before: 0,
            metrics: vec![MetricDiff { contrast, verdict, gated: true }],
            unmeasured: Vec::new(),
            failures: Vec::new(),
        };
        let fast = error.map(|error| FastRuns { runs: 6, exact_runs: 0, error });
        let diff = Diff::new(vec![condition], vec![1, 2, 3], 0.02, fast);
        (diff.conditions[0].metrics[0].verdict, diff.passed)
    }

    #[test]
    fn a_time_within_the_error_of_fast_is_not_significant() {
        use DiffVerdict::*;
        assert_eq!(judged(Total::Tail, 104.0, None), (Regression, false));
        assert_eq!(judged(Total::Tail, 104.0, Some(0.05)), (WithinError, true));
        assert_eq!(judged(Total::Tail, 96.0, Some(0.05)), (WithinError, true));
        assert_eq!(judged(Total::Tail, 100.0, Some(0.05)), (Same, true));
        assert_eq!(judged(Total::Tail, 106.0, Some(0.05)), (Regression, false));
        assert_eq!(judged(Total::Drops, 104.0, Some(0.05)), (Regression, false));
    }
}
