//! What a ramp raises: the workload, its setting, and the first intensities to run.

use indexmap::IndexSet;

use crate::experiment::axis::{Axis, SettingUnit, spaced};
use crate::scenario::values::keywords;
use crate::scenario::workload::Workload;
use crate::scenario::{json, suggest};
use crate::topology::Topology;
use crate::units::Bytes;
use crate::{Error, Scenario, Simulation};

/// The first of these that a workload has is raised, unless the user chooses.
const INTENSITIES: [Intensity; 3] = [Intensity::Load, Intensity::FanIn, Intensity::Size];

keywords! {
    /// What a ramp raises.
    Intensity { Load = "load", FanIn = "fan_in", Size = "size" }
}

#[derive(Debug)]
pub(crate) struct Options<'a> {
    pub workload: Option<&'a str>,
    pub by: Option<Intensity>,
    /// Whether to leave the other workloads out.
    pub alone: bool,
    /// A key and its values, in place of an intensity and its default range.
    pub axis: Option<Axis>,
    pub seeds: u64,
    /// The depth above which queueing counts as begun.
    pub queue: Bytes,
}

/// The workload that is named, or else the first that has the setting to be raised.
pub(super) fn ramped_workload<'a>(
    scenario: &'a Scenario,
    options: &Options,
) -> Result<&'a Workload, Error> {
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

/// A setting, and the rising intensities at which every seed is run.
pub(super) struct Ladder {
    pub key: String,
    pub unit: SettingUnit,
    pub steps: Vec<f64>,
}

impl Ladder {
    /// The scenario with the setting at `intensity`.
    pub fn scenario_at(&self, scenario: &Scenario, intensity: f64) -> Result<Scenario, Error> {
        scenario.with(&self.key, &self.unit.write(intensity))
    }
}

pub(super) fn given_ladder(axis: &Axis) -> Result<Ladder, Error> {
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
        .map(|value| SettingUnit::read(value).ok_or_else(refuse))
        .collect::<Result<_, _>>()?;
    let unit = read
        .iter()
        .try_fold(read[0].1.clone(), |unit, (_, next)| unit.shared(next.clone()))
        .filter(|_| read.len() > 1);
    let mut steps: Vec<f64> = read.iter().map(|(number, _)| *number).collect();
    steps.sort_by(f64::total_cmp);
    steps.dedup();
    Ok(Ladder { key: axis.key.clone(), unit: unit.ok_or_else(refuse)?, steps })
}

pub(super) fn default_ladder(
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
    let (unit, mut steps) = match by {
        Intensity::Load => {
            (SettingUnit::Percent, [0.05].into_iter().chain(spaced(0.125, 1.0, 8, false)).collect())
        }
        Intensity::FanIn => (
            SettingUnit::Count,
            spaced(1.0, max_fan_in(scenario, workload)?, 9, true)
                .into_iter()
                .map(f64::round)
                .collect(),
        ),
        Intensity::Size => {
            let size =
                keys["size"].as_str().and_then(SettingUnit::read).map_or(1.0, |(size, _)| size);
            (
                SettingUnit::Bytes,
                Vec::from_iter((-7..=2).map(|doublings| (size * 2f64.powi(doublings)).ceil())),
            )
        }
    };
    steps.dedup();
    Ok(Ladder { key: format!("workloads.{name}.{by}"), unit, steps })
}

fn max_fan_in(scenario: &Scenario, workload: &Workload) -> Result<f64, Error> {
    // The simulation is built only so that the scenario's errors come first.
    Simulation::new(scenario)?;
    let topology = Topology::build(&scenario.document.topology)?;
    let (senders, receivers) = match workload {
        Workload::Incast(spec) => (&spec.senders, &spec.receiver),
        Workload::ManyToMany(spec) => (&spec.senders, &spec.receivers),
        Workload::Probe(spec) => (&spec.senders, &spec.receivers),
        _ => return Ok(1.0),
    };
    let senders = IndexSet::<_>::from_iter(topology.select_gpus(senders)?);
    let skips_itself = matches!(workload, Workload::ManyToMany(_) | Workload::Incast(_))
        && topology.select_gpus(receivers)?.iter().any(|gpu| senders.contains(gpu));
    Ok((senders.len() - usize::from(skips_itself)) as f64)
}
