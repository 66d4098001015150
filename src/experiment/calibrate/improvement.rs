//! Chooses the points to run next, by their expected improvement.

use indexmap::IndexSet;
use rand::RngExt;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::knobs::GridPoint;
use super::search::{Search, TrainingData};
use super::surrogate::Surrogate;
use crate::experiment::goal::Score;
use crate::experiment::grid::point_at;

/// The points whose expected improvement is computed in each round.
const CANDIDATES: usize = 800;
/// The best points, near which most candidates lie.
const PARENTS: usize = 4;
/// The prior counts for about as much as this many points, and so fades as the search goes on.
const PRIOR_POINTS: f64 = 30.0;
/// What the model of the constraints is told of a feasible point, whose slack is not known, and
/// the most that it is told of an infeasible one.
const VIOLATION_RANGE: [f64; 2] = [-0.7, 2.0];

/// The objective's excess over the least. Its logarithm keeps a few disasters from hiding all else.
fn objectives(scores: &[Score]) -> Vec<f64> {
    let least = scores.iter().map(|score| score.objective).fold(f64::INFINITY, f64::min);
    scores.iter().map(|score| (score.objective - least + 0.3).ln()).collect()
}

fn violations(scores: &[Score]) -> Vec<f64> {
    let [feasible, most] = VIOLATION_RANGE;
    let told =
        |score: &Score| if score.is_feasible() { feasible } else { score.violation.min(most) };
    scores.iter().map(told).collect()
}

impl Search<'_> {
    /// Up to `count` new points that are not alike, and have a high product of their expected
    /// improvement, their chance of being feasible and the prior. The best points tend to lie at
    /// the edge of the feasible region, which a single model of a penalised cost would blur.
    pub fn by_expected_improvement(&mut self, count: usize) -> Vec<GridPoint> {
        let TrainingData { points, scores, positions, costs, .. } = self.training_data();
        let candidates = self.candidates(&points[..PARENTS.min(points.len())]);
        let feasible = scores.iter().filter(|score| score.is_feasible()).count();
        self.kernel.refit(&positions, &costs);
        // Until a point is feasible, the cost is the violation, and that is all there is to improve.
        let (kernel, values, constraints) = if feasible == 0 {
            (&self.kernel, costs, None)
        } else {
            let objectives = objectives(&scores);
            let violations = violations(&scores);
            self.objective_kernel.refit(&positions, &objectives);
            self.violation_kernel.refit(&positions, &violations);
            let constraints = Surrogate::new(&self.violation_kernel, &positions, &violations);
            (&self.objective_kernel, objectives, Some(constraints))
        };
        let model = Surrogate::new(kernel, &positions, &values);
        let best = (positions.iter().take(feasible.clamp(1, PARENTS)))
            .map(|position| model.mean_at(position))
            .fold(f64::INFINITY, f64::min);
        let normal = Normal::standard();
        let trust = PRIOR_POINTS / self.scores.len() as f64;
        let improvement = |point: GridPoint| {
            let position = self.prior.position(&point);
            let (expected, deviation) = model.predict(&position);
            let gain = (best - expected) / deviation;
            let improvement = deviation * (gain * normal.cdf(gain) + normal.pdf(gain));
            let chance = constraints.as_ref().map_or(1.0, |constraints| {
                let (violation, deviation) = constraints.predict(&position);
                normal.cdf(-violation / deviation)
            });
            let prior = (-trust * self.prior.distance_from_usual(&point)).exp();
            (improvement * chance * prior, position, point)
        };
        let mut improvements = Vec::from_iter(candidates.into_iter().map(improvement));
        let mut chosen = Vec::new();
        while chosen.len() < count
            && let Some(next) = (0..improvements.len())
                .max_by(|&a, &b| improvements[a].0.total_cmp(&improvements[b].0))
        {
            let (_, position, point) = improvements.swap_remove(next);
            improvements
                .iter_mut()
                .for_each(|other| other.0 *= 1.0 - kernel.correlation(&position, &other.1).powi(2));
            chosen.push(point);
        }
        chosen
    }

    /// New points to choose from: all of a small space, or a sample of a large one with three
    /// quarters of it near the `parents`.
    fn candidates(&mut self, parents: &[GridPoint]) -> Vec<GridPoint> {
        let points: IndexSet<GridPoint> = if self.grid_size() <= CANDIDATES {
            (0..self.grid_size()).map(|index| point_at(index, &self.sizes)).collect()
        } else {
            let draw = |round: usize| match round % 8 {
                0 => self.random_point(),
                1 => {
                    let point = self.random_point();
                    self.prior.conventional(point)
                }
                _ => self.near(parents[round / 8 % parents.len()].clone(), round.is_multiple_of(2)),
            };
            (0..CANDIDATES).map(draw).collect()
        };
        points.into_iter().filter(|point| self.is_new(point)).collect()
    }

    /// `point` with a few knobs moved by a step or drawn anew, in one tier or in all.
    fn near(&mut self, mut point: GridPoint, in_all_tiers: bool) -> GridPoint {
        for _ in 0..self.random.random_range(1..=4) {
            let knob = self.random.random_range(0..point.len());
            point[knob] = match self.random.random_range(0..4) {
                0 => point[knob].saturating_sub(1),
                1 => (point[knob] + 1).min(self.sizes[knob] - 1),
                _ => self.random.random_range(0..self.sizes[knob]),
            };
            if in_all_tiers {
                self.prior.tie(&mut point, knob);
            }
        }
        point
    }
}
