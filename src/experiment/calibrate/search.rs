//! Chooses the points to run next, by expected improvement, and the point to recommend.

use indexmap::{IndexMap, IndexSet};
use rand::RngExt;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::knobs::{GridPoint, SearchSpace};
use super::surrogate::{Kernel, Surrogate};
use crate::experiment::goal::Score;
use crate::experiment::grid::{latin_sample, point_at};
use crate::topology::hash::{self, Purpose, Random};

/// Points within this share of the best are as good as it, and the safest of them is chosen.
pub(super) const TIE_MARGIN: f64 = 0.02;
/// Points that run at once. It is fixed, so that the search is the same on any number of threads.
const BATCH: usize = 4;
/// The most points that the model is trained on, since its cost grows with their cube.
const MAX_TRAINING_POINTS: usize = 200;
/// The points whose expected improvement is computed in each round.
const CANDIDATES: usize = 2000;

/// The state of a Bayesian optimisation over a search space.
pub(super) struct Search<'a> {
    pub space: &'a SearchSpace,
    /// The number of values of each knob.
    pub sizes: Vec<usize>,
    pub scores: IndexMap<GridPoint, Score>,
    /// Points that could not be built.
    pub refused: IndexSet<GridPoint>,
    pub kernel: Kernel,
    pub random: Random,
}

/// The points that have been run, as the model is trained on them.
pub(super) struct TrainingData {
    pub positions: Vec<Vec<f64>>,
    pub costs: Vec<f64>,
    /// 1 for a feasible point, and otherwise 0.
    pub safety: Vec<f64>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a SearchSpace, seed: u64) -> Self {
        let sizes = Vec::from_iter(space.knobs.iter().map(|knob| knob.values.len()));
        Self {
            space,
            kernel: Kernel::new(sizes.len()),
            sizes,
            scores: IndexMap::new(),
            refused: IndexSet::new(),
            random: hash::stream(seed, Purpose::Search, 1),
        }
    }

    /// The points to run next, of a search of `points` in all: a few spread evenly, then those
    /// that the model favours, and in the last third simplifications and neighbours of the choice.
    pub fn next_batch(&mut self, points: usize) -> Vec<GridPoint> {
        let tried = self.scores.len();
        let count = BATCH.min(points - tried);
        let initial_points = (2 * self.sizes.len()).max(8).min(points / 3 + 1);
        let batch = match self.choice().filter(|_| 3 * (points - tried) <= points) {
            _ if tried < initial_points => {
                let current = self.space.current().filter(|point| self.is_new(point));
                current
                    .map_or_else(|| self.sample_evenly(initial_points - tried), |point| vec![point])
            }
            Some(choice) => {
                let simpler =
                    Some(self.simplifications(&choice)).filter(|points| !points.is_empty());
                let near = simpler.unwrap_or_else(|| self.neighbours(&choice));
                near.into_iter().filter(|point| self.is_new(point)).take(count).collect()
            }
            None => Vec::new(),
        };
        if batch.is_empty() && tried > 0 { self.by_expected_improvement(count) } else { batch }
    }

    /// A point's coordinates for the model, each from 0 to 1.
    pub fn position(&self, point: &GridPoint) -> Vec<f64> {
        point
            .iter()
            .zip(&self.sizes)
            .map(|(&index, &size)| index as f64 / (size - 1).max(1) as f64)
            .collect()
    }

    /// Whether a point is allowed and has not been tried.
    pub fn is_new(&self, point: &GridPoint) -> bool {
        !self.scores.contains_key(point)
            && !self.refused.contains(point)
            && self.space.allows(point)
    }

    fn grid_size(&self) -> usize {
        self.sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    pub fn random_point(&mut self) -> GridPoint {
        self.sizes.iter().map(|&size| self.random.random_range(0..size)).collect()
    }

    /// Up to `count` new points that are spread over the whole space.
    pub fn sample_evenly(&mut self, count: usize) -> Vec<GridPoint> {
        let mut points = IndexSet::new();
        for _ in 0..20 {
            let drawn = latin_sample(
                &self.sizes,
                (count - points.len()).min(self.grid_size()),
                &mut self.random,
            );
            points.extend(drawn.into_iter().filter(|point| self.is_new(point)));
        }
        points.into_iter().collect()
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
            let rest = ranked.split_off(MAX_TRAINING_POINTS / 2);
            ranked.extend(rest.iter().step_by(rest.len().div_ceil(MAX_TRAINING_POINTS / 2)));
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
            positions: ranked.iter().map(|(point, _)| self.position(point)).collect(),
            costs: ranked.iter().map(|(_, score)| (cost(*score) + 0.1).ln()).collect(),
            safety: ranked.iter().map(|(_, score)| f64::from(score.is_feasible())).collect(),
        }
    }

    /// Up to `count` new points of high expected improvement that are not alike.
    pub fn by_expected_improvement(&mut self, count: usize) -> Vec<GridPoint> {
        let data = self.training_data();
        let candidates = self.candidates();
        self.kernel.refit(&data.positions, &data.costs);
        let model = Surrogate::new(&self.kernel, &data.positions, &data.costs);
        let normal = Normal::standard();
        let best = data
            .positions
            .iter()
            .take(5)
            .map(|position| model.mean_at(position))
            .fold(f64::INFINITY, f64::min);
        let improvement = |point: GridPoint| {
            let position = self.position(&point);
            let (expected, deviation) = model.predict(&position);
            let gain = (best - expected) / deviation;
            (deviation * (gain * normal.cdf(gain) + normal.pdf(gain)), position, point)
        };
        let mut improvements = Vec::from_iter(candidates.into_iter().map(improvement));
        let mut chosen = Vec::new();
        while chosen.len() < count
            && let Some(next) = (0..improvements.len())
                .max_by(|&a, &b| improvements[a].0.total_cmp(&improvements[b].0))
        {
            let (_, position, point) = improvements.swap_remove(next);
            improvements.iter_mut().for_each(|other| {
                other.0 *= 1.0 - self.kernel.correlation(&position, &other.1).powi(2)
            });
            chosen.push(point);
        }
        chosen
    }

    /// New points to choose from: all of a small space, or a sample of a large one with three
    /// quarters of it near the best points.
    fn candidates(&mut self) -> Vec<GridPoint> {
        let mut points = IndexSet::new();
        if self.grid_size() <= CANDIDATES {
            points.extend((0..self.grid_size()).map(|index| point_at(index, &self.sizes)));
        }
        let best: Vec<GridPoint> =
            self.ranked().into_iter().take(5).map(|(point, _)| point.clone()).collect();
        for round in 0..if points.is_empty() { CANDIDATES } else { 0 } {
            let mut point = self.random_point();
            if round % 4 != 0 {
                let random = point;
                let near = &best[round % best.len()];
                point = near.clone();
                for _ in 0..self.random.random_range(1..=4) {
                    let knob = self.random.random_range(0..point.len());
                    point[knob] = random[knob];
                }
            }
            points.insert(point);
        }
        points.into_iter().filter(|point| self.is_new(point)).collect()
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

    /// Of the feasible points that are as good as the best, the one whose neighbours are safest,
    /// then the one that changes least, and then the one with the shallowest queues.
    pub fn choice(&self) -> Option<GridPoint> {
        let ranked = self.ranked();
        let best = Some(ranked.first()?.1).filter(|best| best.is_feasible())?;
        let data = self.training_data();
        let model = Surrogate::new(&self.kernel, &data.positions, &data.safety);
        let is_unsafe = |point: &GridPoint| {
            self.scores.get(point).map_or_else(
                || model.mean_at(&self.position(point)) < 0.5,
                |score| !score.is_feasible(),
            )
        };
        let tied = ranked.iter().take_while(|(_, score)| {
            score.is_feasible() && score.objective <= best.objective + TIE_MARGIN.ln_1p()
        });
        tied.min_by_key(|(point, score)| {
            (
                self.neighbours(point).iter().filter(|point| is_unsafe(point)).count(),
                self.space.changed_knobs(point).len(),
                score.queue_bytes,
            )
        })
        .map(|(point, _)| (*point).clone())
    }
}
