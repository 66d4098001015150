//! The contents of `evaluation.json`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::statistics::Estimate;
use crate::experiment::heuristics::{Control, Settings};
use crate::results::FastRuns;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    pub format: u32,
    pub terms: EvaluationTerms,
    pub scenarios: Vec<SuiteScenario>,
    /// The heuristic that wins and losses are against.
    pub against: String,
    pub tolerance: f64,
    pub heuristics: Vec<HeuristicScore>,
    /// The revision of each built-in heuristic that has changed since the first release.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub revisions: IndexMap<String, u32>,
    /// The comparisons with `--baseline`, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Vec<GateCheck>>,
    /// The command that runs the worst failure or regression alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// The runs that were scored and had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// What two evaluations must share to be compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct EvaluationTerms {
    pub objective: String,
    pub constraints: Vec<String>,
    pub seeds: Vec<u64>,
    pub budget: u64,
    pub control: Control,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuiteScenario {
    pub name: String,
    /// A checksum of what the scenario's file and `--set` say.
    pub fingerprint: String,
}

/// How one heuristic did on the whole suite.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HeuristicScore {
    pub name: String,
    pub is_built_in: bool,
    /// How much worse the objective is than that of `against`, as a share.
    pub change: Option<Estimate>,
    /// How much worse the objective is than that of the best fixed setting, as a share.
    pub regret: Option<Estimate>,
    /// One for each scenario.
    pub cases: Vec<CaseScore>,
}

/// How one heuristic did on one scenario. `change` and `regret` are as in [`HeuristicScore`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CaseScore {
    pub verdict: CaseVerdict,
    pub objective: Option<Estimate>,
    pub change: Option<Estimate>,
    pub regret: Option<Estimate>,
    /// One for each seed.
    pub runs: Vec<RunScore>,
}

/// How a case compares with the same case of `against`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CaseVerdict {
    Win,
    Tie,
    Loss,
    Failed,
}

/// How one heuristic did on one scenario and seed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunScore {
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
    /// The run that was scored, if it had `fast`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// One comparison of the gate.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GateCheck {
    pub heuristic: String,
    /// `None` for all scenarios together.
    pub scenario: Option<String>,
    /// How much worse the objective is than in the baseline.
    pub change: Option<Estimate>,
    /// Why the check failed, if it did.
    pub regression: Option<String>,
}

impl Evaluation {
    /// Whether every case has `seeds` runs, as a damaged file may not.
    pub fn is_whole(&self, seeds: usize) -> bool {
        self.heuristics.iter().all(|score| {
            score.cases.len() == self.scenarios.len()
                && score.cases.iter().all(|case| case.runs.len() == seeds)
        })
    }

    /// Each failed case's heuristic, scenario, first failed seed and cause.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str, u64, &str)> {
        let cases = self.heuristics.iter().flat_map(|score| {
            score.cases.iter().zip(&self.scenarios).map(move |case| (score, case))
        });
        cases.filter_map(|(score, (case, scenario))| {
            let (seed, failure) = self
                .terms
                .seeds
                .iter()
                .zip(&case.runs)
                .find_map(|(seed, run)| Some((*seed, run.failure.as_deref()?)))?;
            Some((score.name.as_str(), scenario.name.as_str(), seed, failure))
        })
    }

    pub fn regressions(&self) -> impl Iterator<Item = (&GateCheck, &str)> {
        self.gate.iter().flatten().filter_map(|check| Some((check, check.regression.as_deref()?)))
    }

    pub fn passed(&self) -> bool {
        self.failures().next().is_none() && self.regressions().next().is_none()
    }
}

/// The number of runs that broke a constraint.
pub(crate) fn count_violating(runs: &[RunScore]) -> usize {
    runs.iter().filter(|run| !run.violations.is_empty()).count()
}
