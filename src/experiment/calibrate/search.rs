//! Which points to run next, by expected improvement, and which of those run to recommend.

use indexmap::{IndexMap, IndexSet};
use rand::RngExt;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::knobs::{Point, Space};
use super::surrogate::{Kernel, Surrogate};
use crate::experiment::sweep::{latin_sample, point_at};
use crate::topology::hash::{self, Purpose, Random};

/// Points within this share of the best are as good as it, and the safest of them is chosen.
pub(super) const AS_GOOD: f64 = 0.02;
/// The model's cost grows with the cube of its points.
const MODELLED: usize = 200;
const CANDIDATES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Score {
    /// A logarithm, with less being better.
    pub objective: f64,
    /// Zero if every constraint held.
    pub violation: f64,
    /// The deepest of any run.
    pub queue_bytes: u64,
}

impl Score {
    pub fn is_feasible(self) -> bool {
        self.violation == 0.0
    }

    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        self.violation.total_cmp(&other.violation).then(self.objective.total_cmp(&other.objective))
    }
}

pub(super) struct Search<'a> {
    pub space: &'a Space,
    pub sizes: Vec<usize>,
    pub scores: IndexMap<Point, Score>,
    /// Those that could not be built.
    pub refused: IndexSet<Point>,
    pub kernel: Kernel,
    pub random: Random,
}

/// What the model is given.
pub(super) struct Data {
    pub places: Vec<Vec<f64>>,
    pub costs: Vec<f64>,
    /// 1 for a feasible point, and otherwise 0.
    pub safety: Vec<f64>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a Space, seed: u64) -> Self {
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

    pub fn place(&self, point: &Point) -> Vec<f64> {
        point
            .iter()
            .zip(&self.sizes)
            .map(|(&index, &size)| index as f64 / (size - 1).max(1) as f64)
            .collect()
    }

    pub fn is_new(&self, point: &Point) -> bool {
        !self.scores.contains_key(point)
            && !self.refused.contains(point)
            && self.space.allows(point)
    }

    fn points(&self) -> usize {
        self.sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    pub fn any_point(&mut self) -> Point {
        self.sizes.iter().map(|&size| self.random.random_range(0..size)).collect()
    }

    /// Up to `count` new points that are spread over the whole space.
    pub fn spread(&mut self, count: usize) -> Vec<Point> {
        let mut points = IndexSet::new();
        for _ in 0..20 {
            let drawn = latin_sample(
                &self.sizes,
                (count - points.len()).min(self.points()),
                &mut self.random,
            );
            points.extend(drawn.into_iter().filter(|point| self.is_new(point)));
        }
        points.into_iter().collect()
    }

    /// The best first.
    pub fn ranked(&self) -> Vec<(&Point, Score)> {
        let mut ranked = Vec::from_iter(self.scores.iter().map(|(point, score)| (point, *score)));
        ranked.sort_by(|a, b| a.1.order(&b.1));
        ranked
    }

    /// An infeasible point costs more than the best feasible one, and the more the further it is
    /// from feasible. The logarithm of the excess keeps a few disasters from hiding all else.
    pub fn data(&self) -> Data {
        let mut ranked = self.ranked();
        if ranked.len() > MODELLED {
            let rest = ranked.split_off(MODELLED / 2);
            ranked.extend(rest.iter().step_by(rest.len().div_ceil(MODELLED / 2)));
        }
        let best = ranked[0].1;
        let cost = |score: Score| match (score.is_feasible(), best.is_feasible()) {
            (true, _) => score.objective - best.objective,
            (false, true) => {
                (score.objective - best.objective).max(0.0) + 0.1 + 0.1 * score.violation
            }
            (false, false) => score.violation - best.violation,
        };
        Data {
            places: ranked.iter().map(|(point, _)| self.place(point)).collect(),
            costs: ranked.iter().map(|(_, score)| (cost(*score) + 0.1).ln()).collect(),
            safety: ranked.iter().map(|(_, score)| f64::from(score.is_feasible())).collect(),
        }
    }

    /// Up to `count` new points that promise most, and are not alike.
    pub fn promising(&mut self, count: usize) -> Vec<Point> {
        let data = self.data();
        let candidates = self.candidates();
        self.kernel.improve(&data.places, &data.costs);
        let model = Surrogate::new(&self.kernel, &data.places, &data.costs);
        let normal = Normal::standard();
        let best = data
            .places
            .iter()
            .take(5)
            .map(|place| model.expected(place))
            .fold(f64::INFINITY, f64::min);
        let promise = |point: Point| {
            let place = self.place(&point);
            let (expected, deviation) = model.predict(&place);
            let gain = (best - expected) / deviation;
            (deviation * (gain * normal.cdf(gain) + normal.pdf(gain)), place, point)
        };
        let mut promises = Vec::from_iter(candidates.into_iter().map(promise));
        let mut chosen = Vec::new();
        while chosen.len() < count
            && let Some(next) =
                (0..promises.len()).max_by(|&a, &b| promises[a].0.total_cmp(&promises[b].0))
        {
            let (_, place, point) = promises.swap_remove(next);
            promises.iter_mut().for_each(|other| {
                other.0 *= 1.0 - self.kernel.correlation(&place, &other.1).powi(2)
            });
            chosen.push(point);
        }
        chosen
    }

    /// All of a small space. Of a large one, points anywhere and points near the best.
    fn candidates(&mut self) -> Vec<Point> {
        let mut points = IndexSet::new();
        if self.points() <= CANDIDATES {
            points.extend((0..self.points()).map(|index| point_at(index, &self.sizes)));
        }
        let best: Vec<Point> =
            self.ranked().into_iter().take(5).map(|(point, _)| point.clone()).collect();
        for round in 0..if points.is_empty() { CANDIDATES } else { 0 } {
            let mut point = self.any_point();
            if round % 4 != 0 {
                let anywhere = point;
                let near = &best[round % best.len()];
                point = near.clone();
                for _ in 0..self.random.random_range(1..=4) {
                    let knob = self.random.random_range(0..point.len());
                    point[knob] = anywhere[knob];
                }
            }
            points.insert(point);
        }
        points.into_iter().filter(|point| self.is_new(point)).collect()
    }

    /// One step up or down on one knob.
    pub fn neighbours(&self, point: &Point) -> Vec<Point> {
        let steps = (0..point.len())
            .flat_map(|knob| [-1, 1].map(|step| (knob, point[knob].wrapping_add_signed(step))));
        let moved = steps
            .filter(|&(knob, index)| index < self.sizes[knob])
            .map(|(knob, index)| [&point[..knob], &[index], &point[knob + 1..]].concat());
        moved.filter(|point| self.space.allows(point) && !self.refused.contains(point)).collect()
    }

    /// Of the feasible points that are as good as the best, the one whose neighbours are safest,
    /// then the one that changes least, and then the one with the shallowest queues.
    pub fn choice(&self) -> Option<Point> {
        let ranked = self.ranked();
        let best = Some(ranked.first()?.1).filter(|best| best.is_feasible())?;
        let data = self.data();
        let model = Surrogate::new(&self.kernel, &data.places, &data.safety);
        let is_unsafe = |point: &Point| {
            self.scores.get(point).map_or_else(
                || model.expected(&self.place(point)) < 0.5,
                |score| !score.is_feasible(),
            )
        };
        let as_good = ranked.iter().take_while(|(_, score)| {
            score.is_feasible() && score.objective <= best.objective + AS_GOOD.ln_1p()
        });
        as_good
            .min_by_key(|(point, score)| {
                (
                    self.neighbours(point).iter().filter(|point| is_unsafe(point)).count(),
                    self.space.moved(point).len(),
                    score.queue_bytes,
                )
            })
            .map(|(point, _)| (*point).clone())
    }
}
