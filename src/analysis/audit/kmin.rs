//! Finds the lossless queues in use that cannot reach Kmin before PFC acts, whatever the traffic.

use super::collector::FindingCollector;
use super::paths::{PacketKind, TrafficPaths};
use super::switch_audit::{Queues, SwitchAudit};
use crate::fabric::Fabric;
use crate::results::Severity::Warning;
use crate::traffic::Program;

/// Returns the queues that it reported.
pub(super) fn check(
    fabric: &Fabric,
    program: &Program,
    paths: &TrafficPaths,
    findings: &mut FindingCollector,
) -> Queues {
    let mut reported = Queues::default();
    if !program.connections.iter().any(|each| each.reacts_to_ecn(fabric)) {
        return reported;
    }
    let mut problems = foldhash::HashMap::default();
    for each in &paths.link_uses {
        let node = each.node;
        let priority = usize::from(each.priority);
        if paths.classes[each.class as usize].kind != PacketKind::Data
            || fabric.topology.is_host(node)
            || !fabric.pause(node, each.port).is_lossless(priority)
        {
            continue;
        }
        let switch = SwitchAudit::new(fabric, node);
        let queue = (each.port, priority);
        let kmin = switch.rules(queue).kmin();
        let problem = problems
            .entry((node, priority, kmin))
            .or_insert_with(|| unreachable(&switch, priority, kmin));
        if let Some(what) = problem.as_ref().filter(|_| reported.insert((node, queue))) {
            let key = format!("switch.queues.{priority}");
            let fix = format!(
                "lower `{key}.ecn.kmin` and `kmax` well under {}, at which a fan-in of 2 pauses",
                switch.size(switch.xoff_thresholds(&[queue, queue]).iter().sum())
            );
            findings.add(
                Warning,
                "pfc_before_ecn",
                fabric.topology.describe(node, each.port),
                what.clone(),
                fix,
            );
        }
    }
    reported
}

/// Why a queue of `priority` cannot reach `kmin`, if it cannot.
fn unreachable(switch: &SwitchAudit, priority: usize, kmin: u32) -> Option<String> {
    if kmin == u32::MAX {
        return None;
    }
    let groups = Vec::from_iter((0..switch.plan.ports.len() as u16).map(|port| (port, priority)));
    let depth: u64 = switch.xoff_thresholds(&groups).iter().sum();
    let pool = switch.plan.buffer.ingress_pools.iter().copied().max()?;
    let kmin_size = switch.size(kmin.into());
    if depth <= kmin.into() {
        return Some(format!(
            "priority {priority} pauses before it marks at any fan-in: Kmin is {kmin_size}, and even if every port of the switch feeds this queue, all of them have paused when it is {} deep",
            switch.size(depth),
        ));
    }
    (pool <= kmin).then(|| format!(
        "priority {priority} pauses before it marks whenever the queue's senders share a slice of the buffer: Kmin is {kmin_size}, and a slice's whole pool is {}",
        switch.size(pool.into()),
    ))
}
