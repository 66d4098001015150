//! Builds `provenance.json`, which says how a folder's outcome was made.

use std::path::Path;

use serde_json::Value;

use crate::Scenario;
use crate::analysis::assumptions;
use crate::results::provenance::{Provenance, ResolvedScenario};
use crate::results::{FORMAT, Totals};
use crate::scenario::json;

/// A checksum of this program's source, which `build.rs` makes.
pub(super) const BUILD: &str = env!("ROCELAB_BUILD");

/// The most items that are kept of any list in a scenario.
const MAX_LIST_ITEMS: usize = 200;

/// A provenance without the outcome's name and row counts, which `commit_outcome` fills in.
///
/// A run's `totals` tell which assumed values mattered. Without them, all that could are listed.
pub(crate) fn new(
    command: String,
    scenarios: &[(&Path, &Scenario)],
    seeds: Vec<u64>,
    totals: Option<&Totals>,
) -> Provenance {
    let congested =
        Totals { ecn_marks: Some(1), cnps: Some(1), pause_frames: Some(1), ..Totals::default() };
    let mut assumed = Vec::new();
    for (_, scenario) in scenarios {
        for assumption in assumptions(&scenario.document, totals.unwrap_or(&congested)) {
            if !assumed.contains(&assumption) {
                assumed.push(assumption);
            }
        }
    }
    let resolved = |(path, scenario): &(&Path, &Scenario)| ResolvedScenario {
        name: path.display().to_string(),
        settings: truncate_lists(json(&scenario.document)),
    };
    Provenance {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        command,
        outcome: String::new(),
        rows: Default::default(),
        seeds,
        assumed,
        scenarios: scenarios.iter().map(resolved).collect(),
    }
}

/// How the build `found` differs from `expected`, in words. Release 1 stored no build.
pub(super) fn other_build(found: Option<&str>, expected: Option<&str>) -> String {
    let [found, expected] = [found, expected]
        .map(|build| build.map_or("release 1".into(), |build| format!("build {build}")));
    format!("another build of rocelab made it: {found}, and not {expected}")
}

/// Whether a list of a provenance's scenario has been cut short.
pub(super) fn is_truncated(items: &[Value]) -> bool {
    items.len() > MAX_LIST_ITEMS
}

fn truncate_lists(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let rest = (items.len() > MAX_LIST_ITEMS)
                .then(|| format!("and {} more", items.len() - MAX_LIST_ITEMS).into());
            items.into_iter().take(MAX_LIST_ITEMS).map(truncate_lists).chain(rest).collect()
        }
        Value::Object(keys) => {
            keys.into_iter().map(|(key, child)| (key, truncate_lists(child))).collect()
        }
        other => other,
    }
}
