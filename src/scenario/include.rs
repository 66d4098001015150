//! `include`: files of settings, as `import` writes them from real devices.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::Error;
use super::source::Source;
use super::{check_version, path, profile, section};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Value,
    #[serde(default, rename = "description")]
    _description: Value,
    switch: Option<Value>,
    nic: Option<Value>,
    #[serde(default)]
    overrides: Vec<Value>,
    #[serde(default)]
    traffic: Traffic,
}

/// What workloads have unless they give their own.
#[derive(Default, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
struct Traffic {
    dscp: Option<Value>,
    pcp: Option<Value>,
    queue_pairs: Option<Value>,
}

/// The scenario laid over the files that it includes, and for each override that came from one, its name.
pub(super) fn expand(
    scenario: &Value,
    folder: &Path,
) -> Result<Option<(Value, Vec<String>)>, Error> {
    let names = match &scenario["include"] {
        Value::Null => return Ok(None),
        Value::Array(names) => &names[..],
        name => std::slice::from_ref(name),
    };
    let mut base = serde_json::json!({});
    let mut overrides = Vec::new();
    let mut origins = Vec::new();
    let mut traffic = Map::new();
    for name in names {
        let name = name.as_str().ok_or_else(|| {
            Error::new(
                "include",
                "takes the paths of files",
                "write it like [\"leaf/settings.json\"]",
            )
        })?;
        let source = Source::read(&folder.join(name)).map_err(|error| error.under("include"))?;
        let value = source.value()?;
        let mut add = || {
            check_version(&value)?;
            let file: File = section(&value)?;
            for (key, settings) in [("switch", file.switch), ("nic", file.nic)]
                .into_iter()
                .filter_map(|(key, settings)| Some((key, settings?)))
            {
                profile::laid_over(key, &profile::device(key, Value::Null), &settings)
                    .and_then(|_| path::merge(&mut base[key], &settings))
                    .map_err(|error| error.under(key))?;
            }
            origins.extend(file.overrides.iter().map(|_| source.name.clone()));
            overrides.extend(file.overrides);
            traffic.extend(
                super::json(&file.traffic)
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
            Ok(())
        };
        add().map_err(|error: Error| {
            let key = error.key().to_owned();
            source.locate(error, &key)
        })?;
    }
    let mut whole = scenario.clone();
    whole.as_object_mut().into_iter().for_each(|keys| _ = keys.shift_remove("include"));
    for key in ["switch", "nic"].into_iter().filter(|key| !base[key].is_null()) {
        let mut merged = base[key].clone();
        scenario
            .get(key)
            .map_or(Ok(()), |own| path::merge(&mut merged, own))
            .map_err(|error| error.under(key))?;
        whole[key] = merged;
    }
    if !overrides.is_empty()
        && (scenario["overrides"].is_array() || scenario["overrides"].is_null())
    {
        whole["overrides"] = overrides
            .into_iter()
            .chain(scenario["overrides"].as_array().into_iter().flatten().cloned())
            .collect();
    }
    for workload in whole
        .get_mut("workloads")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        let is_job = workload.contains_key("ranks");
        traffic
            .iter()
            .filter(|(key, _)| is_job || *key != "queue_pairs")
            .for_each(|(key, value)| _ = workload.entry(key).or_insert(value.clone()));
    }
    whole["deployed"] = scenario.get("deployed").cloned().unwrap_or(true.into());
    Ok(Some((whole, origins)))
}
