//! An evaluation's plan, and how its runs become an [`Evaluation`].

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::baselines::BEST_FIXED;
use super::gate::{Gate, GateOutcome, PairedCase};
use super::outcome::{
    Evaluation, EvaluationTerms, RunScore, SuiteScenario, first_suite, worlds_of,
};
use super::scoring::ObjectiveScale;
use crate::analysis::doubts::World;
use crate::experiment::FORMAT;
use crate::lab::coordinator::shell_quoted;
use crate::results::FastRuns;

/// What is evaluated, and against what. Shards store the plan, so `merge` needs nothing else.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EvaluationPlan {
    #[serde(flatten)]
    pub terms: EvaluationTerms,
    #[serde(default = "first_suite")]
    pub(super) suite: u32,
    /// The most seeds of a user's heuristic, if that may have more than the `terms` give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) most_seeds: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) strict: bool,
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
    fn command(&self, heuristic: usize, path: &str, world: &World, seed: u64) -> Option<String> {
        let start = ["rocelab", "evaluate", path].map(String::from);
        let seed = ["--seed", &seed.to_string(), "--seeds", "1"].map(String::from);
        let world = world.0.iter().flat_map(|(key, to)| ["--set".into(), format!("{key}={to}")]);
        let heuristic = self.heuristics.get(heuristic)?;
        Some(shell_quoted(
            &[&start[..], heuristic, &seed, &Vec::from_iter(world), &self.rest].concat(),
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

    /// The most seeds that a case may run on.
    pub(super) fn most_seeds_of(&self, case: usize) -> usize {
        let (_, is_built_in) = self.heuristics[case / self.scenarios.len()];
        self.most_seeds.filter(|_| !is_built_in).unwrap_or(self.terms.seeds.len())
    }

    /// The gate's outcome for each heuristic. It is empty for one that the baseline lacks, or has
    /// in another revision. The runs must fit the plan.
    pub(super) fn gate(&self, cases: &[Vec<RunScore>]) -> Option<Vec<GateOutcome>> {
        let baseline = self.baseline.as_ref()?;
        let of_heuristic = |(index, runs): (usize, &[Vec<RunScore>])| {
            let (name, _) = &self.heuristics[index];
            let is_same = self.revisions.get(name) == baseline.revisions.get(name);
            let earlier = baseline.heuristics.iter().find(|it| is_same && it.name == *name)?;
            let pair = |(scenario, current): (&'_ SuiteScenario, &Vec<RunScore>)| {
                let at = baseline.scenarios.iter().position(|other| other == scenario)?;
                let SuiteScenario { name, objective, .. } = &baseline.scenarios[at];
                Some(PairedCase {
                    scenario: name,
                    objective: objective.as_ref().unwrap_or(&self.terms.objective),
                    current: current.clone(),
                    baseline: earlier.cases[at].all_runs().cloned().collect(),
                })
            };
            let cases: Vec<_> = self.scenarios.iter().zip(runs).map(pair).collect::<Option<_>>()?;
            let most = cases.iter().map(|case| case.baseline.len());
            let most = most.fold(self.most_seeds_of(index * runs.len()), usize::min);
            let first = self.terms.seeds.len();
            Some(Gate { heuristic: name, cases, scale: self.scale, first, most }.decide())
        };
        let each = cases.chunks(self.scenarios.len()).enumerate().map(of_heuristic);
        Some(each.map(Option::unwrap_or_default).collect())
    }

    /// Scores each case's runs, and applies the gate. The scenarios' `paths` are not part of the
    /// plan, since shards may differ in them. `None` if the runs do not fit the plan.
    pub fn score(&self, cases: Vec<Vec<RunScore>>, paths: &[&str]) -> Option<Evaluation> {
        let Self { terms, scenarios, scale, .. } = self;
        let seeds = terms.seeds.len();
        let is_whole = self.baseline.as_ref().is_none_or(|baseline| baseline.is_whole(seeds))
            && cases.len() == self.case_count()
            && !cases.is_empty()
            && cases.iter().all(|runs| runs.len() >= seeds);
        let against = self.index_of(&self.against).filter(|_| is_whole)?;
        let runs = Vec::from_iter(cases.chunks(scenarios.len()));
        let best_fixed = self.index_of(BEST_FIXED).map(|index| runs[index]);
        let worlds = Vec::from_iter(worlds_of(scenarios).into_iter().map(|world| {
            let is_in_world = |&at: &usize| scenarios[at].world.as_ref() == Some(world);
            Vec::from_iter((0..scenarios.len()).filter(is_in_world))
        }));
        let score = |(heuristic, own): (_, &&[Vec<RunScore>])| {
            scale.score(heuristic, [own, runs[against]], best_fixed, seeds, &worlds)
        };
        let gate = self.gate(&cases);
        let regressed = (0..).zip(gate.iter().flatten()).filter_map(|(heuristic, outcome)| {
            outcome.worst.map(|(size, scenario, run)| (size, (heuristic, scenario, run)))
        });
        let regressed =
            regressed.reduce(|worst, next| if next.0 >= worst.0 { next } else { worst });
        let failed = cases.iter().enumerate().find_map(|(case, runs)| {
            let run = runs.iter().position(|run| run.failure.is_some())?;
            Some((case / scenarios.len(), case % scenarios.len(), run))
        });
        let reproduce = failed.or(regressed.map(|it| it.1)).and_then(|(heuristic, at, run)| {
            let world = scenarios[at].world.clone().unwrap_or_default();
            let path = paths.get(at / worlds.len().max(1))?;
            self.arguments.command(heuristic, path, &world, terms.seed(run))
        });
        Some(Evaluation {
            format: FORMAT,
            suite: self.suite,
            terms: terms.clone(),
            scenarios: scenarios.clone(),
            against: self.against.clone(),
            tolerance: scale.tolerance,
            heuristics: self.heuristics.iter().zip(&runs).map(score).collect(),
            revisions: self.revisions.clone(),
            gate: gate.map(|all| all.into_iter().flat_map(|each| each.checks).collect()),
            strict: self.strict,
            reproduce,
            fast: FastRuns::sum(cases.iter().flat_map(|runs| &runs[..seeds]).map(|run| run.fast)),
        })
    }
}
