//! The change gate: whether one scenario is worse than another, beyond the noise of seeds.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::FORMAT;
use super::contrast::{Contrast, headlines};
use super::trial::{Abort, Runner, check_runs, seeds};
use crate::analysis::statistics::CONFIDENCE;
use crate::results::RunSummary;
use crate::results::metrics::{Metric, MetricUnit, Total};
use crate::topology::Topology;
use crate::{Error, Scenario, Simulation};

#[derive(Debug)]
pub(crate) struct Options<'a> {
    pub seeds: u64,
    /// The share by which a metric may get worse.
    pub tolerance: f64,
    pub uplink_failures: bool,
    /// To gate on beside the usual ones.
    pub metrics: &'a [String],
    /// Not to gate on.
    pub accepted: &'a [String],
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub format: u32,
    pub passed: bool,
    pub seeds: Vec<u64>,
    pub tolerance: f64,
    pub conditions: Vec<Outcome>,
}

/// The two sides with nothing failed, or with one link down.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub condition: String,
    /// Of each difference's interval. It is raised so that those of the healthy fabric hold together
    /// at 95%, and so do those of all the failures.
    pub confidence: f64,
    /// Seeds on which the first side did not finish, and which `metrics` leave out.
    pub unfinished_before: usize,
    pub metrics: Vec<Row>,
    /// Runs of the second side that did not finish, and its expectations that failed.
    pub failures: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub contrast: Contrast,
    pub verdict: DiffVerdict,
    /// Whether the tolerance applies to it.
    pub gated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DiffVerdict {
    Regression,
    /// Beyond the noise, but within the tolerance or not gated on.
    Worse,
    /// Its mean is past the tolerance, but there are too few seeds to tell that from noise.
    Inconclusive,
    WithinNoise,
    Same,
    Better,
}

impl Outcome {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
            && self.metrics.iter().all(|row| row.verdict != DiffVerdict::Regression)
    }
}

pub(crate) fn diff(
    runner: &Runner,
    [a, b]: [&Scenario; 2],
    options: &Options,
) -> Result<Diff, Abort> {
    [a, b].into_iter().try_for_each(|side| Simulation::new(side).map(drop))?;
    check_alike(a, b)?;
    let mut metrics = headlines(&b.document);
    let extra = options
        .metrics
        .iter()
        .map(|text| Metric::parse(text, &a.document).and(Metric::parse(text, &b.document)));
    let extra = extra.collect::<Result<Vec<_>, _>>().map_err(|error| error.under("--metric"))?;
    metrics.retain(|metric| !extra.contains(metric));
    metrics.extend(extra.clone());
    let accepted = options
        .accepted
        .iter()
        .map(|text| Metric::parse(text, &b.document))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| error.under("--accept"))?;
    let links = if options.uplink_failures { uplinks(a, b)? } else { Vec::new() };
    let seeds = seeds(a, 0, options.seeds);
    let conditions = links.len() + 1;
    check_runs(2 * options.seeds * conditions as u64, "use fewer seeds, or a smaller fabric")?;
    runner.plan(2 * seeds.len() * conditions);

    let is_gated = |metric: &Metric| {
        !accepted.contains(metric)
            && (extra.contains(metric) || *metric != Metric::total(Total::PeakQueue))
    };
    let gated = metrics.iter().filter(|metric| is_gated(metric)).count().max(1);
    let mut outcomes = Vec::new();
    for link in [None].into_iter().chain(links.iter().map(Some)) {
        let sides = [a, b].into_iter().enumerate().map(|(side, scenario)| match link {
            Some((_, faults)) => {
                scenario.with(&format!("faults.{}", scenario.document.faults.len()), &faults[side])
            }
            None => Ok(scenario.clone()),
        });
        let trials = runner.trials(&sides.collect::<Result<Vec<_>, _>>()?, &seeds)?;
        let confidence =
            1.0 - (1.0 - CONFIDENCE) / (gated * link.map_or(1, |_| links.len())) as f64;
        // The times of an unfinished run are only lower bounds, which any finished run could exceed.
        let finished = trials[0].iter().zip(&trials[1]).filter(|(a, _)| a.is_complete());
        let (before, after): (Vec<_>, Vec<_>) =
            finished.map(|(a, b)| (a.clone(), b.clone())).unzip();
        let row = |metric: &Metric| {
            let contrast = Contrast::of(metric, &before, &after, confidence)?;
            Some(Row {
                verdict: judge(metric, &contrast, is_gated(metric).then_some(options.tolerance)),
                gated: is_gated(metric),
                contrast,
            })
        };
        outcomes.push(Outcome {
            condition: link.map_or("healthy".into(), |(name, _)| format!("{name} down")),
            confidence,
            unfinished_before: seeds.len() - before.len(),
            metrics: metrics.iter().filter_map(row).collect(),
            failures: failures(&trials[0], &trials[1], &seeds, link.is_some()),
        });
    }
    Ok(Diff {
        format: FORMAT,
        passed: outcomes.iter().all(Outcome::passed),
        seeds,
        tolerance: options.tolerance,
        conditions: outcomes,
    })
}

/// Tails of different workloads say nothing of each other.
fn check_alike(a: &Scenario, b: &Scenario) -> Result<(), Error> {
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

/// `tolerance` is there for a metric that is gated on.
fn judge(metric: &Metric, contrast: &Contrast, tolerance: Option<f64>) -> DiffVerdict {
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

/// With a link down, what fails on the first side too is the link's doing and not the change's.
fn failures(
    before: &[RunSummary],
    after: &[RunSummary],
    seeds: &[u64],
    degraded: bool,
) -> Vec<String> {
    let mut failures = indexmap::IndexMap::<String, (u64, usize, String)>::new();
    for ((a, b), &seed) in before.iter().zip(after).zip(seeds) {
        let unfinished = (!b.is_complete() && (!degraded || a.is_complete()))
            .then_some(("status == complete", "incomplete"));
        let is_new = |(text, _): &(&str, &str)| {
            !degraded || a.failed_expectations().all(|(other, _)| other != *text)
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
    let of = |scenario: &Scenario| -> Result<indexmap::IndexMap<_, _>, Error> {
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
    let first = of(a)?;
    let second = of(b)?;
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
