//! What a fit reports, and the profile that it writes.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Scenario;
use crate::results::measured::ChangedKeys;
use crate::results::{FastRuns, Finding};

/// `fit.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Fit {
    pub format: u32,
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

/// What the fit found for one setting.
#[derive(Debug, Serialize)]
pub(crate) struct FittedValue {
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

impl Fit {
    /// The fitted values, as `--set` takes them.
    pub fn settings(&self) -> ChangedKeys {
        self.values.iter().filter_map(|each| Some((each.key.into(), each.after.clone()?))).collect()
    }

    /// A profile file that lays the fitted values over the built-in profiles of `scenario`.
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
