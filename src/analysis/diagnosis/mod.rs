//! What went wrong in a run, with the evidence and a next step. `docs/findings.md` has the rules.

mod hosts;
mod losses;
mod pause_trees;
mod pauses;
mod queues;
mod tails;

use std::cell::OnceCell;

use super::wording::{count, some_of};
use crate::fabric::Fabric;
use crate::fabric::faults::FaultSchedule;
use crate::results::evidence::{Evidence, Groups, Place, PortFacts, SlowFlow};
use crate::results::{Finding, RunResult, Severity};
use crate::topology::Gpu;
use crate::traffic::{Connection, Program};
use crate::units::{Rate, Time};

/// Findings of one code.
const LISTED: usize = 3;
/// A flow is hurt from this slowdown on.
const HURT: f64 = 1.5;

/// A run, with its slow flows indexed by the ports that they leave by.
struct Case<'a> {
    fabric: &'a Fabric,
    program: &'a Program,
    faults: &'a FaultSchedule,
    result: &'a RunResult,
    evidence: &'a Evidence<'a>,
    /// A healthy run needs the paths of few flows or none.
    routes: OnceCell<Routes>,
}

struct Routes {
    hops: Vec<Place>,
    /// Where each slow flow's part of `hops` begins, and where the last ends.
    bounds: Vec<usize>,
    /// For each node, how many ports those before it have.
    first_port: Vec<usize>,
    by_port: Groups,
}

pub(crate) fn diagnose(
    fabric: &Fabric,
    program: &Program,
    faults: &FaultSchedule,
    result: &RunResult,
    evidence: &Evidence,
) -> Vec<Finding> {
    let case = Case { fabric, program, faults, result, evidence, routes: OnceCell::new() };
    let trees = pause_trees::grow(&case);
    let delayed = tails::delayed(&case);
    // Causes come before their symptoms.
    let lists = [
        losses::link_errors(&case),
        hosts::host_limited(&case, &trees),
        pauses::threshold_mismatch(&case, &trees),
        losses::lossless_drops(&case),
        losses::microburst_loss(&case),
        queues::asymmetric_congestion(&case),
        pauses::pause_storm(&case, &trees),
        pauses::hol_blocking(&case, &trees),
        queues::deep_queue(&case),
        queues::over_throttling(&case),
        tails::misleading_throughput(&case, &delayed),
    ];
    lists
        .into_iter()
        .flat_map(|list| list.into_iter().take(LISTED))
        .chain(tails::slow_steps(&case, &delayed))
        .collect()
}

impl Case<'_> {
    fn flow(&self, index: usize) -> &SlowFlow<'_> {
        &self.evidence.slow_flows[index]
    }

    fn connection(&self, flow: usize) -> &Connection {
        self.program.connection(self.flow(flow).connection)
    }

    fn path(&self, flow: usize) -> &[Place] {
        let Routes { hops, bounds, .. } = self.routes();
        &hops[bounds[flow]..bounds[flow + 1]]
    }

    /// As [`Self::path`], without working out those of all the others.
    fn walk(&self, flow: usize) -> Vec<Place> {
        let usual = || self.connection(flow).forward(self.fabric).path(self.fabric).collect();
        self.flow(flow).detour.map_or_else(usual, Vec::from)
    }

    /// The slow flows that leave by a port.
    fn through(&self, (node, port): Place) -> &[usize] {
        self.routes().by_port.of(self.routes().first_port[node as usize] + usize::from(port))
    }

    fn routes(&self) -> &Routes {
        self.routes.get_or_init(|| {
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
            let key = |&(node, port): &Place| first_port[node as usize] + usize::from(port);
            let pairs = bounds.windows(2).enumerate().flat_map(|(flow, part)| {
                hops[part[0]..part[1]].iter().map(move |hop| (key(hop), flow))
            });
            Routes { by_port: Groups::new(ports, pairs), hops, bounds, first_port }
        })
    }

    fn facts(&self, (node, port): Place) -> &PortFacts {
        &self.evidence.ports[node as usize][usize::from(port)]
    }

    fn switch_ports(&self) -> impl Iterator<Item = Place> {
        let topology = &self.fabric.topology;
        topology
            .switches()
            .flat_map(|node| (0..topology.ports(node).len() as u16).map(move |port| (node, port)))
    }

    fn peer(&self, (node, port): Place) -> Place {
        let link = self.fabric.topology.port(node, port);
        (link.peer, link.peer_port)
    }

    fn name(&self, (node, port): Place) -> String {
        self.fabric.topology.describe(node, port)
    }

    /// The lowest that it had.
    fn rate(&self, port: Place) -> Rate {
        let slowed =
            self.faults.slow_spans(port).filter(|(_, from, _)| *from < self.evidence.duration);
        slowed.map(|(rate, ..)| rate).fold(self.fabric.cable(port.0, port.1).rate, Rate::min)
    }

    /// `3 flows (`a` host1 to host0, ...)`, the most delayed first.
    fn name_flows(&self, flows: &[usize]) -> String {
        let name = |id: &u32| {
            let connection = self.program.connection(*id);
            let topology = &self.fabric.topology;
            let workload =
                &self.program.workloads[usize::from(connection.attributes.workload)].name;
            let [from, to] = [connection.from, connection.to]
                .map(|end| topology.gpu_name(Gpu { host: end.host, index: end.gpu }));
            format!("`{workload}` {from} to {to}")
        };
        format!(
            "{} ({})",
            count(flows.len(), "flow"),
            some_of(self.queue_pairs(flows).iter().map(name))
        )
    }

    fn queue_pairs(&self, flows: &[usize]) -> indexmap::IndexSet<u32> {
        let mut flows = flows.to_vec();
        flows.sort_by_key(|&flow| std::cmp::Reverse(self.flow(flow).excess()));
        flows.into_iter().map(|flow| self.flow(flow).connection).collect()
    }

    /// A sentence on what some flows lost, if there are any.
    fn harm(&self, flows: &[usize]) -> String {
        let worst = flows.iter().map(|&flow| self.flow(flow).excess()).max();
        worst.map_or(String::new(), |worst| {
            format!(
                ". {} took up to {} longer than alone",
                self.name_flows(flows),
                super::wording::time(worst)
            )
        })
    }

    /// Those of a port's slow flows that were under way at some time in `span`.
    fn during(&self, port: Place, span: (Time, Time)) -> Vec<usize> {
        self.through(port)
            .iter()
            .copied()
            .filter(|&flow| self.flow(flow).start <= span.1 && self.flow(flow).end >= span.0)
            .collect()
    }

    fn warning(
        &self,
        code: &str,
        place: String,
        span: (Time, Time),
        flows: &[usize],
        message: String,
    ) -> Finding {
        const QUEUE_PAIRS: usize = 32;
        Finding {
            start_us: Some(span.0.as_us()),
            end_us: Some(span.1.as_us()),
            cost_us: flows.iter().map(|&flow| self.flow(flow).excess()).max().map(Time::as_us),
            queue_pairs: self.queue_pairs(flows).into_iter().take(QUEUE_PAIRS).collect(),
            ..Finding::new(Severity::Warning, code, place, message)
        }
    }

    /// From the first start of some flows to their last end.
    fn span_of(&self, flows: &[usize]) -> (Time, Time) {
        flows.iter().fold((Time::NEVER, Time::ZERO), |(start, end), &flow| {
            (start.min(self.flow(flow).start), end.max(self.flow(flow).end))
        })
    }
}

fn overlap(a: (Time, Time), b: (Time, Time)) -> Time {
    a.1.min(b.1).saturating_sub(a.0.max(b.0))
}

/// The part of `amount`, which is spread evenly over `whole`, that falls in `part`.
fn prorated(amount: f64, whole: (Time, Time), part: (Time, Time)) -> f64 {
    amount * overlap(whole, part).as_ps() as f64 / (whole.1 - whole.0).as_ps().max(1) as f64
}
