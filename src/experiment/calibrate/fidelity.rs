//! Whether a calibration's runs are exact, and otherwise what error they aim for.

use serde::{Deserialize, Serialize};

use crate::scenario::Fast;
use crate::{Error, Scenario, Simulation};

/// The error at which the search runs, unless a looser one was asked for.
const SEARCH_ERROR: f64 = 0.1;
/// `fast` is taken unasked if exact runs would take longer than this,
const LONG_SECONDS: f64 = 5.0;
/// and the search's would take less than this share of that.
const PAYING_SHARE: f64 = 0.5;

/// The errors that `fast` aimed for. `None` leaves the scenarios as they are, which is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fidelity {
    /// Of the search and the screening of doubts.
    pub search: Option<f64>,
    /// Of the finalists and the held-out test.
    pub confirmation: Option<f64>,
}

impl Fidelity {
    /// The scenarios' own `fast` if any has that key, and otherwise `fast` if it pays and `may_choose`.
    pub(super) fn choose(scenarios: &[Scenario], may_choose: bool) -> Result<Self, Error> {
        let fast =
            |error: f64| Self { search: Some(error.max(SEARCH_ERROR)), confirmation: Some(error) };
        let asked = scenarios.iter().filter_map(|each| each.document.fast.0).reduce(f64::min);
        if let Some(error) = asked {
            return Ok(fast(error));
        }
        if !may_choose || scenarios.iter().any(|each| each.gives("fast")) {
            return Ok(Self::default());
        }
        let seconds = |error: Option<f64>| -> Result<f64, Error> {
            let each = scenarios.iter().map(|each| Simulation::new(&at(each, error)?));
            each.map(|simulation| Ok(simulation?.forecast().seconds)).sum()
        };
        // A job that is over the exact engine's limit on packets may still run with `fast`.
        let exact = seconds(None).unwrap_or(f64::INFINITY);
        // One that `fast` refuses, for its congestion control, stays exact.
        let pays = exact > LONG_SECONDS
            && seconds(Some(SEARCH_ERROR)).is_ok_and(|fast| fast < PAYING_SHARE * exact);
        Ok(if pays { fast(Fast::DEFAULT_ERROR) } else { Self::default() })
    }
}

/// `scenario` with `fast` at `error`, unless it has turned `fast` off.
pub(crate) fn at(scenario: &Scenario, error: Option<f64>) -> Result<Scenario, Error> {
    let is_refused = scenario.gives("fast") && scenario.document.fast.is_off();
    match error.filter(|_| !is_refused) {
        Some(error) => scenario.with("fast", &error.to_string()),
        None => Ok(scenario.clone()),
    }
}
