//! Checks an evaluation's inputs, and runs its cases.

use std::ops::Range;

use indexmap::IndexMap;

use super::baselines::{Baseline, Oracle, REVISIONS, fixed_settings};
use super::case::CaseEvaluator;
use super::comparable::{check_comparable, check_same_engine};
use super::entries::Entry;
use super::options::{Heuristic, HeuristicKind, Options};
use super::outcome::{Evaluation, EvaluationTerms, RunScore};
use super::plan::{EvaluationPlan, RerunCommand};
use super::scoring::ObjectiveScale;
use crate::experiment::Abort;
use crate::experiment::goal::{DEFAULT_OBJECTIVE, Goal};
use crate::experiment::heuristics::Context;
use crate::experiment::heuristics::child::Program;
use crate::experiment::heuristics::offline::Criteria;
use crate::experiment::heuristics::online::simulation_to_steer;
use crate::experiment::objective::Objective;
use crate::experiment::trial::{MAX_RUNS, OnRunEnd, Runner, check_run_limit, seeds};
use crate::{Error, Simulation};

/// The seeds of every heuristic, and the most that the gate gives a user's, unless they are given.
const DEFAULT_SEEDS: u64 = 5;
const MOST_SEEDS: usize = 40;

/// An evaluation that is ready to run.
pub(crate) struct Evaluator<'a> {
    pub plan: EvaluationPlan,
    entries: &'a [Entry],
    contexts: Vec<Context>,
    goal: Goal,
    heuristics: &'a [Heuristic],
    options: &'a Options<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        entries: &'a [Entry],
        heuristics: &'a [Heuristic],
        options: &'a Options,
        baseline: Option<Evaluation>,
        arguments: RerunCommand,
    ) -> Result<Self, Error> {
        check_heuristics(entries, heuristics, options)?;
        let (goal, objective) = goal_of(entries, options)?;
        let describe = |(entry, own): (&Entry, &Option<Objective>)| {
            entry.describe(own.as_ref().map(Objective::to_string).filter(|own| *own != objective))
        };
        let scenarios: Vec<_> =
            entries.iter().zip(&goal.objectives).map(describe).collect::<Result<_, _>>()?;
        let earlier = baseline.as_ref().map(|baseline| baseline.terms.seeds.len() as u64);
        let count = options.seeds.or(earlier).unwrap_or(DEFAULT_SEEDS);
        let terms = EvaluationTerms {
            objective,
            constraints: options.constraints.into(),
            seeds: seeds(&entries[0].scenario, 0, count.max(1)),
            budget: options.budget,
            control: options.control,
        };
        if let Some(baseline) = &baseline {
            check_comparable(baseline, &terms, &scenarios, heuristics)?;
            check_same_engine(baseline, entries)?;
        }
        let plan = EvaluationPlan {
            suite: options.suite,
            most_seeds: options.seeds.is_none().then(|| MOST_SEEDS.max(terms.seeds.len())),
            strict: options.is_strict,
            terms,
            scenarios,
            heuristics: heuristics
                .iter()
                .map(|each| (each.name.clone(), each.is_built_in()))
                .collect(),
            revisions: (REVISIONS.iter())
                .filter(|(name, _)| heuristics.iter().any(|each| each.name == *name))
                .map(|&(name, revision)| (name.into(), revision))
                .collect(),
            against: options.against.into(),
            scale: ObjectiveScale::new(&goal, options.tolerance),
            baseline,
            arguments,
        };
        let contexts = entries.iter().map(|it| Context::of(&it.scenario));
        let contexts = contexts.collect::<Result<_, _>>()?;
        let mut evaluator = Self { plan, entries, contexts, goal, heuristics, options };
        if evaluator.most_simulations() > MAX_RUNS {
            evaluator.plan.most_seeds = None;
        }
        let remedy = "lower --budget or --seeds, or choose fewer with --builtin";
        check_run_limit(evaluator.most_simulations(), remedy).map(|()| evaluator)
    }

    fn most_simulations(&self) -> u64 {
        let of_case = |case| self.runs_per_seed(case) * self.plan.most_seeds_of(case) as u64;
        (0..self.plan.case_count()).map(of_case).sum()
    }

    /// The most simulations that a case needs for one seed.
    fn runs_per_seed(&self, case: usize) -> u64 {
        match self.heuristics[case / self.entries.len()].kind {
            HeuristicKind::BuiltIn(Baseline::BestFixed) => {
                fixed_settings(&self.contexts[0]).len() as u64
            }
            HeuristicKind::Offline(_)
            | HeuristicKind::BuiltIn(Baseline::RandomSearch | Baseline::Calibrate) => {
                self.options.budget + 1
            }
            _ => 1,
        }
    }

    /// The seeds that a case runs on before the gate has looked. An outcome that is stored has all,
    /// since a later gate cannot run this version of the heuristic again.
    fn first_seeds(&self, case: usize) -> usize {
        match self.options.is_stored {
            true => self.plan.most_seeds_of(case),
            false => self.plan.terms.seeds.len(),
        }
    }

    /// The most simulations that a case needs on those seeds.
    pub fn simulations_in(&self, case: usize) -> u64 {
        self.runs_per_seed(case) * self.first_seeds(case) as u64
    }

    /// Gives the estimate for these cases.
    pub fn announce(&self, runner: &Runner, cases: &[usize]) {
        let mut runs = IndexMap::<_, usize>::new();
        for &case in cases {
            let is_online = self.heuristics[case / self.entries.len()].is_online();
            let entry = case % self.entries.len();
            let is_made_exact = is_online && !self.entries[entry].scenario.document.fast.is_off();
            *runs.entry((entry, is_made_exact)).or_default() += self.simulations_in(case) as usize;
        }
        let kinds = runs.into_iter().filter_map(|((entry, is_made_exact), runs)| {
            let build = if is_made_exact { simulation_to_steer } else { Simulation::new };
            Some((build(&self.entries[entry].scenario).ok()?.forecast(), runs))
        });
        runner.announce(&Vec::from_iter(kinds));
    }

    /// Runs the cases with these numbers, and returns each case's runs.
    pub fn run(
        &self,
        runner: &Runner,
        cases: &[usize],
        on_case_end: OnRunEnd<Vec<RunScore>>,
    ) -> Result<Vec<Vec<RunScore>>, Abort> {
        self.announce(runner, cases);
        let work = Vec::from_iter(cases.iter().map(|&case| (case, 0..self.first_seeds(case))));
        self.run_seeds(runner, &work, on_case_end)
    }

    /// Runs every case, and then further seeds for as long as the gate wants them.
    pub fn run_all(&self, runner: &Runner) -> Result<Vec<Vec<RunScore>>, Abort> {
        let all = Vec::from_iter(0..self.plan.case_count());
        let mut cases = self.run(runner, &all, &|_, _| Ok(()))?;
        while let Some(gate) = self.plan.gate(&cases) {
            let work = Vec::from_iter(all.iter().filter_map(|&case| {
                Some((case, cases[case].len()..gate[case / self.entries.len()].wanted_seeds?))
            }));
            if work.is_empty() {
                break;
            }
            for ((case, _), runs) in work.iter().zip(self.run_seeds(runner, &work, &|_, _| Ok(()))?)
            {
                cases[*case].extend(runs);
            }
        }
        Ok(cases)
    }

    /// Makes each case's runs of the given numbers.
    fn run_seeds(
        &self,
        runner: &Runner,
        work: &[(usize, Range<usize>)],
        on_case_end: OnRunEnd<Vec<RunScore>>,
    ) -> Result<Vec<Vec<RunScore>>, Abort> {
        let simulations =
            work.iter().map(|(case, runs)| self.runs_per_seed(*case) as usize * runs.len());
        runner.add_planned(simulations.sum());
        let program = |heuristic: &'a Heuristic| {
            Program::new(heuristic.words(), self.options.supervision, runner.interrupted)
        };
        let programs = Vec::from_iter(self.heuristics.iter().map(program));
        runner.map(work, |(case, runs)| {
            let heuristic = case / self.entries.len();
            let entry = case % self.entries.len();
            let evaluator = CaseEvaluator {
                number: *case,
                runner,
                options: self.options,
                heuristic: &self.heuristics[heuristic],
                program: &programs[heuristic],
                entry: &self.entries[entry],
                context: &self.contexts[entry],
                criteria: Criteria::of(&self.goal, entry),
                scale: self.plan.scale,
                terms: &self.plan.terms,
                runs_per_seed: self.runs_per_seed(*case),
            };
            let runs = evaluator.run(runs.clone())?;
            on_case_end(*case, &runs)?;
            Ok(runs)
        })
    }
}

fn check_heuristics(
    entries: &[Entry],
    heuristics: &[Heuristic],
    options: &Options,
) -> Result<(), Error> {
    options.control.check()?;
    if heuristics.iter().all(|heuristic| heuristic.name != options.against) {
        return Err(Error::new(
            "--against",
            format!("`{}` is not being evaluated", options.against),
            "name a heuristic that is",
        ));
    }
    if heuristics.iter().any(|it| matches!(it.kind, HeuristicKind::BuiltIn(Baseline::Oracle))) {
        entries.iter().try_for_each(|it| Oracle::new(&it.stem, &options.control).map(drop))?;
    }
    Ok(())
}

/// The goal, and the name of the objective of every scenario that has none of its own.
fn goal_of(entries: &[Entry], options: &Options) -> Result<(Goal, String), Error> {
    let scenarios = Vec::from_iter(entries.iter().map(|entry| entry.scenario.clone()));
    let goal = Goal::new(&scenarios, options.constraints, options.objective)?;
    let mut common = String::new();
    for scenario in &scenarios {
        let text = options.objective.unwrap_or(DEFAULT_OBJECTIVE);
        let objective = Objective::parse(text, &scenario.document);
        common = objective.map_err(|error| error.under("--objective"))?.to_string();
    }
    Ok((goal, common))
}
