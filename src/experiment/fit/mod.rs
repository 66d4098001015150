//! Device values that bring the simulation nearest to measurements.

mod search;

use serde::Serialize;
use serde_json::{Value, json};

use super::FORMAT;
use super::axis::{Unit, rounded};
use super::compare::{Pairing, Side, Traffic, is_counter};
use super::trial::{Abort, Runner};
use crate::results::Finding;
use crate::results::measured::{NOT_MODELLED, Repeat, SOFT_ROCE, Settings, label};
use crate::scenario::{path, suggest};
use crate::{Error, Scenario, Simulation};

/// Each with its unit and range. Of two that explain the same, the earlier is taken.
const KEYS: [(&str, Unit, [f64; 2]); 8] = [
    ("nic.qp_message_rate", Unit::Count, [1e5, 3e8]),
    ("nic.message_rate", Unit::Count, [1e5, 3e8]),
    ("nic.latency", Unit::Time, [0.1, 50.0]),
    ("switch.latency", Unit::Time, [0.1, 20.0]),
    ("nic.dcqcn.min_time_between_cnps", Unit::Count, [1.0, 500.0]),
    ("nic.dcqcn.cnp_delay", Unit::Time, [0.1, 200.0]),
    ("nic.pause.response", Unit::Time, [0.1, 50.0]),
    ("switch.pause.response", Unit::Time, [0.1, 50.0]),
];
/// Added to counts on both sides, so that 0 against 2 is a small error and not an endless one.
const COUNT_FLOOR: f64 = 20.0;

/// One measured setting.
#[derive(Debug)]
pub(crate) struct Case {
    name: String,
    scenario: Scenario,
    /// The keys that the lab set, which are therefore known.
    settings: Settings,
    repeats: Vec<Repeat>,
    is_soft: bool,
    is_held_out: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Fit {
    pub format: u32,
    pub values: Vec<Fitted>,
    pub fitted_to: Errors,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out: Option<Errors>,
    pub points: Vec<Outcome>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Fitted {
    pub key: &'static str,
    /// `fitted`; `confounded` if others would do as well; `undetermined` if changing it explains
    /// nothing more; or `no_effect` if the runs do not depend on it.
    pub status: &'static str,
    pub before: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// Two standard errors each way, if the rest of the model is right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[String; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confounded_with: Vec<&'static str>,
}

/// The mean over settings of the mean relative error of their metrics.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Errors {
    pub settings: usize,
    pub before: f64,
    pub after: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub name: String,
    pub held_out: bool,
    pub before: f64,
    pub after: f64,
}

/// What a measurement is simulated with: its own scenario, or the user's with its traffic.
pub(crate) fn scenario_for(fabric: Option<&Scenario>, measured: &Side) -> Result<Scenario, Error> {
    measured.check_measured()?;
    match (fabric, &measured.scenario) {
        (Some(fabric), Some(own))
            if Traffic::of(measured).at(fabric, &measured.points[0]).is_err() =>
        {
            let own = crate::scenario::json(&own.document);
            fabric.with("expect", "[]")?.with_settings(
                &["workloads", "tenants", "stop", "seed"]
                    .map(|key| (key.into(), own[key].to_string()))
                    .into(),
            )
        }
        (Some(scenario), _) | (None, Some(scenario)) => Ok(scenario.clone()),
        (None, None) => Err(Error::new(
            "",
            format!("{} does not say what ran", measured.name),
            "give its scenario first",
        )),
    }
}

impl Case {
    pub fn all(
        scenario: &Scenario,
        measured: &Side,
        is_held_out: bool,
    ) -> Result<Vec<Self>, Error> {
        let traffic = Traffic::of(measured);
        let cases = measured.points.iter().map(|point| {
            Ok(Self {
                name: if point.settings.is_empty() {
                    measured.name.clone()
                } else {
                    format!("{}: {}", measured.name, label(&point.settings))
                },
                scenario: traffic.at(scenario, point)?,
                settings: point.settings.clone(),
                repeats: point.repeats.clone(),
                is_soft: point.devices.iter().any(|device| device.congestion_control == SOFT_ROCE),
                is_held_out,
            })
        });
        cases.collect()
    }

    /// The logarithm of simulated over measured, for each metric that both have.
    fn residuals(&self, runner: &Runner, values: &Settings) -> Result<Vec<f64>, Abort> {
        let unknown = values
            .iter()
            .filter(|(key, _)| !self.settings.keys().any(|set| set.eq_ignore_ascii_case(key)));
        let scenario =
            self.scenario.with_all(unknown.map(|(key, value)| (key.as_str(), value.as_str())))?;
        let runs =
            [Repeat { result: runner.simulate(&scenario)?.0.into_json(), ..Repeat::default() }];
        let pairing = Pairing::new(&runs, &self.repeats);
        let residuals = pairing.figures().filter_map(|figure| {
            let floor = if is_counter(&figure.metric) { COUNT_FLOOR } else { 1e-9 };
            let measured = figure.measured?.mean;
            // A counter that the lab never saw move would only water the rest down.
            (measured > 0.0).then(|| ((figure.simulated + floor) / (measured + floor)).ln())
        });
        Ok(residuals.collect())
    }
}

/// Unless some cases are held out already, every third is.
pub(crate) fn fit(runner: &Runner, mut cases: Vec<Case>, only: &[String]) -> Result<Fit, Abort> {
    let known = KEYS.map(|(key, ..)| key);
    if let Some(key) = only.iter().find(|key| !known.contains(&key.to_lowercase().as_str())) {
        return Err(Error::new(
            "--only",
            format!("`{key}` cannot be fitted"),
            suggest(key, &known),
        )
        .into());
    }
    let keys = Vec::from_iter(KEYS.into_iter().filter(|(key, ..)| {
        only.is_empty() || only.iter().any(|own| own.eq_ignore_ascii_case(key))
    }));
    if cases.len() >= 3 && !cases.iter().any(|case| case.is_held_out) {
        cases.iter_mut().skip(1).step_by(3).for_each(|case| case.is_held_out = true);
    }
    cases.iter().try_for_each(|case| Simulation::new(&case.scenario).map(drop))?;
    let write = |index: usize, value: f64| keys[index].1.write(rounded(value, 3));
    let settings = |values: &[Option<f64>]| {
        Settings::from_iter(
            values
                .iter()
                .enumerate()
                .filter_map(|(index, value)| Some((keys[index].0.into(), write(index, (*value)?)))),
        )
    };
    let of_all = |values: &Settings| {
        runner.plan(cases.len());
        runner.map(&cases, |case| case.residuals(runner, values))
    };
    let before = of_all(&Settings::new())?;
    if let Some((case, _)) = cases.iter().zip(&before).find(|(_, residuals)| residuals.is_empty()) {
        return Err(Error::new(
            "",
            format!("{} has no figure that can be fitted to", case.name),
            "leave it out",
        )
        .into());
    }
    let training = Vec::from_iter(cases.iter().zip(&before).filter(|(case, _)| !case.is_held_out));
    let evaluate = |candidates: &[search::Values]| {
        let runs = Vec::from_iter(
            candidates.iter().flat_map(|values| training.iter().map(move |case| (values, case))),
        );
        runner.plan(runs.len());
        let each = runner.map(&runs, |(values, (case, usual))| {
            match case.residuals(runner, &settings(values)) {
                Err(Abort::Interrupted) => Err(Abort::Interrupted),
                // Values under which the buffer cannot hold its headroom, say, are merely bad ones.
                outcome => Ok(outcome
                    .ok()
                    .filter(|residuals| residuals.len() == usual.len())
                    .unwrap_or(vec![search::HOPELESS; usual.len()])),
            }
        })?;
        Ok(each.chunks(training.len()).map(<[_]>::concat).collect())
    };
    let document = crate::scenario::json(&cases[0].scenario.document);
    let own = Vec::from_iter(keys.iter().map(|(key, ..)| {
        path::get(&document, key).map_or(String::new(), |value| {
            value.to_string().replace('"', "").replace("null", "none")
        })
    }));
    let ranges = Vec::from_iter(keys.iter().zip(&own).map(|((.., range), own)| search::Range {
        ends: *range,
        start: Unit::read(own).map(|(number, _)| number),
    }));
    let found = search::search(&ranges, &evaluate)?;
    let after = of_all(&settings(&Vec::from_iter(found.iter().map(|each| each.value))))?;

    let error = |residuals: &[f64]| {
        residuals.iter().map(|residual| residual.exp_m1().abs()).sum::<f64>()
            / residuals.len() as f64
    };
    let points = Vec::from_iter(cases.iter().zip(before.iter().zip(&after)).map(
        |(case, (before, after))| Outcome {
            name: case.name.clone(),
            held_out: case.is_held_out,
            before: error(before),
            after: error(after),
        },
    ));
    let values = found.into_iter().enumerate().map(|(index, each)| Fitted {
        key: keys[index].0,
        status: match each.value {
            Some(_) if each.rivals.is_empty() => "fitted",
            Some(_) => "confounded",
            None if each.has_effect => "undetermined",
            None => "no_effect",
        },
        before: own[index].clone(),
        after: each.value.map(|value| write(index, value)),
        range: each
            .range
            .filter(|_| each.rivals.is_empty())
            .map(|ends| ends.map(|end| write(index, end))),
        confounded_with: each.rivals.iter().map(|&rival| keys[rival].0).collect(),
    });
    let soft = cases.iter().find(|case| case.is_soft).map(|case| {
        Finding::warning(
            NOT_MODELLED,
            case.name.clone(),
            "this ran on Soft-RoCE, so values that are fitted to it describe no NIC".into(),
        )
    });
    Ok(Fit {
        format: FORMAT,
        values: values.collect(),
        fitted_to: Errors::of(&points, false).expect("the first case is never held out"),
        held_out: Errors::of(&points, true),
        points,
        findings: soft.into_iter().collect(),
    })
}

impl Errors {
    fn of(points: &[Outcome], held_out: bool) -> Option<Self> {
        let own = Vec::from_iter(points.iter().filter(|point| point.held_out == held_out));
        let mean = |of: fn(&&Outcome) -> f64| own.iter().map(of).sum::<f64>() / own.len() as f64;
        (!own.is_empty()).then(|| Self {
            settings: own.len(),
            before: mean(|point| point.before),
            after: mean(|point| point.after),
        })
    }
}

impl Fit {
    pub fn settings(&self) -> Settings {
        self.values.iter().filter_map(|each| Some((each.key.into(), each.after.clone()?))).collect()
    }

    /// The fitted values, over the built-in devices of the scenario that they were fitted in.
    pub fn profile(&self, scenario: &Scenario) -> Value {
        let mut values = json!({});
        let document = &scenario.document;
        for (key, name) in [
            ("nic.profile", json!(document.nic.profile)),
            ("switch.profile", json!(document.switch.profile)),
        ] {
            if !name.is_null() {
                values[key] = json!({ "value": name, "source": "the scenario" });
            }
        }
        for (each, value) in
            self.values.iter().filter_map(|each| Some((each, each.after.as_ref()?)))
        {
            values[each.key] = match &each.confounded_with[..] {
                [] => {
                    json!({ "value": value, "source": format!("fitted to {}", crate::analysis::count(self.fitted_to.settings, "setting")) })
                }
                rivals => {
                    json!({ "value": value, "assumed": format!("fitted, but the data cannot tell it from {}", rivals.join(" or ")) })
                }
            };
        }
        json!({ "version": 1, "description": "Written by rocelab fit", "values": values })
    }
}
