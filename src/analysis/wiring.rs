//! Compares the cabling of a topology with the intended one.

use indexmap::IndexMap;

use crate::results::Finding;
use crate::topology::{NodeId, PortId, Topology, canonical_interface};

/// The most findings that are listed.
const MAX_FINDINGS: usize = 64;

/// A cable's two ends in canonical form. Each is a node's name, and its interface if both topologies
/// name that node's interfaces.
type CableKey = [(String, String); 2];

/// Cables, each with its ends as the topology spells them, once for every parallel copy.
type Cables = IndexMap<CableKey, Vec<[String; 2]>>;

/// The cables of `own`, keyed so that they can be matched with those of `other`.
fn cables(own: &Topology, other: &Topology) -> Cables {
    let mut cables = Cables::new();
    let end = |node: NodeId, port: PortId| {
        let interface = own
            .interface(node, port)
            .filter(|_| other.id(own.name(node)).is_none_or(|same| other.names_ports(same)));
        (
            (own.name(node).to_lowercase(), interface.map(canonical_interface).unwrap_or_default()),
            own.name(node).to_owned() + &interface.map_or(String::new(), |name| format!(":{name}")),
        )
    };
    for (node, (number, port)) in own
        .nodes()
        .flat_map(|node| (0..).zip(own.ports(node)).map(move |port| (node, port)))
        .filter(|(node, (_, port))| port.peer > *node)
    {
        let mut ends = [end(node, number), end(port.peer, port.peer_port)];
        ends.sort();
        cables.entry(ends.clone().map(|end| end.0)).or_default().push(ends.map(|end| end.1));
    }
    cables
}

/// The cables that `own` has and `other` lacks.
fn difference(own: &Cables, other: &Cables) -> Vec<(CableKey, [String; 2])> {
    Vec::from_iter(own.iter().flat_map(|(cable, copies)| {
        copies
            .iter()
            .skip(other.get(cable).map_or(0, Vec::len))
            .map(|written| (cable.clone(), written.clone()))
    }))
}

/// An error for each cable that is misplaced, unplanned or missing.
pub(crate) fn miswired(actual: &Topology, intended: &Topology) -> Vec<Finding> {
    let found = cables(actual, intended);
    let wanted = cables(intended, actual);
    let unplanned = difference(&found, &wanted);
    let mut missing = difference(&wanted, &found);
    let mut findings = Vec::new();
    let total = unplanned.len().max(missing.len());
    for (cable, written) in unplanned.into_iter().take(MAX_FINDINGS) {
        // A missing cable that shares an end with this one is taken to be the intended one.
        let planned = (0..2).find_map(|side| {
            missing.iter().enumerate().find_map(|(index, (other, _))| {
                Some((side, index, other.iter().position(|end| *end == cable[side])?))
            })
        });
        let (side, rest) = match planned {
            Some((side, index, planned_side)) => (side, format!("and should lead to {}. Fix: move that end of the cable", missing.remove(index).1[1 - planned_side])),
            None => (0, "and the intended topology has no such link. Fix: remove the cable, or add it to the plan".into()),
        };
        findings.push(Finding::error(
            "miswired",
            written[side].clone(),
            format!("it leads to {}, {rest}", written[1 - side]),
        ));
    }
    let remaining = MAX_FINDINGS - findings.len();
    findings.extend(missing.into_iter().take(remaining).map(|(_, [from, to])| {
        Finding::error(
            "miswired",
            from,
            format!("it should lead to {to}, and there is no such link. Fix: connect them"),
        )
    }));
    if let Some(last) = findings.last_mut().filter(|_| total > MAX_FINDINGS) {
        last.message += &format!(". At least {} more are not listed", total - MAX_FINDINGS);
    }
    findings
}
