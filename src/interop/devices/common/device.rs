//! What a reader makes of one device.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::port::PortSettings;
use crate::scenario::routing::Routing;
use crate::scenario::{Error, decode, path, profile};

/// How far a port is in use. Only those of a device's ports that are furthest vote on its settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PortUse {
    Shut,
    /// Up, but with nothing that would bring it traffic, such as an address or a VLAN.
    Idle,
    InUse,
}

/// A switch's or a host's configuration, as patches to a scenario's settings.
#[derive(Debug, Default)]
pub(crate) struct ImportedDevice {
    /// The part of `switch` that belongs to no one port, or all of `nic`.
    pub global: Value,
    /// By name, in the order of their numbers.
    pub ports: IndexMap<String, PortSettings>,
    /// By name. A port that is not here is in use.
    pub port_use: IndexMap<String, PortUse>,
    /// Keys of the scenario's `routing`, or null if the configuration says nothing of them.
    pub routing: Value,
    /// For a host, the keys that its workloads have unless they give their own.
    pub traffic: Value,
    /// For Junos, the lossless partition's percentage of the buffer.
    pub lossless_percent: Option<u8>,
}

/// Ports that have the same settings, each with its index in the device and its name.
pub(crate) type PortGroup<'a> = (&'a PortSettings, Vec<(usize, &'a str)>);

impl ImportedDevice {
    /// Tells by a port's name whether it votes on the device's commonest settings.
    pub fn voters(&self) -> impl Fn(&str) -> bool {
        let use_of = |name: &str| self.port_use.get(name).copied().unwrap_or(PortUse::InUse);
        let furthest = self.ports.keys().map(|name| use_of(name)).max();
        move |name| Some(use_of(name)) == furthest
    }

    /// Groups the ports by their settings. Groups with voters come first, of them those with PFC,
    /// and then those with more voters.
    pub fn port_groups(&self) -> Vec<PortGroup<'_>> {
        let mut groups = IndexMap::<_, PortGroup>::new();
        for (index, (name, settings)) in self.ports.iter().enumerate() {
            let key = (&settings.patch, settings.queue_of);
            groups.entry(key).or_insert((settings, Vec::new())).1.push((index, name));
        }
        let has_pfc = |patch: &Value| {
            patch["queues"].as_object().is_some_and(|queues| {
                queues.values().any(|queue| {
                    queue["pfc"]["enabled"] == true || queue["pfc"]["headroom"].is_number()
                })
            })
        };
        let mut groups = Vec::from_iter(groups.into_values());
        let votes = self.voters();
        groups.sort_by_cached_key(|(settings, ports)| {
            let voters = ports.iter().filter(|(_, name)| votes(name)).count();
            std::cmp::Reverse((voters > 0, has_pfc(&settings.patch), voters))
        });
        groups
    }

    /// The global patch, merged with that of the first group of ports.
    pub fn commonest_patch(&self) -> Result<Value, Error> {
        let mut patch = if self.global.is_null() { json!({}) } else { self.global.clone() };
        if let Some((settings, _)) = self.port_groups().first() {
            path::merge(&mut patch, &settings.patch)?;
        }
        Ok(patch)
    }

    /// The device's load balancing, with the defaults for what it does not state.
    pub fn resolve_routing(&self) -> Result<Routing, Error> {
        if self.routing.is_null() { Ok(Routing::default()) } else { decode(&self.routing) }
    }

    /// The full `switch` settings of one of the device's ports.
    pub fn resolve_port(&self, port: &PortSettings) -> Result<Value, Error> {
        resolve_settings("switch", &[&self.global, &port.patch])
    }
}

/// The full settings of `section`: `patches` laid over the profile that they name, or the defaults.
pub(crate) fn resolve_settings(section: &str, patches: &[&Value]) -> Result<Value, Error> {
    let mut given = patches.iter().filter(|patch| !patch.is_null());
    given
        .try_fold(profile::device(section, Value::Null), |base, patch| {
            profile::laid_over(section, &base, patch)
        })
        .map_err(|error| error.under(section))
}
