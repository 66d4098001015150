//! `describe`, `init --model` and inference.

mod inference;
mod init;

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

#[test]
fn a_model_with_experts_has_its_active_and_routed_parameters() {
    let sandbox = rails(json!([{ "kind": "model", "config": "mixtral", "ranks": "host*" }]));
    let job = &described(&sandbox, "")["workloads"]["model"];
    // Each of 32 layers has 8 experts of three matrices, and a token uses 2.
    let routed: u64 = 32 * 8 * 3 * 4096 * 14_336;
    assert_eq!(job["parameters"], 46_702_792_704u64);
    assert_eq!(job["routed_parameters"], routed);
    assert_eq!(job["active_parameters"], 46_702_792_704 - routed / 8 * 6);
}
