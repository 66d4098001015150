//! Training jobs that are given by their model and their parallel plan.

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collective::{Algorithm, CollectiveTuning, Iterations, Placement, Skew, job};
use super::common::workload;
use super::training::Straggler;
use crate::scenario::limits;
use crate::scenario::models::Architecture;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Auto, Flag, Fraction, Int, RunTime, keywords};
use crate::units::{Bytes, UnitError, stored_as_text};

type Degree = Int<1, { limits::RANKS }>;

job!(Model, Nccl {
    /// A Hugging Face config.json, relative to this file, or the name of a built-in model.
    #[schemars(schema_with = "Architecture::config_schema")]
    pub config: Architecture,
    /// How the ranks divide into groups.
    #[serde(default)]
    pub parallel: Parallel,
    /// Tokens in a sequence; "auto" is 4096, or the model's longest if that is less.
    #[serde(default)]
    pub sequence: Auto<Int<1, { 1 << 24 }>>,
    /// Sequences in a microbatch.
    #[serde(default)]
    pub microbatch_size: Int<1, 4096>,
    /// Microbatches that each copy of the model takes in an iteration; "auto" is 4 for each stage of a pipeline, and 1 without one.
    #[serde(default)]
    pub microbatches: Auto<Int<1, { limits::STEPS }>>,
    /// What the data-parallel ranks divide among them.
    #[serde(default = "unsharded")]
    pub sharding: Sharding,
    /// Tensor-parallel ranks divide the sequence between blocks; "auto" is on for a model with experts.
    #[serde(default)]
    pub sequence_parallel: Auto<Flag>,
    /// Chunks of layers that each pipeline stage holds.
    #[serde(default)]
    pub interleave: Int<1, 64>,
    /// Each layer's forward pass runs again before its backward pass.
    #[serde(default)]
    pub recompute: Flag,
    /// Data-parallel collectives run during compute; "auto" is on, but for a sharded optimizer.
    #[serde(default)]
    pub overlap: Auto<Flag>,
    /// With overlap, gradients are reduced once so many have gathered; "auto" is PyTorch's 25 MiB, or Megatron's size for a sharded optimizer.
    #[serde(default)]
    pub bucket: Auto<Bytes>,
    /// The bytes of each gradient as it is reduced.
    #[serde(default = "fp32")]
    pub gradient_bytes: Int<1, 8>,
    /// For the AllReduce of gradients; a ring by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// The k-th most popular rank of an expert group receives tokens in proportion to 1 / k^skew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expert_skew: Option<Skew>,
    /// The GPU, which sets the peak FLOPS.
    #[serde(default)]
    pub gpu: Accelerator,
    /// The share of the peak that a GPU reaches while it computes; 60% by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub efficiency: Option<Fraction>,
    /// In place of `efficiency`: the model FLOPS utilisation of a whole iteration, bubbles and communication included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mfu: Option<Fraction>,
    /// In place of `efficiency`: the measured time of a whole iteration on a healthy fabric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iteration_time: Option<RunTime>,
    /// The job's state, written to storage every so many iterations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// Each compute step takes longer by a random share of up to this.
    #[serde(default)]
    pub compute_jitter: Fraction,
    /// Ranks that compute slowly.
    #[serde(default)]
    pub stragglers: Vec<Straggler>,
});

impl Model {
    /// Whether data-parallel collectives run during compute.
    pub fn overlaps(&self) -> bool {
        self.overlap.0.map_or(self.sharding != Sharding::Optimizer, |on| on.0)
    }
}

/// The size of each kind of group. Ranks count through tensor, context, data and then pipeline.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ModelParallel")]
pub(crate) struct Parallel {
    /// Neighbouring ranks that share each layer.
    pub tensor: Degree,
    /// Ranks that share each sequence.
    pub context: Degree,
    /// Copies of the model; "auto" is as many as the ranks make.
    pub data: Auto<Degree>,
    /// Stages of the pipeline.
    pub pipeline: Degree,
    /// Ranks, among those of context and data, that share the experts; "auto" is as many as can, or 1 with full sharding.
    pub expert: Auto<Degree>,
}

keywords! {
    /// What the data-parallel ranks divide among them.
    Sharding {
        /// Nothing, as in DDP.
        None = "none",
        /// The optimizer's state, as in ZeRO-1 and Megatron's distributed optimizer.
        Optimizer = "optimizer",
        /// Weights and gradients too, as in FSDP and ZeRO-3.
        Full = "full",
    }
}

/// The job's state, which the ranks write in equal shares while they wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Checkpoint {
    /// It follows every so many iterations.
    #[serde(default)]
    pub every: Iterations,
    /// The storage hosts.
    pub to: Selector,
    /// 14 by default: a bf16 weight, and its fp32 copy and two moments.
    #[serde(default = "adam_state")]
    pub bytes_per_parameter: Int<1, 64>,
}

fn unsharded() -> Sharding {
    Sharding::None
}

fn fp32() -> Int<1, 8> {
    Int(4)
}

fn adam_state() -> Int<1, 64> {
    Int(14)
}

/// Dense bf16 TFLOPS and GB of memory of the SXM or OAM part, from the makers' data sheets.
const PEAKS: [(&str, f64, u64); 9] = [
    ("h100", 989.0, 80),
    ("a100", 312.0, 80),
    ("a800", 312.0, 80),
    ("h200", 989.0, 141),
    ("h800", 989.0, 80),
    ("h20", 148.0, 96),
    ("b200", 2250.0, 180),
    ("gb200", 2500.0, 186),
    ("mi300x", 1307.0, 192),
];

/// A GPU, by its name or by its peak FLOPS.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Accelerator {
    name: Option<&'static str>,
    teraflops: f64,
}

impl Accelerator {
    /// The peak, in FLOPs a second.
    pub fn flops(self) -> f64 {
        self.teraflops * 1e12
    }

    /// The bytes of memory, if the GPU is given by name.
    pub fn memory(self) -> Option<u64> {
        PEAKS.iter().find(|(name, ..)| Some(*name) == self.name).map(|gpu| gpu.2 * 1_000_000_000)
    }
}

impl Default for Accelerator {
    fn default() -> Self {
        Self { name: Some(PEAKS[0].0), teraflops: PEAKS[0].1 }
    }
}

impl FromStr for Accelerator {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let word = text.to_lowercase().replace([' ', '_'], "");
        if let Some(&(name, teraflops, _)) = PEAKS.iter().find(|(name, ..)| *name == word) {
            return Ok(Self { name: Some(name), teraflops });
        }
        let number = word.trim_end_matches("flops").trim_end_matches("flop/s");
        let teraflops = [("p", 1e-3), ("t", 1.0), ("g", 1e3), ("", 1e12)]
            .iter()
            .find_map(|(prefix, per)| Some(number.strip_suffix(prefix)?.parse::<f64>().ok()? / per))
            .filter(|teraflops| (1e-3..=1e9).contains(teraflops));
        let names = PEAKS.map(|(name, ..)| name).join(", ");
        let remedy = format!("give one of {names}, or a peak such as \"989 TFLOPS\"");
        let unknown = || UnitError::new(text, "is neither a known GPU nor its FLOPS", remedy);
        teraflops.map(|teraflops| Self { name: None, teraflops }).ok_or_else(unknown)
    }
}

impl Display for Accelerator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name {
            Some(name) => f.write_str(name),
            None => write!(f, "{} TFLOPS", self.teraflops),
        }
    }
}

stored_as_text!(Accelerator, "a GPU, such as \"h100\", or its peak, such as \"989 TFLOPS\"");
