//! Where the cables of one topology are not those of another.

use indexmap::IndexMap;

use crate::results::Finding;
use crate::topology::{NodeId, PortId, Topology, canonical_interface};

const LISTED: usize = 64;

/// Each end is a node's name, and its interface if both topologies name those of that node.
type Cable = [(String, String); 2];

/// Each with how it is written, once for each time that it is there.
fn cables(own: &Topology, other: &Topology) -> IndexMap<Cable, Vec<[String; 2]>> {
    let mut cables = IndexMap::<_, Vec<_>>::new();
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

pub(crate) fn miswired(actual: &Topology, intended: &Topology) -> Vec<Finding> {
    let found = cables(actual, intended);
    let wanted = cables(intended, actual);
    let beyond = |own: &IndexMap<Cable, Vec<[String; 2]>>,
                  other: &IndexMap<Cable, Vec<[String; 2]>>| {
        Vec::from_iter(own.iter().flat_map(|(cable, copies)| {
            copies
                .iter()
                .skip(other.get(cable).map_or(0, Vec::len))
                .map(|written| (cable.clone(), written.clone()))
        }))
    };
    let stray = beyond(&found, &wanted);
    let mut missing = beyond(&wanted, &found);
    let mut findings = Vec::new();
    let all = stray.len().max(missing.len());
    for (cable, written) in stray.into_iter().take(LISTED) {
        // The cable that it was meant to be shares an end with it.
        let meant = (0..2).find_map(|side| {
            missing.iter().enumerate().find_map(|(place, (other, _))| {
                Some((side, place, other.iter().position(|end| *end == cable[side])?))
            })
        });
        let (side, rest) = match meant {
            Some((side, place, its_side)) => (side, format!("and should lead to {}. Fix: move that end of the cable", missing.remove(place).1[1 - its_side])),
            None => (0, "and the intended topology has no such link. Fix: remove the cable, or add it to the plan".into()),
        };
        findings.push(Finding::error(
            "miswired",
            written[side].clone(),
            format!("it leads to {}, {rest}", written[1 - side]),
        ));
    }
    let room = LISTED - findings.len();
    findings.extend(missing.into_iter().take(room).map(|(_, [from, to])| {
        Finding::error(
            "miswired",
            from,
            format!("it should lead to {to}, and there is no such link. Fix: connect them"),
        )
    }));
    if let Some(last) = findings.last_mut().filter(|_| all > LISTED) {
        last.message += &format!(". At least {} more are not listed", all - LISTED);
    }
    findings
}
