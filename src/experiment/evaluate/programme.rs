//! What an evaluation is of, and how its runs become its outcome. Shards carry it, so `merge` needs nothing else.

use serde::{Deserialize, Serialize};

use super::baselines::BEST_FIXED;
use super::gate;
use super::outcome::{Evaluation, Run, SuiteScenario, Terms};
use super::scoring::Scale;
use crate::Error;
use crate::experiment::FORMAT;
use crate::lab::coordinator::quoted;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EvaluationPlan {
    #[serde(flatten)]
    pub terms: Terms,
    pub(super) scenarios: Vec<SuiteScenario>,
    /// Each name, and whether it is built in.
    pub(super) heuristics: Vec<(String, bool)>,
    pub(super) against: String,
    pub(super) scale: Scale,
    pub(super) baseline: Option<Evaluation>,
    pub(super) arguments: Rerun,
}

/// The parts of the command that makes one run again.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rerun {
    pub heuristics: Vec<Vec<String>>,
    pub rest: Vec<String>,
}

impl Rerun {
    fn command(&self, heuristic: usize, scenario: &str, seed: u64) -> Option<String> {
        let start = ["rocelab", "evaluate", scenario].map(String::from);
        let seed = ["--seed", &seed.to_string(), "--seeds", "1"].map(String::from);
        Some(quoted(&[&start[..], self.heuristics.get(heuristic)?, &seed, &self.rest].concat()))
    }
}

impl EvaluationPlan {
    /// A case is one heuristic on one scenario, with all its seeds. They are numbered heuristic by heuristic.
    pub fn cases(&self) -> usize {
        self.heuristics.len() * self.scenarios.len()
    }

    pub(super) fn place(&self, name: &str) -> Option<usize> {
        self.heuristics.iter().position(|(own, _)| own == name)
    }

    /// From each case's runs. The scenarios' `paths` are apart, since shards may differ in them.
    pub fn judge(&self, cases: Vec<Vec<Run>>, paths: &[&str]) -> Result<Evaluation, Error> {
        let Self { terms, scenarios, scale, .. } = self;
        let is_whole =
            self.baseline.as_ref().is_none_or(|baseline| baseline.is_whole(terms.seeds.len()))
                && cases.len() == self.cases()
                && !cases.is_empty()
                && cases.iter().all(|runs| runs.len() == terms.seeds.len());
        let Some(against) = self.place(&self.against).filter(|_| is_whole) else {
            return Err(Error::new("", "the shards are damaged", "make them again"));
        };
        let runs = Vec::from_iter(cases.chunks(scenarios.len()));
        let best = self.place(BEST_FIXED).map(|place| runs[place]);
        let standing = |((name, is_built_in), own): (&(String, bool), &&[Vec<Run>])| {
            scale.standing(name, *is_built_in, own, runs[against], best)
        };
        let mut evaluation = Evaluation {
            format: FORMAT,
            terms: terms.clone(),
            scenarios: scenarios.clone(),
            against: self.against.clone(),
            tolerance: scale.tolerance,
            heuristics: self.heuristics.iter().zip(&runs).map(standing).collect(),
            gate: None,
            reproduce: None,
        };
        let (checks, worst) = self
            .baseline
            .as_ref()
            .map(|baseline| gate::judge(&evaluation, baseline, *scale))
            .unzip();
        let failure = evaluation.failures().next().and_then(|(name, scenario, seed, _)| {
            Some((self.place(name)?, scenarios.iter().position(|own| own.name == scenario)?, seed))
        });
        let worst = failure.or(worst
            .flatten()
            .map(|[heuristic, scenario, seed]| (heuristic, scenario, terms.seeds[seed])));
        evaluation.gate = checks;
        evaluation.reproduce = worst.and_then(|(heuristic, scenario, seed)| {
            self.arguments.command(heuristic, paths.get(scenario)?, seed)
        });
        Ok(evaluation)
    }
}
