//! Reads a Hugging Face `config.json`. Its keys give the sizes and the family. `model_type` adds
//! only the norms and biases that a family's code has and its keys do not show.

use serde_json::{Map, Value, json};

use super::architecture::{Architecture, KEYS};
use super::unmodelled;
use crate::scenario::decode::section;
use crate::scenario::error::Error;

type Config = Map<String, Value>;

/// Other names of keys, most of them GPT-2's.
const SYNONYMS: [(&str, &str); 9] = [
    ("n_embd", "hidden_size"),
    ("n_layer", "num_hidden_layers"),
    ("n_head", "num_attention_heads"),
    ("n_inner", "intermediate_size"),
    ("n_positions", "max_position_embeddings"),
    ("experts_per_token", "num_experts_per_tok"),
    ("activation_function", "hidden_act"),
    ("hidden_activation", "hidden_act"),
    ("use_bias", "bias"),
];

/// The language model that `file` describes. It is called `name`, unless that is empty.
pub(super) fn architecture(file: &Value, name: &str) -> Result<Architecture, Error> {
    let nested = ["text_config", "llm_config", "language_config"];
    let Some(key) = nested.into_iter().find(|key| file[key].is_object()) else {
        return language_model(file, name);
    };
    let mut text = file[key].clone();
    for inherited in ["tie_word_embeddings", "model_type", "vocab_size"] {
        if text[inherited].is_null() {
            text[inherited] = file[inherited].clone();
        }
    }
    language_model(&text, name).map_err(|error| error.under(key))
}

fn language_model(file: &Value, name: &str) -> Result<Architecture, Error> {
    let mut config: Config = section(file)?;
    config.retain(|_, value| !value.is_null());
    let is_gpt2 = config.contains_key("n_embd");
    for (other, key) in SYNONYMS {
        if let Some(value) = config.shift_remove(other) {
            config.entry(key).or_insert(value);
        }
    }
    unmodelled::refuse(&config)?;
    let mut keys = implied(&config, is_gpt2);
    for (key, value) in config.iter().filter(|(key, _)| KEYS.contains(&key.as_str())) {
        keys.entry(key).or_insert(value.clone());
    }
    // Some dense models write their lack of experts or of compression as 0.
    let optional = ["num_local_experts", "num_experts", "num_experts_per_tok", "q_lora_rank"];
    keys.retain(|key, value| !(optional.contains(&key.as_str()) && *value == 0));
    if let Some(key) = KEYS[..5].iter().find(|key| !keys.contains_key(**key)) {
        let cause = format!("`{key}` is missing, so the architecture is not known");
        let remedy = "give the config.json of a dense, Mixtral, Qwen MoE or DeepSeek model";
        return Err(Error::new("", cause, remedy));
    }
    let name = if name.is_empty() { text(&config, "model_type") } else { name };
    keys.insert("name".into(), name.into());
    let architecture: Architecture = section(&keys.into())?;
    architecture.check().map(|()| architecture)
}

fn text<'a>(config: &'a Config, key: &str) -> &'a str {
    config.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The keys that the model's family implies.
fn implied(config: &Config, is_gpt2: bool) -> Config {
    let has = |key: &str| config.contains_key(key);
    let flag = |key: &str| config.get(key).and_then(Value::as_bool);
    let model_type = text(config, "model_type");
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| model_type.starts_with(prefix));
    let mut keys = Config::new();
    let mut imply = |when: bool, key: &str, value: Value| {
        if when && !has(key) {
            keys.insert(key.into(), value);
        }
    };
    let activation = text(config, "hidden_act").to_lowercase();
    let is_gemma = is(&["gemma"]) || has("query_pre_attn_scalar");
    let is_gated = match activation.as_str() {
        "" => !is_gpt2,
        "silu" | "swish" => true,
        "relu2" => false,
        other => other.ends_with("glu") || is_gemma || has("rms_norm_eps"),
    };
    let has_biases = flag("bias").unwrap_or(!is_gated && activation != "relu2");
    imply(!is_gated, "gated_mlp", false.into());
    imply(has_biases, "attention_bias", true.into());
    imply(has_biases && !is_gated || is(&["gpt_oss"]), "mlp_bias", true.into());
    imply(!is_gated && !has("rms_norm_eps"), "norm_bias", true.into());
    imply(is_gpt2, "learned_positions", true.into());
    let width = config.get("hidden_size").and_then(Value::as_u64).unwrap_or(0);
    imply(is_gpt2, "intermediate_size", width.saturating_mul(4).into());
    let is_tied = is_gpt2 || is_gemma || is(&["cohere", "starcoder2"]);
    imply(is_tied, "tie_word_embeddings", true.into());

    // Qwen2's projections always have biases, so only Qwen3 has a key for them.
    let has_qwen_keys =
        has("max_window_layers") && !has("no_rope_layers") || has("decoder_sparse_step");
    let is_qwen2 = is(&["qwen2"])
        || has("shared_expert_intermediate_size") && !has("head_dim")
        || has_qwen_keys && !is(&["qwen3"]) && !has("attention_bias") && !has("head_dim");
    let is_qwen3 = is(&["qwen3"]) || has_qwen_keys && !is_qwen2;
    imply(is_qwen2, "qkv_bias", true.into());
    let has_head_norms =
        is_qwen3 || is(&["gemma3", "exaone4"]) || flag("use_qk_norm") == Some(true);
    imply(has_head_norms, "qk_norm", "head".into());
    imply(is(&["olmo2", "olmo3", "olmoe"]), "qk_norm", "full".into());

    imply(is_gemma, "head_dim", 256.into());
    let has_four_norms = has("query_pre_attn_scalar") || is(&["gemma2", "gemma3"]);
    imply(has_four_norms || model_type == "glm4", "norms_per_layer", 4.into());
    imply(is(&["cohere"]), "norms_per_layer", 1.into());
    imply(model_type == "olmo", "norms_per_layer", 0.into());
    imply(is(&["gpt_oss"]), "attention_sinks", true.into());
    // In these families `attention_bias` leaves out the output projection.
    if is(&["glm", "seed_oss"]) && flag("attention_bias") == Some(true) {
        keys.extend([("attention_bias".into(), json!(false)), ("qkv_bias".into(), json!(true))]);
    }
    keys
}
