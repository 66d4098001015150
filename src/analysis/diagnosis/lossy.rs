//! Why a switch dropped packets of a priority that has no PFC.

use super::advice::missing_for_ecn;
use super::context::RunContext;
use super::loss_cause::LossCause;
use crate::analysis::audit::paths::{PacketClass, PacketKind, lossless_dscp};
use crate::analysis::wording::{percent, size};
use crate::results::Severity;
use crate::results::evidence::{DropEvidence, NodePort};
use crate::traffic::{Connection, Transport};
use crate::units::Time;

pub(super) fn cause(run: &RunContext, drops: &DropEvidence) -> LossCause {
    let is_cnps = 2 * drops.cnps > drops.packets;
    let code = if is_cnps { "cnp_loss" } else { "packet_loss" };
    let priority = drops.priority;
    if let Some((because, next)) = full_pool(run, drops) {
        return LossCause::new(run, drops, [code, "full pool"], because, next);
    }
    let queue = match drops.reason {
        "ingress_limit" => fed_queue(run, drops),
        _ => drops.place,
    };
    let peak = size(run.facts(queue).peak_queue_bytes);
    let limit = match drops.reason {
        "wred" => format!("WRED drops early on this queue, which reached {peak}"),
        "ingress_limit" => format!(
            "this port's ingress group reached its limit, behind the queue at {}",
            run.port_name(queue)
        ),
        _ => format!("the queue here reached its limit, at {peak}"),
    };
    let Some(class) = dropped_data(run, drops).filter(|_| !is_cnps) else {
        let next = format!(
            "keep data off priority {priority}, make `switch.queues.{priority}` `strict`, and raise its limit"
        );
        return LossCause::new(run, drops, [code, "control packets"], limit, next);
    };
    if class.transport != Transport::Roce {
        return without_pfc_by_design(run, drops, class, limit);
    }
    let (kind, why_lossy, next) = lossy_priority(run, drops, queue, class);
    let Some(utilisation) = microburst(run, drops, queue) else {
        return LossCause::new(run, drops, [code, kind], format!("{why_lossy}, and {limit}"), next);
    };
    let because = format!(
        "{why_lossy}, and in short bursts {limit}. Averages hide this, since the port was only {} used",
        percent(utilisation)
    );
    let next =
        format!("{next}. More buffer for the queue, or bursts that are spread out, would help too");
    LossCause::new(run, drops, ["microburst_loss", kind], because, next)
}

/// TCP and Ultra Ethernet need no PFC. TCP's drops are only a note, since they are its signal.
fn without_pfc_by_design(
    run: &RunContext,
    drops: &DropEvidence,
    class: PacketClass,
    limit: String,
) -> LossCause {
    let queue = format!("switch.queues.{}", drops.priority);
    let name = run.workload_name(class.workload);
    if class.transport == Transport::Uet {
        let because = format!("{limit}, and `{name}` learns of a drop only by a timeout");
        let ports = &run.fabric.switch(drops.place.0).ports;
        let rules = &ports[usize::from(drops.place.1)].queues[usize::from(drops.priority)];
        let next = match rules.trim_dscp {
            None => {
                format!("turn `{queue}.trim.enabled` on, so that a NACK reports each loss at once")
            }
            Some(_) => format!(
                "set `{queue}.trim.dscp` to that of a strict queue with room, such as 48, and raise any ingress limit"
            ),
        };
        return LossCause::new(run, drops, ["packet_loss", "no trimming"], because, next);
    }
    let because = format!("TCP, as `{name}` is, sends more until something is lost, and {limit}");
    let is_dropped = |connection: &&Connection| connection.attributes.workload == class.workload;
    let flows = run.flows_at_loss(drops);
    let connection = flows.iter().map(|&flow| run.connection(flow)).find(is_dropped);
    let first = match connection.is_some_and(|connection| connection.is_ecn_capable(run.fabric)) {
        true => "",
        false => "give the workload the `congestion_control` dctcp, and ",
    };
    let next = format!(
        "these drops are normal. To avoid them, {first}have `{queue}.ecn.enabled` on, with `kmin` and `kmax` well under the limit"
    );
    let cause = LossCause::new(run, drops, ["packet_loss", "TCP"], because, next);
    LossCause { severity: Severity::Info, ..cause }
}

/// The ports of the switch that dropped.
fn ports(run: &RunContext, drops: &DropEvidence) -> impl Iterator<Item = NodePort> + use<> {
    let node = drops.place.0;
    (0..run.fabric.topology.ports(node).len() as u16).map(move |port| (node, port))
}

/// The deepest queue that the flows of a dropping ingress port go to.
fn fed_queue(run: &RunContext, drops: &DropEvidence) -> NodePort {
    let flows = run.flows_at_loss(drops);
    let fed = flows.iter().flat_map(|&flow| run.path(flow)).filter(|port| port.0 == drops.place.0);
    let depth = |port: &NodePort| run.facts(*port).peak_queue_bytes;
    fed.copied()
        .max_by_key(depth)
        .or_else(|| ports(run, drops).max_by_key(depth))
        .unwrap_or(drops.place)
}

/// A class of data that rides the dropped priority at the port that dropped.
fn dropped_data(run: &RunContext, drops: &DropEvidence) -> Option<PacketClass> {
    let port = run.sending_port(drops);
    let classifier = run.fabric.classifier(drops.place.0, drops.place.1);
    let rides = |(class, sent_on): &&(PacketClass, u8)| {
        let priority = if port == drops.place {
            usize::from(*sent_on)
        } else {
            classifier.priority(class.qos_tag)
        };
        class.kind == PacketKind::Data && priority == usize::from(drops.priority)
    };
    // After a failure, packets may come by ports that are on no shortest path.
    let anywhere =
        || run.fabric.topology.hosts().flat_map(|host| run.classes_leaving((host, 0))).find(rides);
    // A drop costs RDMA more than TCP.
    let leaving = run.classes_leaving(port).iter().filter(rides);
    let found = leaving.min_by_key(|(class, _)| class.transport == Transport::Tcp);
    found
        .or_else(|| anywhere().filter(|_| drops.packets > drops.acks + drops.cnps))
        .map(|(class, _)| *class)
}

/// The cause and the next step, if other queues had taken the buffer that this one needed.
fn full_pool(run: &RunContext, drops: &DropEvidence) -> Option<(String, String)> {
    let plan = run.fabric.switch(drops.place.0);
    let priority = drops.priority;
    let rules = &plan.ports[usize::from(drops.place.1)].queues[usize::from(priority)];
    let bytes = |cells: u32| u64::from(cells) * u64::from(plan.buffer.cell);
    let depth = |port: &NodePort| run.facts(*port).peak_queue_bytes;
    let queued: u64 = ports(run, drops).map(|port| depth(&port)).sum();
    let pool = plan.buffer.egress_pool;
    let deepest = ports(run, drops).max_by_key(depth)?;
    let lossless_there = |&&(class, on): &&(PacketClass, u8)| {
        class.kind == PacketKind::Data && run.is_lossless(deepest, on)
    };
    let lossless = run.classes_leaving(deepest).iter().find(lossless_there).map(|(_, on)| *on);
    let is_starved = match drops.reason {
        "ingress_limit" => {
            rules.ingress.is_unlimited() && lossless.is_some()
                || dropped_data(run, drops).is_none() && rules.ingress.fixed_limit().is_none()
        }
        "egress_limit" => {
            // Alone, a queue would get at least the limit that half of the pool gives, or that half.
            let alone = bytes(rules.egress.limit(pool / 2).min(pool / 2));
            let is_shallow = depth(&drops.place) < alone / 2 || dropped_data(run, drops).is_none();
            is_shallow && queued >= bytes(pool) / 2
        }
        _ => false,
    };
    let filler = if lossless.is_some() { "lossless traffic" } else { "other traffic" };
    let because = format!(
        "{filler} had filled the pool of shared buffer, {}, and left priority {priority} no room. The deepest queue was at {}, with {}",
        size(bytes(pool)),
        run.port_name(deepest),
        size(depth(&deepest))
    );
    let limit = lossless.map_or("the other queues' `egress.alpha`".into(), |on| {
        format!("`switch.queues.{on}.pfc.alpha` or `xoff`")
    });
    let next = format!(
        "keep buffer for this priority with `switch.queues.{priority}.guaranteed`, such as 9KiB for CNPs, or lower {limit}"
    );
    is_starved.then_some((because, next))
}

/// The kind of cause, why `class` is on a priority without PFC, and the next step.
fn lossy_priority(
    run: &RunContext,
    drops: &DropEvidence,
    queue: NodePort,
    class: PacketClass,
) -> (&'static str, String, String) {
    let priority = drops.priority;
    let dscp = class.qos_tag.dscp;
    let name = run.workload_name(class.workload);
    let pfc = format!("queues.{priority}.pfc.enabled");
    let switch = run.node_name(drops.place);
    if class.lossless && class.priority == priority {
        let why =
            format!("priority {priority} has PFC at the senders of `{name}` but not at {switch}");
        return ("no PFC here", why, format!("turn `switch.{pfc}` on along the whole path"));
    }
    if class.lossless {
        let why = format!(
            "{switch} puts DSCP {dscp} of `{name}` on lossy priority {priority}, and not on priority {} as the senders do",
            class.priority
        );
        let next = format!(
            "make `switch.trust` and `dscp_map` put DSCP {dscp} on priority {}",
            class.priority
        );
        return ("other priority", why, next);
    }
    if let Some((wanted, lossless)) = lossless_dscp(run.fabric, drops.place.0, drops.place.1) {
        let why = format!(
            "DSCP {dscp} puts flows of `{name}` on lossy priority {priority}, which has no PFC"
        );
        return (
            "lossy DSCP",
            why,
            format!("give those flows DSCP {wanted}, which rides lossless priority {lossless}"),
        );
    }
    let mut flows = run.flows_during(queue, (drops.first, run.evidence.duration));
    flows.retain(|&flow| run.priority_at(flow, queue) == priority);
    let ecn = missing_for_ecn(run, queue, priority, &flows).unwrap_or_else(|| {
        format!("lower `switch.queues.{priority}.ecn.kmin` and `kmax` well under the queue's limit")
    });
    let next = format!(
        "turn PFC on, with `switch.{pfc}` and `nic.{pfc}` and no `egress.limit`. Or let ECN slow the senders: {ecn}"
    );
    ("lossy fabric", format!("priority {priority} of `{name}` has no PFC"), next)
}

/// The queue's utilisation, if that is under a half and the burst that overflowed it was short.
fn microburst(run: &RunContext, drops: &DropEvidence, queue: NodePort) -> Option<f64> {
    const LONGEST_BURST: Time = Time::from_us(1000);
    let utilisation =
        (run.busy_time(queue) + run.facts(queue).paused).as_us() / run.evidence.duration.as_us();
    // Timeouts stretch a run until any port looks idle, so the burst itself must be short too.
    let flows = run.flows_during(queue, (drops.first, drops.first));
    let burst = flows.iter().fold(Time::ZERO, |sum, &flow| sum + run.flow(flow).ideal);
    (utilisation < 0.5 && burst <= LONGEST_BURST).then_some(utilisation)
}
