//! Built-in devices. Each value in `profiles/` names its source, or says that it is assumed.

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::Error;
use super::nic::{Nic, NicProfile};
use super::switch::Switch;
pub(crate) use super::switch::SwitchProfile;
use super::{decode, json, path};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/scenario/profiles");

/// One value of a profile.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Entry {
    pub value: Value,
    /// What is known, if no source confirms the value.
    pub assumed: Option<String>,
    pub when: Option<Needs>,
    /// The other values that an assumed one could plausibly have.
    #[serde(default)]
    pub alternatives: Vec<Value>,
    /// Settings of the same device under which the value has no effect.
    #[serde(default)]
    pub moot_with: IndexMap<String, Value>,
}

/// What a run must have for a value to matter.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Needs {
    Marks,
    Cnps,
    Pauses,
    Resends,
}

/// The values of a profile of `section` by their keys. `default` has those that need no profile.
pub(crate) fn entries(section: &str, name: &str) -> IndexMap<String, Entry> {
    #[derive(Deserialize)]
    struct File {
        /// A profile whose values it has too.
        extends: Option<String>,
        values: IndexMap<String, Entry>,
    }
    let file = FILES.get_file(format!("{section}-{name}.json")).expect("each name has a file");
    let file: File = serde_json::from_slice(file.contents()).expect("a built-in file");
    let inherited = file.extends.map(|base| entries(section, &base)).unwrap_or_default();
    inherited.into_iter().chain(file.values).collect()
}

/// The profile that a `switch` or `nic` section names.
pub(crate) fn named(section: &str, settings: &Value) -> Result<Option<String>, Error> {
    let name = |name: &Value| match section {
        "switch" => decode::<SwitchProfile>(name).map(|name| name.to_string()),
        _ => decode::<NicProfile>(name).map(|name| name.to_string()),
    };
    settings
        .get("profile")
        .filter(|name| !name.is_null())
        .map(name)
        .transpose()
        .map_err(|error| error.under("profile"))
}

/// A `switch` or `nic` section laid over the profile that it names.
pub(crate) fn expand(section: &str, settings: &Value) -> Result<Value, Error> {
    let mut expanded = Value::Null;
    for (key, entry) in
        named(section, settings)?.map(|name| entries(section, &name)).unwrap_or_default()
    {
        path::set(&mut expanded, &key, entry.value)?;
    }
    path::merge(&mut expanded, settings).map(|()| expanded)
}

/// The whole settings of a built-in device, or the defaults if `name` is null.
pub(crate) fn device(section: &str, name: Value) -> Value {
    let defaults =
        if section == "switch" { json(&Switch::default()) } else { json(&Nic::default()) };
    if name.is_null() {
        return defaults;
    }
    laid_over(section, &defaults, &serde_json::json!({ "profile": name }))
        .expect("a built-in device")
}

/// Whole `settings` with `patch` in them, spelt as a resolved scenario spells them.
pub(crate) fn laid_over(section: &str, settings: &Value, patch: &Value) -> Result<Value, Error> {
    let whole = |settings: &Value| match section {
        "switch" => decode::<Switch>(settings).map(|switch| json(&switch)),
        _ => decode::<Nic>(settings).map(|nic| json(&nic)),
    };
    let mut merged = settings.clone();
    // A new profile takes the old one's place, so what still has the old one's value is reset.
    if let (Some(old), Some(_)) = (named(section, settings)?, named(section, patch)?) {
        let defaults = device(section, Value::Null);
        let old_device = device(section, old.as_str().into());
        for key in entries(section, &old)
            .keys()
            .filter(|key| path::get(settings, key) == path::get(&old_device, key))
        {
            let pointer = format!("/{}", key.replace('.', "/"));
            *merged.pointer_mut(&pointer).expect("a setting") =
                defaults.pointer(&pointer).cloned().unwrap_or_default();
        }
    }
    path::merge(&mut merged, &expand(section, patch)?)?;
    whole(&merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scenario;

    #[test]
    fn every_value_is_either_sourced_or_assumed_and_is_a_setting() {
        for file in FILES.files() {
            let (section, name) =
                file.path().file_stem().unwrap().to_str().unwrap().split_once('-').unwrap();
            let content: Value = serde_json::from_slice(file.contents()).unwrap();
            let mut scenario: Scenario =
                include_str!("../../scenarios/one-flow.json").parse().unwrap();
            let mut chosen = scenario.clone();
            if name != "default" {
                chosen = chosen.with(&format!("{section}.profile"), name).unwrap();
                scenario = chosen.clone();
            }
            for (key, entry) in content["values"].as_object().unwrap() {
                assert!(
                    entry["source"].is_string() != entry["assumed"].is_string(),
                    "{name} {key}"
                );
                assert_eq!(entry["assumed"].is_string(), entry["alternatives"].is_array(), "{key}");
                for other in entry["alternatives"].as_array().into_iter().flatten() {
                    let changed = chosen.with(&format!("{section}.{key}"), &other.to_string());
                    assert_ne!(changed.unwrap().to_json(), chosen.to_json(), "{name} {key}");
                }
                scenario = scenario
                    .with(&format!("{section}.{key}"), &entry["value"].to_string())
                    .unwrap();
            }
            // The scenario sets its own MTU, which a profile must not replace.
            assert_eq!(chosen.document.nic.mtu.0, 9000);
            assert_eq!(
                chosen.to_json(),
                scenario.with("nic.mtu", "9000").unwrap().to_json(),
                "{name}"
            );
        }
    }
}
