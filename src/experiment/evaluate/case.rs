//! Runs one case: one heuristic on one scenario, on every seed.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::baselines::{Baseline, Oracle, RandomSearch, fixed_settings};
use super::entries::Entry;
use super::options::{Heuristic, HeuristicKind, Options};
use super::outcome::{EvaluationTerms, RunScore, count_violating};
use super::scoring::ObjectiveScale;
use crate::experiment::Abort;
use crate::experiment::calibrate;
use crate::experiment::heuristics::child::Program;
use crate::experiment::heuristics::offline::{self, Criteria, Judgement};
use crate::experiment::heuristics::{Context, Offline, Online, Settings, online};
use crate::experiment::trial::Runner;
use crate::results::{FastRuns, RunResult};
use crate::{Error, Scenario};

/// The smallest budget in which `calibrate` can search, confirm, and test on two seeds.
pub(crate) const FEWEST_TO_CALIBRATE: u64 = 22;
/// An offline heuristic's trials use a seed this far from the one that its choice is scored on.
const TRAINING_SEED_OFFSET: u64 = 1_000_000;

/// Everything that one case needs.
pub(super) struct CaseEvaluator<'a, 'p> {
    /// The case's number in the plan.
    pub number: usize,
    pub runner: &'a Runner<'a>,
    pub options: &'a Options<'a>,
    pub heuristic: &'a Heuristic,
    /// The processes of a user's heuristic.
    pub program: &'a Program<'p>,
    pub entry: &'a Entry,
    pub context: &'a Context,
    pub criteria: Criteria<'a>,
    pub scale: ObjectiveScale,
    pub terms: &'a EvaluationTerms,
    /// The simulations that each finished seed adds to the progress bar.
    pub runs_per_seed: u64,
}

impl CaseEvaluator<'_, '_> {
    /// Returns the runs with these numbers. Those after the first failure are empty.
    pub fn run(&self, numbers: Range<usize>) -> Result<Vec<RunScore>, Abort> {
        if let HeuristicKind::BuiltIn(Baseline::BestFixed) = self.heuristic.kind {
            return self.run_best_fixed();
        }
        // A program that hangs would cost its timeout on every seed, so no seed starts after a failure.
        let first_failure = AtomicUsize::new(usize::MAX);
        let mut runs = self.runner.map(&Vec::from_iter(numbers.clone()), |&index| {
            let run = if index < first_failure.load(Ordering::Relaxed) {
                self.recall_or_run(index, || match self.run_seed(self.terms.seed(index)) {
                    _ if self.is_interrupted() => Err(Abort::Interrupted),
                    Err(Abort::BadInput(error)) => {
                        first_failure.fetch_min(index, Ordering::Relaxed);
                        let failure = Some(error.as_heuristic_wrote_it().to_string());
                        Ok(RunScore { failure, ..RunScore::default() })
                    }
                    outcome => outcome,
                })?
            } else {
                RunScore::default()
            };
            (self.runner.progress)(self.runs_per_seed, 0);
            Ok(run)
        })?;
        // Which later seeds had already started depends on the threads, so none of them is kept.
        runs.iter_mut()
            .skip(first_failure.into_inner().saturating_add(1) - numbers.start)
            .for_each(|run| *run = RunScore::default());
        Ok(runs)
    }

    /// This case's run number `index`. A failure is not kept, so a later command tries it again.
    fn recall_or_run(
        &self,
        index: usize,
        run: impl FnOnce() -> Result<RunScore, Abort>,
    ) -> Result<RunScore, Abort> {
        let name = format!("case {}, run {index}", self.number);
        if let Some(score) = self.runner.recall(&name) {
            return Ok(score);
        }
        if self.is_interrupted() {
            return Err(Abort::Interrupted);
        }
        let score = run()?;
        if score.failure.is_none() {
            self.runner.keep(&name, &score)?;
        }
        Ok(score)
    }

    fn run_seed(&self, seed: u64) -> Result<RunScore, Abort> {
        let context = Context { seed, ..self.context.clone() };
        let Options { budget, control, .. } = self.options;
        match &self.heuristic.kind {
            HeuristicKind::Offline(_) => {
                let parameters = json!({ "kind": "offline", "budget": budget });
                let mut child = self.program.start(&context, self.criteria, parameters)?;
                let (score, result) = self.run_offline(seed, &mut child)?;
                let trial = || self.criteria.trial(score.settings.clone(), result);
                self.program.end(child, 0.0, trial)?;
                Ok(score)
            }
            HeuristicKind::Online(_) => {
                let mut child =
                    self.program.start(&context, self.criteria, control.parameters())?;
                let (result, reward) = self.run_online(seed, &mut child)?;
                let score = self.score(&result);
                self.program.end(child, reward, || self.criteria.trial(Settings::new(), result))?;
                Ok(score)
            }
            HeuristicKind::BuiltIn(baseline) => {
                let online =
                    |tuner: &mut dyn Online| Ok(self.score(&self.run_online(seed, tuner)?.0));
                match baseline {
                    Baseline::Fixed(fixed) => {
                        Ok(self.run_settings(seed, fixed.settings(&context), 0)?.0)
                    }
                    Baseline::RandomSearch => {
                        Ok(self.run_offline(seed, &mut RandomSearch::new(&context))?.0)
                    }
                    Baseline::Online(tuner) => online(&mut *tuner.start(&context, control)),
                    Baseline::Oracle => online(&mut Oracle::new(&self.entry.stem, control)?),
                    Baseline::Calibrate => self.run_calibrate(seed),
                    Baseline::BestFixed => unreachable!("`run_best_fixed` takes all seeds at once"),
                }
            }
        }
    }

    /// Runs and scores settings that took `trials` trials to choose.
    fn run_settings(
        &self,
        seed: u64,
        settings: Settings,
        trials: u64,
    ) -> Result<(RunScore, RunResult), Abort> {
        let result = offline::run(&self.with_seed(seed)?, &settings, &|| self.is_interrupted())?;
        Ok((RunScore { settings, trials, ..self.score(&result) }, result))
    }

    fn run_offline(
        &self,
        seed: u64,
        heuristic: &mut dyn Offline,
    ) -> Result<(RunScore, RunResult), Abort> {
        let training = self.training_scenario(seed)?;
        let is_interrupted = || self.is_interrupted();
        let (choice, trials) = offline::search(
            &training,
            heuristic,
            self.options.budget,
            self.criteria,
            &is_interrupted,
        )?;
        self.run_settings(seed, choice, trials)
    }

    /// Returns the result and the last reward.
    fn run_online(&self, seed: u64, heuristic: &mut dyn Online) -> Result<(RunResult, f64), Abort> {
        let mut simulation = online::simulation_to_steer(&self.with_seed(seed)?)?;
        let is_interrupted = || self.is_interrupted();
        let control = &self.options.control;
        let reward = online::run_steered(
            &mut simulation,
            heuristic,
            control,
            &is_interrupted,
            &mut |_, _| {},
        )?;
        Ok((simulation.run_without_diagnosis(is_interrupted).ok_or(Abort::Interrupted)?, reward))
    }

    fn run_calibrate(&self, seed: u64) -> Result<RunScore, Abort> {
        let constraints =
            Vec::from_iter(self.criteria.constraints.iter().map(|each| each.text.clone()));
        let options = calibrate::Options {
            budget: Some(self.options.budget),
            seeds: Some(1),
            held_out: Some(2),
            search_seed: seed,
            constraints: &constraints,
            objective: self.options.objective,
            ..Default::default()
        };
        // `run` reports the calibration's progress, once for the whole seed.
        let quiet =
            Runner { progress: &|_, _| {}, estimate: &|_, _| {}, kept: None, ..*self.runner };
        let (calibration, _) =
            calibrate::calibrate(&quiet, &[self.training_scenario(seed)?], &options)?;
        // Two held-out seeds can seldom prove a gain, and no other heuristic has to prove its own.
        let keeps_start = calibration.held_out.as_ref().is_some_and(|held_out| {
            let is_better =
                (held_out.change.mean > 0.0) == self.criteria.objective.more_is_better();
            held_out.shortfalls_before.is_empty()
                && !(is_better && held_out.shortfalls_after.is_empty())
        });
        let choice = if keeps_start { Default::default() } else { calibration.best.settings };
        Ok(self.run_settings(seed, choice.into_iter().collect(), calibration.runs as u64)?.0)
    }

    /// The runs of the fixed setting that does best, in hindsight, on the seeds that are scored.
    fn run_best_fixed(&self) -> Result<Vec<RunScore>, Abort> {
        let candidates = fixed_settings(self.context);
        let runs_by_candidate =
            self.runner.map(&Vec::from_iter(0..candidates.len()), |&number| {
                let run = |(index, &seed)| {
                    self.recall_or_run(number * self.terms.seeds.len() + index, || {
                        let settings = candidates[number].clone();
                        Ok(self.run_settings(seed, settings, candidates.len() as u64)?.0)
                    })
                };
                let runs =
                    self.terms.seeds.iter().enumerate().map(run).collect::<Result<Vec<_>, _>>();
                (self.runner.progress)(self.terms.seeds.len() as u64, 0);
                runs
            })?;
        let cost = |runs: &[RunScore]| {
            runs.iter().map(|run| self.scale.cost(run).unwrap_or(f64::INFINITY)).sum::<f64>()
        };
        Ok(runs_by_candidate
            .into_iter()
            .min_by(|a, b| {
                count_violating(a).cmp(&count_violating(b)).then(cost(a).total_cmp(&cost(b)))
            })
            .expect("there is a grid"))
    }

    fn is_interrupted(&self) -> bool {
        self.runner.interrupted.load(Ordering::Relaxed)
    }

    fn with_seed(&self, seed: u64) -> Result<Scenario, Error> {
        self.entry.scenario.with("seed", &seed.to_string())
    }

    fn training_scenario(&self, seed: u64) -> Result<Scenario, Error> {
        self.with_seed(seed.wrapping_add(TRAINING_SEED_OFFSET))
    }

    fn score(&self, result: &RunResult) -> RunScore {
        let Judgement { objective, violations, miss } = self.criteria.judge(result);
        let miss = Some(miss).filter(|&miss| miss > 0.0);
        let fast = FastRuns::of([&json!({ "fast": result.fast })]);
        RunScore { objective, violations, miss, fast, ..RunScore::default() }
    }
}
