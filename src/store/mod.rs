//! Every stored format and output folder. Nothing here prints or parses arguments.
//!
//! A command reads its inputs, opens an [`OutputFolder`] before it starts work, adds files to it
//! under the [`names`], and ends with [`commit_outcome`]. `overwrite` decides which files may be
//! replaced, from the folder's `record` or else from what `infer` makes of them. [`resume`] keeps
//! unfinished work.

mod calibrated;
mod error;
mod folder;
pub(crate) mod imported;
mod infer;
mod json;
mod junit;
mod kind;
mod lines;
pub(crate) mod names;
mod outcome;
mod overwrite;
pub(crate) mod provenance;
mod read;
mod record;
#[cfg(feature = "reports")]
pub(crate) mod report;
pub(crate) mod resume;
pub(crate) mod shards;
pub(crate) mod side;
mod staging;
pub(crate) mod tables;
pub(crate) mod telemetry;

pub(crate) use calibrated::CalibratedChange;
pub(crate) use error::cannot_write;
pub(crate) use folder::{OutputFolder, split_file};
pub(crate) use json::{findings_json, json_text};
pub(crate) use junit::JunitFile;
pub(crate) use kind::OutputKind;
pub(crate) use outcome::{calibrated_nic_changes, calibrated_scenario, commit_outcome};
pub(crate) use overwrite::Claim;
pub(crate) use read::{file_in, list_folder, read_stored};
