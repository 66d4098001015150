//! The scenario file format and its limits.

mod commented;
pub(crate) mod congestion;
mod data_file;
pub(crate) mod dcqcn;
mod decode;
pub(crate) mod dialect;
mod document;
mod draft;
mod error;
mod fast;
pub(crate) mod fault;
mod include;
pub(crate) mod inputs;
pub(crate) mod limits;
pub(crate) mod loss_recovery;
pub(crate) mod models;
pub(crate) mod nic;
pub(crate) mod path;
pub(crate) mod profile;
mod profile_file;
pub(crate) mod qos;
pub(crate) mod routing;
mod selector;
mod source;
pub(crate) mod switch;
pub(crate) mod topology;
pub(crate) mod values;
mod version;
pub(crate) mod workload;

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use decode::{decode, json, section};
pub(crate) use document::{Document, Override, check_name};
pub(crate) use draft::Draft;
pub use error::Error;
pub(crate) use error::{check_keys, closest, suggest};
pub(crate) use fast::Fast;
use indexmap::IndexMap;
pub(crate) use selector::{Numbers, Selector};
use serde_json::{Value, json};
pub(crate) use source::Source;
pub(crate) use version::{VERSION, check_version};

/// A fabric, its settings and its traffic, as a scenario file gives them. Clones are cheap.
///
/// Reading checks keys, units and ranges. Whether the parts fit together is checked when a
/// [`Simulation`](crate::Simulation) is built from it.
#[derive(Debug, Clone)]
pub struct Scenario {
    draft: Arc<Draft>,
    pub(crate) document: Arc<Document>,
}

impl Scenario {
    /// Reads a scenario file.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, Error> {
        Draft::read(file.as_ref())?.finish()
    }

    /// A copy with one key changed, as `--set KEY=VALUE` changes it.
    pub fn with(&self, key: &str, value: &str) -> Result<Self, Error> {
        self.with_all([(key, value)])
    }

    /// A copy with several keys changed in order, and checked only after the last.
    pub fn with_all<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let mut draft = self.draft();
        for (key, value) in changes {
            draft.set(key, value)?;
        }
        draft.finish()
    }

    pub(crate) fn with_settings(&self, settings: &IndexMap<String, String>) -> Result<Self, Error> {
        self.with_all(settings.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// The scenario for the exact engine, or for real NICs.
    pub(crate) fn without_fast(&self) -> Result<Self, Error> {
        if self.document.fast.is_off() { Ok(self.clone()) } else { self.with("fast", "false") }
    }

    /// A copy to simulate on another seed, and not to change or store. If it `keeps_traffic`, only
    /// paths, marks and losses are drawn anew.
    pub(crate) fn on_seed(&self, seed: u64, keeps_traffic: bool) -> Self {
        let mut document = Document::clone(&self.document);
        document.traffic_seed = keeps_traffic.then_some(document.seed.0);
        document.seed.0 = seed;
        Self { draft: Arc::clone(&self.draft), document: Arc::new(document) }
    }

    /// The scenario with every default written out and its topology inline. It runs as this does.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", json(&self.document))
    }

    /// The scenario as its file and edits give it, without defaults, with its version and with the
    /// files that it names inline, or by absolute path if they are large. The file's comments stay.
    pub(crate) fn as_edited(&self) -> String {
        let mut value = json!({ "version": VERSION });
        value.as_object_mut().expect("just made").extend(self.draft.without_fast_flag());
        for (index, workload) in self.document.workloads.iter().enumerate() {
            if let Some((key, file)) = workload.clone().data_file() {
                value["workloads"][index][key] = file.path().into();
            }
        }
        commented::rewritten(self.draft.source(), &value).unwrap_or_else(|| format!("{value:#}\n"))
    }

    /// Makes errors in later changes name `flag` in place of `--set`.
    pub(crate) fn attribute_changes_to(&mut self, flag: &'static str) {
        Arc::make_mut(&mut self.draft).flag = flag;
    }

    /// Reads JSON that a program made. `name` stands for its file in errors.
    pub(crate) fn from_value(name: &str, value: &Value) -> Result<Self, Error> {
        Self::with_files(name, value, &[])
    }

    /// As [`Self::from_value`], with paths that are relative to this scenario's folder.
    pub(crate) fn beside(&self, name: &str, value: &Value) -> Result<Self, Error> {
        Draft::new(Source::new(name, &value.to_string())?, &self.draft.folder)?.finish()
    }

    /// As [`Self::from_value`], with the names and texts of files that are not written yet.
    pub(crate) fn with_files(
        name: &str,
        value: &Value,
        files: &[(&str, String)],
    ) -> Result<Self, Error> {
        let draft = Draft::new(Source::new(name, &value.to_string())?, Path::new(""))?;
        for (name, text) in files {
            draft.data_files.supply(Source { name: (*name).into(), text: text.clone() });
        }
        draft.finish()
    }

    /// The present value of a `--set` key, unless that is a whole section.
    pub(crate) fn value_of(&self, key: &str) -> Option<String> {
        let mut draft = self.draft();
        let resolved = json(&self.document);
        draft.set(key, "null").ok()?;
        let key = self.draft.after_includes(draft.last_edited()?);
        let value = path::get(&resolved, &key).filter(|value| !value.is_object())?;
        Some(value.as_str().map_or(value.to_string(), String::from))
    }

    /// As [`Self::with_settings`], with overrides numbered as the resolved scenario numbers them.
    pub(crate) fn with_resolved(&self, settings: &IndexMap<String, String>) -> Result<Self, Error> {
        let mut draft = self.draft();
        draft.inline_files();
        settings.iter().try_for_each(|(key, value)| draft.set(key, value))?;
        draft.finish()
    }

    /// Whether the user gave a device's `key`: in the file, a file that it names, or `--set`.
    /// A resolved scenario spells out every default, and gives none by doing so.
    pub(crate) fn gives(&self, key: &str) -> bool {
        let written = self.draft.value();
        let section = path::segments(key).next().unwrap_or_default();
        let is_resolved = ["switch", "nic"].contains(&section) && {
            let whole = profile::device(section, Value::Null);
            let mut keys = whole.as_object().into_iter().flat_map(|whole| whole.keys());
            keys.all(|key| written[section].get(key).is_some())
        };
        path::get(written, key).is_some() && (!is_resolved || self.draft.is_edited(key))
    }

    /// The values of its profile files that have alternatives, by their keys.
    pub(crate) fn doubted_in_files(&self) -> &[(String, profile::Entry)] {
        &self.draft.doubted
    }

    pub(crate) fn draft(&self) -> Draft {
        Draft::clone(&self.draft)
    }

    /// Adds to an error the file and line of the key that it names.
    pub(crate) fn locate(&self, error: Error) -> Error {
        self.draft.locate(error)
    }

    /// The JSON Schema of scenario files.
    pub(crate) fn schema() -> Value {
        let mut schema = schemars::schema_for!(Document).to_value();
        let topology = schema["properties"]["topology"].as_object_mut().expect("a required key");
        let inline = topology.shift_remove("$ref");
        topology.insert("anyOf".into(), json!([{ "$ref": inline }, { "type": "string" }]));
        for device in ["Nic", "Switch"] {
            let names = schema["$defs"][device]["properties"]["profile"]["anyOf"].as_array_mut();
            names.expect("a name or null").push(json!({ "type": "string", "pattern": "\\.json$" }));
        }
        schema["properties"]["include"] = json!({
            "description": "Files of settings that `rocelab import` wrote, relative to this one. This file's own keys win.",
            "anyOf": [{ "type": "string" }, { "type": "array", "items": { "type": "string" } }],
        });
        // These two tell Visual Studio Code what plain JSON would forbid.
        schema["allowComments"] = true.into();
        schema["allowTrailingCommas"] = true.into();
        schema
    }
}

impl Draft {
    /// The scenario that the draft describes, if its keys and values are sound.
    pub fn finish(mut self) -> Result<Scenario, Error> {
        let document = Arc::new(self.decode()?);
        Ok(Scenario { draft: Arc::new(self), document })
    }
}

/// Reads a scenario from text. A topology's path is then relative to the working directory.
impl FromStr for Scenario {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        Draft::new(Source::new("scenario", text)?, Path::new(""))?.finish()
    }
}
