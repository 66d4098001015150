//! Refuses a `config.json` whose model has parts that would be left out of its count.

use serde_json::{Map, Value};

use super::architecture::KEYS;
use crate::scenario::error::Error;

/// What a key is about, and the words or runs of words in its name that show so.
const SUBJECTS: [(&str, &[&str]); 5] = [
    (
        "state-space, convolution or linear-attention layers",
        &["mamba", "ssm", "state_size", "d_state", "conv", "linear", "hybrid", "time_step", "lru"],
    ),
    ("an encoder", &["encoder", "cross_attention", "type_vocab_size"]),
    ("a layout of experts", &["expert", "experts", "moe", "shared"]),
    (
        "a form of attention",
        &[
            "head",
            "heads",
            "kv",
            "lora",
            "index",
            "multi_query",
            "parallel_attn",
            "rotary_dim",
            "qk_layernorm",
            "qk_norm_type",
            "attn_config",
            "attn_type_list",
            "output_gate",
            "gated_attn",
            "alibi",
        ],
    ),
    (
        "a layout of layers",
        &[
            "layers",
            "per_layer",
            "block_configs",
            "block_types",
            "ffn",
            "intermediate",
            "hidden_size",
            "embedding_size",
            "proj_dim",
            "altup",
            "post_layernorm",
            "lm_head_bias",
        ],
    ),
];

/// Words of keys that have one of those words too, and add nothing that is counted.
const HARMLESS: [&str; 16] = [
    "loss",
    "dropout",
    "token_index",
    "token_id",
    "max_window_layers",
    "no_rope_layers",
    "nextn",
    "mtp",
    "multiplier",
    "scale",
    "scaling",
    "eps",
    "cache",
    "implementation",
    "summary",
    "dtype",
];

/// Families whose keys look like Llama's or GPT-2's, and whose layers differ.
const OTHER_FAMILIES: [&str; 9] =
    ["phi", "phimoe", "stablelm", "persimmon", "bloom", "qwen", "bitnet", "apertus", "chameleon"];

fn has_words(key: &str, words: &[&str]) -> bool {
    let key = format!("_{key}_");
    words.iter().any(|words| key.contains(&format!("_{words}_")))
}

fn is_off(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        _ => *value == false || *value == 0,
    }
}

pub(super) fn refuse(config: &Map<String, Value>) -> Result<(), Error> {
    let refused = |key: &str, what: &str| {
        let cause = format!("describes {what} that rocelab cannot count");
        let remedy = "write the job as a `training` workload, or import a trace of it";
        Err(Error::new(key, cause, remedy))
    };
    let unread = config.iter().filter(|(key, value)| {
        !KEYS.contains(&key.as_str()) && !is_off(value) && !has_words(key, &HARMLESS)
    });
    for (subject, words) in SUBJECTS {
        if let Some((key, _)) = unread.clone().find(|(key, _)| has_words(key, words)) {
            return refused(key, subject);
        }
    }
    let attention = ["full_attention", "sliding_attention", "chunked_attention", "attention"];
    for key in ["layer_types", "mlp_layer_types"] {
        let mut kinds = config.get(key).and_then(Value::as_array).into_iter().flatten();
        if let Some(kind) = kinds.find(|kind| !attention.iter().any(|known| kind == known)) {
            return refused(key, &format!("{kind} layers"));
        }
    }
    match config.get("model_type").and_then(Value::as_str) {
        Some(family) if OTHER_FAMILIES.contains(&family) => {
            refused("model_type", &format!("a family, `{family}`,"))
        }
        _ => Ok(()),
    }
}
