//! Makes the runs: each entrant on each scenario and seed.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::baselines::{Annealer, Baseline, RandomSearch, SlidingWindow, fixed_settings};
use super::outcome::{Run, violating};
use super::{Evaluator, Heuristic, Kind};
use crate::Scenario;
use crate::experiment::calibrate;
use crate::experiment::heuristics::child::Child;
use crate::experiment::heuristics::offline::{self, Standard};
use crate::experiment::heuristics::{Context, Offline, Online, Settings, online};
use crate::experiment::trial::{Abort, Runner};
use crate::results::RunResult;

/// The smallest budget in which `calibrate` can search, confirm, and test on two seeds.
pub(crate) const FEWEST_TO_CALIBRATE: u64 = 22;
/// Trials are run on a seed this far from the one that the choice is judged on.
const PRACTICE: u64 = 1_000_000;

pub(super) struct Contest<'a> {
    pub runner: &'a Runner<'a>,
    pub bench: &'a Evaluator<'a>,
}

impl Contest<'_> {
    /// One for each seed.
    pub fn case(&self, entrant: &Heuristic, index: usize) -> Result<Vec<Run>, Abort> {
        if let Kind::BuiltIn(Baseline::BestFixed) = entrant.kind {
            return self.hindsight(index);
        }
        // One that hangs would cost its timeout on every seed, so none is begun after a failure.
        let first_failure = AtomicU64::new(u64::MAX);
        let mut runs =
            self.runner.map(&Vec::from_iter(0..self.seeds().len() as u64), |&place| {
                let run = match (place < first_failure.load(Ordering::Relaxed))
                    .then(|| self.attempt(entrant, index, self.seeds()[place as usize]))
                {
                    _ if self.is_interrupted() => return Err(Abort::Interrupted),
                    Some(Err(Abort::Refused(error))) => {
                        first_failure.fetch_min(place, Ordering::Relaxed);
                        Run { failure: Some(in_own_terms(error)), ..Run::default() }
                    }
                    run => run.unwrap_or(Ok(Run::default()))?,
                };
                (self.runner.progress)(self.bench.runs_of(entrant), 0);
                Ok(run)
            })?;
        // Which of those had begun depends on the threads.
        runs.iter_mut()
            .skip((first_failure.into_inner() as usize).saturating_add(1))
            .for_each(|run| *run = Run::default());
        Ok(runs)
    }

    fn seeds(&self) -> &[u64] {
        &self.bench.programme.terms.seeds
    }

    fn is_interrupted(&self) -> bool {
        self.runner.interrupted.load(Ordering::Relaxed)
    }

    fn standard(&self, index: usize) -> Standard<'_> {
        Standard {
            objective: &self.bench.goal.objective,
            constraints: &self.bench.goal.constraints[index],
        }
    }

    fn seeded(&self, index: usize, seed: u64) -> Result<Scenario, Abort> {
        Ok(self.bench.scenarios[index].with("seed", &seed.to_string())?)
    }

    fn judged(&self, index: usize, result: &RunResult) -> Run {
        let (objective, violations) = self.standard(index).judge(result);
        Run { objective, violations, ..Run::default() }
    }

    fn fixed(
        &self,
        index: usize,
        seed: u64,
        settings: Settings,
        trials: u64,
    ) -> Result<Run, Abort> {
        let result =
            offline::run(&self.seeded(index, seed)?, &settings, &|| self.is_interrupted())?;
        Ok(Run { settings, trials, ..self.judged(index, &result) })
    }

    fn attempt(&self, entrant: &Heuristic, index: usize, seed: u64) -> Result<Run, Abort> {
        let context = Context { seed, ..self.bench.contexts[index].clone() };
        let options = self.bench.options;
        let is_interrupted = || self.is_interrupted();
        let practice = self.seeded(index, seed.wrapping_add(PRACTICE))?;
        let standard = self.standard(index);
        let control = &options.control;
        let tuned = |heuristic: &mut dyn Offline| {
            let (choice, trials) =
                offline::search(&practice, heuristic, options.budget, standard, &is_interrupted)?;
            self.fixed(index, seed, choice, trials)
        };
        let steered = |heuristic: &mut dyn Online| {
            let result =
                online::drive(&self.seeded(index, seed)?, heuristic, control, &is_interrupted)?
                    .measure(is_interrupted);
            Ok(self.judged(index, &result.ok_or(Abort::Interrupted)?))
        };
        let child = |words: &[String], mut terms: Value| {
            terms["objective"] = standard.objective.to_string().into();
            terms["constraints"] =
                standard.constraints.iter().map(|each| each.text.as_str()).collect();
            Child::start(words, &context, terms, options.supervision, &is_interrupted)
        };
        match &entrant.kind {
            Kind::Offline(words) => {
                tuned(&mut child(words, json!({ "kind": "offline", "budget": options.budget }))?)
            }
            Kind::Online(words) => steered(&mut child(
                words,
                json!({ "kind": "online", "interval_us": control.interval.as_us(), "delay_us": control.delay.as_us(), "view": control.view }),
            )?),
            Kind::BuiltIn(Baseline::Fixed(fixed)) => {
                self.fixed(index, seed, fixed.settings(&context), 0)
            }
            Kind::BuiltIn(Baseline::RandomSearch) => tuned(&mut RandomSearch::new(&context)),
            Kind::BuiltIn(Baseline::SlidingWindow) => steered(&mut SlidingWindow::new(&context)),
            Kind::BuiltIn(Baseline::Annealer) => steered(&mut Annealer::new(&context, control)),
            Kind::BuiltIn(Baseline::Calibrate) => self.calibrated(index, seed, practice.clone()),
            Kind::BuiltIn(Baseline::BestFixed) => unreachable!("it takes all seeds at once"),
        }
    }

    fn calibrated(&self, index: usize, seed: u64, practice: Scenario) -> Result<Run, Abort> {
        let constraints =
            Vec::from_iter(self.bench.goal.constraints[index].iter().map(|each| each.text.clone()));
        let options = calibrate::Options {
            budget: self.bench.options.budget,
            seeds: 1,
            held_out: 2,
            search_seed: seed,
            with_dcqcn: false,
            axes: &[],
            constraints: &constraints,
            objective: self.bench.options.objective,
        };
        // Its runs are counted with the case's.
        let quiet = Runner { progress: &|_, _| {}, ..*self.runner };
        let (calibration, _) = calibrate::calibrate(&quiet, &[practice], &options)?;
        // The others must answer too when they have found nothing feasible.
        let choice = if calibration.status.is_success() {
            calibration.recommended
        } else {
            calibration.best.settings
        };
        self.fixed(index, seed, choice.into_iter().collect(), calibration.runs as u64)
    }

    /// The one setting that does best on the very seeds that are judged.
    fn hindsight(&self, index: usize) -> Result<Vec<Run>, Abort> {
        let candidates = fixed_settings(&self.bench.contexts[index]);
        let all = self.runner.map(&candidates, |settings| {
            let runs = self
                .seeds()
                .iter()
                .map(|&seed| self.fixed(index, seed, settings.clone(), candidates.len() as u64))
                .collect::<Result<Vec<_>, _>>();
            (self.runner.progress)(self.seeds().len() as u64, 0);
            runs
        })?;
        let cost = |runs: &[Run]| {
            runs.iter()
                .map(|run| self.bench.programme.scale.cost(run).unwrap_or(f64::INFINITY))
                .sum::<f64>()
        };
        Ok(all
            .into_iter()
            .min_by(|a, b| violating(a).cmp(&violating(b)).then(cost(a).total_cmp(&cost(b))))
            .expect("there is a grid"))
    }
}

/// A heuristic's settings go into overrides, which it never wrote.
fn in_own_terms(mut error: crate::Error) -> String {
    if let Some((_, key)) =
        error.key().strip_prefix("overrides[").and_then(|rest| rest.split_once("]."))
    {
        error.0.key = if key == "on" { String::new() } else { key.into() };
    }
    error.without_place()
}
