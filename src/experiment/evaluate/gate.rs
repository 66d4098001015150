//! The regression gate, which compares one heuristic's runs with those of a baseline.
//!
//! It looks at the runs after 5, 10, 20 seeds and so on, for as long as it cannot decide and the
//! baseline has more. The main check pools the objective over the scenarios, and gets most of the
//! chance of a false alarm. The other checks share the rest.

use super::outcome::{GateCheck, RunScore};
use super::scoring::{ObjectiveScale, Pair, difference, miss_growth};
use crate::analysis::statistics::{CONFIDENCE, Estimate};

/// The chances of a false alarm from the main check, and from all the others together.
const MAIN_RISK: f64 = 0.03;
const OTHER_RISK: f64 = 0.015;
/// The part of those that is kept for the last look, if there are several.
const LAST_LOOK_SHARE: f64 = 2.0 / 3.0;
/// A pass must rule out a regression of this many tolerances.
pub(crate) const RESOLUTION: f64 = 2.0;
/// The miss of one drop, or of a value at twice its bound, which is never noise.
const CLEAR_MISS: f64 = 0.69;

/// One scenario's runs in this evaluation and in the baseline, by seed.
#[derive(Debug, Clone)]
pub(super) struct PairedCase<'a> {
    pub scenario: &'a str,
    pub objective: &'a str,
    pub current: Vec<RunScore>,
    pub baseline: Vec<RunScore>,
}

pub(super) struct Gate<'a> {
    pub heuristic: &'a str,
    pub cases: Vec<PairedCase<'a>>,
    pub scale: ObjectiveScale,
    /// The seeds of the first look, and the most of any.
    pub first: usize,
    pub most: usize,
}

/// What the gate made of the seeds that it had.
#[derive(Debug, Default)]
pub(super) struct GateOutcome {
    pub checks: Vec<GateCheck>,
    /// The seeds of the next look, if it needs one for which there are no runs yet.
    pub wanted_seeds: Option<usize>,
    /// The worst run among the regressions: how bad it is, its case and its number.
    pub worst: Option<(RegressionSize, usize, usize)>,
}

/// How much worse one run is than the baseline's: by its constraints' miss, and then by its cost.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct RegressionSize(f64, f64);

/// The two-sided confidence of a one-sided test with this chance of a false alarm.
fn confidence(risk: f64) -> f64 {
    1.0 - 2.0 * risk
}

impl Gate<'_> {
    pub fn decide(&self) -> GateOutcome {
        let doubled = |&seeds: &usize| (seeds < self.most).then(|| self.most.min(2 * seeds));
        let looks = Vec::from_iter(std::iter::successors(Some(self.first), doubled));
        let available = self.cases.iter().map(|case| case.current.len()).min().unwrap_or(0);
        let mut outcome = GateOutcome::default();
        for &seeds in &looks {
            if seeds > available {
                return GateOutcome { wanted_seeds: Some(seeds), ..outcome };
            }
            let share = match looks.len() - 1 {
                0 => 1.0,
                _ if seeds == self.most => LAST_LOOK_SHARE,
                earlier => (1.0 - LAST_LOOK_SHARE) / earlier as f64,
            };
            let is_settled;
            (outcome, is_settled) = self.look(seeds, share);
            if is_settled {
                break;
            }
        }
        outcome
    }

    /// The checks on the first `seeds`, with `share` of the risk, and whether they settle the matter.
    fn look(&self, seeds: usize, share: f64) -> (GateOutcome, bool) {
        let pairs = Vec::from_iter(self.cases.iter().map(|case| case.pair(seeds)));
        let all = Vec::from_iter(0..pairs.len());
        // Meeting the constraints on more seeds may cost time, so it excuses a worse objective.
        let pooled = Vec::from_iter(all.iter().copied().filter(|&at| !violates_less(pairs[at])));
        // A test of constraints that no run has broken cannot raise an alarm, so it is not counted.
        let violating = pairs.iter().filter(|pair| pair[0].iter().any(is_violating)).count();
        let tests = pooled.len() + 2 * violating + 1;
        let [main, other] = [MAIN_RISK, OTHER_RISK / tests as f64].map(|it| confidence(it * share));
        let mut outcome = GateOutcome::default();
        let mut is_suspect = false;
        let groups = all.chunks(1).chain((pooled.len() > 1).then_some(&pooled[..]));
        for group in groups {
            let is_main = group == pooled;
            let own = Vec::from_iter(group.iter().map(|&at| pairs[at]));
            let regression_at = |of_objective: f64, of_constraints: f64| {
                let is_excused = !pooled.contains(&group[0]);
                let single = (group.len() == 1).then(|| &self.cases[group[0]]);
                let objective = single.map_or("the objective", |case| case.objective);
                (single.and_then(|case| self.broken(case, seeds, of_constraints)))
                    .or_else(|| self.larger_miss(&own, of_constraints))
                    .or_else(|| self.worse(objective, &own, of_objective).filter(|_| !is_excused))
            };
            let regression = regression_at(if is_main { main } else { other }, other);
            is_suspect |= regression_at(CONFIDENCE, CONFIDENCE).is_some();
            let bound = self.change(&own, confidence(1.0 - CONFIDENCE)).and_then(|it| it.high);
            let could_miss =
                bound.filter(|_| regression.is_none()).map(|it| it.max(self.scale.tolerance));
            for &at in group.iter().filter(|_| regression.is_some()) {
                for run in (0..).zip(self.sizes(pairs[at])).map(|(run, size)| (size, at, run)) {
                    outcome.worst = outcome.worst.filter(|worst| worst.0 > run.0).or(Some(run));
                }
            }
            outcome.checks.push(GateCheck {
                heuristic: self.heuristic.into(),
                scenario: (group.len() == 1).then(|| self.cases[group[0]].scenario.into()),
                change: self.change(&own, CONFIDENCE),
                regression,
                seeds,
                could_miss,
                undecided: is_main && could_miss > Some(RESOLUTION * self.scale.tolerance),
            });
        }
        let has_failed = pairs.iter().flat_map(|pair| pair[0]).any(|run| run.failure.is_some());
        if has_failed || outcome.worst.is_some() {
            outcome.checks.iter_mut().for_each(|check| check.undecided = false);
            return (outcome, true);
        }
        let is_settled = !is_suspect && outcome.checks.iter().all(|check| !check.undecided);
        (outcome, is_settled)
    }

    /// How much worse the objective is, over the seeds on which the baseline finished every case.
    fn change(&self, pairs: &[Pair], confidence: f64) -> Option<Estimate> {
        let has_finished = |seed: usize| pairs.iter().all(|pair| pair[1][seed].objective.is_some());
        let keep_finished = |runs: &[RunScore]| -> Vec<RunScore> {
            let finished = runs.iter().enumerate().filter(|(seed, _)| has_finished(*seed));
            finished
                .map(|(_, run)| RunScore { objective: run.objective, ..Default::default() })
                .collect()
        };
        let finished = Vec::from_iter(pairs.iter().map(|pair| pair.map(keep_finished)));
        let pairs = Vec::from_iter(finished.iter().map(|[current, before]| [&current[..], before]));
        self.scale.worsening(&pairs, confidence)
    }

    fn worse(&self, objective: &str, pairs: &[Pair], confidence: f64) -> Option<String> {
        let change = self.change(pairs, confidence).filter(|&it| self.scale.is_worse(it))?;
        Some(format!("{objective} is {:.1}% worse", 100.0 * change.mean))
    }

    fn larger_miss(&self, pairs: &[Pair], confidence: f64) -> Option<String> {
        let growth = miss_growth(pairs, confidence).filter(|&it| self.scale.is_worse(it))?;
        Some(format!("its constraints are {:.1}% further over their bounds", 100.0 * growth.mean))
    }

    /// The regression, if runs no longer finish, or if a constraint fails more often than noise
    /// explains. One that always held must not fail at all or, where seeds can be added, not by a
    /// clear miss. A heuristic that failed is reported as a failure instead.
    fn broken(&self, case: &PairedCase, seeds: usize, confidence: f64) -> Option<String> {
        let pair @ [current, baseline] = case.pair(seeds);
        let runs = || current.iter().zip(baseline);
        let lost = runs().filter(|(now, then)| now.objective.is_none() && then.objective.is_some());
        if let lost @ 1.. = lost.count()
            && current.iter().all(|run| run.failure.is_none())
        {
            return Some(format!("{lost} of its runs no longer finish"));
        }
        current.iter().flat_map(|run| &run.violations).find_map(|constraint| {
            let fails = |run: &RunScore| run.violations.contains(constraint);
            let is_clear = |(now, then): (&RunScore, &RunScore)| {
                fails(now) && now.miss() >= then.miss().map(|miss| miss + CLEAR_MISS)
            };
            let is_new = !case.baseline.iter().any(fails)
                && (self.most == self.first || runs().any(is_clear));
            let is_more = difference(&[pair], confidence, &|run| Some(f64::from(fails(run))))
                .is_some_and(Estimate::is_above_zero);
            let [now, before] = pair.map(|runs| runs.iter().filter(|run| fails(run)).count());
            (is_new || is_more).then(|| {
                format!("`{constraint}` fails on {now} of {seeds} seeds, and did on {before}")
            })
        })
    }

    fn sizes<'a>(
        &self,
        [current, baseline]: Pair<'a>,
    ) -> impl Iterator<Item = RegressionSize> + use<'a> {
        let scale = self.scale;
        current.iter().zip(baseline).map(move |(now, then)| {
            let added = |of: &dyn Fn(&RunScore) -> Option<f64>| {
                of(now).zip(of(then)).map_or(0.0, |(now, then)| now - then)
            };
            RegressionSize(added(&RunScore::miss).max(0.0), added(&|run| scale.cost(run)))
        })
    }
}

impl PairedCase<'_> {
    fn pair(&self, seeds: usize) -> Pair<'_> {
        [&self.current[..seeds], &self.baseline[..seeds]]
    }
}

fn is_violating(run: &RunScore) -> bool {
    !run.violations.is_empty()
}

/// Whether fewer runs break a constraint, by more than noise explains.
fn violates_less(pair: Pair) -> bool {
    let change = difference(&[pair], CONFIDENCE, &|run| Some(f64::from(is_violating(run))));
    change.is_some_and(Estimate::is_below_zero)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand_distr::{Distribution, Normal};

    use super::*;

    /// Ten scenarios of 20 seeds, whose runs have 8% of noise. The first is `worse[1]` times as slow
    /// as in the baseline, and the others `worse[0]`.
    fn decide(random: &mut Xoshiro256PlusPlus, worse: [f64; 2]) -> Vec<GateCheck> {
        let noise = Normal::new(0.0f64, 0.08).unwrap();
        let mut runs = |factor: f64| {
            let objectives = (0..20).map(|_| Some(100.0 * factor * noise.sample(random).exp()));
            Vec::from_iter(objectives.map(|objective| RunScore { objective, ..Default::default() }))
        };
        let case = |index: usize| {
            let current = runs(worse[usize::from(index == 0)]);
            PairedCase { scenario: "s", objective: "tail", current, baseline: runs(1.0) }
        };
        let scale = ObjectiveScale { more_is_better: false, tolerance: 0.02, floor: 1.0 };
        let cases = (0..10).map(case).collect();
        Gate { heuristic: "h", cases, scale, first: 5, most: 20 }.decide().checks
    }

    #[test]
    fn it_catches_nine_regressions_in_ten_and_errs_at_most_once_in_twenty() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut alarms = |worse| {
            let fails = |checks: Vec<GateCheck>| checks.iter().any(|it| it.regression.is_some());
            (0..200).filter(|_| fails(decide(&mut random, worse))).count()
        };
        let found = [[1.0, 1.0], [1.05, 1.05], [1.0, 1.25]].map(&mut alarms);
        assert!(found[0] <= 10 && found[1] >= 180 && found[2] >= 180, "{found:?}");
    }

    #[test]
    fn a_clear_case_takes_the_first_seeds_alone() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for (factor, could_miss) in [(1.5, None), (0.7, Some(0.02))] {
            let main = decide(&mut random, [factor; 2]).pop().unwrap();
            assert_eq!((main.seeds, main.could_miss), (5, could_miss));
        }
    }
}
