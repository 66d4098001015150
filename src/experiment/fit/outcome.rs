//! What a fit is asked and reports, and the profile that it writes.

use serde::Serialize;
use serde_json::{Value, json};

use super::start::settled_values;
use crate::Scenario;
use crate::analysis::count;
use crate::analysis::doubts::Doubt;
use crate::experiment::compare::Tolerance;
use crate::results::measured::ChangedKeys;
use crate::results::{FastRuns, Finding};

#[derive(Debug, Clone, Copy)]
pub(crate) struct FitOptions<'a> {
    /// The keys to fit, or none for all.
    pub only: &'a [String],
    pub tolerances: &'a [Tolerance],
    pub seeds: usize,
}

/// `fit.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Fit {
    pub format: u32,
    /// Whether any values explain the settings that were fitted to. If not, none is determined.
    pub explained: bool,
    pub values: Vec<FittedValue>,
    pub fitted_to: MeanError,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out: Option<MeanError>,
    pub points: Vec<CaseError>,
    pub findings: Vec<Finding>,
    /// The runs that had `fast`, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FitStatus {
    /// Determined, whether changed or not.
    Fitted,
    /// Changed, but other parameters would do as well.
    Confounded,
    /// Too many values explain the lab as well.
    Undetermined,
    /// The runs do not depend on it.
    NoEffect,
    /// The lab lacks the mechanism.
    NotModelled,
    /// No values explain the lab.
    Unexplained,
}

/// What the fit found for one setting.
#[derive(Debug, Serialize)]
pub(crate) struct FittedValue {
    pub key: String,
    pub status: FitStatus,
    pub before: String,
    /// The value, if it was determined or changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// For a determined number: the values that explain the lab as well lie between these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[String; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confounded_with: Vec<String>,
    /// Other values that the lab does not rule out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<String>,
    /// Where no values explain the lab, the one that came nearest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<String>,
    /// The doubt that the value was before the fit.
    #[serde(skip)]
    pub doubt: Option<Doubt>,
}

/// The mean over settings of the mean relative error of their metrics.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct MeanError {
    pub settings: usize,
    pub before: f64,
    pub after: f64,
}

/// The mean relative error of one case, before and after the fit.
#[derive(Debug, Serialize)]
pub(crate) struct CaseError {
    pub name: String,
    pub held_out: bool,
    pub before: f64,
    pub after: f64,
}

impl MeanError {
    /// The errors of the held-out cases, or of the others. `None` if there are no such cases.
    pub(super) fn of(points: &[CaseError], held_out: bool) -> Option<Self> {
        let own = Vec::from_iter(points.iter().filter(|point| point.held_out == held_out));
        let mean = |of: fn(&&CaseError) -> f64| own.iter().map(of).sum::<f64>() / own.len() as f64;
        (!own.is_empty()).then(|| Self {
            settings: own.len(),
            before: mean(|point| point.before),
            after: mean(|point| point.after),
        })
    }
}

impl FittedValue {
    pub fn is_changed(&self) -> bool {
        self.after.as_ref().is_some_and(|after| *after != self.before)
    }

    /// Whether the fit has told something that the scenario did not say.
    fn is_news(&self) -> bool {
        self.is_changed() || self.status == FitStatus::Fitted && self.doubt.is_some()
    }

    /// The value's entry in a profile, if it needs one. `settings` were fitted to.
    fn entry(&self, settings: usize) -> Option<Value> {
        let value = as_json(self.after.as_ref().unwrap_or(&self.before));
        if self.status == FitStatus::Fitted {
            let range = self.range.iter().map(|ends| format!("; likely {}", ends.join(" to ")));
            let source = format!("fitted to {}", count(settings, "setting"));
            let source = source + &String::from_iter(range);
            return self.is_news().then(|| json!({ "value": value, "source": source }));
        }
        let reason = match (&self.doubt, &self.confounded_with[..]) {
            (doubt, _) if !self.is_changed() => doubt.as_ref()?.reason.clone(),
            (_, []) => "fitted, but other values explain the data as well".into(),
            (_, keys) => format!("fitted, but the data cannot tell it from {}", keys.join(" or ")),
        };
        let alternatives = Vec::from_iter(self.alternatives.iter().map(|own| as_json(own)));
        let mut entry = json!({ "value": value, "assumed": reason, "alternatives": alternatives });
        if let Some(doubt) = &self.doubt {
            // An entry names these within its own device.
            for (key, value) in &doubt.moot_with {
                entry["moot_with"][key.split_once('.')?.1] = as_json(value);
            }
            doubt.needs.into_iter().for_each(|needs| entry["when"] = json!(needs));
        }
        Some(entry)
    }
}

fn as_json(text: &str) -> Value {
    if text == "none" { Value::Null } else { text.parse().unwrap_or(text.into()) }
}

impl Fit {
    /// The values that were changed, and the doubts that were determined, as `--set` takes them.
    pub fn settings(&self) -> ChangedKeys {
        let news = self.values.iter().filter(|each| each.is_news());
        news.filter_map(|each| Some((each.key.clone(), each.after.clone()?))).collect()
    }

    /// A profile file that lays the fitted values over the built-in profiles of `scenario`. It takes
    /// the place of any earlier one, so it has the values that the scenario had settled, too.
    pub fn profile(&self, scenario: &Scenario) -> Value {
        let mut values = json!({});
        for (key, value) in settled_values(scenario) {
            values[key] = json!({ "value": value, "source": "the scenario" });
        }
        for each in &self.values {
            if let Some(entry) = each.entry(self.fitted_to.settings) {
                values[&each.key] = entry;
            }
        }
        json!({ "version": 1, "description": "Written by rocelab fit", "values": values })
    }
}
