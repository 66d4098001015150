//! A decoder-only transformer's shape. Doc comments of keys are the descriptions in
//! `rocelab schema`.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::scenario::error::Error;
use crate::scenario::values::{Flag, Int, keywords};

// These bounds keep every count within 64 bits.
const MAX_LAYERS: u64 = 1 << 14;
const MAX_PARAMETERS: u64 = 1_000_000_000_000_000;
type Width = Int<1, { 1 << 16 }>;
type MlpWidth = Int<1, { 1 << 19 }>;
type Count = Int<1, 4096>;
type LayerIndex = Int<0, MAX_LAYERS>;

keywords! {
    /// The norms of queries and keys.
    QkNorm {
        /// One head's width each, as in Qwen3.
        Head = "head",
        /// The width of all heads, as in OLMo 2.
        Full = "full",
    }
}

macro_rules! architecture {
    ($($(#[$doc:meta])* $key:ident: $type:ty,)+) => {
        /// The keys of a Hugging Face config.json that decide a model's size, and what its family implies.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct Architecture {
            /// The model's name in reports.
            #[serde(default)]
            pub name: String,
            /// The width of activations.
            pub hidden_size: Width,
            /// Transformer layers.
            pub num_hidden_layers: Int<1, MAX_LAYERS>,
            /// Query heads.
            pub num_attention_heads: Count,
            /// The width of a dense MLP.
            pub intermediate_size: MlpWidth,
            /// Rows of the embedding.
            pub vocab_size: Int<1, { 1 << 24 }>,
            $($(#[$doc])* #[serde(default, skip_serializing_if = "Option::is_none")] pub(super) $key: Option<$type>,)+
        }

        pub(super) const KEYS: &[&str] = &[
            "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "vocab_size",
            $(stringify!($key)),+
        ];
    };
}

architecture! {
    /// Key and value heads; as many as query heads by default.
    num_key_value_heads: Count,
    /// A head's width; hidden_size / num_attention_heads by default.
    head_dim: Count,
    /// The output head shares the embedding's weights.
    tie_word_embeddings: Flag,
    /// The longest sequence.
    max_position_embeddings: Int<1, { 1 << 32 }>,
    /// Positions have an embedding of their own, as in GPT-2.
    learned_positions: Flag,
    /// An MLP has three matrices, and not two; on by default.
    gated_mlp: Flag,
    /// All four projections of attention have biases.
    attention_bias: Flag,
    /// The query, key and value projections have biases, as in Qwen2.
    qkv_bias: Flag,
    /// MLPs, experts and routers have biases.
    mlp_bias: Flag,
    /// Norms have biases, as LayerNorm does.
    norm_bias: Flag,
    /// Norms of hidden_size in each layer; 2 by default.
    norms_per_layer: Int<0, 8>,
    /// Queries and keys have norms.
    qk_norm: QkNorm,
    /// Each head has a learned sink, as in gpt-oss.
    attention_sinks: Flag,
    /// Routed experts, as Mixtral names them.
    num_local_experts: Count,
    /// Routed experts, as Qwen names them.
    num_experts: Count,
    /// Routed experts, as DeepSeek names them.
    n_routed_experts: Count,
    /// The routed experts that each token goes to.
    num_experts_per_tok: Count,
    /// An expert's width; intermediate_size by default.
    moe_intermediate_size: MlpWidth,
    /// Experts that every token goes to.
    n_shared_experts: Int<0, 64>,
    /// The width of Qwen2's shared expert, which has a gate.
    shared_expert_intermediate_size: Int<0, { 1 << 19 }>,
    /// So many layers at the start are dense.
    first_k_dense_replace: LayerIndex,
    /// Only layers whose index is a multiple of this have experts.
    moe_layer_freq: Count,
    /// Only the last of every so many layers has experts.
    decoder_sparse_step: Count,
    /// Layers that are dense.
    mlp_only_layers: Vec<LayerIndex>,
    /// In latent attention, the width of compressed keys and values.
    kv_lora_rank: Width,
    /// In latent attention, the width of compressed queries, if they are compressed.
    q_lora_rank: Width,
    /// In latent attention, the part of a key without positions.
    qk_nope_head_dim: Count,
    /// In latent attention, the part of a key with positions.
    qk_rope_head_dim: Count,
    /// In latent attention, a value's width.
    v_head_dim: Count,
}

pub(super) fn or<const MIN: u64, const MAX: u64>(
    number: Option<Int<MIN, MAX>>,
    default: u64,
) -> u64 {
    number.map_or(default, |number| number.0)
}

/// 1 if the flag is on, and otherwise 0.
pub(super) fn once(flag: Option<Flag>) -> u64 {
    flag.is_some_and(|flag| flag.0).into()
}

impl Architecture {
    /// The schema of a workload's `config`, which is a path or a name until it is read.
    pub fn config_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Self>()] })
    }

    /// Checks that the keys describe one model.
    pub(super) fn check(&self) -> Result<(), Error> {
        let needs = |key: &str, by: &str| {
            Err(Error::new("", format!("{by} needs `{key}`"), format!("add `{key}`")))
        };
        let counts = [self.num_local_experts, self.num_experts, self.n_routed_experts];
        if counts.iter().flatten().any(|count| count.0 != self.experts()) {
            let cause = "`num_local_experts`, `num_experts` and `n_routed_experts` disagree";
            return Err(Error::new("", cause, "give only the one that the model has"));
        }
        match (self.experts(), self.experts_per_token()) {
            (1.., 0) => return needs("num_experts_per_tok", "a model with experts"),
            (experts, chosen) if chosen > experts => {
                let cause = format!("{chosen} is more than the model's {experts} routed experts");
                let remedy = "give their number as `num_experts`, or lower this";
                return Err(Error::new("num_experts_per_tok", cause, remedy));
            }
            _ => {}
        }
        let latent = [
            ("kv_lora_rank", self.kv_lora_rank.is_some()),
            ("qk_nope_head_dim", self.qk_nope_head_dim.is_some()),
            ("qk_rope_head_dim", self.qk_rope_head_dim.is_some()),
            ("v_head_dim", self.v_head_dim.is_some()),
        ];
        if (self.q_lora_rank.is_some() || latent.iter().any(|&(_, given)| given))
            && let Some((key, _)) = latent.iter().find(|&&(_, given)| !given)
        {
            return needs(key, "latent attention");
        }
        let heads = self.num_attention_heads.0;
        let has_width = self.head_dim.is_some() || self.has_latent_attention();
        if !has_width && !self.hidden_size.0.is_multiple_of(heads) {
            return needs("head_dim", "a `hidden_size` that the heads do not divide");
        }
        if !heads.is_multiple_of(self.kv_heads()) {
            let cause = format!("{} does not divide the {heads} attention heads", self.kv_heads());
            return Err(Error::new("num_key_value_heads", cause, "give a divisor"));
        }
        if self.parameters() > MAX_PARAMETERS {
            let cause = format!("the model is over the limit of {} parameters", MAX_PARAMETERS);
            return Err(Error::new("", cause, "check its sizes"));
        }
        Ok(())
    }

    pub fn layers(&self) -> u64 {
        self.num_hidden_layers.0
    }

    pub fn has_latent_attention(&self) -> bool {
        self.kv_lora_rank.is_some()
    }

    /// Key and value heads. Latent attention expands its cache to one for each query head.
    pub fn kv_heads(&self) -> u64 {
        let grouped = self.num_key_value_heads.filter(|_| !self.has_latent_attention());
        or(grouped, self.num_attention_heads.0)
    }

    /// The width of one head's key plus that of its value.
    pub fn key_and_value_width(&self) -> u64 {
        match self.kv_lora_rank {
            Some(_) => [self.qk_nope_head_dim, self.qk_rope_head_dim, self.v_head_dim]
                .map(|width| or(width, 0))
                .iter()
                .sum(),
            None => 2 * or(self.head_dim, self.hidden_size.0 / self.num_attention_heads.0),
        }
    }

    /// Routed experts in a layer that has them; 0 in a dense model.
    pub fn experts(&self) -> u64 {
        or(self.num_local_experts.or(self.num_experts).or(self.n_routed_experts), 0)
    }

    pub fn experts_per_token(&self) -> u64 {
        or(self.num_experts_per_tok, 0)
    }

    pub fn longest_sequence(&self) -> Option<u64> {
        self.max_position_embeddings.map(|positions| positions.0)
    }

    pub fn has_tied_embeddings(&self) -> bool {
        once(self.tie_word_embeddings) == 1
    }

    /// Whether the layer of this index has experts.
    pub fn is_sparse(&self, layer: u64) -> bool {
        self.experts() > 0
            && layer >= or(self.first_k_dense_replace, 0)
            && layer.is_multiple_of(or(self.moe_layer_freq, 1))
            && (layer + 1).is_multiple_of(or(self.decoder_sparse_step, 1))
            && !self.mlp_only_layers.iter().flatten().any(|dense| dense.0 == layer)
    }
}
