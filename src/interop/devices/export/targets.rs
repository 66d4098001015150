//! The settings that each of a device's ports is to have, and the changes that reach them.

use indexmap::IndexMap;
use serde_json::Value;

use super::difference::apply_difference;
use crate::fabric::Fabric;
use crate::interop::devices::common::{ConfigChange, ImportedDevice};
use crate::scenario::{Error, decode, profile};
use crate::topology::{NodeId, PortId};

/// The full settings that each port is to have, by its name on the device.
pub(super) type Targets = IndexMap<String, Value>;

/// A port that is in the scenario gets its settings there. Any other gets what the scenario's
/// commonest port has changed from the device's commonest, wherever it had the same to begin with.
pub(super) fn port_targets(
    device: &ImportedDevice,
    fabric: &Fabric,
    node: NodeId,
    scenario_port: &dyn Fn(&str) -> Option<PortId>,
    notes: &mut Vec<String>,
) -> Result<Targets, Error> {
    let groups = device.port_groups();
    let buffer = fabric.settings_of(node)["buffer"].take();
    let scenario_settings = |port| {
        let mut settings = fabric.settings_at(node, port);
        settings["buffer"] = buffer.clone();
        settings
    };
    let mut counts = IndexMap::<Value, usize>::new();
    for port in 0..fabric.topology.ports(node).len() as PortId {
        *counts.entry(scenario_settings(port)).or_default() += 1;
    }
    let scenario_commonest = counts
        .iter()
        .rev()
        .max_by_key(|(_, count)| **count)
        .map_or(profile::device("switch", Value::Null), |(settings, _)| settings.clone());
    let device_commonest = device.resolve_port(groups[0].0)?;
    let mut targets = Targets::new();
    for (settings, ports) in groups {
        let present = device.resolve_port(settings)?;
        let (fallback, kept) = apply_difference(&device_commonest, &scenario_commonest, &present);
        for (_, name) in ports {
            if let Some(port) = scenario_port(name) {
                targets.insert(
                    name.into(),
                    apply_difference(&present, &scenario_settings(port), &present).0,
                );
                continue;
            }
            if counts.len() > 1 {
                notes.push("the node's ports differ, and a port that the scenario does not name gets the changes of the commonest".into());
            }
            if !kept.is_empty() && !notes.last().is_some_and(|note| note.contains(&kept[0])) {
                notes.push(format!("{name}, and each port with its settings, keeps its own {}, since that already differed from the commonest port's", kept.join(", ")));
            }
            targets.insert(name.into(), fallback.clone());
        }
    }
    Ok(targets)
}

/// The change for the most ports comes last, so that it decides the settings that ports share.
pub(super) fn changes_to_reach(
    device: &ImportedDevice,
    targets: &Targets,
    auto_headroom: [u64; 8],
) -> Result<Vec<ConfigChange>, Error> {
    let mut changes = Vec::new();
    for (settings, ports) in device.port_groups() {
        let old = device.resolve_port(settings)?;
        let mut ports_by_target = IndexMap::<&Value, Vec<String>>::new();
        for (name, target) in ports.iter().filter_map(|(_, name)| targets.get_key_value(*name)) {
            ports_by_target.entry(target).or_default().push(name.clone());
        }
        for (target, ports) in ports_by_target {
            let new = apply_difference(&old, target, &old).0;
            if new != old {
                changes.push(ConfigChange {
                    ports,
                    old: decode(&old)?,
                    new: decode(&new)?,
                    queue_of: settings.queue_of,
                    auto_headroom,
                });
            }
        }
    }
    changes.sort_by_key(|change| change.ports.len());
    Ok(changes)
}
