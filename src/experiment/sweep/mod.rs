//! What-ifs: a scenario at every point of a grid, or at a sample of them, over paired seeds.

mod summary;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use indexmap::IndexMap;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use summary::{Point, Sweep};

use super::FORMAT;
use super::axis::{Axis, same};
use super::forecast::Forecast;
use super::trial::{Abort, OnRunEnd, Runner, check_runs, seeds};
use crate::results::RunSummary;
use crate::scenario::json;
use crate::topology::hash::{self, Purpose};
use crate::{Error, Scenario, Simulation};

/// All that decides a sweep's runs. A folder is resumed only under an equal one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub format: u32,
    /// Resolved.
    pub scenario: Value,
    pub axes: Vec<Axis>,
    /// A checksum of each file that is one of the values.
    pub files: BTreeMap<String, u32>,
    pub seeds: Vec<u64>,
    /// Each as an index into every axis.
    pub points: Vec<Vec<usize>>,
}

/// One run, as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub point: usize,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<RunSummary>,
    /// Why there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Plan {
    pub fn new(
        scenario: &Scenario,
        axes: Vec<Axis>,
        sample: Option<u64>,
        seed_count: u64,
    ) -> Result<Self, Error> {
        let all = axes.iter().fold(1u64, |all, axis| all.saturating_mul(axis.values.len() as u64));
        let count = sample.map_or(all, |sample| sample.min(all));
        check_runs(count.saturating_mul(seed_count), "use fewer values or seeds, or --sample N")?;
        let sizes = Vec::from_iter(axes.iter().map(|axis| axis.values.len()));
        let points = match count == all {
            true => (0..all as usize).map(|index| point_at(index, &sizes)).collect(),
            false => latin_sample(
                &sizes,
                count as usize,
                &mut hash::stream(scenario.document.seed.0, Purpose::Search, 0),
            ),
        };
        let checksum = |key: &str, file: &String| {
            let document = json(&scenario.with(key, file).ok()?.document);
            let part = if key.eq_ignore_ascii_case("topology") {
                &document["topology"]
            } else {
                &document
            };
            Some((file.clone(), crc32fast::hash(part.to_string().as_bytes())))
        };
        let files = axes
            .iter()
            .flat_map(|axis| axis.values.iter().map(|value| (&axis.key, value)))
            .filter(|(key, value)| key.eq_ignore_ascii_case("topology") || value.ends_with(".json"))
            .filter_map(|(key, file)| checksum(key, file))
            .collect();
        let plan = Self {
            format: FORMAT,
            scenario: json(&scenario.document),
            axes,
            files,
            seeds: seeds(scenario, 0, seed_count),
            points,
        };
        plan.check(scenario).map(|()| plan)
    }

    /// A point that cannot run is only recorded. If none can, it is the command that is wrong.
    fn check(&self, scenario: &Scenario) -> Result<(), Error> {
        let mut tries = (0..self.points.len()).map(|point| {
            self.scenario_at(scenario, point)
                .and_then(|scenario| Simulation::new(&scenario))
                .map(drop)
        });
        let first = tries.next().unwrap_or(Ok(()));
        // A key that does not exist is wrong at every point alike.
        let is_typo = |error: &Error| {
            error.is_unknown_key()
                && self
                    .axes
                    .iter()
                    .all(|axis| axis.values.iter().all(|value| !value.starts_with(['{', '['])))
        };
        match first {
            Err(error) if is_typo(&error) || tries.all(|tried| tried.is_err()) => Err(error),
            _ => Ok(()),
        }
    }

    pub fn settings(&self, point: usize) -> impl Iterator<Item = (&str, &str)> {
        self.axes
            .iter()
            .zip(&self.points[point])
            .map(|(axis, &index)| (axis.key.as_str(), axis.values[index].as_str()))
    }

    /// The scenario's own value of each key that has one, spelt as the axis spells it.
    pub fn current(&self, scenario: &Scenario) -> IndexMap<String, String> {
        let own = |axis: &Axis| {
            let own = scenario.value_of(&axis.key)?;
            Some((
                axis.key.clone(),
                axis.values.iter().find(|value| same(value, &own)).unwrap_or(&own).clone(),
            ))
        };
        self.axes.iter().filter_map(own).collect()
    }

    /// Of the point in the middle, which stands for all.
    pub fn forecast(&self, scenario: &Scenario) -> Option<Forecast> {
        Some(
            Simulation::new(&self.scenario_at(scenario, self.points.len() / 2).ok()?)
                .ok()?
                .forecast(),
        )
    }

    fn scenario_at(&self, scenario: &Scenario, point: usize) -> Result<Scenario, Error> {
        scenario.with_all(self.settings(point))
    }

    /// Both are read again, so that keys which a later release adds make no difference.
    pub fn has_scenario_of(&self, other: &Self) -> bool {
        let read = |plan: &Self| {
            Scenario::from_value("plan", &plan.scenario).ok().map(|scenario| scenario.to_json())
        };
        self.scenario == other.scenario || read(self).is_some_and(|own| Some(own) == read(other))
    }

    pub fn has(&self, record: &Record) -> bool {
        record.point < self.points.len()
            && record.seed.wrapping_sub(self.seeds[0]) < self.seeds.len() as u64
    }

    pub fn runs(&self) -> usize {
        self.points.len() * self.seeds.len()
    }

    /// Runs are numbered point by point.
    pub fn number(&self, record: &Record) -> usize {
        record.point * self.seeds.len() + record.seed.wrapping_sub(self.seeds[0]) as usize
    }

    /// Whether a stored plan can be indexed as a new one can.
    pub fn is_sound(&self) -> bool {
        let fits = |point: &Vec<usize>| {
            point.len() == self.axes.len()
                && self.axes.iter().zip(point).all(|(axis, &index)| index < axis.values.len())
        };
        !self.seeds.is_empty() && self.points.iter().all(fits)
    }

    /// Makes the runs of these numbers.
    pub fn run(
        &self,
        runner: &Runner,
        scenario: &Scenario,
        numbers: &[usize],
        keep: OnRunEnd<Record>,
    ) -> Result<Vec<Record>, Abort> {
        runner.plan(numbers.len());
        runner.map(numbers, |&number| {
            let point = number / self.seeds.len();
            let seed = self.seeds[number % self.seeds.len()];
            let tried = catch_unwind(AssertUnwindSafe(|| {
                runner.trial(&self.scenario_at(scenario, point)?, seed)
            }));
            let (result, error) = match tried {
                Ok(Ok(trial)) => (Some(trial), None),
                Ok(Err(Abort::Interrupted)) => return Err(Abort::Interrupted),
                Ok(Err(Abort::Refused(error))) => (None, Some(error.without_place())),
                Err(_) => (None, Some("the simulator failed; this is a fault in rocelab".into())),
            };
            (runner.progress)(error.is_some().into(), 0);
            let record = Record { point, seed, result, error };
            keep(number, &record)?;
            Ok(record)
        })
    }
}

/// The last axis runs fastest.
pub(super) fn point_at(mut index: usize, sizes: &[usize]) -> Vec<usize> {
    let mut point = vec![0; sizes.len()];
    for (place, size) in point.iter_mut().zip(sizes).rev() {
        (*place, index) = (index % size, index / size);
    }
    point
}

/// Different points, in which each axis has its values about equally often. There must be so many.
pub(super) fn latin_sample(
    sizes: &[usize],
    count: usize,
    random: &mut hash::Random,
) -> Vec<Vec<usize>> {
    let mut points = indexmap::IndexSet::new();
    while points.len() < count {
        let mut column = |&size: &usize| {
            let mut column: Vec<usize> =
                (0..count).map(|row| (row * size + random.random_range(0..size)) / count).collect();
            column.shuffle(random);
            column
        };
        let columns: Vec<_> = sizes.iter().map(&mut column).collect();
        points
            .extend((0..count).map(|row| Vec::from_iter(columns.iter().map(|column| column[row]))));
    }
    points.truncate(count);
    points.sort_unstable();
    points.into_iter().collect()
}
