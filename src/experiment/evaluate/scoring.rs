//! Scores heuristics by comparing their runs seed by seed.

use serde::{Deserialize, Serialize};

use super::outcome::{CaseScore, CaseVerdict, HeuristicScore, RunScore, count_violating};
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::results::metrics::Metric;
use crate::results::metrics::MetricUnit;

/// How values of the objective are compared.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct ObjectiveScale {
    pub more_is_better: bool,
    /// The relative change that still counts as none.
    pub tolerance: f64,
    /// Smaller values are raised to this, since a ratio to 0 has no meaning.
    pub floor: f64,
}

impl ObjectiveScale {
    pub fn new(objective: &Metric, tolerance: f64) -> Self {
        let more_is_better = objective.more_is_better();
        Self {
            more_is_better,
            tolerance,
            floor: if more_is_better || objective.unit() == MetricUnit::Share { 1e-4 } else { 1.0 },
        }
    }

    /// The logarithm of the objective, with its sign such that less is better.
    pub fn cost(self, run: &RunScore) -> Option<f64> {
        run.objective
            .map(|value| value.max(self.floor).ln() * if self.more_is_better { -1.0 } else { 1.0 })
    }

    /// How much worse the first of each pair of cases is, as a share: the geometric mean over the
    /// pairs. `None` if any run lacks the objective, since leaving that run out would bias the mean.
    pub fn worsening(self, pairs: &[[&[RunScore]; 2]], confidence: f64) -> Option<Estimate> {
        let of_seed = |seed: usize| {
            pairs
                .iter()
                .map(|[own, other]| Some(self.cost(&own[seed])? - self.cost(&other[seed])?))
                .sum::<Option<f64>>()
                .map(|sum| sum / pairs.len() as f64)
        };
        let Estimate { mean, low, high } = Estimate::with_confidence(
            confidence,
            (0..pairs.first()?[0].len()).map(of_seed).collect::<Option<Vec<_>>>()?,
        )?;
        Some(Estimate {
            mean: mean.exp_m1(),
            low: low.map(f64::exp_m1),
            high: high.map(f64::exp_m1),
        })
    }

    /// Whether `change` is both significant and over the tolerance.
    pub fn is_worse(self, change: Estimate) -> bool {
        change.is_above_zero() && change.mean > self.tolerance
    }

    /// Constraints come before the objective.
    fn verdict(
        self,
        own: &[RunScore],
        other: &[RunScore],
        change: Option<Estimate>,
    ) -> CaseVerdict {
        match count_violating(own).cmp(&count_violating(other)) {
            _ if own.iter().any(|run| run.failure.is_some()) => CaseVerdict::Failed,
            _ if other.iter().any(|run| run.failure.is_some()) => CaseVerdict::Win,
            std::cmp::Ordering::Less => CaseVerdict::Win,
            std::cmp::Ordering::Greater => CaseVerdict::Loss,
            _ if change.is_some_and(|change| self.is_worse(change)) => CaseVerdict::Loss,
            _ if change
                .is_some_and(|change| change.is_below_zero() && change.mean < -self.tolerance) =>
            {
                CaseVerdict::Win
            }
            _ => CaseVerdict::Tie,
        }
    }

    /// `own`, `against` and `best_fixed` each hold runs by scenario, and then by seed.
    pub fn score(
        self,
        name: &str,
        is_built_in: bool,
        own: &[Vec<RunScore>],
        against: &[Vec<RunScore>],
        best_fixed: Option<&[Vec<RunScore>]>,
    ) -> HeuristicScore {
        let relative_to = |other: &[Vec<RunScore>], scenarios: std::ops::Range<usize>| {
            self.worsening(
                &Vec::from_iter(scenarios.map(|index| [&own[index][..], &other[index]])),
                CONFIDENCE,
            )
        };
        let case = |(index, runs): (usize, &Vec<RunScore>)| {
            let change = relative_to(against, index..index + 1);
            CaseScore {
                verdict: self.verdict(runs, &against[index], change),
                objective: runs
                    .iter()
                    .map(|run| run.objective)
                    .collect::<Option<Vec<_>>>()
                    .and_then(Estimate::of),
                change,
                regret: best_fixed.and_then(|best_fixed| relative_to(best_fixed, index..index + 1)),
                runs: runs.clone(),
            }
        };
        HeuristicScore {
            name: name.into(),
            is_built_in,
            change: relative_to(against, 0..own.len()),
            regret: best_fixed.and_then(|best_fixed| relative_to(best_fixed, 0..own.len())),
            cases: own.iter().enumerate().map(case).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(objectives: [f64; 3]) -> Vec<RunScore> {
        objectives.map(|value| RunScore { objective: Some(value), ..RunScore::default() }).into()
    }

    #[test]
    fn changes_are_geometric_means_and_constraints_come_first() {
        let scale = ObjectiveScale { more_is_better: false, tolerance: 0.02, floor: 1.0 };
        let against = vec![runs([10.0, 20.0, 40.0]); 5];
        let mut own = vec![
            runs([40.0, 80.0, 160.0]),
            runs([5.0, 10.0, 20.0]),
            runs([10.1, 20.2, 40.4]),
            runs([20.0, 20.0, 20.0]),
            runs([5.0, 10.0, 20.0]),
        ];
        own[4][0].violations.push("totals.drops == 0".into());
        let score = scale.score("x", false, &own, &against, None);
        let verdicts = Vec::from_iter(score.cases.iter().map(|case| case.verdict));
        assert_eq!(
            verdicts,
            [
                CaseVerdict::Loss,
                CaseVerdict::Win,
                CaseVerdict::Tie,
                CaseVerdict::Tie,
                CaseVerdict::Loss
            ]
        );
        // 4, 1/2, 1.01, 1 and 1/2.
        assert!((score.change.unwrap().mean - (1.01f64.powf(0.2) - 1.0)).abs() < 1e-12);
        assert_eq!(
            ObjectiveScale { more_is_better: true, ..scale }
                .score("x", false, &own, &against, None)
                .cases[0]
                .verdict,
            CaseVerdict::Win
        );
    }
}
