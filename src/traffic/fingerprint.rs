//! A checksum of a program's traffic, which does not depend on the fabric's settings.

use std::fmt::Debug;

use super::{Program, QpAttributes};
use crate::fabric::Fabric;

/// Steps beyond this many are not hashed, and count only through their workloads' totals.
const MAX_STEPS: usize = 1 << 22;

impl Program {
    /// Equal for equal traffic, and unlikely to be equal for other traffic. It hashes `Debug` text,
    /// which may differ in another build, so it must never be stored.
    pub fn fingerprint(&self, fabric: &Fabric) -> u32 {
        let mut checksum = crc32fast::Hasher::new();
        let mut add = |part: &dyn Debug| checksum.update(format!("{part:?}").as_bytes());
        let name = |host| fabric.topology.name(host);
        for workload in &self.workloads {
            add(&(&workload.name, workload.kind, workload.flows, workload.fabric_bytes));
        }
        for connection in &self.connections {
            let ends = [connection.from, connection.to].map(|end| (name(end.host), end.gpu));
            let QpAttributes { qos_tag, operation, depth, rate, tenant, signals, .. } =
                &*connection.attributes;
            add(&(ends, qos_tag, operation, depth, rate, tenant, signals));
        }
        for lane in &self.lanes {
            add(&(name(lane.host), lane.start));
        }
        for step in self.lanes.iter().flat_map(|lane| lane.script.steps()).take(MAX_STEPS) {
            add(&step);
        }
        checksum.finalize()
    }
}
