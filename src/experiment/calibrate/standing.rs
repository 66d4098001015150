//! How a candidate did in each world, and the one score by which the search ranks it.

use indexmap::IndexMap;

use super::outcome::Candidate;
use super::trials::Runs;
use crate::Scenario;
use crate::experiment::contrast::tail_metric;
use crate::experiment::goal::{Goal, Score, Shortfall};
use crate::results::metrics::Total;
use crate::units::number::significant;

/// A constraint is likely to break on some other seed if its mean slack is under this many standard
/// deviations. That counts as much as a tail that is this far past the margin.
const SAFE_DEVIATIONS: f64 = 2.0;
const NARROW_SLACK_EXCESS: f64 = 0.3;

/// How a candidate did in one world.
#[derive(Debug, Clone)]
pub(super) struct Standing {
    pub score: Score,
    pub shortfalls: Vec<Shortfall>,
    /// On the search's seeds.
    pub runs: Runs,
    /// For each workload, the logarithm of its tail over the starting point's, on each seed.
    tail_changes: Vec<Vec<f64>>,
    /// For each constraint, how far inside its bound each seed was.
    slacks: Vec<Vec<f64>>,
}

impl Standing {
    /// `before` are the starting point's runs, in the same world and on the same seeds.
    pub fn new(goal: &Goal, scenarios: &[Scenario], before: &Runs, after: Runs) -> Self {
        let (score, shortfalls) = goal.score(&after);
        let mut tail_changes = Vec::new();
        for ((scenario, before), after) in scenarios.iter().zip(before).zip(&after) {
            tail_changes.extend(scenario.document.workloads.iter().map(tail_metric).map(|tail| {
                // The tail of an unfinished run is only a lower bound.
                let pairs = before.iter().zip(after).filter(|(before, _)| before.is_complete());
                let change = pairs.filter_map(|(before, after)| {
                    Some((after.get(&tail)? / before.get(&tail)?).ln()).filter(|it| it.is_finite())
                });
                change.collect()
            }));
        }
        Self { score, shortfalls, slacks: goal.slacks(&after), runs: after, tail_changes }
    }

    /// Takes in the runs of further seeds. The objective stays, since the other candidates have
    /// only the search's seeds.
    pub fn add(&mut self, further: Self) {
        if further.score.violation > self.score.violation {
            self.score.violation = further.score.violation;
            self.shortfalls = further.shortfalls;
        }
        let tails = self.tail_changes.iter_mut().zip(further.tail_changes);
        for (own, further) in tails.chain(self.slacks.iter_mut().zip(further.slacks)) {
            own.extend(further);
        }
    }

    fn has_narrow_slack(&self) -> bool {
        self.slacks.iter().filter(|slacks| slacks.len() > 1).any(|slacks| {
            let mean = mean(slacks);
            let squares: f64 = slacks.iter().map(|slack| (slack - mean).powi(2)).sum();
            mean < SAFE_DEVIATIONS * (squares / (slacks.len() - 1) as f64).sqrt()
        })
    }

    /// The sum of the logarithms by which tails are worse than `margin` allows.
    pub fn excess_tails(&self, margin: f64) -> f64 {
        self.tail_changes.iter().map(|changes| (mean(changes) - margin.ln_1p()).max(0.0)).sum()
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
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
    /// Whether a tail past the margin, or a constraint that barely holds, is unsafe. Otherwise it
    /// only adds to the objective. Neither counts without a margin.
    pub is_margin_firm: bool,
}

impl Standard {
    fn score_in_world(&self, standing: &Standing) -> Score {
        let is_narrow = standing.score.is_feasible() && standing.has_narrow_slack();
        let excess = self.margin.map_or(0.0, |margin| {
            standing.excess_tails(margin) + NARROW_SLACK_EXCESS * f64::from(is_narrow)
        });
        let mut score = standing.score;
        *if self.is_margin_firm { &mut score.violation } else { &mut score.objective } += excess;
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
        let in_world = |candidate: &Evaluated, world: &usize| {
            candidate.standings.get(world).map(|standing| self.score_in_world(standing))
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
            tail_changes: vec![vec![tail_change]],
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
        let standard = Standard { worlds: vec![0, 1], margin: Some(0.0), is_margin_firm: true };
        let scores = Vec::from_iter(standard.scores(&candidates).into_iter().flatten());
        // The safe bests are 1 and 5, so the regrets are 4, 1, 3 and 2.
        assert_eq!(Vec::from_iter(scores.iter().map(|it| it.objective)), [5.0, 2.0, 4.0, 3.0]);
        assert_eq!(Vec::from_iter(scores.iter().map(|it| it.violation)), [0.0, 0.0, 0.0, 0.25]);
    }
}
