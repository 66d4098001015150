//! The flags of `rocelab init --model`.

use clap::{Args, value_parser};

use crate::Error;
use crate::experiment::starter::Request;
use crate::scenario::limits;
use crate::scenario::models::Architecture;
use crate::scenario::workload::model::{Accelerator, Sharding};
use crate::units::Bytes;

fn count() -> clap::builder::RangedU64ValueParser {
    value_parser!(u64).range(1..=limits::HOSTS)
}

#[derive(Debug, Args)]
#[command(next_help_heading = "A model's training job")]
pub(super) struct ModelFlags {
    /// A built-in model, such as llama-70b, or the path of a Hugging Face config.json
    #[arg(long, value_name = "NAME", requires = "gpus", conflicts_with = "example")]
    pub model: Option<String>,
    /// The job's GPUs
    #[arg(long, value_name = "N", requires = "model", value_parser = count())]
    gpus: Option<u64>,
    /// The GPUs of a server, each with a NIC [default: 8]
    #[arg(long, value_name = "N", requires = "model", value_parser = count())]
    gpus_per_server: Option<u64>,
    /// The GPU's name, or its peak such as "989 TFLOPS" [default: h100]
    #[arg(long, value_name = "NAME", requires = "model")]
    gpu: Option<Accelerator>,
    /// The GPU's memory, such as 40GB
    #[arg(long, value_name = "SIZE", requires = "model")]
    gpu_memory: Option<Bytes>,
    /// The degree of tensor parallelism; those not given are chosen to fit
    #[arg(long, visible_alias = "tp", value_name = "N", requires = "model", value_parser = count())]
    tensor: Option<u64>,
    /// The stages of the pipeline
    #[arg(long, visible_alias = "pp", value_name = "N", requires = "model", value_parser = count())]
    pipeline: Option<u64>,
    /// The degree of expert parallelism
    #[arg(long, visible_alias = "ep", value_name = "N", requires = "model", value_parser = count())]
    expert: Option<u64>,
    /// The degree of context parallelism [default: 1]
    #[arg(long, visible_alias = "cp", value_name = "N", requires = "model", value_parser = count())]
    context: Option<u64>,
    /// What the data-parallel ranks divide: none, optimizer or full
    #[arg(long, value_name = "WHAT", requires = "model")]
    sharding: Option<Sharding>,
    /// The tokens of a sequence [default: 4096, or the model's longest]
    #[arg(long, value_name = "N", requires = "model", value_parser = value_parser!(u64).range(1..=1 << 24))]
    sequence: Option<u64>,
    /// The microbatches of an iteration [default: 4 for each stage]
    #[arg(long, value_name = "N", requires = "model", value_parser = count())]
    microbatches: Option<u64>,
}

impl ModelFlags {
    pub fn request(&self, name: &str) -> Result<Request, Error> {
        let model = Architecture::read(&name.into(), "".as_ref())?;
        let gpus = self.gpus.expect("--model requires it");
        let gpus_per_server = self.gpus_per_server.unwrap_or(gpus.min(8));
        if !gpus.is_multiple_of(gpus_per_server) {
            let cause = format!("{gpus} GPUs do not make whole servers of {gpus_per_server}");
            let next = gpus.next_multiple_of(gpus_per_server);
            return Err(Error::new(
                "--gpus",
                cause,
                format!("give {next}, or another --gpus-per-server"),
            ));
        }
        let gpu = self.gpu.unwrap_or_default();
        let memory = self.gpu_memory.map(Bytes::get).or(gpu.memory());
        let unknown = || {
            Error::new("--gpu", format!("the memory of `{gpu}` is not known"), "add --gpu-memory")
        };
        Ok(Request {
            gpus,
            gpus_per_server,
            gpu,
            memory: memory.ok_or_else(unknown)?,
            sequence: self
                .sequence
                .unwrap_or(model.longest_sequence().unwrap_or(u64::MAX).min(4096)),
            context: self.context.unwrap_or(1),
            tensor: self.tensor,
            pipeline: self.pipeline,
            expert: self.expert,
            sharding: self.sharding,
            microbatches: self.microbatches,
            model,
        })
    }
}
