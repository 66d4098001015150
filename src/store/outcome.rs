//! A command's outcome: storing it as the last step, and finding a calibration's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folder::OutputFolder;
use super::json::json_text;
use super::names;
use super::read::{file_in, read_own};
use crate::Error;
use crate::experiment::calibrate::CalibrationStatus;
use crate::results::provenance::Provenance;

/// Commits `folder` with the outcome's `json`. With a `provenance`, the folder gets
/// `provenance.json` and a report too.
pub(crate) fn commit_outcome(
    mut folder: OutputFolder,
    json: &str,
    provenance: Option<Provenance>,
) -> Result<(), Error> {
    let name = folder.claim.kind.outcome_file();
    folder.add_text(name, json)?;
    if let Some(provenance) = provenance {
        let provenance =
            Provenance { outcome: name.into(), rows: folder.row_counts.clone(), ..provenance };
        folder.add_text(names::PROVENANCE, &json_text(&provenance))?;
        #[cfg(feature = "reports")]
        {
            let staged = folder.staging()?.path().to_owned();
            super::report::add(&staged, &provenance, &mut folder)?;
        }
    }
    folder.commit()
}

/// The scenario that the calibration in the folder `path` recommends, or `path` if that is a file.
pub(crate) fn calibrated_scenario(path: &Path) -> Result<PathBuf, Error> {
    let status = read_own::<Value>(&path.join(names::CALIBRATION)).ok().and_then(|mut stored| {
        serde_json::from_value::<CalibrationStatus>(stored.get_mut("status")?.take()).ok()
    });
    let (state, remedy) = if path.join(names::PROGRESS).exists() {
        ("has not ended", "run the same command again, which goes on from there")
    } else if status.is_some_and(|status| !status.is_success()) {
        ("failed, and recommends nothing", "calibrate with other constraints or a larger --budget")
    } else {
        return Ok(file_in(path, names::CALIBRATED_SCENARIO));
    };
    Err(Error::new("", format!("the calibration in {} {state}", path.display()), remedy))
}

/// The NIC settings, as `key=value`, that a calibration changes. `path` is its folder or one of its
/// scenarios, and any other path has none.
pub(crate) fn calibrated_nic_changes(path: &Path) -> Vec<String> {
    let is_scenario =
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("calibrated"));
    let file = if is_scenario && path.is_file() {
        path.with_file_name(names::CALIBRATION)
    } else {
        path.join(names::CALIBRATION)
    };
    let Ok(stored) = read_own::<Value>(&file) else { return Vec::new() };
    let is_change = |key: &str, value: &Value| {
        let mut knobs = stored["knobs"].as_array().into_iter().flatten();
        !knobs.any(|knob| knob["key"] == key && knob["before"] == *value)
    };
    let settings = stored["recommended"].as_object().into_iter().flatten();
    settings
        .filter(|(key, _)| key.starts_with("nic.") || key.contains(":nic."))
        .filter(|(key, value)| is_change(key, value))
        .filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)))
        .collect()
}
