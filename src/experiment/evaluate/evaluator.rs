//! Checks an evaluation's inputs, and runs its cases.

use indexmap::IndexMap;

use super::baselines::{Baseline, REVISIONS, fixed_settings};
use super::case::CaseEvaluator;
use super::comparable::{check_comparable, check_same_engine};
use super::options::{Heuristic, HeuristicKind, Options};
use super::outcome::{Evaluation, EvaluationTerms, RunScore, SuiteScenario};
use super::plan::{EvaluationPlan, RerunCommand};
use super::scoring::ObjectiveScale;
use crate::experiment::Abort;
use crate::experiment::goal::Goal;
use crate::experiment::heuristics::Context;
use crate::experiment::heuristics::offline::Criteria;
use crate::experiment::heuristics::online::simulation_to_steer;
use crate::experiment::trial::{OnRunEnd, Runner, check_run_limit, seeds};
use crate::results::metrics::Metric;
use crate::{Error, Scenario, Simulation};

/// An evaluation that is ready to run.
pub(crate) struct Evaluator<'a> {
    pub plan: EvaluationPlan,
    scenarios: Vec<Scenario>,
    contexts: Vec<Context>,
    goal: Goal,
    heuristics: &'a [Heuristic],
    options: &'a Options<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        suite: &[(String, Scenario)],
        heuristics: &'a [Heuristic],
        options: &'a Options,
        baseline: Option<Evaluation>,
        arguments: RerunCommand,
    ) -> Result<Self, Error> {
        options.control.check()?;
        let scenarios = Vec::from_iter(suite.iter().map(|(_, scenario)| scenario.clone()));
        let goal = Goal::new(&scenarios, options.constraints, options.objective)?;
        scenarios.iter().try_for_each(|each| {
            Metric::parse(&goal.objective.to_string(), &each.document)
                .map(drop)
                .map_err(|error| error.under("--objective"))
        })?;
        if heuristics.iter().all(|heuristic| heuristic.name != options.against) {
            return Err(Error::new(
                "--against",
                format!("`{}` is not being evaluated", options.against),
                "name a heuristic that is",
            ));
        }
        let fingerprints = suite.iter().map(fingerprint).collect::<Result<Vec<_>, _>>()?;
        let terms = EvaluationTerms {
            objective: goal.objective.to_string(),
            constraints: options.constraints.into(),
            seeds: seeds(&scenarios[0], 0, options.seeds),
            budget: options.budget,
            control: options.control,
        };
        if let Some(baseline) = &baseline {
            check_comparable(baseline, &terms, &fingerprints, heuristics)?;
            check_same_engine(baseline, suite)?;
        }
        let plan = EvaluationPlan {
            terms,
            scenarios: fingerprints,
            heuristics: heuristics
                .iter()
                .map(|each| (each.name.clone(), each.is_built_in()))
                .collect(),
            revisions: (REVISIONS.iter())
                .filter(|(name, _)| heuristics.iter().any(|each| each.name == *name))
                .map(|&(name, revision)| (name.into(), revision))
                .collect(),
            against: options.against.into(),
            scale: ObjectiveScale::new(&goal.objective, options.tolerance),
            baseline,
            arguments,
        };
        let contexts = scenarios.iter().map(Context::of).collect::<Result<_, _>>()?;
        let evaluator = Self { plan, scenarios, contexts, goal, heuristics, options };
        let planned =
            (0..evaluator.plan.case_count()).map(|case| evaluator.simulations_in(case)).sum();
        check_run_limit(planned, "lower --budget or --seeds, or choose fewer with --builtin")
            .map(|()| evaluator)
    }

    /// The most simulations that `heuristic` needs for one scenario and seed.
    fn runs_per_seed(&self, heuristic: &Heuristic) -> u64 {
        match heuristic.kind {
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

    /// The most simulations that a case needs.
    pub fn simulations_in(&self, case: usize) -> u64 {
        self.runs_per_seed(&self.heuristics[case / self.scenarios.len()]) * self.options.seeds
    }

    /// Gives the estimate for these cases.
    pub fn announce(&self, runner: &Runner, cases: &[usize]) {
        let mut runs = IndexMap::<_, usize>::new();
        for &case in cases {
            let is_online = self.heuristics[case / self.scenarios.len()].is_online();
            let scenario = case % self.scenarios.len();
            let is_made_exact = is_online && !self.scenarios[scenario].document.fast.is_off();
            *runs.entry((scenario, is_made_exact)).or_default() +=
                self.simulations_in(case) as usize;
        }
        let kinds = runs.into_iter().filter_map(|((scenario, is_made_exact), runs)| {
            let build = if is_made_exact { simulation_to_steer } else { Simulation::new };
            Some((build(&self.scenarios[scenario]).ok()?.forecast(), runs))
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
        runner.add_planned(cases.iter().map(|&case| self.simulations_in(case) as usize).sum());
        runner.map(cases, |&case| {
            let heuristic = &self.heuristics[case / self.scenarios.len()];
            let scenario = case % self.scenarios.len();
            let evaluator = CaseEvaluator {
                number: case,
                runner,
                options: self.options,
                heuristic,
                scenario: &self.scenarios[scenario],
                context: &self.contexts[scenario],
                criteria: Criteria {
                    objective: &self.goal.objective,
                    constraints: &self.goal.constraints[scenario],
                },
                scale: self.plan.scale,
                seeds: &self.plan.terms.seeds,
                runs_per_seed: self.runs_per_seed(heuristic),
            };
            let runs = evaluator.run()?;
            on_case_end(case, &runs)?;
            Ok(runs)
        })
    }
}

/// The fingerprint leaves out defaults, so that stored baselines outlive a release that adds a
/// setting. It leaves out `fast` too, which changes neither the fabric nor the traffic.
fn fingerprint((name, scenario): &(String, Scenario)) -> Result<SuiteScenario, Error> {
    let mut written = scenario.with("seed", "0")?.draft().value().clone();
    if let Some(keys) = written.as_object_mut() {
        keys.retain(|key, _| !key.eq_ignore_ascii_case("fast"));
    }
    written.sort_all_objects();
    Ok(SuiteScenario {
        name: name.clone(),
        fingerprint: format!("{:08x}", crc32fast::hash(written.to_string().as_bytes())),
    })
}
