//! How two sets of full settings differ in what a device would do.

use indexmap::IndexMap;
use serde_json::Value;

use super::group::SettingChange;
use crate::analysis::list_first_few;
use crate::interop::devices::common::{Dialect, priority_map};
use crate::scenario::qos::PriorityMap;
use crate::scenario::values::Space;
use crate::scenario::{decode, path};

/// Keys that describe the hardware or the model, which no configuration sets.
const HARDWARE_KEYS: [&str; 24] = [
    "guaranteed",
    "profile",
    "latency",
    "loss",
    "slice",
    "pause.response",
    "buffer.size",
    "buffer.cell",
    "buffer.cell_overhead",
    "buffer.slices",
    "mark_at",
    "headroom_rule",
    "wire",
    "ack_every",
    "message_rate",
    "qp_message_rate",
    "cnp_delay",
    "cnp_scope",
    "rate_scope",
    "rpg_byte_reset_unit",
    "paper",
    "receive.rate",
    "repace",
    "signal",
];

/// Each setting that has any effect, by its dotted key, with its value spelt in one way.
#[derive(Debug)]
pub(super) struct EffectiveSettings(IndexMap<String, String>);

impl EffectiveSettings {
    pub fn new(settings: &Value) -> Self {
        let mut effective = Self(IndexMap::new());
        effective.add("", settings, settings["buffer"]["cell"].as_u64().unwrap_or(1));
        effective
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The keys that `other` has with another value, each with this value and that one.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = [&'a String; 3]> {
        self.0.iter().filter_map(|(key, value)| {
            Some([key, value, other.0.get(key).filter(|found| *found != value)?])
        })
    }

    fn add(&mut self, prefix: &str, settings: &Value, cell: u64) {
        for (name, value) in settings.as_object().into_iter().flatten() {
            let key = format!("{prefix}{name}");
            let has_no_effect = match name.as_str() {
                _ if settings["enabled"] == false => name != "enabled",
                "dscp_map" => settings["trust"] != "dscp",
                "pcp_map" => settings["trust"] != "pcp",
                "default_priority" => settings["trust"] == "dscp",
                "weight" => settings["strict"] == true,
                "alpha" => !settings["xoff"].is_null() || !settings["limit"].is_null(),
                _ => false,
            };
            let text = value.as_str().map_or(value.to_string(), String::from);
            let text = match value {
                _ if has_no_effect
                    || HARDWARE_KEYS.contains(&name.as_str())
                    || HARDWARE_KEYS.contains(&key.as_str()) =>
                {
                    continue;
                }
                Value::Object(_) if name.ends_with("_map") => {
                    let map = decode::<PriorityMap<63>>(value).unwrap_or_default();
                    let per_priority = if name == "dscp_map" { 8 } else { 1 };
                    priority_map(&Vec::from_iter((0..8 * per_priority).map(|code_point| {
                        map.get(code_point).map_or(code_point / per_priority, u32::from) as usize
                    })))
                    .to_string()
                }
                Value::Object(_) => {
                    self.add(&format!("{key}."), value, cell);
                    continue;
                }
                _ if text.ends_with("cells") => text
                    .parse::<Space>()
                    .map_or(text.clone(), |space| Space::bytes(space.in_bytes(cell)).to_string()),
                _ => text,
            };
            self.0.insert(key, text);
        }
    }
}

/// The settings that have another effect in `new` than in `old`. Each code point of a map is one.
pub(super) fn setting_changes(old: &Value, new: &Value) -> Vec<SettingChange> {
    let [before, after] = [old, new].map(EffectiveSettings::new);
    let mut changes = Vec::new();
    for (key, value) in after.0.iter().filter(|(key, value)| before.0.get(*key) != Some(value)) {
        let per_priority = match key.as_str() {
            "dscp_map" => 8,
            "pcp_map" => 1,
            _ => {
                let [before, after] = [before.get(key).unwrap_or("null"), value]
                    .map(|text| if text == "null" { "none" } else { text }.into());
                changes.push(SettingChange { key: key.clone(), before, after });
                continue;
            }
        };
        let maps = [old, new].map(|each| decode::<PriorityMap<63>>(&each[key]).unwrap_or_default());
        for point in 0..8 * per_priority {
            let [before, after] =
                maps.each_ref().map(|map| map.get(point).map_or(point / per_priority, u32::from));
            let [before, after] = [before, after].map(|priority| format!("priority {priority}"));
            let key = format!("{key}.{point}");
            changes.extend((before != after).then_some(SettingChange { key, before, after }));
        }
    }
    changes.retain(|change| change.before != change.after);
    changes
}

/// The keys that differ between two sets of full settings, and that no configuration sets.
pub(crate) fn hardware_changes(old: &Value, new: &Value) -> Vec<String> {
    fn add(prefix: &str, old: &Value, new: &Value, keys: &mut Vec<String>) {
        for (name, value) in new.as_object().into_iter().flatten() {
            let key = format!("{prefix}{name}");
            if !HARDWARE_KEYS.contains(&name.as_str()) && !HARDWARE_KEYS.contains(&key.as_str()) {
                add(&format!("{key}."), &old[name], value, keys);
            } else if old[name] != *value {
                keys.push(key);
            }
        }
    }
    let mut keys = Vec::new();
    add("", old, new, &mut keys);
    keys
}

/// Applies to `base` what differs between `from` and `to`. Also returns the keys that were kept
/// because `base` did not have `from`'s value.
pub(super) fn apply_difference(from: &Value, to: &Value, base: &Value) -> (Value, Vec<String>) {
    let [before, after, present] = [from, to, base].map(EffectiveSettings::new);
    let mut applied = base.clone();
    let mut kept = Vec::new();
    for (key, value) in after.0.iter().filter(|(key, value)| before.0.get(*key) != Some(value)) {
        let slot = applied.pointer_mut(&format!("/{}", key.replace('.', "/")));
        match slot.zip(path::get(to, key)).filter(|_| present.0.get(key) == before.0.get(key)) {
            Some((slot, wanted)) => *slot = wanted.clone(),
            None if present.0.get(key).is_some_and(|present| present != value) => {
                kept.push(key.clone())
            }
            None => {}
        }
    }
    (applied, kept)
}

/// The ports on which a key missed its target, by the key, the wanted value and the reached one.
#[derive(Debug, Clone, Default)]
pub(super) struct Shortfalls(IndexMap<[String; 3], Vec<String>>);

impl Shortfalls {
    pub fn add(&mut self, port: &str, wanted: &EffectiveSettings, reached: &EffectiveSettings) {
        for difference in wanted.differences(reached) {
            self.0.entry(difference.map(String::clone)).or_default().push(port.into());
        }
    }

    /// Keeps those that `keeps` takes, given the key and the wanted value.
    pub fn retain(&mut self, keeps: impl Fn(&str, &str) -> bool) {
        self.0.retain(|[key, wanted, _], _| keeps(key, wanted));
    }

    pub fn notes(self, dialect: Dialect, port_count: usize) -> impl Iterator<Item = String> {
        self.0.into_iter().map(move |([key, wanted, found], ports)| {
            let on_ports = if ports.len() < port_count {
                format!(" on {}", list_first_few(ports.into_iter()))
            } else {
                String::new()
            };
            match wanted.as_str() {
                "auto" => format!("{key} is auto{on_ports}, and is written as {found}"),
                "null" => format!("{key} is not set{on_ports}, and the device will have {found}"),
                _ if found == "null" => {
                    format!("{dialect} cannot express {key} = {wanted}{on_ports}; the device will have none, or its default")
                }
                _ => format!(
                    "{dialect} cannot express {key} = {wanted}{on_ports}; the device will have {found}"
                ),
            }
        })
    }
}
