//! The fast scheduler. Within a window no longer than the lookahead, no node can affect another,
//! so each runs on its own while its state is in cache, and threads just divide the nodes.
//!
//! In a Clos fabric every link joins two sides: the leaves, and the hosts and spines. The sides
//! take turns, each running one lookahead past the other, so a window is twice as long and a node's
//! state is fetched half as often. Any other graph is all one side.

use std::sync::Arc;

use super::partition::{Mailbox, Partition};
use super::tap::Tap;
use super::window::{MAX_WINDOW, Window, WindowGrid};
use super::workers::{WorkerPool, WorkerTask};
use super::{Model, Scheduler, WorkloadRecords};
use crate::device::{CounterSample, Node, NodeChange};
use crate::topology::{NodeId, PortId, Topology};
use crate::units::Time;

/// Choices that change the speed and never the result.
#[derive(Debug, Clone, Copy)]
pub(crate) struct EngineTuning {
    pub threads: usize,
    /// Windows are no longer than this.
    pub window: Time,
    /// A window with fewer events is not worth waking other threads for.
    pub min_parallel_events: usize,
}

impl EngineTuning {
    /// Each pair of partitions has its own lists of arrivals, so their number is kept modest.
    const MAX_THREADS: usize = 64;

    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.clamp(1, Self::MAX_THREADS),
            window: MAX_WINDOW,
            min_parallel_events: 256,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Windowed {
    #[expect(clippy::vec_box, reason = "partitions are handed to other threads and back")]
    partitions: Vec<Box<Partition>>,
    /// By node.
    mailboxes: Arc<[Mailbox]>,
    /// The side of each node, if there are two.
    sides: Option<Arc<[bool]>>,
    grids: [WindowGrid; 2],
    min_parallel_events: usize,
    /// How many events each side's last window had, as an estimate for its next.
    last_work: [usize; 2],
    /// How far the leading side has run.
    reached: Time,
    workers: WorkerPool,
}

impl Windowed {
    pub fn new(model: &Model, tuning: EngineTuning) -> Self {
        let count = tuning.threads;
        let mailboxes: Arc<[Mailbox]> = assign_partitions(&model.fabric.topology, count).into();
        let addresses: Vec<u32> = mailboxes.iter().map(|mailbox| mailbox.0).collect();
        let mut nodes = vec![Vec::new(); count];
        let sides: Option<Arc<[bool]>> = model.fabric.topology.sides().map(Into::into);
        for (id, node) in
            Node::build_all(&model.fabric, &model.program, &addresses).into_iter().enumerate()
        {
            nodes[mailboxes[id].partition()]
                .push((node, usize::from(sides.as_ref().is_some_and(|sides| sides[id]))));
        }
        let lookaheads = if sides.is_some() { 2 } else { 1 };
        // A trigger can wake a host on either side, so no window may exceed its latency.
        let max_width = model
            .program
            .triggers
            .iter()
            .map(|trigger| trigger.latency)
            .fold(tuning.window, Time::min);
        let step = model.fabric.lookahead().min(Time::from_ps(max_width.as_ps() / lookaheads));
        let grids =
            [Time::ZERO, step].map(|offset| WindowGrid { width: step * lookaheads, offset });
        let partitions = (0..)
            .zip(nodes)
            .map(|(number, nodes)| Box::new(Partition::new(number, count, nodes, grids)))
            .collect();
        Self {
            partitions,
            mailboxes,
            sides,
            grids,
            min_parallel_events: tuning.min_parallel_events,
            last_work: [0; 2],
            reached: Time::ZERO,
            workers: WorkerPool::default(),
        }
    }

    fn run_windows(&mut self, mut until: Time, model: &Model) -> Time {
        // Return to the caller after this many events: often enough for a progress bar, and seldom
        // enough that the caller's pass over the nodes is cheap.
        let mut budget = (1 << 20) + 16 * self.mailboxes.len();
        let mut is_done = [false, self.sides.is_none()];
        // Side 1 leads, so it goes first at time 0.
        while let Some(window) = [1, 0]
            .into_iter()
            .filter(|&side| !is_done[side])
            .filter_map(|side| self.next_window(side, until))
            .min_by_key(|window| window.start)
        {
            let work =
                self.run_task(WorkerTask::Window(window), self.last_work[window.side], model);
            self.last_work[window.side] = work;
            self.exchange_arrivals(window.peer_side);
            self.deliver_signals();
            budget = budget.saturating_sub(work + 1);
            // Before an early return, the side that is behind must catch up.
            self.reached = self.reached.max(window.end);
            if budget == 0 {
                until = self.reached;
            }
            until = until.min(model.halt(self));
            is_done[window.side] = window.end == until;
        }
        self.reached = until;
        until
    }

    /// Runs `task` on every partition, in parallel if the `expected` number of events is worth it.
    fn run_task(&mut self, task: WorkerTask, expected: usize, model: &Model) -> usize {
        match self.partitions.len() > 1 && expected >= self.min_parallel_events {
            true => self.workers.run_all(task, &mut self.partitions, model),
            false => self.partitions.iter_mut().map(|partition| task.run(partition, model)).sum(),
        }
    }

    /// The first window of `side` that has an event, cut at `until`.
    fn next_window(&self, side: usize, until: Time) -> Option<Window> {
        let grid = self.grids[side];
        let remote = self
            .partitions
            .iter()
            .flat_map(|partition| &partition.incoming[side])
            .filter_map(|remote| remote.earliest.finite());
        let own =
            self.partitions.iter().filter_map(|partition| partition.inboxes[side].next_window());
        let number = own.chain(remote.min().map(|time| grid.window_of(time))).min()?;
        let start = grid.start(number);
        let end = grid.start(number + 1);
        (start < until).then(|| Window {
            side,
            peer_side: self.peer_side(side),
            number,
            start,
            end: end.min(until),
            is_whole: end <= until,
        })
    }

    fn deliver_signals(&mut self) {
        for from in 0..self.partitions.len() {
            while let Some((time, host, trigger)) = self.partitions[from].signals.pop() {
                let mailbox = self.mailboxes[host as usize];
                let side = self.side(host);
                let partition = &mut self.partitions[mailbox.partition()];
                partition.nodes[mailbox.index() as usize].signal(time, trigger);
                partition.inboxes[side].wake(mailbox.index(), time);
            }
        }
    }

    /// Records what a port sends from now on, up to `max_bytes` of frames.
    pub fn tap(&mut self, node: NodeId, port: PortId, max_bytes: u64) {
        let mailbox = self.mailboxes[node as usize];
        let partition = &mut self.partitions[mailbox.partition()];
        let peer = partition.nodes[mailbox.index() as usize]
            .redirect(port, Mailbox::new(Mailbox::TAPS, partition.taps.len()).0);
        let rate = partition.nodes[mailbox.index() as usize].mac(port).rate();
        partition.taps.push(Tap::new((node, port), peer, rate, max_bytes));
    }

    pub fn taps(&self) -> impl Iterator<Item = &Tap> {
        self.partitions.iter().flat_map(|partition| &partition.taps)
    }

    fn side(&self, node: NodeId) -> usize {
        usize::from(self.sides.as_ref().is_some_and(|sides| sides[node as usize]))
    }

    fn peer_side(&self, side: usize) -> usize {
        side ^ usize::from(self.sides.is_some())
    }

    /// Hands each partition what the others have sent to its nodes of `side`.
    fn exchange_arrivals(&mut self, side: usize) {
        for from in 0..self.partitions.len() {
            for to in 0..self.partitions.len() {
                let Ok([sender, receiver]) = self.partitions.get_disjoint_mut([from, to]) else {
                    continue;
                };
                let sent = &mut sender.outgoing[to];
                let inbox = &mut receiver.incoming[side][from];
                if inbox.arrivals.is_empty() {
                    std::mem::swap(sent, inbox);
                } else {
                    inbox.arrivals.append(&mut sent.arrivals);
                    inbox.earliest =
                        inbox.earliest.min(std::mem::replace(&mut sent.earliest, Time::NEVER));
                }
            }
        }
    }
}

impl Scheduler for Windowed {
    fn advance(&mut self, until: Time, model: &Model) -> Time {
        self.run_windows(until, model)
    }

    fn change(&mut self, now: Time, changes: &[(NodeId, NodeChange)]) {
        for side in 0..2 {
            let sides = [side, self.peer_side(side)];
            for (id, change) in changes {
                if self.side(*id) == side {
                    let mailbox = self.mailboxes[*id as usize];
                    self.partitions[mailbox.partition()].change(
                        mailbox.index(),
                        *id,
                        sides,
                        now,
                        change,
                    );
                }
            }
            self.exchange_arrivals(sides[1]);
        }
    }

    fn take_samples(&mut self, now: Time, model: &Model) -> impl Iterator<Item = &[CounterSample]> {
        let topology = &model.fabric.topology;
        // Each port is sampled by the thread that has it in its cache.
        self.run_task(WorkerTask::Sample(now), self.last_work[0].max(self.last_work[1]), model);
        let mut taken = [0; EngineTuning::MAX_THREADS];
        let Self { mailboxes, partitions, .. } = &*self;
        topology.nodes().zip(mailboxes.iter()).map(move |(id, mailbox)| {
            let first = taken[mailbox.partition()];
            let ports = topology.ports(id).len();
            taken[mailbox.partition()] += ports;
            &partitions[mailbox.partition()].samples[first..][..ports]
        })
    }

    fn node(&self, id: NodeId) -> &Node {
        let mailbox = self.mailboxes[id as usize];
        &self.partitions[mailbox.partition()].nodes[mailbox.index() as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        let mailbox = self.mailboxes[id as usize];
        &mut self.partitions[mailbox.partition()].nodes[mailbox.index() as usize]
    }

    fn records(&self) -> impl Iterator<Item = &WorkloadRecords> {
        self.partitions.iter().map(|partition| &partition.records)
    }

    fn records_mut(&mut self) -> impl Iterator<Item = &mut WorkloadRecords> {
        self.partitions.iter_mut().map(|partition| &mut partition.records)
    }
}

/// Assigns switches to partitions round robin, so that a job on a few neighbouring leaves is still
/// spread. A host goes with its leaf, which keeps half of all hops within a thread, unless there
/// are fewer leaves than partitions.
fn assign_partitions(topology: &Topology, partitions: usize) -> Vec<Mailbox> {
    let leaf = |host| topology.leaf_of(host);
    let mut leaves: Vec<NodeId> = topology.hosts().map(leaf).collect();
    leaves.dedup();
    let mut sizes = vec![0; partitions];
    let mailbox = |node| {
        let anchor =
            if topology.is_host(node) && leaves.len() >= partitions { leaf(node) } else { node };
        let partition = anchor as usize % partitions;
        sizes[partition] += 1;
        Mailbox::new(partition, sizes[partition] - 1)
    };
    topology.nodes().map(mailbox).collect()
}
