//! The fast scheduler. Within a window no longer than the lookahead, no node can affect another,
//! so each runs on its own while its state is in cache, and threads just divide the nodes.

use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::order::WIDEST;
use super::shard::{Place, Shard};
use super::{Ledger, Model, Scheduler};
use crate::device::Node;
use crate::topology::{NodeId, Topology};
use crate::units::Time;

/// Choices that change the speed and never the result.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tuning {
    pub threads: usize,
    /// Windows are this long, or the lookahead if that is shorter.
    pub window: Time,
    /// A window with fewer events is not worth waking other threads for.
    pub parallel_from: usize,
}

impl Tuning {
    /// Each pair of shards has a mailbox, so their number is kept modest.
    const MOST_THREADS: usize = 64;

    pub fn new(threads: usize) -> Self {
        Self { threads: threads.clamp(1, Self::MOST_THREADS), window: WIDEST, parallel_from: 256 }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Windowed {
    shards: Vec<Shard>,
    places: Arc<[Place]>,
    width: u64,
    parallel_from: usize,
    /// The events of the last window, which foretell those of the next.
    last_work: usize,
    pool: Option<Arc<ThreadPool>>,
}

impl Windowed {
    pub fn new(model: &Model, tuning: Tuning) -> Self {
        // If the system has no threads to give, one gives the same result.
        let pool = (tuning.threads > 1)
            .then(|| ThreadPoolBuilder::new().num_threads(tuning.threads).build().ok());
        let pool = pool.flatten().map(Arc::new);
        let count = pool.as_ref().map_or(1, |pool| pool.current_num_threads());
        let places: Arc<[Place]> = divide(&model.fabric.topology, count).into();
        let mailboxes: Vec<u32> = places.iter().map(|place| place.0).collect();
        let mut nodes = vec![Vec::new(); count];
        for (node, place) in Node::build_all(&model.fabric, &model.program, &mailboxes)
            .into_iter()
            .zip(places.iter())
        {
            nodes[place.shard()].push(node);
        }
        let width = model.fabric.lookahead().min(tuning.window);
        let shard = |(number, nodes)| Shard::new(number, count, nodes, width);
        let shards = (0..).zip(nodes).map(shard).collect();
        Self {
            shards,
            places,
            width: width.as_ps(),
            parallel_from: tuning.parallel_from,
            last_work: 0,
            pool,
        }
    }

    fn run_windows(&mut self, until: Time, model: &Model) -> Time {
        // Often enough for a progress bar, and seldom enough that looking over the nodes is cheap.
        let mut budget = (1 << 20) + 16 * self.places.len();
        while let Some(window) = self.next_window() {
            let start = Time::from_ps(self.width) * window;
            if start >= until {
                break;
            }
            let end = until.min(start + Time::from_ps(self.width));
            let run = |shard: &mut Shard| shard.run(window, start, end, model);
            self.last_work = match self.pool.is_some() && self.last_work >= self.parallel_from {
                true => self.shards.par_iter_mut().with_max_len(1).map(run).sum(),
                false => self.shards.iter_mut().map(run).sum(),
            };
            self.exchange_mail();
            budget = budget.saturating_sub(self.last_work + 1);
            if end == until || budget == 0 {
                return end;
            }
        }
        until
    }

    fn next_window(&self) -> Option<u64> {
        let mail = self
            .shards
            .iter()
            .flat_map(|shard| &shard.incoming)
            .filter_map(|mail| mail.soonest.finite());
        let mail = mail.min().map(|time| time.as_ps() / self.width);
        self.shards.iter().filter_map(|shard| shard.post.inboxes.next_window()).chain(mail).min()
    }

    fn exchange_mail(&mut self) {
        for from in 0..self.shards.len() {
            for to in 0..self.shards.len() {
                let Ok([sender, receiver]) = self.shards.get_disjoint_mut([from, to]) else {
                    continue;
                };
                let (sent, inbox) = (&mut sender.post.outgoing[to], &mut receiver.incoming[from]);
                if inbox.arrivals.is_empty() {
                    std::mem::swap(sent, inbox);
                } else {
                    inbox.arrivals.append(&mut sent.arrivals);
                    inbox.soonest =
                        inbox.soonest.min(std::mem::replace(&mut sent.soonest, Time::NEVER));
                }
            }
        }
    }
}

impl Scheduler for Windowed {
    fn advance(&mut self, until: Time, model: &Model) -> Time {
        match self.pool.clone() {
            Some(pool) => pool.install(|| self.run_windows(until, model)),
            None => self.run_windows(until, model),
        }
    }

    fn reconfigure(&mut self, now: Time, model: &Model) {
        for (id, place) in (0..).zip(self.places.iter()) {
            self.shards[place.shard()].reconfigure(place.index(), id, now, model);
        }
        self.exchange_mail();
    }

    fn node(&self, id: NodeId) -> &Node {
        let place = self.places[id as usize];
        &self.shards[place.shard()].nodes[place.index() as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        let place = self.places[id as usize];
        &mut self.shards[place.shard()].nodes[place.index() as usize]
    }

    fn ledgers(&self) -> impl Iterator<Item = &Ledger> {
        self.shards.iter().map(|shard| &shard.ledger)
    }
}

/// Deals switches out in turn, so that a job on a few neighbouring leaves is still spread. A host
/// goes with its leaf, which keeps half of all hops within a thread, unless leaves are too few.
fn divide(topology: &Topology, shards: usize) -> Vec<Place> {
    let leaf = |host: NodeId| topology.ports(host).first().map_or(host, |port| port.peer);
    let mut leaves: Vec<NodeId> = topology.hosts().map(leaf).collect();
    leaves.dedup();
    let mut sizes = vec![0; shards];
    let place = |node| {
        let with = if topology.is_host(node) && leaves.len() >= shards { leaf(node) } else { node };
        let shard = with as usize % shards;
        sizes[shard] += 1;
        Place::new(shard, sizes[shard] - 1)
    };
    topology.nodes().map(place).collect()
}
