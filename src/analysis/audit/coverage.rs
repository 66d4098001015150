//! Finds switches that were left out when the others' configurations were imported.

use std::collections::HashSet;

use super::collector::FindingCollector;
use crate::results::Severity;
use crate::scenario::{Document, json, profile};
use crate::topology::Topology;

/// Every imported configuration has a `dscp_map`, which so marks the switches that have one.
pub(super) fn check(document: &Document, topology: &Topology, findings: &mut FindingCollector) {
    let imported = document
        .overrides
        .iter()
        .filter(|each| each.switch.as_ref().is_some_and(|keys| keys.get("dscp_map").is_some()));
    let configured = HashSet::<_>::from_iter(
        imported.flat_map(|each| topology.select(&each.on).unwrap_or_default()),
    );
    if !document.deployed || configured.is_empty() {
        return;
    }
    let base = json(&document.switch);
    if base["dscp_map"] != profile::device("switch", base["profile"].clone())["dscp_map"] {
        return;
    }
    for switch in topology.switches().filter(|switch| !configured.contains(switch)) {
        findings.add(
            Severity::Warning,
            "unconfigured_switch",
            topology.name(switch).into(),
            "other switches have their real configurations, and this one has rocelab's defaults, so the results say nothing of it".into(),
            "import its configuration too, and add that to `include`".into(),
        );
    }
}
