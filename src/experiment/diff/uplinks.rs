//! The links between switches that `--uplink-failures` takes down, one for each class of like links.
//!
//! Links are alike if, on both sides of the diff, they and the switches at their ends have the same
//! tiers, rates, settings and faults, and each workload would put about the same traffic on them.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::options::UplinkFailures;
use super::outcome::ConditionDiff;
use super::paired::{Condition, Paired};
use crate::experiment::Abort;
use crate::fabric::Fabric;
use crate::fabric::faults::FaultSchedule;
use crate::scenario::routing::Balancing;
use crate::topology::{Address, NodeId, PortId};
use crate::traffic::{Program, Step};
use crate::{Error, Scenario, Simulation};

/// The ratio within which two links' traffic is about the same.
const LIKE_TRAFFIC: f64 = 1.25;
/// The steps of each lane from which the sizes of its flows are taken.
const SAMPLED_STEPS: usize = 256;

/// A link to take down.
pub(super) struct Failure {
    /// The link as each side has it.
    links: [Link; 2],
    /// The names of the like links that it stands for.
    stands_for: Vec<String>,
}

struct Link {
    name: String,
    /// The fault that takes it down.
    fault: String,
    /// What a like link has too: the kinds of its two ports and of their switches.
    kind: [usize; 4],
    /// For each direction and workload, the bytes that it would carry if paths shared them evenly.
    traffic: Vec<f64>,
}

impl Failure {
    pub fn compare(&self, paired: &Paired, sides: [&Scenario; 2]) -> Result<ConditionDiff, Abort> {
        let degraded = |side: usize| {
            let key = format!("faults.{}", sides[side].document.faults.len());
            sides[side].with(&key, &self.links[side].fault)
        };
        let condition = Condition::LinkDown(&self.links[0].name);
        let outcome = paired.compare(condition, &[degraded(0)?, degraded(1)?], |_| false)?;
        Ok(ConditionDiff { stands_for: self.stands_for.clone(), ..outcome })
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_near = |(a, b): (&f64, &f64)| a.max(*b) <= LIKE_TRAFFIC * a.min(*b);
        let mut sides = self.links.iter().zip(&other.links);
        sides.all(|(a, b)| a.kind == b.kind && a.traffic.iter().zip(&b.traffic).all(is_near))
    }

    fn bytes(&self) -> u64 {
        self.links.iter().flat_map(|link| &link.traffic).sum::<f64>().round() as u64
    }
}

/// The links to try, of those between switches that both sides have, in the order of the first.
pub(super) fn to_fail(
    [a, b]: [&Scenario; 2],
    which: UplinkFailures,
) -> Result<Vec<Failure>, Error> {
    let mut second = links(b)?;
    let common = links(a)?.into_iter().filter_map(|(key, link)| {
        Some(Failure { links: [link, second.swap_remove(&key)?], stands_for: Vec::new() })
    });
    let mut all = Vec::from_iter(common.enumerate());
    if all.is_empty() {
        return Err(Error::new(
            "--uplink-failures",
            "the two fabrics have no link between switches in common",
            "leave the flag out",
        ));
    }
    // The busiest link of a class stands for it.
    all.sort_by_key(|(_, failure)| std::cmp::Reverse(failure.bytes()));
    let mut tried = BTreeMap::<usize, Failure>::new();
    for (index, failure) in all {
        let is_like = |other: &&mut Failure| failure.is_like(other);
        match (which == UplinkFailures::Sampled).then(|| tried.values_mut().find(is_like)) {
            Some(Some(like)) => like.stands_for.push(failure.links[0].name.clone()),
            _ => drop(tried.insert(index, failure)),
        }
    }
    Ok(tried.into_values().collect())
}

/// Each link between switches, by the names of its ends and its number among those between them.
fn links(scenario: &Scenario) -> Result<IndexMap<(String, String, u32), Link>, Error> {
    let simulation = Simulation::new(scenario)?;
    let (fabric, program) = (&*simulation.run.model.fabric, &*simulation.run.model.program);
    let topology = &fabric.topology;
    let kinds = Kinds::new(fabric, &FaultSchedule::resolve(&scenario.document.faults, fabric)?);
    let traffic = traffic(fabric, program);
    let mut links = IndexMap::new();
    for node in topology.switches() {
        let mut parallel = HashMap::<_, u32>::new();
        for (port, link) in (0..).zip(topology.ports(node)).filter(|(_, link)| link.peer > node) {
            let nth = *parallel.entry(link.peer).and_modify(|nth| *nth += 1).or_default();
            let ends = [(node, port), (link.peer, link.peer_port)];
            let of_end = |end| {
                let workloads = 0..program.workloads.len() as u16;
                let traffic = &traffic;
                workloads.map(move |each| traffic.get(&(end, each)).copied().unwrap_or(0.0))
            };
            let name = topology.name(node);
            let fault =
                json!({ "kind": "link_down", "on": name, "ports": port, "reconvergence": "0s" });
            links.insert(
                (name.to_owned(), topology.name(link.peer).to_owned(), nth),
                Link {
                    name: topology.describe(node, port),
                    fault: fault.to_string(),
                    kind: kinds.of_link(ends),
                    traffic: ends.into_iter().flat_map(of_end).collect(),
                },
            );
        }
    }
    Ok(links)
}

/// Numbers that are equal for like ports, and for like nodes.
struct Kinds {
    ports: Vec<Vec<usize>>,
    nodes: Vec<usize>,
}

impl Kinds {
    fn new(fabric: &Fabric, faults: &FaultSchedule) -> Self {
        let topology = &fabric.topology;
        let tiers = topology.tiers();
        let mut seen = IndexSet::new();
        let mut of_port = |node: NodeId, port: PortId| {
            let cable = fabric.cable(node, port);
            let parallel = fabric.cables(node).iter().filter(|each| each.peer == cable.peer);
            // Pinned paths go by the ports' numbers, so no two uplinks of a switch are alike.
            let is_pinned = fabric.routing.balancing == Balancing::Pinned
                && tiers[node as usize] < tiers[cable.peer as usize];
            let place = (tiers[node as usize], parallel.count(), is_pinned.then_some(port));
            let settings = fabric.settings_at(node, port).to_string();
            let faults = Vec::from_iter(faults.of_port((node, port)));
            seen.insert_full((place, cable.rate.as_bps(), cable.flight.as_ps(), settings, faults)).0
        };
        let ports = Vec::from_iter(topology.nodes().map(|node| {
            Vec::from_iter((0..topology.ports(node).len() as PortId).map(|at| of_port(node, at)))
        }));
        let mut seen = IndexSet::new();
        let of_node = |node: NodeId| {
            let peers = topology.ports(node).iter();
            let peers = peers.map(|link| ports[link.peer as usize][usize::from(link.peer_port)]);
            let mut links = Vec::from_iter(ports[node as usize].iter().copied().zip(peers));
            links.sort_unstable();
            seen.insert_full(links).0
        };
        Self { nodes: topology.nodes().map(of_node).collect(), ports }
    }

    fn of_link(&self, ends: [(NodeId, PortId); 2]) -> [usize; 4] {
        let [a, b] = ends.map(|(node, port)| self.ports[node as usize][usize::from(port)]);
        [a, b, self.nodes[ends[0].0 as usize], self.nodes[ends[1].0 as usize]]
    }
}

/// The bytes of each workload that leave by each port between switches, if every switch splits
/// them evenly over its paths.
fn traffic(fabric: &Fabric, program: &Program) -> HashMap<((NodeId, PortId), u16), f64> {
    let topology = &fabric.topology;
    // What enters each switch, for each workload and leaf. Any of the leaf's addresses will do.
    let mut entering = IndexMap::<(u16, NodeId), (Address, BTreeMap<NodeId, f64>)>::new();
    for (connection, bytes) in program.connections.iter().zip(connection_bytes(program)) {
        let ends = [connection.from, connection.to];
        let [first, last] = ends.map(|end| topology.port(end.host, end.nic).peer);
        if !topology.is_host(first) && !topology.is_host(last) {
            let entry = entering.entry((connection.attributes.workload, last));
            let (_, at) = entry.or_insert((connection.forward(fabric).address, BTreeMap::new()));
            *at.entry(first).or_default() += bytes;
        }
    }
    let mut traffic = HashMap::new();
    for ((workload, _), (to, mut at)) in entering {
        while !at.is_empty() {
            for (switch, bytes) in std::mem::take(&mut at) {
                let ports = fabric.routes.table(switch).choices(to);
                for &port in ports {
                    let share = bytes / ports.len() as f64;
                    *traffic.entry(((switch, port), workload)).or_default() += share;
                    *at.entry(topology.port(switch, port).peer).or_default() += share;
                }
            }
        }
    }
    traffic
}

/// Roughly what each connection sends: its flows, at the mean size of its first ones or, if they
/// come late in their lane, of its workload's.
fn connection_bytes(program: &Program) -> impl Iterator<Item = f64> {
    let mut sampled = vec![(0.0, 0.0); program.connections.len()];
    for step in program.lanes.iter().flat_map(|lane| lane.script.steps().take(SAMPLED_STEPS)) {
        if let Step::Send(id, transfer) = step {
            let (bytes, flows) = &mut sampled[id as usize];
            *bytes += transfer.bytes() as f64;
            *flows += 1.0;
        }
    }
    program.connections.iter().zip(sampled).map(|(connection, (bytes, flows))| {
        let workload = &program.workloads[usize::from(connection.attributes.workload)];
        let of_workload = workload.fabric_bytes as f64 / workload.flows.max(1) as f64;
        f64::from(connection.flows) * if flows > 0.0 { bytes / flows } else { of_workload }
    })
}
