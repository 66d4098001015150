//! The GPUs of a host, and the NICs that each uses.

use std::ops::Range;

use super::graph::{NodeId, PortId, Topology};

/// Where traffic starts and ends. A plain host has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Gpu {
    pub host: NodeId,
    pub index: u16,
}

impl Topology {
    /// A GPU's own NICs, or the one that it shares with its neighbours.
    pub fn nics_of(&self, gpu: Gpu) -> Range<PortId> {
        let nics = self.ports(gpu.host).len();
        let first = |index: u16| usize::from(index) * nics / usize::from(self.inside.gpus);
        let start = first(gpu.index);
        start as PortId..first(gpu.index + 1).max(start + 1).min(nics) as PortId
    }

    /// `host3:5`, or `host3` where a host has one GPU.
    pub fn gpu_name(&self, gpu: Gpu) -> String {
        match self.inside.gpus {
            2.. if self.is_host(gpu.host) => format!("{}:{}", self.name(gpu.host), gpu.index),
            _ => self.name(gpu.host).into(),
        }
    }

    /// The switch that a host's first NIC is plugged into.
    pub fn leaf_of(&self, host: NodeId) -> NodeId {
        self.ports(host).first().map_or(host, |port| port.peer)
    }
}
