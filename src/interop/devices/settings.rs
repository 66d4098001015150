//! Imported devices as a file that a scenario can include.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{Device, Dialect, ImportAccount};
use crate::scenario::{Error, path, profile};

/// Whole settings: `patch` over the device that it names, or over the defaults.
pub(super) fn resolved(section: &str, patches: &[&Value]) -> Result<Value, Error> {
    let mut given = patches.iter().filter(|patch| !patch.is_null());
    given
        .try_fold(profile::device(section, Value::Null), |base, patch| {
            profile::laid_over(section, &base, patch)
        })
        .map_err(|error| error.under(section))
}

impl Device {
    /// Its ports by their settings. First come those that most ports with PFC have.
    pub(super) fn groups(&self) -> Vec<(&super::port::Settings, Vec<(usize, &str)>)> {
        let mut groups = IndexMap::<_, (_, Vec<_>)>::new();
        self.ports.iter().enumerate().for_each(|(place, (name, own))| {
            groups
                .entry((&own.patch, own.queue_of))
                .or_insert((own, Vec::new()))
                .1
                .push((place, name.as_str()))
        });
        let has_pfc = |patch: &Value| {
            patch["queues"].as_object().is_some_and(|queues| {
                queues.values().any(|queue| {
                    queue["pfc"]["enabled"] == true || queue["pfc"]["headroom"].is_number()
                })
            })
        };
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|(own, ports)| std::cmp::Reverse((has_pfc(&own.patch), ports.len())));
        groups
    }

    /// With its commonest port's.
    fn usual(&self) -> Result<Value, Error> {
        let mut patch = if self.whole.is_null() { json!({}) } else { self.whole.clone() };
        self.groups()
            .first()
            .map_or(Ok(()), |(own, _)| path::merge(&mut patch, &own.patch))
            .map(|()| patch)
    }
}

/// What takes whole settings from one to the other.
fn difference(from: &Value, to: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for (key, value) in to.as_object().into_iter().flatten() {
        // A new alpha takes away the limit beside it, unless that is given again.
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

/// Each device comes with the nodes that it stands for. One with none stands for all.
pub(crate) fn file(
    dialect: Dialect,
    devices: &[(Option<String>, Device)],
    ledger: &mut ImportAccount,
) -> Result<Value, Error> {
    let section = if dialect == Dialect::Nic { "nic" } else { "switch" };
    let mut file = json!({ "version": 1 });
    // Nodes that are alike share an override. Those of whole nodes come first.
    let mut overrides = IndexMap::<(Value, Value), Vec<&str>>::new();
    for (nodes, device) in devices {
        let usual = device.usual()?;
        let groups = device.groups();
        let base = resolved(section, &[&usual])?;
        let Some(nodes) = nodes else {
            if let [(_, own), _, ..] = &groups[..] {
                let others = Vec::from_iter(
                    groups[1..]
                        .iter()
                        .flat_map(|(_, ports)| ports)
                        .map(|(_, name)| (*name).to_owned()),
                );
                let others = crate::analysis::some_of(others.into_iter());
                ledger.assume(format!("that every port of every switch is like {}, as {} of this one's are; --on NODE keeps what differs on {others}", own[0].1, own.len()));
            }
            file[section] = usual;
            continue;
        };
        overrides.entry((Value::Null, usual)).or_default().push(nodes);
        for (own, ports) in groups.iter().skip(1) {
            let patch = difference(&base, &resolved(section, &[&device.whole, &own.patch])?);
            if !patch.is_empty() {
                overrides
                    .entry((
                        ports.iter().map(|&(place, name)| (name, place)).collect(),
                        patch.into(),
                    ))
                    .or_default()
                    .push(nodes);
                ledger.assume("that where a topology does not name a node's ports, they are numbered in the order of the device's");
            }
        }
    }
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
    let mut traffics = devices.iter().filter(|(_, device)| !device.traffic.is_null());
    if let Some((first, device)) = traffics.next() {
        if let Some((other, _)) = traffics.find(|(_, other)| other.traffic != device.traffic) {
            let [first, other] = [first, other].map(|name| name.as_deref().unwrap_or_default());
            return Err(Error::new(
                "",
                format!(
                    "{first} and {other} mark their traffic differently, and a workload has one marking"
                ),
                "mend the one that is wrong, or leave their NCCL variables out and give each workload its `dscp`",
            ));
        }
        file["traffic"] = device.traffic.clone();
    }
    Ok(file)
}
