//! `include`: files of settings, as `import` writes them from real devices.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::dialect::SwitchDialect;
use super::error::Error;
use super::routing::Routing;
use super::source::Source;
use super::{check_version, json, path, profile, section};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Value,
    #[serde(default, rename = "description")]
    _description: Value,
    switch: Option<Value>,
    nic: Option<Value>,
    routing: Option<Value>,
    #[serde(default)]
    overrides: Vec<Value>,
    #[serde(default)]
    traffic: Traffic,
    #[serde(default)]
    dialects: Vec<SwitchDialect>,
}

/// What workloads have unless they give their own.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Traffic {
    dscp: Option<Value>,
    pcp: Option<Value>,
    queue_pairs: Option<Value>,
    split_data_on_qps: Option<Value>,
    clear_to_send_dscp: Option<Value>,
    channels: Option<Value>,
    pxn: Option<Value>,
    algorithm: Option<Value>,
}

/// The included files, each laid over those before it.
#[derive(Default)]
struct Included {
    /// The `switch`, `nic` and `routing` sections.
    devices: Value,
    overrides: Vec<Value>,
    /// The name of the file that each override came from.
    origins: Vec<String>,
    traffic: Map<String, Value>,
    dialects: Vec<SwitchDialect>,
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
        if let Some(routing) = file.routing {
            section::<Routing>(&routing)
                .and_then(|_| path::merge(&mut self.devices["routing"], &routing))
                .map_err(|error| error.under("routing"))?;
        }
        self.origins.extend(file.overrides.iter().map(|_| name.to_owned()));
        self.overrides.extend(file.overrides);
        self.dialects.extend(file.dialects);
        if let Value::Object(keys) = json(&file.traffic) {
            self.traffic.extend(keys.into_iter().filter(|(_, value)| !value.is_null()));
        }
        Ok(())
    }

    /// `scenario` without its `include`, laid over the included settings.
    fn under(&self, scenario: &Value) -> Result<Value, Error> {
        let mut whole = scenario.clone();
        whole.as_object_mut().into_iter().for_each(|keys| _ = keys.shift_remove("include"));
        for key in
            ["switch", "nic", "routing"].into_iter().filter(|key| !self.devices[key].is_null())
        {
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
            self.give_traffic(workload);
        }
        if !self.dialects.is_empty() && scenario.get("dialects").is_none() {
            whole["dialects"] = json(&self.dialects);
        }
        whole["deployed"] = scenario.get("deployed").cloned().unwrap_or(true.into());
        Ok(whole)
    }

    /// Gives an RDMA workload the keys of `traffic` that it can have and does not give itself.
    fn give_traffic(&self, workload: &mut Map<String, Value>) {
        let has_kind = |keys: &Map<String, Value>, kinds: &[&str]| {
            let kind = keys.get("kind").and_then(Value::as_str).unwrap_or_default();
            kinds.iter().any(|each| each.eq_ignore_ascii_case(kind))
        };
        if has_kind(workload, &["tcp"]) {
            return;
        }
        let collectives =
            ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "sendrecv"];
        let is_job = workload.contains_key("ranks")
            || has_kind(workload, &collectives)
            || has_kind(workload, &["training", "model", "trace"]);
        for (key, value) in &self.traffic {
            if ["dscp", "pcp"].contains(&key.as_str()) || is_job && key != "algorithm" {
                workload.entry(key).or_insert(value.clone());
            }
        }
        let Some(algorithm) = self.traffic.get("algorithm") else { return };
        let give_algorithm = |keys: &mut Map<String, Value>| {
            let sharding = keys.get("sharding").and_then(Value::as_str);
            let is_sharded = sharding.is_some_and(|word| !word.eq_ignore_ascii_case("none"));
            if has_kind(keys, &["all_reduce", "model", "trace"]) && !is_sharded {
                keys.entry("algorithm").or_insert(algorithm.clone());
            }
        };
        give_algorithm(workload);
        let steps = workload.values_mut().filter_map(Value::as_array_mut).flatten();
        steps.filter_map(Value::as_object_mut).for_each(give_algorithm);
    }
}

/// The scenario laid over the files that it includes, and the file of each included override.
/// `None` if it includes none.
pub(super) fn expand(
    scenario: &Value,
    folder: &Path,
) -> Result<Option<(Value, Vec<String>)>, Error> {
    let Some(included) = read(scenario, folder)? else { return Ok(None) };
    Ok(Some((included.under(scenario)?, included.origins)))
}

/// The keys of the included files to which the scenario itself gives another value.
pub(super) fn hidden_keys(scenario: &Value, folder: &Path) -> Vec<String> {
    fn differing(included: &Value, own: &Value) -> Vec<String> {
        let of_key = |(key, value): (&String, &Value)| match own.get(key) {
            Some(own) if value.is_object() => {
                Vec::from_iter(differing(value, own).iter().map(|rest| format!("{key}.{rest}")))
            }
            own => Vec::from_iter(own.filter(|&own| own != value).map(|_| key.clone())),
        };
        included.as_object().into_iter().flatten().flat_map(of_key).collect()
    }
    let included = read(scenario, folder).ok().flatten();
    included.map(|included| differing(&included.devices, scenario)).unwrap_or_default()
}

fn read(scenario: &Value, folder: &Path) -> Result<Option<Included>, Error> {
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
    Ok(Some(included))
}
