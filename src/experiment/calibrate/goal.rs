//! What a calibration must hold to, and what it makes as good as it can.

use serde::{Deserialize, Serialize};

use super::search::Score;
use crate::analysis::Condition;
use crate::results::RunSummary;
use crate::results::metrics::{Metric, Total};
use crate::{Error, Scenario};

const USUAL_CONSTRAINTS: [&str; 2] = ["totals.drops == 0", "totals.paused_share <= 0.05"];
const USUAL_OBJECTIVE: &str = "totals.tail_us";

#[derive(Debug)]
pub(crate) struct Goal {
    /// For each scenario.
    pub constraints: Vec<Vec<Condition>>,
    objectives: Vec<Option<Metric>>,
    pub objective: Metric,
}

/// A constraint at the seed on which it was furthest from holding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shortfall {
    pub scenario: usize,
    pub constraint: String,
    pub actual: String,
    /// How far that is from the bound, in its unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<f64>,
}

impl Goal {
    /// What names a workload applies to the scenarios that have it.
    pub fn new(
        scenarios: &[Scenario],
        constraints: &[String],
        objective: Option<&str>,
    ) -> Result<Self, Error> {
        fn where_possible<T>(
            parsed: impl Iterator<Item = Result<T, Error>>,
            flag: &str,
        ) -> Result<Vec<Option<T>>, Error> {
            let parsed = Vec::from_iter(parsed);
            match &parsed[0] {
                Err(error) if parsed.iter().all(Result::is_err) => Err(error.clone().under(flag)),
                _ => Ok(parsed.into_iter().map(Result::ok).collect()),
            }
        }
        let given = if constraints.is_empty() {
            USUAL_CONSTRAINTS.into()
        } else {
            Vec::from_iter(constraints.iter().map(String::as_str))
        };
        let mut all = vec![Vec::new(); scenarios.len()];
        for text in ["status == complete"].into_iter().chain(given) {
            let parsed = where_possible(
                scenarios.iter().map(|scenario| Condition::parse(text, &scenario.document)),
                "--constraint",
            )?;
            all.iter_mut().zip(parsed).for_each(|(list, condition)| list.extend(condition));
        }
        for (list, scenario) in all.iter_mut().zip(scenarios) {
            for text in &scenario.document.expect {
                if list.iter().all(|known: &Condition| known.text != text.trim()) {
                    list.push(Condition::parse(text, &scenario.document)?);
                }
            }
        }
        let objectives = where_possible(
            scenarios.iter().map(|scenario| {
                Metric::parse(objective.unwrap_or(USUAL_OBJECTIVE), &scenario.document)
            }),
            "--objective",
        )?;
        Ok(Self {
            constraints: all,
            objective: objectives.iter().flatten().next().expect("one parsed").clone(),
            objectives,
        })
    }

    /// The mean over the scenarios of the objective's logarithm, on one seed. Less is better.
    pub fn cost(&self, trials: &[Vec<RunSummary>], seed: usize) -> f64 {
        let sign = if self.objective.more_is_better() { -1.0 } else { 1.0 };
        // An objective is absent from a run that did not finish, which is as bad as can be.
        let costs = self.objectives.iter().zip(trials).filter_map(|(metric, trials)| {
            Some(
                trials[seed]
                    .get(metric.as_ref()?)
                    .map_or(30.0, |value| sign * value.max(1e-6).ln()),
            )
        });
        costs.sum::<f64>() / self.objectives.iter().flatten().count() as f64
    }

    /// From a cost back to the objective's own unit.
    pub fn value(&self, cost: f64) -> f64 {
        (if self.objective.more_is_better() { -cost } else { cost }).exp()
    }

    /// `trials` are by scenario and seed.
    pub(super) fn judge(&self, trials: &[Vec<RunSummary>]) -> (Score, Vec<Shortfall>) {
        let seeds = trials[0].len();
        let mut violation = 0.0;
        let mut shortfalls = Vec::new();
        for (scenario, condition) in self
            .constraints
            .iter()
            .enumerate()
            .flat_map(|(index, list)| list.iter().map(move |each| (index, each)))
        {
            let failed = trials[scenario]
                .iter()
                .map(|trial| condition.judge(trial.as_json()))
                .filter(|verdict| !verdict.passed);
            if let Some(worst) =
                failed.max_by(|a, b| a.gap.unwrap_or(0.0).total_cmp(&b.gap.unwrap_or(0.0)))
            {
                violation += worst.gap.map_or(5.0, |gap| {
                    (gap / if worst.bound == 0.0 { 1.0 } else { worst.bound.abs() })
                        .ln_1p()
                        .max(1e-6)
                });
                shortfalls.push(Shortfall {
                    scenario,
                    constraint: condition.text.clone(),
                    actual: worst.actual,
                    by: worst.gap,
                });
            }
        }
        (
            Score {
                objective: (0..seeds).map(|seed| self.cost(trials, seed)).sum::<f64>()
                    / seeds as f64,
                queue_bytes: trials
                    .iter()
                    .flatten()
                    .map(|trial| trial.total(Total::PeakQueue) as u64)
                    .max()
                    .unwrap_or(0),
                violation,
            },
            shortfalls,
        )
    }
}
