//! The GPUs inside a host, and the NICs that each uses.

use std::ops::Range;

use super::{NodeId, PortId, Topology};
use crate::scenario::topology::Server;
use crate::units::{Rate, Time};

/// Where traffic starts and ends. A plain host has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Gpu {
    pub host: NodeId,
    pub index: u16,
}

/// What every host has inside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ServerInterconnect {
    pub gpus: u16,
    pub rate: Rate,
    pub latency: Time,
}

impl ServerInterconnect {
    pub(super) fn new(server: &Server, rails: u32) -> Self {
        let gpus = server.gpus.0.map_or(rails as u16, |gpus| gpus.0 as u16);
        Self { gpus, rate: server.rate, latency: server.latency.0 }
    }
}

impl Default for ServerInterconnect {
    fn default() -> Self {
        Self::new(&Server::default(), 1)
    }
}

impl Topology {
    /// Its own NICs, or the one that it shares with its neighbours.
    pub fn nics_of(&self, gpu: Gpu) -> Range<PortId> {
        let nics = self.ports(gpu.host).len();
        let first = |index: u16| usize::from(index) * nics / usize::from(self.inside.gpus);
        let start = first(gpu.index);
        start as PortId..first(gpu.index + 1).max(start + 1).min(nics) as PortId
    }

    /// `host3:5`, or `host3` where that is all there is to it.
    pub fn gpu_name(&self, gpu: Gpu) -> String {
        match self.inside.gpus {
            1 => self.name(gpu.host).into(),
            _ => format!("{}:{}", self.name(gpu.host), gpu.index),
        }
    }

    /// The switch that a host's first NIC is plugged into.
    pub fn leaf_of(&self, host: NodeId) -> NodeId {
        self.ports(host).first().map_or(host, |port| port.peer)
    }
}
