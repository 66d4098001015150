//! The candidates that a calibration has run, each in as many worlds as it needed.

use indexmap::{IndexMap, IndexSet};

use super::fidelity::{Fidelity, at};
use super::knobs::Knob;
use super::options::Budget;
use super::search::beats;
pub(super) use super::standing::{BASELINE, PFC_ONLY};
use super::standing::{Evaluated, Standard, Standing};
use super::tails::Tails;
use super::trials::{Runs, Trials};
use crate::experiment::Abort;
use crate::experiment::goal::Goal;
use crate::{Error, Scenario, Simulation};

pub(super) struct Pool<'a> {
    pub trials: Trials<'a>,
    pub scenarios: &'a [Scenario],
    pub goal: &'a Goal,
    pub fidelity: Fidelity,
    /// The search's seeds.
    pub seeds: &'a [u64],
    pub candidates: Vec<Evaluated>,
    pub stress: Stress,
    /// The starting point's tails, by world.
    baseline_tails: IndexMap<usize, Tails>,
}

/// The state of a calibration's stress tests.
#[derive(Default)]
pub(super) struct Stress {
    pub seeds: Vec<u64>,
    /// The seeds on which earlier choices did worst. Bad paths break most points alike, so later
    /// ones get these first.
    pub hard_seeds: IndexSet<u64>,
    pub runs: usize,
}

impl<'a> Pool<'a> {
    pub fn new(
        trials: Trials<'a>,
        scenarios: &'a [Scenario],
        goal: &'a Goal,
        fidelity: Fidelity,
        budget: &'a Budget,
    ) -> Self {
        let baseline = Evaluated {
            settings: IndexMap::new(),
            scenarios: scenarios.into(),
            standings: IndexMap::new(),
        };
        Self {
            trials,
            scenarios,
            goal,
            fidelity,
            seeds: &budget.search_seeds,
            candidates: vec![baseline],
            stress: Stress { seeds: budget.stress_seeds.clone(), ..Stress::default() },
            baseline_tails: IndexMap::new(),
        }
    }

    /// The change of the tails in a candidate's `runs` from the starting point's, which it keeps.
    pub fn tail_changes(
        &mut self,
        place: usize,
        world: usize,
        seeds: &[u64],
        runs: &Runs,
    ) -> Tails {
        let before = self.baseline_tails.entry(world).or_default();
        if place == BASELINE {
            before.extend(Tails::before(self.scenarios, seeds, runs));
        }
        before.changes(self.scenarios, seeds, runs)
    }

    /// Adds each of `batch` without running it. Returns its place, or why some scenario cannot
    /// take it.
    pub fn add(
        &mut self,
        batch: &[Vec<(&Knob, &str)>],
    ) -> Result<Vec<Result<usize, Error>>, Abort> {
        let originals = self.scenarios;
        let error = self.fidelity.search;
        let build = |settings: &Vec<(&Knob, &str)>| -> Result<Evaluated, Error> {
            let with = |(index, scenario): (usize, &Scenario)| {
                let changes = settings.iter();
                let changed = scenario
                    .with_all(changes.filter_map(|(knob, value)| {
                        Some((knob.keys[index].as_deref()?, *value))
                    }))?;
                Simulation::new(&at(&changed, error)?).map(|_| changed)
            };
            let labelled =
                settings.iter().map(|(knob, value)| (knob.label().into(), (*value).into()));
            Ok(Evaluated {
                settings: labelled.collect(),
                scenarios: originals.iter().enumerate().map(with).collect::<Result<_, Error>>()?,
                standings: IndexMap::new(),
            })
        };
        let built = self.trials.runner.map(batch, |settings| Ok(build(settings)))?;
        let place = |built: Result<Evaluated, Error>| {
            self.candidates.push(built?);
            Ok(self.candidates.len() - 1)
        };
        Ok(built.into_iter().map(place).collect())
    }

    /// Runs the candidates at `places` in `world`, unless they have been.
    pub fn run_in(&mut self, places: &[usize], world: usize) -> Result<(), Abort> {
        let is_new = |place: &usize| !self.candidates[*place].standings.contains_key(&world);
        let mut new = IndexSet::<_>::from_iter([BASELINE].into_iter().filter(is_new));
        new.extend(places.iter().copied().filter(is_new));
        let mut to_run = Vec::new();
        let mut known = Vec::new();
        for place in new {
            match self.runs_in_like_world(place, world)? {
                Some(runs) => known.push((place, runs)),
                None => to_run.push(place),
            }
        }
        let batch = to_run.iter().map(|&place| (&self.candidates[place].scenarios[..], world));
        let runs = self.trials.run(&Vec::from_iter(batch), self.seeds, self.fidelity.search)?;
        known.extend(to_run.into_iter().zip(runs));
        known.sort_by_key(|(place, _)| *place);
        for (place, runs) in known {
            let changes = self.tail_changes(place, world, self.seeds, &runs);
            self.candidates[place].standings.insert(world, Standing::new(self.goal, runs, changes));
        }
        Ok(())
    }

    /// The candidate's runs in a world that is the same as `world` to it, as when its settings
    /// make a doubt moot.
    fn runs_in_like_world(&self, place: usize, world: usize) -> Result<Option<Runs>, Error> {
        let candidate = &self.candidates[place];
        let documents = |world| -> Result<Vec<_>, Error> {
            let scenarios = self.trials.in_world(&candidate.scenarios, world)?;
            Ok(scenarios.iter().map(Scenario::to_json).collect())
        };
        for (&other, standing) in &candidate.standings {
            if documents(other)? == documents(world)? {
                return Ok(Some(standing.runs.clone()));
            }
        }
        Ok(None)
    }

    /// Runs the candidates at `places` in one world of `standard` after another. One goes on to
    /// the next world only while it is safe and could still be the choice. With `by_queue`, a tie with
    /// a shallower point ends its race too, although its runs would still teach the search.
    pub fn race(
        &mut self,
        places: &[usize],
        standard: &Standard,
        by_queue: bool,
    ) -> Result<(), Abort> {
        let mut contenders = Vec::from(places);
        for &world in &standard.worlds {
            self.run_in(&contenders, world)?;
            let scores = standard.scores(&self.candidates);
            let settled = self.candidates.iter().zip(&scores).skip(PFC_ONLY + 1);
            let safe = Vec::from_iter(
                settled
                    .filter_map(|(each, score)| score.filter(|_| standard.is_settled(each)))
                    .filter(|score| score.is_feasible()),
            );
            contenders.retain(|&place| {
                scores[place].is_some_and(|own| {
                    own.is_feasible() && !safe.iter().any(|other| beats(*other, own, by_queue))
                })
            });
        }
        self.run_hard_seeds(&contenders, &standard.worlds).map(drop)
    }

    /// Runs a candidate on further `seeds` in each world of `standard`, at the tighter fidelity,
    /// and adds what they show to its standings. Returns its mean cost in those runs. Tails are set
    /// against the starting point's in the first `tail_worlds`.
    pub fn confirm(
        &mut self,
        place: usize,
        standard: &Standard,
        seeds: &[u64],
        tail_worlds: usize,
    ) -> Result<f64, Abort> {
        let in_worlds = |place: usize| {
            let scenarios = &self.candidates[place].scenarios[..];
            standard.worlds.iter().map(move |&world| (scenarios, world))
        };
        // Only the margin on tails needs the starting point's runs.
        let missing = Vec::from_iter(in_worlds(BASELINE).take(tail_worlds).filter(|(_, world)| {
            standard.margin.is_some() && !self.baseline_tails[world].has(seeds[0])
        }));
        let batch = Vec::from_iter(in_worlds(place).chain(missing.iter().copied()));
        let mut runs = self.trials.run(&batch, seeds, self.fidelity.confirmation)?;
        for ((_, world), runs) in missing.iter().zip(runs.split_off(standard.worlds.len())) {
            self.baseline_tails[world].extend(Tails::before(self.scenarios, seeds, &runs));
        }
        let mut cost = 0.0;
        for (world, runs) in standard.worlds.iter().zip(runs) {
            let changes = self.tail_changes(place, *world, seeds, &runs);
            let further = Standing::new(self.goal, runs, changes);
            cost += further.score.objective / standard.worlds.len() as f64;
            self.candidates[place].standings[world].add(further);
        }
        Ok(cost)
    }
}
