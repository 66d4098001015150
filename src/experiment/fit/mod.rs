//! `fit`: the device values that explain measurements, and what other values would as well.

mod case;
mod explanation;
mod linear;
mod misfit;
mod outcome;
mod parameter;
mod ranges;
mod runs;
mod search;
mod start;
mod verdict;

pub(crate) use case::FitCase;
use explanation::Explanation;
pub(crate) use outcome::*;
use parameter::Parameter;
pub(super) use parameter::is_configured;
use ranges::Support;
use runs::Runs;
pub(super) use start::Devices;
pub(crate) use start::scenario_for;
use verdict::Judged;

use super::trial::{Runner, costs};
use super::{Abort, FORMAT};

/// About how often a case is run for each parameter, which only the estimate uses.
const RUNS_PER_PARAMETER: usize = 25;
pub(crate) const DEFAULT_SEEDS: u16 = 4;

/// Unless some cases are held out already, or are experiments, every third is.
pub(crate) fn fit(runner: &Runner, cases: &[FitCase], options: FitOptions) -> Result<Fit, Abort> {
    let scenarios = Vec::from_iter(cases.iter().map(|case| &case.scenario));
    let parameters = parameter::parameters(&scenarios, options.only)?;
    runner.announce(&costs(scenarios, RUNS_PER_PARAMETER * parameters.len())?);
    let runs = Runs::new(runner, cases, &parameters)?;
    let figures = runs.figures.iter().flatten();
    let metrics = Vec::from_iter(figures.map(|figure| figure.metric.to_string()));
    for tolerance in options.tolerances {
        tolerance.check(metrics.iter().map(String::as_str))?;
    }
    let all = Vec::from_iter(0..cases.len());
    let chooses =
        cases.len() >= 3 && !cases.iter().any(|own| own.is_held_out || own.is_experiment());
    let mut training = all.clone();
    training.retain(|&case| !(cases[case].is_held_out || chooses && case % 3 == 1));
    let mut found = Explanation::find(&runs, &training, options.seeds)?;
    let mut judged = Judged::all(&runs, &found.best.point, options)?;
    let misses = |judged: &[Judged], held_out: bool| {
        all.iter().any(|case| training.contains(case) != held_out && judged[*case].miss.is_some())
    };
    // A setting that was held out by chance may be the only one that shows some value.
    let takes_all = chooses && misses(&judged, true) && !misses(&judged, false);
    if takes_all {
        found = Explanation::find(&runs, &all, options.seeds)?;
        judged = Judged::all(&runs, &found.best.point, options)?;
    }
    let training = if takes_all { &all } else { &training };
    let explained =
        found.contradiction.is_none() && training.iter().all(|&case| judged[case].miss.is_none());
    let supports = if explained { Some(ranges::supports(&found)?) } else { None };
    let points = Vec::from_iter(judged.iter().enumerate().map(|(case, judged)| CaseError {
        name: cases[case].name.clone(),
        held_out: !training.contains(&case),
        before: judged.before,
        after: judged.after,
    }));
    let fitted = parameters.iter().enumerate().filter(|(_, parameter)| !parameter.is_suspect);
    let values = fitted.map(|(index, _)| {
        report(&found, index, supports.as_ref().map(|supports| &supports[index]))
    });
    Ok(Fit {
        format: FORMAT,
        explained,
        values: values.collect(),
        fitted_to: MeanError::of(&points, false).expect("the first case is never held out"),
        held_out: MeanError::of(&points, true),
        findings: verdict::findings(&found, &judged, &points),
        points,
        fast: runs.fast(),
    })
}

/// What is known of one parameter. There is no `support` if no values explain the lab.
fn report(found: &Explanation, index: usize, support: Option<&Support>) -> FittedValue {
    let parameters = found.misfit.parameters();
    let parameter = &parameters[index];
    let best = found.best.point[index];
    let status = match support {
        _ if found.misfit.runs.cases.iter().all(|case| case.lacks(parameter)) => {
            FitStatus::NotModelled
        }
        _ if !found.misfit.has_effect(index) => FitStatus::NoEffect,
        None => FitStatus::Unexplained,
        Some(support) if support.is_determined => FitStatus::Fitted,
        Some(support) if best.is_some() && !support.confounders.is_empty() => FitStatus::Confounded,
        Some(_) => FitStatus::Undetermined,
    };
    let support = support.filter(|_| found.misfit.has_effect(index));
    let is_fitted = status == FitStatus::Fitted;
    let after = support.filter(|_| is_fitted || best.is_some()).map(|_| parameter.text(best));
    let confounders = support.iter().flat_map(|support| &support.confounders);
    FittedValue {
        key: parameter.key.clone(),
        status,
        before: parameter.text(None),
        after,
        range: support
            .and_then(|support| support.range.filter(|_| is_fitted))
            .map(|ends| ends.map(|end| parameter.text(Some(end)))),
        confounded_with: confounders.map(|&other| parameters[other].key.clone()).collect(),
        alternatives: match support {
            Some(_) if is_fitted => Vec::new(),
            Some(support) => alternatives(parameter, best, support),
            None => parameter.listed[1..].to_vec(),
        },
        nearest: best.filter(|_| status == FitStatus::Unexplained).map(|_| parameter.text(best)),
        doubt: parameter.doubt.clone(),
    }
}

/// The other values that explain the lab as well. The ends of a range stand for those between,
/// where the lab has set them nearer than the listed values, or has changed the value.
fn alternatives(parameter: &Parameter, best: Option<f64>, support: &Support) -> Vec<String> {
    let listed = parameter.listed_values();
    let mut values = support.others.clone();
    let is_ruled_out = |value: &Option<f64>| *value != best && !support.others.contains(value);
    if listed.iter().any(is_ruled_out) || best.is_some() {
        let ends = support.range.into_iter().flatten();
        let bounds = parameter.extremes();
        values.extend(ends.map(Some).filter(|end| !bounds.contains(end)));
        if values.is_empty() {
            values.extend(support.range.into_iter().flatten().map(Some));
        }
    }
    let mut texts =
        indexmap::IndexSet::<_>::from_iter(values.into_iter().map(|own| parameter.text(own)));
    texts.shift_remove(&parameter.text(best));
    texts.into_iter().collect()
}
