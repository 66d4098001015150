//! Profiles in files, as `fit` writes them. One may have values for both `nic` and `switch`.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::error::Error;
use super::profile::{self, Entry};
use super::source::Source;
use super::{check_version, path, section};

#[derive(Deserialize)]
struct File {
    values: IndexMap<String, Entry>,
}

/// The scenario with each section laid over the file that it names. `None` if it names none.
/// `doubted` gains the entries in force that have alternatives, by their keys in the scenario.
pub(super) fn expand(
    scenario: &Value,
    folder: &Path,
    doubted: &mut Vec<(String, Entry)>,
) -> Result<Option<Value>, Error> {
    let overrides = (0..scenario["overrides"].as_array().map_or(0, Vec::len))
        .map(|index| format!("overrides[{index}]."));
    let mut expanded = None;
    let mut read = IndexMap::new();
    for (owner, device) in [String::new()]
        .into_iter()
        .chain(overrides)
        .flat_map(|owner| [(owner.clone(), "nic"), (owner, "switch")])
    {
        let key = format!("{owner}{device}");
        let Some(Value::Object(own)) = path::get(scenario, &key) else { continue };
        let name = own.get("profile").and_then(Value::as_str);
        let Some(name) = name.filter(|name| name.to_lowercase().ends_with(".json")) else {
            continue;
        };
        if !read.contains_key(&(name, device)) {
            let source = Source::read(&folder.join(name))
                .map_err(|error| error.under(format!("{key}.profile")))?;
            read.insert((name, device), values(&source, device)?);
        }
        let (mut merged, entries) = read[&(name, device)].clone();
        let entries = entries.into_iter().map(|(key, entry)| (format!("{owner}{key}"), entry));
        doubted.extend(entries.filter(|(key, _)| path::get(scenario, key).is_none()));
        let mut own = own.clone();
        own.shift_remove("profile");
        path::merge(&mut merged, &own.into()).map_err(|error| error.under(&key))?;
        path::set(expanded.get_or_insert_with(|| scenario.clone()), &key, merged)?;
    }
    Ok(expanded)
}

/// The file's values for one kind of device, as that section of a scenario, and those of its
/// entries that have alternatives.
fn values(source: &Source, device: &str) -> Result<(Value, Vec<(String, Entry)>), Error> {
    let file = source.value()?;
    let mut values = serde_json::json!({});
    let mut doubted = Vec::new();
    check_version(&file).map_err(|error| source.locate(error, "version"))?;
    for (key, entry) in
        section::<File>(&file).map_err(|error| source.locate(error, "values"))?.values
    {
        match key.split_once('.') {
            Some((own, rest)) if own == device => {
                if !entry.alternatives.is_empty() {
                    doubted.push((key.clone(), entry.clone()));
                }
                _ = path::set(&mut values, rest, entry.value)
                    .map_err(|error| source.locate(error, "values"))?
            }
            Some(("nic" | "switch", _)) => {}
            _ => {
                return Err(source.locate(
                    Error::new(key, "is not a device's key", "begin it with `nic.` or `switch.`"),
                    "values",
                ));
            }
        }
    }
    let checked = profile::laid_over(device, &profile::device(device, Value::Null), &values);
    checked.map(|_| (values, doubted)).map_err(|error| source.locate(error.under(device), "values"))
}
