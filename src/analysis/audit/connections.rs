//! Checks that both ends of each connection agree on the path MTU, and that its congestion control
//! gets the signals that it needs.

use super::collector::FindingCollector;
use crate::fabric::Fabric;
use crate::results::Severity::{Info, Warning};
use crate::traffic::{Connection, Program, Role};

pub(super) fn check(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    check_dcqcn(fabric, program, findings);
    check_marks(fabric, program, findings);
    check_path_mtu(fabric, program, findings);
}

fn rdma_connections(program: &Program) -> impl Iterator<Item = &Connection> {
    program.connections.iter().filter(|connection| connection.attributes.tcp.is_none())
}

/// DCTCP, NSCC and TCP with ECN need packets that can be marked, and queues that mark.
fn check_marks(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    let mut checked = foldhash::HashSet::default();
    for connection in &program.connections {
        if !connection.is_ack_driven(fabric)
            || !connection.reacts_to_ecn(fabric)
            || connection.attributes.role == Role::ClearToSend
        {
            continue;
        }
        let (place, lack, fix) = if !connection.is_ecn_capable(fabric) {
            let from = connection.from;
            (
                (from.host, from.nic),
                "this NIC's packets are not ECN-capable",
                "set `nic.ecn_capable` here".into(),
            )
        } else if let Some(queue) = connection
            .queues(fabric)
            .find(|queue| checked.insert((queue.port, queue.priority)) && !queue.marks)
        {
            let fix = format!("set `switch.queues.{}.ecn.enabled` here", queue.priority);
            (queue.port, "its queue here does not mark", fix)
        } else {
            continue;
        };
        let workload = &program.workloads[usize::from(connection.attributes.workload)].name;
        let name = connection.algorithm_name(fabric);
        let what =
            format!("`{workload}` runs {name} with ECN, but {lack}, so no mark from here slows it");
        findings.add(
            Warning,
            "ecn_not_capable",
            fabric.topology.describe(place.0, place.1),
            what,
            fix,
        );
    }
}

/// A queue pair takes the smaller path MTU of its two NICs.
fn check_path_mtu(fabric: &Fabric, program: &Program, findings: &mut FindingCollector) {
    let mut reported = foldhash::HashSet::default();
    for connection in rdma_connections(program) {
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
    for connection in rdma_connections(program) {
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
