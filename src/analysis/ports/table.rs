//! A topology's ports by their rows in a table of signals.

use crate::results::signals::{Signal, Signals};
use crate::topology::{NodeId, PortId, Topology};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PortKind {
    Nic,
    /// A switch's port that leads to a NIC.
    ToHost,
    BetweenSwitches,
}

impl PortKind {
    pub const ALL: [Self; 3] = [Self::Nic, Self::ToHost, Self::BetweenSwitches];

    pub fn words(self) -> &'static str {
        ["at NICs", "at ports to hosts", "between switches"][self as usize]
    }
}

#[derive(Debug)]
pub(crate) struct Ports<'a> {
    pub topology: &'a Topology,
    places: Vec<(NodeId, PortId)>,
    /// By node, the row of its first port.
    first: Vec<usize>,
    tiers: Vec<u8>,
}

impl<'a> Ports<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let counts = topology.nodes().map(|node| topology.ports(node).len());
        let first = counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count)));
        let places = topology.all_ports().collect();
        Self { topology, places, first: first.collect(), tiers: topology.tiers() }
    }

    pub fn rows(&self) -> std::ops::Range<usize> {
        0..self.places.len()
    }

    pub fn rows_of(&self, node: NodeId) -> std::ops::Range<usize> {
        let first = self.first[node as usize];
        first..first + self.topology.ports(node).len()
    }

    pub fn place(&self, row: usize) -> (NodeId, PortId) {
        self.places[row]
    }

    pub fn node(&self, row: usize) -> NodeId {
        self.places[row].0
    }

    pub fn tier(&self, row: usize) -> u8 {
        self.tiers[self.node(row) as usize]
    }

    pub fn peer(&self, row: usize) -> usize {
        let (node, port) = self.places[row];
        let link = self.topology.port(node, port);
        self.first[link.peer as usize] + usize::from(link.peer_port)
    }

    /// The end that names a port's link: the lower switch's.
    pub fn link(&self, row: usize) -> usize {
        let order = |row: usize| (self.tier(row) == 0, self.tier(row), row);
        std::cmp::min_by_key(row, self.peer(row), |&end| order(end))
    }

    pub fn kind(&self, row: usize) -> PortKind {
        match (self.tier(row), self.tier(self.peer(row))) {
            (0, _) => PortKind::Nic,
            (_, 0) => PortKind::ToHost,
            _ => PortKind::BetweenSwitches,
        }
    }

    pub fn is_uplink(&self, row: usize) -> bool {
        (1..self.tier(self.peer(row))).contains(&self.tier(row))
    }

    /// The bytes that the port can send in a microsecond.
    pub fn bytes_per_us(&self, row: usize) -> f64 {
        let (node, port) = self.places[row];
        125.0 * self.topology.port(node, port).wiring.rate.as_gbps()
    }

    /// `host5:2` or `host5` for a NIC, and `leaf0:3 (to host3)` for a switch's port.
    pub fn name(&self, row: usize) -> String {
        let (node, port) = self.places[row];
        let (peer, peer_port) = self.places[self.peer(row)];
        match self.kind(row) {
            PortKind::Nic => (self.topology.peer_nic(peer, peer_port))
                .unwrap_or_else(|| self.topology.name(node).into()),
            _ => self.topology.describe(node, port),
        }
    }

    /// Gives each port what it lacks and the other end of its link has counted.
    pub fn complete(&self, table: &mut [Signals]) {
        for row in self.rows() {
            for [own, theirs] in Signal::MIRRORED.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
                table[row][own] = table[row].get(own).unwrap_or(table[self.peer(row)][theirs]);
            }
        }
    }

    /// For each switch with several uplinks whose bytes are all known, the largest over their mean.
    pub fn uplink_imbalances(&self, table: &[Signals]) -> Vec<(NodeId, f64)> {
        let of_switch = |node: NodeId| {
            let uplinks = self.rows_of(node).filter(|&row| self.is_uplink(row));
            let loads =
                uplinks.map(|row| Some(table[row].get(Signal::TxBytes)? / self.bytes_per_us(row)));
            let loads = loads.collect::<Option<Vec<_>>>().filter(|loads| loads.len() > 1)?;
            let mean = loads.iter().sum::<f64>() / loads.len() as f64;
            Some((node, (loads.into_iter().fold(0.0, f64::max) / mean).max(1.0)))
        };
        self.topology.switches().filter_map(of_switch).collect()
    }
}
