//! Puts the model that a workload's `config` names into the scenario, so that it stands alone.

use std::path::Path;

use serde_json::Value;

use super::architecture::Architecture;
use super::built_in::built_in;
use super::huggingface;
use crate::scenario::decode::{json, section};
use crate::scenario::error::Error;
use crate::scenario::source::Source;

/// Replaces each `config` that is `wanted` by the keys of its [`Architecture`], and checks them.
pub(crate) fn inline_configs(
    scenario: &mut Value,
    folder: &Path,
    wanted: fn(&Value) -> bool,
) -> Result<(), Error> {
    let workloads = scenario.get_mut("workloads").and_then(Value::as_array_mut);
    for (index, workload) in workloads.into_iter().flatten().enumerate() {
        let Some(config) = workload.get_mut("config").filter(|config| wanted(config)) else {
            continue;
        };
        let architecture =
            Architecture::read(config, folder).map_err(|error| match error.0.file {
                Some(_) => error,
                None => error.under(format!("workloads[{index}].config")),
            })?;
        *config = json(&architecture);
    }
    Ok(())
}

impl Architecture {
    /// Whether a `config` has the keys themselves, and is no name, path or pasted config.json.
    pub fn is_inline(config: &Value) -> bool {
        !config.is_string()
            && ["model_type", "architectures"].iter().all(|key| config.get(key).is_none())
    }

    /// Reads a `config`: a path relative to `folder`, a built-in name, or the keys themselves.
    pub fn read(config: &Value, folder: &Path) -> Result<Self, Error> {
        let Some(name) = config.as_str() else {
            // A pasted config.json has many keys that do not matter. Any other object has none, so
            // that a misspelt key is refused.
            if !Self::is_inline(config) {
                return huggingface::architecture(config, "");
            }
            let architecture: Self = section(config)?;
            return architecture.check().map(|()| architecture);
        };
        let mut path = folder.join(name);
        if path.join("config.json").is_file() {
            path.push("config.json");
        }
        if !path.is_file() && !name.to_lowercase().ends_with(".json") {
            return built_in(name);
        }
        let source = Source::read(&path)?;
        huggingface::architecture(&source.value()?, &name_of(Path::new(name))).map_err(|error| {
            let key = error.key().to_owned();
            source.locate(error, &key)
        })
    }
}

/// The model's name in the path of its file or folder; empty if the path has none.
fn name_of(path: &Path) -> String {
    let named = if path.ends_with("config.json") { path.parent() } else { Some(path) };
    let name = named.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    name.trim_end_matches(".json").into()
}
