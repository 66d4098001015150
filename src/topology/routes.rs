//! All shortest paths by hop count, never through a host, stored by destination leaf.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use petgraph::csr::Csr;

use super::hash::{self, Purpose};
use super::{NodeId, PortId, Topology};

const UNREACHABLE: u16 = u16::MAX;

/// Where a NIC is plugged in: a leaf (any switch that has hosts) and a port of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    leaf: u16,
    port: PortId,
}

impl Address {
    /// The aggregation node of the switch at the far end of the link.
    pub const AGGREGATION_NODE: Self = Self { leaf: u16::MAX, port: PortId::MAX };
}

/// One switch's routes. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct RouteTable {
    salt: u64,
    /// With pinned paths, the weight of the destination's leaf in the choice of a path. It is 0 on a
    /// leaf, where the destination's port decides alone, and 1 higher up, where the flows that meet
    /// all go to like-numbered ports.
    pinned: Option<usize>,
    by_leaf: Arc<[Route]>,
    /// `NO_ROUTE`, every port in order, and then the ports of each distinct ECMP group.
    members: Arc<[PortId]>,
    /// The distance to each leaf.
    hops: Arc<[u16]>,
}

/// The ECMP group for one leaf, as a range of `members`.
#[derive(Debug, Clone, Copy)]
struct Route {
    first: u32,
    choices: u16,
    /// A mask of the destination's port: all ones at the destination's own leaf, and otherwise zero.
    own: u16,
}

impl RouteTable {
    /// The port of an unreachable destination, which is above any port's number.
    pub const NO_ROUTE: PortId = PortId::MAX;

    /// The egress port by ECMP. Ports up and down come from one formula, since a branch between
    /// them cannot be predicted.
    #[inline(always)]
    pub fn port(&self, to: Address, flow_hash: u32) -> PortId {
        let route = self.by_leaf[usize::from(to.leaf)];
        let own = u32::from(to.port & route.own);
        let member = route.first + own + hash::choose(flow_hash, self.salt, route.choices);
        self.members[member as usize]
    }

    /// The ports of the ECMP group. There are none at the destination's own leaf, nor to an
    /// aggregation node.
    pub fn choices(&self, to: Address) -> &[PortId] {
        let Some(route) = self.by_leaf.get(usize::from(to.leaf)) else { return &[] };
        &self.members[route.first as usize..][..route.choices.into()]
    }

    /// The number of links to a NIC's leaf, if there is a path.
    #[inline]
    pub fn hops(&self, to: Address) -> Option<u16> {
        Some(self.hops[usize::from(to.leaf)]).filter(|&hops| hops != UNREACHABLE)
    }

    /// As [`Self::port`], unless paths are pinned.
    #[inline]
    pub fn static_port(&self, to: Address, flow_hash: u32) -> PortId {
        match self.pinned.map(|weight| (weight, self.choices(to))) {
            Some((weight, choices @ [_, ..])) => {
                choices[(usize::from(to.port) + weight * usize::from(to.leaf)) % choices.len()]
            }
            _ => self.port(to, flow_hash),
        }
    }
}

/// A table while it is being built.
struct TableBuilder {
    by_leaf: Vec<Route>,
    members: Vec<PortId>,
    hops: Vec<u16>,
    groups: HashMap<Vec<PortId>, u32>,
}

impl TableBuilder {
    fn new(ports: usize) -> Self {
        let members = std::iter::once(RouteTable::NO_ROUTE).chain(0..ports as PortId).collect();
        Self { by_leaf: Vec::new(), members, hops: Vec::new(), groups: HashMap::default() }
    }

    fn add(&mut self, group: &[PortId], hops: u16) {
        let first = match self.groups.get(group) {
            _ if group.is_empty() => u32::from(hops == 0),
            Some(&first) => first,
            None => {
                self.groups.insert(group.to_vec(), self.members.len() as u32);
                self.members.extend(group);
                (self.members.len() - group.len()) as u32
            }
        };
        self.by_leaf.push(Route {
            first,
            choices: group.len() as u16,
            own: if hops == 0 { u16::MAX } else { 0 },
        });
        self.hops.push(hops);
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Routes {
    first_switch: NodeId,
    tables: Vec<RouteTable>,
    /// For each switch, its index among the leaves.
    leaf_of: Vec<Option<u16>>,
}

impl Routes {
    /// The routes over the links that leave by a `usable` port.
    pub fn new(
        topology: &Topology,
        seed: u64,
        pinned: bool,
        usable: impl Fn(NodeId, PortId) -> bool,
    ) -> Self {
        let first_switch = topology.switches().start;
        // Each switch's ports to other switches, which are numbered from 0 here.
        let trunks: Vec<Vec<(PortId, u32)>> = (topology.switches())
            .map(|switch| {
                let ports = (0..).zip(topology.ports(switch)).filter(|&(n, _)| usable(switch, n));
                ports
                    .filter_map(|(n, port)| Some((n, port.peer.checked_sub(first_switch)?)))
                    .collect()
            })
            .collect();
        let graph = switch_graph(&trunks);
        let mut tables: Vec<TableBuilder> = topology
            .switches()
            .map(|switch| TableBuilder::new(topology.ports(switch).len()))
            .collect();
        let mut leaf_of = vec![None; tables.len()];
        let mut group = Vec::new();
        let has_hosts = |&index: &usize| {
            topology
                .ports(first_switch + index as NodeId)
                .iter()
                .any(|port| topology.is_host(port.peer))
        };
        for (number, leaf) in (0..).zip((0..trunks.len()).filter(has_hosts)) {
            leaf_of[leaf] = Some(number);
            let hops = hops_from(&graph, leaf);
            for (switch, table) in tables.iter_mut().enumerate() {
                let nearer =
                    trunks[switch].iter().filter(|(_, peer)| hops[*peer as usize] < hops[switch]);
                group.clear();
                group.extend(nearer.map(|(port, _)| *port));
                table.add(&group, hops[switch]);
            }
        }
        let table = |(switch, builder): (NodeId, TableBuilder)| RouteTable {
            salt: hash::mix(seed, Purpose::SwitchSalt, &[switch.into()]) | 1,
            pinned: pinned.then(|| usize::from(!builder.hops.contains(&0))),
            by_leaf: builder.by_leaf.into(),
            members: builder.members.into(),
            hops: builder.hops.into(),
        };
        Self { first_switch, tables: topology.switches().zip(tables).map(table).collect(), leaf_of }
    }

    #[inline]
    pub fn table(&self, switch: NodeId) -> &RouteTable {
        &self.tables[(switch - self.first_switch) as usize]
    }

    /// A NIC's address; `None` if its cable leads straight to another host.
    #[inline]
    pub fn address(&self, topology: &Topology, host: NodeId, nic: PortId) -> Option<Address> {
        if !topology.is_host(host) {
            return Some(Address::AGGREGATION_NODE);
        }
        let port = topology.port(host, nic);
        let leaf = self.leaf_of[port.peer.checked_sub(self.first_switch)? as usize]?;
        Some(Address { leaf, port: port.peer_port })
    }

    /// The number of links between two NICs, if there is a path.
    #[inline]
    pub fn distance(
        &self,
        topology: &Topology,
        from: (NodeId, PortId),
        to: (NodeId, PortId),
    ) -> Option<u16> {
        let first = topology.port(from.0, from.1);
        if topology.is_host(first.peer) || !topology.is_host(to.0) {
            return ((first.peer, first.peer_port) == to).then_some(1);
        }
        Some(self.table(first.peer).hops(self.address(topology, to.0, to.1)?)? + 2)
    }

    /// The ports that a packet leaves by, from its NIC on.
    pub fn walk<'a>(
        &'a self,
        topology: &'a Topology,
        from: (NodeId, PortId),
        to: Address,
        flow_hash: u32,
    ) -> impl Iterator<Item = (NodeId, PortId)> + Clone + 'a {
        Walk { routes: self, topology, next: Some(from), to, flow_hash }
    }
}

/// The iterator of [`Routes::walk`]. It is a type of its own so that it is inlined: every flow is walked several times.
#[derive(Clone)]
struct Walk<'a> {
    routes: &'a Routes,
    topology: &'a Topology,
    next: Option<(NodeId, PortId)>,
    to: Address,
    flow_hash: u32,
}

impl Iterator for Walk<'_> {
    type Item = (NodeId, PortId);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (node, port) = self.next.take()?;
        let peer = self.topology.port(node, port).peer;
        if !self.topology.is_host(peer) && self.to != Address::AGGREGATION_NODE {
            let onward = self.routes.table(peer).static_port(self.to, self.flow_hash);
            self.next = (onward != RouteTable::NO_ROUTE).then_some((peer, onward));
        }
        Some((node, port))
    }
}

fn switch_graph(trunks: &[Vec<(PortId, u32)>]) -> Csr {
    let neighbours =
        (0..).zip(trunks).flat_map(|(a, ports)| ports.iter().map(move |&(_, b)| (a, b)));
    let mut edges: Vec<(u32, u32)> = neighbours.collect();
    edges.sort_unstable();
    edges.dedup();
    let mut graph = Csr::from_sorted_edges(&edges).expect("sorted above");
    while graph.node_count() < trunks.len() {
        graph.add_node(());
    }
    graph
}

fn hops_from(graph: &Csr, start: usize) -> Vec<u16> {
    let mut hops = vec![UNREACHABLE; graph.node_count()];
    let mut frontier = VecDeque::from([start as u32]);
    hops[start] = 0;
    let mut unreached = hops.len() - 1;
    // In a Clos the first spine reaches every leaf, so most links need not be followed.
    while let Some(node) = frontier.pop_front().filter(|_| unreached > 0) {
        for &next in graph.neighbors_slice(node) {
            if hops[next as usize] == UNREACHABLE {
                hops[next as usize] = hops[node as usize] + 1;
                frontier.push_back(next);
                unreached -= 1;
            }
        }
    }
    hops
}
