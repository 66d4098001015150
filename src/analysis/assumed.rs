//! Which of a run's settings are values that no source confirms.

use serde_json::Value;

use crate::results::{Assumption, Totals};

use crate::scenario::profile::{self, Needs};

use crate::scenario::{Document, json, path};

/// A value counts while a setting still has it, and the run did what it bears on.
pub(crate) fn assumptions(document: &Document, totals: &Totals) -> Vec<Assumption> {
    let mut found = Vec::new();
    for (section, base) in [("switch", json(&document.switch)), ("nic", json(&document.nic))] {
        found.extend(of_section(section, section, &base, totals));
        for (index, entry) in document.overrides.iter().enumerate() {
            let patch = if section == "switch" { &entry.switch } else { &entry.nic };
            let patch = patch.as_ref().filter(|patch| patch.get("profile").is_some());
            if let Some(settings) =
                patch.and_then(|patch| profile::laid_over(section, &base, patch).ok())
            {
                let own = of_section(
                    section,
                    &format!("overrides[{index}].{section}"),
                    &settings,
                    totals,
                );
                found.extend(own.into_iter().filter(|each| each.profile != "default"));
            }
        }
    }
    found
}

fn of_section(section: &str, prefix: &str, settings: &Value, totals: &Totals) -> Vec<Assumption> {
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
    let unchanged = profile::laid_over(section, settings, &patch).unwrap_or_default();
    let assumed = entries.into_iter().filter_map(|(key, (name, entry))| {
        let count = entry.when.map_or(Some(1), |needs| match needs {
            Needs::Marks => totals.ecn_marks,
            Needs::Cnps => totals.cnps,
            Needs::Pauses => totals.pause_frames,
        });
        let value = path::get(settings, &key)
            .filter(|&value| count > Some(0) && Some(value) == path::get(&unchanged, &key))?;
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
