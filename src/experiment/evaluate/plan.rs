//! An evaluation's plan, and how its runs become an [`Evaluation`].

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::baselines::BEST_FIXED;
use super::gate;
use super::outcome::{Evaluation, EvaluationTerms, RunScore, SuiteScenario};
use super::scoring::ObjectiveScale;
use crate::experiment::FORMAT;
use crate::lab::coordinator::shell_quoted;
use crate::results::FastRuns;

/// What is evaluated, and against what. Shards store the plan, so `merge` needs nothing else.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EvaluationPlan {
    #[serde(flatten)]
    pub terms: EvaluationTerms,
    pub(super) scenarios: Vec<SuiteScenario>,
    /// Each heuristic's name, and whether the heuristic is built in.
    pub(super) heuristics: Vec<(String, bool)>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(super) revisions: IndexMap<String, u32>,
    pub(super) against: String,
    pub(super) scale: ObjectiveScale,
    pub(super) baseline: Option<Evaluation>,
    pub(super) arguments: RerunCommand,
}

/// The parts of the command line that repeats a single run.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RerunCommand {
    /// The flags that select each heuristic.
    pub heuristics: Vec<Vec<String>>,
    /// The flags that all runs share.
    pub rest: Vec<String>,
}

impl RerunCommand {
    fn command(&self, heuristic: usize, scenario: &str, seed: u64) -> Option<String> {
        let start = ["rocelab", "evaluate", scenario].map(String::from);
        let seed = ["--seed", &seed.to_string(), "--seeds", "1"].map(String::from);
        Some(shell_quoted(
            &[&start[..], self.heuristics.get(heuristic)?, &seed, &self.rest].concat(),
        ))
    }
}

impl EvaluationPlan {
    /// The number of cases. Cases are numbered heuristic by heuristic.
    pub fn case_count(&self) -> usize {
        self.heuristics.len() * self.scenarios.len()
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.heuristics.iter().position(|(other, _)| other == name)
    }

    /// Scores each case's runs, and applies the gate. The scenarios' `paths` are not part of the
    /// plan, since shards may differ in them. `None` if the runs do not fit the plan.
    pub fn score(&self, cases: Vec<Vec<RunScore>>, paths: &[&str]) -> Option<Evaluation> {
        let Self { terms, scenarios, scale, .. } = self;
        let is_whole =
            self.baseline.as_ref().is_none_or(|baseline| baseline.is_whole(terms.seeds.len()))
                && cases.len() == self.case_count()
                && !cases.is_empty()
                && cases.iter().all(|runs| runs.len() == terms.seeds.len());
        let against = self.index_of(&self.against).filter(|_| is_whole)?;
        let runs = Vec::from_iter(cases.chunks(scenarios.len()));
        let best_fixed = self.index_of(BEST_FIXED).map(|index| runs[index]);
        let score = |((name, is_built_in), own_runs): (&(String, bool), &&[Vec<RunScore>])| {
            scale.score(name, *is_built_in, own_runs, runs[against], best_fixed)
        };
        let mut evaluation = Evaluation {
            format: FORMAT,
            terms: terms.clone(),
            scenarios: scenarios.clone(),
            against: self.against.clone(),
            tolerance: scale.tolerance,
            heuristics: self.heuristics.iter().zip(&runs).map(score).collect(),
            revisions: self.revisions.clone(),
            gate: None,
            reproduce: None,
            fast: FastRuns::sum(cases.iter().flatten().map(|run| run.fast)),
        };
        let (checks, worst_regression) = self
            .baseline
            .as_ref()
            .map(|baseline| gate::compare(&evaluation, baseline, *scale))
            .unzip();
        let first_failure = evaluation.failures().next().and_then(|(name, scenario, seed, _)| {
            Some((
                self.index_of(name)?,
                scenarios.iter().position(|each| each.name == scenario)?,
                seed,
            ))
        });
        let worst = first_failure.or(worst_regression
            .flatten()
            .map(|run| (run.heuristic, run.scenario, terms.seeds[run.seed])));
        evaluation.gate = checks;
        evaluation.reproduce = worst.and_then(|(heuristic, scenario, seed)| {
            self.arguments.command(heuristic, paths.get(scenario)?, seed)
        });
        Some(evaluation)
    }
}
