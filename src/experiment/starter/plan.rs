//! The parallel plans that divide a model among GPUs, and the memory that each needs.

use crate::scenario::Error;
use crate::scenario::models::Architecture;
use crate::scenario::workload::model::{Accelerator, Sharding};

/// The share of a GPU's memory that a plan may take. The rest is for buffers and fragmentation.
const USABLE_MEMORY: f64 = 0.9;
/// DeepSeek-V3's degree, and the widest that is chosen unasked.
const MOST_EXPERT_RANKS: u64 = 64;
/// Stages are uneven if the largest has more than this times the mean of the layers.
const EVEN_STAGES: f64 = 1.1;

/// What the user asks for. A degree that is `None` is left to be chosen.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub model: Architecture,
    pub gpus: u64,
    pub gpus_per_server: u64,
    pub gpu: Accelerator,
    /// The bytes of each GPU.
    pub memory: u64,
    pub sequence: u64,
    pub context: u64,
    pub tensor: Option<u64>,
    pub pipeline: Option<u64>,
    pub expert: Option<u64>,
    pub sharding: Option<Sharding>,
    pub microbatches: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Plan {
    pub tensor: u64,
    pub pipeline: u64,
    pub data: u64,
    pub expert: u64,
    pub sharding: Sharding,
    pub recompute: bool,
}

fn divisors(number: u64) -> impl DoubleEndedIterator<Item = u64> {
    (1..=number).filter(move |&divisor| number.is_multiple_of(divisor))
}

impl Request {
    /// Every plan that divides the GPUs, heads and experts, the most usual first.
    pub(super) fn plans(&self) -> Result<Vec<Plan>, Error> {
        let model = &self.model;
        let given = [self.tensor, self.pipeline, Some(self.context)].into_iter().flatten();
        let given: u64 = given.product();
        if !self.gpus.is_multiple_of(given) {
            let cause = format!("{} GPUs do not make whole groups of {given}", self.gpus);
            let remedy = format!(
                "give a --tensor × --pipeline × --context that divides {}, or a multiple of {given} GPUs",
                self.gpus
            );
            return Err(Error::new("--gpus", cause, remedy));
        }
        if model.experts() == 0 && self.expert > Some(1) {
            return Err(Error::new("--expert", "the model has no experts", "remove it"));
        }
        let ranks = self.gpus / self.context;
        let inside_server = divisors(self.gpus_per_server).filter(|&degree| {
            model.kv_heads().is_multiple_of(degree)
                && self.sequence.is_multiple_of(degree * self.context)
        });
        let mut plans = Vec::new();
        for tensor in self.tensor.map_or_else(|| inside_server.collect(), |given| vec![given]) {
            let stages = divisors(ranks).filter(|&stages| {
                ranks.is_multiple_of(tensor * stages)
                    && self.pipeline.map_or(stages <= model.layers(), |given| given == stages)
            });
            stages.for_each(|pipeline| plans.extend(self.plans_with(tensor, pipeline)));
        }
        if plans.is_empty() {
            let cause = format!(
                "no plan of these degrees divides {} GPUs, sequences of {} tokens and {} experts",
                self.gpus,
                self.sequence,
                model.experts()
            );
            let remedy = "give an --expert that divides the experts and the data-parallel ranks, and a --context that divides the sequence";
            return Err(Error::new("", cause, remedy));
        }
        plans.sort_by_key(|&Plan { tensor, pipeline, sharding, recompute, .. }| {
            let is_uneven =
                self.stage_layers(pipeline) * pipeline as f64 > EVEN_STAGES * model.layers() as f64;
            // Experts are too narrow to gain from tensor parallelism, so a pipeline comes first.
            let degrees = if model.experts() > 0 { [tensor, pipeline] } else { [pipeline, tensor] };
            (sharding == Sharding::Full, recompute, is_uneven, degrees)
        });
        Ok(plans)
    }

    fn plans_with(&self, tensor: u64, pipeline: u64) -> Vec<Plan> {
        let copies = self.gpus / (tensor * pipeline);
        let experts = self.model.experts().max(1);
        let divides =
            |degree: &u64| experts.is_multiple_of(*degree) && copies.is_multiple_of(*degree);
        let shardings = match self.sharding {
            Some(given) => vec![given],
            None if copies == 1 => vec![Sharding::None],
            None if pipeline > 1 => vec![Sharding::Optimizer],
            None => vec![Sharding::Optimizer, Sharding::Full],
        };
        let mut plans = Vec::new();
        for sharding in shardings {
            let most = if sharding == Sharding::Full { 1 } else { MOST_EXPERT_RANKS };
            let expert = self.expert.or((1..=most).rfind(divides)).filter(divides);
            let Some(expert) = expert else { continue };
            let data = copies / self.context;
            plans.extend([false, true].map(|recompute| Plan {
                tensor,
                pipeline,
                data,
                expert,
                sharding,
                recompute,
            }));
        }
        plans
    }

    fn stage_layers(&self, pipeline: u64) -> f64 {
        self.model.layers().div_ceil(pipeline) as f64
    }

    pub(super) fn fits(&self, plan: Plan) -> bool {
        self.memory_of(plan) <= USABLE_MEMORY * self.memory as f64
    }

    /// An estimate of the bytes on the fullest GPU.
    pub(super) fn memory_of(&self, plan: Plan) -> f64 {
        self.state_bytes(plan) + self.activation_bytes(plan)
    }

    /// A parameter has 2 bytes of weight, 4 of gradient and 12 of Adam's state.
    fn state_bytes(&self, plan: Plan) -> f64 {
        let model = &self.model;
        let layers = model.layers() as f64;
        let sparse = (0..model.layers()).filter(|&layer| model.is_sparse(layer)).count() as f64;
        let [dense, routed] = [false, true].map(|routed| {
            let of_layer = |is_sparse| {
                let layer = model.layer(is_sparse);
                let tensors = layer.tensors().filter(|tensor| tensor.routed == routed);
                tensors.map(|tensor| tensor.parameters as f64).sum::<f64>()
            };
            (sparse * of_layer(true) + (layers - sparse) * of_layer(false)) / layers
        });
        let vocabularies = if plan.pipeline > 1 || model.has_tied_embeddings() { 1 } else { 2 };
        let embeddings = (vocabularies * model.vocab_size.0 * model.hidden_size.0) as f64;
        let routed = routed / plan.expert as f64;
        let held = self.stage_layers(plan.pipeline);
        let copies = (plan.data * self.context) as f64;
        let bytes_each = |copies: f64| match plan.sharding {
            Sharding::None => 18.0,
            Sharding::Optimizer => 6.0 + 12.0 / copies,
            Sharding::Full => 18.0 / copies,
        };
        // With full sharding, two layers and the embeddings are whole at a time.
        let gathered =
            if plan.sharding == Sharding::Full { 2.0 * (dense + routed) + embeddings } else { 0.0 };
        let bytes = (held * dense + embeddings) * bytes_each(copies)
            + held * routed * bytes_each(copies / plan.expert as f64)
            + 6.0 * gathered;
        bytes / plan.tensor as f64
    }

    /// With sequence parallelism and flash attention, a layer keeps 34 bytes for each element of its
    /// input (Korthikanti et al., 2022). The first stage has a microbatch under way for each stage.
    fn activation_bytes(&self, plan: Plan) -> f64 {
        let layers = self.stage_layers(plan.pipeline) * plan.pipeline as f64;
        let per_element = if plan.recompute { 2.0 * layers + 34.0 } else { 34.0 * layers };
        let logits = 4.0 * self.model.vocab_size.0 as f64;
        let tokens = self.sequence as f64 / (self.context * plan.tensor) as f64;
        tokens * (per_element * self.model.hidden_size.0 as f64 + logits)
    }
}
