//! Finds the few values that explain the residuals, by adding one at a time while that helps.
//!
//! Each candidate is scanned over its range, and then polished with those chosen before it by
//! Levenberg-Marquardt steps on the logarithms. The cost is a smoothed mean absolute residual, so
//! a few points that the model cannot explain do not drag the rest.

use nalgebra::{DMatrix, DVector};

use crate::experiment::Abort;
use crate::experiment::axis::spaced;

/// The residual of a run that cannot be made.
pub(super) const FAILED_RESIDUAL: f64 = 10.0;
/// Residuals under this are as good as none.
const NOISE_FLOOR: f64 = 0.005;
/// The number of values at which a parameter is scanned.
const SCAN_POINTS: usize = 8;
/// The most Levenberg-Marquardt steps after a scan.
const MAX_STEPS: usize = 5;
/// The step of the central differences, in the logarithm. It is wide, since results under
/// congestion are not smooth.
const DIFFERENCE_STEP: f64 = 0.2;

/// A value for each parameter. `None` leaves the scenario's own.
pub(super) type Values = Vec<Option<f64>>;
/// Gives the residuals of each candidate.
type Evaluate<'a> = dyn Fn(&[Values]) -> Result<Vec<Vec<f64>>, Abort> + 'a;

#[derive(Debug, Clone, Copy)]
pub(super) struct SearchRange {
    pub bounds: [f64; 2],
    /// The scenario's own value, if that is a number.
    pub start: Option<f64>,
}

/// What the search found for one parameter.
#[derive(Debug, Clone, Default)]
pub(super) struct ParameterFit {
    /// `None` if the parameter was left as it was.
    pub value: Option<f64>,
    /// Two standard errors each way.
    pub interval: Option<[f64; 2]>,
    pub has_effect: bool,
    /// The parameters that were left as they were, and could have explained the same error.
    pub confounders: Vec<usize>,
}

/// A candidate that has been run.
#[derive(Debug, Clone)]
struct Evaluated {
    values: Values,
    residuals: DVector<f64>,
    cost: f64,
}

struct Search<'a> {
    ranges: &'a [SearchRange],
    evaluate: &'a Evaluate<'a>,
}

pub(super) fn search(
    ranges: &[SearchRange],
    evaluate: &Evaluate,
) -> Result<Vec<ParameterFit>, Abort> {
    let search = Search { ranges, evaluate };
    let mut found = vec![ParameterFit::default(); ranges.len()];
    let mut best = search.evaluate_all(vec![vec![None; ranges.len()]])?.remove(0);
    for (index, range) in ranges.iter().enumerate() {
        let ends = search
            .evaluate_all(range.bounds.map(|end| with_value(&best.values, index, end)).into())?;
        found[index].has_effect =
            ends.iter().any(|end| (&end.residuals - &best.residuals).amax() > NOISE_FLOOR);
    }
    // Few residuals are easily explained by chance, so they must be explained better.
    let min_improvement = (1.0 / best.residuals.len() as f64).exp().max(1.15);
    let mut unfitted = Vec::from_iter((0..ranges.len()).filter(|&index| found[index].has_effect));
    while best.cost > NOISE_FLOOR * min_improvement {
        let mut candidates = unfitted
            .iter()
            .map(|&index| Ok((index, search.add_parameter(&best, index)?)))
            .collect::<Result<Vec<_>, Abort>>()?;
        let least = candidates.iter().map(|(_, each)| each.cost).fold(f64::INFINITY, f64::min);
        candidates.retain(|(_, each)| {
            each.cost * min_improvement < best.cost && each.cost < least * min_improvement
        });
        let Some(((index, chosen), confounders)) = candidates.split_first() else { break };
        best = chosen.clone();
        found[*index].confounders = confounders.iter().map(|(confounder, _)| *confounder).collect();
        unfitted.retain(|other| other != index);
    }
    search.estimate_uncertainty(&best, &unfitted, &mut found)?;
    Ok(found)
}

fn with_value(values: &Values, index: usize, value: f64) -> Values {
    let mut values = values.clone();
    values[index] = Some(value);
    values
}

fn lowest_cost(evaluated: Vec<Evaluated>) -> Evaluated {
    evaluated.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("there is a candidate")
}

impl Search<'_> {
    fn evaluate_all(&self, candidates: Vec<Values>) -> Result<Vec<Evaluated>, Abort> {
        let each = (self.evaluate)(&candidates)?.into_iter().map(DVector::from_vec).zip(candidates);
        Ok(each
            .map(|(residuals, values)| Evaluated {
                cost: residuals.map(|residual| residual.hypot(NOISE_FLOOR)).mean(),
                residuals,
                values,
            })
            .collect())
    }

    /// The best candidate that fits the parameter `index` along with those that `base` has.
    fn add_parameter(&self, base: &Evaluated, index: usize) -> Result<Evaluated, Abort> {
        let SearchRange { bounds: [low, high], start } = self.ranges[index];
        let scanned = spaced(low, high, SCAN_POINTS, true)
            .into_iter()
            .chain(start.filter(|start| (low..=high).contains(start)));
        let mut best =
            lowest_cost(self.evaluate_all(
                scanned.map(|value| with_value(&base.values, index, value)).collect(),
            )?);
        let free =
            Vec::from_iter((0..self.ranges.len()).filter(|&index| best.values[index].is_some()));
        for _ in 0..MAX_STEPS {
            let jacobian = self.jacobian(&best, &free)?;
            let mut weighted = jacobian.transpose();
            weighted
                .column_iter_mut()
                .zip(&best.residuals)
                .for_each(|(mut column, residual)| column /= residual.hypot(NOISE_FLOOR));
            let normal = &weighted * &jacobian;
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
                            with_value(
                                &values,
                                index,
                                self.scaled(&values, index, step.clamp(-1.5, 1.5)),
                            )
                        },
                    ))
                },
            );
            let before = best.cost;
            let mut evaluated = self.evaluate_all(steps.collect())?;
            evaluated.insert(0, best);
            best = lowest_cost(evaluated);
            if best.cost > 0.99 * before {
                break;
            }
        }
        Ok(best)
    }

    /// Fills in the value, interval and confounders of each parameter that `best` fits, from the
    /// Jacobian there. `unfitted` are the other parameters that have an effect.
    fn estimate_uncertainty(
        &self,
        best: &Evaluated,
        unfitted: &[usize],
        found: &mut [ParameterFit],
    ) -> Result<(), Abort> {
        let ranges = self.ranges;
        let chosen =
            Vec::from_iter((0..ranges.len()).filter(|&index| best.values[index].is_some()));
        let jacobian = self.jacobian(best, &chosen)?;
        let inverse = (jacobian.transpose() * &jacobian).try_inverse();
        let deviation = (best.residuals.norm_squared()
            / best.residuals.len().saturating_sub(chosen.len()).max(1) as f64)
            .sqrt()
            .max(NOISE_FLOOR);
        for (column, &index) in chosen.iter().enumerate() {
            let each = &mut found[index];
            let [low, high] = ranges[index].bounds;
            let error = inverse
                .as_ref()
                .map(|inverse| deviation * inverse[(column, column)].sqrt())
                .filter(|error| error.is_finite());
            each.value = best.values[index];
            each.interval = each.value.zip(error).map(|(value, error)| {
                [-2.0, 2.0].map(|side| (value * (side * error).exp()).clamp(low, high))
            });
            each.confounders.retain(|confounder| unfitted.contains(confounder));
        }
        // If the chosen parameters can cancel the effect of another, it confounds each that takes part.
        for (&confounder, inverse) in unfitted
            .iter()
            .filter(|&&confounder| ranges[confounder].start.is_some())
            .flat_map(|confounder| Some(confounder).zip(inverse.as_ref()))
        {
            let effect = self.jacobian(best, &[confounder])?;
            let shares = inverse * jacobian.transpose() * &effect;
            let is_cancelled = effect.amax() > NOISE_FLOOR
                && (&effect - &jacobian * &shares).norm() < 0.05 * effect.norm();
            for (column, &index) in chosen.iter().enumerate() {
                if is_cancelled
                    && shares[column].abs() > 0.05
                    && !found[index].confounders.contains(&confounder)
                {
                    found[index].confounders.push(confounder);
                }
            }
        }
        Ok(())
    }

    /// A parameter's value times `exp(step)`, within its bounds.
    fn scaled(&self, values: &Values, index: usize, step: f64) -> f64 {
        let SearchRange { bounds: [low, high], start } = self.ranges[index];
        (values[index].or(start).unwrap_or(high) * step.exp()).clamp(low, high)
    }

    /// The derivative of each residual by the logarithm of each `free` parameter.
    fn jacobian(&self, at: &Evaluated, free: &[usize]) -> Result<DMatrix<f64>, Abort> {
        let sides = |index| {
            [-DIFFERENCE_STEP, DIFFERENCE_STEP].map(|step| self.scaled(&at.values, index, step))
        };
        let evaluated = self.evaluate_all(
            free.iter()
                .flat_map(|&index| sides(index).map(|value| with_value(&at.values, index, value)))
                .collect(),
        )?;
        Ok(DMatrix::from_fn(at.residuals.len(), free.len(), |row, column| {
            let [low, high] = sides(free[column]);
            (evaluated[2 * column + 1].residuals[row] - evaluated[2 * column].residuals[row])
                / (high / low).ln().max(1e-3)
        }))
    }
}
