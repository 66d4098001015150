//! Why a priority that has PFC dropped packets.

use super::context::RunContext;
use super::loss_cause::LossCause;
use crate::analysis::audit::paths::PacketKind;
use crate::analysis::wording::size;
use crate::results::evidence::DropEvidence;
use crate::scenario::fault::FaultKind;
use crate::scenario::switch::WatchdogAction;

/// The kind of cause, what follows "because", and the next step.
type Reason = (&'static str, String, String);

pub(super) fn cause(run: &RunContext, drops: &DropEvidence) -> LossCause {
    let key = format!("switch.queues.{}", drops.priority);
    let (kind, because, next) = match drops.reason {
        "egress_limit" => (
            "egress limit",
            "this lossless queue reached its egress limit before PFC had stopped its senders"
                .into(),
            format!("remove `{key}.egress.limit` and `alpha`"),
        ),
        "wred" => (
            "early drop",
            "WRED is on for this lossless queue, and drops before PFC has stopped its senders"
                .into(),
            format!(
                "turn `{key}.wred.enabled` off, or raise `wred.kmin` above the depth at which PFC pauses"
            ),
        ),
        _ => unpaused_packets(run, drops)
            .or_else(|| disobedient_peer(run, drops))
            .unwrap_or_else(|| short_headroom(run, drops)),
    };
    LossCause::new(run, drops, ["threshold_mismatch", kind], because, next)
}

/// Packets that the peer sends from another priority than the one that they arrive on.
fn unpaused_packets(run: &RunContext, drops: &DropEvidence) -> Option<Reason> {
    let peer = run.peer(drops.place);
    let classifier = run.fabric.classifier(drops.place.0, drops.place.1);
    let was_dropped = |kind| match kind {
        PacketKind::Acks => drops.acks > 0,
        PacketKind::Cnps => drops.cnps > 0,
        PacketKind::Data => drops.packets > drops.acks + drops.cnps,
    };
    let &(class, sent_on) = run.classes_leaving(peer).iter().find(|(class, sent_on)| {
        *sent_on != drops.priority
            && classifier.priority(class.qos_tag) == usize::from(drops.priority)
            && was_dropped(class.kind)
    })?;
    let because = format!(
        "the {} of `{}` leave {} by priority {sent_on}, which this port never pauses for them, and arrive here on lossless priority {}",
        class.kind.to_string().replace("data", "packets"),
        run.workload_name(class.workload),
        run.node_name(peer),
        drops.priority,
    );
    Some(match run.is_host(peer) && class.nic_queue != class.priority {
        true => (
            "ACK queue",
            because,
            format!(
                "more headroom is not the cure; set `nic.ack_priority` to auto, or set `nic.ack_dscp` to a DSCP that maps to priority {sent_on}"
            ),
        ),
        false => (
            "other priority",
            because,
            format!(
                "more headroom is not the cure; make `trust` and `dscp_map` give DSCP {} the same priority at both ends of this link",
                class.qos_tag.dscp
            ),
        ),
    })
}

/// A peer that went on sending after a pause.
fn disobedient_peer(run: &RunContext, drops: &DropEvidence) -> Option<Reason> {
    let peer = run.peer(drops.place);
    let name = run.node_name(peer);
    let section = |port| if run.is_host(port) { "nic" } else { "switch" };
    let priority = drops.priority;
    let forwards = super::advice::watchdog(run, peer)
        .is_some_and(|rules| rules.action == WatchdogAction::Forward);
    let ignores = run
        .faults_at(peer)
        .any(|fault| fault.kind == FaultKind::IgnorePauses && fault.at.0 <= drops.first);
    let pause = run.fabric.pause(drops.place.0, drops.place.1);
    let rate = run.fabric.cable(peer.0, peer.1).rate;
    let lasts = crate::fabric::port::PauseRules::length(pause.quanta, rate);
    let has_lapsed = !pause.refresh_is_in_time
        && run.evidence.pauses.iter().any(|span| span.place == drops.place && span.paused > lasts);
    Some(if !run.is_lossless(peer, priority) {
        (
            "no PFC",
            format!(
                "{name} has PFC off on priority {priority}, and does not obey this port's pauses"
            ),
            format!("turn `{}.queues.{priority}.pfc.enabled` on at {name}", section(peer)),
        )
    } else if ignores {
        (
            "ignored",
            format!("{name} ignores pauses"),
            format!("more headroom is not the cure; mend the NIC of {name}"),
        )
    } else if forwards && run.facts(peer).watchdog_fired {
        (
            "forwarded",
            format!("the watchdog of {name} fired, and sends through this port's pauses"),
            "mend what kept this port pausing, or raise `switch.watchdog.detection`".into(),
        )
    } else if has_lapsed {
        (
            "lapsed",
            format!(
                "this port's pauses run out before it repeats them, so {name} resumes too soon"
            ),
            format!(
                "set `{}.pause.quanta` to 65535 and `pause.refresh` to 50%",
                section(drops.place)
            ),
        )
    } else if run.faults.link_goes_down(peer) {
        (
            "lost pause",
            "this link went down, which cleared its pauses".into(),
            "more headroom is not the cure; mend the link".into(),
        )
    } else {
        return None;
    })
}

fn short_headroom(run: &RunContext, drops: &DropEvidence) -> Reason {
    let (node, port) = drops.place;
    let priority = drops.priority;
    let used = run.facts(drops.place).peak_headroom_bytes;
    let section = if run.is_host(drops.place) { "nic" } else { "switch" };
    if !run.is_host(drops.place) {
        let plan = run.fabric.switch(node);
        let rules = &plan.ports[usize::from(port)];
        let cell = u64::from(plan.buffer.cell);
        let own = u64::from(rules.queues[usize::from(priority)].headroom) * cell;
        let has_own_room = used + u64::from(rules.link.largest_frame) + cell <= own;
        if let Some(pool) = plan.buffer.headroom_pool.filter(|_| has_own_room) {
            return (
                "headroom pool",
                format!(
                    "the shared headroom pool of {} ran out, while this port had used only {} of its own {}",
                    size(u64::from(pool) * cell),
                    size(used),
                    size(own)
                ),
                "raise `switch.buffer.headroom_pool`".into(),
            );
        }
    }
    (
        "short headroom",
        format!(
            "more arrived after a pause than the headroom of lossless priority {priority} holds, which was full at {}",
            size(used)
        ),
        format!("raise `{section}.queues.{priority}.pfc.headroom`, to auto or more"),
    )
}
