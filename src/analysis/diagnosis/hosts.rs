//! Findings on hosts that received or sent more slowly than their links allow.

use super::advice::NOT_THE_CURE;
use super::context::{MAX_PER_CODE, RunContext, SIGNIFICANT_RATIO};
use super::pause_trees::PauseTree;
use crate::analysis::wording::{percent, size, time};
use crate::results::Finding;
use crate::units::Time;

pub(super) fn host_limited(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    let pausing =
        trees.iter().filter(|tree| tree.host_paused).filter_map(|tree| slow_receiver(run, tree));
    pausing.chain(small_window(run)).chain(message_rate(run)).take(MAX_PER_CODE).collect()
}

/// The host at the root of `tree`, if its pauses slowed any flow.
fn slow_receiver(run: &RunContext, tree: &PauseTree) -> Option<Finding> {
    let span = tree.links[0].span();
    let paused_time = tree.links[0].paused_time;
    let flows = run.flows_during(tree.root, span);
    let message = format!(
        "this host's NIC paused its link for {}, which is {} of the time from {} to {}{}. Next: {NOT_THE_CURE}; make the host take data faster: look at its PCIe link, memory and NIC",
        time(paused_time),
        percent(paused_time.as_us() / (span.1 - span.0).as_us().max(1e-6)),
        time(span.0),
        time(span.1),
        run.delay_sentence(&flows),
    );
    (!flows.is_empty())
        .then(|| run.warning("host_limited", tree.root_name(run), span, &flows, message))
}

/// Slow flows whose window is well under their path's bandwidth-delay product (BDP).
fn small_window(run: &RunContext) -> Option<Finding> {
    let window_limited = |index: usize| {
        let connection = run.connection(index);
        let from = connection.from;
        let window = connection.attributes.window.or(run.fabric.nic(from.host, from.nic).window)?;
        let path = run.path(index);
        let one_way = path
            .iter()
            .map(|&(node, port)| run.fabric.cable(node, port))
            .fold(Time::ZERO, |sum, cable| sum + cable.flight);
        let bdp = path.iter().map(|&port| run.lowest_rate(port)).min()?.bytes_in(one_way * 2);
        let window_slowdown = bdp as f64 / window as f64;
        (window_slowdown >= SIGNIFICANT_RATIO && run.flow(index).slowdown() >= SIGNIFICANT_RATIO)
            .then_some((index, window, bdp))
    };
    let limited: Vec<_> = (0..run.evidence.slow_flows.len()).filter_map(window_limited).collect();
    let &(first, window, bdp) = limited.first()?;
    let flows = Vec::from_iter(limited.iter().map(|each| each.0));
    let message = format!(
        "a window of {} is under the {} that a round trip holds{}. Next: {NOT_THE_CURE}; raise `window`",
        size(window),
        size(bdp),
        run.delay_sentence(&flows)
    );
    Some(run.warning(
        "host_limited",
        run.fabric.topology.name(run.connection(first).from.host).into(),
        run.span_of_flows(&flows),
        &flows,
        message,
    ))
}

/// The first queue pair whose NIC's message rate leaves its link idle between back-to-back messages.
fn message_rate(run: &RunContext) -> Option<Finding> {
    run.program.connections.iter().find_map(|connection| {
        let from = connection.from;
        let plan = &run.program.workloads[usize::from(connection.attributes.workload)];
        let nic = run.fabric.nic(from.host, from.nic);
        let gap = Some(nic.message_gap.max(nic.qp_message_gap)).filter(|&gap| gap > Time::ZERO && plan.most_messages >= 100)?;
        let wire_bytes = plan.largest_message + u64::from(nic.framing.data(0, true, false));
        let wire_time = run.lowest_rate((from.host, from.nic)).time_of(wire_bytes);
        let message = format!(
            "this host's NIC starts a message every {} at most, and a message of `{}` takes {} on the wire, so a queue pair fills {} of the link. Next: {NOT_THE_CURE}; send larger messages",
            time(gap), plan.name, time(wire_time), percent(wire_time.as_us() / gap.as_us()),
        );
        (wire_time.scaled(SIGNIFICANT_RATIO) <= gap).then(|| {
            let host = run.fabric.topology.name(from.host).into();
            let span = (plan.start, run.evidence.duration.max(plan.start));
            run.warning("host_limited", host, span, &[], message)
        })
    })
}
