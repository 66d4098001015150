//! The scenario of a fabric in which only some devices have the change.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::fabric::Fabric;
use crate::interop::devices::settings::difference;
use crate::scenario::{json, profile};
use crate::topology::{NodeId, PortId};
use crate::{Error, Scenario};

/// `scenarios[0]`, with the settings of `scenarios[1]` on the nodes that are `done`. Routing is one
/// for all switches, and NCCL's variables for all hosts, so each changes with the last of those.
pub(super) fn partly_changed(
    scenarios: [&Scenario; 2],
    fabrics: [&Fabric; 2],
    done: &BTreeSet<NodeId>,
) -> Result<Scenario, Error> {
    let topology = &fabrics[0].topology;
    let mut nodes_by_settings = IndexMap::<_, Vec<NodeId>>::new();
    for &node in done {
        let ports = (0..topology.ports(node).len() as PortId).map(Some);
        let ids = [None]
            .into_iter()
            .chain(ports)
            .map(|port| fabrics.map(|fabric| fabric.settings_for(node, port).id));
        nodes_by_settings.entry(Vec::from_iter(ids)).or_default().push(node);
    }
    let mut whole = json(&scenarios[0].document);
    let mut overrides = whole["overrides"].as_array().cloned().unwrap_or_default();
    for (ids, nodes) in &nodes_by_settings {
        let on = Vec::from_iter(nodes.iter().map(|&node| topology.name(node))).join(",");
        overrides.extend(overrides_of(fabrics, nodes[0], &ids[1..], &on)?);
    }
    whole["overrides"] = overrides.into();
    let after = &scenarios[1].document;
    if topology.switches().all(|node| done.contains(&node)) {
        whole["routing"] = json(&after.routing);
    }
    if topology.hosts().all(|node| done.contains(&node)) {
        whole["workloads"] = json(&after.workloads);
    }
    Scenario::from_value("the fabric part of the way through the change", &whole)
}

/// The overrides that give the nodes `on`, which are all like `node`, their new settings.
fn overrides_of(
    fabrics: [&Fabric; 2],
    node: NodeId,
    port_ids: &[[usize; 2]],
    on: &str,
) -> Result<Vec<Value>, Error> {
    let section = fabrics[0].settings_for(node, None).section();
    let settings = |port| fabrics.map(|fabric| fabric.settings_for(node, port).json());
    let [old, new] = settings(None);
    let of_node = Value::from(difference(&old, &new));
    let mut overrides = vec![json!({ "on": on, section: of_node })];
    let mut ports_by_settings = IndexMap::<_, Vec<PortId>>::new();
    for (port, ids) in (0..).zip(port_ids) {
        ports_by_settings.entry(ids).or_default().push(port);
    }
    for ports in ports_by_settings.values() {
        let [old, new] = settings(Some(ports[0]));
        let mut patch = difference(&profile::laid_over(section, &old, &of_node)?, &new);
        patch.retain(|key, value| {
            !["buffer", "profile", "reduction"].contains(&key.as_str()) && *value != json!({})
        });
        if !patch.is_empty() {
            let ports = Vec::from_iter(ports.iter().map(PortId::to_string)).join(",");
            overrides.push(json!({ "on": on, "ports": ports, section: patch }));
        }
    }
    Ok(overrides)
}
