//! `rocelab import` of jobs' traces.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::devices::expand;
use crate::interop::Imported;
use crate::interop::traces::{ImportedTrace, aicb, chakra, nccl_log, scenario};
use crate::scenario::values::Int;
use crate::scenario::{Source, limits};
use crate::store::names;
use crate::traffic::trace;
use crate::units::Rate;
use crate::{Error, report};

#[derive(Debug, Subcommand)]
pub(super) enum Format {
    /// A job from Chakra execution traces, as ASTRA-sim reads them
    Chakra(ChakraArguments),
    /// A job from a workload of AICB: SimAI's text, or the CSV
    Aicb(AicbArguments),
    /// A job from the calls in NCCL's or RCCL's debug log
    NcclLog(NcclLogArguments),
}

#[derive(Debug, Args)]
pub(super) struct ChakraArguments {
    /// The folder of PREFIX.RANK.et files, which may be gzipped, or DIR/PREFIX if it has several
    #[arg(value_name = "DIR")]
    trace: PathBuf,
    /// The job's ranks, if one rank's file stands for all [default: as its groups say, or 8]
    #[arg(long, value_name = "N")]
    ranks: Option<Int<1, { limits::TRACE_RANKS }>>,
    /// JSON that gives each group's ranks [default: PREFIX.json or *group*.json in DIR]
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// The sizes of ASTRA-sim's dimensions, fastest first, for nodes with `involved_dim`
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    dimensions: Vec<Int<1, { limits::TRACE_RANKS }>>,
    /// Groups, as the totals name them, whose communication a recording's next kernel waits for
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    blocking: Vec<String>,
    /// Take sizes as elements of so many bytes [default: 2 for STG's traces, and otherwise 1]
    #[arg(long, value_name = "N")]
    element_bytes: Option<Int<1, 16>>,
    /// What a GPU sustains, for compute that has `num_ops` and no duration
    #[arg(long, value_name = "N", default_value = "400")]
    tflops: Int<1, 1_000_000>,
    #[command(flatten)]
    fabric: FabricFlags,
}

impl ChakraArguments {
    fn import(&self) -> Result<ImportedTrace, Error> {
        let options = chakra::Options {
            ranks: self.ranks.map(|ranks| ranks.0),
            groups: self.groups.as_deref(),
            dimensions: self.dimensions.iter().map(|size| size.0 as u32).collect(),
            blocking: &self.blocking,
            element_bytes: self.element_bytes.map(|bytes| bytes.0),
            tflops: self.tflops.0 as f64,
        };
        chakra::import(&self.trace, &options)
    }
}

type Ranks = Int<1, { limits::TRACE_RANKS }>;

#[derive(Debug, Args)]
pub(super) struct AicbArguments {
    /// The workload
    file: PathBuf,
    /// The job's GPUs [default: as the file says, or two data replicas and at least 16]
    #[arg(long, value_name = "N", alias = "ranks")]
    gpus: Option<Ranks>,
    /// The tensor-parallel degree, if the file lacks it [default: 1]
    #[arg(long, value_name = "N")]
    tensor: Option<Ranks>,
    /// The expert-parallel degree, if the file lacks it [default: 1]
    #[arg(long, value_name = "N")]
    expert: Option<Ranks>,
    /// The pipeline's stages, if the file lacks them [default: 1]
    #[arg(long, value_name = "N")]
    pipeline: Option<Ranks>,
    #[command(flatten)]
    fabric: FabricFlags,
}

impl AicbArguments {
    fn import(&self) -> Result<ImportedTrace, Error> {
        let flags = [self.gpus, self.tensor, self.expert, self.pipeline];
        let [gpus, tensor, expert, pipeline] = flags.map(|flag| flag.map(|number| number.0));
        aicb::import(
            &Source::read_data(&self.file)?,
            aicb::Degrees { gpus, tensor, expert, pipeline },
        )
    }
}

#[derive(Debug, Args)]
pub(super) struct NcclLogArguments {
    /// Logs made with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The job's GPUs [default: those of its largest communicator]
    #[arg(long, value_name = "N", alias = "ranks")]
    gpus: Option<Ranks>,
    /// Let all ranks make the calls of this one [default: the first, if any rank is missing]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    #[command(flatten)]
    fabric: FabricFlags,
}

impl NcclLogArguments {
    fn import(&self) -> Result<ImportedTrace, Error> {
        let files = self.files.iter().map(expand).collect::<Result<Vec<_>, _>>()?.concat();
        let log = nccl_log::Log::read(&files)?;
        nccl_log::import(&log, self.gpus.map(|gpus| gpus.0 as u32), self.rank)
    }
}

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
    let (imported, fabric) = match format {
        Format::Chakra(arguments) => (arguments.import()?, &arguments.fabric),
        Format::Aicb(arguments) => (arguments.import()?, &arguments.fabric),
        Format::NcclLog(arguments) => (arguments.import()?, &arguments.fabric),
    };
    let ImportedTrace { graph, convention, mut notes, gpus_per_host } = imported;
    let gpus_per_host = fabric.gpus_per_host.map(|gpus| gpus.0).or(gpus_per_host.map(u64::from));
    let ranks = graph.graph_of.len() as u64;
    let (scenario, assumed) = scenario::around(names::JOB_TRACE, ranks, gpus_per_host, fabric.rate);
    notes.insert(0, convention);
    notes.push(assumed);
    let files = vec![(names::JOB_TRACE, trace::text(&graph))];
    Ok((Imported { scenario, notes, files }, report::trace_totals(&graph)))
}
