//! Detection of PFC deadlocks: cycles of paused queues, each holding the frames that keep the queue
//! before it paused.

use std::collections::BTreeSet;

use petgraph::algo::{is_cyclic_directed, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use super::Scheduler;
use crate::device::priorities;
use crate::topology::{NodeId, PortId, Topology};
use crate::units::Time;

/// The most deadlocks that a run reports.
const MAX_DEADLOCKS: usize = 8;

/// An egress queue: its switch, port and priority.
type PausedQueue = (NodeId, PortId, usize);

#[derive(Debug, Clone)]
pub(super) struct Deadlock {
    /// Each queue waits on the next, and the last on the first.
    pub cycle: Vec<PausedQueue>,
    /// When the last of the queues was paused.
    pub since: Time,
}

/// Searches the switches' present state for deadlocks.
pub(super) struct DeadlockDetector<'a, S> {
    pub scheduler: &'a S,
    pub topology: &'a Topology,
    pub now: Time,
    /// A queue that has been paused for this long is stalled.
    pub stall_timeout: Time,
}

impl<S: Scheduler> DeadlockDetector<'_, S> {
    /// The deadlocks that are not among the `known` ones.
    pub fn find_new(&self, known: &[Deadlock]) -> Vec<Deadlock> {
        if known.len() >= MAX_DEADLOCKS {
            return Vec::new();
        }
        let stalled = self.stalled_queues();
        // Most pause trees have no cycle of links, which shows without a look at any frame.
        let links = stalled.iter().map(|&(id, port, _)| (id, self.topology.port(id, port).peer));
        if !is_cyclic_directed(&DiGraphMap::<NodeId, ()>::from_edges(links)) {
            return Vec::new();
        }
        let waits = self.wait_for_graph(&stalled);
        let is_known = |component: &Vec<PausedQueue>| {
            known.iter().any(|known| self.persists(known) && component.contains(&known.cycle[0]))
        };
        kosaraju_scc(&waits)
            .into_iter()
            .filter(|component| component.len() > 1 && !is_known(component))
            .filter_map(|component| self.cycle_in(component, &waits))
            .take(MAX_DEADLOCKS - known.len())
            .collect()
    }

    /// Whether every queue of a deadlock has stayed paused since the deadlock began.
    pub fn persists(&self, deadlock: &Deadlock) -> bool {
        deadlock
            .cycle
            .iter()
            .all(|&queue| self.paused_since(queue).is_some_and(|since| since <= deadlock.since))
    }

    fn paused_since(&self, (id, port, priority): PausedQueue) -> Option<Time> {
        let mac = self.scheduler.node(id).mac(port);
        (mac.paused >> priority & 1 != 0).then(|| mac.pfc.paused_since(priority))
    }

    fn stalled_queues(&self) -> BTreeSet<PausedQueue> {
        let paused = self.topology.switches().flat_map(|id| {
            let node = self.scheduler.node(id);
            (0..self.topology.ports(id).len() as PortId).flat_map(move |port| {
                priorities(node.mac(port).paused).map(move |priority| (id, port, priority))
            })
        });
        let is_stalled = |&queue: &PausedQueue| {
            self.paused_since(queue).is_some_and(|since| since + self.stall_timeout <= self.now)
        };
        paused.filter(is_stalled).collect()
    }

    /// Has an edge from each stalled queue to the stalled queues that hold the frames it sent.
    /// A queue is left out if any of those frames is in a queue that will drain, since its pause
    /// may then end.
    fn wait_for_graph(&self, stalled: &BTreeSet<PausedQueue>) -> DiGraphMap<PausedQueue, ()> {
        let topology = self.topology;
        let mut waits = DiGraphMap::new();
        let mut may_resume = Vec::new();
        for id in topology.switches() {
            let Some(switch) = self.scheduler.node(id).as_switch() else { continue };
            for queue in (0..topology.ports(id).len() as PortId)
                .flat_map(|port| (0..8).map(move |priority| (id, port, priority)))
            {
                let upstream = switch
                    .ingress_ports_of_queue(queue.1, queue.2)
                    .map(|source| topology.port(id, source))
                    .map(|link| (link.peer, link.peer_port, queue.2));
                for upstream in upstream.filter(|upstream| stalled.contains(upstream)) {
                    match stalled.contains(&queue) {
                        true => _ = waits.add_edge(upstream, queue, ()),
                        false => may_resume.push(upstream),
                    }
                }
            }
        }
        may_resume.into_iter().for_each(|queue| _ = waits.remove_node(queue));
        waits
    }

    /// Picks one cycle of a strongly connected component, by always following the lowest queue.
    fn cycle_in(
        &self,
        component: Vec<PausedQueue>,
        waits: &DiGraphMap<PausedQueue, ()>,
    ) -> Option<Deadlock> {
        let component = BTreeSet::from_iter(component);
        let mut walk = indexmap::IndexSet::new();
        let mut next = *component.first()?;
        while walk.insert(next) {
            next = waits.neighbors(next).filter(|queue| component.contains(queue)).min()?;
        }
        let cycle: Vec<PausedQueue> = walk.into_iter().skip_while(|&queue| queue != next).collect();
        let since = cycle.iter().filter_map(|&queue| self.paused_since(queue)).max()?;
        Some(Deadlock { cycle, since })
    }
}
