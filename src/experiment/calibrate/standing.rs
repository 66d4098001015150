//! How a candidate did in each world, and the one score by which the search ranks it.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::outcome::Candidate;
use super::tails::Tails;
use super::trials::Runs;
use crate::Scenario;
use crate::analysis::statistics::{mean, variance};
use crate::experiment::goal::{Goal, Score, Shortfall};
use crate::results::metrics::Total;
use crate::units::number::significant;

/// A constraint is likely to break on some other seed if its mean slack is under this many standard
/// deviations. That counts as much as a tail that is this far past the margin.
const SAFE_DEVIATIONS: f64 = 2.0;
const NARROW_SLACK_EXCESS: f64 = 0.3;
/// Where a price must be paid, a point of a tail past the margin is worth so many of the objective.
const PRICE_WEIGHT: f64 = 5.0;

/// The places of the two reference points among the candidates.
pub(super) const BASELINE: usize = 0;
pub(super) const PFC_ONLY: usize = 1;

/// How a candidate did in one world.
#[derive(Debug, Clone)]
pub(super) struct Standing {
    pub score: Score,
    pub shortfalls: Vec<Shortfall>,
    /// On the search's seeds.
    pub runs: Runs,
    /// The logarithm of each tail over the starting point's.
    pub tail_changes: Tails,
    pub stress: StressRecord,
    /// For each constraint, how far inside its bound each seed was.
    slacks: Vec<Vec<f64>>,
}

/// What the stress test has shown of a candidate in one world.
#[derive(Debug, Clone, Default)]
pub(super) struct StressRecord {
    /// On the test's seeds, from the first.
    pub runs: Runs,
    pub is_complete: bool,
    /// How many hard seeds were known when it last had them.
    pub hard_seeds: usize,
    pub broken_seeds: BTreeSet<u64>,
    /// These two are of the worst seed.
    pub violation: f64,
    pub shortfalls: Vec<Shortfall>,
}

impl StressRecord {
    /// How many of the test's seeds it has had.
    pub fn seeds(&self) -> usize {
        self.runs.first().map_or(0, Vec::len)
    }
}

impl Standing {
    pub fn new(goal: &Goal, runs: Runs, tail_changes: Tails) -> Self {
        let (score, shortfalls) = goal.score(&runs);
        let stress = StressRecord::default();
        Self { score, shortfalls, slacks: goal.slacks(&runs), runs, tail_changes, stress }
    }

    /// Takes in the runs of further seeds. The objective stays, since the other candidates have
    /// only the search's seeds.
    pub fn add(&mut self, further: Self) {
        if further.score.violation > self.score.violation {
            self.score.violation = further.score.violation;
            self.shortfalls = further.shortfalls;
        }
        self.tail_changes.extend(further.tail_changes);
        for (own, further) in self.slacks.iter_mut().zip(further.slacks) {
            own.extend(further);
        }
    }

    /// Whether a constraint is likely to break on some other seed, unless the stress test has told.
    fn has_narrow_slack(&self) -> bool {
        let mut varied = self.slacks.iter().filter(|slacks| slacks.len() > 1);
        !self.stress.is_complete
            && varied.any(|slacks| mean(slacks) < SAFE_DEVIATIONS * variance(slacks).sqrt())
    }

    /// The sum of the logarithms by which tails are worse than `margin` allows.
    pub fn excess_tails(&self, margin: f64, seed_effects: &Tails) -> f64 {
        let changes = self.tail_changes.means(seed_effects).into_iter();
        changes.map(|change| (change - margin.ln_1p()).max(0.0)).sum()
    }
}

/// Settings that have been run.
#[derive(Debug)]
pub(super) struct Evaluated {
    pub settings: IndexMap<String, String>,
    /// Each scenario with the settings applied.
    pub scenarios: Vec<Scenario>,
    /// By the world's number, in the worlds in which the settings have been run.
    pub standings: IndexMap<usize, Standing>,
}

impl Evaluated {
    /// The settings and how they did in `world`, in which they must have been run.
    pub fn candidate(&self, goal: &Goal, world: usize) -> Candidate {
        let Standing { score, shortfalls, runs, .. } = &self.standings[&world];
        let paused = runs.iter().flatten().map(|run| run.total(Total::PausedShare));
        Candidate {
            settings: self.settings.clone(),
            objective: significant(goal.value(score.objective), 9),
            paused_share: paused.fold(0.0, f64::max),
            peak_queue_bytes: score.queue_bytes as f64,
            feasible: score.is_feasible(),
            shortfalls: shortfalls.clone(),
        }
    }
}

/// What a candidate must meet to count as safe.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Standard {
    /// The worlds in which the constraints must hold.
    pub worlds: Vec<usize>,
    /// The share by which a workload's tail may get worse.
    pub margin: Option<f64>,
    pub strictness: Strictness,
}

/// What is made of a tail past the margin, and of a constraint that is likely to break on some
/// seed: one that broke in the stress test or, if there is a margin, one that barely holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Both are unsafe.
    Firm,
    /// A tail within twice the margin is safe, but weighs heavily on the objective.
    Priced,
    /// Both only add to the objective.
    Lenient,
}

impl Standard {
    fn score_in_world(&self, standing: &Standing, seed_effects: &Tails) -> Score {
        let is_narrow = standing.score.is_feasible() && standing.has_narrow_slack();
        let risk = match standing.stress.violation {
            0.0 => NARROW_SLACK_EXCESS * f64::from(is_narrow && self.margin.is_some()),
            violation => NARROW_SLACK_EXCESS + violation,
        };
        let past = |times: f64| {
            self.margin.map_or(0.0, |margin| standing.excess_tails(times * margin, seed_effects))
        };
        let mut score = standing.score;
        match self.strictness {
            Strictness::Firm => score.violation += past(1.0) + risk,
            Strictness::Priced => {
                score.violation += past(2.0) + risk;
                score.objective += PRICE_WEIGHT * past(1.0);
            }
            Strictness::Lenient => score.objective += past(1.0) + risk,
        }
        score
    }

    /// Whether `candidate` has been run in every world.
    pub fn is_settled(&self, candidate: &Evaluated) -> bool {
        self.worlds.iter().all(|world| candidate.standings.contains_key(world))
    }

    /// Each candidate's score in its worst world, or `None` if it has not been run in the first.
    /// The objective is the first world's best, plus the candidate's largest regret in any. Worlds
    /// in which it has not been run are left out, so its true score may be worse.
    pub fn scores(&self, candidates: &[Evaluated]) -> Vec<Option<Score>> {
        let effects = self.worlds.iter().map(|&world| (world, seed_effects(candidates, world)));
        let effects = IndexMap::<_, _>::from_iter(effects);
        let in_world = |candidate: &Evaluated, world: &usize| {
            Some(self.score_in_world(candidate.standings.get(world)?, &effects[world]))
        };
        let best = Vec::from_iter(self.worlds.iter().map(|world| {
            let scores = candidates.iter().filter_map(|each| in_world(each, world));
            scores.min_by(Score::order).map_or(0.0, |best| best.objective)
        }));
        let worst = |candidate: &Evaluated| {
            let mut worst = in_world(candidate, &self.worlds[0])?;
            for (world, own_best) in self.worlds.iter().zip(&best).skip(1) {
                let Some(score) = in_world(candidate, world) else { continue };
                worst.objective = worst.objective.max(score.objective - own_best + best[0]);
                worst.violation = worst.violation.max(score.violation);
                worst.queue_bytes = worst.queue_bytes.max(score.queue_bytes);
            }
            Some(worst)
        };
        candidates.iter().map(worst).collect()
    }
}

/// What each seed did to the candidates that have had the stress test in `world`, or else in the
/// scenarios' own.
fn seed_effects(candidates: &[Evaluated], world: usize) -> Tails {
    let references = |world: usize| {
        let standings = candidates[BASELINE + 1..].iter().filter_map(|it| it.standings.get(&world));
        Vec::from_iter(standings.filter(|it| it.stress.is_complete).map(|it| &it.tail_changes))
    };
    let found = [world, 0].map(references).into_iter().find(|found| !found.is_empty());
    Tails::seed_effects(&found.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A candidate with an objective and a change of its one tail in each world.
    fn candidate(worlds: &[(f64, f64)]) -> Evaluated {
        let standing = |&(objective, tail_change): &(f64, f64)| Standing {
            score: Score { objective, violation: 0.0, queue_bytes: 0 },
            shortfalls: Vec::new(),
            runs: Vec::new(),
            slacks: Vec::new(),
            tail_changes: Tails::of_one_workload(&[tail_change]),
            stress: StressRecord::default(),
        };
        let standings = worlds.iter().map(standing).enumerate().collect();
        Evaluated { settings: IndexMap::new(), scenarios: Vec::new(), standings }
    }

    #[test]
    fn the_score_is_the_largest_regret_and_a_tail_past_the_margin_is_unsafe() {
        let candidates = [
            candidate(&[(1.0, 0.0), (9.0, 0.0)]),
            candidate(&[(2.0, 0.0), (5.5, 0.0)]),
            candidate(&[(4.0, 0.0), (5.0, 0.0)]),
            candidate(&[(3.0, 0.0), (0.0, 0.25)]),
        ];
        let (worlds, strictness) = (vec![0, 1], Strictness::Firm);
        let standard = Standard { worlds, margin: Some(0.0), strictness };
        let scores = Vec::from_iter(standard.scores(&candidates).into_iter().flatten());
        // The safe bests are 1 and 5, so the regrets are 4, 1, 3 and 2.
        assert_eq!(Vec::from_iter(scores.iter().map(|it| it.objective)), [5.0, 2.0, 4.0, 3.0]);
        assert_eq!(Vec::from_iter(scores.iter().map(|it| it.violation)), [0.0, 0.0, 0.0, 0.25]);
    }
}
