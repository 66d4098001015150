//! Nodes, their ports, and the links between them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::server::ServerInterconnect;
use crate::scenario::topology::Wiring;

/// A node's index. Hosts come first.
pub(crate) type NodeId = u32;
/// A port's number on its node.
pub(crate) type PortId = u16;

/// One end of a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Port {
    pub peer: NodeId,
    pub peer_port: PortId,
    pub wiring: Wiring,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Topology {
    pub(super) names: Vec<String>,
    /// Each node's index, by its name in lower case.
    pub(super) ids: HashMap<String, NodeId>,
    pub(super) ports: Vec<Vec<Port>>,
    /// The names of the ports that have one.
    pub(super) interfaces: BTreeMap<(NodeId, PortId), String>,
    pub(super) hosts: u32,
    pub inside: ServerInterconnect,
}

impl Topology {
    pub fn nodes(&self) -> std::ops::Range<NodeId> {
        0..self.names.len() as NodeId
    }

    pub fn hosts(&self) -> std::ops::Range<NodeId> {
        0..self.hosts
    }

    /// Every port, by node and then by number. The hosts' come first.
    pub fn all_ports(&self) -> impl Iterator<Item = (NodeId, PortId)> {
        self.nodes().flat_map(|id| (0..self.ports(id).len() as PortId).map(move |port| (id, port)))
    }

    pub fn switches(&self) -> std::ops::Range<NodeId> {
        self.hosts..self.names.len() as NodeId
    }

    pub fn is_host(&self, node: NodeId) -> bool {
        node < self.hosts
    }

    pub fn name(&self, node: NodeId) -> &str {
        &self.names[node as usize]
    }

    pub fn id(&self, name: &str) -> Option<NodeId> {
        self.ids.get(&name.to_ascii_lowercase()).copied()
    }

    pub fn ports(&self, node: NodeId) -> &[Port] {
        &self.ports[node as usize]
    }

    pub fn port(&self, node: NodeId, port: PortId) -> &Port {
        &self.ports[node as usize][usize::from(port)]
    }

    pub fn port_count(&self) -> usize {
        self.ports.iter().map(Vec::len).sum()
    }

    /// For each node, the links between it and the nearest host.
    pub fn tiers(&self) -> Vec<u8> {
        let mut tiers =
            Vec::from_iter(self.nodes().map(|node| if self.is_host(node) { 0 } else { u8::MAX }));
        let mut frontier = std::collections::VecDeque::from_iter(self.hosts());
        while let Some(node) = frontier.pop_front() {
            for port in self.ports(node) {
                let next = tiers[node as usize].saturating_add(1);
                if next < tiers[port.peer as usize] {
                    tiers[port.peer as usize] = next;
                    frontier.push_back(port.peer);
                }
            }
        }
        tiers
    }

    /// The side of each node if the graph is bipartite, so that every link joins the two sides.
    pub fn sides(&self) -> Option<Vec<bool>> {
        let mut sides = vec![None; self.names.len()];
        for root in self.nodes() {
            let mut pending = vec![(root, sides[root as usize].unwrap_or(false))];
            while let Some((node, side)) = pending.pop() {
                match sides[node as usize].replace(side) {
                    None => pending.extend(self.ports(node).iter().map(|port| (port.peer, !side))),
                    Some(earlier) if earlier != side => return None,
                    Some(_) => {}
                }
            }
        }
        sides.into_iter().collect()
    }

    /// A port's name in messages: `leaf0:3 (to host3)`, or `leaf0:3 (swp4, to host3)`.
    pub fn describe(&self, node: NodeId, port: PortId) -> String {
        let own = self.interface(node, port).map_or(String::new(), |name| format!("{name}, "));
        let nic = self.peer_nic(node, port);
        let peer = nic.as_deref().unwrap_or(self.name(self.port(node, port).peer));
        format!("{}:{port} ({own}to {peer})", self.name(node))
    }

    /// The NIC that a port leads to, as `host3:5` or `host3:mlx5_5`, if its host has several.
    pub fn peer_nic(&self, node: NodeId, port: PortId) -> Option<String> {
        let Port { peer, peer_port, .. } = *self.port(node, port);
        (self.is_host(peer) && self.ports(peer).len() > 1).then(|| {
            let nic = self.interface(peer, peer_port).map_or(peer_port.to_string(), String::from);
            format!("{}:{nic}", self.name(peer))
        })
    }

    /// Changes a link, in both directions.
    pub fn rewire(&mut self, node: NodeId, port: PortId, wiring: Wiring) {
        let Port { peer, peer_port, .. } = *self.port(node, port);
        self.ports[node as usize][usize::from(port)].wiring = wiring;
        self.ports[peer as usize][usize::from(peer_port)].wiring = wiring;
    }
}
