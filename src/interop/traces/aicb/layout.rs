//! The groups of an AICB job, in Megatron's order of ranks: tensor, expert, data, pipeline.

use crate::scenario::{Error, limits};

/// Two servers, so that a job of unknown size has traffic on the fabric.
const LEAST_ASSUMED_GPUS: u64 = 16;

/// A job's size, as far as a file or the flags give it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Degrees {
    pub gpus: Option<u64>,
    pub tensor: Option<u64>,
    pub expert: Option<u64>,
    pub pipeline: Option<u64>,
}

/// What a collective runs over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Over {
    Tensor,
    Data,
    Expert,
    ExpertData,
    ExpertTensor,
    Pipeline,
    /// The first and the last stage.
    Embedding,
    All,
}

impl Over {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensor => "tensor",
            Self::Data => "data",
            Self::Expert => "expert",
            Self::ExpertData => "expert_data",
            Self::ExpertTensor => "expert_tensor",
            Self::Pipeline => "stages",
            Self::Embedding => "embedding",
            Self::All => "all",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub gpus: u32,
    pub pipeline: u32,
    tensor: u32,
    expert: u32,
    /// The distance between the ranks of an expert group.
    expert_stride: u32,
}

impl Layout {
    pub fn new(file: Degrees, flags: Degrees, notes: &mut Vec<String>) -> Result<Self, Error> {
        let tensor = degree("tensor", file.tensor, flags.tensor)?;
        let expert = degree("expert", file.expert, flags.expert)?;
        let pipeline = degree("pipeline", file.pipeline, flags.pipeline)?;
        if let Some((given, own)) = flags.gpus.zip(file.gpus).filter(|(given, own)| given != own) {
            notes.push(format!("took {given} GPUs for the file's {own}, with its sizes unchanged"));
        }
        let gpus = flags.gpus.or(file.gpus).unwrap_or_else(|| {
            let gpus = LEAST_ASSUMED_GPUS.next_multiple_of(2 * tensor * expert * pipeline);
            notes.push(format!(
                "assumed {gpus} GPUs, since the file does not say; --gpus changes it"
            ));
            gpus
        });
        if !(2..=limits::TRACE_RANKS).contains(&gpus) {
            let remedy = format!("the limit for a trace is from 2 to {}", limits::TRACE_RANKS);
            return Err(Error::new("", format!("the job has {gpus} GPUs"), remedy));
        }
        let divides = |degrees| gpus.is_multiple_of(degrees * pipeline);
        if !divides(tensor) || !divides(expert) {
            let cause = format!(
                "tensor {tensor}, expert {expert} and pipeline {pipeline} do not divide {gpus} GPUs"
            );
            let remedy = format!("give --gpus a multiple of {}", tensor * expert * pipeline);
            return Err(Error::new("", cause, remedy));
        }
        let expert_stride = if divides(tensor * expert) { tensor } else { 1 };
        if expert_stride != tensor {
            notes.push(format!(
                "assumed that the {expert} ranks of an expert group are neighbours, since there are too few data replicas for one in each"
            ));
        }
        let [gpus, pipeline, tensor, expert, expert_stride] =
            [gpus, pipeline, tensor, expert, expert_stride].map(|number| number as u32);
        Ok(Self { gpus, pipeline, tensor, expert, expert_stride })
    }

    pub fn title(self) -> String {
        let degrees = [
            ("TP", self.tensor),
            ("PP", self.pipeline),
            ("DP", self.size(Over::Data)),
            ("EP", self.expert),
        ];
        let used = degrees.iter().filter(|(_, degree)| *degree > 1);
        format!(
            "AICB{}",
            String::from_iter(used.map(|(name, degree)| format!(", {name} {degree}")))
        )
    }

    pub fn ranks_per_stage(self) -> u32 {
        self.gpus / self.pipeline
    }

    /// The ranks of a group.
    pub fn size(self, over: Over) -> u32 {
        self.shape(over).0
    }

    /// The ranks of a group, and the distance between them.
    fn shape(self, over: Over) -> (u32, u32) {
        let stage = self.ranks_per_stage();
        let experts = self.expert * self.expert_stride;
        match over {
            Over::Tensor => (self.tensor, 1),
            Over::Data => (stage / self.tensor, self.tensor),
            Over::Expert => (self.expert, self.expert_stride),
            Over::ExpertData => (stage / experts, experts),
            Over::ExpertTensor => (experts, 1),
            Over::Pipeline => (self.pipeline, stage),
            Over::Embedding => (self.pipeline.min(2), (self.gpus - stage).max(1)),
            Over::All => (self.gpus, 1),
        }
    }

    pub fn groups(self, over: Over) -> impl Iterator<Item = Vec<u32>> {
        let (size, stride) = self.shape(over);
        let end = if over == Over::Embedding { self.ranks_per_stage() } else { self.gpus };
        let firsts = (0..end).filter(move |rank| (rank / stride).is_multiple_of(size));
        firsts.map(move |first| (0..size).map(|place| first + place * stride).collect())
    }
}

fn degree(name: &str, file: Option<u64>, flag: Option<u64>) -> Result<u64, Error> {
    if let Some((own, given)) = file.zip(flag).filter(|(own, given)| own != given) {
        let cause = format!("its sizes are for a {name} degree of {own}, and --{name} is {given}");
        return Err(Error::new("", cause, format!("leave out --{name}")));
    }
    match file.or(flag).unwrap_or(1) {
        degree @ 1..=limits::TRACE_RANKS => Ok(degree),
        degree => {
            let remedy = format!("the limit is from 1 to {}", limits::TRACE_RANKS);
            Err(Error::new("", format!("the {name} degree is {degree}"), remedy))
        }
    }
}
