//! The constraints and objective of a calibration or a heuristic, and the scoring of runs by them.

use serde::{Deserialize, Serialize};

use super::objective::Objective;
use crate::analysis::Condition;
use crate::results::RunSummary;
use crate::results::metrics::Total;
use crate::{Error, Scenario};

const DEFAULT_CONSTRAINTS: [&str; 2] = ["totals.drops == 0", "totals.paused_share <= 0.05"];
pub(super) const DEFAULT_OBJECTIVE: &str = "totals.tail_us";
/// The cost of a run that did not finish and so lacks the objective, which is as bad as can be.
const MISSING_OBJECTIVE_COST: f64 = 30.0;

#[derive(Debug)]
pub(crate) struct Goal {
    /// The constraints of each scenario.
    pub constraints: Vec<Vec<Condition>>,
    /// The objective in each scenario, or `None` in one that lacks its workload.
    pub objectives: Vec<Option<Objective>>,
    /// The first of those, whose direction all have.
    pub objective: Objective,
}

/// A constraint at the seed on which it was furthest from holding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shortfall {
    pub scenario: usize,
    pub constraint: String,
    pub actual: String,
    /// How far `actual` is from the bound, in the metric's unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<f64>,
    /// If only a stress test showed it: on how many of how many seeds a constraint broke.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_on: Option<[usize; 2]>,
}

/// How good a point is, over all scenarios and seeds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Score {
    /// The mean of the objective's logarithm, negated if need be so that lower is better.
    pub objective: f64,
    /// How far the constraints are from holding. It is zero if all held.
    pub violation: f64,
    /// The deepest queue of any run.
    pub queue_bytes: u64,
}

impl Score {
    pub fn is_feasible(self) -> bool {
        self.violation == 0.0
    }

    /// Orders the better score first: by violation, and then by objective.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        self.violation.total_cmp(&other.violation).then(self.objective.total_cmp(&other.objective))
    }
}

impl Goal {
    /// A constraint or objective that names a workload applies to the scenarios that have it.
    pub fn new(
        scenarios: &[Scenario],
        constraints: &[String],
        objective: Option<&str>,
    ) -> Result<Self, Error> {
        /// Each scenario's parsed value, or the first error if it parsed for none.
        fn keep_parsed<T>(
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
            DEFAULT_CONSTRAINTS.into()
        } else {
            Vec::from_iter(constraints.iter().map(String::as_str))
        };
        let mut all = vec![Vec::new(); scenarios.len()];
        for text in ["status == complete"].into_iter().chain(given) {
            let parsed = keep_parsed(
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
        let own = |scenario: &Scenario| {
            let text = scenario.document.objective.as_deref().unwrap_or(DEFAULT_OBJECTIVE);
            let parsed = Objective::parse(text, &scenario.document);
            parsed.map(Some).map_err(|error| scenario.locate(error.under("objective")))
        };
        let objectives = match objective {
            Some(text) => keep_parsed(
                scenarios.iter().map(|scenario| Objective::parse(text, &scenario.document)),
                "--objective",
            )?,
            None => scenarios.iter().map(own).collect::<Result<_, _>>()?,
        };
        let objective = objectives.iter().flatten().next().expect("one parsed").clone();
        let is_opposed = |own: &&Objective| own.more_is_better() != objective.more_is_better();
        if let Some(own) = objectives.iter().flatten().find(is_opposed) {
            let cause = format!("of `{own}` and `{objective}`, one is to rise and one to fall");
            return Err(Error::new("objective", cause, "give --objective"));
        }
        Ok(Self { constraints: all, objective, objectives })
    }

    /// The mean over the scenarios of the objective's logarithm, on one seed. Lower is better.
    pub fn cost(&self, runs: &[Vec<RunSummary>], seed: usize) -> f64 {
        let sign = if self.objective.more_is_better() { -1.0 } else { 1.0 };
        let costs = self.objectives.iter().zip(runs).filter_map(|(objective, runs)| {
            let value = objective.as_ref()?.of(runs[seed].as_json());
            Some(value.map_or(MISSING_OBJECTIVE_COST, |value| sign * value.max(1e-6).ln()))
        });
        costs.sum::<f64>() / self.objectives.iter().flatten().count() as f64
    }

    /// Converts a cost back to the objective's own unit.
    pub fn value(&self, cost: f64) -> f64 {
        (if self.objective.more_is_better() { -cost } else { cost }).exp()
    }

    /// For each numeric constraint, how far inside its bound each seed's run is. Outside is negative.
    pub(super) fn slacks(&self, runs: &[Vec<RunSummary>]) -> Vec<Vec<f64>> {
        let of_scenario = |(conditions, runs): (&Vec<Condition>, &Vec<RunSummary>)| {
            Vec::from_iter(conditions.iter().map(|condition| {
                let results = runs.iter().map(|run| condition.evaluate(run.as_json()));
                results.filter_map(|it| Some(if it.passed { it.gap? } else { -it.gap? })).collect()
            }))
        };
        self.constraints.iter().zip(runs).flat_map(of_scenario).collect()
    }

    /// Scores `runs`, which are indexed by scenario and seed.
    pub(super) fn score(&self, runs: &[Vec<RunSummary>]) -> (Score, Vec<Shortfall>) {
        let seeds = runs[0].len();
        let mut violation = 0.0;
        let mut shortfalls = Vec::new();
        for (scenario, condition) in self
            .constraints
            .iter()
            .enumerate()
            .flat_map(|(index, list)| list.iter().map(move |each| (index, each)))
        {
            let failed = runs[scenario]
                .iter()
                .map(|run| condition.evaluate(run.as_json()))
                .filter(|result| !result.passed);
            if let Some(worst) =
                failed.max_by(|a, b| a.gap.unwrap_or(0.0).total_cmp(&b.gap.unwrap_or(0.0)))
            {
                violation += worst.miss();
                shortfalls.push(Shortfall {
                    scenario,
                    constraint: condition.text.clone(),
                    actual: worst.actual,
                    by: worst.gap,
                    broken_on: None,
                });
            }
        }
        (
            Score {
                objective: (0..seeds).map(|seed| self.cost(runs, seed)).sum::<f64>() / seeds as f64,
                queue_bytes: runs
                    .iter()
                    .flatten()
                    .map(|run| run.total(Total::PeakQueue) as u64)
                    .max()
                    .unwrap_or(0),
                violation,
            },
            shortfalls,
        )
    }
}
