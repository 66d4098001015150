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
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Traffic {
    dscp: Option<Value>,
    pcp: Option<Value>,
    queue_pairs: Option<Value>,
}

/// The included files, each laid over those before it.
#[derive(Default)]
struct Included {
    /// The `switch` and `nic` sections.
    devices: Value,
    overrides: Vec<Value>,
    /// The name of the file that each override came from.
    origins: Vec<String>,
    traffic: Map<String, Value>,
}

impl Included {
    fn add(&mut self, name: &str, value: &Value) -> Result<(), Error> {
        check_version(value)?;
        let file: File = section(value)?;
        for (key, settings) in [("switch", file.switch), ("nic", file.nic)] {
            let Some(settings) = settings else { continue };
            profile::laid_over(key, &profile::device(key, Value::Null), &settings)
                .and_then(|_| path::merge(&mut self.devices[key], &settings))
                .map_err(|error| error.under(key))?;
        }
        self.origins.extend(file.overrides.iter().map(|_| name.to_owned()));
        self.overrides.extend(file.overrides);
        let Traffic { dscp, pcp, queue_pairs } = file.traffic;
        for (key, value) in [("dscp", dscp), ("pcp", pcp), ("queue_pairs", queue_pairs)] {
            self.traffic.extend(value.map(|value| (key.to_owned(), value)));
        }
        Ok(())
    }

    /// `scenario` without its `include`, laid over the included settings.
    fn under(&self, scenario: &Value) -> Result<Value, Error> {
        let mut whole = scenario.clone();
        whole.as_object_mut().into_iter().for_each(|keys| _ = keys.shift_remove("include"));
        for key in ["switch", "nic"].into_iter().filter(|key| !self.devices[key].is_null()) {
            let mut merged = self.devices[key].clone();
            if let Some(own) = scenario.get(key) {
                path::merge(&mut merged, own).map_err(|error| error.under(key))?;
            }
            whole[key] = merged;
        }
        let own = &scenario["overrides"];
        if !self.overrides.is_empty() && (own.is_array() || own.is_null()) {
            let own = own.as_array().into_iter().flatten();
            whole["overrides"] = self.overrides.iter().chain(own).cloned().collect();
        }
        let workloads = whole.get_mut("workloads").and_then(Value::as_array_mut);
        for workload in workloads.into_iter().flatten().filter_map(Value::as_object_mut) {
            let is_job = workload.contains_key("ranks");
            for (key, value) in
                self.traffic.iter().filter(|(key, _)| is_job || *key != "queue_pairs")
            {
                workload.entry(key).or_insert(value.clone());
            }
        }
        whole["deployed"] = scenario.get("deployed").cloned().unwrap_or(true.into());
        Ok(whole)
    }
}

/// The scenario laid over the files that it includes, and the file of each included override.
/// `None` if it includes none.
pub(super) fn expand(
    scenario: &Value,
    folder: &Path,
) -> Result<Option<(Value, Vec<String>)>, Error> {
    let names = match &scenario["include"] {
        Value::Null => return Ok(None),
        Value::Array(names) => &names[..],
        name => std::slice::from_ref(name),
    };
    let mut included = Included::default();
    for name in names {
        let name = name.as_str().ok_or_else(|| {
            Error::new(
                "include",
                "takes the paths of files",
                "write it like [\"leaf/settings.json\"]",
            )
        })?;
        let source = Source::read(&folder.join(name)).map_err(|error| error.under("include"))?;
        included.add(&source.name, &source.value()?).map_err(|error| {
            let key = error.key().to_owned();
            source.locate(error, &key)
        })?;
    }
    Ok(Some((included.under(scenario)?, included.origins)))
}
