//! Heuristics that learn from whole trials.

use serde::{Deserialize, Serialize};

use super::{Failure, Settings, failed, refusal};
use crate::analysis::{Condition, Metric};
use crate::experiment::calibrate::Goal;
use crate::experiment::trial::Abort;
use crate::results::RunResult;
use crate::scenario::json;
use crate::{Error, Scenario, Simulation};

/// Proposes settings, is shown a trial of them, and proposes again.
pub trait Offline {
    /// `last` is `None` the first time. With no trials left, whatever it proposes is its choice.
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure>;
}

/// Settings are laid over the scenario's own, and not over earlier proposals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Proposal {
    /// Run these, and ask again.
    Try(Settings),
    /// These are the answer.
    Choose(Settings),
}

/// One run of proposed settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// As they were proposed.
    pub settings: Settings,
    /// The objective, negated if more of it is better. A run that did not finish has none.
    pub cost: Option<f64>,
    /// The constraints that it broke.
    pub violations: Vec<String>,
    /// Without the findings of a diagnosis.
    pub result: RunResult,
}

/// What runs of one scenario are judged by.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Standard<'a> {
    pub objective: &'a Metric,
    pub constraints: &'a [Condition],
}

impl Standard<'_> {
    /// The objective, and the constraints that fail.
    pub fn judge(self, result: &RunResult) -> (Option<f64>, Vec<String>) {
        let result = json(result);
        let broken = self.constraints.iter().filter(|condition| !condition.judge(&result).passed);
        let objective = self.objective.of(&result).filter(|_| result["status"] == "complete");
        (
            objective.and_then(|value| value.as_f64()),
            broken.map(|condition| condition.text.clone()).collect(),
        )
    }
}

/// The choice of `heuristic` after at most `budget` trials, judged as `rocelab calibrate` judges by default.
pub fn tune(
    scenario: &Scenario,
    heuristic: &mut dyn Offline,
    budget: u64,
) -> Result<Settings, Error> {
    let goal = Goal::new(std::slice::from_ref(scenario), &[], None)?;
    let standard = Standard { objective: &goal.objective, constraints: &goal.constraints[0] };
    search(scenario, heuristic, budget, standard, &|| false)
        .map(|(choice, _)| choice)
        .map_err(refusal)
}

/// Gives the trials that it used too.
pub(crate) fn search(
    scenario: &Scenario,
    heuristic: &mut dyn Offline,
    budget: u64,
    standard: Standard,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<(Settings, u64), Abort> {
    let mut last = None;
    let mut used = 0;
    loop {
        let settings = match heuristic.propose(last.as_ref(), budget - used).map_err(failed)? {
            Proposal::Try(settings) if used < budget => settings,
            Proposal::Try(settings) | Proposal::Choose(settings) => return Ok((settings, used)),
        };
        let result = run(scenario, &settings, is_interrupted)?;
        let (objective, violations) = standard.judge(&result);
        let cost =
            objective.map(|value| if standard.objective.more_is_better() { -value } else { value });
        (last, used) = (Some(Trial { settings, cost, violations, result }), used + 1);
    }
}

pub(crate) fn run(
    scenario: &Scenario,
    settings: &Settings,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<RunResult, Abort> {
    Simulation::new(&scenario.with_all(settings.on_devices()?.iter())?)?
        .measure(is_interrupted)
        .ok_or(Abort::Interrupted)
}
