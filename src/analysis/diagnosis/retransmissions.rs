//! Findings on packets that were sent again: after a timeout, or because they arrived out of order.

use std::cmp::Reverse;

use super::context::RunContext;
use crate::analysis::wording::{count, size, time};
use crate::results::Finding;
use crate::results::evidence::{DropEvidence, NodePort, PortEvidence};
use crate::scenario::congestion::CongestionControl;
use crate::traffic::{Connection, Transport};
use crate::units::Time;

impl RunContext<'_> {
    /// The NIC at which `counter` is highest, if that is above zero.
    fn worst_nic(&self, counter: impl Fn(&PortEvidence) -> u64) -> Option<NodePort> {
        let topology = &self.fabric.topology;
        let nics = topology
            .hosts()
            .flat_map(|host| (0..topology.ports(host).len() as u16).map(move |nic| (host, nic)));
        nics.filter(|&nic| counter(self.facts(nic)) > 0)
            .min_by_key(|&nic| Reverse(counter(self.facts(nic))))
    }

    /// The egress ports that a connection's data and ACKs leave by.
    fn round_trip(&self, connection: &Connection) -> impl Iterator<Item = NodePort> {
        let fabric = self.fabric;
        connection.forward(fabric).path(fabric).chain(connection.backward(fabric).path(fabric))
    }

    /// The longest that a packet can have waited at a port, in its queue or behind one pause.
    pub(super) fn longest_wait(&self, port: NodePort) -> Time {
        let facts = self.facts(port);
        self.lowest_rate(port).time_of(facts.peak_queue_bytes).saturating_add(facts.longest_pause)
    }

    /// Whether packets may have left their ECMP paths.
    fn paths_vary(&self) -> bool {
        self.program.connections.iter().any(|each| !each.has_own_path(self.fabric))
            || self.result.events.iter().any(|event| event.what.starts_with("routes"))
    }

    /// The largest loss of data or ACKs on a link of a path or, if paths vary, anywhere.
    pub(super) fn loss_on(&self, is_on_path: impl Fn(NodePort) -> bool) -> Option<&DropEvidence> {
        let mut losses = self.evidence.drops.iter().filter(|drops| drops.packets > drops.cnps);
        let on_path = losses
            .clone()
            .find(|drops| is_on_path(drops.place) || is_on_path(self.peer(drops.place)));
        on_path.or_else(|| losses.next().filter(|_| self.paths_vary()))
    }

    /// The span of `flows`, or else of the run's traffic.
    fn span_or_run(&self, flows: &[usize]) -> (Time, Time) {
        let start = self.program.workloads.iter().map(|plan| plan.start).min().unwrap_or_default();
        if flows.is_empty() {
            (start, self.evidence.duration.max(start))
        } else {
            self.span_of_flows(flows)
        }
    }
}

/// The NIC with most timeouts, and whether a loss or a mere delay caused them.
pub(super) fn timeouts(run: &RunContext) -> Option<Finding> {
    let nic = run.worst_nic(|facts| facts.timeouts)?;
    let posts_here = |each: &&Connection| (each.initiator().host, each.initiator().nic) == nic;
    let connections = Vec::from_iter(run.program.connections.iter().filter(posts_here));
    let ports = indexmap::IndexSet::<_>::from_iter(
        connections.iter().flat_map(|each| run.round_trip(each)),
    );
    let first = connections.iter().min_by_key(|each| each.first_timeout(run.fabric))?;
    let timeout = first.first_timeout(run.fabric);
    let key = match first.transport(run.fabric) {
        Transport::Uet => "`nic.nscc.timeout`",
        _ if first.attributes.tcp.is_some() || first.attributes.timeout == Some(timeout) => {
            "`timeout` in the workload"
        }
        _ if timeout < first.timeout(run.fabric) => "`nic.adaptive_retransmission.first`",
        _ => "`nic.timeout`",
    };
    let flows = Vec::from_iter((0..run.evidence.slow_flows.len()).filter(|&flow| {
        posts_here(&run.connection(flow)) && run.flow(flow).end - run.flow(flow).start >= timeout
    }));
    let (because, next) = match run.loss_on(|port| ports.contains(&port)) {
        Some(drops) => (
            format!(
                "{} dropped packets ({}), and only a timeout recovers a loss that no NAK reports, such as that of a flow's last packet",
                run.port_name(drops.place),
                drops.reason
            ),
            format!(
                "stop that loss. A shorter {key} makes each such loss cheaper, while it stays above the longest round trip{}",
                connectx_hint(run, first),
            ),
        ),
        None => timeout_without_loss(run, &connections, timeout, key)?,
    };
    let message = format!(
        "this NIC had {} of {}, of the run's {}, because {because}{}. Next: {next}",
        count(run.facts(nic).timeouts as usize, "retransmission timeout"),
        time(timeout),
        run.result.totals.timeouts.unwrap_or(0),
        run.delay_sentence(&flows),
    );
    Some(run.warning(
        "retransmit_timeout",
        run.port_name(nic),
        run.span_or_run(&flows),
        &flows,
        message,
    ))
}

/// A sentence for a RoCE connection that waits far longer than a ConnectX would, led by ". ".
fn connectx_hint(run: &RunContext, connection: &Connection) -> &'static str {
    let is_standard = connection.transport(run.fabric) == Transport::Roce
        && connection.sender(run.fabric).adaptive_timeout == Time::NEVER;
    match is_standard && connection.timeout(run.fabric) > Time::from_us(50_000) {
        true => {
            ". A real ConnectX resends sooner and slows down, as the `nic.profile`s that end in _v2 do"
        }
        false => "",
    }
}

/// Why `connections` timed out although nothing was dropped on their paths, and the next step.
fn timeout_without_loss(
    run: &RunContext,
    connections: &[&Connection],
    timeout: Time,
    key: &str,
) -> Option<(String, String)> {
    let ports = connections.iter().flat_map(|each| run.round_trip(each));
    let slowest = ports.max_by_key(|&port| run.longest_wait(port))?;
    let facts = run.facts(slowest);
    let is_queueing = run.longest_wait(slowest) * 2 >= timeout;
    let is_roce = connections.iter().any(|each| each.transport(run.fabric) == Transport::Roce);
    if is_roce && !is_queueing && run.paths_vary() && run.result.totals.naks > Some(0) {
        let because = "packets overtook each other on different paths, and the receiver discarded those that came early, although nothing was lost in the fabric";
        return Some((
            because.into(),
            "turn `nic.out_of_order` on, or set `routing.balancing` to ecmp".into(),
        ));
    }
    let slow_host = connections
        .iter()
        .find_map(|each| Some((each.to.host, run.receive_rate((each.to.host, each.to.nic))?)));
    let waits = [
        (facts.peak_queue_bytes > 0)
            .then(|| format!("queued up to {}", size(facts.peak_queue_bytes))),
        (facts.longest_pause > Time::ZERO)
            .then(|| format!("was paused for up to {} at a time", time(facts.longest_pause))),
    ];
    let waits = Vec::from_iter(waits.into_iter().flatten()).join(" and ");
    let wait = match slow_host.filter(|_| !is_queueing) {
        Some((host, rate)) => {
            format!("{} takes data at only {rate}", run.fabric.topology.name(host))
        }
        None if waits.is_empty() => "the round trip alone takes too long".into(),
        None => format!("{} {waits}", run.port_name(slowest)),
    };
    Some((
        format!(
            "ACKs came later than the timeout, although nothing was lost on their paths: {wait}"
        ),
        format!("raise {key} well above the longest round trip"),
    ))
}

/// More NAKs than drops, on a fabric that sends one queue pair's packets over several paths.
pub(super) fn reordering(run: &RunContext) -> Option<Finding> {
    let totals = &run.result.totals;
    let balancing = run.fabric.routing.balancing;
    if balancing.is_static()
        || totals.naks <= totals.drops
        || totals.retransmitted_packets == Some(0)
    {
        return None;
    }
    let nic = run.worst_nic(|facts| facts.naks)?;
    let rules = run.fabric.nic(nic.0, nic.1);
    // Ultra Ethernet keeps packets in any order, and its NACKs are of trimmed ones.
    if rules.congestion.algorithm == CongestionControl::Nscc {
        return None;
    }
    // Repeated NAKs outnumber the drops that caused them.
    if totals.drops > Some(0)
        && (rules.nak_repeat != Time::NEVER || rules.out_of_order || rules.selective_repeat)
    {
        return None;
    }
    let flows = run.flows_through(run.peer(nic));
    let next = match rules.out_of_order {
        true => "raise `nic.reorder_wait`",
        false => "turn `nic.out_of_order` on",
    };
    let message = format!(
        "`routing.balancing` is {balancing}, so packets overtook each other, and this NIC took that for loss and sent {}. In all, the run resent {} and dropped {}{}. Next: thresholds are not the cure; {next}, or set `routing.balancing` to ecmp",
        count(run.facts(nic).naks as usize, "NAK"),
        count(totals.retransmitted_packets.unwrap_or(0) as usize, "packet"),
        totals.drops.unwrap_or(0),
        run.delay_sentence(flows),
    );
    Some(run.warning("reordering", run.port_name(nic), run.span_or_run(flows), flows, message))
}
