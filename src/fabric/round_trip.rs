//! Round-trip times on an empty fabric.

use super::Fabric;
use crate::topology::{NodeId, PortId};
use crate::units::Time;

/// The bytes on the wire by which paths are compared: about a full packet and its ACK.
const TYPICAL_BYTES: u64 = 4200;

type NodePort = (NodeId, PortId);

impl Fabric {
    /// There and back over the links that leave by these ports, for a packet and an ACK of `bytes`
    /// together.
    pub fn round_trip(&self, hops: impl Iterator<Item = NodePort>, bytes: u64) -> Time {
        hops.fold(Time::ZERO, |sum, (node, port)| {
            let there = self.cable(node, port);
            let back = self.cable(there.peer, there.peer_port);
            sum + there.flight + back.flight + there.rate.time_of(bytes)
        })
    }

    /// The round trip between the two NICs that are furthest apart.
    pub fn longest_round_trip(&self, bytes: u64) -> Time {
        let path = self.longest_path.get_or_init(|| {
            // On a tree or a Clos, the NIC furthest from any other is an end of the longest path.
            let first = self.topology.all_ports().next();
            let end = first.and_then(|first| self.furthest_from(first)).map(|(end, _)| end);
            end.and_then(|end| self.furthest_from(end)).map_or(Vec::new(), |(_, path)| path)
        });
        self.round_trip(path.iter().copied(), bytes)
    }

    /// The NIC with the longest round trip from `from`, and the path to it.
    fn furthest_from(&self, from: NodePort) -> Option<(NodePort, Vec<NodePort>)> {
        let topology = &self.topology;
        let nics = topology.all_ports().take_while(|&(node, _)| topology.is_host(node));
        let reachable = nics.filter(|&to| self.routes.distance(topology, from, to).is_some());
        let paths = reachable.filter_map(|to| {
            let address = self.routes.address(topology, to.0, to.1)?;
            Some((to, self.routes.walk(topology, from, address, 0)))
        });
        let furthest = paths.max_by_key(|(_, path)| self.round_trip(path.clone(), TYPICAL_BYTES));
        furthest.map(|(to, path)| (to, path.collect()))
    }
}
