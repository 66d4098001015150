//! Reads from a calibration's folder the change that it recommends.

use std::path::Path;

use serde_json::Value;

use super::names;
use super::outcome::calibrated_scenario;
use super::read::read_stored;
use crate::experiment::calibrate::CalibrationStatus;
use crate::experiment::ticket::Advice;
use crate::results::provenance::Provenance;
use crate::scenario::json;
use crate::{Error, Scenario};

/// A calibration, with its first scenario before and after.
pub(crate) struct CalibratedChange {
    pub calibration: Advice,
    pub scenarios: [Scenario; 2],
    /// How many scenarios were calibrated together.
    pub scenario_count: usize,
}

impl CalibratedChange {
    /// Refuses a calibration that is unfinished, failed or recommends nothing.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        calibrated_scenario(folder)?;
        let calibration: Advice = read_stored(&folder.join(names::CALIBRATION))?;
        if calibration.status == CalibrationStatus::NoGain {
            let cause = format!(
                "there is nothing to change: the calibration in {} found nothing better than the present settings",
                folder.display()
            );
            return Err(Error::new("", cause, "no ticket is needed, and none was written"));
        }
        let provenance: Provenance = read_stored(&folder.join(names::PROVENANCE))?;
        let scenario_count = provenance.scenarios.len().max(1);
        let after = Scenario::load(folder.join(&names::calibrated_scenarios(scenario_count)[0]))?;
        let start = provenance.scenarios.first().map_or(&Value::Null, |first| &first.settings);
        let before = starting_scenario(start, &after).map_err(|error| {
            let cause = format!(
                "the starting scenario cannot be rebuilt from {}: {}",
                folder.display(),
                error.0.cause
            );
            Error::new(
                "",
                cause,
                "give both scenarios, as in `rocelab ticket BEFORE.json AFTER.json`",
            )
        })?;
        Ok(Self { calibration, scenarios: [before, after], scenario_count })
    }
}

/// The scenario of a provenance. That has long lists cut short, so those come from `after`, where
/// no calibration changes them. Overrides it does change.
fn starting_scenario(settings: &Value, after: &Scenario) -> Result<Scenario, Error> {
    let mut whole = settings.clone();
    let mut donor = json(&after.document);
    donor["overrides"] = Value::Null;
    restore_lists(&mut whole, &donor);
    Scenario::from_value("the starting scenario", &whole)
}

fn restore_lists(value: &mut Value, donor: &Value) {
    match value {
        Value::Array(items) if super::provenance::is_truncated(items) && donor.is_array() => {
            *value = donor.clone()
        }
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(index, item)| restore_lists(item, &donor[index])),
        Value::Object(keys) => {
            keys.iter_mut().for_each(|(key, child)| restore_lists(child, &donor[key]))
        }
        _ => {}
    }
}
