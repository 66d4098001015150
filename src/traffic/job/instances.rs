//! Checks that a job's graph is well formed, and lists the groups that each operation runs in.

use foldhash::HashMap;

use crate::scenario::{Error, limits};
use crate::traffic::graph::{JobGraph, MAX_DEPTH, Node, OperationId, OperationKind, Uses, uses};

/// An operation in one group of ranks.
#[derive(Debug, Clone)]
pub(crate) struct Instance<'a> {
    pub operation: OperationId,
    /// The group's place in its partition, or the rank that stores.
    pub index: usize,
    pub ranks: &'a [u32],
    pub uses: Uses,
    /// For a send, the receiver's operation.
    pub receive: Option<OperationId>,
}

impl Instance<'_> {
    /// The operation that the rank at `position` of the group runs.
    pub fn operation_at(&self, position: usize) -> OperationId {
        self.receive.filter(|_| position == 1).unwrap_or(self.operation)
    }
}

fn malformed(cause: String) -> Error {
    Error::new("", cause, "import the trace again, whole, from one run of the job")
}

/// Each operation in each group that runs it, by operation and then by group. `ranks` counts from 0
/// to the job's last rank.
pub(crate) fn instances<'a>(
    graph: &'a JobGraph,
    ranks: &'a [u32],
) -> Result<Vec<Instance<'a>>, Error> {
    check_references(graph)?;
    let uses = Vec::from_iter(graph.graphs.iter().map(|nodes| uses(nodes)));
    let uses_of = |rank: u32, operation| {
        uses[graph.graph_of[rank as usize] as usize].get(&operation).copied()
    };
    let mut receives = HashMap::default();
    for (id, operation) in (0..).zip(&graph.operations) {
        if let OperationKind::Receive { send } = operation.kind {
            receives.insert(send, id);
        }
    }
    let mut instances = Vec::new();
    for (id, operation) in (0..).zip(&graph.operations) {
        let groups = match operation.kind {
            OperationKind::Collective { over, .. } | OperationKind::Send { over, .. } => {
                Vec::from_iter(graph.partitions[over as usize].groups.iter().map(Vec::as_slice))
            }
            OperationKind::Store { .. } => Vec::from_iter(ranks.chunks(1)),
            OperationKind::Compute | OperationKind::Receive { .. } => continue,
        };
        let is_send = matches!(operation.kind, OperationKind::Send { .. });
        let receive = is_send.then(|| receives.get(&id).copied().unwrap_or(OperationId::MAX));
        for (index, group) in groups.into_iter().enumerate() {
            let own = uses_of(group[0], id);
            let at = |position: usize| uses_of(group[position], receive.unwrap_or(id));
            if let Some(other) = (1..group.len()).find(|&position| at(position) != own) {
                let [own, others] = [own, at(other)].map(|uses| uses.map_or(0, |uses| uses.count));
                return Err(malformed(format!(
                    "rank {} has `{}` {own} times and rank {} {others} times, so one would wait for ever",
                    group[0], operation.label, group[other]
                )));
            }
            instances.extend(own.map(|uses| Instance {
                operation: id,
                index,
                ranks: group,
                uses,
                receive,
            }));
        }
    }
    check_membership(graph, &instances, ranks, |rank| {
        uses[graph.graph_of[rank] as usize].keys().copied().collect()
    })?;
    Ok(instances)
}

/// Each operation of each rank must be in exactly one instance.
fn check_membership(
    graph: &JobGraph,
    instances: &[Instance],
    ranks: &[u32],
    operations_of: impl Fn(usize) -> Vec<OperationId>,
) -> Result<(), Error> {
    let mut covered = vec![Vec::new(); ranks.len()];
    for instance in instances {
        for (position, &rank) in instance.ranks.iter().enumerate() {
            covered[rank as usize].push(instance.operation_at(position));
        }
    }
    for (rank, covered) in covered.iter_mut().enumerate() {
        let mut own = operations_of(rank);
        own.sort_unstable();
        covered.sort_unstable();
        if own != *covered {
            let place = own.iter().zip(&*covered).take_while(|(a, b)| a == b).count();
            let operation = own.get(place).into_iter().chain(covered.get(place)).min();
            let label = &graph.operations[*operation.expect("they differ") as usize].label;
            return Err(malformed(format!(
                "rank {rank} has `{label}`, but is not in exactly one of its groups"
            )));
        }
    }
    Ok(())
}

fn check_references(graph: &JobGraph) -> Result<(), Error> {
    let ranks = graph.graph_of.len();
    let groups = || graph.partitions.iter().flat_map(|partition| &partition.groups);
    let is_rank = |rank: &u32| (*rank as usize) < ranks;
    if !groups().all(|group| !group.is_empty() && group.iter().all(is_rank))
        || !graph.representatives.iter().all(is_rank)
        || graph.graph_of.iter().any(|&index| index as usize >= graph.graphs.len())
    {
        return Err(malformed(format!(
            "a group is empty, or names more than the job's {ranks} ranks"
        )));
    }
    let kind = |id: OperationId| graph.operations.get(id as usize).map(|operation| &operation.kind);
    for operation in &graph.operations {
        let groups = |over| graph.partitions.get(over as usize).map(|partition| &partition.groups);
        let is_sound = match operation.kind {
            OperationKind::Compute => true,
            OperationKind::Collective { over, .. } => groups(over).is_some(),
            OperationKind::Send { over, .. } => groups(over)
                .is_some_and(|pairs| pairs.iter().all(|pair| matches!(pair[..], [a, b] if a != b))),
            OperationKind::Receive { send } => {
                matches!(kind(send), Some(OperationKind::Send { .. }))
            }
            OperationKind::Store { ref storage, .. } => !storage.is_empty(),
        };
        if !is_sound {
            return Err(malformed(format!("`{}` lacks the ranks that it needs", operation.label)));
        }
    }
    for nodes in &graph.graphs {
        if count_steps(graph, nodes, 0)? > limits::GRAPH_STEPS {
            let cause =
                format!("a rank's iteration is over the limit of {} steps", limits::GRAPH_STEPS);
            return Err(Error::new("", cause, "use fewer layers or microbatches"));
        }
    }
    Ok(())
}

/// The steps of `nodes` with their loops written out, if each node is sound.
fn count_steps(graph: &JobGraph, nodes: &[Node], depth: usize) -> Result<u64, Error> {
    let kind = |id: OperationId| graph.operations.get(id as usize).map(|operation| &operation.kind);
    let is_traffic = |id| kind(id).is_some_and(|kind| !matches!(kind, OperationKind::Compute));
    let mut steps = 0u64;
    for node in nodes {
        let own = match *node {
            Node::Compute(label, _) => kind(label).map(|_| 1),
            Node::Call(operation) => is_traffic(operation).then_some(1),
            Node::Start { operation, ref after } => {
                let is_sound = after.iter().all(|each| is_traffic(each.operation));
                (is_traffic(operation) && is_sound).then_some(1 + after.len() as u64)
            }
            Node::Post(send) => matches!(kind(send), Some(OperationKind::Send { .. })).then_some(1),
            Node::Wait(started) => is_traffic(started.operation).then_some(1),
            Node::WaitAll => Some(1),
            Node::Repeat(turns, ref body) if depth < MAX_DEPTH => {
                Some(count_steps(graph, body, depth + 1)?.max(1).saturating_mul(turns.into()))
            }
            Node::Every(1.., ref body) if depth == 0 => Some(count_steps(graph, body, 1)?),
            Node::Repeat(..) | Node::Every(..) => None,
        };
        let cause =
            || malformed("a step names no operation of its kind, or loops nest too deep".into());
        steps = steps.saturating_add(own.ok_or_else(cause)?);
    }
    Ok(steps)
}
