//! The contents of `evaluation.json`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::doubts::World;
use crate::analysis::statistics::Estimate;
use crate::experiment::heuristics::{Control, Settings};
use crate::results::FastRuns;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    pub format: u32,
    /// The version of the standard suite.
    #[serde(default = "first_suite")]
    pub suite: u32,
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
    /// Whether an undecided comparison fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// The command that runs the worst failure or regression alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// The runs that were scored and had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

pub(super) fn first_suite() -> u32 {
    1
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
    /// The scenario's own objective, if that is not the evaluation's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    /// With `--doubts`, the assumed values that are changed in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub world: Option<World>,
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
    /// With `--doubts`, `change` in each of [`Evaluation::worlds`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub change_by_world: Vec<Option<Estimate>>,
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
    /// The runs on the seeds that follow, which only the gate uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further_runs: Vec<RunScore>,
}

impl CaseScore {
    pub fn all_runs(&self) -> impl Iterator<Item = &RunScore> + Clone {
        self.runs.iter().chain(&self.further_runs)
    }
}

/// How a case compares with the same case of `against`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CaseVerdict {
    Win,
    Tie,
    Loss,
    Failed,
    /// The change is large, and the seeds are too few to tell it from noise.
    Undecided,
}

/// How one heuristic did on one scenario and seed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunScore {
    /// A run that failed or did not finish has none.
    pub objective: Option<f64>,
    pub violations: Vec<String>,
    /// The size of the constraints' misses, if there are any. Release 1 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub miss: Option<f64>,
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
    /// The number of seeds compared.
    #[serde(default)]
    pub seeds: usize,
    /// The largest worsening of the objective that a passed check does not rule out, at 95%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub could_miss: Option<f64>,
    /// Whether that is too large for a pass. Only a heuristic's main check can be undecided.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undecided: bool,
}

impl EvaluationTerms {
    /// The seed of a case's run, further runs included.
    pub fn seed(&self, run: usize) -> u64 {
        self.seeds.first().unwrap_or(&0).wrapping_add(run as u64)
    }
}

impl RunScore {
    /// The size of the constraints' misses, if it is known.
    pub fn miss(&self) -> Option<f64> {
        if self.violations.is_empty() { Some(0.0) } else { self.miss }
    }
}

/// The distinct worlds of `scenarios`, which are none without `--doubts`.
pub(crate) fn worlds_of(scenarios: &[SuiteScenario]) -> Vec<&World> {
    let mut worlds = Vec::new();
    for world in scenarios.iter().filter_map(|scenario| scenario.world.as_ref()) {
        worlds.extend((!worlds.contains(&world)).then_some(world));
    }
    worlds
}

impl Evaluation {
    pub fn worlds(&self) -> Vec<&World> {
        worlds_of(&self.scenarios)
    }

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
            let mut runs = case.all_runs().enumerate();
            let (seed, failure) = runs
                .find_map(|(index, run)| Some((self.terms.seed(index), run.failure.as_deref()?)))?;
            Some((score.name.as_str(), scenario.name.as_str(), seed, failure))
        })
    }

    pub fn regressions(&self) -> impl Iterator<Item = (&GateCheck, &str)> {
        self.gate.iter().flatten().filter_map(|check| Some((check, check.regression.as_deref()?)))
    }

    pub fn undecided(&self) -> impl Iterator<Item = &GateCheck> {
        self.gate.iter().flatten().filter(|check| check.undecided)
    }

    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
            && self.regressions().next().is_none()
            && !(self.strict && self.undecided().next().is_some())
    }
}

/// The number of runs that broke a constraint.
pub(crate) fn count_violating(runs: &[RunScore]) -> usize {
    runs.iter().filter(|run| !run.violations.is_empty()).count()
}
