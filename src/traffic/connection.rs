//! Connections between queue pairs, and the paths that their packets take.

use std::sync::Arc;

use super::Transfer;
use crate::fabric::Fabric;
use crate::fabric::port::QosTag;
use crate::scenario::workload::streams::Verb;
use crate::scenario::workload::tcp::TcpVariant;
use crate::topology::{Address, NodeId, PortId, Routes, hash};
use crate::units::{Rate, Time};

/// An index into [`Program::connections`](super::Program::connections).
pub(crate) type ConnectionId = u32;

/// A reliable connection (RC) between two queue pairs, which carries data one way.
#[derive(Debug, Clone)]
pub(crate) struct Connection {
    pub from: End,
    pub to: End,
    pub path_mtu: u32,
    /// The UDP source port, which is what spreads queue pairs over paths.
    source_port: u16,
    /// The hash of the five-tuple: of the data, and of the reverse direction.
    hashes: [u32; 2],
    /// The number of flows that the program sends on the connection.
    pub flows: u32,
    pub attributes: Arc<QpAttributes>,
}

/// Queue pair attributes, which many connections share.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct QpAttributes {
    pub workload: u16,
    pub qos_tag: QosTag,
    pub operation: Operation,
    pub role: Role,
    /// The most unacknowledged messages.
    pub depth: u32,
    /// The rate limit of each queue pair.
    pub rate: Option<Rate>,
    /// For one of several queue pairs that split each message: its share of the link at which they
    /// leave it least.
    pub stripe_rate: Option<Rate>,
    /// A limit on unacknowledged payload, in place of the NIC's.
    pub window: Option<u64>,
    /// A retransmission timeout, in place of the NIC's.
    pub timeout: Option<Time>,
    /// The tenant's index and rate limit.
    pub tenant: Option<(u16, Rate)>,
    /// The trigger that each flow signals as it ends.
    pub signals: Option<u32>,
    /// Set for a TCP connection, which a queue pair stands for.
    pub tcp: Option<TcpOptions>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TcpOptions {
    pub variant: TcpVariant,
    pub is_ecn_capable: bool,
    pub has_fast_convergence: bool,
}

/// The RDMA operation of a connection's flows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Operation {
    #[default]
    Write,
    Send,
    /// Holds the transfer that each flow fetches, which the end that has the data must know.
    Read(Transfer),
}

impl Operation {
    pub fn new(verb: Verb, transfer: Transfer) -> Self {
        match verb {
            Verb::Write => Self::Write,
            Verb::Send => Self::Send,
            Verb::Read => Self::Read(transfer),
        }
    }

    pub fn verb(self) -> Verb {
        match self {
            Self::Write => Verb::Write,
            Self::Send => Verb::Send,
            Self::Read(_) => Verb::Read,
        }
    }
}

/// How results count a connection's flows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Data,
    /// Counted among the workload's flows, and also separately as mice.
    Mouse,
    /// Not counted as flows.
    ClearToSend,
}

/// One end of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct End {
    /// A host or, for in-network reduction, a switch. A switch's peer is one link away.
    pub host: NodeId,
    pub nic: PortId,
    /// The GPU that this end serves.
    pub gpu: u16,
    /// The queue pair's index among the NIC's send queue pairs, or among its receive queue pairs.
    pub slot: u32,
}

/// The fields that route a packet in one direction of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RouteKey {
    from: End,
    pub address: Address,
    pub hash: u32,
}

impl RouteKey {
    #[inline]
    fn new(fabric: &Fabric, from: End, to: End, hash: u32) -> Self {
        let address = fabric.routes.address(&fabric.topology, to.host, to.nic).unwrap_or_default();
        Self { from, address, hash }
    }

    /// The egress ports of a packet with this key while nothing has failed. Where switches balance
    /// by load or at random, this is only one of the possible paths.
    pub fn path(self, fabric: &Fabric) -> impl Iterator<Item = (NodeId, PortId)> + Clone {
        self.path_by(&fabric.routes, fabric)
    }

    /// As [`Self::path`], under other routes.
    pub fn path_by<'a>(
        self,
        routes: &'a Routes,
        fabric: &'a Fabric,
    ) -> impl Iterator<Item = (NodeId, PortId)> + Clone {
        routes.walk(&fabric.topology, (self.from.host, self.from.nic), self.address, self.hash)
    }
}

impl Connection {
    /// The number of UDP source ports that RoCEv2 may use. They are the highest ones.
    pub(super) const SOURCE_PORTS: u16 = 1 << 14;

    pub(super) fn new(fabric: &Fabric, from: End, to: End, attributes: Arc<QpAttributes>) -> Self {
        let path_mtu = |end: End| {
            let nic = fabric.nic(end.host, end.nic);
            if attributes.tcp.is_some() { nic.tcp_mss } else { nic.path_mtu }
        };
        let path_mtu = path_mtu(from).min(path_mtu(to));
        let mut connection =
            Self { from, to, path_mtu, source_port: 0, hashes: [0; 2], flows: 0, attributes };
        connection.set_source_port(fabric, from.slot as u16);
        connection
    }

    pub fn source_port(&self) -> u16 {
        self.source_port
    }

    /// Only the low bits of `port` count.
    pub(super) fn set_source_port(&mut self, fabric: &Fabric, port: u16) {
        self.source_port = !(Self::SOURCE_PORTS - 1) | port;
        let [from, to] =
            [self.from, self.to].map(|end| u64::from(end.host) << 16 | u64::from(end.nic));
        let hashed = if fabric.routing.hash_queue_pair.0 { self.source_port } else { 0 };
        self.hashes = [
            hash::five_tuple(fabric.seed, from, to, hashed),
            hash::five_tuple(fabric.seed, to, from, hashed),
        ];
    }

    pub fn is_read(&self) -> bool {
        self.attributes.operation.verb() == Verb::Read
    }

    /// The end that posts the flows.
    pub fn initiator(&self) -> End {
        if self.is_read() { self.to } else { self.from }
    }

    /// Whether losses are recovered by selective repeat. Both NICs must enable it, and READs always
    /// use go-back-N.
    pub fn uses_selective_repeat(&self, fabric: &Fabric) -> bool {
        !self.is_read()
            && [self.from, self.to].iter().all(|end| fabric.nic(end.host, end.nic).selective_repeat)
    }

    /// The route key of data.
    #[inline]
    pub fn forward(&self, fabric: &Fabric) -> RouteKey {
        RouteKey::new(fabric, self.from, self.to, self.hashes[0])
    }

    /// The route key of ACKs, READ requests and CNPs, which are hashed separately from the data.
    #[inline]
    pub fn backward(&self, fabric: &Fabric) -> RouteKey {
        RouteKey::new(fabric, self.to, self.from, self.hashes[1])
    }
}
