//! PFC deadlocks: paused queues that each hold the frames which keep the one before paused.

use std::collections::BTreeSet;

use petgraph::algo::{is_cyclic_directed, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use super::Scheduler;
use super::run::Run;
use super::stuck::{MAX_FINDINGS, at};
use crate::device::priorities;
use crate::results::Finding;
use crate::topology::{NodeId, PortId};
use crate::units::Time;

/// An egress queue.
type Queue = (NodeId, PortId, usize);

#[derive(Debug, Clone)]
pub(super) struct Deadlock {
    /// Each waits on the next, and the last on the first.
    cycle: Vec<Queue>,
    /// When the last of them was paused.
    since: Time,
}

impl<S: Scheduler> Run<S> {
    fn paused_since(&self, (id, port, priority): Queue) -> Option<Time> {
        let mac = self.scheduler.node(id).mac(port);
        (mac.paused >> priority & 1 != 0).then(|| mac.pfc.paused_since(priority))
    }

    pub(super) fn detect_deadlocks(&mut self) {
        if self.deadlocks.len() < MAX_FINDINGS {
            let found = self.new_deadlocks();
            self.deadlocks.extend(found);
        }
    }

    /// A cycle counts only if none of the frames that keep its queues paused can move: not those
    /// in the cycle, and not those that wait elsewhere on a queue that will drain.
    fn new_deadlocks(&self) -> Vec<Deadlock> {
        let topology = self.topology();
        let is_stalled = |&queue: &Queue| {
            self.paused_since(queue).is_some_and(|since| since + self.stall_timeout <= self.now)
        };
        let paused =
            self.ports().filter(|(id, ..)| !topology.is_host(*id)).flat_map(|(id, port, node)| {
                priorities(node.mac(port).paused).map(move |priority| (id, port, priority))
            });
        let stalled: BTreeSet<Queue> = paused.filter(is_stalled).collect();
        // Most trees of pauses show themselves as trees without a look at any frame.
        let links = stalled.iter().map(|&(id, port, _)| (id, topology.port(id, port).peer));
        if !is_cyclic_directed(&DiGraphMap::<NodeId, ()>::from_edges(links)) {
            return Vec::new();
        }
        let mut waits = DiGraphMap::<Queue, ()>::new();
        let mut moving = Vec::new();
        for (id, switch) in self.switches() {
            for queue in (0..topology.ports(id).len() as PortId)
                .flat_map(|port| (0..8).map(move |priority| (id, port, priority)))
            {
                let upstream = switch
                    .sources(queue.1, queue.2)
                    .map(|source| topology.port(id, source))
                    .map(|link| (link.peer, link.peer_port, queue.2));
                for upstream in upstream.filter(|upstream| stalled.contains(upstream)) {
                    match stalled.contains(&queue) {
                        true => _ = waits.add_edge(upstream, queue, ()),
                        false => moving.push(upstream),
                    }
                }
            }
        }
        moving.into_iter().for_each(|queue| _ = waits.remove_node(queue));
        let is_known = |component: &Vec<Queue>| {
            self.deadlocks
                .iter()
                .any(|known| self.persists(known) && component.contains(&known.cycle[0]))
        };
        let components = kosaraju_scc(&waits)
            .into_iter()
            .filter(|component| component.len() > 1 && !is_known(component));
        let deadlock = |component: Vec<Queue>| {
            let component = BTreeSet::from_iter(component);
            let mut walk = indexmap::IndexSet::new();
            let mut next = *component.first()?;
            while walk.insert(next) {
                next = waits.neighbors(next).filter(|queue| component.contains(queue)).min()?;
            }
            let cycle: Vec<Queue> = walk.into_iter().skip_while(|&queue| queue != next).collect();
            Some(Deadlock {
                since: cycle.iter().filter_map(|&queue| self.paused_since(queue)).max()?,
                cycle,
            })
        };
        components.filter_map(deadlock).take(MAX_FINDINGS - self.deadlocks.len()).collect()
    }

    fn persists(&self, deadlock: &Deadlock) -> bool {
        deadlock
            .cycle
            .iter()
            .all(|&queue| self.paused_since(queue).is_some_and(|since| since <= deadlock.since))
    }

    pub(super) fn deadlock_findings(&self) -> Vec<Finding> {
        let finding = |deadlock: &Deadlock| {
            let ports: Vec<String> = deadlock
                .cycle
                .iter()
                .map(|&(id, port, _)| self.topology().describe(id, port))
                .collect();
            let place = ports[0].clone();
            let priority = deadlock.cycle[0].2;
            let since = at(deadlock.since);
            let cycle = format!(
                "from {since}, priority {priority} was paused in a cycle, each port behind the next: {}",
                ports.join(", ")
            );
            match self.persists(deadlock) {
                true => Finding::error(
                    "pfc_deadlock",
                    place,
                    cycle
                        + ". Next: thresholds are not the cure; turn `switch.watchdog` on to break it, and keep routes from going down and up again",
                ),
                false => Finding::warning(
                    "pfc_deadlock",
                    place,
                    cycle
                        + ". It has since been broken. Next: keep routes from going down and up again, or it will come back",
                ),
            }
        };
        self.deadlocks.iter().chain(&self.new_deadlocks()).map(finding).collect()
    }
}
