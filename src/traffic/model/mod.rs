//! The `model` workload: from a model's shape and its parallel plan to each pipeline stage's graph.

mod chunk;
mod data_parallel;
mod layer;
mod loops;
mod operations;
mod pace;
mod plan;
mod schedule;
#[cfg(all(test, feature = "cli"))]
mod tests;

use operations::Operations;
use plan::{Over, Plan};

use super::graph::{JobGraph, Node, OperationKind};
use crate::scenario::Error;
use crate::scenario::workload::model::{Checkpoint, Model};
use crate::topology::{Gpu, Topology};
use crate::units::Time;

/// The job's graph. `ideal` gives a graph's ideal time for one iteration, to which the compute is
/// fitted if the job has a measured time.
pub(super) fn graph(
    spec: &Model,
    ranks: &[Gpu],
    topology: &Topology,
    ideal: &mut dyn FnMut(JobGraph) -> Result<Time, Error>,
) -> Result<JobGraph, Error> {
    let plan = Plan::new(spec, ranks.len() as u64)?;
    let flops = pace::flops(&plan, &mut |flops| ideal(iteration(&plan, flops)))?;
    let mut graph = iteration(&plan, flops);
    if let Some(checkpoint) = &spec.checkpoint {
        add_checkpoint(&mut graph, checkpoint, ranks, topology)
            .map_err(|error| error.under("checkpoint.to"))?;
    }
    Ok(graph)
}

/// An iteration on GPUs that compute `flops` FLOPs a second.
fn iteration(plan: &Plan, flops: f64) -> JobGraph {
    let mut operations = Operations::new(plan);
    let layers = layer::Layers::new(plan, flops, &mut operations);
    let graphs = Vec::from_iter((0..plan.pipeline).map(|stage| {
        let chunks = Vec::from_iter(plan.chunks_of(stage).map(|at| chunk::Chunk::new(plan, at)));
        let mut passes = |chunk| data_parallel::passes(plan, chunk, &layers, &mut operations);
        let passes = Vec::from_iter(chunks.iter().map(&mut passes));
        let mut nodes = schedule::microbatches(plan, stage, &passes);
        nodes.extend(data_parallel::after_microbatches(plan, &chunks, &mut operations));
        nodes
    }));
    // A context group's ranks send to each other, so one cannot stand for them all.
    let rings = plan.groups(Over::Context).into_iter();
    let first_rings = rings.filter(|ring| u64::from(ring[0]).is_multiple_of(plan.stage_size()));
    JobGraph {
        title: plan.title(),
        parameters: Some(plan.model.parameters()),
        graphs,
        graph_of: (0..plan.ranks()).map(|rank| (rank / plan.stage_size()) as u32).collect(),
        representatives: first_rings.flatten().collect(),
        ..operations.graph
    }
}

fn add_checkpoint(
    graph: &mut JobGraph,
    checkpoint: &Checkpoint,
    ranks: &[Gpu],
    topology: &Topology,
) -> Result<(), Error> {
    let storage = topology.select_gpus(&checkpoint.to)?;
    let hosts = foldhash::HashSet::from_iter(ranks.iter().map(|rank| rank.host));
    if storage.iter().any(|gpu| hosts.contains(&gpu.host)) {
        let cause = format!("`{}` has a host that runs the job", checkpoint.to);
        return Err(Error::new("", cause, "name hosts outside `ranks`"));
    }
    let bytes = graph.parameters.unwrap_or(0) * checkpoint.bytes_per_parameter.0;
    let size = bytes.div_ceil(ranks.len() as u64);
    let store = graph.add_operation("checkpoint", OperationKind::Store { storage, size });
    for nodes in &mut graph.graphs {
        nodes.push(Node::Every(checkpoint.every.0 as u32, vec![Node::Call(store)]));
    }
    Ok(())
}
