//! Numbers each direction of each link, and finds those that some traffic crosses.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::counts::Counts;
use crate::engine::{Model, Scheduler};
use crate::topology::{Gpu, NodeId, PortId, Topology};
use crate::traffic::ConnectionId;
use crate::units::Time;

/// A direction of a link, by the number of its sending port. The links of GPUs follow the ports.
pub(super) type LinkId = u32;
/// Links in order, each with the amount of some traffic that crosses it.
pub(super) type Route = Vec<(LinkId, f64)>;

#[derive(Debug, Clone)]
pub(super) struct Links {
    ports: Vec<(NodeId, PortId)>,
    /// By node, its first port's link, and that of its first GPU.
    first: Vec<[LinkId; 2]>,
    count: usize,
}

impl Links {
    pub fn new(model: &Model) -> Self {
        let topology = &model.fabric.topology;
        let mut next = [0, topology.port_count() as LinkId];
        let first = Vec::from_iter(topology.nodes().map(|node| {
            let gpus =
                if topology.is_host(node) { model.fabric.interconnect(node).gpus } else { 0 };
            let more = [topology.ports(node).len() as LinkId, gpus.into()];
            let after = [next[0] + more[0], next[1] + more[1]];
            std::mem::replace(&mut next, after)
        }));
        Self { ports: topology.all_ports().collect(), first, count: next[1] as usize }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn of(&self, (node, port): (NodeId, PortId)) -> LinkId {
        self.first[node as usize][0] + LinkId::from(port)
    }

    /// `None` for the link of a GPU.
    pub fn port(&self, link: LinkId) -> Option<(NodeId, PortId)> {
        self.ports.get(link as usize).copied()
    }

    /// The direction that leads to a port.
    pub fn towards(&self, topology: &Topology, (node, port): (NodeId, PortId)) -> LinkId {
        let link = topology.port(node, port);
        self.of((link.peer, link.peer_port))
    }

    /// The bytes that a link sends in a microsecond.
    pub fn capacity(&self, link: LinkId, model: &Model) -> f64 {
        let fabric = &model.fabric;
        let cable = self.port(link).map(|(node, port)| fabric.cable(node, port).rate);
        cable.unwrap_or(fabric.topology.inside.rate).as_bps() as f64 / 8e6
    }

    /// What the devices have counted on a link.
    pub fn read(&self, link: LinkId, nodes: &impl Scheduler, model: &Model, now: Time) -> Counts {
        let Some((node, port)) = self.port(link) else { return Counts::default() };
        let far = model.fabric.topology.port(node, port);
        Counts::read([(nodes.node(node), port), (nodes.node(far.peer), far.peer_port)], now)
    }

    /// The route of some traffic. Where a connection has no path of its own, it is spread evenly
    /// over all of its equal ones.
    pub fn route(
        &self,
        model: &Model,
        connections: impl Iterator<Item = (ConnectionId, f64)>,
        local: &[(Gpu, u64)],
    ) -> Route {
        let fabric = &*model.fabric;
        let mut route = BTreeMap::<LinkId, f64>::new();
        let mut add = |link, amount| *route.entry(link).or_default() += amount;
        // By switch and last switch, an address there and the amount that is on its way to it.
        let mut spread = IndexMap::new();
        for (id, amount) in connections {
            let key = model.program.connection(id).forward(fabric);
            let path = key.path_by(model.routes(), fabric);
            let (second, last) = (path.clone().nth(1), path.clone().last());
            match second.zip(last).filter(|_| !fabric.routing.balancing.is_static()) {
                Some((second, last)) => {
                    path.take(1).chain([last]).for_each(|hop| add(self.of(hop), amount));
                    spread.entry((second.0, last.0)).or_insert((key.address, 0.0)).1 += amount;
                }
                None => path.for_each(|hop| add(self.of(hop), amount)),
            }
        }
        while !spread.is_empty() {
            for ((node, last), (address, amount)) in std::mem::take(&mut spread) {
                let choices = model.routes().table(node).choices(address);
                for &port in choices {
                    let part = amount / choices.len() as f64;
                    add(self.of((node, port)), part);
                    let next = fabric.topology.port(node, port).peer;
                    spread.entry((next, last)).or_insert((address, 0.0)).1 += part;
                }
            }
        }
        for &(gpu, bytes) in local {
            add(self.first[gpu.host as usize][1] + LinkId::from(gpu.index), bytes as f64);
        }
        route.into_iter().filter(|(_, amount)| *amount > 0.0).collect()
    }
}
