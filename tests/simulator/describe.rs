//! `describe`, `init --model` and inference.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_near, at, number};

/// Four servers of four GPUs. Servers 0 and 1 share their leaves, as do 2 and 3.
fn rails(workloads: Value) -> Sandbox {
    let topology = json!({ "rails": 4, "leaves": 8, "hosts_per_leaf": 2, "spines": 2 });
    let sandbox = Sandbox::new();
    sandbox.write("s.json", json!({ "topology": topology, "workloads": workloads }).to_string());
    sandbox
}

fn described(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.rocelab(&format!("describe s.json --json {flags}")).expect(0, &[]).json()
}

/// Each row's fixed keys, as a line.
fn rows(list: &Value) -> Vec<String> {
    let line = |row: &Value| {
        let keys = ["kind", "over", "ranks", "size_bytes", "count"];
        keys.map(|key| row[key].to_string().replace('"', "")).join(" ")
    };
    let mut lines = Vec::from_iter(list.as_array().unwrap().iter().map(line));
    lines.sort();
    lines
}

fn pipeline_job() -> Sandbox {
    let layer = json!([
        { "kind": "compute", "time": "10us" },
        { "kind": "all_reduce", "over": "tensor", "size": 65536 },
    ]);
    rails(json!([{
        "name": "job", "kind": "training", "ranks": "host*", "iterations": 2,
        "parallel": { "tensor": 4, "pipeline": 2 },
        "microbatches": 3, "layers": 5, "activations": 8192, "forward": layer, "backward": layer,
        "steps": [
            { "kind": "all_gather", "size": 32768 },
            { "kind": "all_to_all", "over": "expert", "size": 4096 },
        ],
    }]))
}

#[test]
fn a_rank_has_its_collectives_merged_and_no_receives_or_groups_of_one() {
    let sandbox = pipeline_job();
    let description = described(&sandbox, "");
    let job = &description["workloads"]["job"];
    assert_eq!(description["format"], 1);
    assert_eq!(
        rows(&job["collectives"]),
        ["all_gather data 2 32768 1", "all_reduce tensor 4 65536 30", "send pipeline 2 8192 3"]
    );
    for row in job["collectives"].as_array().unwrap() {
        let place = match row["over"].as_str().unwrap() {
            "tensor" => "inside_servers",
            "data" => "under_a_leaf",
            _ => "across_spines",
        };
        assert_eq!(row["shares"][place], 1.0, "{row}");
    }
    // In each iteration, 16 ranks make 3 sends of 2 packets over 4 links, and one of 4 over 2.
    assert_eq!(at(&description, "/cost/packet_hops"), f64::from(2 * 16 * (3 * 2 * 4 + 4 * 2)));
    let result = sandbox.rocelab("run s.json --json").json();
    assert_eq!(job["ideal_us"], result["workloads"]["job"]["ideal_us"]);

    let last = described(&sandbox, "--rank 15 --set job.microbatches=7");
    assert_eq!(last["workloads"]["job"]["gpu"], "host3:3");
    assert!(
        rows(&last["workloads"]["job"]["collectives"]).contains(&"send pipeline 2 8192 7".into())
    );
    sandbox.rocelab("describe s.json --rank 16").expect(2, &["no job has a rank 16", "0 to 15"]);
    sandbox.rocelab("describe s.json").expect(
        0,
        &[
            "16 GPUs in 4 servers, 16 NICs of 100 Gb/s, 8 leaves, 2 spines",
            "send over pipeline",
            "A run takes",
        ],
    );
}

#[test]
fn bytes_go_where_a_run_sends_them() {
    let all_reduce = |algorithm| json!({ "kind": "all_reduce", "algorithm": algorithm });
    let cases = [
        all_reduce("ring"),
        all_reduce("tree"),
        all_reduce("hierarchical"),
        json!({ "kind": "all_reduce", "algorithm": "halving_doubling", "ranks": "host[0-2]" }),
        json!({ "kind": "all_gather", "placement": "cross_leaf" }),
        json!({ "kind": "reduce_scatter", "pxn": false }),
        json!({ "kind": "reduce_scatter", "placement": "random", "library": "nccl" }),
        json!({ "kind": "broadcast" }),
        json!({ "kind": "sendrecv" }),
        json!({ "kind": "all_to_all" }),
        json!({ "kind": "all_to_all", "pxn": false }),
        json!({ "kind": "all_to_all", "library": "nccl" }),
        json!({ "kind": "permutation", "hosts": "host*", "size": "64KiB" }),
    ];
    for case in cases {
        let mut workload = match case.get("hosts") {
            None => json!({ "ranks": "host*", "size": "256KiB" }),
            Some(_) => json!({}),
        };
        workload.as_object_mut().unwrap().extend(case.as_object().unwrap().clone());
        workload["name"] = "w".into();
        let sandbox = rails(json!([workload]));
        let bytes = &described(&sandbox, "")["workloads"]["w"]["bytes"];
        let result = &sandbox.rocelab("run s.json --json --out out").json()["workloads"]["w"];
        let local = at(result, "/local_bytes");
        let across = at(bytes, "/across_spines");
        assert_eq!(at(bytes, "/inside_servers"), local, "{case}");
        assert_eq!(
            at(bytes, "/under_a_leaf") + across,
            at(result, "/payload_bytes") - local,
            "{case}"
        );
        let flows = sandbox.table("out/flows.csv");
        let crossing = flows.iter().filter(|flow| flow["path"].contains("spine"));
        assert_eq!(across, crossing.map(|flow| number(flow, "size_bytes")).sum::<f64>(), "{case}");
    }
}

#[test]
fn a_job_over_the_limits_is_described_and_said_to_be() {
    let sandbox = rails(json!([
        { "kind": "all_gather", "ranks": "host[0-1]:0", "size": "8GiB", "iterations": 100_000 }
    ]));
    // Two ranks send 4 GiB each, in packets of 4 KiB that cross two links.
    let hops = at(&described(&sandbox, ""), "/cost/packet_hops");
    assert_near(hops, 2.0 * 1_048_576.0 * 1e5 * 2.0, 1e-9);
    sandbox.rocelab("describe s.json").expect(0, &["2.10 times the limit", "has no `stop`"]);
    sandbox.rocelab("run s.json").expect(2, &["over the limit"]);
}

fn small_model() -> Value {
    json!({
        "hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2,
        "intermediate_size": 128, "vocab_size": 256,
    })
}

#[test]
fn a_model_has_the_ideal_time_and_about_the_packet_hops_of_its_run() {
    let mut config = small_model();
    config["num_local_experts"] = 8.into();
    config["num_experts_per_tok"] = 2.into();
    let sandbox = rails(json!([{
        "name": "job", "kind": "model", "config": config, "ranks": "host[0-2]", "sequence": 256,
        "parallel": { "expert": 4, "tensor": 1 }, "sharding": "optimizer", "iterations": 2,
        "checkpoint": { "every": 2, "to": "host3" },
    }]));
    for flags in [
        "",
        "--set job.parallel.tensor=2 --set job.parallel.expert=2 --set job.parallel.pipeline=3",
    ] {
        let description = described(&sandbox, flags);
        let job = &description["workloads"]["job"];
        assert_eq!(job["checkpoints"][0]["period"], 2);
        assert!(rows(&job["collectives"]).iter().all(|row| !row.starts_with("write")));
        let result = sandbox.rocelab(&format!("run s.json --json --out out {flags}")).json();
        assert_eq!(job["ideal_us"], result["workloads"]["job"]["ideal_us"]);
        let ports = sandbox.table("out/ports.csv");
        let hops = ports.iter().map(|port| number(port, "tx_data_packets")).sum();
        assert_near(at(&description, "/cost/packet_hops"), hops, 0.1);
    }
}

fn initialised(flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let said =
        sandbox.rocelab(&format!("init s.json {flags}")).expect(0, &["rocelab describe s.json"]);
    (sandbox, said.err)
}

/// The first workload of a scenario, with its defaults.
fn job_of(sandbox: &Sandbox, file: &str) -> Value {
    let scenario = rocelab::Scenario::load(sandbox.path(file)).unwrap();
    serde_json::from_str::<Value>(&scenario.to_json()).unwrap()["workloads"][0].take()
}

#[test]
fn init_writes_a_plan_that_divides_and_fits_on_a_fabric_without_findings() {
    for (model, parameters, experts, gpus) in [
        ("llama-8b", 8.0e9, 1.0, 16),
        ("llama-70b", 70.5e9, 1.0, 56),
        ("mixtral", 46.7e9, 8.0, 48),
        ("qwen3-30b-a3b", 30.5e9, 128.0, 32),
    ] {
        let (sandbox, said) = initialised(&format!("--model {model} --gpus {gpus}"));
        assert!(said.contains("packet-hops") && !said.contains("does not fit"), "{said}");
        let job = job_of(&sandbox, "s.json");
        let [tensor, pipeline, data, expert] = ["tensor", "pipeline", "data", "expert"]
            .map(|key| job["parallel"][key].as_f64().unwrap_or(1.0));
        assert_eq!(tensor * pipeline * data, f64::from(gpus), "{job}");
        assert_eq!([8.0 % tensor, experts % expert, data % expert], [0.0; 3], "{job}");
        // Weights and gradients, and a share of Adam's state.
        let bytes = parameters * (6.0 / (tensor * pipeline * expert) + 12.0 / f64::from(gpus));
        assert!(bytes < 80e9, "{job}");
        sandbox.rocelab("check s.json").expect(0, &["No findings"]);
    }
}

#[test]
fn init_makes_a_fabric_of_any_size_that_is_not_oversubscribed() {
    for gpus in [8, 264, 2048] {
        let (sandbox, _) = initialised(&format!("--model llama-8b --gpus {gpus}"));
        let description = described(&sandbox, "");
        assert_eq!(description["workloads"]["job"]["ranks"], gpus);
        assert!(at(&description, "/fabric/oversubscription") <= 1.0);
        assert_eq!(description["over_limits"], json!([]));
    }
}

#[test]
fn init_takes_given_degrees_and_says_what_cannot_be() {
    let (sandbox, _) = initialised("--model llama-70b --gpus 128 --tp 8 --pp 4 --sequence 8192");
    let job = job_of(&sandbox, "s.json");
    assert_eq!([at(&job, "/parallel/data"), at(&job, "/microbatches")], [4.0, 16.0]);
    // 70.6 billion parameters of 18 bytes are 79 GB for each of 16 GPUs, before activations.
    let (_, said) = initialised("--model llama-70b --gpus 8");
    assert!(said.contains("does not fit") && said.contains("32"), "{said}");
    for (flags, cause) in [
        ("--model llama-70b --gpus 20", "whole servers of 8"),
        ("--model llama-70b --gpus 64 --pp 3", "whole groups of 3"),
        ("--model llama-70b --gpus 48 --tp 3", "heads"),
        ("--model mixtral --gpus 48 --ep 3", "8 experts"),
        ("--model llama-70b --gpus 64 --gpu 500TFLOPS", "--gpu-memory"),
        ("--model lama --gpus 8", "Llama-3.1-70B"),
        ("--model llama-70b", "--gpus"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.rocelab(&format!("init {flags}")).expect(2, &[cause]);
        assert!(!sandbox.path("scenario.json").exists());
    }
}

#[test]
fn init_names_a_config_file_so_that_the_scenario_finds_it() {
    let sandbox = Sandbox::new();
    let mut config = small_model();
    config["model_type"] = "llama".into();
    sandbox.write("tiny.json", config.to_string());
    sandbox.rocelab("init --model tiny.json --gpus 16 jobs/").expect(0, &["tiny"]);
    assert_eq!(job_of(&sandbox, "jobs/scenario.json")["config"]["hidden_size"], 64);
    sandbox.rocelab("init --model tiny.json --gpus 16 --sequence 64").expect(0, &[]);
    assert!(sandbox.read("scenario.json").contains(r#""config": "tiny.json""#));
    sandbox.rocelab("run scenario.json").expect(0, &["Complete"]);
}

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
