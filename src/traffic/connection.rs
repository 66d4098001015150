//! Queue pairs, and the ways that their packets take.

use std::sync::Arc;

use super::Transfer;
use crate::fabric::Fabric;
use crate::fabric::port::QosTag;
use crate::scenario::workload::streams::Verb;
use crate::topology::{Address, NodeId, PortId, Routes, hash};
use crate::units::{Rate, Time};

/// An index into [`Program::connections`](super::Program::connections).
pub(crate) type ConnectionId = u32;

/// A reliable-connection queue pair, which carries data one way.
#[derive(Debug, Clone)]
pub(crate) struct Connection {
    pub from: End,
    pub to: End,
    pub path_mtu: u32,
    /// The UDP source port, which is what spreads queue pairs over paths.
    source_port: u16,
    /// Of each direction's five-tuple, the data's first.
    hashes: [u32; 2],
    /// The flows that the program sends on it.
    pub flows: u32,
    pub attributes: Arc<QpAttributes>,
}

/// What many connections have alike.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct QpAttributes {
    pub workload: u16,
    pub qos_tag: QosTag,
    pub operation: Operation,
    pub role: Role,
    /// The most unacknowledged messages.
    pub depth: u32,
    pub rate: Option<Rate>,
    pub window: Option<u64>,
    /// In place of the NIC's.
    pub timeout: Option<Time>,
    /// Its number and its limit.
    pub tenant: Option<(u16, Rate)>,
    /// The trigger that each of its flows signals as it ends.
    pub signals: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Operation {
    #[default]
    Write,
    Send,
    /// With what each flow fetches, which the end that has the data must know.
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
    /// Among the workload's, and also apart.
    Mouse,
    /// Not at all.
    ClearToSend,
}

/// One end of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct End {
    pub host: NodeId,
    pub nic: PortId,
    /// The GPU that it serves.
    pub gpu: u16,
    /// Its index among that NIC's senders, or among its responders.
    pub slot: u32,
}

/// What routes a packet in one direction of a connection.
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

    /// The ports that such a packet leaves by while nothing has failed. Where switches balance by
    /// load or at random, this is only one of its ways.
    pub fn path(self, fabric: &Fabric) -> impl Iterator<Item = (NodeId, PortId)> + Clone {
        self.path_by(&fabric.routes, fabric)
    }

    pub fn path_by<'a>(
        self,
        routes: &'a Routes,
        fabric: &'a Fabric,
    ) -> impl Iterator<Item = (NodeId, PortId)> + Clone {
        routes.walk(&fabric.topology, (self.from.host, self.from.nic), self.address, self.hash)
    }
}

impl Connection {
    /// How many RoCEv2 may use: the highest.
    pub(super) const SOURCE_PORTS: u16 = 1 << 14;

    pub(super) fn new(fabric: &Fabric, from: End, to: End, attributes: Arc<QpAttributes>) -> Self {
        let path_mtu = |end: End| fabric.nic(end.host, end.nic).path_mtu;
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

    /// The end that posts its flows.
    pub fn initiator(&self) -> End {
        if self.is_read() { self.to } else { self.from }
    }

    /// Both ends must agree to it, and READs always go back.
    pub fn repeats_selectively(&self, fabric: &Fabric) -> bool {
        !self.is_read()
            && [self.from, self.to].iter().all(|end| fabric.nic(end.host, end.nic).selective_repeat)
    }

    #[inline]
    pub fn forward(&self, fabric: &Fabric) -> RouteKey {
        RouteKey::new(fabric, self.from, self.to, self.hashes[0])
    }

    /// The way of ACKs, READ requests and CNPs, which is hashed on its own.
    #[inline]
    pub fn backward(&self, fabric: &Fabric) -> RouteKey {
        RouteKey::new(fabric, self.to, self.from, self.hashes[1])
    }
}
