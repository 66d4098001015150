//! `evaluation.json`.

use serde::{Deserialize, Serialize};

use crate::analysis::statistics::Estimate;
use crate::experiment::heuristics::{Control, Settings};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    pub format: u32,
    pub terms: Terms,
    pub scenarios: Vec<SuiteScenario>,
    /// The heuristic that wins and losses are against.
    pub against: String,
    pub tolerance: f64,
    pub heuristics: Vec<HeuristicScore>,
    /// The cases that were set beside a baseline's, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Vec<Check>>,
    /// The command that runs the worst failure or regression alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
}

/// What two evaluations must share to be compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub objective: String,
    pub constraints: Vec<String>,
    pub seeds: Vec<u64>,
    pub budget: u64,
    pub control: Control,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuiteScenario {
    pub name: String,
    /// Of what its file and `--set` say.
    pub fingerprint: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HeuristicScore {
    pub name: String,
    pub is_built_in: bool,
    /// Over all scenarios: how much worse the objective is than that of `against`, and than the best fixed setting's.
    pub change: Option<Estimate>,
    pub regret: Option<Estimate>,
    /// One for each scenario.
    pub cases: Vec<Case>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Case {
    pub verdict: GateVerdict,
    pub objective: Option<Estimate>,
    pub change: Option<Estimate>,
    pub regret: Option<Estimate>,
    /// One for each seed.
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GateVerdict {
    Win,
    Tie,
    Loss,
    Failed,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    /// A run that failed or did not finish has none.
    pub objective: Option<f64>,
    pub violations: Vec<String>,
    pub trials: u64,
    /// What an offline heuristic chose.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
    /// Why the heuristic gave no run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub heuristic: String,
    /// Without one, it is of all scenarios together.
    pub scenario: Option<String>,
    /// How much worse the objective is than in the baseline.
    pub change: Option<Estimate>,
    pub regression: Option<String>,
}

impl Evaluation {
    /// Whether a stored one has so many runs of every case.
    pub fn is_whole(&self, seeds: usize) -> bool {
        self.heuristics.iter().all(|own| {
            own.cases.len() == self.scenarios.len()
                && own.cases.iter().all(|case| case.runs.len() == seeds)
        })
    }

    /// Each with its heuristic, its scenario and the first seed that it failed on.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str, u64, &str)> {
        let cases = self.heuristics.iter().flat_map(|standing| {
            standing.cases.iter().zip(&self.scenarios).map(move |case| (standing, case))
        });
        cases.filter_map(|(standing, (case, course))| {
            let (seed, failure) = self
                .terms
                .seeds
                .iter()
                .zip(&case.runs)
                .find_map(|(seed, run)| Some((*seed, run.failure.as_deref()?)))?;
            Some((standing.name.as_str(), course.name.as_str(), seed, failure))
        })
    }

    pub fn regressions(&self) -> impl Iterator<Item = (&Check, &str)> {
        self.gate.iter().flatten().filter_map(|check| Some((check, check.regression.as_deref()?)))
    }

    pub fn passed(&self) -> bool {
        self.failures().next().is_none() && self.regressions().next().is_none()
    }
}

pub(crate) fn violating(runs: &[Run]) -> usize {
    runs.iter().filter(|run| !run.violations.is_empty()).count()
}
