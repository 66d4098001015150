//! The operations that a trace can have.

use crate::scenario::values::keywords;
use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::traffic::graph::{JobGraph, OperationId, OperationKind, PartitionId};

keywords! {
    /// What an operation of a trace does.
    Kind {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast",
        AllToAll = "all_to_all",
        SendRecv = "sendrecv",
        Send = "send",
        Receive = "receive",
    }
}

const COLLECTIVES: [(Kind, Pattern); 6] = [
    (Kind::AllReduce, Pattern::AllReduce),
    (Kind::AllGather, Pattern::AllGather),
    (Kind::ReduceScatter, Pattern::ReduceScatter),
    (Kind::Broadcast, Pattern::Broadcast),
    (Kind::AllToAll, Pattern::AllToAll),
    (Kind::SendRecv, Pattern::SendRecv),
];

impl From<Pattern> for Kind {
    fn from(pattern: Pattern) -> Self {
        COLLECTIVES.iter().find(|each| each.1 == pattern).expect("all are listed").0
    }
}

/// The operation of every compute node of a trace.
pub(crate) const COMPUTE: OperationId = 0;

/// An operation that communicates, as a trace has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Communication {
    pub kind: Kind,
    pub over: PartitionId,
    /// Bytes of the whole buffer.
    pub size: u64,
}

impl Communication {
    pub fn of(graph: &JobGraph, operation: OperationId) -> Option<Self> {
        match graph.operations[operation as usize].kind {
            OperationKind::Collective { over, pattern, size, .. } => {
                Some(Self { kind: pattern.into(), over, size })
            }
            OperationKind::Send { over, size } => Some(Self { kind: Kind::Send, over, size }),
            OperationKind::Receive { send } => {
                Self::of(graph, send).map(|send| Self { kind: Kind::Receive, ..send })
            }
            OperationKind::Compute | OperationKind::Store { .. } => None,
        }
    }
}

/// A graph that has only the operation [`COMPUTE`].
pub(crate) fn empty_graph() -> JobGraph {
    let mut graph = JobGraph::default();
    graph.add_operation("compute", OperationKind::Compute);
    graph
}

/// Adds a collective or a send, or else the receive of the operation `send`.
pub(crate) fn add_operation(
    graph: &mut JobGraph,
    Communication { kind, over, size }: Communication,
    send: Option<OperationId>,
) -> OperationId {
    let label = format!("{kind} over {}", graph.partitions[over as usize].name);
    let kind = match (COLLECTIVES.iter().find(|each| each.0 == kind), send) {
        (Some(&(_, pattern)), _) => {
            OperationKind::Collective { over, pattern, algorithm: Algorithm::Ring, skew: 0.0, size }
        }
        (None, Some(send)) => OperationKind::Receive { send },
        (None, None) => OperationKind::Send { over, size },
    };
    graph.add_operation(label, kind)
}
