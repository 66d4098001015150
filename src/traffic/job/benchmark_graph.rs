//! A collective on its own as a job, so that it can be described as others are.

use super::benchmark::sizes;
use super::spec::{Job, place_ranks};
use crate::fabric::Fabric;
use crate::scenario::Error;
use crate::scenario::workload::collective::{Algorithm, Collective, Pattern};
use crate::topology::hash::Random;
use crate::traffic::graph::{JobGraph, Node, OperationKind};

impl Job<'_> {
    /// An iteration has each size once, and leaves out the barriers.
    pub fn of_benchmark(
        pattern: Pattern,
        spec: &Collective,
        fabric: &Fabric,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let ranks = place_ranks(&fabric.topology, &spec.ranks, spec.placement, random)?;
        let mut graph = JobGraph { graph_of: vec![0; ranks.len()], ..JobGraph::default() };
        let over = graph.add_partition("all", vec![(0..ranks.len() as u32).collect()]);
        let algorithm = spec.algorithm.unwrap_or(Algorithm::Ring);
        let skew = spec.skew.map_or(0.0, |skew| skew.0);
        let calls = sizes(spec)?.into_iter().map(|size| {
            let kind = OperationKind::Collective { over, pattern, algorithm, skew, size };
            Node::Call(graph.add_operation("", kind))
        });
        graph.graphs = vec![calls.collect()];
        Ok(Self {
            ranks,
            graph,
            tuning: spec.tuning(),
            iterations: spec.iterations.0 as u32,
            compute_jitter: 0.0,
            stragglers: &[],
            schedule: None,
        })
    }
}
