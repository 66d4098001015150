//! The finding on equal-cost paths that are loaded unevenly.

use std::cmp::Reverse;

use super::context::{RunContext, SIGNIFICANT_RATIO};
use crate::analysis::wording::{count, percent, size};
use crate::results::Finding;
use crate::results::evidence::NodePort;
use crate::units::Time;

/// A link between switches that is the bottleneck of its flows, while an equal-cost link has far
/// less to do.
struct OverloadedLink {
    port: NodePort,
    /// The least busy port of the same ECMP group.
    sibling: NodePort,
    flows: Vec<usize>,
}

/// Reports the busiest of the overloaded links.
pub(super) fn asymmetric_congestion(run: &RunContext) -> Vec<Finding> {
    let overloaded = overloaded_links(run);
    let worst = overloaded.iter().max_by_key(|link| (run.busy_time(link.port), Reverse(link.port)));
    let Some(&OverloadedLink { port, sibling, ref flows }) = worst else { return Vec::new() };
    let utilisation = |port: NodePort| {
        percent((run.busy_time(port).as_us() / run.evidence.duration.as_us()).min(1.0))
    };
    let rate = run.lowest_rate(port);
    let next = if rate < run.lowest_rate(sibling).max(run.fabric.cable(port.0, port.1).rate) {
        format!("this link runs at {rate} and gets a full share, so mend it or take it out")
    } else {
        "flows collide by hash, so use more `queue_pairs`, or pinned, flowlet or adaptive `routing.balancing`".into()
    };
    let others = if overloaded.len() > 1 {
        format!(". It is the worst of {}", count(overloaded.len(), "such link"))
    } else {
        String::new()
    };
    let message = format!(
        "this link was {} used and queued up to {}, while {}, an equally short way, was {} used{}{others}. Next: thresholds are not the cure; {next}",
        utilisation(port),
        size(run.facts(port).peak_queue_bytes),
        run.port_name(sibling),
        utilisation(sibling),
        run.delay_sentence(flows),
    );
    let span = run.span_of_flows(flows);
    vec![run.warning("asymmetric_congestion", run.port_name(port), span, flows, message)]
}

fn overloaded_links(run: &RunContext) -> Vec<OverloadedLink> {
    let topology = &run.fabric.topology;
    let faces_switch = |port: NodePort| !topology.is_host(run.peer(port).0);
    let is_congested = |&port: &NodePort| {
        faces_switch(port)
            && run.lowest_rate(port).time_of(run.facts(port).peak_queue_bytes) >= Time::from_us(10)
            && run.busy_time(port) * 4 >= run.evidence.duration
    };
    // Comparing with each switch's least busy port is cheap, and spares a well-balanced run from
    // computing the paths of all its flows.
    let least_busy = Vec::from_iter(topology.nodes().map(|node| {
        let ports = (0..topology.ports(node).len() as u16).map(|port| (node, port));
        ports
            .filter(|&port| faces_switch(port))
            .map(|port| run.busy_time(port))
            .min()
            .unwrap_or_default()
    }));
    run.switch_ports()
        .filter(is_congested)
        .filter(|&port| {
            least_busy[port.0 as usize].scaled(SIGNIFICANT_RATIO) <= run.busy_time(port)
        })
        .filter_map(|port| {
            let flows = bottlenecked_flows(run, port);
            let sibling = underused_sibling(run, port, *flows.first()?)?;
            Some(OverloadedLink { port, sibling, flows })
        })
        .collect()
}

/// The slowed flows on whose paths no port is more than 5% busier than `port`.
fn bottlenecked_flows(run: &RunContext, port: NodePort) -> Vec<usize> {
    let is_bottlenecked = |&flow: &usize| {
        run.flow(flow).slowdown() >= SIGNIFICANT_RATIO
            && run
                .path(flow)
                .iter()
                .all(|&other| run.busy_time(other) <= run.busy_time(port).scaled(1.05))
    };
    run.flows_through(port).iter().copied().filter(is_bottlenecked).collect()
}

/// The least busy port that `flow` could have taken in place of `port`, if it is far less busy.
fn underused_sibling(run: &RunContext, port: NodePort, flow: usize) -> Option<NodePort> {
    let address = run.connection(flow).forward(run.fabric).address;
    let ecmp_ports = run.fabric.routes.table(port.0).choices(address);
    ecmp_ports
        .iter()
        .map(|&other| (port.0, other))
        .filter(|&other| !run.faults.link_goes_down(other))
        .min_by_key(|&other| run.busy_time(other))
        .filter(|&other| run.busy_time(other).scaled(SIGNIFICANT_RATIO) <= run.busy_time(port))
}
