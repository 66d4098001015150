//! The envelope: at what intensity queues build, and marks, pauses and drops begin.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::FORMAT;
use super::axis::{Axis, Unit, rounded, spaced};
use super::contrast::tail;
use super::trial::{Abort, Runner, check_runs, seeds};
use crate::analysis::statistics::Estimate;
use crate::results::RunSummary;
use crate::results::metrics::{MARK_TO_PAUSE, Metric, OnsetMetric, Total, WorkloadMetric};
use crate::scenario::values::keywords;
use crate::scenario::workload::Workload;
use crate::scenario::{json, suggest};
use crate::topology::Topology;
use crate::units::Bytes;
use crate::{Error, Scenario, Simulation};

/// Refinement ends when an onset is known to this share.
const PRECISION: f64 = 0.01;
const MOST_HALVINGS: usize = 24;
/// A size is followed under its usual range, down to about this.
const SMALLEST_BYTES: f64 = 1024.0;
/// The first that a workload has is raised, unless the user chooses.
const INTENSITIES: [Intensity; 3] = [Intensity::Load, Intensity::FanIn, Intensity::Size];

keywords! {
    /// What a ramp raises.
    Intensity { Load = "load", FanIn = "fan_in", Size = "size" }
}

#[derive(Debug)]
pub(crate) struct Options<'a> {
    pub workload: Option<&'a str>,
    pub by: Option<Intensity>,
    /// Leave the other workloads out.
    pub alone: bool,
    /// In place of an intensity and its usual range.
    pub axis: Option<Axis>,
    pub seeds: u64,
    /// A queue has built once it is deeper than this.
    pub queue: Bytes,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ramp {
    pub format: u32,
    pub key: String,
    /// Whose goodput and tail the curve has.
    pub workload: String,
    pub seeds: Vec<u64>,
    pub runs: usize,
    pub onsets: IndexMap<String, Onset>,
    pub margins: Vec<Margin>,
    /// At each seed's onset of PFC. It is negative if the pause came first, and absent without marks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark_to_pause_us: Option<Estimate>,
    pub curve: Vec<Level>,
    pub unit: Unit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_onsets: Option<MeasuredOnsets>,
}

/// The least intensity at which something happens, in bytes, microseconds or as a plain number.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Onset {
    /// `null` for a seed on which it is not reached.
    pub by_seed: Vec<Option<f64>>,
    /// `reached`, `not_reached`, `on_some_seeds`, or `from_the_start` if it lies at or under the range.
    pub status: String,
    /// Over the seeds that reached it.
    #[serde(flatten)]
    pub spread: Option<Spread>,
}

pub(crate) type MeasuredOnsets = IndexMap<String, MeasuredOnset>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MeasuredOnset {
    /// `reached`, `not_reached`, `from_the_start`, or `unknown` if no counter could tell.
    pub status: String,
    /// The least intensity at which most repeats showed it, and the greatest under that at which they did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_at: Option<f64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The later onset over the earlier, on the seeds that reached both within the range.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Margin {
    pub from: String,
    pub to: String,
    pub ratio: Spread,
    pub difference: Spread,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Level {
    pub value: String,
    pub intensity: f64,
    pub unfinished: usize,
    pub metrics: IndexMap<String, Estimate>,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Some(Self {
            mean: Estimate::of(values.clone())?.mean,
            min: values.clone().reduce(f64::min)?,
            max: values.reduce(f64::max)?,
        })
    }
}

/// The runs so far, by seed and then by intensity, whose bits sort as it does.
type Runs = Vec<BTreeMap<u64, RunSummary>>;

/// Also returns the scenario whose key was raised.
pub(crate) fn ramp(
    runner: &Runner,
    scenario: &Scenario,
    options: &Options,
) -> Result<(Ramp, Scenario), Abort> {
    let workload = subject(scenario, options)?;
    let only = format!("[{}]", json(workload));
    let scenario = &if options.alone {
        scenario.with_all([("workloads", only.as_str()), ("expect", "[]")])?
    } else {
        scenario.clone()
    };
    let (key, unit, ladder) = match &options.axis {
        Some(axis) => given_ladder(axis)?,
        None => usual_ladder(scenario, workload, options.by)?,
    };
    // A size sweep would outgrow the smaller steps, and its largest size is what counts.
    let sweeps = workload.as_collective().is_some_and(|(_, spec)| spec.min_size.is_some())
        && key.ends_with(".size");
    let unset = ["min_size", "size_factor"]
        .map(|key| format!("workloads.{}.{key}", workload.common().name));
    let scenario =
        &scenario.with_all(unset.iter().filter(|_| sweeps).map(|key| (key.as_str(), "null")))?;
    let at = |intensity: f64| scenario.with(&key, &unit.write(intensity));
    Simulation::new(&at(ladder[ladder.len() - 1])?)?;
    check_runs(
        options.seeds * (ladder.len() + 4 * MOST_HALVINGS) as u64,
        "use fewer seeds or points",
    )?;
    let seeds = seeds(scenario, 0, options.seeds);
    let tests = [
        ("queueing", Total::PeakQueue, options.queue.get() as f64),
        ("marking", Total::EcnMarks, 0.0),
        ("pfc", Total::PauseFrames, 0.0),
        ("loss", Total::Drops, 0.0),
    ];

    let goes_lower = options.axis.is_none() && unit == Unit::Bytes;
    let mut runs: Runs = vec![BTreeMap::new(); seeds.len()];
    let mut wanted: IndexSet<(usize, u64)> = (0..seeds.len())
        .flat_map(|seed| ladder.iter().map(move |step| (seed, step.to_bits())))
        .collect();
    for _ in 0..=MOST_HALVINGS {
        let batch = Vec::from_iter(wanted.drain(..));
        runner.plan(batch.len());
        let trials = runner
            .map(&batch, |&(seed, bits)| runner.trial(&at(f64::from_bits(bits))?, seeds[seed]))?;
        batch
            .into_iter()
            .zip(trials)
            .for_each(|((seed, bits), trial)| _ = runs[seed].insert(bits, trial));
        for (seed, (_, total, level)) in
            (0..seeds.len()).flat_map(|seed| tests.map(|test| (seed, test)))
        {
            let Some((low, high)) = bracket(&runs[seed], total, level) else { continue };
            if low.is_none() && goes_lower && high > SMALLEST_BYTES {
                wanted.insert((seed, (high / 4.0).ceil().to_bits()));
            } else if let Some(low) = low {
                wanted.extend(between(&unit, low, high).map(|middle| (seed, middle.to_bits())));
            }
        }
    }

    let onsets: IndexMap<_, _> = tests
        .iter()
        .map(|&(name, total, level)| (name.into(), onset(&runs, total, level)))
        .collect();
    let at_pfc = runs
        .iter()
        .zip(&onsets["pfc"].by_seed)
        .filter_map(|(runs, onset)| mark_to_pause(&runs[&(*onset)?.to_bits()]));
    let level = |&intensity: &f64| {
        level(
            workload,
            unit.write(intensity),
            intensity,
            &Vec::from_iter(runs.iter().map(|runs| &runs[&intensity.to_bits()])),
        )
    };
    Ok((
        Ramp {
            format: FORMAT,
            workload: workload.common().name.into(),
            runs: runs.iter().map(BTreeMap::len).sum(),
            margins: tests
                .windows(2)
                .filter_map(|pair| margin(&onsets, pair[0].0, pair[1].0))
                .collect(),
            mark_to_pause_us: Estimate::of(at_pfc),
            curve: ladder.iter().map(level).collect(),
            key,
            seeds,
            onsets,
            unit,
            measured_onsets: None,
        },
        scenario.clone(),
    ))
}

/// What to try next, unless the two are as near as is wanted or as the unit allows.
pub(super) fn between(unit: &Unit, low: f64, high: f64) -> Option<f64> {
    let (middle, _) = Unit::read(&unit.write(rounded((low + high) / 2.0, 4)))?;
    (high - low > PRECISION * high && low < middle && middle < high).then_some(middle)
}

/// The first intensity at which `total` is over `level`, and the one tried before it.
fn bracket(
    runs: &BTreeMap<u64, RunSummary>,
    total: Total,
    level: f64,
) -> Option<(Option<f64>, f64)> {
    let (&high, _) = runs.iter().find(|(_, trial)| trial.total(total) > level)?;
    Some((
        runs.range(..high).next_back().map(|(&low, _)| f64::from_bits(low)),
        f64::from_bits(high),
    ))
}

fn onset(runs: &Runs, total: Total, level: f64) -> Onset {
    let brackets: Vec<_> = runs.iter().map(|runs| bracket(runs, total, level)).collect();
    let status = match brackets.iter().flatten().count() {
        0 => "not_reached",
        reached if reached < runs.len() => "on_some_seeds",
        _ if brackets.iter().flatten().all(|(low, _)| low.is_none()) => "from_the_start",
        _ => "reached",
    };
    let by_seed: Vec<_> = brackets.into_iter().map(|bracket| Some(bracket?.1)).collect();
    Onset { spread: Spread::of(by_seed.iter().flatten().copied()), by_seed, status: status.into() }
}

fn margin(onsets: &IndexMap<String, Onset>, from: &str, to: &str) -> Option<Margin> {
    let pairs =
        onsets[from].by_seed.iter().zip(&onsets[to].by_seed).filter_map(|(a, b)| a.zip(*b)).filter(
            |(a, _)| {
                *a > 0.0 && [from, to].iter().all(|name| onsets[*name].status != "from_the_start")
            },
        );
    Some(Margin {
        from: from.into(),
        to: to.into(),
        ratio: Spread::of(pairs.clone().map(|(a, b)| b / a))?,
        difference: Spread::of(pairs.map(|(a, b)| b - a))?,
    })
}

fn mark_to_pause(trial: &RunSummary) -> Option<f64> {
    Some(rounded(trial.onset(OnsetMetric::FirstPause)? - trial.onset(OnsetMetric::FirstMark)?, 9))
}

fn level(workload: &Workload, value: String, intensity: f64, trials: &[&RunSummary]) -> Level {
    let of_workload = [
        (
            WorkloadMetric::Goodput.key(),
            Metric::workload(workload.common().name, WorkloadMetric::Goodput),
        ),
        (Total::Tail.key(), tail(workload)),
    ];
    let totals =
        [Total::PeakQueue, Total::EcnMarks, Total::PauseFrames, Total::PausedShare, Total::Drops]
            .map(|total| (total.key(), Metric::total(total)));
    let estimates = of_workload.into_iter().chain(totals).map(|(name, metric)| {
        (name, Estimate::of(trials.iter().filter_map(|trial| trial.get(&metric))))
    });
    let estimates = estimates.chain([(
        MARK_TO_PAUSE.key,
        Estimate::of(trials.iter().filter_map(|trial| mark_to_pause(trial))),
    )]);
    let unfinished = trials.iter().filter(|trial| !trial.is_complete()).count();
    Level {
        value,
        intensity,
        unfinished,
        metrics: estimates.filter_map(|(name, estimate)| Some((name.into(), estimate?))).collect(),
    }
}

/// The one that is named, or else the first that has what is to be raised.
fn subject<'a>(scenario: &'a Scenario, options: &Options) -> Result<&'a Workload, Error> {
    let workloads = &scenario.document.workloads;
    let is_named = |workload: &&Workload, name: &str| {
        workload.common().name.to_lowercase() == name.to_lowercase()
    };
    if let Some(name) = options.workload {
        let names = Vec::from_iter(workloads.iter().map(|workload| workload.common().name));
        return workloads.iter().find(|workload| is_named(workload, name)).ok_or_else(|| {
            Error::new("--workload", format!("nothing is named `{name}`"), suggest(name, &names))
        });
    }
    let varied = options.axis.as_ref().and_then(|axis| {
        workloads
            .iter()
            .find(|workload| axis.key.split('.').take(2).any(|part| is_named(workload, part)))
    });
    let wanted = options.by.map_or(INTENSITIES.into(), |by| vec![by]);
    let raisable = || {
        wanted.iter().find_map(|by| {
            workloads.iter().find(|workload| json(workload).get(by.to_string()).is_some())
        })
    };
    Ok(varied.or_else(raisable).unwrap_or(&workloads[0]))
}

type Ladder = (String, Unit, Vec<f64>);

fn given_ladder(axis: &Axis) -> Result<Ladder, Error> {
    let refuse = || {
        Error::new(
            "--vary",
            format!("a ramp needs two or more numbers of one unit for `{}`", axis.key),
            "write it like incast.size=10KB..10MB:8:log",
        )
    };
    let read: Vec<_> = axis
        .values
        .iter()
        .map(|value| Unit::read(value).ok_or_else(refuse))
        .collect::<Result<_, _>>()?;
    let unit = read
        .iter()
        .try_fold(read[0].1.clone(), |unit, (_, next)| unit.shared(next.clone()))
        .filter(|_| read.len() > 1);
    let mut numbers: Vec<f64> = read.iter().map(|(number, _)| *number).collect();
    numbers.sort_by(f64::total_cmp);
    numbers.dedup();
    Ok((axis.key.clone(), unit.ok_or_else(refuse)?, numbers))
}

fn usual_ladder(
    scenario: &Scenario,
    workload: &Workload,
    by: Option<Intensity>,
) -> Result<Ladder, Error> {
    let keys = json(workload);
    let name = workload.common().name;
    let mut possible = INTENSITIES.into_iter().filter(|each| keys.get(each.to_string()).is_some());
    let by = possible.find(|&each| by.is_none_or(|by| by == each)).ok_or_else(|| {
        let cause = format!(
            "`{name}` has no {} to raise",
            by.map_or("load, fan_in or size".into(), |by| by.to_string())
        );
        Error::new(
            "",
            cause,
            format!("name a key and its range, as in --vary {name}.KEY=1MB..64MB:7:log"),
        )
    })?;
    let (unit, mut numbers) = match by {
        Intensity::Load => {
            (Unit::Percent, [0.05].into_iter().chain(spaced(0.125, 1.0, 8, false)).collect())
        }
        Intensity::FanIn => (
            Unit::Count,
            spaced(1.0, most_senders(scenario, workload)?, 9, true)
                .into_iter()
                .map(f64::round)
                .collect(),
        ),
        Intensity::Size => {
            let size = keys["size"].as_str().and_then(Unit::read).map_or(1.0, |(size, _)| size);
            (
                Unit::Bytes,
                Vec::from_iter((-7..=2).map(|doublings| (size * 2f64.powi(doublings)).ceil())),
            )
        }
    };
    numbers.dedup();
    Ok((format!("workloads.{name}.{by}"), unit, numbers))
}

fn most_senders(scenario: &Scenario, workload: &Workload) -> Result<f64, Error> {
    Simulation::new(scenario)?;
    let topology = Topology::build(&scenario.document.topology)?;
    let (senders, receivers) = match workload {
        Workload::Incast(spec) => (&spec.senders, &spec.receiver),
        Workload::ManyToMany(spec) => (&spec.senders, &spec.receivers),
        Workload::Probe(spec) => (&spec.senders, &spec.receivers),
        _ => return Ok(1.0),
    };
    let senders = IndexSet::<_>::from_iter(topology.select_gpus(senders)?);
    let skips_itself = matches!(workload, Workload::ManyToMany(_))
        && topology.select_gpus(receivers)?.iter().any(|gpu| senders.contains(gpu));
    Ok((senders.len() - usize::from(skips_itself)) as f64)
}
