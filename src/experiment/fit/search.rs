//! Finds the few values that explain the residuals, by adding one at a time while that helps.
//!
//! Each candidate is scanned over its range, and then polished with those chosen before it by
//! Levenberg-Marquardt steps on the logarithms. The cost is a smoothed mean absolute residual, so
//! a few points that the model cannot explain do not drag the rest.

use nalgebra::{DMatrix, DVector};

use crate::experiment::axis::spaced;
use crate::experiment::trial::Abort;

/// The residual of a run that cannot be made.
pub(super) const HOPELESS: f64 = 10.0;
/// Residuals under this are as good as none.
const FLOOR: f64 = 0.005;
const SCAN: usize = 8;
const STEPS: usize = 5;
/// In the logarithm. It is wide, since runs under congestion are rough.
const DIFFERENCE: f64 = 0.2;

/// `None` leaves the scenario's own.
pub(super) type Values = Vec<Option<f64>>;
type Evaluate<'a> = dyn Fn(&[Values]) -> Result<Vec<Vec<f64>>, Abort> + 'a;

#[derive(Debug, Clone, Copy)]
pub(super) struct Range {
    pub ends: [f64; 2],
    /// The scenario's own, if that is a number.
    pub start: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Found {
    pub value: Option<f64>,
    pub range: Option<[f64; 2]>,
    pub has_effect: bool,
    /// Those left as they were that could have explained the same.
    pub rivals: Vec<usize>,
}

#[derive(Debug, Clone)]
struct Try {
    values: Values,
    residuals: DVector<f64>,
    cost: f64,
}

struct Search<'a> {
    ranges: &'a [Range],
    evaluate: &'a Evaluate<'a>,
}

pub(super) fn search(ranges: &[Range], evaluate: &Evaluate) -> Result<Vec<Found>, Abort> {
    let search = Search { ranges, evaluate };
    let mut found = vec![Found::default(); ranges.len()];
    let mut best = search.tries(vec![vec![None; ranges.len()]])?.remove(0);
    for (index, range) in ranges.iter().enumerate() {
        let ends = search.tries(range.ends.map(|end| with(&best.values, index, end)).into())?;
        found[index].has_effect =
            ends.iter().any(|end| (&end.residuals - &best.residuals).amax() > FLOOR);
    }
    // Few residuals are easily explained by chance, so they must be explained better.
    let worthwhile = (1.0 / best.residuals.len() as f64).exp().max(1.15);
    let mut left = Vec::from_iter((0..ranges.len()).filter(|&index| found[index].has_effect));
    while best.cost > FLOOR * worthwhile {
        let mut candidates = left
            .iter()
            .map(|&index| Ok((index, search.adding(&best, index)?)))
            .collect::<Result<Vec<_>, Abort>>()?;
        let least = candidates.iter().map(|(_, each)| each.cost).fold(f64::INFINITY, f64::min);
        candidates.retain(|(_, each)| {
            each.cost * worthwhile < best.cost && each.cost < least * worthwhile
        });
        let Some(((index, chosen), rivals)) = candidates.split_first() else { break };
        (best, found[*index].rivals) =
            (chosen.clone(), rivals.iter().map(|(rival, _)| *rival).collect());
        left.retain(|other| other != index);
    }
    let chosen = Vec::from_iter((0..ranges.len()).filter(|&index| best.values[index].is_some()));
    let slopes = search.slopes(&best, &chosen)?;
    let inverse = (slopes.transpose() * &slopes).try_inverse();
    let deviation = (best.residuals.norm_squared()
        / best.residuals.len().saturating_sub(chosen.len()).max(1) as f64)
        .sqrt()
        .max(FLOOR);
    for (place, &index) in chosen.iter().enumerate() {
        let each = &mut found[index];
        let [low, high] = ranges[index].ends;
        let error = inverse
            .as_ref()
            .map(|inverse| deviation * inverse[(place, place)].sqrt())
            .filter(|error| error.is_finite());
        each.value = best.values[index];
        each.range = each.value.zip(error).map(|(value, error)| {
            [-2.0, 2.0].map(|side| (value * (side * error).exp()).clamp(low, high))
        });
        each.rivals.retain(|rival| left.contains(rival));
    }
    // One whose effect those chosen can undo is a rival of each that takes part in that.
    for (&rival, inverse) in left
        .iter()
        .filter(|&&rival| ranges[rival].start.is_some())
        .flat_map(|rival| Some(rival).zip(inverse.as_ref()))
    {
        let own = search.slopes(&best, &[rival])?;
        let shares = inverse * slopes.transpose() * &own;
        let is_undone = own.amax() > FLOOR && (&own - &slopes * &shares).norm() < 0.05 * own.norm();
        for (place, &index) in chosen.iter().enumerate() {
            if is_undone && shares[place].abs() > 0.05 && !found[index].rivals.contains(&rival) {
                found[index].rivals.push(rival);
            }
        }
    }
    Ok(found)
}

fn with(values: &Values, index: usize, value: f64) -> Values {
    let mut values = values.clone();
    values[index] = Some(value);
    values
}

fn cheapest(tries: Vec<Try>) -> Try {
    tries.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("there is a try")
}

impl Search<'_> {
    fn tries(&self, candidates: Vec<Values>) -> Result<Vec<Try>, Abort> {
        let each = (self.evaluate)(&candidates)?.into_iter().map(DVector::from_vec).zip(candidates);
        Ok(each
            .map(|(residuals, values)| Try {
                cost: residuals.map(|residual| residual.hypot(FLOOR)).mean(),
                residuals,
                values,
            })
            .collect())
    }

    fn adding(&self, base: &Try, index: usize) -> Result<Try, Abort> {
        let Range { ends: [low, high], start } = self.ranges[index];
        let scanned = spaced(low, high, SCAN, true)
            .into_iter()
            .chain(start.filter(|start| (low..=high).contains(start)));
        let mut best =
            cheapest(self.tries(scanned.map(|value| with(&base.values, index, value)).collect())?);
        let free =
            Vec::from_iter((0..self.ranges.len()).filter(|&index| best.values[index].is_some()));
        for _ in 0..STEPS {
            let slopes = self.slopes(&best, &free)?;
            let mut weighted = slopes.transpose();
            weighted
                .column_iter_mut()
                .zip(&best.residuals)
                .for_each(|(mut column, residual)| column /= residual.hypot(FLOOR));
            let normal = &weighted * &slopes;
            let gradient = &weighted * &best.residuals;
            // Reweighted steps fall short while residuals are large, so a longer one is tried too.
            let steps = [(1e-6, 2.0), (1e-6, 1.0), (1.0, 1.0)].into_iter().filter_map(
                |(damping, length)| {
                    let damped = &normal
                        + DMatrix::from_diagonal(
                            &normal.diagonal().map(|each| damping * each + 1e-6),
                        );
                    let step = damped.cholesky()?.solve(&gradient) * -length;
                    Some(free.iter().zip(&step).fold(
                        best.values.clone(),
                        |values, (&index, step)| {
                            with(&values, index, self.moved(&values, index, step.clamp(-1.5, 1.5)))
                        },
                    ))
                },
            );
            let before = best.cost;
            let mut tries = self.tries(steps.collect())?;
            tries.insert(0, best);
            best = cheapest(tries);
            if best.cost > 0.99 * before {
                break;
            }
        }
        Ok(best)
    }

    fn moved(&self, values: &Values, index: usize, step: f64) -> f64 {
        let Range { ends: [low, high], start } = self.ranges[index];
        (values[index].or(start).unwrap_or(high) * step.exp()).clamp(low, high)
    }

    /// Of each residual, by the logarithm of each of these values.
    fn slopes(&self, at: &Try, free: &[usize]) -> Result<DMatrix<f64>, Abort> {
        let sides =
            |index| [-DIFFERENCE, DIFFERENCE].map(|step| self.moved(&at.values, index, step));
        let tries = self.tries(
            free.iter()
                .flat_map(|&index| sides(index).map(|value| with(&at.values, index, value)))
                .collect(),
        )?;
        Ok(DMatrix::from_fn(at.residuals.len(), free.len(), |row, column| {
            let [low, high] = sides(free[column]);
            (tries[2 * column + 1].residuals[row] - tries[2 * column].residuals[row])
                / (high / low).ln().max(1e-3)
        }))
    }
}
