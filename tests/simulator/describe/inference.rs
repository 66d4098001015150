//! The `inference` workload.

use serde_json::{Value, json};

use super::{described, rails, small_model};
use crate::support::{Sandbox, assert_near, at};

fn service(config: Value) -> Sandbox {
    rails(json!([{
        "name": "kv", "kind": "inference", "config": config, "tensor": 4, "prompt": 512,
        "prefill": "host[0-1]", "decode": "host[2-3]", "requests_per_second": 2000, "duration": "20ms",
    }]))
}

#[test]
fn each_rank_reads_its_heads_of_a_cache_or_all_of_a_latent_one() {
    for (model, tensor, cache, rank) in [
        ("llama-70b", 8, 2_684_354_560u64, 335_544_320u64),
        // Four KV heads, so two ranks hold each.
        ("qwen3-30b-a3b", 8, 8192 * 98_304, 8192 * 98_304 / 4),
        ("qwen3-30b-a3b", 2, 8192 * 98_304, 8192 * 98_304 / 2),
        ("deepseek-v3", 8, 8192 * 70_272, 8192 * 70_272),
    ] {
        let flags = format!("--set kv.prompt=8192 --set kv.tensor={tensor}");
        let kv = &described(&service(model.into()), &flags)["workloads"]["kv"];
        assert_eq!([&kv["cache_bytes"], &kv["rank_bytes"]], [cache, rank], "{model}");
        let request = (tensor * rank) as f64;
        assert_eq!(at(kv, "/bytes/across_spines"), at(kv, "/requests") * request);
        assert_near(at(kv, "/decode_load"), 2000.0 * request * 8.0 / (8.0 * 100e9), 1e-9);
    }
}

#[test]
fn requests_arrive_at_their_rate_and_have_their_times() {
    let sandbox = service(small_model());
    let requests = at(&described(&sandbox, ""), "/workloads/kv/requests");
    let kv = &sandbox.rocelab("run s.json --json").expect(0, &[]).json()["workloads"]["kv"];
    // 512 tokens in 4 layers have a key and a value of one head of 8 elements, at 2 bytes each.
    let rank_bytes = f64::from(512 * 4 * 2 * 8 * 2);
    assert_eq!([at(kv, "/incasts"), at(kv, "/flows")], [requests, 4.0 * requests]);
    assert_eq!(at(kv, "/payload_bytes"), 4.0 * requests * rank_bytes);
    let on_one_link = rank_bytes * 8.0 / 100e3;
    assert!((on_one_link..4.0 * on_one_link).contains(&at(kv, "/incast_us/p50")), "{kv}");

    // 4,000 requests have a deviation of 1.6%, and their mean of 200 tokens one of 0.5%.
    let flags = "--set kv.duration=2s --set kv.prompt=[[100,0],[300,1]] --set kv.element_bytes=1";
    let kv = &described(&sandbox, flags)["workloads"]["kv"];
    assert_near(at(kv, "/requests"), 4000.0, 0.05);
    assert_eq!(kv["rank_bytes"], 200 * 4 * 2 * 8);
    assert_near(
        at(kv, "/bytes/across_spines") / at(kv, "/requests"),
        4.0 * at(kv, "/rank_bytes"),
        0.02,
    );
}

#[test]
fn a_service_whose_keys_disagree_is_refused() {
    let sandbox = service(small_model());
    for (change, cause) in [
        ("decode=host[1-2]", "host1:0 is in `prefill` too"),
        ("tensor=3", "whole groups of 3"),
        ("config.num_attention_heads=2", "cannot share 2 heads"),
        ("prompt=0", "prompt"),
        ("prompt=[[100,0.5]]", "cumulative"),
        ("requests_per_second=0", "no request arrives"),
    ] {
        sandbox.rocelab(&format!("run s.json --set kv.{change}")).expect(2, &[cause]);
    }
}
