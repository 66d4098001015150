//! The stages of the search, and the point to recommend.

use indexmap::{IndexMap, IndexSet};
use rand::RngExt;

use super::knobs::{GridPoint, SearchSpace};
use super::prior::Prior;
use super::surrogate::{Kernel, Surrogate};
use crate::experiment::goal::Score;
use crate::experiment::grid::latin_sample;
use crate::topology::hash::{self, Purpose, Random};

/// Points within this share of the best are as good as it, and the shallowest queue is chosen.
pub(super) const TIE_MARGIN: f64 = 0.02;
/// Queues within this share of the shallowest, and a jumbo frame, are as shallow as it.
const QUEUE_MARGIN: f64 = 0.1;
const JUMBO_FRAME_BYTES: f64 = 9216.0;
/// The most points whose neighbours are examined for one choice.
const MAX_FINALISTS: usize = 12;
/// The fewest and the most points that run at once. A batch does not depend on the threads, so
/// neither does the search.
const BATCH: [usize; 2] = [4, 64];
/// The number of ECN thresholds that the search opens with.
const RUNGS: usize = 4;
/// The points at the start that are all conventional.
const CONVENTIONAL_POINTS: usize = 12;
/// The most points that the model is trained on, since its cost grows with their cube.
const MAX_TRAINING_POINTS: usize = 80;

/// The deepest queue that is as shallow as `shallowest`.
fn tied_queue_bytes(shallowest: u64) -> f64 {
    shallowest as f64 * (1.0 + QUEUE_MARGIN) + JUMBO_FRAME_BYTES
}

/// Whether a feasible `score` rules out `other` as the choice: by its objective or, with
/// `by_queue`, by a shallower queue at an objective that is as good.
pub(super) fn beats(score: Score, other: Score, by_queue: bool) -> bool {
    let margin = TIE_MARGIN.ln_1p();
    let is_shallower = other.queue_bytes as f64 > tied_queue_bytes(score.queue_bytes);
    other.objective > score.objective + margin
        || by_queue && is_shallower && score.objective <= other.objective + margin
}

/// The state of a Bayesian optimisation over a search space.
pub(super) struct Search<'a> {
    pub space: &'a SearchSpace,
    /// The number of values of each knob.
    pub sizes: Vec<usize>,
    pub scores: IndexMap<GridPoint, Score>,
    /// Points that could not be built.
    pub refused: IndexSet<GridPoint>,
    /// Points that were feasible in fast runs, and not in an exact one.
    pub refuted: Vec<GridPoint>,
    pub prior: Prior,
    /// The kernel of the model of [`TrainingData::costs`].
    pub kernel: Kernel,
    /// The kernels of the separate models of the objective and of the constraints.
    pub objective_kernel: Kernel,
    pub violation_kernel: Kernel,
    pub random: Random,
}

/// The points that have been run, the best first, as the model is trained on them.
pub(super) struct TrainingData {
    pub points: Vec<GridPoint>,
    pub scores: Vec<Score>,
    pub positions: Vec<Vec<f64>>,
    pub costs: Vec<f64>,
    /// 1 for a feasible point, and otherwise 0.
    pub safety: Vec<f64>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a SearchSpace, seed: u64) -> Self {
        let prior = Prior::new(space);
        Self {
            space,
            sizes: space.knobs.iter().map(|knob| knob.values.len()).collect(),
            scores: IndexMap::new(),
            refused: IndexSet::new(),
            refuted: Vec::new(),
            kernel: Kernel::new(prior.length_scales()),
            objective_kernel: Kernel::new(prior.length_scales()),
            violation_kernel: Kernel::new(prior.length_scales()),
            prior,
            random: hash::stream(seed, Purpose::Search, 1),
        }
    }

    /// The points to run next, of a search of `points` in all: an opening, then those that the
    /// model favours, and in the last quarter variations of the choice.
    pub fn next_batch(&mut self, points: usize) -> Vec<GridPoint> {
        let tried = self.scores.len();
        let left = points.saturating_sub(tried);
        // Batches grow with the search, so that the model is fitted ever less often.
        let count = (tried / 8).clamp(BATCH[0], BATCH[1]).min(left);
        let opening = (2 * self.sizes.len()).max(8).min(points / 3 + 1);
        let before_last = left.saturating_sub(points / 4);
        let batch = match left {
            0 => return Vec::new(),
            _ if tried < opening => self.opening(opening - tried),
            _ if before_last == 0 => self.variations(count),
            _ => return self.by_expected_improvement(count.min(before_last)),
        };
        if batch.is_empty() && tried > 0 { self.by_expected_improvement(count) } else { batch }
    }

    /// Up to `count` points that need no model: the current settings, a ladder of ECN thresholds,
    /// the same with gentle DCQCN, conventional points spread evenly, and then any points.
    fn opening(&mut self, count: usize) -> Vec<GridPoint> {
        let mut points = IndexSet::new();
        if self.scores.is_empty() && self.refused.is_empty() {
            let current = self.space.current();
            let middle = || self.sizes.iter().map(|size| size / 2).collect();
            let start = current.clone().unwrap_or_else(middle);
            let ladder = self.prior.threshold_ladder(&start, RUNGS.min(count - 1));
            // The lowest rung is the likeliest to be feasible, and a device may not hold it.
            let held = |rung| self.prior.deeper(rung).find(|point| self.space.allows(point));
            let ladder = Vec::from_iter(ladder.iter().filter_map(held));
            let gentle = ladder.iter().rev().map(|rung| self.prior.with_gentle_dcqcn(rung.clone()));
            let known = current.into_iter().chain(ladder.clone()).chain(gentle);
            points.extend(known.filter(|point| self.is_new(point)));
            points.truncate(count);
            let spread = self.latin(count.min(CONVENTIONAL_POINTS) - points.len());
            let spread = spread.into_iter().map(|point| self.prior.conventional(point));
            points.extend(spread.filter(|point| self.is_new(point)));
        }
        for _ in 0..20 {
            let drawn = self.latin(count - points.len());
            points.extend(drawn.into_iter().filter(|point| self.is_new(point)));
        }
        points.into_iter().collect()
    }

    /// Up to `count` new points that may be as good as the choice, and shallower, simpler or safer.
    fn variations(&mut self, count: usize) -> Vec<GridPoint> {
        let Some(choice) = self.choice() else { return Vec::new() };
        let mut points = IndexSet::from([self.prior.shallower(&choice)]);
        points.extend(self.simplifications(&choice));
        points.extend(self.neighbours(&choice));
        points.into_iter().filter(|point| self.is_new(point)).take(count).collect()
    }

    /// Whether a point is allowed and has not been tried.
    pub fn is_new(&self, point: &GridPoint) -> bool {
        !self.scores.contains_key(point)
            && !self.refused.contains(point)
            && self.space.allows(point)
    }

    pub fn grid_size(&self) -> usize {
        self.sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    pub fn random_point(&mut self) -> GridPoint {
        self.sizes.iter().map(|&size| self.random.random_range(0..size)).collect()
    }

    fn latin(&mut self, count: usize) -> Vec<GridPoint> {
        latin_sample(&self.sizes, count.min(self.grid_size()), &mut self.random)
    }

    /// The points that have been run, the best first.
    pub fn ranked(&self) -> Vec<(&GridPoint, Score)> {
        let mut ranked = Vec::from_iter(self.scores.iter().map(|(point, score)| (point, *score)));
        ranked.sort_by(|a, b| a.1.order(&b.1));
        ranked
    }

    /// An infeasible point costs more than the best feasible one, and the more the further it is
    /// from feasible. The logarithm of the excess keeps a few disasters from hiding all else.
    pub fn training_data(&self) -> TrainingData {
        let mut ranked = self.ranked();
        if ranked.len() > MAX_TRAINING_POINTS {
            let half = MAX_TRAINING_POINTS / 2;
            let rest = ranked.split_off(half);
            ranked.extend((1..=half).map(|step| rest[step * rest.len() / half - 1]));
        }
        let best = ranked[0].1;
        let cost = |score: Score| match (score.is_feasible(), best.is_feasible()) {
            (true, _) => score.objective - best.objective,
            (false, true) => {
                (score.objective - best.objective).max(0.0) + 0.1 + 0.1 * score.violation
            }
            (false, false) => score.violation - best.violation,
        };
        TrainingData {
            points: ranked.iter().map(|(point, _)| (*point).clone()).collect(),
            scores: ranked.iter().map(|(_, score)| *score).collect(),
            positions: ranked.iter().map(|(point, _)| self.prior.position(point)).collect(),
            costs: ranked.iter().map(|(_, score)| (cost(*score) + 0.1).ln()).collect(),
            safety: ranked.iter().map(|(_, score)| f64::from(score.is_feasible())).collect(),
        }
    }

    /// The points that are one step up or down on one knob.
    pub fn neighbours(&self, point: &GridPoint) -> Vec<GridPoint> {
        let steps = (0..point.len())
            .flat_map(|knob| [-1, 1].map(|step| (knob, point[knob].wrapping_add_signed(step))));
        let moved = steps
            .filter(|&(knob, index)| index < self.sizes[knob])
            .map(|(knob, index)| [&point[..knob], &[index], &point[knob + 1..]].concat());
        moved.filter(|point| self.space.allows(point) && !self.refused.contains(point)).collect()
    }

    /// Whether the model expects one point to say little of the other.
    pub fn are_unlike(&self, a: &GridPoint, b: &GridPoint) -> bool {
        self.kernel.correlation(&self.prior.position(a), &self.prior.position(b)) < 0.75
    }

    /// The feasible points that are as good as the best, and whose queues are as shallow as the
    /// shallowest of those. The points that change least come first.
    fn finalists(&self) -> Vec<&GridPoint> {
        let mut tied = self.ranked();
        tied.retain(|(_, score)| score.is_feasible());
        let Some(&(_, best)) = tied.first() else { return Vec::new() };
        tied.retain(|(_, score)| score.objective <= best.objective + TIE_MARGIN.ln_1p());
        // What fast runs missed at one point, they are likely to have missed near it.
        let is_clear = |point| self.refuted.iter().all(|other| self.are_unlike(point, other));
        if tied.iter().any(|(point, _)| is_clear(*point)) {
            tied.retain(|(point, _)| is_clear(*point));
        }
        let shallowest = tied.iter().map(|(_, score)| score.queue_bytes).min().unwrap_or(0);
        tied.retain(|(_, score)| score.queue_bytes as f64 <= tied_queue_bytes(shallowest));
        tied.sort_by_cached_key(|(point, score)| {
            (self.space.changed_knobs(point).len(), score.queue_bytes)
        });
        tied.into_iter().map(|(point, _)| point).take(MAX_FINALISTS).collect()
    }

    /// Of the finalists, the first with the fewest neighbours that are infeasible or predicted to be.
    pub fn choice(&self) -> Option<GridPoint> {
        let finalists = self.finalists();
        if finalists.len() < 2 {
            return finalists.first().copied().cloned();
        }
        let data = self.training_data();
        let model = Surrogate::new(&self.kernel, &data.positions, &data.safety);
        let is_unsafe = |point: &GridPoint| {
            self.scores.get(point).map_or_else(
                || model.mean_at(&self.prior.position(point)) < 0.5,
                |score| !score.is_feasible(),
            )
        };
        let edges =
            |point: &&GridPoint| self.neighbours(point).into_iter().filter(is_unsafe).count();
        finalists.into_iter().min_by_key(edges).cloned()
    }
}

#[cfg(test)]
mod tests;
