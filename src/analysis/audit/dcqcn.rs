//! Checks that both ends of each connection take part in DCQCN.

use super::collector::FindingCollector;
use crate::fabric::Fabric;
use crate::results::Severity::Warning;
use crate::traffic::Program;

/// DCQCN needs a sender that is ECN-capable and reacts to CNPs, and a receiver that sends them.
pub(super) fn check(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    let mut reported = foldhash::HashSet::default();
    for connection in &program.connections {
        let from = connection.from;
        let to = connection.to;
        let sender = fabric.nic(from.host, from.nic);
        let receiver = fabric.nic(to.host, to.nic);
        let (end, what, key) = match (sender.dcqcn_enabled, receiver.dcqcn_enabled) {
            (true, true) if !sender.ecn_capable => (
                from,
                "its packets are not ECN-capable, so no switch can mark them and DCQCN never slows it",
                "ecn_capable",
            ),
            (true, false) => (
                to,
                "it has DCQCN off and sends no CNPs, so its senders never hear of marks",
                "dcqcn.enabled",
            ),
            (false, true) => {
                (from, "it has DCQCN off and ignores the CNPs of its receivers", "dcqcn.enabled")
            }
            _ => continue,
        };
        if reported.insert((end.host, end.nic, what)) {
            findings.add(
                Warning,
                "ecn_not_capable",
                fabric.topology.describe(end.host, end.nic),
                what.into(),
                format!("set `nic.{key}` here"),
            );
        }
    }
}
