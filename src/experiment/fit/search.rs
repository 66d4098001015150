//! Finds the values that explain the lab best, changing as few as it can.
//!
//! Each parameter in turn is scanned over its bounds and then refined, the one that explains most
//! first. Gauss-Newton steps then move the numbers together.

use super::linear::{cancel, slopes};
use super::misfit::{Evaluated, Misfit, with_value};
use super::parameter::SCAN_POINTS;
use crate::experiment::Abort;

/// The cost that a change from the scenario's own value must save.
pub(super) const WORTH_A_CHANGE: f64 = 6.0;
/// The cost that any other move must save.
const WORTH_A_MOVE: f64 = 0.05;
/// The extra cost at which a listed value is still preferred to one between them.
const WORTH_LEAVING_LIST: f64 = 1.0;
/// The finest step of a refinement, in the logarithm.
const FINEST_STEP: f64 = 0.008;
const MAX_NEWTON_STEPS: usize = 4;

pub(super) struct Search<'a> {
    pub misfit: &'a Misfit<'a>,
    /// The parameters that may change.
    pub free: Vec<usize>,
    /// Cases that are explained already, and the cost that a move of one parameter may give them.
    pub kept: Option<(Vec<usize>, f64)>,
}

fn least(evaluated: impl IntoIterator<Item = Evaluated>) -> Option<Evaluated> {
    evaluated.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))
}

impl Search<'_> {
    /// The best point that up to `rounds` rounds reach from `best`.
    pub fn descend(&self, mut best: Evaluated, rounds: usize) -> Result<Evaluated, Abort> {
        for _ in 0..rounds {
            let before = best.cost;
            let mut order = Vec::new();
            for &index in self.free.iter().filter(|&&index| self.could_help(&best, index)) {
                order.push((index, self.scan(&best, index)?.map_or(before, |own| own.cost)));
            }
            order.sort_by(|a, b| a.1.total_cmp(&b.1));
            for (index, _) in order {
                if self.could_help(&best, index) {
                    let moved = self.along(&best, index)?;
                    if moved.cost + worth(&best, index) < best.cost {
                        best = moved;
                    }
                }
            }
            let mut moving = self.free.clone();
            moving.retain(|&index| self.could_help(&best, index) || best.point[index].is_some());
            best = self.polish(best, &moving)?;
            if best.cost > 0.95 * before - 1.0 {
                break;
            }
        }
        Ok(best)
    }

    fn could_help(&self, at: &Evaluated, index: usize) -> bool {
        let cases = self.misfit.moved_by(index);
        cases.iter().map(|&case| at.by_case[case]).sum::<f64>() > worth(at, index)
    }

    /// The best of `values` for one parameter, unless all cost more than `from`. The cases are run
    /// one by one, so that a bad value is given up early.
    fn best_of(
        &self,
        from: &Evaluated,
        index: usize,
        values: &[Option<f64>],
    ) -> Result<Option<Evaluated>, Abort> {
        let is_kept = |case: &usize| self.kept.as_ref().is_some_and(|own| own.0.contains(case));
        let mut cases = self.misfit.moved_by(index);
        cases.sort_by_key(|case| !is_kept(case));
        let present: f64 = cases.iter().map(|&case| from.by_case[case]).sum();
        let tried = self.misfit.runs.runner.map(values, |&value| {
            let point = with_value(&from.point, index, value);
            let mut cost = 0.0;
            for case in &cases {
                cost += self.misfit.case_cost(*case, &point)?;
                let spoils = is_kept(case) && self.kept.as_ref().is_some_and(|own| cost > own.1);
                if spoils || cost > present {
                    return Ok(None);
                }
            }
            self.misfit.evaluate(point).map(Some)
        })?;
        Ok(least(tried.into_iter().flatten()))
    }

    /// The best of the scanned values that can be refined.
    fn scan(&self, from: &Evaluated, index: usize) -> Result<Option<Evaluated>, Abort> {
        let parameter = &self.misfit.parameters()[index];
        let mut values = vec![from.point[index]];
        values.extend(parameter.scanned_values());
        values.retain(|&value| parameter.scale.is_none() || parameter.number(value).is_some());
        self.best_of(from, index, &values)
    }

    /// The best point that differs from `from` in one parameter.
    pub fn along(&self, from: &Evaluated, index: usize) -> Result<Evaluated, Abort> {
        let parameter = &self.misfit.parameters()[index];
        let Some(mut best) = self.scan(from, index)? else { return Ok(from.clone()) };
        let [low, high] = parameter.scale.as_ref().map_or([1.0; 2], |scale| scale.bounds);
        let mut step = (high / low).ln() / (SCAN_POINTS - 1) as f64 / 2.0;
        while step > FINEST_STEP && best.cost > WORTH_A_MOVE {
            let sides = [-step, step].map(|step| parameter.scaled(best.point[index], step));
            best = self
                .best_of(&best, index, &sides)?
                .filter(|new| new.cost < best.cost)
                .unwrap_or(best);
            step /= 2.0;
        }
        Ok(best)
    }

    /// Moves the numbers among `moving` together.
    fn polish(&self, mut best: Evaluated, moving: &[usize]) -> Result<Evaluated, Abort> {
        let misfit = self.misfit;
        for _ in 0..MAX_NEWTON_STEPS {
            if best.cost < WORTH_LEAVING_LIST {
                break;
            }
            let slopes = slopes(misfit, &best, moving)?;
            let (steps, promised) = cancel(&best.errors, &misfit.weights, &Vec::from_iter(&slopes));
            if promised > 0.9 * best.cost {
                break;
            }
            let points = [1.0, 0.4].map(|length| {
                let mut point = best.point.clone();
                for (slope, step) in slopes.iter().zip(&steps) {
                    let index = slope.parameter;
                    let step = length * step.clamp(-1.5, 1.5);
                    if step.abs() > FINEST_STEP {
                        point[index] = misfit.parameters()[index].scaled(point[index], step);
                    }
                }
                point
            });
            match least(misfit.evaluate_all(&points)?).filter(|new| new.cost < 0.98 * best.cost) {
                Some(new) => best = new,
                None => break,
            }
        }
        Ok(best)
    }

    /// Puts back the scenario's own values, or else takes listed ones, where they do as well.
    pub fn simplify(&self, mut best: Evaluated) -> Result<Evaluated, Abort> {
        let limit = best.cost + WORTH_A_CHANGE;
        for may_move_others in [false, true] {
            for &index in self.free.iter().rev() {
                if best.point[index].is_none() {
                    continue;
                }
                let mut own = self.misfit.evaluate(with_value(&best.point, index, None))?;
                let mut others = self.free.clone();
                others.retain(|&other| own.point[other].is_some());
                if may_move_others && own.cost > limit {
                    let slopes = slopes(self.misfit, &best, &others)?;
                    let slopes = Vec::from_iter(&slopes);
                    if cancel(&own.errors, &self.misfit.weights, &slopes).1 < limit {
                        own = self.polish(own, &others)?;
                    }
                }
                if own.cost <= limit {
                    best = own;
                }
            }
        }
        self.prefer_listed(best)
    }

    fn prefer_listed(&self, mut best: Evaluated) -> Result<Evaluated, Abort> {
        for &index in &self.free {
            let parameter = &self.misfit.parameters()[index];
            if parameter.scale.is_none() || best.point[index].is_none() {
                continue;
            }
            for value in parameter.listed_values().into_iter().skip(1) {
                let listed = self.misfit.evaluate(with_value(&best.point, index, value))?;
                if listed.cost < best.cost + WORTH_LEAVING_LIST {
                    best = listed;
                }
            }
        }
        Ok(best)
    }
}

/// The cost that a move of a parameter from `at` must save.
fn worth(at: &Evaluated, index: usize) -> f64 {
    if at.point[index].is_none() { WORTH_A_CHANGE } else { WORTH_A_MOVE }
}
