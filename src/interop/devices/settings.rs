//! Imported devices as a file that a scenario can include.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::common::{Dialect, Hardware, ImportAccount, ImportedDevice, resolve_settings};
use super::dialects;
use crate::analysis::list_first_few;
use crate::scenario::Error;

/// The patch that takes full settings from `from` to `to`.
pub(crate) fn difference(from: &Value, to: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for (key, value) in to.as_object().into_iter().flatten() {
        // A patch with a new alpha removes the fixed limit beside it, so the limit is repeated.
        let is_displaced = ["xoff", "limit"].contains(&key.as_str())
            && from["alpha"] != to["alpha"]
            && !value.is_null();
        match value {
            _ if from[key] == *value && !is_displaced => {}
            Value::Object(_) if !key.ends_with("_map") => {
                _ = patch.insert(key.clone(), difference(&from[key], value).into())
            }
            _ => _ = patch.insert(key.clone(), value.clone()),
        }
    }
    patch
}

/// The contents of `settings.json`. Each device comes with the nodes that it stands for, or with
/// `None` if it stands for all.
pub(crate) fn settings_file(
    dialect: Dialect,
    hardware: &Hardware,
    devices: &[(Option<String>, ImportedDevice)],
    account: &mut ImportAccount,
) -> Result<Value, Error> {
    let section = if dialect == Dialect::Nic { "nic" } else { "switch" };
    let mut file = json!({ "version": 1 });
    if dialect != Dialect::Nic {
        file["dialects"] = dialects::imported(dialect, hardware, devices);
    }
    // The nodes of each override, by its interfaces and its patch, so that alike nodes share one.
    let mut overrides = IndexMap::<(Value, Value), Vec<&str>>::new();
    for (nodes, device) in devices {
        let commonest = device.commonest_patch()?;
        let groups = device.port_groups();
        let base = resolve_settings(section, &[&commonest])?;
        if dialect != Dialect::Nic {
            note_pause_thresholds(&commonest, &base, account);
        }
        let Some(nodes) = nodes else {
            note_vote(device, account);
            file[section] = commonest;
            continue;
        };
        overrides.entry((Value::Null, commonest)).or_default().push(nodes);
        for (settings, ports) in groups.iter().skip(1) {
            let patch =
                difference(&base, &resolve_settings(section, &[&device.global, &settings.patch])?);
            if !patch.is_empty() {
                let interfaces = ports.iter().map(|&(index, name)| (name, index)).collect();
                overrides.entry((interfaces, patch.into())).or_default().push(nodes);
                account.assume("that where a topology does not name a node's ports, they are numbered in the order of the device's");
            }
        }
    }
    // The overrides of whole nodes come before those of single ports.
    overrides.sort_by_key(|(interfaces, _), _| !interfaces.is_null());
    if !overrides.is_empty() {
        let entry = |((interfaces, patch), nodes): ((Value, Value), Vec<&str>)| {
            Value::from_iter(
                [("on", nodes.join(",").into()), ("interfaces", interfaces), (section, patch)]
                    .into_iter()
                    .filter(|(_, value)| !value.is_null()),
            )
        };
        file["overrides"] = overrides.into_iter().map(entry).collect();
    }
    if let Some(traffic) = shared_traffic(devices)? {
        file["traffic"] = traffic.clone();
    }
    if let Some(routing) = shared_routing(devices, account) {
        file["routing"] = routing.clone();
    }
    Ok(file)
}

/// Lists the pause thresholds of lossless queues that the `stated` settings leave to the profile or
/// the defaults. A profile's are those of the software that its source ran, mostly SONiC.
fn note_pause_thresholds(stated: &Value, resolved: &Value, account: &mut ImportAccount) {
    let queues = stated["queues"].as_object().into_iter().flatten();
    for (priority, queue) in queues.filter(|(_, queue)| queue["pfc"]["enabled"] == true) {
        let is_stated = |key: &str| {
            !queue["pfc"][key].is_null() || key == "alpha" && !queue["pfc"]["xoff"].is_null()
        };
        let values =
            ["alpha", "xon", "xon_offset"].into_iter().filter(|key| !is_stated(key)).map(|key| {
                format!("{key} = {}", resolved["queues"][priority]["pfc"][key]).replace('"', "")
            });
        let values = Vec::from_iter(values).join(", ");
        let origin = match stated["profile"].as_str() {
            Some(name) => format!(
                "the {name} profile's or rocelab's, and the switch's software may have others"
            ),
            None => "rocelab's defaults".into(),
        };
        if !values.is_empty() {
            account.assume(format!("PFC's {values} on priority {priority}, since the configuration does not state them; they are {origin}"));
        }
    }
}

/// Says which ports' settings stand for all, and which ports had no say.
fn note_vote(device: &ImportedDevice, account: &mut ImportAccount) {
    let groups = device.port_groups();
    let Some(((_, alike), others)) = groups.split_first() else { return };
    let votes = device.voters();
    let alike = Vec::from_iter(alike.iter().map(|(_, name)| name).filter(|name| votes(name)));
    let others = others.iter().flat_map(|(_, ports)| ports).map(|(_, name)| (*name).to_owned());
    let (outvoted, unused): (Vec<_>, Vec<_>) = others.partition(|name| votes(name));
    if !outvoted.is_empty() {
        let outvoted = list_first_few(outvoted.into_iter());
        account.assume(format!("that every port of every switch is like {}, as {} of this one's are; --on NODE keeps what differs on {outvoted}", alike[0], alike.len()));
    }
    if !unused.is_empty() {
        let unused = list_first_few(unused.into_iter());
        account.assume(format!(
            "the settings of {}, and not those of ports that are shut or idle: {unused}",
            alike[0]
        ));
    }
}

/// The commonest `routing` among the switches that state one, since a scenario has one for all.
fn shared_routing<'a>(
    devices: &'a [(Option<String>, ImportedDevice)],
    account: &mut ImportAccount,
) -> Option<&'a Value> {
    let mut counts = IndexMap::<&Value, usize>::new();
    for (_, device) in devices.iter().filter(|(_, device)| !device.routing.is_null()) {
        *counts.entry(&device.routing).or_default() += 1;
    }
    let (routing, _) =
        counts.into_iter().max_by_key(|(routing, count)| (*count, routing.to_string()))?;
    let others = devices.iter().filter(|(_, device)| device.routing != *routing);
    let others = Vec::from_iter(others.filter_map(|(nodes, _)| nodes.clone()));
    if devices.iter().any(|(nodes, _)| nodes.is_some()) {
        let exception = match others.is_empty() {
            true => String::new(),
            false => format!(", although it differs on {}", list_first_few(others.into_iter())),
        };
        account.assume(format!("the `routing` {routing} on every switch, since a scenario has one for the whole fabric{exception}"));
    }
    Some(routing)
}

/// The workload keys that the hosts give, on which they must agree.
fn shared_traffic(devices: &[(Option<String>, ImportedDevice)]) -> Result<Option<&Value>, Error> {
    let mut hosts = devices.iter().filter(|(_, device)| !device.traffic.is_null());
    let Some((first, device)) = hosts.next() else { return Ok(None) };
    if let Some((other, _)) = hosts.find(|(_, other)| other.traffic != device.traffic) {
        let [first, other] = [first, other].map(|name| name.as_deref().unwrap_or_default());
        return Err(Error::new(
            "",
            format!(
                "{first} and {other} mark their traffic differently, and a workload has one marking"
            ),
            "mend the one that is wrong, or leave their NCCL variables out and give each workload its `dscp`",
        ));
    }
    Ok(Some(&device.traffic))
}
