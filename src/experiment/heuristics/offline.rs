//! Heuristics that learn from whole trials.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::failure::{Failure, expect_refused, into_error};
use crate::analysis::Condition;
use crate::experiment::Abort;
use crate::experiment::goal::Goal;
use crate::experiment::objective::Objective;
use crate::results::{RunResult, Status};
use crate::scenario::json;
use crate::{Error, Scenario, Simulation};

/// Proposes settings, is shown a trial of them, and proposes again.
pub trait Offline {
    /// `last` is `None` the first time. With no trials left, any proposal is taken as the choice.
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure>;
}

/// An [`Offline`] heuristic's answer. Its settings are applied on top of the scenario's own, and not
/// on top of earlier proposals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Proposal {
    /// Run a trial of these settings, and ask again.
    Try(Settings),
    /// These settings are the final choice.
    Choose(Settings),
}

/// One run of proposed settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The settings, as they were proposed.
    pub settings: Settings,
    /// The objective, negated if more of it is better. A run that did not finish has none.
    pub cost: Option<f64>,
    /// The constraints that the run broke.
    pub violations: Vec<String>,
    /// The run's result, without the findings of a diagnosis.
    pub result: RunResult,
}

/// The objective and constraints by which the runs of one scenario are scored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Criteria<'a> {
    pub objective: &'a Objective,
    pub constraints: &'a [Condition],
}

/// How one run fared.
pub(crate) struct Judgement {
    /// `None` if the run did not finish.
    pub objective: Option<f64>,
    pub violations: Vec<String>,
    /// The sum of the sizes of the constraints' misses.
    pub miss: f64,
}

impl<'a> Criteria<'a> {
    /// Those of a goal's scenario, which must have the objective.
    pub fn of(goal: &'a Goal, scenario: usize) -> Self {
        let objective = goal.objectives[scenario].as_ref().unwrap_or(&goal.objective);
        Self { objective, constraints: &goal.constraints[scenario] }
    }

    pub fn judge(self, result: &RunResult) -> Judgement {
        let values = json(result);
        let objective = self.objective.of(&values).filter(|_| result.status == Status::Complete);
        let mut judgement = Judgement { objective, violations: Vec::new(), miss: 0.0 };
        for condition in self.constraints {
            let outcome = condition.evaluate(&values);
            judgement.violations.extend((!outcome.passed).then(|| condition.text.clone()));
            judgement.miss += outcome.miss();
        }
        judgement
    }

    pub fn trial(self, settings: Settings, result: RunResult) -> Trial {
        let Judgement { objective, violations, .. } = self.judge(&result);
        let sign = if self.objective.more_is_better() { -1.0 } else { 1.0 };
        Trial { settings, cost: objective.map(|value| sign * value), violations, result }
    }
}

/// The choice of `heuristic` after at most `budget` trials, judged as `rocelab calibrate` judges by default.
pub fn tune(
    scenario: &Scenario,
    heuristic: &mut dyn Offline,
    budget: u64,
) -> Result<Settings, Error> {
    let goal = Goal::new(std::slice::from_ref(scenario), &[], None)?;
    search(scenario, heuristic, budget, Criteria::of(&goal, 0), &|| false)
        .map(|(choice, _)| choice)
        .map_err(expect_refused)
}

/// [`tune`] for a caller that may interrupt it. Returns the choice and the number of trials used.
pub(crate) fn search(
    scenario: &Scenario,
    heuristic: &mut dyn Offline,
    budget: u64,
    criteria: Criteria,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<(Settings, u64), Abort> {
    let mut last = None;
    let mut used = 0;
    loop {
        let settings = match heuristic.propose(last.as_ref(), budget - used).map_err(into_error)? {
            Proposal::Try(settings) if used < budget => settings,
            Proposal::Try(settings) | Proposal::Choose(settings) => return Ok((settings, used)),
        };
        let result = run(scenario, &settings, is_interrupted)?;
        last = Some(criteria.trial(settings, result));
        used += 1;
    }
}

/// One run of `scenario` with a heuristic's settings.
pub(crate) fn run(
    scenario: &Scenario,
    settings: &Settings,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<RunResult, Abort> {
    Simulation::new(&scenario.with_all(settings.normalized()?.iter())?)?
        .run_without_diagnosis(is_interrupted)
        .ok_or(Abort::Interrupted)
}
