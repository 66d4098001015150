//! The operations of a model's job. Each is added once, when a stage first needs it.

use foldhash::HashMap;

use super::plan::{Over, Plan};
use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::traffic::graph::{JobGraph, OperationId, OperationKind, PartitionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// The two ends of a transfer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Transfer {
    pub send: OperationId,
    pub receive: OperationId,
}

pub(super) struct Operations<'a> {
    plan: &'a Plan<'a>,
    pub graph: JobGraph,
    partitions: HashMap<Over, PartitionId>,
    collectives: HashMap<(Over, &'static str, u64), OperationId>,
    pipelines: HashMap<Direction, Transfer>,
}

impl<'a> Operations<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        Self {
            plan,
            graph: JobGraph::default(),
            partitions: HashMap::default(),
            collectives: HashMap::default(),
            pipelines: HashMap::default(),
        }
    }

    /// `None` if there is nothing to send, or nobody to send it to.
    pub fn collective(&mut self, pattern: Pattern, over: Over, size: u64) -> Option<OperationId> {
        let Self { plan, graph, partitions, collectives, .. } = self;
        if size == 0 || plan.size(over) == 1 {
            return None;
        }
        let mut algorithm = None;
        let mut skew = None;
        let kind = match pattern {
            Pattern::AllReduce => {
                let is_of_gradients = matches!(over, Over::Data | Over::ExpertData);
                algorithm = plan.spec.algorithm.filter(|_| is_of_gradients);
                "all_reduce"
            }
            Pattern::AllToAll => {
                skew = plan.spec.expert_skew;
                "all_to_all"
            }
            Pattern::AllGather => "all_gather",
            Pattern::ReduceScatter => "reduce_scatter",
            Pattern::Broadcast | Pattern::SendRecv => unreachable!("a model has neither"),
        };
        Some(*collectives.entry((over, kind, size)).or_insert_with(|| {
            let label = format!("{kind} over {}", over.name());
            let add = || graph.add_partition(over.name(), plan.groups(over));
            let over = *partitions.entry(over).or_insert_with(add);
            let algorithm = algorithm.unwrap_or(Algorithm::Ring);
            let skew = skew.map_or(0.0, |skew| skew.0);
            graph.add_operation(
                label,
                OperationKind::Collective { over, pattern, algorithm, skew, size },
            )
        }))
    }

    /// The transfer from each stage to the next in this direction.
    pub fn pipeline(&mut self, direction: Direction) -> Transfer {
        let Self { plan, graph, pipelines, .. } = self;
        *pipelines.entry(direction).or_insert_with(|| {
            // With interleaving, the last stage passes on to the first.
            let senders = plan.ranks() - if plan.interleave == 1 { plan.stage_size() } else { 0 };
            let pairs = (0..senders).map(|rank| {
                let next = ((rank + plan.stage_size()) % plan.ranks()) as u32;
                match direction {
                    Direction::Forward => vec![rank as u32, next],
                    Direction::Backward => vec![next, rank as u32],
                }
            });
            let over = graph.add_partition("pipeline", pairs.collect());
            let what = if direction == Direction::Forward { "activations" } else { "gradients" };
            transfer(graph, what, over, plan.own_activations())
        })
    }

    /// The forward and the backward transfer round each context group, given the forward one's size.
    /// The backward one carries the gradients of the keys and values with them.
    pub fn context_ring(&mut self, size: u64) -> Option<[Transfer; 2]> {
        if self.plan.context == 1 {
            return None;
        }
        let rings = self.plan.groups(Over::Context);
        let pairs = rings.iter().flat_map(|ring| {
            (0..ring.len()).map(|position| vec![ring[position], ring[(position + 1) % ring.len()]])
        });
        let over = self.graph.add_partition(Over::Context.name(), pairs.collect());
        let loads = [("keys and values", size), ("keys, values and their gradients", 2 * size)];
        Some(loads.map(|(what, size)| transfer(&mut self.graph, what, over, size)))
    }
}

fn transfer(graph: &mut JobGraph, what: &str, over: PartitionId, size: u64) -> Transfer {
    let send = graph.add_operation(format!("send {what}"), OperationKind::Send { over, size });
    let receive = graph.add_operation(format!("receive {what}"), OperationKind::Receive { send });
    Transfer { send, receive }
}
