//! Finds the profile values that a run relied on, and that no source confirms.

use serde_json::Value;

use crate::fabric::Fabric;
use crate::results::{Assumption, Totals};
use crate::scenario::congestion::CongestionControl;
use crate::scenario::profile::{self, Entry, Needs};
use crate::scenario::{Document, json, path};

/// An assumed value is listed if some port still has it, and the run had the marks, CNPs, pauses
/// or resends that it affects.
pub(crate) fn assumptions(document: &Document, totals: &Totals) -> Vec<Assumption> {
    let occurred = |needs| match needs {
        Needs::Marks => totals.ecn_marks > Some(0),
        Needs::Cnps => totals.cnps > Some(0),
        Needs::Pauses => totals.pause_frames > Some(0),
        Needs::Resends => totals.retransmitted_packets > Some(0),
    };
    let in_force = assumed_in_force(document).into_iter();
    in_force.filter(|(_, entry)| entry.when.is_none_or(occurred)).map(|(each, _)| each).collect()
}

/// The assumed values that some port has, each with its entry in the profile.
pub(super) fn assumed_in_force(document: &Document) -> Vec<(Assumption, Entry)> {
    let mut found = Vec::new();
    for (section, base) in [("switch", json(&document.switch)), ("nic", json(&document.nic))] {
        found.extend(section_assumptions(section, section, &base));
        for (index, entry) in document.overrides.iter().enumerate() {
            let patch = if section == "switch" { &entry.switch } else { &entry.nic };
            let patch = patch.as_ref().filter(|patch| patch.get("profile").is_some());
            if let Some(settings) =
                patch.and_then(|patch| profile::laid_over(section, &base, patch).ok())
            {
                let of_override = section_assumptions(
                    section,
                    &format!("overrides[{index}].{section}"),
                    &settings,
                );
                found.extend(of_override.into_iter().filter(|(each, _)| each.profile != "default"));
            }
        }
    }
    if !found.is_empty()
        && document.overrides.iter().any(|entry| entry.switch.is_some() || entry.nic.is_some())
    {
        drop_overridden(document, &mut found);
    }
    found
}

/// Removes the values that overrides have replaced on every port.
fn drop_overridden(document: &Document, found: &mut Vec<(Assumption, Entry)>) {
    let Ok(fabric) = Fabric::resolve(document) else { return };
    let in_use = Vec::from_iter(fabric.settings().map(|each| (each.section(), each.json())));
    found.retain(|(assumption, _)| {
        let key = assumption.key.split_once("].").map_or(assumption.key.as_str(), |(_, key)| key);
        in_use.iter().any(|(section, settings)| {
            let key = key.strip_prefix(section).and_then(|key| key.strip_prefix('.'));
            key.and_then(|key| value_in_force(settings, key))
                .is_some_and(|value| spelt(value) == assumption.value)
        })
    });
}

/// The value of `key`, unless a fixed threshold has taken its place, or its feature is off or is
/// another algorithm's.
fn value_in_force<'a>(settings: &'a Value, key: &str) -> Option<&'a Value> {
    let is_displaced = key.rsplit_once('.').is_some_and(|(parent, name)| {
        path::get(settings, parent).is_some_and(|parent| {
            let is_fixed = !parent["xoff"].is_null() || !parent["limit"].is_null();
            name == "alpha" && is_fixed || name != "enabled" && parent["enabled"] == false
        })
    });
    let is_ignored = CongestionControl::of_settings(settings).is_some_and(|it| it.ignores(key));
    path::get(settings, key).filter(|_| !is_displaced && !is_ignored)
}

pub(super) fn spelt(value: &Value) -> String {
    value.to_string().replace('"', "")
}

/// The assumptions in the `settings` of a `switch` or `nic` section, with `prefix` before each key.
fn section_assumptions(section: &str, prefix: &str, settings: &Value) -> Vec<(Assumption, Entry)> {
    let named = profile::named(section, settings).ok().flatten();
    let mut entries = indexmap::IndexMap::new();
    for name in ["default"].into_iter().chain(named.as_deref()) {
        entries.extend(
            profile::entries(section, name).into_iter().map(|(key, entry)| (key, (name, entry))),
        );
    }
    let mut patch = Value::Null;
    for (key, (_, entry)) in &entries {
        path::set(&mut patch, key, entry.value.clone()).expect("a built-in key");
    }
    let profile_values = profile::laid_over(section, settings, &patch).unwrap_or_default();
    let assumed = entries.into_iter().filter_map(|(key, (name, entry))| {
        let value = value_in_force(settings, &key)
            .filter(|&value| Some(value) == path::get(&profile_values, &key))?;
        let assumption = Assumption {
            key: format!("{prefix}.{key}"),
            value: spelt(value),
            profile: name.into(),
            reason: entry.assumed.clone()?,
        };
        Some((assumption, entry))
    });
    assumed.collect()
}
