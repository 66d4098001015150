//! A job as a graph for each rank. Hand-written jobs, models and traces all compile to it.
//!
//! A rank takes its nodes in order, as a framework launches its kernels. What it starts in the
//! background runs on the stream of its communicator, so the edges of the graph are the order
//! within each stream, `after`, and the waits.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::topology::Gpu;
use crate::units::Time;

/// An index into [`JobGraph::operations`].
pub(crate) type OperationId = u32;
/// How deep loops may nest.
pub(crate) const MAX_DEPTH: usize = 4;
/// An index into [`JobGraph::partitions`].
pub(crate) type PartitionId = u32;

/// One iteration of a job. Its size does not depend on how often its loops turn.
#[derive(Debug, Clone, Default)]
pub(crate) struct JobGraph {
    /// The job in a few words, such as `Llama-3.1-70B, TP 8, PP 4`. Empty if its name says all.
    pub title: String,
    /// The model's parameters, where they are known.
    pub parameters: Option<u64>,
    pub partitions: Vec<Partition>,
    pub operations: Vec<Operation>,
    /// The distinct lists of nodes. Ranks that do the same share one.
    pub graphs: Vec<Vec<Node>>,
    /// By rank, an index into `graphs`.
    pub graph_of: Vec<u32>,
    /// The ranks that stand for all in the ideal time, such as one of each pipeline stage. With
    /// each rank it has those that send to it. Empty for all ranks.
    pub representatives: Vec<u32>,
}

/// Groups of ranks, each of which is a communicator with its own queue pairs.
///
/// For collectives a rank is in one group at most. For transfers a group is a sender and then its
/// receiver, and a rank sends in one group at most and receives in one at most.
#[derive(Debug, Clone)]
pub(crate) struct Partition {
    /// What the groups run over, such as `tensor` or `data`.
    pub name: String,
    pub groups: Vec<Vec<u32>>,
}

/// Something that ranks do, perhaps many times. Results and `describe` sum by its label.
#[derive(Debug, Clone)]
pub(crate) struct Operation {
    pub label: String,
    /// The workload's key that errors of this operation lie under, if there is one.
    pub key: Option<String>,
    pub kind: OperationKind,
}

/// Sizes are bytes of the whole buffer, as in nccl-tests. An operation runs in those groups of its
/// partition whose ranks have it in their graphs, and they must all run it equally often.
#[derive(Debug, Clone)]
pub(crate) enum OperationKind {
    /// Only a label, for [`Node::Compute`].
    Compute,
    Collective {
        over: PartitionId,
        pattern: Pattern,
        algorithm: Algorithm,
        skew: f64,
        size: u64,
    },
    Send {
        over: PartitionId,
        size: u64,
    },
    /// The other end of the operation `send`.
    Receive {
        send: OperationId,
    },
    /// Rank r writes to `storage[r % storage.len()]`, which is no rank, and waits for its answer.
    /// The job's graphs must be its pipeline's stages, in order.
    Store {
        storage: Vec<Gpu>,
        size: u64,
    },
}

/// One step of a rank.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Node {
    Compute(OperationId, Time),
    /// Runs an operation, and waits for it.
    Call(OperationId),
    /// Queues an operation on its stream, and goes on. It begins when those before it on the stream
    /// have ended, and those of `after`.
    Start {
        operation: OperationId,
        after: Vec<Started>,
    },
    /// Starts a send that nothing waits for. It must be the only operation of its partition.
    Post(OperationId),
    Wait(Started),
    /// Waits for all that has been started, as the end of an iteration does.
    WaitAll,
    /// A loop of so many turns, which may be none.
    Repeat(u32, Vec<Node>),
    /// Runs in every so many iterations, and stands at the top level. Its operations are `Call`s,
    /// and are used nowhere else.
    Every(u32, Vec<Node>),
}

/// One of the `Start`s of an operation that the rank has passed in this iteration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Started {
    pub operation: OperationId,
    /// 0 is the latest, and 1 the one before. If there is no such one, nothing is waited for.
    pub back: u32,
}

/// How often a rank runs an operation: `count` times in every `period`th iteration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Uses {
    pub count: u64,
    pub period: u32,
}

impl Uses {
    pub fn over(self, iterations: u32) -> u64 {
        self.count.saturating_mul((iterations / self.period).into())
    }
}

/// It is looked up for every rank of every operation, so its hash is a fast one.
pub(crate) type UsesByOperation = IndexMap<OperationId, Uses, foldhash::fast::RandomState>;

/// The operations that `nodes` run, other than compute, in the order of their first use.
pub(crate) fn uses(nodes: &[Node]) -> UsesByOperation {
    fn add(nodes: &[Node], each: Uses, all: &mut UsesByOperation) {
        for node in nodes {
            match *node {
                Node::Call(operation) | Node::Start { operation, .. } | Node::Post(operation) => {
                    let uses = all.entry(operation).or_insert(Uses { count: 0, ..each });
                    uses.count = uses.count.saturating_add(each.count);
                }
                Node::Repeat(turns @ 1.., ref body) => {
                    add(body, Uses { count: each.count.saturating_mul(turns.into()), ..each }, all)
                }
                Node::Every(period, ref body) => add(body, Uses { period, ..each }, all),
                Node::Compute(..) | Node::Wait(_) | Node::WaitAll | Node::Repeat(..) => {}
            }
        }
    }
    let mut all = UsesByOperation::default();
    add(nodes, Uses { count: 1, period: 1 }, &mut all);
    all
}

/// The time for which `nodes` compute in an iteration, without jitter or stragglers.
pub(crate) fn compute_time(nodes: &[Node]) -> Time {
    let own = |node: &Node| match node {
        Node::Compute(_, time) => *time,
        Node::Repeat(turns, body) => compute_time(body) * u64::from(*turns),
        _ => Time::ZERO,
    };
    nodes.iter().map(own).fold(Time::ZERO, Time::saturating_add)
}

impl JobGraph {
    pub fn add_partition(&mut self, name: &str, groups: Vec<Vec<u32>>) -> PartitionId {
        self.partitions.push(Partition { name: name.into(), groups });
        self.partitions.len() as PartitionId - 1
    }

    pub fn add_operation(&mut self, label: impl Into<String>, kind: OperationKind) -> OperationId {
        self.operations.push(Operation { label: label.into(), key: None, kind });
        self.operations.len() as OperationId - 1
    }

    /// The partition that an operation runs over, and whether it is the receiving end there.
    pub fn stream(&self, operation: OperationId) -> Option<(PartitionId, bool)> {
        match self.operations[operation as usize].kind {
            OperationKind::Collective { over, .. } | OperationKind::Send { over, .. } => {
                Some((over, false))
            }
            OperationKind::Receive { send } => self.stream(send).map(|(over, _)| (over, true)),
            OperationKind::Compute | OperationKind::Store { .. } => None,
        }
    }
}
