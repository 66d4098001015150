//! Orders every rank's compute and streams by one list schedule of the whole job.
//!
//! Each rank's order is a part of this schedule's, which keeps every dependency and in which the
//! ranks of a collective begin it together. So the order adds no deadlock, whatever the real times.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use indexmap::{IndexMap, IndexSet};

use super::meetings::{At, Meeting};
use super::order::{Needs, users};
use super::read::RankFile;
use super::tasks::Task;
use super::timeline::{Frontier, Stream, Timeline};
use crate::interop::traces::TraceBuilder;
use crate::scenario::{Error, limits};
use crate::units::{Rate, Time};

/// The rate by which the schedule guesses when communication ends. It affects only the order.
const NOMINAL_RATE: Rate = Rate::from_mbps(400_000);

/// At one time, nodes become ready before a GPU chooses among them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ready(At),
    GpuFree(usize),
}

#[derive(Clone, Default)]
struct NodeState {
    unmet: usize,
    ready_at: Time,
    /// Whether the schedule has reached `ready_at`.
    is_ready: bool,
    meeting: usize,
    frontier: Option<Frontier>,
}

#[derive(Default)]
struct Rank {
    needs: Needs,
    users: Needs,
    nodes: Vec<NodeState>,
    /// The compute that is ready, by its position.
    runnable: BinaryHeap<Reverse<(usize, Time)>>,
    is_computing: bool,
    streams_free_at: IndexMap<Stream, Time>,
    timeline: Timeline,
}

impl Rank {
    /// What a node that is ready has waited for.
    fn needed(&self, node: usize) -> Frontier {
        let needs = self.needs[node].iter().map(|&need| &self.nodes[need as usize]);
        self.timeline.join(needs.flat_map(|need| &need.frontier))
    }
}

pub(super) struct Schedule<'a> {
    tasks: &'a [Vec<Task>],
    meetings: &'a [Meeting],
    builder: &'a TraceBuilder,
    ranks: Vec<Rank>,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    now: Time,
    /// By meeting, the nodes that are not ready.
    absent: Vec<usize>,
    /// The transfers whose sender alone is ready.
    offered: BTreeSet<usize>,
    /// The receives that were started before they were ready, each with its end.
    early: IndexMap<At, (Frontier, Time)>,
}

impl<'a> Schedule<'a> {
    pub fn new(
        tasks: &'a [Vec<Task>],
        needs: Vec<Needs>,
        meetings: &'a [Meeting],
        builder: &'a TraceBuilder,
    ) -> Self {
        let mut events = BinaryHeap::new();
        let mut ranks = Vec::new();
        for (rank, needs) in needs.into_iter().enumerate() {
            let roots = (0..needs.len()).filter(|&node| needs[node].is_empty());
            events.extend(roots.map(|node| Reverse((Time::ZERO, Event::Ready(At { rank, node })))));
            let state = |needs: &Vec<u32>| NodeState { unmet: needs.len(), ..NodeState::default() };
            let nodes = needs.iter().map(state).collect();
            ranks.push(Rank { users: users(&needs), nodes, needs, ..Rank::default() });
        }
        for (index, meeting) in meetings.iter().enumerate() {
            meeting.parts.iter().for_each(|(at, _)| ranks[at.rank].nodes[at.node].meeting = index);
        }
        let absent = meetings.iter().map(|meeting| meeting.parts.len()).collect();
        let (offered, early) = Default::default();
        Self { tasks, meetings, builder, ranks, events, now: Time::ZERO, absent, offered, early }
    }

    /// Each rank's timeline, and the number of receives that had to be started early.
    pub fn run(mut self, files: &[RankFile]) -> Result<(Vec<Timeline>, usize), Error> {
        loop {
            while let Some(Reverse((now, event))) = self.events.pop() {
                self.now = now;
                match event {
                    Event::Ready(at) => self.on_ready(at),
                    Event::GpuFree(rank) => self.compute_next(rank),
                }
            }
            // ASTRA-sim's sends do not wait for their receivers, and some traces count on that.
            // All go at once, or else the sends of a ring would follow each other.
            if self.offered.is_empty() {
                break;
            }
            std::mem::take(&mut self.offered).into_iter().for_each(|transfer| self.begin(transfer));
        }
        let mut parts = self.meetings.iter().flat_map(|meeting| &meeting.parts);
        if let Some(&(at, _)) = parts.find(|(at, _)| self.state(*at).frontier.is_none()) {
            return Err(self.deadlock(at, files));
        }
        Ok((self.ranks.into_iter().map(|rank| rank.timeline).collect(), self.early.len()))
    }

    fn state(&self, at: At) -> &NodeState {
        &self.ranks[at.rank].nodes[at.node]
    }

    fn on_ready(&mut self, at: At) {
        let rank = &mut self.ranks[at.rank];
        rank.nodes[at.node].is_ready = true;
        match self.tasks[at.rank][at.node] {
            Task::Nothing => {
                let frontier = rank.needed(at.node);
                self.end(at, frontier, self.now);
            }
            Task::Compute(time) => {
                rank.runnable.push(Reverse((at.node, time)));
                if !std::mem::replace(&mut rank.is_computing, true) {
                    self.events.push(Reverse((self.now, Event::GpuFree(at.rank))));
                }
            }
            Task::Communicate { .. } => {
                if let Some((received, end)) = self.early.get(&at) {
                    let frontier =
                        rank.timeline.join([&rank.needed(at.node), received].into_iter());
                    return self.end(at, frontier, self.now.max(*end));
                }
                let index = rank.nodes[at.node].meeting;
                let meeting = &self.meetings[index];
                self.absent[index] -= 1;
                if self.absent[index] == 0 {
                    self.offered.remove(&index);
                    self.begin(index);
                } else if meeting.is_transfer && meeting.parts[0].0 == at {
                    self.offered.insert(index);
                }
            }
        }
    }

    fn compute_next(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        let Some(Reverse((node, time))) = rank.runnable.pop() else {
            rank.is_computing = false;
            return;
        };
        let frontier = rank.timeline.compute(rank.needed(node), time);
        let end = later(self.now, time);
        self.events.push(Reverse((end, Event::GpuFree(index))));
        self.end(At { rank: index, node }, frontier, end);
    }

    fn begin(&mut self, index: usize) {
        let Meeting { parts, size, .. } = &self.meetings[index];
        let free_at = |(at, operation): &(At, _)| {
            self.ranks[at.rank].streams_free_at.get(&self.builder.stream(*operation)).copied()
        };
        let start = parts.iter().filter_map(free_at).fold(self.now, Time::max);
        let end = later(start, NOMINAL_RATE.time_of(*size));
        for &(at, operation) in parts {
            let stream = self.builder.stream(operation);
            let rank = &mut self.ranks[at.rank];
            rank.streams_free_at.insert(stream, end);
            if rank.nodes[at.node].is_ready {
                let frontier = rank.timeline.launch(rank.needed(at.node), operation, stream);
                self.end(at, frontier, end);
            } else {
                let frontier = rank.timeline.launch(Frontier::default(), operation, stream);
                self.early.insert(at, (frontier, end));
            }
        }
    }

    fn end(&mut self, at: At, frontier: Frontier, time: Time) {
        let Rank { users, nodes, .. } = &mut self.ranks[at.rank];
        nodes[at.node].frontier = Some(frontier);
        for node in users[at.node].iter().map(|&user| user as usize) {
            let user = &mut nodes[node];
            user.unmet -= 1;
            user.ready_at = user.ready_at.max(time);
            if user.unmet == 0 {
                self.events.push(Reverse((user.ready_at, Event::Ready(At { node, ..at }))));
            }
        }
    }

    /// The node that is ready and waits for other ranks, behind which the unfinished `at` stands.
    fn blocker(&self, mut at: At) -> At {
        let needs = |at: At| self.ranks[at.rank].needs[at.node].iter();
        while let Some(need) = (needs(at).map(|&need| At { node: need as usize, ..at }))
            .find(|&need| self.state(need).frontier.is_none())
        {
            at = need;
        }
        at
    }

    fn deadlock(&self, unfinished: At, files: &[RankFile]) -> Error {
        const SHOWN: usize = 8;
        let partner = |at: At| {
            let mut parts = self.meetings[self.state(at).meeting].parts.iter().map(|part| part.0);
            parts.find(|&part| !self.state(part).is_ready).expect("else the meeting had begun")
        };
        let mut path = IndexSet::new();
        let mut at = self.blocker(unfinished);
        while path.insert(at) {
            at = self.blocker(partner(at));
        }
        let line = |&waiting: &At| {
            let partner = partner(waiting);
            let blocker = files[partner.rank].nodes[self.blocker(partner).node].id;
            let (waiting, partner) = (waiting.place(files), partner.place(files));
            format!("{waiting} waits for {partner}, which comes after node {blocker}")
        };
        let lines = path.iter().skip_while(|&&node| node != at).take(SHOWN).map(line);
        let remedy = "ranks must reach the calls that they share in one order";
        Error::new("", "the trace deadlocks: its ranks wait on each other for ever:", remedy)
            .listing(lines)
    }
}

/// Times past the limit of a run serve only to order, and must not overflow.
fn later(time: Time, by: Time) -> Time {
    (time + by).min(limits::RUN_TIME)
}
