//! The prefixes, such as `leaf*:switch`, under which a knob's key reaches one tier or all NICs.

use crate::topology::{NodeId, Topology};
use crate::{Error, Scenario};

/// The prefix for the switches of one tier, or `None` if the fabric lacks that tier.
pub(super) fn tier_prefix(
    scenario: &Scenario,
    topology: &Topology,
    tiers: &[Vec<NodeId>],
    tier: usize,
) -> Option<String> {
    // The other tiers get all their knobs in overrides, so `switch` affects only the first.
    if tier == 0 && scenario.document.overrides.is_empty() {
        return Some("switch".into());
    }
    Some(format!("{}:switch", selector(topology, tiers.get(tier)?)))
}

/// For each scenario, where a setting of all NICs must go so that no override hides it.
pub(super) fn nic_prefixes(scenarios: &[Scenario]) -> Result<Vec<Option<String>>, Error> {
    let prefix = |scenario: &Scenario| {
        if scenario.document.overrides.iter().all(|entry| entry.nic.is_none()) {
            return Ok(Some("nic".into()));
        }
        let topology = Topology::build(&scenario.document.topology)?;
        Ok(Some(format!("{}:nic", selector(&topology, &Vec::from_iter(topology.hosts())))))
    };
    scenarios.iter().map(prefix).collect()
}

/// The switches by their distance from the nearest host.
pub(super) fn tiers(topology: &Topology) -> Vec<Vec<NodeId>> {
    let mut placed = Vec::from_iter(topology.nodes().map(|node| topology.is_host(node)));
    let next = |below: &Vec<NodeId>| {
        let peers = below.iter().flat_map(|&node| topology.ports(node)).map(|port| port.peer);
        let mut tier: Vec<NodeId> =
            peers.filter(|&peer| !std::mem::replace(&mut placed[peer as usize], true)).collect();
        tier.sort_unstable();
        (!tier.is_empty()).then_some(tier)
    };
    std::iter::successors(Some(topology.hosts().collect()), next).skip(1).collect()
}

/// A selector for `nodes`: a pattern such as `leaf*` if that names just these, or else a list.
fn selector(topology: &Topology, nodes: &[NodeId]) -> String {
    let pattern =
        format!("{}*", topology.name(nodes[0]).trim_end_matches(|c: char| c.is_ascii_digit()));
    let selected = crate::scenario::decode(&pattern.as_str().into())
        .and_then(|selector| topology.select(&selector));
    if selected.is_ok_and(|selected| selected == nodes) {
        pattern
    } else {
        Vec::from_iter(nodes.iter().map(|&node| topology.name(node))).join(",")
    }
}
