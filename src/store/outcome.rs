//! The last step of a command that has an output folder.

use super::folder::OutputFolder;
use super::json::json_text;
use super::names;
use crate::Error;
use crate::results::provenance::Provenance;

/// Commits `folder` with the outcome's `json` as its last file, so that a folder that has the
/// outcome is whole. With a `provenance`, the folder gets `provenance.json` and then a report.
pub(crate) fn commit_outcome(
    mut folder: OutputFolder,
    name: &str,
    json: &str,
    provenance: Option<Provenance>,
) -> Result<(), Error> {
    let Some(provenance) = provenance else {
        folder.add_text(name, json)?;
        return folder.commit();
    };
    let provenance =
        Provenance { outcome: name.into(), rows: folder.row_counts.clone(), ..provenance };
    folder.add_text(names::PROVENANCE, &json_text(&provenance))?;
    folder.add_text(name, json)?;
    #[cfg(feature = "reports")]
    let path = folder.path.clone();
    folder.commit()?;
    #[cfg(feature = "reports")]
    super::report::write(&path, &path)?;
    Ok(())
}
