//! Random workloads, and the bytes that each must deliver.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::generator::Generator;

/// The file that each `trace` names: three overlapped AllReduces of 9,000 bytes between two ranks.
pub const TRACE: (&str, &str) = (
    "trace.json",
    r#"{
    "version": 1, "ranks": 2, "partitions": { "data": [[0, 1]] },
    "operations": { "sum": { "kind": "all_reduce", "over": "data", "size": 9000 } },
    "graphs": [{ "ranks": "0-1", "nodes": [
        { "repeat": { "turns": 3, "nodes": [{ "start": { "operation": "sum" } }, { "compute": "2us" }] } },
        "wait_all"
    ] }]
}"#,
);
/// The parameters of each `model`: the embedding, the head with its norm, and two layers.
const PARAMETERS: u64 = 10 * 8 + 11 * 8 + 2 * (4 * 8 * 8 + 3 * 8 * 16 + 2 * 8);

impl Generator {
    pub fn workload(&mut self, index: u64, gpus: &[String], dscp: u8) -> Value {
        let mut ranks = gpus.to_vec();
        if self.one_in(2) {
            ranks.shuffle(&mut self.0);
        }
        ranks.truncate(self.range(2, gpus.len().min(9) as u64) as usize);
        let mut workload = match self.range(0, 10) {
            0..4 => self.collective(&ranks),
            4 => self.training(&ranks),
            5 => self.real_job(&ranks),
            _ => self.streams(&ranks),
        };
        if workload["ranks"].is_array() {
            workload["channels"] = self.pick(&["auto", "auto", "3"]).into();
            workload["queue_pairs"] = self.pick(&[1, 1, 3]).into();
            workload["chunk"] = self.pick(&["auto", "3000", "20000"]).into();
            (workload["clear_to_send"], workload["pxn"]) =
                (self.one_in(3).into(), self.one_in(2).into());
            workload["library"] = self.pick(&["plain", "plain", "nccl"]).into();
            workload["step_time"] = self.pick(&["0s", "1us"]).into();
            workload["iterations"] = self.pick(&[1, 1, 3]).into();
            workload["placement"] = self.pick(&["ordered", "cross_leaf", "random"]).into();
        }
        workload["name"] = format!("w{index}").into();
        workload["dscp"] = dscp.into();
        workload["tenant"] = json!(self.one_in(5).then_some("t"));
        workload["start"] = self.pick(&["0s", "0s", "7us", "3ms"]).into();
        workload["jitter"] = self.pick(&["0s", "0s", "5us"]).into();
        workload
    }

    fn size(&mut self) -> u64 {
        let most = self.pick(&[10, 20_000, 200_000, 500_000]);
        self.range(1, most)
    }

    fn collective(&mut self, ranks: &[String]) -> Value {
        let kind = self.pick(&[
            "all_reduce",
            "all_reduce",
            "all_reduce",
            "all_gather",
            "reduce_scatter",
            "broadcast",
            "all_to_all",
            "sendrecv",
        ]);
        let mut workload = json!({ "kind": kind, "ranks": ranks, "size": self.size() });
        // Two ranks are always equal groups.
        match (kind, self.pick(&["ring", "tree", "halving_doubling", "hierarchical", "in_network"]))
        {
            ("all_reduce", "hierarchical") => {
                (workload["algorithm"], workload["ranks"]) =
                    ("hierarchical".into(), ranks[..2].into())
            }
            ("all_reduce", algorithm) => workload["algorithm"] = algorithm.into(),
            ("all_to_all", _) => workload["skew"] = self.pick(&[0.0, 1.3]).into(),
            _ => {}
        }
        if self.one_in(4) {
            (workload["min_size"], workload["size_factor"]) = (1.into(), 100.into());
        }
        workload
    }

    fn training(&mut self, ranks: &[String]) -> Value {
        let ranks = &ranks[..ranks.len() & !1];
        let pipeline = self.pick(&[1, 2, ranks.len() / 2]);
        let tensor = if (ranks.len() / pipeline).is_multiple_of(2) { self.range(1, 2) } else { 1 };
        let compute = json!({ "kind": "compute", "time": "4us" });
        let mut call = |over| json!({ "kind": "all_reduce", "over": over, "size": self.size() / 8 + 1, "overlap": self.one_in(2) });
        let forward = [call("tensor"), compute.clone()];
        let backward = [compute, call("data")];
        let steps = [json!({ "kind": "wait" }), call("all")];
        json!({
            "kind": "training", "ranks": ranks, "parallel": { "tensor": tensor, "pipeline": pipeline },
            "forward": forward, "backward": backward, "steps": steps,
            "microbatches": self.range(1, 3), "layers": self.range(1, 2), "activations": self.size() / 8 + 1,
            "compute_jitter": "50%", "stragglers": [{ "on": ranks[0], "slowdown": 3 }],
        })
    }

    fn real_job(&mut self, ranks: &[String]) -> Value {
        let config = json!({
            "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16, "vocab_size": 10,
        });
        match self.range(0, 2) {
            0 => json!({ "kind": "trace", "file": TRACE.0, "ranks": ranks[..2] }),
            1 => json!({
                "kind": "model", "config": config, "ranks": ranks, "sequence": 64, "gpu": "1 TFLOPS",
                "bucket": self.pick(&["auto", "2KB"]),
            }),
            _ => json!({
                "kind": "inference", "config": config, "prefill": ranks[1..], "decode": ranks[0],
                "prompt": self.range(1, 500), "requests_per_second": 500_000, "duration": "40us",
            }),
        }
    }

    fn streams(&mut self, ranks: &[String]) -> Value {
        let (size, messages) = match self.range(0, 3) {
            0 => (self.range(1, 300), self.range(1, 600)),
            1 => (self.range(1, 20_000), self.range(1, 12)),
            _ => (self.range(1, 500_000), 1),
        };
        let depth = self.pick(&[1, 3, 128, 128]);
        let bursts = self.pick(&[1, 1, 3]);
        let first = &ranks[0];
        let rest = &ranks[1..];
        let mut workload = match self.range(0, 8) {
            0 => {
                json!({ "kind": "permutation", "hosts": ranks, "size": size, "messages": messages, "depth": depth })
            }
            1 => {
                let answer = json!({ "from": rest[0], "to": first, "size": 5000, "waits_for": "t", "wait_count": rest.len() });
                let flow = json!({ "from": first, "to": rest, "size": size, "messages": messages, "rate": self.pick(&[None, Some("7G")]), "signals": "t" });
                json!({ "kind": "flows", "flows": [flow, answer], "signal_latency": self.pick(&["10ns", "1us", "9us"]) })
            }
            2 => {
                json!({ "kind": "many_to_many", "senders": ranks, "receivers": ranks, "fan_in": self.range(1, 2).min(rest.len() as u64), "size": size, "bursts": bursts, "period": "9us" })
            }
            3 => {
                json!({ "kind": "poisson", "hosts": ranks, "sizes": [[1, 0], [5000, 1]], "load": 0.8, "duration": "20us" })
            }
            4 => {
                json!({ "kind": "elephants_and_mice", "hosts": ranks, "elephant": 100_000, "mouse": 500, "load": 0.8, "duration": "30us" })
            }
            5 => {
                json!({ "kind": "on_off", "senders": rest, "receivers": first, "size": 30_000, "load": 0.3, "duration": "40us", "synchronised": self.one_in(2) })
            }
            6 => {
                json!({ "kind": "probe", "senders": rest, "receivers": first, "period": "7us", "duration": "70us" })
            }
            _ => {
                json!({ "kind": "incast", "senders": rest, "receiver": first, "size": size, "messages": messages, "bursts": bursts, "period": "20us" })
            }
        };
        workload["operation"] = self.pick(&["write", "write", "send", "read"]).into();
        workload
    }
}

/// The bytes that a workload must deliver, worked out from its text. `None` where the seed or a
/// link's rate decides them.
pub fn planned_bytes(workload: &Value) -> Option<u64> {
    let count = |list: &Value| list.as_array().unwrap().len() as u64;
    let number = |key: &str| workload[key].as_u64().unwrap_or(1);
    let size = number("size");
    let passes = if workload["kind"] == "all_reduce" { 2 } else { 1 };
    let once = match workload["kind"].as_str().unwrap() {
        "permutation" => count(&workload["hosts"]) * size,
        "incast" => count(&workload["senders"]) * size,
        "many_to_many" => count(&workload["receivers"]) * number("fan_in") * size,
        "probe" => count(&workload["senders"]) * 10 * 64,
        "flows" | "tcp" => {
            let flow = &workload["flows"][0];
            count(&flow["to"]) * flow["size"].as_u64()? * flow["messages"].as_u64()? + 5000
        }
        "poisson" | "elephants_and_mice" | "on_off" | "inference" => return None,
        "trace" => 3 * 2 * 9000,
        "model" => 2 * (count(&workload["ranks"]) - 1) * 4 * PARAMETERS,
        "training" => {
            let [tensor, pipeline] =
                ["tensor", "pipeline"].map(|key| workload["parallel"][key].as_u64().unwrap());
            let ranks = count(&workload["ranks"]);
            let all_reduce = |step: &Value, group: u64| {
                ranks / group * 2 * (group - 1) * step["size"].as_u64().unwrap()
            };
            let layer = all_reduce(&workload["forward"][0], tensor)
                + all_reduce(&workload["backward"][1], ranks / tensor / pipeline);
            let between_stages = 2 * (ranks - ranks / pipeline) * number("activations");
            number("microbatches") * (number("layers") * layer + between_stages)
                + all_reduce(&workload["steps"][1], ranks)
        }
        _ => {
            let smaller = [1, 100, 10_000]
                .into_iter()
                .filter(|&less| workload["min_size"] == 1 && less < size);
            let senders = count(&workload["ranks"]) - u64::from(workload["kind"] != "sendrecv");
            let ranks = workload["ranks"].as_array().unwrap().iter();
            let hosts =
                BTreeSet::from_iter(ranks.map(|rank| rank.as_str().unwrap().split(':').next()));
            // In the network, each server gets one result in place of the two passes between servers.
            let saved = match workload["algorithm"] == "in_network" {
                true => (hosts.len() as u64).saturating_sub(2),
                false => 0,
            };
            (passes * senders - saved) * (size + smaller.sum::<u64>())
        }
    };
    Some(once * number("messages") * number("bursts") * number("iterations"))
}
