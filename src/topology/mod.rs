//! The graph of hosts, switches and links, and the routes through it.

mod build;
pub(crate) mod hash;
mod routes;

use std::collections::{HashMap, HashSet};

pub(crate) use routes::{Address, RouteTable, Routes};

use crate::scenario::topology::Wiring;
use crate::scenario::{Error, Selector, closest};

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
    names: Vec<String>,
    /// By name in lower case.
    ids: HashMap<String, NodeId>,
    ports: Vec<Vec<Port>>,
    hosts: u32,
}

impl Topology {
    pub fn nodes(&self) -> std::ops::Range<NodeId> {
        0..self.names.len() as NodeId
    }

    pub fn hosts(&self) -> std::ops::Range<NodeId> {
        0..self.hosts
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

    pub fn ports(&self, node: NodeId) -> &[Port] {
        &self.ports[node as usize]
    }

    pub fn port(&self, node: NodeId, port: PortId) -> &Port {
        &self.ports[node as usize][usize::from(port)]
    }

    pub fn port_count(&self) -> usize {
        self.ports.iter().map(Vec::len).sum()
    }

    /// A side for each node, such that every link joins the two, if the graph allows it.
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

    /// `leaf0:3 (to host3)`.
    pub fn describe(&self, node: NodeId, port: PortId) -> String {
        format!("{}:{port} (to {})", self.name(node), self.name(self.port(node, port).peer))
    }

    /// Changes a link, in both directions.
    pub fn rewire(&mut self, node: NodeId, port: PortId, wiring: Wiring) {
        let Port { peer, peer_port, .. } = *self.port(node, port);
        self.ports[node as usize][usize::from(port)].wiring = wiring;
        self.ports[peer as usize][usize::from(peer_port)].wiring = wiring;
    }

    /// The nodes that `selector` names, in its order. Errors have no key yet.
    pub fn select(&self, selector: &Selector) -> Result<Vec<NodeId>, Error> {
        let (mut nodes, mut seen) = (Vec::new(), HashSet::new());
        for name in selector.names().map_err(|cause| Error::from_message("", cause))? {
            let (lower, first) = (name.to_ascii_lowercase(), nodes.len());
            match lower.strip_suffix('*') {
                Some(prefix) => nodes.extend(self.nodes().filter(|&node| {
                    self.name(node)
                        .get(..prefix.len())
                        .is_some_and(|n| n.eq_ignore_ascii_case(prefix))
                })),
                None => nodes.extend(self.ids.get(&lower)),
            }
            if nodes.len() == first {
                return Err(Error::new(
                    "",
                    format!("there is no node `{name}`"),
                    self.hint(&lower),
                ));
            }
            if let Some(&twice) = nodes[first..].iter().find(|&&node| !seen.insert(node)) {
                let cause = format!("`{selector}` names {} twice", self.name(twice));
                return Err(Error::new("", cause, "name each node once"));
            }
        }
        Ok(nodes)
    }

    /// As [`Self::select`], refusing switches.
    pub fn select_hosts(&self, selector: &Selector) -> Result<Vec<NodeId>, Error> {
        let nodes = self.select(selector)?;
        match nodes.iter().find(|&&node| !self.is_host(node)) {
            Some(&switch) => {
                let cause = format!("{} is a switch", self.name(switch));
                Err(Error::new("", cause, "traffic runs between hosts, so name a host"))
            }
            None => Ok(nodes),
        }
    }

    /// The range of the names that resemble a missing one.
    fn hint(&self, missing: &str) -> String {
        fn stem(name: &str) -> &str {
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '*')
        }
        let mut stems: Vec<&str> = self.names.iter().map(|name| stem(name)).collect();
        stems.dedup();
        let nearest = closest(stem(missing), stems.iter().copied()).unwrap_or(stems[0]);
        let mut alike = self.names.iter().filter(|name| stem(name) == nearest);
        match (alike.next(), alike.next_back()) {
            (Some(first), Some(last)) => format!("the topology has {first} to {last}"),
            (only, _) => format!("did you mean `{}`?", only.unwrap_or(&self.names[0])),
        }
    }
}
