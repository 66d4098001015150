//! Disaggregated inference: KV caches that move from prefill servers to decode servers.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::common::workload;
use crate::scenario::limits;
use crate::scenario::models::Architecture;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Fraction, Int, Real, RunTime};

pub(crate) type Tokens = Int<1, { 1 << 24 }>;

workload!(Inference {
    /// A Hugging Face config.json, relative to this file, or the name of a built-in model.
    #[schemars(schema_with = "Architecture::config_schema")]
    pub config: Architecture,
    /// The hosts, or GPUs of hosts, that read prompts.
    pub prefill: Selector,
    /// Those that generate tokens, and pull each prompt's KV cache to do so.
    pub decode: Selector,
    /// Neighbouring GPUs that hold one copy of the model, on either side.
    #[serde(default)]
    pub tensor: Int<1, { limits::RANKS }>,
    /// The tokens of each prompt, or points of their cumulative distribution, as [tokens, share].
    pub prompt: Prompt,
    /// The mean rate of requests, over all copies of the model.
    pub requests_per_second: Real<0, 1_000_000_000>,
    /// For how long requests arrive.
    pub duration: RunTime,
    /// The bytes of each element of the cache: 2 for bf16, and 1 for FP8.
    #[serde(default = "bf16")]
    pub element_bytes: Int<1, 4>,
});

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Prompt {
    Fixed(Tokens),
    Cumulative(Vec<(Tokens, Fraction)>),
}

/// An untagged enum would hide why a number is refused.
impl<'de> Deserialize<'de> for Prompt {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            points @ Value::Array(_) => Vec::deserialize(points).map(Self::Cumulative),
            tokens => Tokens::deserialize(tokens).map(Self::Fixed),
        }
        .map_err(serde::de::Error::custom)
    }
}

fn bf16() -> Int<1, 4> {
    Int(2)
}
