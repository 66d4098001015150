//! What the search has learnt beside its best point: the safe region, and which knobs matter.

use std::ops::RangeInclusive;

use super::knobs::GridPoint;
use super::search::Search;
use super::surrogate::Surrogate;

/// Points drawn from the model for each estimate.
const DRAWS: usize = 256;

impl Search<'_> {
    /// A box round `centre`, and how many points were run in it. A side moves out only past a
    /// feasible point that was run, never past an infeasible one, and only while the model
    /// expects the whole box to be feasible.
    pub fn safe_region(&mut self, centre: &GridPoint) -> (Vec<RangeInclusive<usize>>, usize) {
        let data = self.training_data();
        let draws = Vec::from_iter((0..DRAWS).map(|_| self.random_point()));
        let model = Surrogate::new(&self.kernel, &data.positions, &data.safety);
        let inside = |region: &[RangeInclusive<usize>]| {
            Vec::from_iter(self.scores.iter().filter(|(point, _)| {
                point.iter().zip(region).all(|(index, range)| range.contains(index))
            }))
        };
        let looks_safe = |region: &[RangeInclusive<usize>]| {
            let in_region = draws.iter().map(|draw| {
                Vec::from_iter(
                    draw.iter()
                        .zip(region)
                        .map(|(index, range)| range.start() + index % range.clone().count()),
                )
            });
            in_region
                .filter(|point| self.space.allows(point))
                .all(|point| model.mean_at(&self.prior.position(&point)) > 0.75)
        };
        let mut region = Vec::from_iter(centre.iter().map(|&index| index..=index));
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (knob, up) in (0..centre.len()).flat_map(|knob| [(knob, false), (knob, true)]) {
                let mut wider = region.clone();
                let (low, high) = region[knob].clone().into_inner();
                wider[knob] = if up { low..=high + 1 } else { low.saturating_sub(1)..=high };
                let tried = inside(&wider);
                if tried.len() > inside(&region).len()
                    && tried.iter().all(|(_, score)| score.is_feasible())
                    && looks_safe(&wider)
                {
                    region = wider;
                    grew = true;
                }
            }
        }
        let points_inside = inside(&region).len();
        (region, points_inside)
    }

    /// Each knob's share of how much the model's cost moves when one knob alone is drawn anew:
    /// Sobol's total effect, scaled so that the shares add up to 1.
    pub fn importance(&mut self) -> Vec<f64> {
        let data = self.training_data();
        let draws = Vec::from_iter((0..DRAWS).map(|_| [self.random_point(), self.random_point()]));
        (0..4).for_each(|_| self.kernel.refit(&data.positions, &data.costs));
        let model = Surrogate::new(&self.kernel, &data.positions, &data.costs);
        let effect = |knob: usize| {
            let pairs = draws.iter().map(|[point, other]| {
                (point, [&point[..knob], &other[knob..=knob], &point[knob + 1..]].concat())
            });
            let moves = pairs.filter(|(a, b)| self.space.allows(a) && self.space.allows(b)).map(
                |(a, b)| {
                    model.mean_at(&self.prior.position(a)) - model.mean_at(&self.prior.position(&b))
                },
            );
            moves.map(|moved| moved * moved).sum::<f64>()
        };
        let effects = Vec::from_iter((0..self.sizes.len()).map(effect));
        let sum: f64 = effects.iter().sum();
        effects.into_iter().map(|effect| if sum > 1e-12 { effect / sum } else { 0.0 }).collect()
    }

    /// New points that are `point` with knobs of little importance reverted: many of them at once,
    /// and then each alone. Nobody should deploy a change that did nothing.
    pub fn simplifications(&mut self, point: &GridPoint) -> Vec<GridPoint> {
        const NEGLIGIBLE: f64 = 0.1;
        let importance = self.importance();
        let mut moved = self.space.changed_knobs(point);
        moved.retain(|&(knob, _)| importance[knob] < NEGLIGIBLE);
        moved.sort_by(|a, b| importance[a.0].total_cmp(&importance[b.0]));
        let revert = |knobs: &[(usize, usize)]| {
            let mut point = point.clone();
            knobs.iter().for_each(|&(knob, current)| point[knob] = current);
            point
        };
        let groups = (1..=4)
            .rev()
            .map(|quarters| &moved[..(moved.len() * quarters).div_ceil(4)])
            .chain(moved.chunks(1));
        let points: indexmap::IndexSet<GridPoint> =
            groups.map(revert).filter(|point| self.is_new(point)).collect();
        points.into_iter().collect()
    }

    /// Up to `count` points: `first`, and then the best feasible ones that the kernel finds unlike
    /// those already chosen, and those that an exact run refuted.
    pub fn shortlist(&self, first: &GridPoint, count: usize) -> Vec<GridPoint> {
        let mut chosen = vec![first.clone()];
        for (point, _) in self.ranked().into_iter().filter(|(_, score)| score.is_feasible()) {
            let mut others = chosen.iter().chain(&self.refuted);
            if chosen.len() < count && others.all(|other| self.are_unlike(other, point)) {
                chosen.push(point.clone());
            }
        }
        chosen
    }
}
