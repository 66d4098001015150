//! The `inference` workload. Each request is a random incast of its own: the ranks of one decoder
//! each read their part of the KV cache from the same rank of one prefiller.

use rand::RngExt;
#[cfg(feature = "cli")]
use serde::Serialize;

use super::Transfer;
use super::builder::Builder;
use super::distribution::Distribution;
use crate::scenario::Error;
use crate::scenario::models::ELEMENT_BYTES;
use crate::scenario::workload::inference::{Inference, Prompt};
use crate::scenario::workload::streams::Verb;
use crate::topology::Gpu;

/// The GPUs and sizes of a workload whose keys agree.
struct Service {
    prefill: Vec<Gpu>,
    decode: Vec<Gpu>,
    tensor: usize,
    prompts: Distribution,
    /// One rank's cache for one token in one layer.
    layer_bytes: u64,
}

/// What the mean request moves, and the load that requests offer.
#[cfg(feature = "cli")]
#[derive(Debug, Clone, Serialize)]
pub(crate) struct InferenceOutline {
    pub title: String,
    pub parameters: u64,
    pub requests: usize,
    pub prompt_tokens: f64,
    /// The cache of the whole model, without copies.
    pub cache_bytes: u64,
    /// What each rank of the decoder reads.
    pub rank_bytes: u64,
    pub offered_gbps: f64,
    /// The payload offered to a GPU of each side, as a share of its slowest link.
    pub prefill_load: f64,
    pub decode_load: f64,
}

impl Builder<'_> {
    pub(super) fn inference(&mut self, spec: &Inference) -> Result<(), Error> {
        let Service { prefill, decode, tensor, prompts, layer_bytes } = self.service(spec)?;
        let mean_gap = 1e12 / spec.requests_per_second.0;
        self.incasts(mean_gap, spec.duration.0, tensor, |builder, time| {
            let [from, to] = [&prefill, &decode].map(|gpus| {
                &gpus[tensor * builder.random.random_range(0..gpus.len() / tensor)..][..tensor]
            });
            let size = layer_bytes * prompts.draw(&mut builder.random);
            let transfer = Transfer { size, messages: spec.config.layers(), immediate: false };
            let stream = builder.stream(Verb::Read, transfer);
            (from.iter().copied().zip(to.iter().copied()))
                .try_for_each(|pair| builder.add_flow(pair, &stream, time, None).map(drop))
        })
        .map_err(|mut error| {
            // The workload has no `size`, and the limits on it are met by a shorter run.
            if error.key() == "size" {
                error.0.key = "duration".into();
            }
            error
        })?;
        if self.workload().flows == 0 {
            let remedy = "raise it, or `requests_per_second`";
            return Err(Error::new("duration", "no request arrives in this time", remedy));
        }
        Ok(())
    }

    /// The outline of the workload that has just been added.
    #[cfg(feature = "cli")]
    pub(super) fn inference_outline(
        &mut self,
        spec: &Inference,
    ) -> Result<InferenceOutline, Error> {
        let Service { prefill, decode, tensor, prompts, layer_bytes } = self.service(spec)?;
        let model = &spec.config;
        let tokens = prompts.mean();
        let token_bytes = model.kv_bytes_per_token() / ELEMENT_BYTES * spec.element_bytes.0;
        let rank_bytes = tokens * (layer_bytes * model.layers()) as f64;
        let offered_gbps = spec.requests_per_second.0 * tensor as f64 * rank_bytes * 8.0 / 1e9;
        let [prefill_load, decode_load] = [prefill, decode].map(|gpus| {
            let slowest = gpus.iter().map(|&gpu| self.line_rate(gpu)).min().expect("checked");
            offered_gbps / gpus.len() as f64 / slowest.as_gbps()
        });
        Ok(InferenceOutline {
            title: format!("{}, inference, TP {tensor}", model.title()),
            parameters: model.parameters(),
            requests: self.workload().incasts.len(),
            prompt_tokens: tokens,
            cache_bytes: (tokens * token_bytes as f64).round() as u64,
            rank_bytes: rank_bytes.round() as u64,
            offered_gbps,
            prefill_load,
            decode_load,
        })
    }

    fn service(&self, spec: &Inference) -> Result<Service, Error> {
        let tensor = spec.tensor.0 as usize;
        let side = |key, selector| {
            let gpus = self.gpus(key, selector)?;
            if gpus.is_empty() || !gpus.len().is_multiple_of(tensor) {
                let cause = format!("{} GPUs do not make whole groups of {tensor}", gpus.len());
                return Err(Error::new(key, cause, "name a multiple of `tensor`"));
            }
            Ok(gpus)
        };
        let prefill = side("prefill", &spec.prefill)?;
        let decode = side("decode", &spec.decode)?;
        let prefilling = foldhash::HashSet::from_iter(&prefill);
        if let Some(&gpu) = decode.iter().find(|gpu| prefilling.contains(gpu)) {
            let cause = format!("{} is in `prefill` too", self.fabric.topology.gpu_name(gpu));
            return Err(Error::new("decode", cause, "give each side GPUs of its own"));
        }
        let prompts = match &spec.prompt {
            Prompt::Fixed(tokens) => Distribution::fixed(tokens.0),
            Prompt::Cumulative(points) => Distribution::new(
                "prompt",
                points.iter().map(|(tokens, share)| (tokens.0, share.0)),
            )?,
        };
        Ok(Service { prefill, decode, tensor, prompts, layer_bytes: layer_bytes(spec)? })
    }
}

/// Ranks divide the cache by its heads. Each holds at least one head, and all of a latent cache.
fn layer_bytes(spec: &Inference) -> Result<u64, Error> {
    let model = &spec.config;
    let tensor = spec.tensor.0;
    let heads = model.num_attention_heads.0;
    let kv_heads = model.kv_heads();
    if !heads.is_multiple_of(tensor) || !tensor.max(kv_heads).is_multiple_of(tensor.min(kv_heads)) {
        let cause =
            format!("{tensor} ranks cannot share {heads} heads and {kv_heads} KV heads evenly");
        let remedy = "give a divisor of the heads that is a divisor or a multiple of the KV heads";
        return Err(Error::new("tensor", cause, remedy));
    }
    let parts = if model.has_latent_attention() { 1 } else { tensor.min(kv_heads) };
    let elements = model.kv_bytes_per_token() / ELEMENT_BYTES / model.layers();
    Ok(elements / parts * spec.element_bytes.0)
}
