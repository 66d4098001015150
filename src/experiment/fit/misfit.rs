//! How far the simulation is from the lab, in standard errors.
//!
//! The cost of a point is a chi-square in which large errors count only in proportion to their size,
//! so that a few figures that the model cannot explain do not drag the rest.

use super::parameter::{Parameter, Point};
use super::runs::Runs;
use crate::experiment::Abort;

/// The residual of a run that cannot be made.
const FAILED_RESIDUAL: f64 = 10.0;
/// The number of standard errors beyond which an error counts in proportion to its size.
const LINEAR_FROM: f64 = 3.0;
/// A change of fewer least errors than this is no effect.
const LEAST_EFFECT: f64 = 0.3;
/// The effect that a value has on a case that cannot be built with it.
const UNKNOWN_EFFECT: f64 = 1e-9;

/// The cost of an error of `z` standard errors.
pub(super) fn loss(z: f64) -> f64 {
    2.0 * LINEAR_FROM.powi(2) * ((z / LINEAR_FROM).hypot(1.0) - 1.0)
}

/// The weight with which least squares minimise [`loss`] near `z`.
pub(super) fn loss_weight(z: f64) -> f64 {
    1.0 / (z / LINEAR_FROM).hypot(1.0)
}

/// A point that has been run.
#[derive(Debug, Clone)]
pub(super) struct Evaluated {
    pub point: Point,
    /// Each figure's residual in standard errors, case after case.
    pub errors: Vec<f64>,
    pub by_case: Vec<f64>,
    pub cost: f64,
}

/// The seeds that a case is simulated on, and the standard error of each of its figures.
#[derive(Debug)]
pub(super) struct Noise {
    pub seeds: usize,
    pub errors: Vec<f64>,
}

impl Noise {
    /// The noise at `point`. A case whose seeds all give the same figures needs only one.
    pub fn at(runs: &Runs, case: usize, point: &Point, seeds: usize) -> Result<Self, Abort> {
        let figures = &runs.figures[case];
        let variances = |count| {
            let made = runs.on_seeds(case, point, count)?;
            let each = figures.iter().enumerate().map(|(index, figure)| {
                figure.variance_of(made.iter().flatten().map(|run| run[index]))
            });
            Ok::<_, Abort>(Vec::from_iter(each))
        };
        let is_random = variances(seeds)?.iter().any(|&variance| variance > 0.0);
        // A spread takes more seeds to estimate than a mean.
        let variances = variances(if is_random { 3 * seeds } else { 1 })?;
        let errors = figures.iter().zip(variances).map(|(figure, of_seeds)| {
            let of_lab = (figure.lab_variance / figure.repeats as f64)
                .max(of_seeds / runs.cases[case].seeds as f64);
            (figure.least_error().powi(2) + of_lab + of_seeds / seeds as f64).sqrt()
        });
        Ok(Self { seeds: if is_random { seeds } else { 1 }, errors: errors.collect() })
    }
}

/// The cost of points near an anchor, at which the noise and the parameters' effects were measured.
pub(super) struct Misfit<'a> {
    pub runs: &'a Runs<'a>,
    /// Indices into the cases of `runs`. A case here is an index into this list.
    cases: &'a [usize],
    anchor: Point,
    noise: Vec<Noise>,
    /// By case and parameter: the most that the parameter moves a figure, in least errors.
    effects: Vec<Vec<f64>>,
    /// The weight of each of [`Evaluated::errors`].
    pub weights: Vec<f64>,
}

pub(super) fn with_value(point: &Point, index: usize, value: Option<f64>) -> Point {
    let mut point = point.clone();
    point[index] = value;
    point
}

impl<'a> Misfit<'a> {
    pub fn around(
        runs: &'a Runs<'a>,
        cases: &'a [usize],
        anchor: Point,
        seeds: usize,
    ) -> Result<Self, Abort> {
        let noise = runs.runner.map(cases, |&case| Noise::at(runs, case, &anchor, seeds))?;
        let indices = Vec::from_iter(0..runs.parameters.len());
        let effects = runs.runner.map(cases, |&case| {
            runs.runner.map(&indices, |&index| effect(runs, case, &anchor, index))
        })?;
        let figures = cases.iter().flat_map(|&case| &runs.figures[case]);
        let weights = figures.map(|figure| figure.weight).collect();
        Ok(Self { runs, cases, anchor, noise, effects, weights })
    }

    pub fn parameters(&self) -> &'a [Parameter] {
        self.runs.parameters
    }

    /// The cases that a parameter may move, the most moved first.
    pub fn moved_by(&self, index: usize) -> Vec<usize> {
        let effect = |case: &usize| self.effects[*case][index];
        let mut cases = Vec::from_iter((0..self.cases.len()).filter(|case| effect(case) > 0.0));
        cases.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
        cases
    }

    pub fn has_effect(&self, index: usize) -> bool {
        self.effects.iter().any(|of_case| of_case[index] > UNKNOWN_EFFECT)
    }

    /// The part of a cost that noise does not account for: what is left of it, case by case, once
    /// each figure that moves has been allowed one standard error.
    pub fn excess(&self, at: &Evaluated) -> f64 {
        let each = self.cases.iter().zip(&at.by_case).map(|(&case, cost)| {
            let moving = self.runs.figures[case].iter().filter(|figure| figure.measured > 0.0);
            cost - moving.map(|figure| figure.weight).sum::<f64>()
        });
        each.map(|excess| excess.max(0.0)).sum()
    }

    /// One case's errors. Parameters that do not move it keep the anchor's values, which saves runs.
    fn errors(&self, case: usize, point: &Point) -> Result<Vec<f64>, Abort> {
        let values = point.iter().zip(&self.anchor).zip(&self.effects[case]);
        let point = values.map(|((own, anchor), &effect)| *if effect > 0.0 { own } else { anchor });
        let Noise { seeds, errors } = &self.noise[case];
        let means = self.runs.means(self.cases[case], &point.collect(), *seeds)?;
        let figures = self.runs.figures[self.cases[case]].iter().enumerate();
        let residuals = figures.map(|(index, figure)| {
            means.as_ref().map_or(FAILED_RESIDUAL, |means| figure.residual(means[index]))
        });
        Ok(residuals.zip(errors).map(|(residual, error)| residual / error).collect())
    }

    pub fn case_cost(&self, case: usize, point: &Point) -> Result<f64, Abort> {
        let figures = self.runs.figures[self.cases[case]].iter();
        Ok(figures.zip(self.errors(case, point)?).map(|(own, z)| own.weight * loss(z)).sum())
    }

    pub fn evaluate(&self, point: Point) -> Result<Evaluated, Abort> {
        let cases = Vec::from_iter(0..self.cases.len());
        let errors = self.runs.runner.map(&cases, |&case| self.errors(case, &point))?.concat();
        let by_case = cases.iter().map(|&case| self.case_cost(case, &point));
        let by_case = by_case.collect::<Result<Vec<_>, _>>()?;
        Ok(Evaluated { point, errors, cost: by_case.iter().sum(), by_case })
    }

    pub fn evaluate_all(&self, points: &[Point]) -> Result<Vec<Evaluated>, Abort> {
        self.runs.runner.map(points, |point| self.evaluate(point.clone()))
    }
}

/// The most that a parameter's extremes move a figure of a case from the anchor, on one seed.
fn effect(runs: &Runs, case: usize, anchor: &Point, index: usize) -> Result<f64, Abort> {
    let Some(base) = runs.means(case, anchor, 1)? else { return Ok(UNKNOWN_EFFECT) };
    let mut values = runs.parameters[index].extremes();
    values.extend(anchor[index].map(|_| None));
    let mut most = 0.0_f64;
    for value in values {
        let Some(moved) = runs.means(case, &with_value(anchor, index, value), 1)? else {
            most = most.max(UNKNOWN_EFFECT);
            continue;
        };
        let changes = runs.figures[case]
            .iter()
            .zip(base.iter().zip(moved))
            .map(|(own, (a, b))| (own.residual(b) - own.residual(*a)).abs() / own.least_error());
        most = changes.filter(|&change| change > LEAST_EFFECT).fold(most, f64::max);
    }
    Ok(most)
}
