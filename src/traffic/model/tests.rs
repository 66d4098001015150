//! Models' graphs against the counts of real traces, and sums worked out by hand.

use std::collections::BTreeMap;
use std::path::Path;

use rand::prelude::*;
use serde_json::{Value, json};

use super::iteration;
use super::plan::{Over, Plan};
use crate::scenario::models::Architecture;
use crate::scenario::workload::model::Model;
use crate::scenario::{json, section};
use crate::traffic::graph::{JobGraph, Node, OperationKind, uses};
use crate::traffic::job;

/// A rank's operations: their label, the ranks of a group and the bytes, and then how many.
type Traffic = BTreeMap<(String, usize, u64), u64>;

const FLOPS: f64 = 0.4 * 989e12;

fn spec(name: &str, changes: Value, mut keys: Value) -> Model {
    keys["config"] = json(&Architecture::read(&name.into(), Path::new("")).unwrap());
    for (key, value) in changes.as_object().into_iter().flatten() {
        keys["config"][key] = value.clone();
    }
    keys["ranks"] = "host*".into();
    section(&keys).unwrap()
}

fn graph(name: &str, ranks: u64, keys: Value) -> JobGraph {
    iteration(&Plan::new(&spec(name, Value::Null, keys), ranks).unwrap(), FLOPS)
}

fn traffic(graph: &JobGraph, rank: usize) -> Traffic {
    let mut traffic = Traffic::new();
    for (id, uses) in uses(&graph.graphs[graph.graph_of[rank] as usize]) {
        let operation = &graph.operations[id as usize];
        if let OperationKind::Collective { over, size, .. } | OperationKind::Send { over, size } =
            operation.kind
        {
            let ranks = graph.partitions[over as usize].groups[0].len();
            *traffic.entry((operation.label.clone(), ranks, size)).or_default() += uses.count;
        }
    }
    traffic
}

fn rows<const N: usize>(rows: [(&str, usize, u64, u64); N]) -> Traffic {
    rows.map(|(label, ranks, size, count)| ((label.into(), ranks, size), count)).into()
}

fn only(mut traffic: Traffic, word: &str) -> Traffic {
    traffic.retain(|(label, ..), _| label.contains(word));
    traffic
}

fn bytes(traffic: &Traffic, word: &str) -> u64 {
    only(traffic.clone(), word).iter().map(|((.., size), count)| size * count).sum()
}

/// The sum of `weigh` over `nodes`, each loop counted `turns(its turns)` times.
fn sum(nodes: &[Node], turns: fn(u32) -> f64, weigh: fn(&Node) -> f64) -> f64 {
    let each = |node: &Node| match node {
        Node::Repeat(own, body) => turns(*own) * sum(body, turns, weigh),
        node => weigh(node),
    };
    nodes.iter().map(each).sum()
}

fn compute_seconds(graph: &JobGraph) -> f64 {
    let weigh =
        |node: &Node| if let Node::Compute(_, time) = node { time.as_us() / 1e6 } else { 0.0 };
    let stages = graph.graphs.iter().map(|nodes| sum(nodes, f64::from, weigh));
    stages.sum::<f64>() / graph.graphs.len() as f64
}

#[test]
fn fsdp_has_the_collectives_of_a_recorded_llama_70b() {
    let traffic = traffic(&graph("llama-70b", 8, json!({ "sharding": "full" })), 0);
    let expected = rows([
        ("all_gather over data", 8, 1_711_308_800, 159),
        ("all_gather over data", 8, 2 * 2_101_354_496, 1),
        ("reduce_scatter over data", 8, 3_422_617_600, 80),
        ("reduce_scatter over data", 8, 4 * 2_101_354_496, 1),
    ]);
    assert_eq!(traffic, expected);
    // The recording covers two passes.
    assert_eq!(2 * bytes(&traffic, "all_gather"), 552_601_616_384);
    assert_eq!(2 * bytes(&traffic, "reduce_scatter"), 564_429_651_968);
}

#[test]
fn tensor_parallelism_has_the_collectives_of_aicbs_gpt_13b() {
    let with = |key: &str| {
        traffic(&graph("gpt-13b", 8, json!({ "parallel": { "tensor": 8 }, key: true })), 0)
    };
    let expected = rows([
        ("all_gather over tensor", 8, 20_971_520, 240),
        ("reduce_scatter over tensor", 8, 20_971_520, 160),
    ]);
    assert_eq!(with("sequence_parallel"), expected);
    assert_eq!(with("overlap"), rows([("all_reduce over tensor", 8, 20_971_520, 4 * 40)]));
    assert_eq!(with("recompute"), rows([("all_reduce over tensor", 8, 20_971_520, 6 * 40)]));
}

#[test]
fn experts_exchange_tokens_and_reduce_their_gradients_apart() {
    let keys = json!({ "parallel": { "tensor": 2 }, "sharding": "optimizer" });
    let traffic = traffic(&graph("mixtral", 32, keys), 0);
    let dispatch = rows([("all_to_all over expert", 8, 33_554_432, 4 * 32)]);
    assert_eq!(only(traffic.clone(), "all_to_all"), dispatch);
    let experts = 45_097_156_608 / 8 / 2;
    let expected = rows([
        ("all_gather over expert_data", 2, 2 * experts, 1),
        ("reduce_scatter over expert_data", 2, 4 * experts, 1),
    ]);
    assert_eq!(only(traffic.clone(), "expert_data"), expected);
    let norms = 65 * 4096;
    let dense = (46_702_792_704 - 45_097_156_608 - norms) / 2 + norms;
    assert_eq!(bytes(&traffic, "reduce_scatter over data"), 4 * dense);
}

fn zero_1() -> Value {
    json!({
        "parallel": { "tensor": 8, "pipeline": 4, "data": 4 }, "microbatches": 16, "sequence": 8192,
        "sharding": "optimizer", "sequence_parallel": true,
    })
}

#[test]
fn a_middle_stage_of_llama_70b_with_a_sharded_optimizer() {
    let graph = graph("llama-70b", 128, zero_1());
    let expected = rows([
        ("all_gather over tensor", 8, 134_217_728, 1920),
        ("reduce_scatter over tensor", 8, 134_217_728, 1280),
        ("send activations", 2, 16_777_216, 16),
        ("send gradients", 2, 16_777_216, 16),
        ("reduce_scatter over data", 4, 4 * 2_139_422_720, 1),
        ("all_gather over data", 4, 2 * 2_139_422_720, 1),
    ]);
    assert_eq!(traffic(&graph, 32), expected);
    let model = spec("llama-70b", Value::Null, json!({})).config;
    assert_eq!(model.flops_per_token(8192), 449_222_541_312.0);
    let seconds = 449_222_541_312.0 * (4.0 * 16.0 * 8192.0) / (128.0 * FLOPS);
    assert!(
        (compute_seconds(&graph) / seconds - 1.0).abs() < 1e-6 && (seconds - 4.65).abs() < 0.005
    );
}

#[test]
fn only_the_first_stage_of_an_overlapped_optimizer_has_buckets() {
    let mut keys = zero_1();
    keys["overlap"] = true.into();
    let graph = graph("llama-70b", 128, keys);
    let reduced = |rank| only(traffic(&graph, rank), "reduce_scatter over data");
    assert_eq!(reduced(32), rows([("reduce_scatter over data", 4, 4 * 2_139_422_720, 1)]));
    let parameters = 2_139_422_720 + 128_256 * 8192 / 8;
    assert_eq!(bytes(&reduced(0), ""), 4 * parameters);
    assert_eq!(bytes(&traffic(&graph, 0), "all_gather over data"), 2 * parameters);
    // A bucket closes past 40 million parameters: at two MLP matrices, or at one and attention.
    assert_eq!(reduced(0).values().sum::<u64>(), 2 * 20 + 1);
}

#[test]
fn ddp_closes_a_bucket_past_25_mib_and_splits_no_tensor() {
    let traffic = traffic(&graph("llama-8b", 2, json!({ "microbatches": 3 })), 0);
    let [norm, key, query, mlp, words] =
        [1, 1024, 4096, 14_336, 128_256].map(|rows| 4 * 4096 * rows);
    let expected = [
        (words, 2),
        (3 * norm + mlp, 1),
        (2 * norm + mlp, 31),
        (mlp, 2 * 32),
        (query, 2 * 32),
        (2 * key, 32),
    ];
    assert_eq!(
        traffic,
        rows(expected.map(|(size, count)| ("all_reduce over data", 2, size, count)))
    );
}

#[test]
fn a_context_group_passes_keys_and_values_round_and_shares_gradients() {
    let keys =
        json!({ "parallel": { "tensor": 2, "context": 4 }, "sequence": 32_768, "overlap": false });
    let traffic = traffic(&graph("llama-8b", 16, keys), 0);
    let size = 2 * 8192 * (8 / 2) * 128 * 2;
    let expected = rows([
        ("send keys and values", 2, size, 3 * 32),
        ("send keys, values and their gradients", 2, 2 * size, 3 * 32),
    ]);
    assert_eq!(only(traffic.clone(), "send"), expected);
    assert!(only(traffic, "over data").keys().map(|row| row.1).eq([8]));
}

#[test]
fn groups_follow_megatrons_order_of_ranks() {
    let keys = json!({ "parallel": { "tensor": 2, "context": 2, "pipeline": 3, "expert": 2 } });
    let spec = spec("mixtral", Value::Null, keys);
    let plan = Plan::new(&spec, 24).unwrap();
    let of_rank_3 = |over| plan.groups(over).into_iter().find(|group| group.contains(&3)).unwrap();
    assert_eq!(of_rank_3(Over::Tensor), [2, 3]);
    assert_eq!(of_rank_3(Over::Context), [1, 3]);
    assert_eq!(of_rank_3(Over::Data), [1, 3, 5, 7]);
    assert_eq!(of_rank_3(Over::Expert), [1, 3]);
    assert_eq!(of_rank_3(Over::ExpertData), [3, 7]);
    assert_eq!(of_rank_3(Over::Embedding), [3, 19]);
}

#[test]
fn deepseeks_layers_spread_over_16_stages_and_its_first_three_have_no_experts() {
    let keys = json!({ "parallel": { "pipeline": 16, "expert": 64 }, "microbatches": 1 });
    let graph = graph("deepseek-v3", 2048, keys);
    let sparse_layers = |stage: usize| {
        bytes(&traffic(&graph, 128 * stage), "all_to_all") / (4 * 8 * 4096 * 7168 * 2)
    };
    assert!((0..16).map(sparse_layers).eq([1, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 3, 3, 3]));
}

#[test]
fn a_tied_embedding_is_reduced_between_the_first_stage_and_the_last() {
    let graph = graph("gpt-175b", 24, json!({ "parallel": { "tensor": 8, "pipeline": 3 } }));
    let tied = [0, 8, 16].map(|rank| bytes(&traffic(&graph, rank), "all_reduce over pipeline"));
    assert_eq!(tied, [1, 0, 1].map(|has| has * 4 * 50_257 * 12_288 / 8));
}

#[test]
fn a_graph_does_not_grow_with_layers_or_microbatches() {
    let plans = [("none", 1), ("none", 2), ("optimizer", 3), ("full", 2)];
    for (name, (sharding, interleave)) in
        ["llama-70b", "qwen3-30b"].into_iter().flat_map(|name| plans.map(|plan| (name, plan)))
    {
        let size = |scale: u64| {
            let keys = json!({
                "parallel": { "tensor": 4, "context": 2, "pipeline": 4 }, "microbatches": 64 * scale,
                "sharding": sharding, "interleave": interleave, "overlap": true,
            });
            let changes = json!({ "num_hidden_layers": 720 * scale, "decoder_sparse_step": 3 });
            let graph = iteration(&Plan::new(&spec(name, changes, keys), 128).unwrap(), FLOPS);
            (graph.operations.len(), sum(&graph.graphs.concat(), |_| 1.0, |_| 1.0))
        };
        assert_eq!(size(1), size(11), "{name}, {sharding}");
    }
}

#[test]
fn random_plans_never_deadlock_and_reduce_each_gradient_once() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..120 {
        let [context, data] = [(); 2].map(|()| random.random_range(1..=2u64));
        let pipeline = random.random_range(1..=4u64);
        let interleave = if pipeline == 1 { 1 } else { random.random_range(1..=3) };
        let microbatches = if interleave == 1 {
            random.random_range(1..=7)
        } else {
            pipeline * random.random_range(1..=3)
        };
        let sharding = *["none", "optimizer", "full"].choose(&mut random).unwrap();
        let keys = json!({
            "parallel": { "context": context, "pipeline": pipeline, "expert": 1 },
            "interleave": interleave, "microbatches": microbatches, "sharding": sharding,
            "overlap": random.random_bool(0.7), "recompute": random.random_bool(0.2),
        });
        let name = *["llama-8b", "deepseek-v3", "gpt-13b"].choose(&mut random).unwrap();
        let layers =
            json!({ "num_hidden_layers": pipeline * interleave + random.random_range(0..3) });
        let mut spec = spec(name, layers, keys.clone());
        let ranks = context * data * pipeline;
        let graph = iteration(&Plan::new(&spec, ranks).unwrap(), FLOPS);
        let stages = (0..pipeline).map(|stage| traffic(&graph, (stage * context * data) as usize));
        let stages = Vec::from_iter(stages);
        let total = |word| stages.iter().map(|traffic| bytes(traffic, word)).sum::<u64>();
        let copy = if name == "gpt-13b" && pipeline > 1 { 50_257 * 5120 } else { 0 };
        let times =
            if sharding == "full" { microbatches } else { 1 } * u64::from(context * data > 1);
        let reduced = total("all_reduce over data") + total("reduce_scatter over data");
        assert_eq!(reduced, 4 * times * (spec.config.parameters() + copy), "{name} {keys}");
        let activations = 2 * spec.config.hidden_size.0 * Plan::new(&spec, ranks).unwrap().tokens();
        assert_eq!(
            total("send activations"),
            activations * microbatches * (pipeline * interleave - 1)
        );

        spec.parallel.tensor.0 = random.random_range(1..=2);
        spec.parallel.expert.0 = None;
        let mut graph =
            iteration(&Plan::new(&spec, ranks * spec.parallel.tensor.0).unwrap(), FLOPS);
        if random.random_bool(0.3) {
            graph.representatives.clear();
        }
        job::check(&graph).unwrap_or_else(|error| panic!("{name} {keys}: {error}"));
    }
}
