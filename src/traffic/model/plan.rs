//! A model's parallel plan, with its defaults filled in, and the groups of ranks that it makes.

use std::ops::Range;

use crate::scenario::Error;
use crate::scenario::models::{Architecture, ELEMENT_BYTES};
use crate::scenario::workload::model::{Model, Sharding};

const DEFAULT_SEQUENCE: u64 = 4096;
/// By default a pipeline has so many microbatches for each stage, which leaves it idle for under a
/// fifth of the time.
const MICROBATCHES_PER_STAGE: u64 = 4;
/// The most bytes of a microbatch's activations, so that multiples of them fit in 64 bits.
const MAX_ACTIVATIONS: u64 = 1 << 40;

/// A kind of group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Over {
    Tensor,
    Context,
    /// The ranks that hold the same dense weights, which are those of context and data.
    Data,
    Expert,
    /// The ranks that hold the same experts.
    ExpertData,
    /// The first stage and the last, which both hold a tied embedding.
    Embedding,
}

impl Over {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensor => "tensor",
            Self::Context => "context",
            Self::Data => "data",
            Self::Expert => "expert",
            Self::ExpertData => "expert_data",
            Self::Embedding => "pipeline",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Plan<'a> {
    pub spec: &'a Model,
    pub model: &'a Architecture,
    pub tensor: u64,
    pub context: u64,
    pub data: u64,
    pub pipeline: u64,
    pub expert: u64,
    pub interleave: u64,
    pub sequence: u64,
    pub microbatches: u64,
    pub sequence_parallel: bool,
    pub overlap: bool,
}

/// Refuses a `degree` that does not divide `count` things.
fn divides(key: &str, degree: u64, count: u64, things: &str) -> Result<(), Error> {
    if count.is_multiple_of(degree) {
        return Ok(());
    }
    let cause = format!("{degree} does not divide the {count} {things}");
    Err(Error::new(key, cause, format!("give a divisor of {count}")))
}

impl<'a> Plan<'a> {
    pub fn new(spec: &'a Model, ranks: u64) -> Result<Self, Error> {
        let model = &spec.config;
        let parallel = &spec.parallel;
        let [tensor, context, pipeline] =
            [parallel.tensor, parallel.context, parallel.pipeline].map(|degree| degree.0);
        let copy = tensor * context * pipeline;
        let data = parallel.data.0.map_or(ranks / copy, |data| data.0);
        if copy.checked_mul(data) != Some(ranks) {
            let degrees = format!("tensor {tensor} × context {context} × pipeline {pipeline}");
            let cause = match parallel.data.0 {
                Some(_) => format!("{degrees} × data {data} is not the {ranks} GPUs of `ranks`"),
                None => format!("{degrees} does not divide the {ranks} GPUs of `ranks`"),
            };
            let remedy = if ranks.is_multiple_of(copy) {
                format!("set `parallel.data` to {}, or to \"auto\"", ranks / copy)
            } else {
                format!("give degrees whose product divides {ranks}, or a multiple of {copy} GPUs")
            };
            return Err(Error::new("parallel", cause, remedy));
        }
        let most_experts = if spec.sharding == Sharding::Full { 1 } else { model.experts() };
        let can_share = |degree: &u64| {
            model.experts().is_multiple_of(*degree) && (data * context).is_multiple_of(*degree)
        };
        let expert = parallel.expert.0.map(|expert| expert.0);
        let sequence = model.longest_sequence().unwrap_or(u64::MAX).min(DEFAULT_SEQUENCE);
        let microbatches = if pipeline == 1 { 1 } else { MICROBATCHES_PER_STAGE * pipeline };
        let plan = Self {
            spec,
            model,
            tensor,
            context,
            data,
            pipeline,
            expert: expert.or_else(|| (1..=most_experts).rfind(can_share)).unwrap_or(1),
            interleave: spec.interleave.0,
            sequence: spec.sequence.0.map_or(sequence, |sequence| sequence.0),
            microbatches: spec.microbatches.0.map_or(microbatches, |count| count.0),
            sequence_parallel: spec.sequence_parallel.0.map_or(model.experts() > 0, |on| on.0),
            overlap: spec.overlaps(),
        };
        plan.check_layer()?;
        plan.check_pipeline()?;
        Ok(plan)
    }

    fn check_layer(&self) -> Result<(), Error> {
        let model = self.model;
        divides("parallel.tensor", self.tensor, model.num_attention_heads.0, "attention heads")?;
        divides("parallel.tensor", self.tensor, model.kv_heads(), "key and value heads")?;
        if self.expert > 1 && model.experts() == 0 {
            return Err(Error::new("parallel.expert", "the model has no experts", "remove it"));
        }
        divides("parallel.expert", self.expert, model.experts(), "experts")?;
        divides("parallel.expert", self.expert, self.size(Over::Data), "ranks of data × context")?;
        let parts = self.context * self.sequence_parts();
        if !self.sequence.is_multiple_of(parts) {
            let cause = format!("{parts} ranks cannot share {} tokens evenly", self.sequence);
            return Err(Error::new("sequence", cause, format!("give a multiple of {parts}")));
        }
        if self.activations() > MAX_ACTIVATIONS {
            let cause = "a microbatch's activations are over the limit of 1 TiB";
            return Err(Error::new("sequence", cause, "lower it, or `microbatch_size`"));
        }
        Ok(())
    }

    fn check_pipeline(&self) -> Result<(), Error> {
        if self.chunks() > self.model.layers() {
            let (key, parts) = if self.pipeline > self.model.layers() {
                ("parallel.pipeline", format!("{} stages", self.pipeline))
            } else {
                ("interleave", format!("{} stages of {} chunks", self.pipeline, self.interleave))
            };
            let cause = format!("{} layers cannot fill {parts}", self.model.layers());
            let remedy =
                format!("lower it, or give at least {} `config.num_hidden_layers`", self.chunks());
            return Err(Error::new(key, cause, remedy));
        }
        if self.interleave > 1 && self.pipeline == 1 {
            let remedy = "set `parallel.pipeline`, or remove it";
            return Err(Error::new("interleave", "the pipeline has one stage", remedy));
        }
        if self.interleave > 1 && !self.microbatches.is_multiple_of(self.pipeline) {
            let cause = "an interleaved pipeline takes one microbatch for each stage at a time";
            let remedy = format!("give a multiple of {}", self.pipeline);
            return Err(Error::new("microbatches", cause, remedy));
        }
        Ok(())
    }

    pub fn title(&self) -> String {
        let degrees = [
            ("TP", self.tensor),
            ("CP", self.context),
            ("PP", self.pipeline),
            ("EP", self.expert),
            (if self.spec.sharding == Sharding::Full { "FSDP" } else { "DP" }, self.data),
        ];
        let used = degrees.into_iter().filter(|&(_, degree)| degree > 1);
        used.fold(self.model.title(), |title, (kind, degree)| format!("{title}, {kind} {degree}"))
    }

    pub fn stage_size(&self) -> u64 {
        self.tensor * self.context * self.data
    }

    pub fn ranks(&self) -> u64 {
        self.stage_size() * self.pipeline
    }

    /// The runs of layers that a microbatch passes through. They go to the stages in turn.
    pub fn chunks(&self) -> u64 {
        self.pipeline * self.interleave
    }

    pub fn chunks_of(&self, stage: u64) -> impl Iterator<Item = u64> + use<> {
        (stage..self.chunks()).step_by(self.pipeline as usize)
    }

    /// A chunk's layers. The first chunks take what is left over, since the last has the head.
    pub fn layers_of(&self, chunk: u64) -> Range<u64> {
        let layers = self.model.layers();
        let first =
            |chunk: u64| chunk * (layers / self.chunks()) + chunk.min(layers % self.chunks());
        first(chunk)..first(chunk + 1)
    }

    /// The tokens of a microbatch that one tensor group has.
    pub fn tokens(&self) -> u64 {
        self.spec.microbatch_size.0 * self.sequence / self.context
    }

    /// The bytes of those tokens between two blocks.
    pub fn activations(&self) -> u64 {
        self.tokens() * self.model.hidden_size.0 * ELEMENT_BYTES
    }

    /// One rank's part of those bytes.
    pub fn own_activations(&self) -> u64 {
        self.activations() / self.sequence_parts()
    }

    fn sequence_parts(&self) -> u64 {
        if self.sequence_parallel { self.tensor } else { 1 }
    }

    /// The ranks in a group.
    pub fn size(&self, over: Over) -> u64 {
        match over {
            Over::Tensor => self.tensor,
            Over::Context => self.context,
            Over::Data => self.context * self.data,
            Over::Expert => self.expert,
            Over::ExpertData => self.context * self.data / self.expert,
            Over::Embedding => self.pipeline.min(2),
        }
    }

    /// The ranks of each group, in Megatron's order.
    pub fn groups(&self, over: Over) -> Vec<Vec<u32>> {
        let size = self.size(over);
        let stride = match over {
            Over::Tensor => 1,
            Over::Context | Over::Data | Over::Expert => self.tensor,
            Over::ExpertData => self.tensor * self.expert,
            Over::Embedding => self.ranks() - self.stage_size(),
        };
        let is_first = |rank: &u64| match over {
            Over::Embedding => *rank < self.stage_size(),
            _ => (rank / stride).is_multiple_of(size),
        };
        let group = |first| (0..size).map(|position| (first + position * stride) as u32).collect();
        (0..self.ranks()).filter(is_first).map(group).collect()
    }
}
