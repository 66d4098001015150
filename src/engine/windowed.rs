//! The fast scheduler. Within a window no longer than the lookahead, no node can affect another,
//! so each runs on its own while its state is in cache, and threads just divide the nodes.
//!
//! In a Clos fabric every link joins two sides: the leaves, and the hosts and spines. The sides then
//! leapfrog. Each runs one lookahead past where the other has got to, so a window is twice as long
//! and a node's state is fetched half as often. Any other graph is all one side.

use std::sync::Arc;

use super::crew::{Job, WorkerPool};
use super::inboxes::Grid;
use super::order::WIDEST;
use super::shard::{Place, Shard, Turn};
use super::tap::Tap;
use super::{Model, Scheduler, WorkloadRecords};
use crate::device::{Change, CounterSample, Node};
use crate::topology::{NodeId, PortId, Topology};
use crate::units::Time;

/// Choices that change the speed and never the result.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    pub threads: usize,
    /// Windows are no longer than this.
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
pub(crate) struct Windowed {
    #[expect(clippy::vec_box, reason = "shards are handed to other threads and back")]
    shards: Vec<Box<Shard>>,
    places: Arc<[Place]>,
    /// The side of each node, if there are two.
    sides: Option<Arc<[bool]>>,
    grids: [Grid; 2],
    parallel_from: usize,
    /// The events of each side's last window, which foretell those of the next.
    last_work: [usize; 2],
    /// How far the side that is ahead has run.
    reached: Time,
    crew: WorkerPool,
}

impl Windowed {
    pub fn new(model: &Model, tuning: Tuning) -> Self {
        let count = tuning.threads;
        let places: Arc<[Place]> = divide(&model.fabric.topology, count).into();
        let mailboxes: Vec<u32> = places.iter().map(|place| place.0).collect();
        let mut nodes = vec![Vec::new(); count];
        let sides: Option<Arc<[bool]>> = model.fabric.topology.sides().map(Into::into);
        for (id, node) in
            Node::build_all(&model.fabric, &model.program, &mailboxes).into_iter().enumerate()
        {
            nodes[places[id].shard()]
                .push((node, usize::from(sides.as_ref().is_some_and(|sides| sides[id]))));
        }
        let lookaheads = if sides.is_some() { 2 } else { 1 };
        // A signal joins any two hosts, so it must outlast a whole window.
        let widest = model
            .program
            .triggers
            .iter()
            .map(|trigger| trigger.latency)
            .fold(tuning.window, Time::min);
        let step = model.fabric.lookahead().min(Time::from_ps(widest.as_ps() / lookaheads));
        let grids = [Time::ZERO, step].map(|lead| Grid { width: step * lookaheads, lead });
        let shards = (0..)
            .zip(nodes)
            .map(|(number, nodes)| Box::new(Shard::new(number, count, nodes, grids)))
            .collect();
        Self {
            shards,
            places,
            sides,
            grids,
            parallel_from: tuning.parallel_from,
            last_work: [0; 2],
            reached: Time::ZERO,
            crew: WorkerPool::default(),
        }
    }

    fn run_windows(&mut self, mut until: Time, model: &Model) -> Time {
        // Often enough for a progress bar, and seldom enough that looking over the nodes is cheap.
        let mut budget = (1 << 20) + 16 * self.places.len();
        let mut arrived = [false, self.sides.is_none()];
        // Side 1 leads, so it goes first at time 0.
        while let Some(turn) = [1, 0]
            .into_iter()
            .filter(|&side| !arrived[side])
            .filter_map(|side| self.next_turn(side, until))
            .min_by_key(|turn| turn.start)
        {
            let work = self.on_all(Job::Window(turn), self.last_work[turn.side], model);
            self.last_work[turn.side] = work;
            self.exchange_mail(turn.other);
            self.pass_signals();
            budget = budget.saturating_sub(work + 1);
            // To look up, the side that is behind must first draw level.
            self.reached = self.reached.max(turn.end);
            if budget == 0 {
                until = self.reached;
            }
            until = model.finish(self.ledgers()).map_or(until, |finish| finish.min(until));
            arrived[turn.side] = turn.end == until;
        }
        self.reached = until;
        until
    }

    /// `expected` is about how much work it will be.
    fn on_all(&mut self, job: Job, expected: usize, model: &Model) -> usize {
        match self.shards.len() > 1 && expected >= self.parallel_from {
            true => self.crew.all(job, &mut self.shards, model),
            false => self.shards.iter_mut().map(|shard| job.on(shard, model)).sum(),
        }
    }

    /// The first window of `side` that has anything in it, as far as `until`.
    fn next_turn(&self, side: usize, until: Time) -> Option<Turn> {
        let grid = self.grids[side];
        let mail = self
            .shards
            .iter()
            .flat_map(|shard| &shard.incoming[side])
            .filter_map(|mail| mail.soonest.finite());
        let own = self.shards.iter().filter_map(|shard| shard.inboxes[side].next_window());
        let window = own.chain(mail.min().map(|time| grid.window_of(time))).min()?;
        let start = grid.start(window);
        let end = grid.start(window + 1);
        (start < until).then(|| Turn {
            side,
            other: self.other(side),
            window,
            start,
            end: end.min(until),
            whole: end <= until,
        })
    }

    fn pass_signals(&mut self) {
        for from in 0..self.shards.len() {
            while let Some((time, host, trigger)) = self.shards[from].signals.pop() {
                let place = self.places[host as usize];
                let side = self.side(host);
                let shard = &mut self.shards[place.shard()];
                shard.nodes[place.index() as usize].signal(time, trigger);
                shard.inboxes[side].wake(place.index(), time);
            }
        }
    }

    /// Records what a port sends from now on, up to `room` bytes of frames.
    pub fn tap(&mut self, node: NodeId, port: PortId, room: u64) {
        let place = self.places[node as usize];
        let shard = &mut self.shards[place.shard()];
        let mailbox = shard.nodes[place.index() as usize]
            .redirect(port, Place::new(Place::TAPS, shard.taps.len()).0);
        let rate = shard.nodes[place.index() as usize].mac(port).rate();
        shard.taps.push(Tap::new((node, port), mailbox, rate, room));
    }

    pub fn taps(&self) -> impl Iterator<Item = &Tap> {
        self.shards.iter().flat_map(|shard| &shard.taps)
    }

    fn side(&self, node: NodeId) -> usize {
        usize::from(self.sides.as_ref().is_some_and(|sides| sides[node as usize]))
    }

    fn other(&self, side: usize) -> usize {
        side ^ usize::from(self.sides.is_some())
    }

    fn exchange_mail(&mut self, side: usize) {
        for from in 0..self.shards.len() {
            for to in 0..self.shards.len() {
                let Ok([sender, receiver]) = self.shards.get_disjoint_mut([from, to]) else {
                    continue;
                };
                let sent = &mut sender.outgoing[to];
                let inbox = &mut receiver.incoming[side][from];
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
        self.run_windows(until, model)
    }

    fn change(&mut self, now: Time, changes: &[(NodeId, Change)]) {
        for side in 0..2 {
            let sides = [side, self.other(side)];
            for (id, change) in changes {
                if self.side(*id) == side {
                    let place = self.places[*id as usize];
                    self.shards[place.shard()].change(place.index(), *id, sides, now, change);
                }
            }
            self.exchange_mail(sides[1]);
        }
    }

    fn take_readings(&mut self, now: Time, model: &Model) -> impl Iterator<Item = CounterSample> {
        let topology = &model.fabric.topology;
        // On the thread that has the ports in its cache.
        self.on_all(Job::Readings(now), self.last_work[0].max(self.last_work[1]), model);
        let mut taken = [0; Tuning::MOST_THREADS];
        let Self { places, shards, .. } = &*self;
        topology.nodes().zip(places.iter()).flat_map(move |(id, place)| {
            let first = taken[place.shard()];
            let ports = topology.ports(id).len();
            taken[place.shard()] += ports;
            shards[place.shard()].readings[first..][..ports].iter().copied()
        })
    }

    fn node(&self, id: NodeId) -> &Node {
        let place = self.places[id as usize];
        &self.shards[place.shard()].nodes[place.index() as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        let place = self.places[id as usize];
        &mut self.shards[place.shard()].nodes[place.index() as usize]
    }

    fn ledgers(&self) -> impl Iterator<Item = &WorkloadRecords> {
        self.shards.iter().map(|shard| &shard.ledger)
    }
}

/// Deals switches out in turn, so that a job on a few neighbouring leaves is still spread. A host
/// goes with its leaf, which keeps half of all hops within a thread, unless leaves are too few.
fn divide(topology: &Topology, shards: usize) -> Vec<Place> {
    let leaf = |host| topology.leaf_of(host);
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
