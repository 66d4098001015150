//! The files of a ticket's devices, and the warnings that come from exporting them.

use indexmap::IndexSet;
use serde_json::Value;

use super::outcome::{Action, Group};
use crate::Scenario;
use crate::analysis::list_first_few;
use crate::fabric::Fabric;
use crate::interop::devices::export::{
    Basis, DeviceGroup, SettingChange, hardware_changes, is_set_by_nccl,
};
use crate::interop::devices::{Dialect, apply_commands};
use crate::scenario::json;
use crate::topology::PortId;

/// Each group with the name of its subfolder. No name comes from a user's file.
pub(super) fn named(groups: Vec<DeviceGroup>) -> Vec<(String, DeviceGroup)> {
    let mut named = Vec::<(String, DeviceGroup)>::new();
    for group in groups {
        let stem = if group.tier == 0 { "nics".into() } else { format!("tier{}", group.tier) };
        let name = match named.iter().filter(|(_, other)| other.tier == group.tier).count() {
            0 => stem,
            earlier => format!("{stem}-{}", earlier + 1),
        };
        named.push((name, group));
    }
    named
}

/// What the ticket says of `group`. Its files go in `files`, by path and text.
pub(super) fn describe(
    (name, group): &(String, DeviceGroup),
    fragment: bool,
    files: &mut Vec<(String, String)>,
) -> Group {
    let extension = group.dialect.extension();
    let mut add = |file: &str, text: &str| {
        files.push((format!("{name}/{file}"), text.into()));
        let commands = apply_commands(group.dialect, fragment, file);
        Action { file: format!("{name}/{file}"), commands }
    };
    add("devices.txt", &(group.devices.join("\n") + "\n"));
    let [change, rollback] = &group.texts;
    Group {
        name: name.clone(),
        dialect: group.dialect,
        basis: group.basis,
        devices: group.devices.clone(),
        changes: group.changes.iter().cloned().collect(),
        change: add(&format!("change.{extension}"), change),
        rollback: add(&format!("rollback.{extension}"), rollback),
        persistent: group.persistent.as_ref().map(|[change, rollback]| {
            [add("persistent-change.sh", change), add("persistent-rollback.sh", rollback)]
        }),
        baseline: group
            .baseline
            .as_ref()
            .map(|all| add(&format!("baseline.{extension}"), all).file),
        notes: group.notes.iter().cloned().collect(),
    }
}

/// The parts of the simulated change that the devices will not get.
pub(super) fn shortfalls(
    groups: &[DeviceGroup],
    scenarios: [&Scenario; 2],
    fabrics: [&Fabric; 2],
) -> Vec<String> {
    let mut missed = IndexSet::<String>::from_iter(groups.iter().flat_map(|g| &g.missed).cloned());
    let mut keys = IndexSet::new();
    let documents = scenarios.map(|scenario| json(&scenario.document));
    for section in ["workloads", "tenants", "faults", "stop", "routing"] {
        differing_keys(section, [&documents[0][section], &documents[1][section]], &mut keys);
    }
    keys.retain(|key| {
        !is_set_by_nccl(&scenarios[1].document, key)
            && !["routing.balancing", "routing.flowlet_gap"].contains(&key.as_str())
    });
    let mut seen = IndexSet::new();
    let topology = &fabrics[0].topology;
    for node in topology.nodes() {
        for port in (0..topology.ports(node).len() as PortId).map(Some).chain([None]) {
            let [old, new] = fabrics.map(|fabric| fabric.settings_for(node, port));
            if seen.insert([old.id, new.id]) {
                let changed = hardware_changes(&old.json(), &new.json());
                keys.extend(changed.iter().map(|key| format!("{}.{key}", old.section())));
            }
        }
    }
    if !keys.is_empty() {
        missed.insert(format!("no file changes {}", list_first_few(keys.into_iter())));
    }
    missed.into_iter().collect()
}

fn differing_keys(key: &str, [old, new]: [&Value; 2], keys: &mut IndexSet<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).for_each(|name| {
            differing_keys(&format!("{key}.{name}"), [&old[name], &new[name]], keys)
        }),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).for_each(|index| {
                differing_keys(&format!("{key}.{index}"), [&a[index], &b[index]], keys)
            })
        }
        _ => _ = keys.insert(key.into()),
    }
}

/// Why the files may not suit the devices as they are now.
pub(super) fn caveats(groups: &[(String, DeviceGroup)]) -> Vec<String> {
    let switches = || groups.iter().filter(|(_, group)| group.dialect != Dialect::Nic);
    let mut caveats = Vec::new();
    if switches().any(|(_, group)| group.basis == Basis::Scenario) {
        caveats.push("No configuration was given, so the switches' files edit a made-up one, which is beside them as `baseline`. They will not fit your switches' profiles and ports. Make the ticket again with `--from`.".into());
    }
    let drift = IndexSet::<_>::from_iter(switches().flat_map(|(_, group)| &group.drift));
    if !drift.is_empty() {
        let drift =
            list_first_few(drift.into_iter().map(|SettingChange { key, before, after }| {
                format!("`{key}` is {before} and not {after}")
            }));
        caveats.push(format!("The configuration is not as the starting scenario has it: {drift}. The files mend that too, but the figures for before the change are the scenario's, and so are not what your switches show now."));
    }
    caveats
}
