//! Hosts that could not take, or would not send, what their links can carry.

use super::pause_trees::Tree;
use super::{Case, HURT, LISTED};
use crate::analysis::wording::{percent, size, time};
use crate::results::Finding;
use crate::units::Time;

const NOT_THE_CURE: &str = "switch thresholds are not the cure";

pub(super) fn host_limited(case: &Case, trees: &[Tree]) -> Vec<Finding> {
    let pausing =
        trees.iter().filter(|tree| tree.host_paused).filter_map(|tree| slow_receiver(case, tree));
    pausing
        .chain(overflows(case))
        .chain(small_window(case))
        .chain(message_rate(case))
        .take(LISTED)
        .collect()
}

fn slow_receiver(case: &Case, tree: &Tree) -> Option<Finding> {
    let span = tree.branches[0].span();
    let held = tree.branches[0].held;
    let flows = case.during(tree.root, span);
    let message = format!(
        "its NIC paused its link for {}, which is {} of the time from {} to {}{}. Next: {NOT_THE_CURE}; look at the host's PCIe link, memory and NIC",
        time(held),
        percent(held.as_us() / (span.1 - span.0).as_us().max(1e-6)),
        time(span.0),
        time(span.1),
        case.harm(&flows),
    );
    (!flows.is_empty())
        .then(|| case.warning("host_limited", tree.root_name(case), span, &flows, message))
}

fn overflows<'a>(case: &'a Case) -> impl Iterator<Item = Finding> + 'a {
    case.drops(&["receive_buffer_full"]).map(|(port, drops)| {
        let span = (Time::from_ps((drops.first_us * 1e6) as u64), case.evidence.duration);
        let flows = case.during(case.peer(port), span);
        let message = format!(
            "its receive buffer overflowed and lost {} packets, from {}{}. Next: {NOT_THE_CURE}; let the NIC pause priority {}, and find why the host is slow",
            drops.packets, time(span.0), case.harm(&flows), drops.priority,
        );
        case.warning("host_limited", drops.node.clone(), span, &flows, message)
    })
}

/// Flows whose window is under what their path holds, and that took about what that alone explains.
fn small_window(case: &Case) -> Option<Finding> {
    let short = |index: usize| {
        let connection = case.connection(index);
        let from = connection.from;
        let window =
            connection.attributes.window.or(case.fabric.nic(from.host, from.nic).window)?;
        let path = case.path(index);
        let one_way = path
            .iter()
            .map(|&(node, port)| case.fabric.cable(node, port))
            .fold(Time::ZERO, |sum, cable| sum + cable.flight);
        let holds = path.iter().map(|&port| case.rate(port)).min()?.bytes_in(one_way * 2);
        let explained = holds as f64 / window as f64;
        (explained >= HURT && case.flow(index).slowdown() >= HURT).then_some((index, window, holds))
    };
    let short: Vec<_> = (0..case.evidence.slow_flows.len()).filter_map(short).collect();
    let &(first, window, holds) = short.first()?;
    let flows = Vec::from_iter(short.iter().map(|each| each.0));
    let message = format!(
        "a window of {} is under the {} that a round trip holds{}. Next: {NOT_THE_CURE}; raise `window`",
        size(window),
        size(holds),
        case.harm(&flows)
    );
    Some(case.warning(
        "host_limited",
        case.fabric.topology.name(case.connection(first).from.host).into(),
        case.span_of(&flows),
        &flows,
        message,
    ))
}

/// A queue pair whose messages follow each other, and leave its link idle between them.
fn message_rate(case: &Case) -> Option<Finding> {
    case.program.connections.iter().find_map(|connection| {
        let (from, plan) = (connection.from, &case.program.workloads[usize::from(connection.attributes.workload)]);
        let nic = case.fabric.nic(from.host, from.nic);
        let gap = Some(nic.message_gap.max(nic.qp_message_gap)).filter(|&gap| gap > Time::ZERO && plan.longest_train >= 100)?;
        let sending = case.rate((from.host, from.nic)).time_of(plan.largest_message + u64::from(nic.framing.data(0, true, false)));
        let message = format!(
            "its NIC starts a message every {} at most, and those of `{}` take {} on the wire, so a queue pair fills {} of the link. Next: {NOT_THE_CURE}; send larger messages",
            time(gap), plan.name, time(sending), percent(sending.as_us() / gap.as_us()),
        );
        (sending.scaled(HURT) <= gap).then(|| case.warning("host_limited", case.fabric.topology.name(from.host).into(), (plan.start, case.evidence.duration.max(plan.start)), &[], message))
    })
}
