//! Runs a calibration's candidates in worlds, and counts the runs and the time that they take.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::fidelity::at;
use crate::analysis::doubts::World;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::experiment::worlds::Screening;
use crate::results::{FastTally, RunSummary};
use crate::{Error, Scenario};

/// The runs of one candidate in one world, by scenario and then by seed.
pub(super) type Runs = Vec<Vec<RunSummary>>;

pub(super) struct Trials<'a> {
    pub runner: &'a Runner<'a>,
    pub screening: Screening,
    /// The scenarios' own world, and then the others as they were found.
    pub worlds: Vec<World>,
    /// The runs in the scenarios' own world, which the budget bounds.
    pub own_runs: usize,
    /// The other runs of candidates.
    other_runs: usize,
    /// Whether the runs from now on are made only because of the doubts, even in the own world.
    pub is_for_doubts: bool,
    pub fast: FastTally,
    started: Instant,
    limit: Option<Duration>,
}

impl<'a> Trials<'a> {
    pub fn new(runner: &'a Runner<'a>, screening: Screening, limit: Option<Duration>) -> Self {
        Self {
            runner,
            screening,
            worlds: vec![World::default()],
            own_runs: 0,
            other_runs: 0,
            is_for_doubts: false,
            fast: FastTally::default(),
            started: Instant::now(),
            limit,
        }
    }

    /// The runs that screened doubts or were in another world.
    pub fn doubt_runs(&self) -> usize {
        self.other_runs + self.screening.runs
    }

    /// `scenarios` as they are run in a world.
    pub fn in_world(&self, scenarios: &[Scenario], world: usize) -> Result<Vec<Scenario>, Error> {
        scenarios.iter().map(|scenario| self.worlds[world].apply(scenario)).collect()
    }

    /// Runs each candidate's scenarios in the world beside them. Those that their worlds leave
    /// equal share their runs.
    pub fn run(
        &mut self,
        candidates: &[(&[Scenario], usize)],
        seeds: &[u64],
        error: Option<f64>,
    ) -> Result<Vec<Runs>, Abort> {
        let mut distinct = IndexMap::<String, (Scenario, bool)>::new();
        let mut places = Vec::new();
        for &(scenarios, world) in candidates {
            let mut own = Vec::new();
            for scenario in self.in_world(scenarios, world)? {
                let entry = distinct.entry(scenario.to_json());
                own.push(entry.index());
                entry.or_insert((at(&scenario, error)?, false)).1 |=
                    world == 0 && !self.is_for_doubts;
            }
            places.push(own);
        }
        let (scenarios, is_own): (Vec<_>, Vec<_>) = distinct.into_values().unzip();
        let own = is_own.iter().filter(|&&is_own| is_own).count();
        self.own_runs += own * seeds.len();
        self.other_runs += (scenarios.len() - own) * seeds.len();
        self.runner.add_planned((scenarios.len() - own) * seeds.len());
        let runs = self.runner.run_all(&scenarios, seeds)?;
        self.fast.add(runs.iter().flatten().map(RunSummary::as_json));
        let gather = |places: Vec<usize>| places.into_iter().map(|at| runs[at].clone()).collect();
        Ok(places.into_iter().map(gather).collect())
    }

    /// As [`Self::run`], for runs that the budget does not count in any world.
    pub fn run_outside_budget(
        &mut self,
        candidates: &[(&[Scenario], usize)],
        seeds: &[u64],
        error: Option<f64>,
    ) -> Result<Vec<Runs>, Abort> {
        let was_for_doubts = std::mem::replace(&mut self.is_for_doubts, true);
        let runs = self.run(candidates, seeds, error);
        self.is_for_doubts = was_for_doubts;
        runs
    }

    /// Screens the doubts on a candidate, and adds the worlds of those that turn out to matter.
    pub fn screen(&mut self, scenarios: &[Scenario], error: Option<f64>) -> Result<(), Abort> {
        for scenario in scenarios {
            self.screening.screen(self.runner, &at(scenario, error)?)?;
        }
        for world in self.screening.worlds() {
            if !self.worlds.contains(&world) {
                self.worlds.push(world);
            }
        }
        Ok(())
    }

    /// The mean time of the runs so far, with the work between them.
    pub fn seconds_per_run(&self) -> f64 {
        self.started.elapsed().as_secs_f64() / (self.own_runs + self.doubt_runs()).max(1) as f64
    }

    /// How many more runs the time limit has room for, if there is one.
    pub fn runs_left(&self) -> Option<usize> {
        let left = self.limit?.saturating_sub(self.started.elapsed());
        Some((left.as_secs_f64() / self.seconds_per_run()) as usize)
    }

    pub fn has_time_for(&self, runs: usize) -> bool {
        self.runs_left().is_none_or(|left| left >= runs)
    }
}
