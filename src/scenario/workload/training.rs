//! Training jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collective::{Algorithm, CollectiveTuning, Iterations, Pattern, Placement, Skew, job};
use super::common::workload;
use crate::scenario::limits;
use crate::scenario::selector::{Numbers, Selector};
use crate::scenario::values::{Auto, Flag, Fraction, Int, Real, RunTime, keywords};
use crate::units::Bytes;

type Degree = Int<1, { limits::RANKS }>;

job!(Training {
    /// How the ranks divide into groups.
    #[serde(default)]
    pub parallel: Parallel,
    /// What a pipeline stage does for each layer of a microbatch on its way forward.
    #[serde(default)]
    pub forward: Vec<Step>,
    /// What a pipeline stage does for each layer of a microbatch on its way back.
    #[serde(default)]
    pub backward: Vec<Step>,
    /// What follows the microbatches, once in each iteration.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// Microbatches in an iteration, run one forward and one backward in turn.
    #[serde(default)]
    pub microbatches: Int<1, { limits::STEPS }>,
    /// Layers in each pipeline stage.
    #[serde(default)]
    pub layers: Int<1, { limits::STEPS }>,
    /// What each rank passes to the next stage for a microbatch, and gets back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activations: Option<Bytes>,
    /// Each compute step takes longer by a random share of up to this.
    #[serde(default)]
    pub compute_jitter: Fraction,
    /// Ranks that compute slowly.
    #[serde(default)]
    pub stragglers: Vec<Straggler>,
});

/// The size of each kind of group. Ranks count through tensor, then data, then pipeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Parallel {
    /// Neighbouring ranks that share each layer.
    pub tensor: Degree,
    /// Copies of the model; "auto" is as many as the ranks make.
    pub data: Auto<Degree>,
    /// Stages of the pipeline.
    pub pipeline: Degree,
    /// Neighbours in a data-parallel group that share the experts.
    pub expert: Degree,
}

impl Default for Parallel {
    fn default() -> Self {
        Self { tensor: Int(1), data: Auto(None), pipeline: Int(1), expert: Int(1) }
    }
}

keywords! {
    /// What a step does.
    StepKind {
        /// Takes `time`.
        Compute = "compute",
        /// Waits for the collectives that were started with `overlap`.
        Wait = "wait",
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast",
        AllToAll = "all_to_all",
        SendRecv = "sendrecv",
    }
}

impl StepKind {
    pub fn pattern(self) -> Option<Pattern> {
        match self {
            Self::Compute | Self::Wait => None,
            Self::AllReduce => Some(Pattern::AllReduce),
            Self::AllGather => Some(Pattern::AllGather),
            Self::ReduceScatter => Some(Pattern::ReduceScatter),
            Self::Broadcast => Some(Pattern::Broadcast),
            Self::AllToAll => Some(Pattern::AllToAll),
            Self::SendRecv => Some(Pattern::SendRecv),
        }
    }
}

keywords! {
    /// The groups that a collective runs in.
    Over { Data = "data", Tensor = "tensor", Pipeline = "pipeline", Expert = "expert", All = "all" }
}

/// Compute, a collective, or a wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// What it does.
    pub kind: StepKind,
    /// Its name in steps.csv and in `--set`. The default is its kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How long it computes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<RunTime>,
    /// A collective's whole buffer, as in nccl-tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Bytes>,
    /// The groups that it runs in; the data-parallel ones by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub over: Option<Over>,
    /// For an AllReduce; a ring by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// For an all-to-all: the k-th most popular rank receives in proportion to 1 / k^skew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skew: Option<Skew>,
    /// Go on at once, and wait for it only at a `wait` or at the end of the iteration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap: Option<Flag>,
}

/// Ranks that compute slowly.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Straggler {
    /// Their hosts or GPUs.
    pub on: Selector,
    /// Their compute takes so many times as long.
    pub slowdown: Real<1, 1000>,
    /// Only in these iterations, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iterations: Option<Numbers>,
}
