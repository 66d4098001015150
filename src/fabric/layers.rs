//! Which overrides reach each node and port, and the settings that they add up to.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::wire::{Framing, PFC_FRAME};
use crate::scenario::nic::Nic;
use crate::scenario::qos::Pause;
use crate::scenario::switch::Switch;
use crate::scenario::{Document, Error, Override, decode, json, limits, path, profile};
use crate::topology::{NodeId, PortId, Topology, canonical_interface};
use crate::units::Time;

/// The settings of a node or a port.
#[derive(Debug)]
pub(crate) struct LayeredSettings {
    /// The index in `Layers::settings`. Nodes and ports with the same id have the same settings.
    pub id: usize,
    device: DeviceSettings,
    /// For each key that an override set, the last override that did, as a tree like the settings.
    origins: Value,
}

#[derive(Debug)]
enum DeviceSettings {
    Switch(Box<Switch>),
    Nic(Box<Nic>),
}

impl LayeredSettings {
    pub fn switch(&self) -> &Switch {
        let DeviceSettings::Switch(switch) = &self.device else { unreachable!("asked of a host") };
        switch
    }

    pub fn nic(&self) -> &Nic {
        let DeviceSettings::Nic(nic) = &self.device else { unreachable!("asked of a switch") };
        nic
    }

    pub fn latency(&self) -> Time {
        match &self.device {
            DeviceSettings::Switch(switch) => switch.latency.0,
            DeviceSettings::Nic(nic) => nic.latency.0,
        }
    }

    pub fn mtu(&self) -> u32 {
        match &self.device {
            DeviceSettings::Switch(switch) => switch.mtu.0 as u32,
            DeviceSettings::Nic(nic) => nic.mtu.0 as u32,
        }
    }

    pub fn pause(&self) -> &Pause {
        match &self.device {
            DeviceSettings::Switch(switch) => &switch.pause,
            DeviceSettings::Nic(nic) => &nic.pause,
        }
    }

    /// Completes the key of an error in these settings with the place that the value came from:
    /// the override that set it or a sibling key, or else the scenario's own section.
    pub fn locate_error(&self, error: Error) -> Error {
        let parent = error.key().rsplit_once('.').map_or("", |(parent, _)| parent);
        let sibling = || {
            path::get(&self.origins, parent)?.as_object()?.values().filter_map(Value::as_u64).max()
        };
        match self.origin(error.key()).or_else(sibling) {
            Some(index) => error.under(format!("overrides[{index}].{}", self.section())),
            None => error.under(self.section()),
        }
    }

    /// The last override that set a key.
    pub fn origin(&self, key: &str) -> Option<u64> {
        path::get(&self.origins, key)?.as_u64()
    }

    pub fn json(&self) -> Value {
        match &self.device {
            DeviceSettings::Switch(switch) => json(switch),
            DeviceSettings::Nic(nic) => json(nic),
        }
    }

    pub fn section(&self) -> &'static str {
        match self.device {
            DeviceSettings::Switch(_) => "switch",
            DeviceSettings::Nic(_) => "nic",
        }
    }

    /// These settings with the `patch` of override number `index` laid over them.
    fn patched(&self, id: usize, patch: &Value, index: usize) -> Result<Self, Error> {
        let merged = profile::laid_over(self.section(), &self.json(), patch)?;
        let device = match self.device {
            DeviceSettings::Switch(_) => DeviceSettings::Switch(decode(&merged)?),
            DeviceSettings::Nic(_) => DeviceSettings::Nic(decode(&merged)?),
        };
        let mut origins = self.origins.clone();
        path::merge(&mut origins, &origins_of(&profile::expand(self.section(), patch)?, index))?;
        Ok(Self { id, device, origins })
    }
}

/// `patch` with `index` in place of each value.
fn origins_of(patch: &Value, index: usize) -> Value {
    match patch {
        Value::Object(map) => {
            map.iter().map(|(key, value)| (key, origins_of(value, index))).collect()
        }
        _ => index.into(),
    }
}

/// Each combination of overrides as one `Settings`, and which of those each node and port has.
#[derive(Debug)]
pub(super) struct Layers {
    settings: Vec<LayeredSettings>,
    /// Indices into `settings`, by node and by port.
    nodes: Vec<usize>,
    ports: Vec<Vec<usize>>,
    /// How many ports the overrides have matched so far. It is limited, since it sets their cost.
    ports_matched: usize,
}

impl Layers {
    /// Applies the overrides in order. Overrides of links change `topology`.
    pub fn apply(document: &Document, topology: &mut Topology) -> Result<Self, Error> {
        let devices = [
            DeviceSettings::Nic(document.nic.clone().into()),
            DeviceSettings::Switch(document.switch.clone().into()),
        ];
        let base = |(id, device)| LayeredSettings { id, device, origins: Value::Null };
        let nodes: Vec<usize> =
            topology.nodes().map(|node| usize::from(!topology.is_host(node))).collect();
        let mut layers = Self {
            settings: devices.into_iter().enumerate().map(base).collect(),
            ports: topology
                .nodes()
                .zip(&nodes)
                .map(|(n, &id)| vec![id; topology.ports(n).len()])
                .collect(),
            nodes,
            ports_matched: 0,
        };
        for (index, entry) in document.overrides.iter().enumerate() {
            let applied = layers.apply_one(index, entry, topology);
            applied.map_err(|error| error.under(format!("overrides[{index}]")))?;
        }
        Ok(layers)
    }

    /// The smallest frame that any NIC sends, or PFC.
    pub fn smallest_frame(&self) -> u32 {
        let nics = self.settings.iter().filter_map(|each| {
            if let DeviceSettings::Nic(nic) = &each.device { Some(nic) } else { None }
        });
        nics.map(|nic| Framing::of(nic).smallest()).fold(PFC_FRAME, u32::min)
    }

    /// The settings that at least one port has.
    pub fn in_use(&self) -> impl Iterator<Item = &LayeredSettings> {
        let mut used = vec![false; self.settings.len()];
        self.ports.iter().flatten().for_each(|&id| used[id] = true);
        self.settings.iter().filter(move |settings| used[settings.id])
    }

    pub fn of_node(&self, node: NodeId) -> &LayeredSettings {
        &self.settings[self.nodes[node as usize]]
    }

    pub fn of_port(&self, node: NodeId, port: PortId) -> &LayeredSettings {
        &self.settings[self.ports[node as usize][usize::from(port)]]
    }

    fn apply_one(
        &mut self,
        index: usize,
        entry: &Override,
        topology: &mut Topology,
    ) -> Result<(), Error> {
        let nodes = topology.select(&entry.on).map_err(|error| error.under("on"))?;
        check_has_effect(entry, &nodes, topology)?;
        let mut ports = topology.select_ports(
            &nodes,
            entry.ports.as_ref(),
            entry.facing.as_ref(),
            &mut self.ports_matched,
        )?;
        if let Some(interfaces) = &entry.interfaces {
            let names = HashSet::<String>::from_iter(
                interfaces.keys().map(|name| canonical_interface(name)),
            );
            let numbers = HashSet::<u32>::from_iter(interfaces.values().copied());
            ports.retain(|&(node, port)| match topology.names_ports(node) {
                true => topology
                    .interface(node, port)
                    .is_some_and(|name| names.contains(&canonical_interface(name))),
                false => numbers.contains(&port.into()),
            });
        }
        if let Some(link) = &entry.link {
            for &(node, port) in &ports {
                let wiring = link.over(topology.port(node, port).wiring);
                topology.rewire(node, port, wiring.map_err(|error| error.under("link"))?);
            }
        }
        let mut derived = HashMap::new();
        let mut derive = |node: NodeId, id: &mut usize| -> Result<(), Error> {
            let patch = if topology.is_host(node) { &entry.nic } else { &entry.switch };
            let Some(patch) = patch else { return Ok(()) };
            if !derived.contains_key(id) {
                let base = &self.settings[*id];
                let next = self.settings.len();
                if next > limits::DISTINCT_SETTINGS {
                    let limit = limits::DISTINCT_SETTINGS;
                    let cause =
                        format!("the overrides make over the limit of {limit} combinations");
                    return Err(Error::new("", cause, "give ports that are alike one override"));
                }
                let settings =
                    base.patched(next, patch, index).map_err(|e| e.under(base.section()))?;
                self.settings.push(settings);
                derived.insert(*id, next);
            }
            *id = derived[id];
            Ok(())
        };
        for &(node, port) in &ports {
            derive(node, &mut self.ports[node as usize][usize::from(port)])?;
        }
        if !entry.is_of_ports() {
            nodes.iter().try_for_each(|&node| derive(node, &mut self.nodes[node as usize]))?;
        }
        Ok(())
    }
}

/// Refuses an override, or a part of one, that could not change anything.
fn check_has_effect(entry: &Override, nodes: &[NodeId], topology: &Topology) -> Result<(), Error> {
    if entry.switch.is_none() && entry.nic.is_none() && entry.link.is_none() {
        return Err(Error::new(
            "",
            "the override changes nothing",
            "add `switch`, `nic` or `link`",
        ));
    }
    let hosts = nodes.iter().filter(|&&node| topology.is_host(node)).count();
    if entry.switch.is_some() && hosts == nodes.len() {
        return Err(Error::new(
            "switch",
            format!("{} names no switch", entry.on),
            "hosts take `nic`",
        ));
    }
    if entry.nic.is_some() && hosts == 0 {
        return Err(Error::new(
            "nic",
            format!("{} names no host", entry.on),
            "switches take `switch`",
        ));
    }
    if entry.is_of_ports()
        && let Some(key) = ["buffer", "profile", "reduction"]
            .iter()
            .find(|key| entry.switch.as_ref().is_some_and(|patch| patch.get(key).is_some()))
    {
        let remedy = "move it to an override without `ports`, `facing` or `interfaces`";
        return Err(Error::new(format!("switch.{key}"), "belongs to the whole switch", remedy));
    }
    Ok(())
}
