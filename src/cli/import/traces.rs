//! `rocelab import` of jobs' traces.

use clap::{Args, Subcommand};

use crate::interop::Imported;
use crate::interop::traces::{ImportedTrace, scenario};
use crate::scenario::limits;
use crate::scenario::values::Int;
use crate::store::names;
use crate::traffic::trace;
use crate::units::Rate;
use crate::{Error, report};

#[derive(Debug, Subcommand)]
pub(super) enum Format {}

/// The fabric that the job is put on.
#[derive(Debug, Args)]
pub(super) struct FabricFlags {
    /// The rate of each GPU's NIC
    #[arg(long, default_value = "400Gbps")]
    rate: Rate,
    /// The GPUs of a server [default: as the input says, or 8 if the ranks fill several such, or 1]
    #[arg(long, value_name = "N")]
    gpus_per_host: Option<Int<1, { limits::GPUS_PER_HOST }>>,
}

/// The scenario with its trace, and the trace's totals.
pub(super) fn import(format: &Format) -> Result<(Imported, String), Error> {
    let (imported, fabric): (ImportedTrace, &FabricFlags) = match *format {};
    let ImportedTrace { graph, convention, mut notes, gpus_per_host } = imported;
    let gpus_per_host = fabric.gpus_per_host.map(|gpus| gpus.0).or(gpus_per_host.map(u64::from));
    let ranks = graph.graph_of.len() as u64;
    let (scenario, assumed) = scenario::around(names::JOB_TRACE, ranks, gpus_per_host, fabric.rate);
    notes.insert(0, convention);
    notes.push(assumed);
    let files = vec![(names::JOB_TRACE, trace::text(&graph))];
    Ok((Imported { scenario, notes, files }, report::trace_totals(&graph)))
}
