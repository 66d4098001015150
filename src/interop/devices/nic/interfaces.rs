//! Finds where a file contradicts itself, since the model gives a host's NICs one setting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::commands::{Command, words};
use super::host::Host;
use crate::interop::devices::common::ImportAccount;

/// The interfaces whose settings contradict those of better candidates for the RoCE interface:
/// those with PFC, and then those that most others are like.
pub(super) fn left_out(commands: &[Command]) -> BTreeSet<&str> {
    let mut hosts = BTreeMap::<&str, Host>::new();
    for Command { text, interface, .. } in commands {
        if let Some(name) = interface {
            // An error is reported when the line is read for the host.
            _ = hosts.entry(name).or_default().read_line(&words(&text.to_lowercase()));
        }
    }
    let mut candidates = Vec::from_iter(hosts.into_iter().map(|(name, host)| {
        let has_pfc = host.lossless.is_some_and(|all| all.contains(&true));
        let mut settings = json!({ "device_tos": host.device_tos, "cm_tos": host.cm_tos });
        settings["nic"] = host.into_device(&mut ImportAccount::default()).global;
        (name, has_pfc, settings)
    }));
    let mut counts = HashMap::<Value, usize>::new();
    candidates.iter().for_each(|(.., settings)| *counts.entry(settings.clone()).or_default() += 1);
    candidates.sort_by_cached_key(|(_, has_pfc, settings)| {
        Reverse((*has_pfc, counts[settings], settings.to_string().len()))
    });
    let mut chosen = json!({});
    let mut left_out = BTreeSet::new();
    for (name, _, mut settings) in candidates {
        if contradicts(&chosen, &settings) {
            left_out.insert(name);
        } else {
            json_patch::merge(&mut settings, &chosen);
            settings
                .as_object_mut()
                .into_iter()
                .for_each(|keys| keys.retain(|_, each| !each.is_null()));
            chosen = settings;
        }
    }
    left_out
}

/// The first of a file's commands that gives a setting another value than an earlier one did.
pub(super) fn first_replacement<'a>(
    commands: impl Iterator<Item = &'a Command>,
) -> Option<&'a Command> {
    let mut host = Host::default();
    let mut before = Value::Null;
    for command in commands {
        if host.read_line(&words(&command.text.to_lowercase())).is_ok_and(|known| known.is_some()) {
            // `dcb` sets PFC a priority at a time, so turning one more on replaces nothing.
            let after = json!({ "nic": host.nic, "pfc": host.lossless, "device_tos": host.device_tos, "cm_tos": host.cm_tos });
            if command.text.contains("prio-pfc") {
                before["pfc"] = Value::Null;
            }
            if contradicts(&before, &after) {
                return Some(command);
            }
            before = after;
        }
    }
    None
}

/// Whether a key has one value in `a` and another in `b`.
fn contradicts(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => false,
        (Value::Object(keys), _) => keys.iter().any(|(key, value)| match key.as_str() {
            "dscp_map" => !b[key].is_null() && b[key] != *value,
            _ => contradicts(value, &b[key]),
        }),
        _ => a != b,
    }
}
