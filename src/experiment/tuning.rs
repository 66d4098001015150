//! The thresholds that have been changed in a run since its fabric was last resolved.

use std::collections::BTreeMap;

use crate::fabric::thresholds::{Thresholds, retune};
use crate::fabric::{Fabric, SwitchPorts};
use crate::scenario::path::ScopedKey;
use crate::scenario::{Numbers, limits};
use crate::topology::{NodeId, Topology};

/// By switch and priority, and then by port.
#[derive(Debug, Clone, Default)]
pub(super) struct Tuning(BTreeMap<(NodeId, usize), Vec<Thresholds>>);

impl Tuning {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes `settings` in, and returns the new rules of the switches that they alter. With `None`
    /// nothing has changed: some setting is no threshold, or is wrong.
    pub fn update<'a>(
        &mut self,
        fabric: &Fabric,
        settings: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<Vec<SwitchPorts>> {
        let topology = &fabric.topology;
        let mut updated = BTreeMap::<_, Vec<Thresholds>>::new();
        for (key, value) in settings {
            let ScopedKey { nodes, ports, key } = ScopedKey::parse(key)?;
            let (priority, key) = key.strip_prefix("switch.queues.")?.split_once('.')?;
            let priority = (0..8).find(|&n| priority.as_bytes() == [b'0' + n as u8])?;
            let change = Thresholds::parse(key, value)?;
            let ports = ports.map(str::parse::<Numbers>).transpose().ok()?;
            for node in switches(topology, nodes, ports.as_ref())? {
                let count = topology.ports(node).len();
                let by_port = updated.entry((node, priority)).or_insert_with_key(|key| {
                    self.0.get(key).cloned().unwrap_or_else(|| vec![Thresholds::default(); count])
                });
                match &ports {
                    Some(ports) => ports.iter().for_each(|n| by_port[n as usize].update(&change)),
                    None => by_port.iter_mut().for_each(|port| port.update(&change)),
                }
            }
        }
        updated.retain(|key, by_port| self.0.get(key) != Some(by_port));
        let mut switches: Vec<SwitchPorts> = Vec::new();
        for (&(node, priority), by_port) in &updated {
            if switches.last().is_none_or(|(last, _)| *last != node) {
                switches.push((node, fabric.switch(node).ports.clone()));
            }
            retune(fabric, (node, priority), by_port, &mut switches.last_mut()?.1)?;
        }
        self.0.extend(updated);
        Some(switches)
    }

    /// The `--set` keys and values that give a scenario these thresholds.
    pub fn settings(&self, topology: &Topology) -> Vec<(String, String)> {
        // Each has a node or all, a port or all, and a priority. In that order, the keys of one
        // port make one override.
        let mut entries = Vec::new();
        for (&(node, priority), by_port) in &self.0 {
            if by_port.iter().any(|port| *port != by_port[0]) {
                let ports = by_port.iter().enumerate();
                entries.extend(ports.map(|(port, own)| (Some(node), Some(port), priority, *own)));
            } else {
                entries.push((Some(node), None, priority, by_port[0]));
            }
        }
        if let Some(&(_, _, priority, first)) = entries.first()
            && entries.len() == topology.switches().len()
            && entries.iter().all(|entry| (entry.1, entry.2, entry.3) == (None, priority, first))
        {
            entries = vec![(None, None, priority, first)];
        }
        entries.sort_by_key(|&(node, port, priority, _)| (node, port, priority));
        let settings = entries.into_iter().flat_map(|(node, port, priority, thresholds)| {
            let node = node.map_or("*", |node| topology.name(node));
            let port = port.map_or(String::new(), |port| format!("{port}:"));
            let in_full = move |key| format!("{node}:{port}switch.queues.{priority}.{key}");
            thresholds.settings().map(move |(key, value)| (in_full(key), value))
        });
        settings.collect()
    }
}

/// The switches among `nodes`. `None` if there is none, or if a node lacks one of `ports`.
fn switches(topology: &Topology, nodes: &str, ports: Option<&Numbers>) -> Option<Vec<NodeId>> {
    let mut nodes = match (nodes, ports) {
        ("*", None) => topology.switches().collect(),
        _ => topology.select(&nodes.into()).ok()?,
    };
    if let Some(ports) = ports {
        let has_ports = |&node: &NodeId| (ports.max() as usize) < topology.ports(node).len();
        // Each port may become an override.
        (topology.port_count() <= limits::OVERRIDES && nodes.iter().all(has_ports)).then_some(())?;
    }
    nodes.retain(|&node| !topology.is_host(node));
    Some(nodes).filter(|nodes| !nodes.is_empty())
}
