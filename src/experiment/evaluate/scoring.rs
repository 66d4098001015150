//! Scores heuristics by comparing their runs seed by seed.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::outcome::{CaseScore, CaseVerdict, HeuristicScore, RunScore, count_violating};
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::experiment::goal::Goal;
use crate::experiment::objective::Objective;

/// A change of this many tolerances is no tie, even if it may be noise.
const LARGE_CHANGE: f64 = 5.0;

/// The runs of two heuristics on one scenario, or of two versions of one, by seed.
pub(super) type Pair<'a> = [&'a [RunScore]; 2];

/// The mean over the pairs of the first's `value` less the second's, with its interval over the
/// seeds. `None` if any run lacks the value, since leaving that run out would bias the mean.
pub(super) fn difference(
    pairs: &[Pair],
    confidence: f64,
    value: &dyn Fn(&RunScore) -> Option<f64>,
) -> Option<Estimate> {
    let of_seed = |seed: usize| {
        let each = pairs.iter().map(|[own, other]| Some(value(&own[seed])? - value(&other[seed])?));
        each.sum::<Option<f64>>().map(|sum| sum / pairs.len() as f64)
    };
    let by_seed = (0..pairs.first()?[0].len()).map(of_seed).collect::<Option<Vec<_>>>()?;
    Estimate::with_confidence(confidence, by_seed)
}

/// A [`difference`] of logarithms, as a share.
fn as_share(Estimate { mean, low, high }: Estimate) -> Estimate {
    Estimate { mean: mean.exp_m1(), low: low.map(f64::exp_m1), high: high.map(f64::exp_m1) }
}

/// How much further over their bounds the first's constraints are, as a share.
pub(super) fn miss_growth(pairs: &[Pair], confidence: f64) -> Option<Estimate> {
    difference(pairs, confidence, &RunScore::miss).map(as_share)
}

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
    pub fn new(goal: &Goal, tolerance: f64) -> Self {
        let floors = goal.objectives.iter().flatten().map(Objective::floor);
        let floor = floors.fold(goal.objective.floor(), f64::min);
        Self { more_is_better: goal.objective.more_is_better(), tolerance, floor }
    }

    /// The logarithm of the objective, with its sign such that less is better.
    pub fn cost(self, run: &RunScore) -> Option<f64> {
        run.objective
            .map(|value| value.max(self.floor).ln() * if self.more_is_better { -1.0 } else { 1.0 })
    }

    /// How much worse the first of each pair of cases is, as a share: the geometric mean over the
    /// pairs.
    pub fn worsening(self, pairs: &[Pair], confidence: f64) -> Option<Estimate> {
        difference(pairs, confidence, &|run| self.cost(run)).map(as_share)
    }

    /// Whether `change` is both significant and over the tolerance.
    pub fn is_worse(self, change: Estimate) -> bool {
        change.is_above_zero() && change.mean > self.tolerance
    }

    fn is_better(self, change: Estimate) -> bool {
        change.is_below_zero() && change.mean < -self.tolerance
    }

    /// Constraints come before the objective: first the size of their misses, and then the number.
    /// Speed that breaks a constraint on every seed wins nothing.
    fn verdict(self, pair @ [own, other]: Pair, change: Option<Estimate>) -> CaseVerdict {
        let misses = miss_growth(&[pair], CONFIDENCE);
        let always_violates = count_violating(own) == own.len();
        let is_worse = |change: Option<Estimate>| change.is_some_and(|it| self.is_worse(it));
        let is_better = |change: Option<Estimate>| change.is_some_and(|it| self.is_better(it));
        let is_large = |change: Estimate| {
            change.mean.abs()
                > self.tolerance * if change.low.is_some() { LARGE_CHANGE } else { 1.0 }
        };
        match count_violating(own).cmp(&count_violating(other)) {
            _ if other.iter().any(|run| run.failure.is_some()) => CaseVerdict::Win,
            _ if is_worse(misses) => CaseVerdict::Loss,
            _ if is_better(misses) && always_violates => CaseVerdict::Tie,
            _ if is_better(misses) => CaseVerdict::Win,
            Ordering::Less => CaseVerdict::Win,
            Ordering::Greater => CaseVerdict::Loss,
            _ if is_worse(change) => CaseVerdict::Loss,
            _ if is_better(change) && always_violates => CaseVerdict::Tie,
            _ if is_better(change) => CaseVerdict::Win,
            _ if change.is_some_and(is_large) => CaseVerdict::Undecided,
            _ => CaseVerdict::Tie,
        }
    }

    /// `own`, `against` and `best_fixed` each hold runs by scenario, and then by seed. The first
    /// `seeds` are those that all have. `worlds` has the scenarios of each world.
    pub fn score(
        self,
        (name, is_built_in): &(String, bool),
        [own, against]: [&[Vec<RunScore>]; 2],
        best_fixed: Option<&[Vec<RunScore>]>,
        seeds: usize,
        worlds: &[Vec<usize>],
    ) -> HeuristicScore {
        let relative_to = |other: &[Vec<RunScore>], scenarios: &[usize]| {
            let pairs = scenarios.iter().map(|&at| [&own[at][..seeds], &other[at][..seeds]]);
            self.worsening(&Vec::from_iter(pairs), CONFIDENCE)
        };
        let case = |(index, all): (usize, &Vec<RunScore>)| {
            let (runs, further_runs) = all.split_at(seeds);
            let change = relative_to(against, &[index]);
            let objectives = runs.iter().map(|run| run.objective).collect::<Option<Vec<_>>>();
            CaseScore {
                verdict: match all.iter().any(|run| run.failure.is_some()) {
                    true => CaseVerdict::Failed,
                    false => self.verdict([runs, &against[index][..seeds]], change),
                },
                objective: objectives.and_then(Estimate::of),
                change,
                regret: best_fixed.and_then(|best_fixed| relative_to(best_fixed, &[index])),
                runs: runs.into(),
                further_runs: further_runs.into(),
            }
        };
        let all = Vec::from_iter(0..own.len());
        HeuristicScore {
            name: name.clone(),
            is_built_in: *is_built_in,
            change: relative_to(against, &all),
            regret: best_fixed.and_then(|best_fixed| relative_to(best_fixed, &all)),
            change_by_world: worlds.iter().map(|world| relative_to(against, world)).collect(),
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
        let score = scale.score(&("x".into(), false), [&own, &against], None, 3, &[]);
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
                .score(&("x".into(), false), [&own, &against], None, 3, &[])
                .cases[0]
                .verdict,
            CaseVerdict::Win
        );
    }

    #[test]
    fn a_larger_miss_loses_and_speed_that_always_breaks_a_constraint_does_not_win() {
        let scale = ObjectiveScale { more_is_better: false, tolerance: 0.02, floor: 1.0 };
        let missing = |objective, miss| {
            let violations = vec!["totals.paused_share <= 0.05".into()];
            let run = RunScore { violations, miss: Some(miss), ..runs([objective; 3]).remove(0) };
            vec![run; 3]
        };
        let verdict = |own: &[RunScore], other: &[RunScore]| {
            scale.verdict([own, other], scale.worsening(&[[own, other]], CONFIDENCE))
        };
        assert_eq!(verdict(&missing(5.0, 2.0), &missing(10.0, 1.0)), CaseVerdict::Loss);
        assert_eq!(verdict(&missing(5.0, 1.0), &missing(10.0, 1.0)), CaseVerdict::Tie);
        assert_eq!(verdict(&missing(20.0, 1.0), &missing(10.0, 1.0)), CaseVerdict::Loss);
        assert_eq!(verdict(&runs([48.5; 3])[..1], &runs([10.0; 3])[..1]), CaseVerdict::Undecided);
    }
}
