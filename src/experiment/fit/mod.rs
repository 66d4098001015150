//! `fit`: the device values that bring the simulation nearest to measurements.

mod case;
mod outcome;
mod search;

pub(crate) use case::{FitCase, scenario_for};
pub(crate) use outcome::*;
use search::{FAILED_RESIDUAL, ParameterFit, SearchRange, Values};
use serde_json::Value;

use super::Abort;
use super::FORMAT;
use super::axis::{SettingUnit, rounded};
use super::trial::{Runner, costs};
use crate::Error;
use crate::results::measured::{ChangedKeys, NOT_MODELLED};
use crate::results::{FastRuns, Finding};
use crate::scenario::{json, path, suggest};

/// About how often a case is run for each parameter, which only the estimate uses.
const RUNS_PER_PARAMETER: usize = 25;

/// A setting that can be fitted.
struct Parameter {
    key: &'static str,
    unit: SettingUnit,
    bounds: [f64; 2],
}

/// Of two parameters that explain the same error, the earlier is fitted.
const PARAMETERS: [Parameter; 8] = [
    Parameter { key: "nic.qp_message_rate", unit: SettingUnit::Count, bounds: [1e5, 3e8] },
    Parameter { key: "nic.message_rate", unit: SettingUnit::Count, bounds: [1e5, 3e8] },
    Parameter { key: "nic.latency", unit: SettingUnit::Time, bounds: [0.1, 50.0] },
    Parameter { key: "switch.latency", unit: SettingUnit::Time, bounds: [0.1, 20.0] },
    Parameter {
        key: "nic.dcqcn.min_time_between_cnps",
        unit: SettingUnit::Count,
        bounds: [1.0, 500.0],
    },
    Parameter { key: "nic.dcqcn.cnp_delay", unit: SettingUnit::Time, bounds: [0.1, 200.0] },
    Parameter { key: "nic.pause.response", unit: SettingUnit::Time, bounds: [0.1, 50.0] },
    Parameter { key: "switch.pause.response", unit: SettingUnit::Time, bounds: [0.1, 50.0] },
];

impl Parameter {
    fn write(&self, value: f64) -> String {
        self.unit.write(rounded(value, 3))
    }

    /// The parameter's value in a resolved scenario, as text.
    fn value_in(&self, document: &Value) -> String {
        path::get(document, self.key).map_or(String::new(), |value| {
            value.to_string().replace('"', "").replace("null", "none")
        })
    }

    /// `all` are the parameters that `found` refers to by index.
    fn report(&self, before: String, found: ParameterFit, all: &[Self]) -> FittedValue {
        let is_confounded = !found.confounders.is_empty();
        FittedValue {
            key: self.key,
            status: match found.value {
                Some(_) if is_confounded => "confounded",
                Some(_) => "fitted",
                None if found.has_effect => "undetermined",
                None => "no_effect",
            },
            before,
            after: found.value.map(|value| self.write(value)),
            range: found
                .interval
                .filter(|_| !is_confounded)
                .map(|ends| ends.map(|end| self.write(end))),
            confounded_with: found.confounders.iter().map(|&index| all[index].key).collect(),
        }
    }
}

/// Fits the parameters that `only` names, or all of them. Unless some cases are held out already,
/// every third is.
pub(crate) fn fit(runner: &Runner, mut cases: Vec<FitCase>, only: &[String]) -> Result<Fit, Abort> {
    let parameters = select_parameters(only)?;
    if cases.len() >= 3 && !cases.iter().any(|case| case.is_held_out) {
        cases.iter_mut().skip(1).step_by(3).for_each(|case| case.is_held_out = true);
    }
    let scenarios = cases.iter().map(|case| &case.scenario);
    runner.announce(&costs(scenarios, RUNS_PER_PARAMETER * parameters.len())?);
    let residuals_by_case = |settings: &ChangedKeys| {
        runner.add_planned(cases.len());
        runner.map(&cases, |case| case.residuals(runner, settings))
    };
    let before = residuals_by_case(&ChangedKeys::new())?;
    if let Some((case, _)) = cases.iter().zip(&before).find(|(_, residuals)| residuals.is_empty()) {
        let cause = format!("{} has no figure that can be fitted to", case.name);
        return Err(Error::new("", cause, "leave that measurement out").into());
    }

    let counts = before.iter().map(Vec::len);
    let training = Vec::from_iter(cases.iter().zip(counts).filter(|(case, _)| !case.is_held_out));
    let document = json(&cases[0].scenario.document);
    let initial = Vec::from_iter(parameters.iter().map(|parameter| parameter.value_in(&document)));
    let ranges =
        Vec::from_iter(parameters.iter().zip(&initial).map(|(parameter, initial)| SearchRange {
            bounds: parameter.bounds,
            start: SettingUnit::read(initial).map(|(number, _)| number),
        }));
    let found = search::search(&ranges, &|candidates| {
        training_residuals(runner, &parameters, &training, candidates)
    })?;
    let values = Vec::from_iter(found.iter().map(|each| each.value));
    let after = residuals_by_case(&settings(&parameters, &values))?;

    let points = Vec::from_iter(cases.iter().zip(before.iter().zip(&after)).map(
        |(case, (before, after))| CaseError {
            name: case.name.clone(),
            held_out: case.is_held_out,
            before: mean_relative_error(before),
            after: mean_relative_error(after),
        },
    ));
    let values = parameters
        .iter()
        .zip(initial)
        .zip(found)
        .map(|((parameter, initial), found)| parameter.report(initial, found, &parameters));
    let soft_roce = cases.iter().find(|case| case.is_soft_roce).map(|case| {
        let message = "this ran on Soft-RoCE, so values that are fitted to it describe no NIC";
        Finding::warning(NOT_MODELLED, case.name.clone(), message.into())
    });
    Ok(Fit {
        format: FORMAT,
        values: values.collect(),
        fitted_to: MeanError::of(&points, false).expect("the first case is never held out"),
        held_out: MeanError::of(&points, true),
        points,
        findings: soft_roce.into_iter().collect(),
        fast: FastRuns::sum(cases.iter().map(|case| case.fast.total())),
    })
}

fn select_parameters(only: &[String]) -> Result<Vec<Parameter>, Error> {
    let known = PARAMETERS.map(|parameter| parameter.key);
    if let Some(key) = only.iter().find(|key| !known.contains(&key.to_lowercase().as_str())) {
        return Err(Error::new(
            "--only",
            format!("`{key}` cannot be fitted"),
            suggest(key, &known),
        ));
    }
    let is_selected = |parameter: &Parameter| {
        only.is_empty() || only.iter().any(|key| key.eq_ignore_ascii_case(parameter.key))
    };
    Ok(PARAMETERS.into_iter().filter(is_selected).collect())
}

fn settings(parameters: &[Parameter], values: &Values) -> ChangedKeys {
    let pairs = parameters.iter().zip(values);
    pairs
        .filter_map(|(parameter, value)| Some((parameter.key.into(), parameter.write((*value)?))))
        .collect()
}

/// For each candidate, the residuals of all training cases in a row. `training` pairs each case
/// with the number of residuals that it has before the fit.
fn training_residuals(
    runner: &Runner,
    parameters: &[Parameter],
    training: &[(&FitCase, usize)],
    candidates: &[Values],
) -> Result<Vec<Vec<f64>>, Abort> {
    let runs = Vec::from_iter(
        candidates.iter().flat_map(|values| training.iter().map(move |&case| (values, case))),
    );
    runner.add_planned(runs.len());
    let by_run = runner.map(&runs, |&(values, (case, count))| {
        match case.residuals(runner, &settings(parameters, values)) {
            Err(Abort::Interrupted) => Err(Abort::Interrupted),
            Ok(residuals) if residuals.len() == count => Ok(residuals),
            // Values under which the buffer cannot hold its headroom, say, are merely bad ones.
            _ => Ok(vec![FAILED_RESIDUAL; count]),
        }
    })?;
    Ok(by_run.chunks(training.len()).map(<[_]>::concat).collect())
}

fn mean_relative_error(residuals: &[f64]) -> f64 {
    residuals.iter().map(|residual| residual.exp_m1().abs()).sum::<f64>() / residuals.len() as f64
}
