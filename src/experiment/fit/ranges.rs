//! The values of each parameter that explain the lab as well as the best.
//!
//! A number is moved out from the best until the cost passes the limit. At each value the other
//! numbers make up for what they can, by their slopes at the best point.

use super::explanation::Explanation;
use super::linear::{Slope, cancel, slopes};
use super::misfit::{Evaluated, with_value};
use super::parameter::Parameter;
use crate::experiment::Abort;

/// The first step out from the best, in the logarithm, and the growth of the later ones.
const FIRST_STEP: f64 = 0.05;
const GROWTH: f64 = 2.0;
const BISECTIONS: usize = 2;
/// A number is determined if its range's ends are within this ratio.
const NARROW_RATIO: f64 = 2.0;
/// The least part that another parameter takes in making up for a value, to be named for it.
const NAMED_PART: f64 = 0.3;

/// What the lab says of one parameter.
#[derive(Debug, Default)]
pub(super) struct Support {
    pub is_determined: bool,
    /// For a number: every value that explains the lab as well is between these.
    pub range: Option<[f64; 2]>,
    /// Other values that explain the lab as well.
    pub others: Vec<Option<f64>>,
    /// The parameters that make up for those values.
    pub confounders: Vec<usize>,
}

pub(super) fn supports(found: &Explanation) -> Result<Vec<Support>, Abort> {
    let misfit = &found.misfit;
    let mut slopes = slopes(misfit, &found.best, &found.acting(false))?;
    // An open choice can make up for a number too.
    for rival in &found.rivals {
        let mut differing = found.acting(false).into_iter();
        let is_choice = |&index: &usize| misfit.parameters()[index].scale.is_none();
        if let Some(index) =
            differing.find(|own| is_choice(own) && rival.point[*own] != found.best.point[*own])
        {
            let value = rival.point[index];
            let other = misfit.evaluate(with_value(&found.best.point, index, value))?;
            let changes = other.errors.iter().zip(&found.best.errors).map(|(a, b)| (a - b) / 2.0);
            slopes.push(Slope { parameter: index, errors: changes.collect() });
        }
    }
    misfit.runs.runner.map(&Vec::from_iter(0..misfit.parameters().len()), |&index| {
        if !found.acting(false).contains(&index) {
            return Ok(Support::default());
        }
        let others = Vec::from_iter(slopes.iter().filter(|slope| slope.parameter != index));
        Walk { found, index, others, confounders: Vec::new() }.support()
    })
}

/// The search for one parameter's support.
struct Walk<'a> {
    found: &'a Explanation<'a>,
    index: usize,
    others: Vec<&'a Slope>,
    confounders: Vec<usize>,
}

impl Walk<'_> {
    fn support(mut self) -> Result<Support, Abort> {
        let Self { found, index, .. } = self;
        let parameter = &found.misfit.parameters()[index];
        let best = found.best.point[index];
        let mut range = match parameter.number(best) {
            Some(_) => Some([self.end(-1.0)?, self.end(1.0)?]),
            None => None,
        };
        let is_outside = |range: Option<[f64; 2]>, value| {
            let inside = range.zip(parameter.number(value));
            value != best && !inside.is_some_and(|([low, high], own)| low < own && own < high)
        };
        let mut others = Vec::new();
        // Results under congestion are not monotonic, so a listed value far out may do as well.
        for value in parameter.listed_values().into_iter().filter(|&value| value != best) {
            if parameter.scale.is_some() && self.explains(value)? {
                others.push(value);
            }
        }
        for rival in found.rivals.iter().filter(|own| is_outside(range, own.point[index])) {
            others.push(rival.point[index]);
            self.confounders.extend(differences(rival, &found.best).filter(|&own| own != index));
        }
        let mut is_open = false;
        for &value in &others {
            match (&mut range, parameter.number(value)) {
                (Some([low, high]), Some(own)) => (*low, *high) = (low.min(own), high.max(own)),
                _ => is_open = true,
            }
        }
        let is_determined = !is_open
            && (parameter.scale.is_none() || range.is_some_and(|own| is_narrow(parameter, own)));
        self.confounders.sort_unstable();
        self.confounders.dedup();
        let confounders = if is_determined { Vec::new() } else { self.confounders };
        Ok(Support { is_determined, range, others, confounders })
    }

    /// The nearest value in a `direction`, -1 or 1, that is known not to explain the lab, or else
    /// the bound. One value that fails between two that do not is noise.
    fn end(&mut self, direction: f64) -> Result<f64, Abort> {
        let parameter = &self.found.misfit.parameters()[self.index];
        let best = self.found.best.point[self.index];
        let at = |step: f64| parameter.scaled(best, direction * step);
        let bound = at(f64::INFINITY);
        let mut inner = 0.0;
        let mut outer = FIRST_STEP;
        loop {
            if !self.explains(at(outer))? {
                if !self.explains(at(outer * GROWTH))? {
                    break;
                }
                outer *= GROWTH;
            }
            if at(outer) == bound {
                return Ok(bound.unwrap_or_default());
            }
            (inner, outer) = (outer, outer * GROWTH);
        }
        for _ in 0..BISECTIONS {
            let middle = f64::midpoint(inner, outer);
            *if self.explains(at(middle))? { &mut inner } else { &mut outer } = middle;
        }
        Ok(at(outer).unwrap_or_default())
    }

    /// Whether a value explains the lab. Parameters that must make up for it become confounders.
    fn explains(&mut self, value: Option<f64>) -> Result<bool, Abort> {
        let Explanation { misfit, best, limit, .. } = self.found;
        let alone = misfit.evaluate(with_value(&best.point, self.index, value))?;
        if alone.cost <= *limit {
            return Ok(true);
        }
        let (steps, cost) = cancel(&alone.errors, &misfit.weights, &self.others);
        // Any value a little past the limit is made up for by something, and that names nothing.
        if cost <= *limit && alone.cost - best.cost > 2.0 * (limit - best.cost) {
            let parts = Vec::from_iter(self.others.iter().zip(steps).map(|(slope, step)| {
                let squares = slope.errors.iter().zip(&misfit.weights).map(|(a, b)| a * a * b);
                (slope.parameter, squares.sum::<f64>().sqrt() * step.abs())
            }));
            let largest = parts.iter().map(|part| part.1).fold(0.0, f64::max);
            let named = parts.into_iter().filter(|part| part.1 >= NAMED_PART * largest);
            self.confounders.extend(named.map(|part| part.0));
        }
        Ok(cost <= *limit)
    }
}

/// The parameters in which two points differ.
fn differences(a: &Evaluated, b: &Evaluated) -> impl Iterator<Item = usize> {
    (0..a.point.len()).filter(|&index| a.point[index] != b.point[index])
}

/// Whether a range holds at most one of the listed values, and is narrow: by its ratio, or beside
/// the span of those values.
fn is_narrow(parameter: &Parameter, [low, high]: [f64; 2]) -> bool {
    let listed = parameter.listed_values().into_iter();
    let listed = Vec::from_iter(listed.filter_map(|value| parameter.number(value)));
    let span = listed.iter().copied().fold(0.0, f64::max)
        - listed.iter().copied().fold(f64::INFINITY, f64::min);
    listed.iter().filter(|own| (low..=high).contains(own)).count() <= 1
        && (high <= NARROW_RATIO * low || high - low <= span / 2.0)
}
