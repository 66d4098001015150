//! From a rank's graph to the actions of its lanes: a main one, and one for each stream on which it
//! starts operations in the background.

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use crate::traffic::graph::{
    JobGraph, Node, OperationId, PartitionId, Started, Uses, UsesByOperation, uses,
};
use crate::traffic::script::actions::{Action, Actions, Counter, NthUse};
use crate::traffic::span::Activity;

/// Operations on one stream share queue pairs, and so run one at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Stream {
    /// A partition, and whether this is the receiving end of its transfers.
    Communicator(PartitionId, bool),
    Storage(OperationId),
}

fn stream(graph: &JobGraph, operation: OperationId) -> Stream {
    let of_partition = graph.stream(operation);
    of_partition.map_or(Stream::Storage(operation), |(over, end)| Stream::Communicator(over, end))
}

/// The actions of each lane of a rank whose graph is `nodes`. The main lane's come first.
pub(super) fn lanes(graph: &JobGraph, nodes: &[Node]) -> Vec<Actions> {
    let mut started = Vec::new();
    list_started(nodes, &mut started);
    started.sort_unstable();
    let background = IndexSet::from_iter(started.into_iter().map(|each| stream(graph, each)));
    let uses = uses(nodes);
    let lanes = [None].into_iter().chain(background.iter().copied().map(Some));
    Vec::from_iter(lanes.map(|lane| {
        let mut writer = LaneWriter {
            graph,
            uses: &uses,
            background: &background,
            lane,
            counts: HashMap::default(),
            pending: IndexMap::new(),
        };
        let mut actions = Actions::default();
        writer.write(nodes, 0, &mut actions);
        if lane.is_none() {
            writer.write(&[Node::WaitAll], 0, &mut actions);
            actions.extend([end_span(0, Activity::End)]);
        }
        actions
    }))
}

fn list_started(nodes: &[Node], started: &mut Vec<OperationId>) {
    for node in nodes {
        match node {
            Node::Start { operation, .. } => started.push(*operation),
            Node::Repeat(1.., body) | Node::Every(_, body) => list_started(body, started),
            _ => {}
        }
    }
}

fn end_span(label: u32, activity: Activity) -> Action {
    Action::EndSpan { label, activity, nth: 0 }
}

fn has_wait_all(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node {
        Node::Repeat(1.., body) => has_wait_all(body),
        node => *node == Node::WaitAll,
    })
}

/// Writes one lane's part of a rank's graph.
struct LaneWriter<'a> {
    graph: &'a JobGraph,
    uses: &'a UsesByOperation,
    /// The streams that have a lane of their own.
    background: &'a IndexSet<Stream>,
    /// This lane's stream, or `None` for the main lane.
    lane: Option<Stream>,
    /// How often each operation has been used so far, in the first turn of each open loop.
    counts: HashMap<OperationId, u32>,
    /// The operations started since the last `WaitAll`, and whether each is still to be waited for.
    /// They keep their first order, which is the same after any number of a loop's turns.
    pending: IndexMap<OperationId, bool>,
}

impl LaneWriter<'_> {
    fn write(&mut self, nodes: &[Node], depth: usize, actions: &mut Actions) {
        for node in nodes {
            match *node {
                Node::Repeat(0, _) => {}
                Node::Repeat(turns, ref body) => self.repeat(turns, body, depth, actions),
                Node::Every(period, ref body) => {
                    let mut inner = Actions::default();
                    self.write(body, depth + 1, &mut inner);
                    actions.push_loop(1, period, inner);
                }
                _ if self.lane.is_none() => self.on_main_lane(node, actions),
                Node::Call(operation) => self.on_stream(operation, None, actions),
                Node::Start { operation, ref after } => {
                    self.on_stream(operation, Some(after), actions)
                }
                _ => {}
            }
        }
    }

    fn repeat(&mut self, mut turns: u32, body: &[Node], depth: usize, actions: &mut Actions) {
        // The first turn's `WaitAll` has other operations to wait for than the later turns' have.
        if self.lane.is_none() && turns > 1 && has_wait_all(body) {
            self.write(body, depth, actions);
            turns -= 1;
        }
        let mut inner = Actions::default();
        self.write(body, depth + 1, &mut inner);
        let per_turn = uses(body);
        inner.set_uses_per_turn(depth, &|call| {
            per_turn.get(&call).map_or(0, |uses| uses.count as u32)
        });
        actions.push_loop(turns, 1, inner);
        for (operation, uses) in per_turn {
            *self.counts.entry(operation).or_default() += (turns - 1) * uses.count as u32;
        }
    }

    fn on_main_lane(&mut self, node: &Node, actions: &mut Actions) {
        match *node {
            Node::Compute(label, time) => {
                actions.extend([Action::Compute(time), end_span(label, Activity::Compute)])
            }
            Node::Call(operation) if self.is_background(operation) => {
                actions.extend([self.signal(operation, Counter::Queued)]);
                self.wait(Started { operation, back: 0 }, actions);
            }
            Node::Call(operation) => actions.extend([
                self.signal(operation, Counter::Start),
                self.await_use(Started { operation, back: 0 }, Counter::Done),
                end_span(operation, Activity::Blocked),
            ]),
            Node::Start { operation, .. } => {
                actions.extend([self.signal(operation, Counter::Queued)]);
                self.pending.insert(operation, true);
            }
            Node::Post(operation) => actions.extend([self.signal(operation, Counter::Start)]),
            Node::Wait(started) => self.wait(started, actions),
            Node::WaitAll => {
                let pending = std::mem::take(&mut self.pending).into_iter();
                for (operation, _) in pending.filter(|(_, is_pending)| *is_pending) {
                    self.wait(Started { operation, back: 0 }, actions);
                }
            }
            Node::Repeat(..) | Node::Every(..) => unreachable!("`write` takes the loops"),
        }
    }

    /// `after` is `None` where the main lane waits for the operation, and so reports it.
    fn on_stream(
        &mut self,
        operation: OperationId,
        after: Option<&[Started]>,
        actions: &mut Actions,
    ) {
        if self.lane != Some(stream(self.graph, operation)) {
            return *self.counts.entry(operation).or_default() += 1;
        }
        let earlier = after.into_iter().flatten().filter(|each| self.is_background(each.operation));
        let earlier = Vec::from_iter(earlier.map(|&each| self.await_use(each, Counter::Finished)));
        let start = self.signal(operation, Counter::Start);
        let this = Started { operation, back: 0 };
        actions.extend([self.await_use(this, Counter::Queued)].into_iter().chain(earlier));
        actions.extend([Action::DiscardSpan, start, self.await_use(this, Counter::Done)]);
        actions.extend(after.map(|_| end_span(operation, Activity::Overlapped)));
        actions.extend([Action::Signal { call: operation, counter: Counter::Finished }]);
    }

    fn wait(&mut self, started: Started, actions: &mut Actions) {
        if self.is_background(started.operation) {
            let finished = self.await_use(started, Counter::Finished);
            actions.extend([finished, end_span(started.operation, Activity::Blocked)]);
        }
        if started.back == 0 {
            self.pending.entry(started.operation).and_modify(|is_pending| *is_pending = false);
        }
    }

    fn is_background(&self, operation: OperationId) -> bool {
        self.uses.contains_key(&operation)
            && self.background.contains(&stream(self.graph, operation))
    }

    /// Begins another use of an operation.
    fn signal(&mut self, call: OperationId, counter: Counter) -> Action {
        *self.counts.entry(call).or_default() += 1;
        Action::Signal { call, counter }
    }

    fn await_use(&self, Started { operation, back }: Started, counter: Counter) -> Action {
        let Uses { count, period } = self.uses[&operation];
        let first = i64::from(self.counts.get(&operation).copied().unwrap_or(0)) - i64::from(back);
        let nth = NthUse { first, per_pass: count as u32, period, ..NthUse::ONLY };
        Action::Await { call: operation, counter, nth }
    }
}
