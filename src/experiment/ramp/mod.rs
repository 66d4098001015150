//! `ramp`: the intensities at which queues build, and at which marks, pauses and drops begin.

mod ladder;
mod onsets;
mod outcome;

use indexmap::IndexMap;
pub(crate) use ladder::{Intensity, Options};
use ladder::{Ladder, default_ladder, given_ladder, ramped_workload};
pub(super) use onsets::next_bisection;
use onsets::{MAX_BISECTIONS, SeedRuns, bisect, criteria, margin};
pub(crate) use outcome::*;

use super::Abort;
use super::FORMAT;
use super::axis::SettingUnit;
use super::contrast::tail_metric;
use super::trial::{Runner, check_run_limit, seeds};
use crate::analysis::statistics::Estimate;
use crate::results::metrics::{MARK_TO_PAUSE, Metric, OnsetMetric, Total, WorkloadMetric};
use crate::results::{FastRuns, RunSummary};
use crate::scenario::json;
use crate::scenario::workload::Workload;
use crate::units::number::significant;
use crate::{Error, Scenario, Simulation};

/// Returns the ramp, and the scenario whose setting was raised.
pub(crate) fn ramp(
    runner: &Runner,
    scenario: &Scenario,
    options: &Options,
) -> Result<(Ramp, Scenario), Abort> {
    let workload = ramped_workload(scenario, options)?;
    let (scenario, ladder) = prepare(scenario, workload, options)?;
    let criteria = criteria(options.queue);
    let max_runs_per_seed = ladder.steps.len() + criteria.len() * MAX_BISECTIONS;
    check_run_limit(options.seeds * max_runs_per_seed as u64, "use fewer seeds or points")?;
    let seeds = seeds(&scenario, 0, options.seeds);
    let extends_down = options.axis.is_none() && ladder.unit == SettingUnit::Bytes;
    announce(runner, &scenario, &ladder, seeds.len())?;
    let runs = bisect(runner, &scenario, &ladder, &seeds, &criteria, extends_down)?;

    let onsets: IndexMap<_, _> =
        criteria.iter().map(|criterion| (criterion.name.into(), criterion.onset(&runs))).collect();
    let at_pfc_onset = runs
        .iter()
        .zip(&onsets["pfc"].by_seed)
        .filter_map(|(runs, onset)| mark_to_pause(&runs[&(*onset)?.to_bits()]));
    let ramp = Ramp {
        format: FORMAT,
        workload: workload.common().name.into(),
        runs: runs.iter().map(SeedRuns::len).sum(),
        margins: criteria
            .windows(2)
            .filter_map(|pair| margin(&onsets, pair[0].name, pair[1].name))
            .collect(),
        mark_to_pause_us: Estimate::of(at_pfc_onset),
        curve: ladder
            .steps
            .iter()
            .map(|&step| level(workload, &ladder.unit, step, &runs))
            .collect(),
        key: ladder.key,
        seeds,
        onsets,
        unit: ladder.unit,
        measured_onsets: None,
        fast: FastRuns::of(runs.iter().flat_map(SeedRuns::values).map(RunSummary::as_json)),
    };
    Ok((ramp, scenario))
}

/// The scenario to run and its ladder, whose top step is checked by building it.
fn prepare(
    scenario: &Scenario,
    workload: &Workload,
    options: &Options,
) -> Result<(Scenario, Ladder), Error> {
    let scenario = if options.alone {
        let workloads = format!("[{}]", json(workload));
        scenario.with_all([("workloads", workloads.as_str()), ("expect", "[]")])?
    } else {
        scenario.clone()
    };
    let ladder = match &options.axis {
        Some(axis) => given_ladder(axis)?,
        None => default_ladder(&scenario, workload, options.by)?,
    };
    // A collective's `min_size` would be over the lower steps, and only its largest size counts.
    let sweeps_sizes = workload.as_collective().is_some_and(|(_, spec)| spec.min_size.is_some())
        && ladder.key.ends_with(".size");
    let unset = ["min_size", "size_factor"]
        .map(|key| format!("workloads.{}.{key}", workload.common().name));
    let scenario = scenario
        .with_all(unset.iter().filter(|_| sweeps_sizes).map(|key| (key.as_str(), "null")))?;
    Simulation::new(&ladder.scenario_at(&scenario, ladder.steps[ladder.steps.len() - 1])?)?;
    Ok((scenario, ladder))
}

/// Gives the estimate. Bisection is taken to make as many runs again as the ladder, and like them.
fn announce(
    runner: &Runner,
    scenario: &Scenario,
    ladder: &Ladder,
    seeds: usize,
) -> Result<(), Abort> {
    let kinds = runner.map(&ladder.steps, |&step| {
        Ok((Simulation::new(&ladder.scenario_at(scenario, step)?)?.forecast(), 2 * seeds))
    })?;
    runner.announce(&kinds);
    Ok(())
}

fn mark_to_pause(run: &RunSummary) -> Option<f64> {
    Some(significant(run.onset(OnsetMetric::Pause)? - run.onset(OnsetMetric::EcnMark)?, 9))
}

/// The curve's metrics at one step of the ladder.
fn level(workload: &Workload, unit: &SettingUnit, intensity: f64, runs: &[SeedRuns]) -> Level {
    let runs = || runs.iter().map(|runs| &runs[&intensity.to_bits()]);
    let goodput = WorkloadMetric::Goodput;
    let of_workload = [
        (goodput.key(), Metric::workload(workload.common().name, goodput)),
        (Total::Tail.key(), tail_metric(workload)),
    ];
    let totals =
        [Total::PeakQueue, Total::EcnMarks, Total::PauseFrames, Total::PausedShare, Total::Drops]
            .map(|total| (total.key(), Metric::total(total)));
    let estimates = of_workload
        .into_iter()
        .chain(totals)
        .map(|(name, metric)| (name, Estimate::of(runs().filter_map(|run| run.get(&metric)))))
        .chain([(MARK_TO_PAUSE.key, Estimate::of(runs().filter_map(mark_to_pause)))]);
    Level {
        value: unit.write(intensity),
        intensity,
        unfinished: runs().filter(|run| !run.is_complete()).count(),
        metrics: estimates.filter_map(|(name, estimate)| Some((name.into(), estimate?))).collect(),
    }
}
