//! The files that `import` writes.

use std::path::Path;

use serde_json::{Value, json};

use super::folder::OutputFolder;
use super::json::{compact_json_text, json_text};
use super::kind::OutputKind;
use super::overwrite::Claim;
use super::{infer, names};
use crate::Error;
use crate::experiment::FORMAT;
use crate::interop::devices::ImportAccount;
use crate::results::measured::Measurement;
use crate::results::telemetry::MeasuredSeries;
use crate::scenario::inputs;

pub(crate) struct ImportedFile {
    name: &'static str,
    pub text: String,
}

impl ImportedFile {
    /// A scenario, or a part of one such as a topology or settings.
    pub fn scenario(name: &'static str, value: &Value) -> Self {
        Self { name, text: compact_json_text(value) }
    }

    /// A file that the scenario names.
    pub fn named((name, text): (&'static str, String)) -> Self {
        Self { name, text }
    }

    pub fn measurement(measurement: &Measurement) -> Self {
        Self { name: names::RESULT, text: json_text(measurement) }
    }

    pub fn series(series: &MeasuredSeries) -> Self {
        Self { name: names::SERIES, text: super::telemetry::series_csv(series) }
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

/// Writes all of `files` or none. An import's own earlier output is that of the same input files.
pub(crate) fn write(out: &Path, files: &[ImportedFile], force: bool) -> Result<(), Error> {
    let claim = if files.iter().any(|file| file.name == names::RESULT) {
        Claim::new(OutputKind::Measurement, force)
    } else {
        let inputs = inputs::all().iter().map(|file| infer::input_name(file)).collect();
        Claim::new(OutputKind::Import, force).with_subject(inputs)
    };
    let texts = files.iter().map(|file| (file.name, file.text.as_str()));
    OutputFolder::write(out, claim, &Vec::from_iter(texts))
}
