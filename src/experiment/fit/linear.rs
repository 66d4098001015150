//! A linear model of the errors in the logarithms of some parameters.

use nalgebra::{DMatrix, DVector};

use super::misfit::{Evaluated, Misfit, loss, loss_weight, with_value};
use crate::experiment::Abort;

/// The step of the central differences, in the logarithm. It is wide, since results under
/// congestion are not smooth.
const DIFFERENCE_STEP: f64 = 0.2;
/// The step, in the logarithm, that costs as much as one standard error. It keeps a parameter that
/// hardly acts from explaining an error by a value that it cannot have.
const PLAUSIBLE_STEP: f64 = 1.5;
/// The rounds of reweighted least squares.
const ROUNDS: usize = 6;

/// How the errors change with a step of 1 in one parameter.
#[derive(Debug, Clone)]
pub(super) struct Slope {
    pub parameter: usize,
    pub errors: Vec<f64>,
}

/// The slopes at `at` of those of `parameters` that are numbers there, and that act.
pub(super) fn slopes(
    misfit: &Misfit,
    at: &Evaluated,
    parameters: &[usize],
) -> Result<Vec<Slope>, Abort> {
    let slopes = misfit.runs.runner.map(parameters, |&index| {
        let side = |step| misfit.parameters()[index].scaled(at.point[index], step);
        let ends = side(-DIFFERENCE_STEP).zip(side(DIFFERENCE_STEP));
        let Some((low, high)) = ends.filter(|(low, high)| low < high) else { return Ok(None) };
        let sides =
            misfit.evaluate_all(&[low, high].map(|end| with_value(&at.point, index, Some(end))))?;
        let pairs = sides[0].errors.iter().zip(&sides[1].errors);
        let errors = Vec::from_iter(pairs.map(|(a, b)| (b - a) / (high / low).ln()));
        Ok(errors.iter().any(|&each| each != 0.0).then_some(Slope { parameter: index, errors }))
    })?;
    Ok(slopes.into_iter().flatten().collect())
}

/// The step along each of `slopes` that best cancels `errors`, and the cost that is then left.
pub(super) fn cancel(errors: &[f64], weights: &[f64], slopes: &[&Slope]) -> (Vec<f64>, f64) {
    let count = slopes.len();
    let left = |steps: &[f64]| {
        let mut left = errors.to_vec();
        for (slope, step) in slopes.iter().zip(steps) {
            left.iter_mut().zip(&slope.errors).for_each(|(error, slope)| *error += slope * step);
        }
        left
    };
    let mut steps = vec![0.0; count];
    for _ in 0..ROUNDS {
        let reweighted = Vec::from_iter(
            left(&steps).iter().zip(weights).map(|(&z, weight)| weight * loss_weight(z)),
        );
        let product = |a: &[f64], b: &[f64]| -> f64 {
            a.iter().zip(b).zip(&reweighted).map(|((a, b), weight)| a * b * weight).sum()
        };
        let normal = DMatrix::from_fn(count, count, |row, column| {
            let prior = if row == column { PLAUSIBLE_STEP.powi(-2) } else { 0.0 };
            product(&slopes[row].errors, &slopes[column].errors) + prior
        });
        let gradient = DVector::from_fn(count, |row, _| -product(&slopes[row].errors, errors));
        let Some(factors) = normal.cholesky() else { break };
        steps = factors.solve(&gradient).as_slice().into();
    }
    let of_errors: f64 = left(&steps).iter().zip(weights).map(|(&z, own)| own * loss(z)).sum();
    let of_steps: f64 = steps.iter().map(|step| (step / PLAUSIBLE_STEP).powi(2)).sum();
    (steps, of_errors + of_steps)
}
