//! One class of packets on one link, as the checks of links and of priorities see it.

use super::paths::PacketClass;
use crate::fabric::Fabric;
use crate::topology::{NodeId, PortId};
use crate::traffic::WorkloadPlan;

/// One end of a link, and the priority that a packet class has there.
#[derive(Clone, Copy)]
pub(super) struct LinkEnd {
    pub node: NodeId,
    pub port: PortId,
    pub priority: usize,
}

/// One packet class on one link.
pub(super) struct ClassOnLink<'a> {
    pub fabric: &'a Fabric,
    pub class: PacketClass,
    pub workload: &'a WorkloadPlan,
    pub from: LinkEnd,
    pub to: LinkEnd,
}

impl ClassOnLink<'_> {
    pub fn place(&self, end: LinkEnd) -> String {
        self.fabric.topology.describe(end.node, end.port)
    }

    pub fn is_nic(&self, end: LinkEnd) -> bool {
        self.fabric.topology.is_host(end.node)
    }

    /// The section of the scenario that configures `end`.
    pub fn section(&self, end: LinkEnd) -> &'static str {
        if self.is_nic(end) { "nic" } else { "switch" }
    }

    pub fn is_lossless(&self, end: LinkEnd) -> bool {
        self.fabric.pause(end.node, end.port).is_lossless(end.priority)
    }

    /// The packets, as a finding names them: "the ACKs of `job`".
    pub fn packets(&self) -> String {
        format!("the {} of `{}`", self.class.kind, self.workload.name)
    }
}
