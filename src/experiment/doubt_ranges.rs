//! `run --doubts`: how far one run's headline metrics move over the doubts that matter.

use indexmap::IndexMap;
use serde::Serialize;

use super::Abort;
use super::contrast::headline_metrics;
use super::trial::{Runner, costs};
use super::worlds::{SHARE_CHANGE, Screening, TIME_CHANGE};
use crate::analysis::doubts::{Doubt, World};
use crate::results::RunSummary;
use crate::results::metrics::{Metric, MetricUnit, Total, WorkloadMetric};
use crate::{Scenario, Simulation};

/// What `--doubts` adds to a run's result.
#[derive(Debug, Serialize)]
pub(crate) struct DoubtRanges {
    pub doubts: Vec<Doubt>,
    /// The run in each world, on the scenario's seed. Its own world is first.
    pub worlds: Vec<WorldRun>,
    pub ranges: Vec<MetricRange>,
}

#[derive(Debug, Serialize)]
pub(crate) struct WorldRun {
    pub world: World,
    pub complete: bool,
    pub metrics: IndexMap<String, f64>,
}

#[derive(Debug, Serialize)]
pub(crate) struct MetricRange {
    pub metric: String,
    /// The value in the scenario's own world.
    pub assumed: f64,
    pub low: f64,
    pub high: f64,
    /// The doubts that move it, the strongest first.
    pub depends_on: Vec<String>,
}

/// `own` is the run of `scenario` as it is.
pub(crate) fn doubt_ranges(
    runner: &Runner,
    scenario: &Scenario,
    own: RunSummary,
) -> Result<DoubtRanges, Abort> {
    let mut screening = Screening::new([scenario]);
    runner.announce(&costs([scenario], screening.least_runs())?);
    screening.screen(runner, scenario)?;
    let doubts = screening.doubts();
    let mut others = screening.worlds().split_off(1);
    // A weaker alternative may move a metric the other way, and so bound its range.
    for doubt in doubts.iter().filter(|doubt| doubt.matters) {
        let alone = |value: &String| World([(doubt.key.clone(), value.clone())].into());
        let weaker = doubt.values[1..].iter().map(alone).filter(|world| !others.contains(world));
        others.extend(Vec::from_iter(weaker));
    }
    let buildable = others.into_iter().filter_map(|world| {
        let changed = world.apply(scenario).ok().filter(|each| Simulation::new(each).is_ok())?;
        Some((world, changed))
    });
    let (others, scenarios): (Vec<_>, Vec<_>) = buildable.unzip();
    runner.add_planned(scenarios.len());
    let runs = runner.run_all(&scenarios, &[scenario.document.seed.0])?.into_iter().flatten();

    let metrics = shown_metrics(scenario);
    let world_run = |(world, run): (World, RunSummary)| WorldRun {
        world,
        complete: run.is_complete(),
        metrics: metrics.iter().filter_map(|it| Some((it.to_string(), run.get(it)?))).collect(),
    };
    let all = [(World::default(), own)].into_iter().chain(others.into_iter().zip(runs));
    let worlds = Vec::from_iter(all.map(world_run));
    let ranges = metrics.iter().filter_map(|metric| range(metric, &worlds)).collect();
    Ok(DoubtRanges { doubts, worlds, ranges })
}

fn shown_metrics(scenario: &Scenario) -> Vec<Metric> {
    let mut metrics = headline_metrics(&scenario.document);
    metrics.insert(3, Metric::total(Total::BusyPausedShare));
    let workloads = scenario.document.workloads.iter();
    metrics.extend(workloads.map(|it| Metric::workload(it.common().name, WorkloadMetric::Goodput)));
    metrics
}

/// `None` if the own world's run does not have the metric.
fn range(metric: &Metric, worlds: &[WorldRun]) -> Option<MetricRange> {
    let name = metric.to_string();
    let assumed = *worlds[0].metrics.get(&name)?;
    let of_world = |run: &WorldRun| run.metrics.get(&name).copied();
    let values = Vec::from_iter(worlds.iter().filter_map(|run| Some((&run.world, of_world(run)?))));
    // A doubt's effect is its mean over the pairs of worlds that differ in it alone, which evens
    // out some of the noise of one seed. It is counted in least changes that matter.
    let mut effects = IndexMap::<&str, Vec<f64>>::new();
    for (index, &(world, value)) in values.iter().enumerate() {
        for &(earlier, base) in &values[..index] {
            let effect = match metric.unit() {
                MetricUnit::Share => (value - base) / SHARE_CHANGE,
                _ => (value - base) / value.max(base).max(1e-9) / TIME_CHANGE,
            };
            if let Some(key) = world.only_difference(earlier) {
                effects.entry(key).or_default().push(effect.abs());
            }
        }
    }
    let mean = |each: &[f64]| each.iter().sum::<f64>() / each.len() as f64;
    effects.retain(|_, each| mean(each) >= 1.0);
    effects.sort_by(|_, a, _, b| mean(b).total_cmp(&mean(a)));
    let numbers = || values.iter().map(|(_, value)| *value);
    Some(MetricRange {
        assumed,
        low: numbers().fold(assumed, f64::min),
        high: numbers().fold(assumed, f64::max),
        depends_on: effects.into_keys().map(String::from).collect(),
        metric: name,
    })
}
