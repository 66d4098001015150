//! The plan of a sweep: its points and seeds, and the making of its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::experiment::Abort;
use crate::experiment::FORMAT;
use crate::experiment::axis::{Axis, same_value};
use crate::experiment::forecast::Forecast;
use crate::experiment::grid::{latin_sample, point_at};
use crate::experiment::trial::{OnRunEnd, Runner, check_run_limit, seeds};
use crate::results::RunSummary;
use crate::scenario::{json, path};
use crate::topology::hash::{self, Purpose};
use crate::{Error, Scenario, Simulation};

/// All that decides a sweep's runs. A folder is resumed only under an equal plan.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SweepPlan {
    pub format: u32,
    /// The resolved scenario.
    pub scenario: Value,
    pub axes: Vec<Axis>,
    /// A checksum of each file that is one of the values.
    pub files: BTreeMap<String, u32>,
    /// The keys that a varied `include` gives, and the scenario itself overrides.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden_keys: BTreeSet<String>,
    pub seeds: Vec<u64>,
    /// Each point is an index into every axis.
    pub points: Vec<Vec<usize>>,
    /// The cost of one run of the middle point, if that can be built. A stored plan has none.
    #[serde(skip)]
    pub forecast: Option<Forecast>,
}

/// One run, as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub point: usize,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<RunSummary>,
    /// Why there is no result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl SweepPlan {
    pub fn new(
        scenario: &Scenario,
        axes: Vec<Axis>,
        sample: Option<u64>,
        seed_count: u64,
    ) -> Result<Self, Error> {
        let grid_size =
            axes.iter().fold(1u64, |size, axis| size.saturating_mul(axis.values.len() as u64));
        let count = sample.map_or(grid_size, |sample| sample.min(grid_size));
        check_run_limit(
            count.saturating_mul(seed_count),
            "use fewer values or seeds, or --sample N",
        )?;
        let sizes = Vec::from_iter(axes.iter().map(|axis| axis.values.len()));
        let points = match count == grid_size {
            true => (0..grid_size as usize).map(|index| point_at(index, &sizes)).collect(),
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
            .filter(|(key, value)| {
                let last = key.rsplit('.').next().unwrap_or_default().to_lowercase();
                ["topology", "flows", "file"].contains(&&*last) || value.ends_with(".json")
            })
            .filter_map(|(key, file)| checksum(key, file))
            .collect();
        let hidden_keys = axes
            .iter()
            .filter(|axis| path::after(&path::dotted(&axis.key), "include").is_some())
            .flat_map(|axis| axis.values.iter().map(|value| scenario.with(&axis.key, value)))
            .flatten()
            .flat_map(|varied| varied.draft().hidden_included_keys())
            .collect();
        let plan = Self {
            format: FORMAT,
            scenario: json(&scenario.document),
            axes,
            files,
            hidden_keys,
            seeds: seeds(scenario, 0, seed_count),
            points,
            forecast: None,
        };
        Ok(Self { forecast: plan.check(scenario)?, ..plan })
    }

    /// Fails if a key is misspelt or no point can be built. Otherwise a point that cannot be built
    /// is only recorded when it is run. The first, middle and last points give the forecast.
    fn check(&self, scenario: &Scenario) -> Result<Option<Forecast>, Error> {
        if let Err(error) = self.scenario_at(scenario, 0)
            && self.is_misspelt_key(&error)
        {
            return Err(error);
        }
        let build = |point| Simulation::new(&self.scenario_at(scenario, point)?);
        let typical = BTreeSet::from([0, self.points.len() / 2, self.points.len() - 1]);
        let costs =
            typical.into_iter().filter_map(|point| Some((build(point).ok()?.forecast(), 1)));
        if let costs @ [_, ..] = &Vec::from_iter(costs)[..] {
            return Ok(Some(Forecast::mean(costs)));
        }
        let others_fail = || (1..self.points.len()).all(|point| build(point).is_err());
        match build(0) {
            Err(error) if self.is_misspelt_key(&error) || others_fail() => Err(error),
            _ => Ok(None),
        }
    }

    /// An unknown key is wrong at every point alike, unless it may be inside one of the values.
    fn is_misspelt_key(&self, error: &Error) -> bool {
        let mut values = self.axes.iter().flat_map(|axis| &axis.values);
        error.is_unknown_key() && !values.any(|value| value.starts_with(['{', '[']))
    }

    /// The key and value of each axis at a point.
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
                axis.values.iter().find(|value| same_value(value, &own)).unwrap_or(&own).clone(),
            ))
        };
        self.axes.iter().filter_map(own).collect()
    }

    fn scenario_at(&self, scenario: &Scenario, point: usize) -> Result<Scenario, Error> {
        scenario.with_all(self.settings(point))
    }

    /// Whether two plans have the same scenario. Both scenarios are parsed again, so that keys
    /// which a later release adds make no difference.
    pub fn has_same_scenario(&self, other: &Self) -> bool {
        let read = |plan: &Self| {
            Scenario::from_value("plan", &plan.scenario).ok().map(|scenario| scenario.to_json())
        };
        self.scenario == other.scenario || read(self).is_some_and(|own| Some(own) == read(other))
    }

    /// Whether the record is of one of the planned runs.
    pub fn contains(&self, record: &RunRecord) -> bool {
        record.point < self.points.len()
            && record.seed.wrapping_sub(self.seeds[0]) < self.seeds.len() as u64
    }

    pub fn runs(&self) -> usize {
        self.points.len() * self.seeds.len()
    }

    /// The index of a record's run. Runs are numbered by point, then by seed.
    pub fn run_index(&self, record: &RunRecord) -> usize {
        record.point * self.seeds.len() + record.seed.wrapping_sub(self.seeds[0]) as usize
    }

    /// Whether a stored plan has seeds, and all its points' indices are in range.
    pub fn is_valid(&self) -> bool {
        let fits = |point: &Vec<usize>| {
            point.len() == self.axes.len()
                && self.axes.iter().zip(point).all(|(axis, &index)| index < axis.values.len())
        };
        !self.seeds.is_empty() && self.points.iter().all(fits)
    }

    /// Makes the runs with these indices. A run that fails or panics is recorded with its error.
    pub fn run(
        &self,
        runner: &Runner,
        scenario: &Scenario,
        numbers: &[usize],
        on_run_end: OnRunEnd<RunRecord>,
    ) -> Result<Vec<RunRecord>, Abort> {
        runner.add_planned(numbers.len());
        runner.map(numbers, |&number| {
            let point = number / self.seeds.len();
            let seed = self.seeds[number % self.seeds.len()];
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                runner.run_seed(&self.scenario_at(scenario, point)?, seed)
            }));
            let (result, error) = match outcome {
                Ok(Ok(summary)) => (Some(summary), None),
                Ok(Err(Abort::Interrupted)) => return Err(Abort::Interrupted),
                Ok(Err(Abort::BadInput(error))) => (None, Some(error.without_file())),
                Err(_) => (None, Some("the simulator failed; this is a fault in rocelab".into())),
            };
            (runner.progress)(error.is_some().into(), 0);
            let record = RunRecord { point, seed, result, error };
            on_run_end(number, &record)?;
            Ok(record)
        })
    }
}
