//! A job's traffic and size, from its graph alone.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::footprint::Footprint;
use super::reach::Reach;
use super::size::ProgramSize;
use crate::fabric::Fabric;
use crate::scenario::Error;
use crate::scenario::workload::collective::Pattern;
use crate::topology::Gpu;
use crate::traffic::collective::Call;
use crate::traffic::graph::{JobGraph, OperationId, OperationKind, PartitionId};
use crate::traffic::job::{Instance, Job, STORAGE};

/// About how many steps a rank's driver takes for an operation and the compute before it.
const DRIVER_STEPS: f64 = 6.0;
/// From this size on, calls are divided alike.
const LARGE: u64 = 8 << 20;

/// Operations that a rank runs alike.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct OperationRow {
    pub kind: &'static str,
    pub over: String,
    /// The size of the rank's group.
    pub ranks: usize,
    /// The whole buffer.
    pub size_bytes: u64,
    /// In one iteration that has them.
    pub count: u64,
    /// They come in every so many iterations. `None` for the collectives of every iteration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<u32>,
    /// Where the bytes of this `kind` and `over` go, in all the job's groups.
    pub shares: Reach,
}

#[derive(Debug, Default)]
pub(super) struct JobDemand {
    /// The payload of all ranks in all iterations.
    pub bytes: Reach,
    pub rows: Vec<OperationRow>,
    /// The work that `fast` skips.
    pub skipped: ProgramSize,
}

/// Adds a job to `size`, and lists the operations of one of its ranks. `error` is that of `fast`.
pub(super) fn job_demand(
    job: &Job,
    instances: &[Instance],
    fabric: &Fabric,
    rank: usize,
    error: f64,
    size: &mut ProgramSize,
) -> Result<JobDemand, Error> {
    let graph = &job.graph;
    let mut footprints = HashMap::default();
    let mut queue_pairs = HashMap::<_, u64>::default();
    let mut bytes = Reach::default();
    let mut skipped = ProgramSize::default();
    let mut by_operation = vec![Reach::default(); graph.operations.len()];
    for instance in instances {
        let (mut call, gpus) = job.call(instance);
        let partition = graph.stream(instance.operation).map(|(over, _)| over);
        let tuning = if partition.is_some() { job.tuning } else { STORAGE };
        let group = (partition, instance.index);
        let footprint = match footprints.entry(footprint_key(group, &gpus, call)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Footprint::new(fabric, &gpus, tuning, call)?),
        };
        if call.times > 0 {
            bytes.add(footprint.bytes(call));
            let mut uses = ProgramSize::default();
            footprint.add_uses(call, tuning, &mut uses);
            *size = size.plus(uses);
            skipped = skipped.plus(uses.work_times(1.0 - footprint.simulated_share(call, error)));
            size.steps += DRIVER_STEPS * call.times as f64 * instance.ranks.len() as f64;
            let most = queue_pairs.entry(group).or_default();
            *most = footprint.queue_pairs(tuning).max(*most);
        }
        // A checkpoint has its shares even in a run that is too short to reach it.
        call.times = instance.uses.count;
        by_operation[instance.operation as usize].add(footprint.bytes(call));
    }
    let ranks = job.ranks.len() as f64;
    size.queue_pairs += queue_pairs.values().sum::<u64>() as f64;
    size.lanes += ranks;
    size.completions += ranks * f64::from(job.iterations);
    size.rank_entries += ranks * graph.operations.len() as f64;
    Ok(JobDemand { bytes, skipped, rows: rows(graph, instances, &by_operation, rank as u32) })
}

/// Calls with the same key have the same footprint.
fn footprint_key(
    group: (Option<PartitionId>, usize),
    gpus: &[Gpu],
    call: Call,
) -> impl Hash + Eq + use<> {
    let is_local = gpus.iter().all(|gpu| gpu.host == gpus[0].host);
    let pattern =
        if call.pattern == Pattern::ReduceScatter { Pattern::AllGather } else { call.pattern };
    // NCCL gives a small call fewer channels and smaller chunks.
    let large = if pattern == Pattern::AllToAll { LARGE * gpus.len() as u64 } else { LARGE };
    let size = call.size.clamp(1, large).ilog2();
    (group.0, (!is_local).then_some(group.1), gpus.len(), pattern as u8, call.algorithm as u8, size)
}

/// The rows of one rank. Receives, and groups of one rank, move nothing of its own.
fn rows(
    graph: &JobGraph,
    instances: &[Instance],
    by_operation: &[Reach],
    rank: u32,
) -> Vec<OperationRow> {
    let mut by_kind = HashMap::<_, Reach>::default();
    for (operation, &bytes) in (0..).zip(by_operation) {
        if let Some((kind, _)) = kind_and_size(graph, operation) {
            by_kind.entry(kind).or_default().add(bytes);
        }
    }
    let mut merged = IndexMap::<_, (u64, IndexSet<Kind>)>::new();
    for &Instance { operation, ranks, uses, receive, .. } in instances {
        let senders = if receive.is_some() { &ranks[..1] } else { ranks };
        let is_store = ranks.len() == 1 && graph.stream(operation).is_none();
        if senders.contains(&rank) && (is_store || ranks.len() > 1) {
            let (kind, size) = kind_and_size(graph, operation).expect("an instance is traffic");
            let period = (is_store || uses.period > 1).then_some(uses.period);
            let (count, kinds) =
                merged.entry((kind.name, kind.over, ranks.len(), size, period)).or_default();
            *count += uses.count;
            kinds.insert(kind);
        }
    }
    let row = |((kind, over, ranks, size_bytes, period), (count, kinds)): (_, (_, IndexSet<_>))| {
        let mut bytes = Reach::default();
        kinds.iter().for_each(|kind: &Kind| bytes.add(by_kind[kind]));
        let over = str::to_owned(over);
        OperationRow { kind, over, ranks, size_bytes, count, period, shares: bytes.shares() }
    };
    merged.into_iter().map(row).collect()
}

/// Operations whose bytes take like paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Kind<'a> {
    name: &'static str,
    over: &'a str,
    algorithm: u8,
}

fn kind_and_size(graph: &JobGraph, operation: OperationId) -> Option<(Kind<'_>, u64)> {
    let name_of = |over| graph.partitions[over as usize].name.as_str();
    let (name, over, algorithm, size) = match graph.operations[operation as usize].kind {
        OperationKind::Collective { over, pattern, algorithm, size, .. } => {
            let name = match pattern {
                Pattern::AllReduce => "all_reduce",
                Pattern::AllGather => "all_gather",
                Pattern::ReduceScatter => "reduce_scatter",
                Pattern::Broadcast => "broadcast",
                Pattern::AllToAll => "all_to_all",
                Pattern::SendRecv => "sendrecv",
            };
            (name, name_of(over), algorithm as u8, size)
        }
        OperationKind::Send { over, size } => ("send", name_of(over), 0, size),
        OperationKind::Store { size, .. } => ("write", "storage", 0, size),
        OperationKind::Compute | OperationKind::Receive { .. } => return None,
    };
    Some((Kind { name, over, algorithm }, size))
}
