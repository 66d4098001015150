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
