//! The file of a `trace` workload: a job's graph, stored with names in place of indices.

mod operation;
mod read;
#[cfg(feature = "cli")]
mod write;

pub(crate) use operation::{COMPUTE, Communication, Kind, add_operation, empty_graph};
#[cfg(feature = "cli")]
pub(crate) use write::{ranges, text};

use super::graph::{JobGraph, OperationKind};
use crate::scenario::Error;
use crate::scenario::workload::collective::Pattern;
use crate::scenario::workload::trace::Trace;

/// The graph of a workload that has so many `ranks`.
pub(super) fn graph(spec: &Trace, ranks: usize) -> Result<JobGraph, Error> {
    let stored = spec.file.parsed(|source| read::read(&source.text));
    let mut graph = JobGraph::clone(&*stored.map_err(|error| error.under("file"))?);
    if graph.graph_of.len() != ranks {
        let (file, traced) = (spec.file.path(), graph.graph_of.len());
        let cause = format!("names {ranks} GPUs, but {file} has {traced} ranks");
        return Err(Error::new("ranks", cause, "name one GPU for each rank of the trace"));
    }
    for operation in &mut graph.operations {
        operation.key = Some("file".into());
        if let OperationKind::Collective { pattern: Pattern::AllReduce, algorithm, .. } =
            &mut operation.kind
        {
            *algorithm = spec.algorithm.unwrap_or(*algorithm);
        }
    }
    Ok(graph)
}
