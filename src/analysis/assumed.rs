//! Finds the profile values that a run relied on, and that no source confirms.

use serde_json::Value;

use crate::results::{Assumption, Totals};
use crate::scenario::profile::{self, Needs};
use crate::scenario::{Document, json, path};

/// An assumed value is listed if the scenario leaves it unchanged, and the run had the marks, CNPs
/// or pauses that it affects.
pub(crate) fn assumptions(document: &Document, totals: &Totals) -> Vec<Assumption> {
    let mut found = Vec::new();
    for (section, base) in [("switch", json(&document.switch)), ("nic", json(&document.nic))] {
        found.extend(section_assumptions(section, section, &base, totals));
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
                    totals,
                );
                found.extend(of_override.into_iter().filter(|each| each.profile != "default"));
            }
        }
    }
    found
}

/// The assumptions in the `settings` of a `switch` or `nic` section, with `prefix` before each key.
fn section_assumptions(
    section: &str,
    prefix: &str,
    settings: &Value,
    totals: &Totals,
) -> Vec<Assumption> {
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
        let occurrences = entry.when.map_or(Some(1), |needs| match needs {
            Needs::Marks => totals.ecn_marks,
            Needs::Cnps => totals.cnps,
            Needs::Pauses => totals.pause_frames,
        });
        let value = path::get(settings, &key).filter(|&value| {
            occurrences > Some(0) && Some(value) == path::get(&profile_values, &key)
        })?;
        let value = value.to_string().replace('"', "");
        Some(Assumption {
            key: format!("{prefix}.{key}"),
            value,
            profile: name.into(),
            reason: entry.assumed?,
        })
    });
    assumed.collect()
}
