//! Well-known models, from the tables of their papers: Llama 3 (arXiv 2407.21783), Mixtral
//! (2401.04088), Qwen3 (2505.09388), DeepSeek-V3 (2412.19437) and GPT-3 (2005.14165).

use serde_json::{Value, json};

use super::architecture::Architecture;
use crate::scenario::decode::section;
use crate::scenario::error::Error;

struct Known {
    name: &'static str,
    /// Other names, as `plain` leaves them.
    aliases: &'static [&'static str],
    /// Layers, hidden size, heads, key and value heads, MLP width and vocabulary.
    sizes: [u64; 6],
    family: fn() -> Value,
}

const MODELS: [Known; 8] = [
    Known {
        name: "Llama-3.1-8B",
        aliases: &["llama8b", "llama38b"],
        sizes: [32, 4096, 32, 8, 14_336, 128_256],
        family: llama,
    },
    Known {
        name: "Llama-3.1-70B",
        aliases: &["llama70b", "llama370b", "llama3370b"],
        sizes: [80, 8192, 64, 8, 28_672, 128_256],
        family: llama,
    },
    Known {
        name: "Llama-3.1-405B",
        aliases: &["llama405b", "llama3405b"],
        sizes: [126, 16_384, 128, 8, 53_248, 128_256],
        family: llama,
    },
    Known {
        name: "Mixtral-8x7B",
        aliases: &["mixtral", "mixtral8x7bv01"],
        sizes: [32, 4096, 32, 8, 14_336, 32_000],
        family: || json!({ "num_local_experts": 8, "num_experts_per_tok": 2 }),
    },
    Known {
        name: "Qwen3-30B-A3B",
        aliases: &["qwen330b", "qwen30b", "qwen30ba3b"],
        sizes: [48, 2048, 32, 4, 6144, 151_936],
        family: || {
            json!({
                "head_dim": 128, "qk_norm": "head",
                "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
            })
        },
    },
    Known {
        name: "DeepSeek-V3",
        aliases: &["deepseek", "deepseekr1", "deepseek671b", "deepseekv3671b"],
        sizes: [61, 7168, 128, 128, 18_432, 129_280],
        family: || {
            json!({
                "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
                "moe_intermediate_size": 2048, "first_k_dense_replace": 3,
                "q_lora_rank": 1536, "kv_lora_rank": 512,
                "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
            })
        },
    },
    // The paper prints a width of 5140, although its 40 heads of 128 make 5120.
    Known {
        name: "GPT-3-13B",
        aliases: &["gpt13b"],
        sizes: [40, 5120, 40, 40, 20_480, 50_257],
        family: gpt,
    },
    Known {
        name: "GPT-3-175B",
        aliases: &["gpt175b", "gpt3"],
        sizes: [96, 12_288, 96, 96, 49_152, 50_257],
        family: gpt,
    },
];

fn llama() -> Value {
    json!({ "max_position_embeddings": 131_072 })
}

fn gpt() -> Value {
    json!({
        "max_position_embeddings": 2048, "learned_positions": true, "tie_word_embeddings": true,
        "gated_mlp": false, "attention_bias": true, "mlp_bias": true, "norm_bias": true,
    })
}

/// A name without its publisher, punctuation, letter case or kind of tuning.
fn plain(name: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let name = name.replace(|c: char| !c.is_alphanumeric(), "");
    ["meta", "instruct", "base"].iter().fold(name, |name, word| name.replace(word, ""))
}

/// The built-in model of this name, however it is spelt.
pub(super) fn built_in(name: &str) -> Result<Architecture, Error> {
    let wanted = plain(name);
    let is_named =
        |known: &&Known| plain(known.name) == wanted || known.aliases.contains(&&*wanted);
    let Some(known) = MODELS.iter().find(is_named) else {
        let names = MODELS.map(|known| known.name).join(", ");
        let remedy = format!("give the path of its config.json, or one of {names}");
        return Err(Error::new("", format!("`{name}` is not a built-in model"), remedy));
    };
    let keys = [
        "num_hidden_layers",
        "hidden_size",
        "num_attention_heads",
        "num_key_value_heads",
        "intermediate_size",
        "vocab_size",
    ];
    let mut config = (known.family)();
    config["name"] = known.name.into();
    keys.iter().zip(known.sizes).for_each(|(key, size)| config[key] = size.into());
    section(&config)
}

impl Architecture {
    /// The model's name. A resized copy of a built-in model must not pass for the model itself.
    pub fn title(&self) -> String {
        let size = format!("{:.1}B parameters", self.parameters() as f64 / 1e9);
        match built_in(&self.name) {
            _ if self.name.is_empty() => size,
            Ok(whole) if whole.name == self.name && whole.parameters() != self.parameters() => {
                format!("{} resized to {size}", self.name)
            }
            _ => self.name.clone(),
        }
    }
}
