//! Tells programs apart by what they ask of which hosts, whatever the fabric's settings are.

use super::Program;
use crate::fabric::Fabric;

/// Beyond so many steps, only the workloads' totals count.
const STEPS: usize = 1 << 22;

impl Program {
    /// Equal for equal traffic, and unlikely to be for other traffic.
    pub fn fingerprint(&self, fabric: &Fabric) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        let name = |host| fabric.topology.name(host);
        let mut add = |part: &dyn std::fmt::Debug| sum.update(format!("{part:?}").as_bytes());
        self.workloads
            .iter()
            .for_each(|each| add(&(&each.name, each.kind, each.flows, each.fabric_bytes)));
        for each in &self.connections {
            let ends = [each.from, each.to].map(|end| (name(end.host), end.gpu));
            let terms = &each.attributes;
            add(&(
                ends,
                terms.qos_tag,
                terms.operation,
                terms.depth,
                terms.rate,
                terms.tenant,
                terms.signals,
            ));
        }
        self.lanes.iter().for_each(|lane| add(&(name(lane.host), lane.start)));
        self.lanes
            .iter()
            .flat_map(|lane| lane.script.steps())
            .take(STEPS)
            .for_each(|step| add(&step));
        sum.finalize()
    }
}
