//! Steady flows that a burst of other flows slowed: what they lost, and when they recovered.
//!
//! A flow's rate is read from the series of a port that carries no other connection's data.

use std::collections::BTreeMap;

use crate::engine::Scheduler;
use crate::engine::flow_list::TimedFlow;
use crate::engine::run::Run;
use crate::results::WorkloadResult;
use crate::results::evidence::{Bin, NodePort, Victim};
use crate::units::Time;

/// The shares of its earlier rate under which a flow is slowed, and from which it has recovered.
const SLOWED: f64 = 0.9;
const RECOVERED: f64 = 0.95;
/// The fewest bins in which a rate can be seen to hold, fall and recover.
const MIN_BINS: u64 = 8;

/// A stretch of a flow's bins in which its rate was under its earlier one.
struct Dip<'a> {
    flow: &'a TimedFlow,
    port: NodePort,
    /// The end of the first bin that shows the earlier rate. A burst starts after it.
    steady_until: Time,
    /// Each bin from the fall to the flow's end, with its share of the earlier rate.
    shares: Vec<(Bin, f64)>,
    lost: Time,
}

impl<S: Scheduler> Run<S> {
    pub(super) fn add_victims(&self, workloads: &mut BTreeMap<String, WorkloadResult>) {
        let program = &self.model.program;
        for victim in self.victims() {
            let workload = program.connection(victim.connection).attributes.workload;
            if let Some(result) = workloads.get_mut(&program.workloads[usize::from(workload)].name)
            {
                result.burst_loss_us = Some(victim.lost.as_us());
                result.recovery_us = victim.recovered.map(|at| (at - victim.burst.1).as_us());
            }
        }
    }

    /// For each workload, the flow that lost most to a burst.
    pub(super) fn victims(&self) -> Vec<Victim> {
        let mut dips = self.dips();
        dips.sort_by_key(|dip| (std::cmp::Reverse(dip.lost), dip.flow.flow.connection));
        let mut worst = BTreeMap::new();
        for dip in &dips {
            let connection = self.model.program.connection(dip.flow.flow.connection);
            worst.entry(connection.attributes.workload).or_insert(dip);
        }
        worst.into_values().filter_map(|dip| self.victim(dip)).collect()
    }

    fn ended_flows(&self) -> impl Iterator<Item = &TimedFlow> {
        self.listed_flows().map(|(timed, _)| timed)
    }

    /// The worst dip of each long flow that has its sender's or its receiver's link to itself.
    fn dips(&self) -> Vec<Dip<'_>> {
        let layout = self.bin_layout();
        let width = layout.series.width;
        let is_long = |timed: &&TimedFlow| {
            timed.ideal >= width * MIN_BINS && timed.fct() > timed.ideal + width
        };
        let long = Vec::from_iter(self.ended_flows().filter(is_long));
        if long.is_empty() {
            return Vec::new();
        }
        let program = &self.model.program;
        let topology = self.topology();
        let edge_ports = |id: u32| {
            let connection = program.connection(id);
            let last = topology.port(connection.to.host, connection.to.nic);
            // Buffers on the way can hide a dip from the sender's link.
            [(last.peer, last.peer_port), (connection.from.host, connection.from.nic)]
        };
        let mut users = foldhash::HashMap::<NodePort, u32>::default();
        for port in (0..program.connections.len() as u32).flat_map(edge_ports) {
            *users.entry(port).or_default() += 1;
        }
        let indices =
            foldhash::HashMap::from_iter(self.ports().map(|(id, port, _)| (id, port)).zip(0..));
        let dips = long.into_iter().filter_map(|timed| {
            let flow = &timed.flow;
            let port = edge_ports(flow.connection).into_iter().find(|port| users[port] == 1)?;
            let bins = self.bins(layout, indices[&port], port);
            let bins = bins.filter(|bin| bin.start > flow.start && bin.end + width <= flow.end);
            worst_dip(timed, port, &Vec::from_iter(bins))
        });
        dips.collect()
    }

    /// Whether the flows that were under way before a dip already overloaded a port of its `path`.
    /// Its earlier rate could then not have lasted, burst or no burst.
    fn was_congested_before(&self, dip: &Dip, path: &[NodePort]) -> bool {
        let fabric = &*self.model.fabric;
        let mut offered = vec![0; path.len()];
        let flows = self.ended_flows().map(|timed| &timed.flow);
        for flow in
            flows.filter(|flow| flow.start < dip.steady_until && flow.end > dip.shares[0].0.start)
        {
            let connection = self.model.program.connection(flow.connection);
            let line_rate = fabric.cable(connection.from.host, connection.from.nic).rate;
            let rate = connection.attributes.rate.into_iter().fold(line_rate, Ord::min);
            for port in connection.forward(fabric).path(fabric) {
                if let Some(hop) = path.iter().position(|&own| own == port) {
                    offered[hop] += u128::from(rate.as_bps());
                }
            }
        }
        path.iter()
            .zip(offered)
            .any(|(&(node, port), bps)| bps > fabric.cable(node, port).rate.as_bps().into())
    }

    /// `dip` as a victim, if flows that share a port with it began as it fell, and ended before it.
    fn victim(&self, dip: &Dip) -> Option<Victim> {
        let fabric = &*self.model.fabric;
        let path = |id| self.model.program.connection(id).forward(fabric).path(fabric);
        let flow = &dip.flow.flow;
        let own_path = Vec::from_iter(path(flow.connection));
        let fall = dip.shares[0].0;
        if self.was_congested_before(dip, &own_path) {
            return None;
        }
        let others = self.ended_flows().map(|timed| &timed.flow).filter(|other| {
            other.connection != flow.connection
                && (dip.steady_until..fall.end).contains(&other.start)
                && other.end >= fall.start.saturating_sub(fall.end - fall.start)
        });
        let culprits = Vec::from_iter(others.filter_map(|other| {
            let shared = path(other.connection).find(|port| own_path.contains(port))?;
            Some((other.end, other.connection, shared, other.start))
        }));
        let start = culprits.iter().map(|&(.., start)| start).min()?;
        let &(end, culprit, shared, _) = culprits.iter().max().filter(|last| last.0 < flow.end)?;
        let recovered = dip.shares.iter().find(|(_, share)| *share >= RECOVERED);
        let until = recovered.map_or(flow.end, |(bin, _)| bin.start);
        let during = dip.shares.iter().take_while(|(bin, _)| bin.start < until);
        Some(Victim {
            connection: flow.connection,
            port: dip.port,
            culprit: (culprit, shared),
            burst: (start, end),
            lowest_share: during.map(|(_, share)| *share).fold(1.0, f64::min),
            lost: dip.lost,
            recovered: recovered.map(|(bin, _)| bin.start.max(end)),
            end: flow.end,
        })
    }
}

/// The dip in which a flow lost most, against its rate in the first two of its `bins`.
fn worst_dip<'a>(flow: &'a TimedFlow, port: NodePort, bins: &[Bin]) -> Option<Dip<'a>> {
    let [first, second, ..] = bins else { return None };
    let steady = (first.wire_bytes + second.wire_bytes) as f64 / 2.0;
    if first.wire_bytes.min(second.wire_bytes) as f64 <= RECOVERED * steady {
        return None;
    }
    let shares = Vec::from_iter(bins.iter().map(|bin| (*bin, bin.wire_bytes as f64 / steady)));
    // A dip lasts until the rate is all but whole, so that the slow end of a recovery counts.
    let mut index = 0;
    let mut worst = None;
    for run in shares.chunk_by(|a, b| (a.1 < 0.995) == (b.1 < 0.995)) {
        if let Some(fall) = run.iter().position(|(_, share)| *share < SLOWED) {
            let lost = run.iter().fold(Time::ZERO, |sum, (bin, share)| {
                sum + (bin.end - bin.start).scaled(1.0 - share)
            });
            worst = worst.max(Some((lost, index + fall)));
        }
        index += run.len();
    }
    let (lost, fall) = worst?;
    Some(Dip { flow, port, steady_until: first.end, shares: shares[fall..].to_vec(), lost })
}
