//! The next steps that several findings share. Each names the first thing that is missing, since
//! a threshold changes nothing while the mechanism that it tunes is off.

use super::context::RunContext;
use super::pause_trees::PauseTree;
use crate::analysis::wording::time;
use crate::results::evidence::NodePort;
use crate::scenario::congestion::CongestionControl;
use crate::scenario::dcqcn::Variant;
use crate::scenario::fault::FaultKind;
use crate::scenario::switch::{Watchdog, WatchdogAction};
use crate::traffic::{Connection, End};
use crate::units::Time;

pub(super) const NOT_THE_CURE: &str = "switch thresholds are not the cure and will not help";
/// An unbroken pause of this length means that a host has stopped, and is not merely slow.
pub(super) const STALL: Time = Time::from_us(1000);

/// A port's watchdog, if it has one that is on.
pub(super) fn watchdog(run: &RunContext, port: NodePort) -> Option<Watchdog> {
    (!run.is_host(port)).then(|| run.fabric.switch(port.0).ports[usize::from(port.1)].watchdog)?
}

/// A step for senders that marks do not slow.
enum Step {
    /// After it they will, if their queue marks.
    TowardsEcn(String),
    Other(String),
}

/// What keeps marks from slowing the senders of `flows`, and its cure. `None` if nothing does.
/// Without slow flows, all the senders that use `port` count.
fn unresponsive_senders(run: &RunContext, port: NodePort, flows: &[usize]) -> Option<Step> {
    let nic = |end: End| run.fabric.nic(end.host, end.nic);
    let name = |end: End| run.fabric.topology.name(end.host);
    let mut connections = Vec::from_iter(flows.iter().map(|&flow| run.connection(flow)));
    if flows.is_empty() {
        let crosses =
            |each: &&Connection| each.forward(run.fabric).path(run.fabric).any(|hop| hop == port);
        connections.extend(run.program.connections.iter().filter(crosses));
    }
    let others = Vec::from_iter(connections.extract_if(.., |each| each.is_ack_driven(run.fabric)));
    if let Some(step) = others.into_iter().find_map(|each| without_marks(run, each)) {
        return Some(Step::Other(step));
    }
    if !connections.is_empty() && connections.iter().all(|each| !nic(each.from).dcqcn_enabled) {
        return Some(Step::TowardsEcn("the senders do not run DCQCN, so no ECN threshold can slow them. Turn `nic.dcqcn.enabled` on first".into()));
    }
    let step = connections.into_iter().find_map(|&Connection { from, to, .. }| {
        if let Some(end) = [from, to].into_iter().find(|&end| !nic(end).dcqcn_enabled) {
            Some(format!("{} does not run DCQCN, so marks do not slow its flows. Turn `nic.dcqcn.enabled` on there first", name(end)))
        } else if !nic(from).ecn_capable {
            Some(format!("the packets of {} cannot be marked. Turn `nic.ecn_capable` on there first", name(from)))
        } else {
            run.has_fault((from.host, from.nic), FaultKind::IgnoreCnps)
                .then(|| format!("{} ignores CNPs, so no ECN threshold can slow it. Mend that NIC first", name(from)))
        }
    });
    step.map(Step::TowardsEcn)
}

/// The step for a connection whose congestion control follows ACKs, if marks do not slow it.
fn without_marks(run: &RunContext, connection: &Connection) -> Option<String> {
    let workload = run.workload_name(connection.attributes.workload);
    let step = match connection.nic_algorithm(run.fabric) {
        Some(CongestionControl::Hpcc) => "Lower `nic.hpcc.target_utilisation` or `nic.window`",
        Some(CongestionControl::Timely) => {
            "Lower `nic.timely.t_low` and `t_high`, or set `nic.window`"
        }
        _ if connection.is_ecn_capable(run.fabric) => return None,
        Some(_) => "Turn `nic.ecn_capable` on first",
        None => {
            "Give it a lossy queue of its own, and bound that with `egress.limit`; or turn the workload's `ecn` on"
        }
    };
    let name = connection.algorithm_name(run.fabric);
    Some(format!(
        "marks do not slow `{workload}`, which runs {name}, so no ECN threshold helps. {step}"
    ))
}

/// The step that lets ECN slow `flows` at a switch's queue, if anything is missing for that.
pub(super) fn missing_for_ecn(
    run: &RunContext,
    port: NodePort,
    priority: u8,
    flows: &[usize],
) -> Option<String> {
    let rules = &run.fabric.switch(port.0).ports[usize::from(port.1)].queues[usize::from(priority)];
    let key = format!("`switch.queues.{priority}.ecn.enabled`");
    match (unresponsive_senders(run, port, flows), rules.kmin() == u32::MAX) {
        (Some(Step::Other(step)), _) | (Some(Step::TowardsEcn(step)), false) => Some(step),
        (Some(Step::TowardsEcn(step)), true) => Some(format!("{step}, and {key} too")),
        (None, true) => Some(format!(
            "priority {priority} does not mark at {}. Turn {key} on",
            run.port_name(port)
        )),
        (None, false) => None,
    }
}

/// The step that makes the queue at a switch's port shallower.
pub(super) fn against_queue(run: &RunContext, port: NodePort, flows: &[usize]) -> String {
    let slowest = flows.iter().max_by_key(|&&flow| run.flow(flow).excess());
    let used = || run.classes_leaving(port).first().map_or(0, |(_, priority)| *priority);
    let priority = slowest.map_or_else(used, |&flow| run.priority_at(flow, port));
    missing_for_ecn(run, port, priority, flows).unwrap_or_else(|| {
        format!("lower `switch.queues.{priority}.ecn.kmin` and `kmax`, or raise `pmax`. {BURSTS}")
    })
}

const BURSTS: &str = "If the queue fills before the first CNPs arrive, thresholds cannot help: lower the fan-in, or set `nic.window`";

/// The step that shortens a tree's pauses, or keeps them from spreading.
pub(super) fn against_pauses(run: &RunContext, tree: &PauseTree) -> String {
    let root = tree.root_name(run);
    let key = format!("switch.queues.{}", tree.priority);
    let flows = run.flows_during(tree.root, tree.span());
    let missing = || missing_for_ecn(run, tree.root, tree.priority, &flows);
    if !tree.host_paused {
        return missing().unwrap_or_else(|| format!(
            "let ECN slow the senders before PFC does: lower `{key}.ecn.kmin` and `kmax` at {root}, raise `{key}.pfc.alpha` or `xoff`, or run `rocelab calibrate`. {BURSTS}"
        ));
    }
    let mend = format!("thresholds are not the cure; mend {root}");
    let facts = run.facts(tree.root);
    let longest = time(facts.longest_pause);
    if run.is_host(tree.root) {
        return mend;
    }
    if facts.longest_pause < STALL {
        return missing().map_or(mend.clone(), |step| {
            format!("{mend}. Until then, ECN can keep its pauses from spreading, but {step}")
        });
    }
    let meanwhile = match watchdog(run, tree.root) {
        None => format!(
            "turn `switch.watchdog.enabled` on, with `detection` well under the longest unbroken pause, {longest}"
        ),
        Some(rules) if !facts.watchdog_fired => format!(
            "lower `switch.watchdog.detection` from {} to well under the longest unbroken pause, {longest}",
            time(rules.detection.0)
        ),
        Some(rules) if rules.action == WatchdogAction::Alert => {
            "set `switch.watchdog.action` to drop, since alert frees nothing".into()
        }
        Some(_) => "lower `switch.watchdog.detection`, so that the watchdog fires sooner".into(),
    };
    format!("{mend}. Until then, {meanwhile}")
}

/// The step that gets a throttled sender back to its rate sooner.
pub(super) fn against_throttling(run: &RunContext, connection: &Connection) -> String {
    match connection.nic_algorithm(run.fabric) {
        Some(CongestionControl::Dcqcn) => {}
        Some(CongestionControl::Nscc) => return "raise `nic.nscc.target_delay`, or mark less with a higher `ecn.kmin`".into(),
        Some(other) => return format!("let it recover sooner, with a larger `nic.{other}.rate_ai`"),
        None => return "TCP starts slowly, and backs off at each loss; use more or longer connections, or give its queue more buffer".into(),
    }
    let nic = connection.sender(run.fabric);
    let (timer, step) = match nic.reaction_point.variant {
        Variant::Nvidia => ("rpg_time_reset", "rpg_ai_rate"),
        Variant::Paper => ("paper.increase_timer", "paper.rate_ai"),
    };
    format!(
        "let DCQCN recover sooner, with a shorter `nic.dcqcn.{timer}` or a larger `{step}`; or mark less, with a higher `ecn.kmin` and `kmax` or a lower `pmax`"
    )
}
