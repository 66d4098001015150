//! Checks that both ends of each connection agree on the path MTU, and take part in DCQCN.

use super::collector::FindingCollector;
use crate::fabric::Fabric;
use crate::results::Severity::{Info, Warning};
use crate::traffic::Program;

pub(super) fn check(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    check_dcqcn(fabric, program, findings);
    check_path_mtu(fabric, program, findings);
}

/// A queue pair takes the smaller path MTU of its two NICs.
fn check_path_mtu(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    let mut reported = foldhash::HashSet::default();
    for connection in &program.connections {
        let mut ends =
            [connection.from, connection.to].map(|end| (fabric.nic(end.host, end.nic), end));
        ends.sort_by_key(|(nic, _)| nic.path_mtu);
        let [(smaller, end), (larger, _)] = ends;
        if smaller.path_mtu < larger.path_mtu && reported.insert((end.host, end.nic)) {
            let what = format!(
                "this NIC has an MTU of {} and a path MTU of {}, while its peers have a path MTU of {}. Their queue pairs fall to {1}, so more of the link goes to headers. Some NCCL versions do not take the smaller MTU, and fail",
                smaller.mtu, smaller.path_mtu, larger.path_mtu
            );
            let fix =
                format!("set `nic.mtu` here to {}, and `nic.path_mtu` as on the peers", larger.mtu);
            findings.add(
                Info,
                "path_mtu_reduced",
                fabric.topology.describe(end.host, end.nic),
                what,
                fix,
            );
        }
    }
}

/// DCQCN needs a sender that is ECN-capable and reacts to CNPs, and a receiver that sends them.
fn check_dcqcn(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    let mut reported = foldhash::HashSet::default();
    for connection in &program.connections {
        let from = connection.from;
        let to = connection.to;
        let sender = fabric.nic(from.host, from.nic);
        let receiver = fabric.nic(to.host, to.nic);
        let (end, what, key) = match (sender.dcqcn_enabled, receiver.dcqcn_enabled) {
            (true, true) if !sender.ecn_capable => (
                from,
                "this NIC's packets are not ECN-capable, so no switch can mark them and DCQCN never slows the NIC",
                "ecn_capable",
            ),
            (true, false) => (
                to,
                "this NIC has DCQCN off and sends no CNPs, so its senders never hear of marks",
                "dcqcn.enabled",
            ),
            (false, true) => (
                from,
                "this NIC has DCQCN off and ignores the CNPs of its receivers",
                "dcqcn.enabled",
            ),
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
