//! Importers of jobs' traces. Each builds a graph, which a `trace` workload runs.

pub(crate) mod aicb;
mod builder;
pub(crate) mod chakra;
mod fold;
pub(crate) mod nccl_log;
pub(crate) mod scenario;

pub(crate) use builder::{TraceBuilder, group_name};

use crate::traffic::graph::JobGraph;

/// A job made from a trace, and what was chosen, assumed or left out.
#[derive(Debug)]
pub(crate) struct ImportedTrace {
    pub graph: JobGraph,
    /// What the input's sizes were taken to be, such as "sizes are bytes of the whole buffer".
    pub convention: String,
    pub notes: Vec<String>,
    /// The GPUs of a server, if the input says.
    pub gpus_per_host: Option<u32>,
}
