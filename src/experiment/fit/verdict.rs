//! Whether a point explains each measurement, and the findings of a fit.

use indexmap::IndexMap;

use super::explanation::Explanation;
use super::misfit::Noise;
use super::outcome::{CaseError, FitOptions};
use super::parameter::Point;
use super::runs::Runs;
use crate::analysis::list_first_few;
use crate::experiment::Abort;
use crate::experiment::compare::Tolerance;
use crate::results::measured::NOT_MODELLED;
use crate::results::{Finding, Severity};
use crate::units::number::significant;

/// A figure is missed if it is off by more than its tolerance, and by so many standard errors.
const MISSED_FROM: f64 = 4.0;
const TIME_TOLERANCE: f64 = 0.05;
const COUNTER_TOLERANCE: f64 = 0.15;

/// One case, at the scenario's own values and at the fitted ones.
pub(super) struct Judged {
    /// The mean relative errors.
    pub before: f64,
    pub after: f64,
    /// The figure that the fitted values miss by most, in words.
    pub miss: Option<String>,
}

impl Judged {
    pub fn all(runs: &Runs, point: &Point, options: FitOptions) -> Result<Vec<Self>, Abort> {
        let cases = Vec::from_iter(0..runs.cases.len());
        runs.runner.map(&cases, |&case| Self::new(runs, case, point, options))
    }

    fn new(runs: &Runs, case: usize, point: &Point, options: FitOptions) -> Result<Self, Abort> {
        let figures = &runs.figures[case];
        let noise = Noise::at(runs, case, point, options.seeds)?;
        let means = |point: &Point| {
            let means = runs.means(case, point, noise.seeds)?;
            Ok::<_, Abort>(means.unwrap_or(vec![0.0; figures.len()]))
        };
        let mean_error = |means: &[f64]| {
            // A counter that the lab never saw move would only dilute the other errors.
            let moving = figures.iter().zip(means).filter(|(figure, _)| figure.measured > 0.0);
            let errors = moving.map(|(figure, &mean)| figure.residual(mean).exp_m1().abs());
            errors.clone().sum::<f64>() / errors.count() as f64
        };
        let after = means(point)?;
        let each = figures.iter().zip(&after).zip(&noise.errors);
        let sizes = each.map(|((figure, &mean), error)| {
            let general = Tolerance::general(options.tolerances);
            let default = match figure.is_counter {
                true => COUNTER_TOLERANCE.max(general.unwrap_or(0.0)),
                false => general.unwrap_or(TIME_TOLERANCE),
            };
            let named = Tolerance::named(options.tolerances, &figure.metric.to_string());
            let allowed = named.unwrap_or(default).ln_1p().max(MISSED_FROM * error);
            (figure.residual(mean).abs() / allowed, figure, mean)
        });
        let worst = sizes.filter(|each| each.0 > 1.0).max_by(|a, b| a.0.total_cmp(&b.0));
        let miss = worst.map(|(_, figure, mean)| {
            let [measured, mean] = [figure.measured, mean].map(|value| significant(value, 3));
            format!("{} is {measured} in the lab and {mean} in the simulation", figure.metric)
        });
        let before = mean_error(&means(&vec![None; point.len()])?);
        Ok(Self { before, after: mean_error(&after), miss })
    }
}

pub(super) fn findings(
    found: &Explanation,
    judged: &[Judged],
    points: &[CaseError],
) -> Vec<Finding> {
    let cases = found.misfit.runs.cases;
    let mut findings = Vec::new();
    findings.extend(cases.iter().find(|case| case.is_soft_roce).map(|case| {
        let message = "this ran on Soft-RoCE, which has no DCQCN, ECN or PFC, so it determines nothing about DCQCN or the switch's buffer. Values that are fitted to it describe no NIC";
        Finding::warning(NOT_MODELLED, case.name.clone(), message.into())
    }));
    findings.extend(found.contradiction.as_ref().map(|better| {
        let values = found.misfit.parameters().iter().zip(&better.point);
        let stated = Vec::from_iter(values.filter(|(own, value)| own.is_suspect && value.is_some()));
        let keys = Vec::from_iter(stated.iter().map(|(parameter, _)| parameter.key.as_str()));
        let values = stated.iter().map(|(parameter, value)| {
            format!("about {} than by the scenario's {}", parameter.text(**value), parameter.text(None))
        });
        let message = format!(
            "the lab is explained far better by {}. Next: read the value from the device, and give it with --set",
            Vec::from_iter(values).join(", and by ")
        );
        Finding::error("setting_differs", keys.join(", "), message)
    }));
    for held_out in [false, true] {
        let own = points.iter().zip(judged).filter(|(point, _)| point.held_out == held_out);
        let missed =
            Vec::from_iter(own.filter_map(|(point, own)| Some((&point.name, own.miss.as_ref()?))));
        let Some((name, miss)) = missed.first() else { continue };
        if held_out && findings.iter().any(|finding| finding.severity == Severity::Error) {
            break;
        }
        let place = list_first_few(missed.iter().map(|(name, _)| name.to_string()));
        findings.push(if held_out {
            let message = format!("the fit misses what was held out. In {name}, {miss}. Next: fit to that too");
            Finding::warning("held_out_missed", place, message)
        } else {
            let message = format!("no values explain this. At best, in {name}, {miss}. Next: check that the lab had the scenario's settings, leave the measurement out, or allow more with --tolerance");
            Finding::error("not_explained", place, message)
        });
    }
    let of_labs = cases.iter().flat_map(|case| &case.findings).rev();
    let first_by_code = IndexMap::<_, _>::from_iter(of_labs.map(|own| (&own.code, own.clone())));
    findings.extend(first_by_code.into_values());
    findings
}
