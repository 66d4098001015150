//! Counts against published totals. Fixtures have the keys that their families' files have.

use std::path::Path;

use serde_json::{Value, json};

use super::{Architecture, huggingface};

/// A sample's folder, and its parameters, those in routed experts, the active ones, those of a
/// layer's attention, and the KV bytes of a token.
const TOTALS: [(&str, [u64; 5]); 4] = [
    ("Meta-Llama-3.1-70B", [70_553_706_496, 0, 70_553_706_496, 150_994_944, 327_680]),
    ("Mixtral-8x7B-v0.1", [46_702_792_704, 45_097_156_608, 12_879_925_248, 41_943_040, 131_072]),
    ("Qwen3-30B-A3B", [30_532_122_624, 28_991_029_248, 3_353_032_704, 18_874_624, 98_304]),
    ("DeepSeek-V3", [671_026_404_352, 653_908_770_816, 37_552_282_624, 187_107_328, 70_272]),
];

fn totals(name: &str, folder: &Path) -> [u64; 5] {
    let model = Architecture::read(&name.into(), folder).unwrap();
    let attention = model.layer(false).attention.iter().map(|tensor| tensor.parameters).sum();
    [
        model.parameters(),
        model.routed_parameters(),
        model.active_parameters(),
        attention,
        model.kv_bytes_per_token(),
    ]
}

#[test]
fn built_in_models_have_their_published_totals() {
    for (name, expected) in TOTALS {
        assert_eq!(totals(name, Path::new("")), expected, "{name}");
    }
    let others = [
        ("meta-llama/Llama-3.1-8B-Instruct", 8_030_261_248),
        ("LLAMA 405B", 405_853_388_800),
        ("gpt3_175b", 96 * (12 * 12_288 + 13) * 12_288 + (50_257 + 2048 + 2) * 12_288),
    ];
    for (name, parameters) in others {
        assert_eq!(totals(name, Path::new(""))[0], parameters, "{name}");
    }
}

#[test]
fn real_files_of_models_have_their_published_totals() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    for (name, expected) in TOTALS {
        let file = format!("workloads/models/{name}/config.json");
        assert_eq!(totals(&file, Path::new(&samples)), expected, "{name}");
    }
}

/// `keys`, with the layers, hidden size, heads, key and value heads, MLP width and vocabulary.
fn config(sizes: [u64; 6], mut keys: Value) -> Value {
    let names = [
        "num_hidden_layers",
        "hidden_size",
        "num_attention_heads",
        "num_key_value_heads",
        "intermediate_size",
        "vocab_size",
    ];
    names.iter().zip(sizes).for_each(|(name, size)| keys[name] = size.into());
    keys
}

#[test]
fn families_are_recognised_by_their_keys() {
    let qwen3 = json!({ "max_window_layers": 36, "head_dim": 128, "attention_bias": false });
    let qwen2_moe = json!({
        "decoder_sparse_step": 1, "num_experts": 60, "num_experts_per_tok": 4,
        "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632,
    });
    let deepseek_v2_lite = json!({
        "n_routed_experts": 64, "n_shared_experts": 2, "num_experts_per_tok": 6, "q_lora_rank": null,
        "moe_intermediate_size": 1408, "first_k_dense_replace": 1, "kv_lora_rank": 512,
        "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
    });
    let gemma2 = json!({ "query_pre_attn_scalar": 256, "hidden_activation": "gelu_pytorch_tanh" });
    let pythia = json!({ "hidden_act": "gelu", "layer_norm_eps": 1e-5 });
    let gpt2 = json!({ "n_embd": 768, "n_layer": 12, "n_head": 12, "n_inner": null, "n_positions": 1024, "vocab_size": 50_257 });
    let nested = json!({ "text_config": config([36, 4096, 32, 8, 12_288, 151_936], qwen3) });
    for (config, parameters) in [
        (
            config([28, 3584, 28, 4, 18_944, 152_064], json!({ "max_window_layers": 28 })),
            7_615_616_512,
        ),
        (nested, 8_190_735_360),
        (config([24, 2048, 16, 16, 5632, 151_936], qwen2_moe), 14_315_784_192),
        (config([27, 2048, 16, 16, 10_944, 102_400], deepseek_v2_lite), 15_706_484_224),
        (
            config([16, 2048, 32, 8, 8192, 128_256], json!({ "tie_word_embeddings": true })),
            1_235_814_400,
        ),
        (config([42, 3584, 16, 8, 14_336, 256_000], gemma2), 9_241_705_984),
        (config([32, 4096, 32, 32, 16_384, 50_432], pythia), 6_857_302_016),
        (gpt2, 124_439_808),
    ] {
        let model = huggingface::architecture(&config, "").unwrap();
        assert_eq!(model.parameters(), parameters, "{config}");
    }
}

#[test]
fn qwens_dense_layers_are_those_off_the_step_and_those_listed() {
    let keys = json!({ "num_experts": 4, "num_experts_per_tok": 1, "decoder_sparse_step": 2, "mlp_only_layers": [3] });
    let model = huggingface::architecture(&config([6, 64, 4, 4, 64, 64], keys), "").unwrap();
    assert!((0..6).filter(|&layer| model.is_sparse(layer)).eq([1, 5]));
}

#[test]
fn what_would_be_miscounted_is_refused_by_its_key() {
    for (key, value) in [
        ("mamba_d_state", json!(16)),
        ("linear_num_key_heads", json!(16)),
        ("interleave_moe_layer_step", json!(2)),
        ("moe_num_experts", json!(64)),
        ("index_n_heads", json!(64)),
        ("is_encoder_decoder", json!(true)),
        ("layer_types", json!(["full_attention", "linear_attention"])),
        ("moe_layer_freq", json!([0, 1])),
        ("num_experts_per_tok", json!(2)),
    ] {
        let config = config([2, 64, 4, 4, 64, 64], json!({ key: value }));
        assert_eq!(huggingface::architecture(&config, "").unwrap_err().key(), key);
    }
}
