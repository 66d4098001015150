//! What the search has learnt beside one point: where it is safe, and which knobs matter.

use std::ops::RangeInclusive;

use super::knobs::Point;
use super::search::Search;
use super::surrogate::Surrogate;

/// Points drawn from the model for each estimate.
const DRAWS: usize = 256;

impl Search<'_> {
    /// A box round `centre`, and how many points were run in it. A side moves out only past a
    /// feasible point that was run, never past an infeasible one, and only while the model
    /// expects the whole box to be feasible.
    pub fn safe_region(&mut self, centre: &Point) -> (Vec<RangeInclusive<usize>>, usize) {
        let data = self.data();
        let draws = Vec::from_iter((0..DRAWS).map(|_| self.any_point()));
        let model = Surrogate::new(&self.kernel, &data.places, &data.safety);
        let inside = |region: &[RangeInclusive<usize>]| {
            Vec::from_iter(self.scores.iter().filter(|(point, _)| {
                point.iter().zip(region).all(|(index, range)| range.contains(index))
            }))
        };
        let looks_safe = |region: &[RangeInclusive<usize>]| {
            let folded = draws.iter().map(|draw| {
                Vec::from_iter(
                    draw.iter()
                        .zip(region)
                        .map(|(index, range)| range.start() + index % range.clone().count()),
                )
            });
            folded
                .filter(|point| self.space.allows(point))
                .all(|point| model.expected(&self.place(&point)) > 0.75)
        };
        let mut region = Vec::from_iter(centre.iter().map(|&index| index..=index));
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (knob, up) in (0..centre.len()).flat_map(|knob| [(knob, false), (knob, true)]) {
                let mut wider = region.clone();
                let (low, high) = region[knob].clone().into_inner();
                wider[knob] = if up { low..=high + 1 } else { low.saturating_sub(1)..=high };
                let run = inside(&wider);
                if run.len() > inside(&region).len()
                    && run.iter().all(|(_, score)| score.is_feasible())
                    && looks_safe(&wider)
                {
                    (region, grew) = (wider, true);
                }
            }
        }
        let run = inside(&region).len();
        (region, run)
    }

    /// Each knob's share of how much the model's cost moves when one knob alone is drawn anew:
    /// Sobol's total effect, scaled so that the shares add up to 1.
    pub fn importance(&mut self) -> Vec<f64> {
        let data = self.data();
        let draws = Vec::from_iter((0..DRAWS).map(|_| [self.any_point(), self.any_point()]));
        (0..4).for_each(|_| self.kernel.improve(&data.places, &data.costs));
        let model = Surrogate::new(&self.kernel, &data.places, &data.costs);
        let effect = |knob: usize| {
            let pairs = draws.iter().map(|[point, other]| {
                (point, [&point[..knob], &other[knob..=knob], &point[knob + 1..]].concat())
            });
            let moves = pairs
                .filter(|(a, b)| self.space.allows(a) && self.space.allows(b))
                .map(|(a, b)| model.expected(&self.place(a)) - model.expected(&self.place(&b)));
            moves.map(|moved| moved * moved).sum::<f64>()
        };
        let effects = Vec::from_iter((0..self.sizes.len()).map(effect));
        let all: f64 = effects.iter().sum();
        effects.into_iter().map(|effect| if all > 1e-12 { effect / all } else { 0.0 }).collect()
    }

    /// New points that are `point` with knobs of little importance put back: many of them at once,
    /// and then each alone. Nobody should deploy a change that did nothing.
    pub fn simpler(&mut self, point: &Point) -> Vec<Point> {
        const IDLE: f64 = 0.1;
        let importance = self.importance();
        let mut moved = self.space.moved(point);
        moved.retain(|&(knob, _)| importance[knob] < IDLE);
        moved.sort_by(|a, b| importance[a.0].total_cmp(&importance[b.0]));
        let put_back = |knobs: &[(usize, usize)]| {
            let mut point = point.clone();
            knobs.iter().for_each(|&(knob, rung)| point[knob] = rung);
            point
        };
        let groups = (1..=4)
            .rev()
            .map(|quarters| &moved[..(moved.len() * quarters).div_ceil(4)])
            .chain(moved.chunks(1));
        let points: indexmap::IndexSet<Point> =
            groups.map(put_back).filter(|point| self.is_new(point)).collect();
        points.into_iter().collect()
    }

    /// `first`, and then the best feasible points that differ from those before in what matters.
    pub fn shortlist(&self, first: &Point, count: usize) -> Vec<Point> {
        let mut chosen = vec![first.clone()];
        for (point, _) in self.ranked().into_iter().filter(|(_, score)| score.is_feasible()) {
            if chosen.len() < count
                && chosen.iter().all(|other| {
                    self.kernel.correlation(&self.place(other), &self.place(point)) < 0.75
                })
            {
                chosen.push(point.clone());
            }
        }
        chosen
    }
}
