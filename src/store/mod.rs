//! Every stored format and output folder. Nothing here prints or parses arguments.
//!
//! A command opens an [`OutputFolder`] before it starts work, adds files to it under the [`names`],
//! and ends with [`commit_outcome`]. [`overwrite`] decides which files may be replaced, and
//! [`resume`] keeps unfinished work.

mod error;
mod folder;
pub(crate) mod imported;
mod json;
mod junit;
mod lines;
pub(crate) mod names;
mod outcome;
pub(crate) mod overwrite;
pub(crate) mod provenance;
mod read;
#[cfg(feature = "reports")]
pub(crate) mod report;
pub(crate) mod resume;
pub(crate) mod shards;
pub(crate) mod side;
pub(crate) mod tables;

pub(crate) use error::cannot_write;
pub(crate) use folder::OutputFolder;
pub(crate) use json::{findings_json, json_text};
pub(crate) use junit::JunitFile;
pub(crate) use outcome::commit_outcome;
pub(crate) use read::{file_in, list_folder, read_stored};
