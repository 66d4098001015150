//! The scenario that a fit starts from, and the devices that an experiment takes from a scenario.

use serde_json::{Map, Value, json};

use super::parameter::{ALWAYS_FITTED, is_configured};
use crate::analysis::doubts::doubts;
use crate::experiment::axis::same_value;
use crate::experiment::compare::{RunSet, Traffic};
use crate::fabric::Fabric;
use crate::results::measured::SIMULATION;
use crate::scenario::topology::Wiring;
use crate::scenario::{json, path, profile};
use crate::{Error, Scenario};

/// The scenario with which a measurement is simulated: the measurement's own, or the user's
/// `fabric` with the measurement's traffic. An experiment takes only the devices from `fabric`.
pub(crate) fn scenario_for(
    fabric: Option<&Scenario>,
    measured: &RunSet,
) -> Result<Scenario, Error> {
    measured.check_measured()?;
    match (fabric, &measured.scenario) {
        (Some(fabric), Some(own)) if own.document.experiment.is_some() => {
            let is_experiment = fabric.document.experiment.is_some();
            let fabric = if is_experiment { &fabric.with("overrides", "[]")? } else { fabric };
            let Devices { nic, switch, .. } = Devices::of(fabric)?;
            let mut experiment = json(&own.document);
            (experiment["nic"], experiment["switch"]) = (nic, switch);
            fabric.beside(&measured.name, &experiment)
        }
        (Some(fabric), Some(own))
            if Traffic::of(measured).at(fabric, &measured.points[0]).is_err() =>
        {
            let own = json(&own.document);
            fabric.with("expect", "[]")?.with_settings(
                &["workloads", "tenants", "stop", "seed"]
                    .map(|key| (key.into(), own[key].to_string()))
                    .into(),
            )
        }
        (None, Some(own)) if measured.source == SIMULATION => as_assumed(&measured.name, own),
        (Some(scenario), _) | (None, Some(scenario)) => Ok(scenario.clone()),
        (None, None) => Err(Error::new(
            "",
            format!("{} does not say what ran", measured.name),
            "give the scenario that was measured as the first argument",
        )),
    }
}

/// The keys of `section` that are doubts on a built-in device, or without one if `name` is null.
fn doubted_keys(section: &str, name: &Value) -> Vec<String> {
    let names = ["default"].into_iter().chain(name.as_str());
    let entries = names.flat_map(|name| profile::entries(section, name));
    let entries = indexmap::IndexMap::<_, _>::from_iter(entries).into_iter();
    entries.filter(|(_, entry)| !entry.alternatives.is_empty()).map(|(key, _)| key).collect()
}

/// The keys of `section` that describe hardware, and that a fit may change on a built-in device.
fn hardware_keys(section: &str, name: &Value) -> Vec<String> {
    let prefix = format!("{section}.");
    let always = ALWAYS_FITTED.iter().filter_map(|(key, ..)| key.strip_prefix(&prefix));
    let keys = doubted_keys(section, name).into_iter().chain(always.map(String::from));
    keys.filter(|key| !is_configured(&format!("{prefix}{key}"))).collect()
}

/// A simulation that stands for a lab has the lab's true values in its scenario. This puts those of
/// the built-in devices in their place, as a real lab's scenario would have them.
fn as_assumed(name: &str, scenario: &Scenario) -> Result<Scenario, Error> {
    let mut whole = json(&scenario.document);
    for section in ["nic", "switch"] {
        let device = whole[section]["profile"].clone();
        let built_in = profile::device(section, device.clone());
        for key in hardware_keys(section, &device) {
            let value = path::get(&built_in, &key).cloned().unwrap_or_default();
            path::set(&mut whole[section], &key, value)?;
        }
    }
    scenario.beside(name, &whole)
}

/// The built-in devices of a scenario, and the values of their hardware that it gives.
pub(super) fn settled_values(scenario: &Scenario) -> Vec<(String, Value)> {
    let whole = json(&scenario.document);
    let open = doubts(scenario);
    let mut settled = Vec::new();
    for section in ["nic", "switch"] {
        let device = &whole[section]["profile"];
        let built_in = profile::device(section, device.clone());
        settled.extend((!device.is_null()).then(|| (format!("{section}.profile"), device.clone())));
        for key in hardware_keys(section, device) {
            let value = path::get(&whole[section], &key).cloned().unwrap_or_default();
            let differs = path::get(&built_in, &key) != Some(&value);
            let key = format!("{section}.{key}");
            if (differs || scenario.gives(&key)) && open.iter().all(|doubt| doubt.key != key) {
                settled.push((key, value));
            }
        }
    }
    settled
}

/// The first NIC of a scenario that is on a switch, that switch's port, and the link between them.
pub(in crate::experiment) struct Devices {
    /// Sections of a scenario, which leave out the values that are doubts.
    pub nic: Value,
    pub switch: Value,
    pub wiring: Wiring,
}

impl Devices {
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let fabric = Fabric::resolve(&scenario.document).map_err(|error| scenario.locate(error))?;
        let topology = &fabric.topology;
        let mut nics = topology.all_ports().filter(|&(node, _)| topology.is_host(node));
        let (host, nic) = nics
            .find(|&(host, nic)| !topology.is_host(topology.port(host, nic).peer))
            .unwrap_or_default();
        let link = topology.port(host, nic);
        let switch = match topology.is_host(link.peer) {
            true => json(&scenario.document.switch),
            false => fabric.settings_at(link.peer, link.peer_port),
        };
        let open = doubts(scenario);
        let section = |section: &str, whole: Value| {
            let is_doubt = |key: &str, value: &Value| {
                let key = format!("{section}.{key}");
                let value = value.to_string().replace('"', "");
                let mut open = open.iter();
                open.any(|doubt| doubt.key.ends_with(&key) && same_value(&doubt.values[0], &value))
            };
            let built_in = profile::device(section, whole["profile"].clone());
            let doubted = doubted_keys(section, &whole["profile"]);
            // A value that was given is stated even if it is the assumed one, and so stays no doubt.
            let is_stated = |key: &str, value: &Value| {
                let is_own = path::get(&built_in, key) != Some(value)
                    || key == "profile" && !value.is_null()
                    || doubted.iter().any(|doubted| doubted == key);
                is_own && !is_doubt(key, value)
            };
            kept(&whole, "", &is_stated).unwrap_or(json!({}))
        };
        Ok(Self {
            nic: section("nic", fabric.settings_at(host, nic)),
            switch: section("switch", switch),
            wiring: link.wiring,
        })
    }
}

/// The values under `key` that `keep` accepts, if there are any.
fn kept(value: &Value, key: &str, keep: &dyn Fn(&str, &Value) -> bool) -> Option<Value> {
    let Value::Object(map) = value else { return keep(key, value).then(|| value.clone()) };
    let children = Map::from_iter(map.iter().filter_map(|(name, child)| {
        let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
        Some((name.clone(), kept(child, &key, keep)?))
    }));
    (!children.is_empty()).then(|| children.into())
}
