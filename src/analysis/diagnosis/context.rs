//! The finished run that every rule of the diagnosis queries, and the wording that the rules share.

use std::cell::OnceCell;

use super::spans::TimeSpan;
use crate::analysis::audit::paths::{PacketClass, TrafficPaths};
use crate::analysis::wording::{count, list_first_few, time};
use crate::fabric::Fabric;
use crate::fabric::faults::FaultSchedule;
use crate::results::evidence::{Evidence, GroupedIndices, NodePort, PortEvidence, SlowFlow};
use crate::results::{Finding, RunResult, Severity};
use crate::scenario::fault::{Fault, FaultKind};
use crate::topology::Gpu;
use crate::traffic::{Connection, Program};
use crate::units::{Rate, Time};

/// The most findings that are listed for one code.
pub(super) const MAX_PER_CODE: usize = 3;
/// The least slowdown, or ratio of times or loads, that is worth a finding.
pub(super) const SIGNIFICANT_RATIO: f64 = 1.5;
/// A delay under this is not worth a finding, however many times the ideal it is.
pub(super) const MIN_DELAY: Time = Time::from_us(100);

/// A finished run. Its methods identify a flow by its index in `evidence.slow_flows`.
pub(super) struct RunContext<'a> {
    pub fabric: &'a Fabric,
    pub program: &'a Program,
    pub faults: &'a FaultSchedule,
    pub result: &'a RunResult,
    pub evidence: &'a Evidence<'a>,
    /// Built on first use, since a healthy run needs the paths of few flows or none.
    flow_paths: OnceCell<FlowPaths>,
    /// The packets that can leave by each port, each with its priority there. Built on first use.
    classes: OnceCell<foldhash::HashMap<NodePort, Vec<(PacketClass, u8)>>>,
}

/// The path of every slow flow, and the slow flows of every port.
struct FlowPaths {
    /// The egress ports of all the paths, end to end.
    hops: Vec<NodePort>,
    /// Where each slow flow's part of `hops` begins, and where the last ends.
    bounds: Vec<usize>,
    /// For each node, the key of its port 0 in `by_port`.
    first_port: Vec<usize>,
    by_port: GroupedIndices,
}

impl<'a> RunContext<'a> {
    pub fn new(
        fabric: &'a Fabric,
        program: &'a Program,
        faults: &'a FaultSchedule,
        result: &'a RunResult,
        evidence: &'a Evidence<'a>,
    ) -> Self {
        Self {
            fabric,
            program,
            faults,
            result,
            evidence,
            flow_paths: OnceCell::new(),
            classes: OnceCell::new(),
        }
    }

    pub fn flow(&self, index: usize) -> &SlowFlow<'_> {
        &self.evidence.slow_flows[index]
    }

    pub fn connection(&self, flow: usize) -> &Connection {
        self.program.connection(self.flow(flow).connection)
    }

    /// The egress ports that a flow leaves by, from its NIC on.
    pub fn path(&self, flow: usize) -> &[NodePort] {
        let FlowPaths { hops, bounds, .. } = self.flow_paths();
        &hops[bounds[flow]..bounds[flow + 1]]
    }

    /// As [`Self::path`], without computing the paths of all the other flows.
    pub fn uncached_path(&self, flow: usize) -> Vec<NodePort> {
        let usual = || self.connection(flow).forward(self.fabric).path(self.fabric).collect();
        self.flow(flow).detour.map_or_else(usual, Vec::from)
    }

    /// The slow flows that leave by a port.
    pub fn flows_through(&self, (node, port): NodePort) -> &[usize] {
        self.flow_paths()
            .by_port
            .of(self.flow_paths().first_port[node as usize] + usize::from(port))
    }

    fn flow_paths(&self) -> &FlowPaths {
        self.flow_paths.get_or_init(|| {
            // Most paths cross a leaf, a spine and a leaf.
            let fabric = self.fabric;
            let mut hops = Vec::with_capacity(4 * self.evidence.slow_flows.len());
            let mut bounds = vec![0];
            for flow in &self.evidence.slow_flows {
                match flow.detour {
                    Some(detour) => hops.extend(detour),
                    None => hops.extend(
                        self.program.connection(flow.connection).forward(fabric).path(fabric),
                    ),
                }
                bounds.push(hops.len());
            }
            let mut first_port = Vec::new();
            let mut ports = 0;
            for of_node in &self.evidence.ports {
                first_port.push(ports);
                ports += of_node.len();
            }
            let key = |&(node, port): &NodePort| first_port[node as usize] + usize::from(port);
            let pairs = bounds.windows(2).enumerate().flat_map(|(flow, part)| {
                hops[part[0]..part[1]].iter().map(move |hop| (key(hop), flow))
            });
            FlowPaths { by_port: GroupedIndices::new(ports, pairs), hops, bounds, first_port }
        })
    }

    pub fn facts(&self, (node, port): NodePort) -> &PortEvidence {
        &self.evidence.ports[node as usize][usize::from(port)]
    }

    pub fn switch_ports(&self) -> impl Iterator<Item = NodePort> {
        let topology = &self.fabric.topology;
        topology
            .switches()
            .flat_map(|node| (0..topology.ports(node).len() as u16).map(move |port| (node, port)))
    }

    pub fn peer(&self, (node, port): NodePort) -> NodePort {
        let link = self.fabric.topology.port(node, port);
        (link.peer, link.peer_port)
    }

    pub fn port_name(&self, (node, port): NodePort) -> String {
        self.fabric.topology.describe(node, port)
    }

    /// The lowest rate that a port had during the run.
    pub fn lowest_rate(&self, port: NodePort) -> Rate {
        let slowed =
            self.faults.slow_spans(port).filter(|(_, from, _)| *from < self.evidence.duration);
        slowed.map(|(rate, ..)| rate).fold(self.fabric.cable(port.0, port.1).rate, Rate::min)
    }

    /// The time that a port spent sending, at its lowest rate.
    pub fn busy_time(&self, port: NodePort) -> Time {
        self.lowest_rate(port).time_of(self.facts(port).wire_bytes)
    }

    pub fn is_host(&self, port: NodePort) -> bool {
        self.fabric.topology.is_host(port.0)
    }

    pub fn node_name(&self, port: NodePort) -> &str {
        self.fabric.topology.name(port.0)
    }

    pub fn is_lossless(&self, (node, port): NodePort, priority: u8) -> bool {
        self.fabric.pause(node, port).is_lossless(priority.into())
    }

    /// The faults of a port that began during the run.
    pub fn faults_at(&self, port: NodePort) -> impl Iterator<Item = &Fault> {
        let faults = self.faults.of_port(port).map(|index| &self.faults.faults[index].0);
        faults.filter(|fault| fault.at.0 < self.evidence.duration)
    }

    pub fn has_fault(&self, port: NodePort, kind: FaultKind) -> bool {
        self.faults_at(port).any(|fault| fault.kind == kind)
    }

    /// The lowest rate at which a NIC's host took data, if it had any limit.
    pub fn receive_rate(&self, nic: NodePort) -> Option<Rate> {
        let faults = self.faults_at(nic).filter(|fault| fault.kind == FaultKind::SlowReceiver);
        faults
            .filter_map(|fault| fault.rate)
            .chain(self.fabric.nic(nic.0, nic.1).receive.rate)
            .min()
    }

    /// The packets that can leave by a port while no link has failed, each with its priority there.
    pub fn classes_leaving(&self, port: NodePort) -> &[(PacketClass, u8)] {
        let by_port = self.classes.get_or_init(|| {
            let paths = TrafficPaths::new(self.fabric, self.program);
            let mut by_port = foldhash::HashMap::<_, Vec<_>>::default();
            for each in &paths.link_uses {
                let class = paths.classes[each.class as usize];
                by_port.entry((each.node, each.port)).or_default().push((class, each.priority));
            }
            by_port
        });
        by_port.get(&port).map_or(&[], Vec::as_slice)
    }

    /// The priority that a flow has at a port of its path.
    pub fn priority_at(&self, flow: usize, port: NodePort) -> u8 {
        let connection = self.connection(flow);
        let path = self.path(flow);
        let (nic_priority, qos_tag) = self
            .fabric
            .nic(connection.from.host, connection.from.nic)
            .classify(connection.attributes.qos_tag);
        let ingress = path.windows(2).find(|pair| pair[1] == port).map(|pair| self.peer(pair[0]));
        ingress.map_or(nic_priority, |(node, port)| {
            self.fabric.classifier(node, port).priority(qos_tag) as u8
        })
    }

    pub fn workload_name(&self, workload: u16) -> &str {
        &self.program.workloads[usize::from(workload)].name
    }

    /// "`a` host1 to host0".
    pub fn name_queue_pair(&self, id: u32) -> String {
        let connection = self.program.connection(id);
        let [from, to] = [connection.from, connection.to]
            .map(|end| self.fabric.topology.gpu_name(Gpu { host: end.host, index: end.gpu }));
        format!("`{}` {from} to {to}", self.workload_name(connection.attributes.workload))
    }

    /// Counts flows, and names their queue pairs with the most delayed first:
    /// "8 flows on 2 queue pairs (`a` host1 to host0, `a` host2 to host0)".
    pub fn name_flows(&self, flows: &[usize]) -> String {
        let queue_pairs = self.queue_pairs(flows);
        let names = list_first_few(queue_pairs.iter().map(|&id| self.name_queue_pair(id)));
        match queue_pairs.len() {
            pairs if pairs == flows.len() => format!("{} ({names})", count(pairs, "flow")),
            pairs => format!(
                "{} on {} ({names})",
                count(flows.len(), "flow"),
                count(pairs, "queue pair")
            ),
        }
    }

    /// The connections of `flows`, the most delayed first.
    fn queue_pairs(&self, flows: &[usize]) -> indexmap::IndexSet<u32> {
        let mut flows = flows.to_vec();
        flows.sort_by_key(|&flow| std::cmp::Reverse(self.flow(flow).excess()));
        flows.into_iter().map(|flow| self.flow(flow).connection).collect()
    }

    /// A sentence on how much `flows` were delayed, led by ". ". Empty if there are none.
    pub fn delay_sentence(&self, flows: &[usize]) -> String {
        let worst = flows.iter().map(|&flow| self.flow(flow).excess()).max();
        worst.map_or(String::new(), |worst| {
            format!(". {} took up to {} longer than alone", self.name_flows(flows), time(worst))
        })
    }

    /// The slow flows that leave by a port, and were under way at some time in `span`.
    pub fn flows_during(&self, port: NodePort, span: TimeSpan) -> Vec<usize> {
        self.flows_through(port)
            .iter()
            .copied()
            .filter(|&flow| self.flow(flow).start <= span.1 && self.flow(flow).end >= span.0)
            .collect()
    }

    /// A warning with its span, and with the cost and queue pairs of the `flows` that it affected.
    pub fn warning(
        &self,
        code: &str,
        place: String,
        span: TimeSpan,
        flows: &[usize],
        message: String,
    ) -> Finding {
        const MAX_QUEUE_PAIRS: usize = 32;
        Finding {
            start_us: Some(span.0.as_us()),
            end_us: Some(span.1.as_us()),
            cost_us: flows.iter().map(|&flow| self.flow(flow).excess()).max().map(Time::as_us),
            queue_pairs: self.queue_pairs(flows).into_iter().take(MAX_QUEUE_PAIRS).collect(),
            ..Finding::new(Severity::Warning, code, place, message)
        }
    }

    /// The span from the first start of `flows` to their last end.
    pub fn span_of_flows(&self, flows: &[usize]) -> TimeSpan {
        flows.iter().fold((Time::NEVER, Time::ZERO), |(start, end), &flow| {
            (start.min(self.flow(flow).start), end.max(self.flow(flow).end))
        })
    }
}
