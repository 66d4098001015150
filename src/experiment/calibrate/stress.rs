//! The stress test: a choice is run on many further seeds, since a few cannot show a rare failure,
//! nor settle a tail that is near the margin.

use super::calibrator::Calibrator;
use super::outcome::{StressTest, Worsening};
use super::pool::{BASELINE, PFC_ONLY, Pool};
use super::standing::{Standard, StressRecord};
use super::tails::Tails;
use super::trials::Runs;
use crate::analysis::statistics::Estimate;
use crate::experiment::Abort;
use crate::experiment::contrast::tail_metric;
use crate::experiment::goal::Score;

/// A choice gets one in this many of the seeds at each stage, so that a poor one is dropped early.
const STAGES: [usize; 3] = [16, 4, 1];
/// All stress tests together may cost as much as so many whole ones, or twice that until a point has
/// passed.
const WHOLE_TESTS: usize = 4;
/// The most seeds that are kept for having broken earlier choices.
const MAX_HARD_SEEDS: usize = 6;

/// What became of a call for the next stage of a candidate's stress test.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Ran,
    NoneLeft,
    NoRoom,
}

impl Pool<'_> {
    fn record(&self, place: usize, world: usize) -> &StressRecord {
        &self.candidates[place].standings[&world].stress
    }

    /// Runs each candidate in the world beside it, and records the seeds that break a constraint.
    fn run_stress(&mut self, cases: &[(usize, usize)], seeds: &[u64]) -> Result<Vec<Runs>, Abort> {
        let batch = cases.iter().map(|&(at, world)| (&self.candidates[at].scenarios[..], world));
        let batch = Vec::from_iter(batch);
        let all = self.trials.run_outside_budget(&batch, seeds, self.fidelity.confirmation)?;
        self.stress.runs += cases.len() * seeds.len() * self.scenarios.len();
        for (&(place, world), runs) in cases.iter().zip(&all) {
            let record = &mut self.candidates[place].standings[&world].stress;
            let mut worst = None;
            for (index, &seed) in seeds.iter().enumerate() {
                let own = Vec::from_iter(runs.iter().map(|runs| vec![runs[index].clone()]));
                let (score, shortfalls) = self.goal.score(&own);
                record.broken_seeds.extend((!score.is_feasible()).then_some(seed));
                if score.violation > record.violation {
                    (record.violation, record.shortfalls) = (score.violation, shortfalls);
                    worst = Some(seed);
                }
            }
            if place != BASELINE && self.stress.hard_seeds.len() < MAX_HARD_SEEDS {
                self.stress.hard_seeds.extend(worst);
            }
        }
        Ok(all)
    }

    /// Runs the candidates at `places` on the hard seeds, in those of `worlds` in which they have
    /// not had all. Returns whether there were any.
    pub fn run_hard_seeds(&mut self, places: &[usize], worlds: &[usize]) -> Result<bool, Abort> {
        let seeds = Vec::from_iter(self.stress.hard_seeds.iter().copied());
        let cases = places.iter().flat_map(|&place| worlds.iter().map(move |&it| (place, it)));
        let cases = Vec::from_iter(cases.filter(|&(place, world)| {
            let record = self.record(place, world);
            record.hard_seeds < seeds.len() && !record.is_complete
        }));
        self.run_stress(&cases, &seeds)?;
        for &(place, world) in &cases {
            self.candidates[place].standings[&world].stress.hard_seeds = seeds.len();
        }
        Ok(!cases.is_empty())
    }

    /// Takes a candidate and the starting point to the first `count` seeds, in each of `worlds`.
    fn stress_up_to(&mut self, place: usize, worlds: &[usize], count: usize) -> Result<(), Abort> {
        for side in [BASELINE, place] {
            let done = |&(side, world): &(usize, usize)| self.record(side, world).seeds();
            let cases = worlds.iter().map(|&world| (side, world));
            let cases = Vec::from_iter(cases.filter(|case| done(case) < count));
            let Some(first) = cases.iter().map(done).min() else { continue };
            let seeds = self.stress.seeds[first..count].to_vec();
            for (&(_, world), runs) in cases.iter().zip(self.run_stress(&cases, &seeds)?) {
                let changes = self.tail_changes(side, world, &seeds, &runs);
                let standing = &mut self.candidates[side].standings[&world];
                standing.tail_changes.extend(changes);
                standing.stress.runs.resize(runs.len(), Vec::new());
                for (own, further) in standing.stress.runs.iter_mut().zip(runs) {
                    own.splice(first.., further);
                }
                standing.stress.is_complete = count == self.stress.seeds.len();
            }
        }
        Ok(())
    }

    /// Whether a candidate has had the whole test in each of `worlds`.
    pub fn is_stressed(&self, place: usize, worlds: &[usize]) -> bool {
        let standings = &self.candidates[place].standings;
        worlds.iter().all(|world| standings.get(world).is_some_and(|it| it.stress.is_complete))
    }

    /// Gives a candidate the tails of one that did the very same on the search's seeds, and has had
    /// more seeds since. Returns whether there was one. Most variations of a point are such.
    fn borrow_tails(&mut self, place: usize, worlds: &[usize]) -> bool {
        let mut has_borrowed = false;
        for world in worlds {
            let own = &self.candidates[place].standings[world];
            let others = self.candidates.iter().filter_map(|other| other.standings.get(world));
            let further = others.filter(|other| {
                other.tail_changes.seeds() > own.tail_changes.seeds() && other.runs == own.runs
            });
            let tails = further.map(|other| &other.tail_changes).max_by_key(|tails| tails.seeds());
            if let Some(mut tails) = tails.cloned() {
                tails.extend(own.tail_changes.clone());
                self.candidates[place].standings[world].tail_changes = tails;
                has_borrowed = true;
            }
        }
        has_borrowed
    }

    /// A candidate's report and runs in one world, if it has had the whole test there.
    pub fn stress_test(&self, place: usize, world: usize) -> Option<(StressTest, &Runs)> {
        let standing = self.candidates[place].standings.get(&world);
        let standing = standing.filter(|standing| standing.stress.is_complete)?;
        let metrics = self.scenarios.iter().enumerate().flat_map(|(index, scenario)| {
            scenario.document.workloads.iter().map(move |workload| (index, tail_metric(workload)))
        });
        let no_effects = Tails::default();
        let tails = metrics.zip(standing.tail_changes.by_workload(&no_effects));
        let tails = tails.filter_map(|((scenario, metric), changes)| {
            let change = Estimate::of(changes)?.map(f64::exp_m1);
            Some(Worsening { scenario, metric: metric.to_string(), change })
        });
        let test = StressTest {
            world: self.trials.worlds[world].clone(),
            first_seed: self.stress.seeds[0],
            seeds: self.stress.seeds.len(),
            broken_seeds: standing.stress.broken_seeds.iter().copied().collect(),
            shortfalls: standing.stress.shortfalls.clone(),
            tails: tails.collect(),
        };
        Some((test, &standing.stress.runs))
    }
}

impl Calibrator<'_> {
    /// Gives a choice the next stage of its stress test, in the worlds of `standard`.
    pub fn stress(&mut self, place: usize, standard: &Standard) -> Result<Stage, Abort> {
        let (pool, worlds) = (&self.pool, &standard.worlds[..]);
        if pool.stress.seeds.is_empty() || pool.is_stressed(place, worlds) {
            return Ok(Stage::NoneLeft);
        }
        let mut scores = standard.scores(&pool.candidates).into_iter().enumerate().skip(PFC_ONLY);
        let has_passed = scores.any(|(at, score)| {
            score.is_some_and(Score::is_feasible) && pool.is_stressed(at, worlds)
        });
        let all = pool.stress.seeds.len();
        let whole = all * pool.scenarios.len() * worlds.len().max(2);
        let limit = WHOLE_TESTS * whole * if has_passed { 1 } else { 2 };
        if !standard.is_settled(&pool.candidates[place]) || pool.stress.runs >= limit {
            return Ok(Stage::NoRoom);
        }
        let done = worlds.iter().map(|&world| pool.record(place, world).seeds()).min().unwrap_or(0);
        // The first choice gets all seeds at once, since it shows which are hard and which are lucky.
        let mut stages = STAGES.iter().map(|share| all.div_ceil(*share));
        let count = stages.find(|&count| count > done && pool.stress.runs > 0).unwrap_or(all);
        if !self.has_time_for(self.stress_runs(worlds, count - done)) {
            return Ok(Stage::NoRoom);
        }
        if !self.pool.borrow_tails(place, worlds) && !self.pool.run_hard_seeds(&[place], worlds)? {
            self.pool.stress_up_to(place, worlds, count)?;
        }
        Ok(Stage::Ran)
    }

    /// Gives the final choice the rest of its stress test in `worlds`, whatever others have spent.
    pub fn finish_stress(&mut self, place: usize, worlds: &[usize]) -> Result<(), Abort> {
        let all = self.pool.stress.seeds.len();
        if all == 0 || self.pool.is_stressed(place, worlds) {
            return Ok(());
        }
        if !self.pool.trials.has_time_for(self.stress_runs(worlds, all)) {
            self.is_cut_short = true;
            return Ok(());
        }
        worlds.iter().try_for_each(|&world| self.pool.run_in(&[place], world))?;
        self.pool.stress_up_to(place, worlds, all)
    }

    /// What a choice and the starting point cost on so many seeds.
    fn stress_runs(&self, worlds: &[usize], seeds: usize) -> usize {
        self.held_out_runs(seeds) * worlds.len() / self.pool.trials.worlds.len()
    }
}
