//! The finding on TCP and RDMA that slow each other at a switch port.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::context::{MIN_DELAY, RunContext, SIGNIFICANT_RATIO};
use super::spans::TimeSpan;
use crate::analysis::wording::{size, time};
use crate::results::evidence::NodePort;
use crate::results::{Finding, Severity, Status};
use crate::traffic::{Connection, Role};
use crate::units::Time;

/// A workload whose data leaves by a port, and its priority there.
#[derive(Clone, Copy)]
struct Sender {
    workload: u16,
    priority: u8,
}

/// A congested port where the two ran at the same time, and the flows that were slow then.
struct Meeting {
    port: NodePort,
    tcp: Sender,
    rdma: Sender,
    span: TimeSpan,
    flows: Vec<usize>,
}

/// The worst port where they share a queue, which is a warning, and the worst where they share only
/// the link and the buffer, which is a note.
pub(super) fn tcp_interference(run: &RunContext) -> Vec<Finding> {
    let mut meetings = meetings(run);
    meetings.sort_by_key(|each| Reverse(run.facts(each.port).peak_queue_bytes));
    let worst =
        |shared| meetings.iter().find(|each| (each.tcp.priority == each.rdma.priority) == shared);
    let in_one_queue = worst(true).map(|meeting| in_one_queue(run, meeting));
    in_one_queue.into_iter().chain(worst(false).map(|meeting| on_one_link(run, meeting))).collect()
}

/// The switch ports that a connection's data leaves by, each with its sender.
fn senders(run: &RunContext, connection: &Connection) -> Vec<(NodePort, Sender)> {
    let fabric = run.fabric;
    let (_, qos_tag) = connection.sender(fabric).classify(connection.attributes.qos_tag);
    let path = connection.forward(fabric).path(fabric);
    let hops = path.clone().zip(path.skip(1)).map(|(before, port)| {
        let (node, ingress) = run.peer(before);
        let priority = fabric.classifier(node, ingress).priority(qos_tag) as u8;
        (port, Sender { workload: connection.attributes.workload, priority })
    });
    hops.collect()
}

fn meetings(run: &RunContext) -> Vec<Meeting> {
    let of_kind = |is_tcp: bool| {
        let connections = run.program.connections.iter().filter(move |each| {
            each.attributes.tcp.is_some() == is_tcp && each.attributes.role != Role::ClearToSend
        });
        let mut by_port = IndexMap::<NodePort, IndexMap<_, Sender>>::new();
        for (port, sender) in connections.flat_map(|each| senders(run, each)) {
            by_port.entry(port).or_default().insert((sender.workload, sender.priority), sender);
        }
        by_port
    };
    let tcp = of_kind(true);
    let rdma = if tcp.is_empty() { IndexMap::new() } else { of_kind(false) };
    let mut meetings = Vec::new();
    for (&port, of_tcp) in tcp.iter().filter(|(port, _)| is_congested(run, **port)) {
        for &rdma in rdma.get(&port).into_iter().flat_map(IndexMap::values) {
            meetings.extend(of_tcp.values().filter_map(|&tcp| meeting(run, port, tcp, rdma)));
        }
    }
    meetings
}

fn is_congested(run: &RunContext, port: NodePort) -> bool {
    run.lowest_rate(port).time_of(run.facts(port).peak_queue_bytes) >= Time::from_us(5)
}

fn meeting(run: &RunContext, port: NodePort, tcp: Sender, rdma: Sender) -> Option<Meeting> {
    let [first, second] = [tcp, rdma].map(|sender| {
        let plan = &run.program.workloads[usize::from(sender.workload)];
        let took = Time::from_us(1).scaled(run.result.workloads[&plan.name].completion_us);
        (plan.start, plan.start.saturating_add(took))
    });
    let span = (first.0.max(second.0), first.1.min(second.1));
    let mut flows = run.flows_during(port, span);
    flows.retain(|&flow| {
        [tcp.workload, rdma.workload].contains(&run.connection(flow).attributes.workload)
            && run.flow(flow).slowdown() >= SIGNIFICANT_RATIO
    });
    let is_long = span.1.saturating_sub(span.0) >= MIN_DELAY;
    // A flow that `stop` cut short cannot be told to be slow.
    let is_slow = !flows.is_empty() || run.result.status != Status::Complete;
    (is_long && is_slow).then_some(Meeting { port, tcp, rdma, span, flows })
}

/// "`a` (TCP) and `b` (RDMA)".
fn names(run: &RunContext, Meeting { tcp, rdma, .. }: &Meeting) -> String {
    let [tcp, rdma] = [tcp, rdma].map(|sender| run.workload_name(sender.workload));
    format!("`{tcp}` (TCP) and `{rdma}` (RDMA)")
}

fn in_one_queue(run: &RunContext, meeting: &Meeting) -> Finding {
    let &Meeting { port, tcp, span, ref flows, .. } = meeting;
    let priority = tcp.priority;
    let mut drops = run.evidence.drops.iter();
    let dropped = drops.any(|drops| (drops.place, drops.priority) == (port, priority));
    let how = match (run.facts(port).marks > 0, dropped) {
        (true, true) => "Marks slow whichever is ECN-capable, and drops the other",
        (true, false) => {
            "The two answer marks differently, or TCP not at all, so one pushes the other back"
        }
        (false, true) => {
            "TCP fills the queue until it drops, and a drop costs RDMA far more than TCP"
        }
        (false, false) => "Nothing here slows TCP, so it fills the queue until PFC pauses both",
    };
    let other = (0..6).find(|&other| other != priority && !run.is_lossless(port, other));
    let message = format!(
        "{} share the queue of priority {priority} here, which reached {}. {how}{}. Next: thresholds are not the cure; give TCP a lossy queue of its own, with a `dscp` such as {}, and divide the link by the two queues' `weight`",
        names(run, meeting),
        size(run.facts(port).peak_queue_bytes),
        run.delay_sentence(flows),
        8 * other.unwrap_or(0),
    );
    run.warning("tcp_interference", run.port_name(port), span, flows, message)
}

fn on_one_link(run: &RunContext, meeting: &Meeting) -> Finding {
    let &Meeting { port, tcp, rdma, span, ref flows } = meeting;
    let rules = &run.fabric.switch(port.0).ports[usize::from(port.1)].scheduling;
    let [of_tcp, of_rdma] = [tcp.priority, rdma.priority];
    let strict = [of_tcp, of_rdma].into_iter().filter(|priority| rules.strict >> priority & 1 != 0);
    let (division, next) = match strict.max() {
        Some(first) => (
            format!("Priority {first} is strict, so the other gets only what it leaves"),
            format!("to give both a share, turn `switch.queues.{first}.strict` off"),
        ),
        None => {
            let [a, b] = [of_tcp, of_rdma].map(|priority| rules.weights[usize::from(priority)]);
            (
                format!("Their weights divide the link {a}:{b}"),
                format!("raise `switch.queues.{of_rdma}.weight` to favour RDMA"),
            )
        }
    };
    let message = format!(
        "{} share this link for {}, on priorities {of_tcp} and {of_rdma}. {division}{}. Next: {next}. TCP's backlog also takes shared buffer, and so lowers PFC's thresholds; `switch.queues.{of_tcp}.egress.limit` bounds it",
        names(run, meeting),
        time(span.1 - span.0),
        run.delay_sentence(flows),
    );
    let finding = run.warning("tcp_interference", run.port_name(port), span, flows, message);
    Finding { severity: Severity::Info, ..finding }
}
