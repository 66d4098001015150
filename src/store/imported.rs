//! The files that `import` writes.

use std::path::Path;

use serde_json::{Value, json};

use super::folder::OutputFolder;
use super::json::{compact_json_text, json_text};
use super::{names, overwrite};
use crate::Error;
use crate::experiment::FORMAT;
use crate::interop::devices::ImportAccount;
use crate::results::measured::Measurement;

pub(crate) struct ImportedFile {
    name: &'static str,
    pub text: String,
}

impl ImportedFile {
    /// A scenario, or a part of one such as a topology or settings.
    pub fn scenario(name: &'static str, value: &Value) -> Self {
        Self { name, text: compact_json_text(value) }
    }

    pub fn measurement(measurement: &Measurement) -> Self {
        Self { name: names::RESULT, text: json_text(measurement) }
    }

    /// The list of what an import understood, assumed and could not model.
    pub fn account(account: &ImportAccount) -> Self {
        let value = json!({
            "format": FORMAT,
            "understood": account.entries(true),
            "assumed": account.assumed,
            "not_modelled": account.entries(false),
        });
        Self { name: names::IMPORT, text: compact_json_text(&value) }
    }
}

/// Writes all of `files` or none. Only with `force` may one of them change an existing file.
pub(crate) fn write(out: &Path, files: &[ImportedFile], force: bool) -> Result<(), Error> {
    if !force {
        files
            .iter()
            .try_for_each(|file| overwrite::refuse_change(&out.join(file.name), &file.text))?;
    }
    let mut folder = OutputFolder::create(out)?;
    files.iter().try_for_each(|file| folder.add_text(file.name, &file.text))?;
    folder.commit()
}
