//! How two sets of whole settings differ in what a device would do.

use indexmap::IndexMap;
use serde_json::Value;

use crate::interop::devices::Dialect;
use crate::interop::devices::port::marking_map;
use crate::scenario::qos::PriorityMap;
use crate::scenario::values::Space;
use crate::scenario::{decode, path};

/// These describe the hardware or the model, and no configuration sets them.
const FACTS: [&str; 22] = [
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
    "rpg_byte_reset_unit",
    "paper",
    "receive.rate",
    "repace",
    "signal",
];

/// Each setting that has any effect, spelt in one way.
#[derive(Debug)]
pub(super) struct Leaves(IndexMap<String, String>);

impl Leaves {
    pub fn new(settings: &Value) -> Self {
        let mut leaves = Self(IndexMap::new());
        leaves.add("", settings, settings["buffer"]["cell"].as_u64().unwrap_or(1));
        leaves
    }

    fn add(&mut self, prefix: &str, settings: &Value, cell: u64) {
        for (name, value) in settings.as_object().into_iter().flatten() {
            let key = format!("{prefix}{name}");
            let is_idle = match name.as_str() {
                _ if settings["enabled"] == false => name != "enabled",
                "dscp_map" => settings["trust"] != "dscp",
                "pcp_map" => settings["trust"] != "pcp",
                "default_priority" => settings["trust"] == "dscp",
                "weight" => settings["strict"] == true,
                "alpha" => !settings["xoff"].is_null() || !settings["limit"].is_null(),
                "wred" => settings["pfc"]["enabled"] == true,
                _ => false,
            };
            let text = value.as_str().map_or(value.to_string(), String::from);
            let text = match value {
                _ if is_idle || FACTS.contains(&name.as_str()) || FACTS.contains(&key.as_str()) => {
                    continue;
                }
                Value::Object(_) if name.ends_with("_map") => {
                    let map = decode::<PriorityMap<63>>(value).unwrap_or_default();
                    let usual = if name == "dscp_map" { 8 } else { 1 };
                    marking_map(&Vec::from_iter((0..8 * usual).map(|marking| {
                        map.get(marking).map_or(marking / usual, u32::from) as usize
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

/// `own` with what differs between `from` and `to`, and the keys that it kept because it did not have `from`'s.
pub(super) fn carry(from: &Value, to: &Value, own: &Value) -> (Value, Vec<String>) {
    let [before, after, now] = [from, to, own].map(Leaves::new);
    let mut carried = own.clone();
    let mut left = Vec::new();
    for (key, value) in after.0.iter().filter(|(key, value)| before.0.get(*key) != Some(value)) {
        let slot = carried.pointer_mut(&format!("/{}", key.replace('.', "/")));
        match slot.zip(path::get(to, key)).filter(|_| now.0.get(key) == before.0.get(key)) {
            Some((slot, wanted)) => *slot = wanted.clone(),
            None if now.0.get(key).is_some_and(|own| own != value) => left.push(key.clone()),
            None => {}
        }
    }
    (carried, left)
}

/// The ports on which a key did not reach its value, by the key, that value and the one that it has.
#[derive(Debug, Default)]
pub(super) struct Shortfalls(IndexMap<[String; 3], Vec<String>>);

impl Shortfalls {
    pub fn add(&mut self, port: &str, wanted: &Leaves, reached: &Leaves) {
        for (key, value, found) in wanted.0.iter().filter_map(|(key, value)| {
            Some((key, value, reached.0.get(key).filter(|found| *found != value)?))
        }) {
            self.0.entry([key, value, found].map(String::clone)).or_default().push(port.into());
        }
    }

    pub fn notes(self, dialect: Dialect, ports: usize) -> impl Iterator<Item = String> {
        self.0.into_iter().map(move |([key, wanted, found], own)| {
            let place = if own.len() < ports {
                format!(" on {}", crate::analysis::some_of(own.into_iter()))
            } else {
                String::new()
            };
            match wanted.as_str() {
                "auto" => format!("{key} is auto{place}, and is written as {found}"),
                _ => format!(
                    "{dialect} cannot express {key} = {wanted}{place}; the device will have {found}"
                ),
            }
        })
    }
}
