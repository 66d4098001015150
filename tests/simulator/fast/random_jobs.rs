//! Random jobs that repeat enough for `fast` to skip, on small fabrics where their flows collide.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// The scenario of a seed. Its collectives carry about `scale` times 100 kB for each rank.
pub fn scenario(seed: u64, scale: u64) -> Value {
    let mut draw = Draw { random: Xoshiro256PlusPlus::seed_from_u64(seed), scale };
    let (topology, ranks) = match draw.pick(&[0, 0, 1]) {
        0 => (
            json!({ "leaves": 3, "hosts_per_leaf": 3, "spines": draw.pick(&[1, 2, 3]) }),
            "host[0-7]",
        ),
        _ => (json!({ "rails": 2, "leaves": 6, "hosts_per_leaf": 2, "spines": 2 }), "host[0-3]"),
    };
    let mut job = match seed % 6 {
        0 => draw.fsdp(),
        1 => draw.experts(),
        2 => draw.pipeline(),
        3 => draw.model(),
        4 => draw.benchmark(),
        _ => draw.long_ring(),
    };
    (job["name"], job["ranks"]) = ("job".into(), ranks.into());
    job["placement"] = draw.pick(&["ordered", "cross_leaf", "random"]).into();
    job["queue_pairs"] = draw.pick(&[1, 1, 2]).into();
    if job["kind"] == "model" && draw.pick(&[true, false]) {
        let to = if ranks == "host[0-7]" { "host8" } else { "host5" };
        job["checkpoint"] = json!({ "to": to, "every": 2 });
    }
    let ecn = [
        json!({}),
        json!({}),
        json!({ "kmin": "20KB", "kmax": "200KB" }),
        json!({ "kmin": "500KB", "kmax": "3MB", "pmax": "20%" }),
        json!({ "enabled": false }),
    ];
    json!({
        "seed": seed,
        "topology": topology,
        "switch": { "queues": { "3": { "ecn": draw.pick(&ecn) } } },
        "workloads": [job],
        "faults": draw.faults(),
    })
}

struct Draw {
    random: Xoshiro256PlusPlus,
    scale: u64,
}

impl Draw {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn size(&mut self) -> u64 {
        self.scale * self.random.random_range(60_000..160_000)
    }

    fn compute(&mut self) -> Value {
        let time = self.scale * self.random.random_range(2..30);
        json!({ "kind": "compute", "time": format!("{time}us") })
    }

    fn training(&mut self, mut keys: Value) -> Value {
        (keys["kind"], keys["compute_jitter"]) = ("training".into(), "2%".into());
        keys["library"] = self.pick(&["plain", "plain", "nccl"]).into();
        keys
    }

    fn fsdp(&mut self) -> Value {
        let size = self.size();
        let call = |kind, size| json!({ "kind": kind, "size": size, "overlap": true });
        let wait = json!({ "kind": "wait" });
        let keys = json!({
            "layers": self.pick(&[16, 40]),
            "microbatches": self.pick(&[2, 3]),
            "forward": [call("all_gather", size), self.compute(), wait],
            "backward": [call("all_gather", size), call("reduce_scatter", 2 * size), self.compute(), wait],
        });
        self.training(keys)
    }

    fn experts(&mut self) -> Value {
        let skew = self.pick(&[0.0, 0.3]);
        let call =
            json!({ "kind": "all_to_all", "over": "expert", "size": self.size(), "skew": skew });
        let keys = json!({
            "parallel": { "expert": 8 },
            "layers": self.pick(&[8, 24]),
            "microbatches": self.pick(&[4, 6]),
            "forward": [self.compute(), call, self.compute(), call],
            "backward": [self.compute()],
        });
        self.training(keys)
    }

    fn pipeline(&mut self) -> Value {
        let keys = json!({
            "parallel": { "tensor": 2, "pipeline": 2 },
            "layers": 4,
            "microbatches": self.pick(&[8, 16]),
            "iterations": self.pick(&[2, 4]),
            "activations": self.size(),
            "forward": [self.compute(), { "kind": "all_reduce", "over": "tensor", "size": self.size() / 2 }],
            "backward": [self.compute()],
            "steps": [{ "kind": "all_reduce", "size": 12 * self.size() }],
        });
        self.training(keys)
    }

    fn model(&mut self) -> Value {
        let config = json!({
            "num_hidden_layers": 12, "hidden_size": 64, "intermediate_size": 128 * self.scale,
            "num_attention_heads": 4, "vocab_size": 256,
        });
        json!({
            "kind": "model",
            "config": config,
            "sequence": 4096,
            "microbatch_size": 8,
            "microbatches": 2,
            "iterations": 4,
            "sharding": self.pick(&["none", "optimizer", "full"]),
        })
    }

    fn benchmark(&mut self) -> Value {
        let mut job = json!({ "size": 2 * self.size(), "iterations": self.pick(&[60, 150]) });
        job["kind"] = self.pick(&["all_reduce", "all_reduce", "all_to_all", "broadcast"]).into();
        job["library"] = self.pick(&["plain", "nccl"]).into();
        if job["kind"] == "all_reduce" {
            job["algorithm"] = self.pick(&["ring", "tree", "halving_doubling"]).into();
        }
        job
    }

    fn long_ring(&mut self) -> Value {
        let kind = self.pick(&["all_reduce", "all_gather", "sendrecv"]);
        json!({ "kind": kind, "size": 200 * self.size(), "library": self.pick(&["plain", "nccl"]) })
    }

    fn faults(&mut self) -> Value {
        let at = self.scale * self.random.random_range(200..1500);
        let [at, until] = [at, 2 * at].map(|time| format!("{time}us"));
        match self.pick(&[0, 0, 0, 1, 2]) {
            1 => json!([{ "kind": "slow_link", "on": "host1", "rate": "40Gbps", "at": at }]),
            2 => {
                json!([{ "kind": "slow_receiver", "on": "host2", "rate": "30Gbps", "at": at, "until": until }])
            }
            _ => json!([]),
        }
    }
}
