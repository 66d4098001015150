//! Random fabrics, settings and faults.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::topology::hash::Random;

/// A seeded source of scenarios.
pub struct Generator(pub Random);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(Random::seed_from_u64(seed))
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }

    pub fn range(&mut self, low: u64, high: u64) -> u64 {
        self.0.random_range(low..=high)
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    pub fn link(&mut self) -> Value {
        let rate = self.pick(&["10G", "25G", "56G", "100G", "100G", "400G"]);
        json!({ "rate": rate, "cable": self.pick(&["0m", "1m", "3m", "3m", "100m", "2km"]) })
    }

    /// A topology and the names of its GPUs. Without `loops` it is a tree or a Clos, on which PFC
    /// cannot deadlock.
    pub fn topology(&mut self, loops: bool) -> (Value, Vec<String>) {
        let (mut topology, hosts) = if self.one_in(2) { self.clos() } else { self.graph(loops) };
        // A cable between two hosts does not connect their other GPUs to the fabric.
        let direct = topology["links"]
            .as_array()
            .is_some_and(|links| links.iter().any(|link| link["to"] == "host1"));
        let gpus = if direct { 1 } else { self.pick(&[1, 1, 2, 3]) };
        topology["server"] = json!({ "gpus": gpus, "rate": self.pick(&["50G", "3600G"]), "latency": self.pick(&["0s", "1us"]) });
        (
            topology,
            (0..hosts * gpus).map(|gpu| format!("host{}:{}", gpu / gpus, gpu % gpus)).collect(),
        )
    }

    fn clos(&mut self) -> (Value, u64) {
        let pods = self.pick(&[1, 1, 2]);
        let rails = self.pick(&[1, 1, 2]);
        let groups = self.range(1, 3);
        let below = self.range(2, 3);
        let spines = self.range(u64::from(pods * rails * groups > 1), 3);
        let shape = json!({
            "pods": pods, "rails": rails, "leaves": groups * rails, "spines": spines, "hosts_per_leaf": below,
            "cores": (pods > 1).then_some(spines * self.range(1, 2)), "links_per_spine": self.range(1, 2),
            "host_link": self.link(), "uplink": self.link(),
        });
        (shape, pods * groups * below)
    }

    fn graph(&mut self, loops: bool) -> (Value, u64) {
        let switches = self.range(1, 6);
        let hosts = self.range(2, 10);
        let mut ends = Vec::new();
        for switch in 1..switches {
            for _ in 0..if loops { self.range(1, 3) } else { 1 } {
                ends.push((format!("s{switch}"), format!("s{}", self.range(0, switch - 1))));
            }
        }
        for host in 0..hosts {
            for _ in 0..self.pick(&[1, 1, 1, 2]) {
                ends.push((format!("host{host}"), format!("s{}", self.range(0, switches - 1))));
            }
        }
        if self.one_in(4) {
            ends.push(("host0".into(), "host1".into()));
        }
        let link = |(from, to): (String, String)| {
            let mut link = self.link();
            (link["from"], link["to"]) = (from.into(), to.into());
            link
        };
        let links: Vec<Value> = ends.into_iter().map(link).collect();
        let host_names = format!("host[0-{}]", hosts - 1);
        let switch_names = format!("s[0-{}]", switches - 1);
        (json!({ "hosts": host_names, "switches": switch_names, "links": links }), hosts)
    }

    /// A scenario that must not drop: its thresholds are tight, but both classes in use have PFC
    /// and automatic headroom.
    pub fn lossless(&mut self, loops: bool) -> Value {
        let (topology, gpus) = self.topology(loops);
        let mut queue = || {
            let xoff = self.pick(&[None, Some("0"), Some("9KB"), Some("60KB")]);
            json!({
                "pfc": { "enabled": true, "alpha": self.pick(&["1/1024", "1/128", "8"]), "xoff": xoff, "xon_offset": self.pick(&[0, 5000]) },
                "ecn": { "enabled": self.one_in(2), "kmin": 3000, "kmax": 40_000, "pmax": 0.3, "mark_at": self.pick(&["enqueue", "dequeue"]) },
                "ingress": { "reserved": self.pick(&[0, 3000]) },
                "egress": { "reserved": self.pick(&[0, 2000]) },
                "strict": self.one_in(4),
                "weight": self.range(1, 5),
            })
        };
        let queues = json!({ "3": queue(), "4": queue() });
        let mut workloads = Vec::new();
        for index in 0..self.range(1, 4) {
            let dscp = self.pick(&[26, 26, 32]);
            workloads.push(self.workload(index, &gpus, dscp));
        }
        let (cell, overhead) = self.pick(&[(1, 0), (80, 0), (208, 0), (254, 64), (256, 0)]);
        let slow = json!({ "on": "host0", "nic": { "receive": { "rate": self.pick(&[None, Some("2G"), Some("20G")]) } } });
        let balancing = self.pick(&["ecmp", "ecmp", "pinned", "flowlet", "adaptive", "spray"]);
        let routing = json!({ "balancing": balancing, "flowlet_gap": "3us", "hash_queue_pair": !self.one_in(4), "vxlan": self.one_in(4) });
        let faults: Vec<Value> = (0..self.range(0, 2)).map(|_| self.lossless_fault()).collect();
        let mut scenario = json!({
            "routing": routing,
            "faults": faults,
            "tenants": [{ "name": "t", "rate": "5G" }],
            "seed": self.range(0, 1 << 40),
            "topology": topology,
            "switch": {
                "latency": self.pick(&["0s", "300ns", "700ns"]),
                "mtu": self.pick(&[4250, 9216]),
                "buffer": { "cell": cell, "cell_overhead": overhead, "slices": self.range(1, 2) },
                "pause": { "response": self.pick(&["auto", "0s"]), "quanta": self.pick(&[2000, 65_535]) },
                "queues": queues,
            },
            "nic": {
                "mtu": self.pick(&[600, 1500, 4200, 4200]),
                "latency": self.pick(&["0s", "1us"]),
                "vlan": self.one_in(4),
                "ack_every": self.pick(&[1, 4, 16]),
                "window": self.pick(&[None, None, Some(1), Some(30_000)]),
                "window_follows_rate": self.one_in(2),
                "message_rate": self.pick(&[None, None, Some(3_000_000)]),
                "qp_message_rate": self.pick(&[None, None, Some(2_000_000)]),
                "queues": { "4": { "pfc": { "enabled": true } } },
                "dcqcn": { "variant": self.pick(&["nvidia", "paper"]), "repace": !self.one_in(4), "cnp_dscp": 26, "signal": self.pick(&["cnp", "cnp", "ack"]), "cut_timing": self.pick(&["immediate", "periodic"]), "cnp_scope": self.pick(&["port", "qp"]), "rate_scope": self.pick(&["qp", "destination"]) },
            },
            "overrides": [slow],
            "telemetry": { "bins": self.pick(&[2, 16, 64]) },
            "workloads": workloads,
        });
        let reorders = !["ecmp", "pinned"].contains(&balancing);
        let nic = &mut scenario["nic"];
        (nic["out_of_order"], nic["selective_repeat"]) =
            ((reorders || self.one_in(4)).into(), self.one_in(3).into());
        nic["reorder_wait"] = "1s".into();
        self.choose_transports(&mut scenario, reorders);
        scenario
    }

    /// Gives the NICs a congestion control that suits the rest, and makes some flows TCP.
    fn choose_transports(&mut self, scenario: &mut Value, reorders: bool) {
        let algorithms = ["dcqcn", "dcqcn", "dcqcn", "nscc", "nscc", "timely", "dctcp", "hpcc"];
        // Inference reads, which only the first two can, and HPCC needs one path.
        let reads = scenario["workloads"].to_string().contains("inference");
        let algorithm = self.pick(&algorithms[..if reads { 5 } else { 8 - usize::from(reorders) }]);
        let nic = &mut scenario["nic"];
        nic["congestion_control"] = algorithm.into();
        nic["ack_dscp"] = if algorithm == "nscc" { 26.into() } else { "auto".into() };
        nic["nscc"] = json!({ "entropies": self.pick(&[1, 4, 64]), "spraying": self.pick(&["mixed", "oblivious"]) });
        for workload in scenario["workloads"].as_array_mut().unwrap() {
            if workload["kind"] == "flows" && !self.one_in(3) {
                workload.as_object_mut().unwrap().remove("operation");
                workload["kind"] = "tcp".into();
                workload["congestion_control"] = self.pick(&["cubic", "dctcp", "reno"]).into();
            } else if workload["operation"] == "read" && !["dcqcn", "nscc"].contains(&algorithm) {
                workload["operation"] = "write".into();
            }
        }
    }

    /// A fault that ends after a while, on one host or on all.
    fn fault(&mut self, kind: &str) -> Value {
        let at = self.pick(&[0, 3, 10, 40]);
        let until = at + self.pick(&[1, 20, 300, 6000]);
        json!({ "kind": kind, "on": self.pick(&["host0", "host1", "host*"]), "at": format!("{at}us"), "until": format!("{until}us") })
    }

    fn lossless_fault(&mut self) -> Value {
        let kind = self.pick(&["slow_link", "slow_receiver", "pause_storm", "ignore_cnps"]);
        let mut fault = self.fault(kind);
        fault["rate"] = json!(kind.starts_with("slow").then_some("3G"));
        // A link that speeds up while a pause waits behind a slow frame can overrun any headroom.
        if kind == "slow_link" {
            fault["until"] = Value::Null;
        }
        fault
    }

    fn lossy_fault(&mut self, switch: &str) -> Value {
        let kind = self.pick(&[
            "link_down",
            "flap",
            "switch_down",
            "bit_errors",
            "slow_link",
            "ignore_pauses",
            "pause_storm",
        ]);
        let mut fault = self.fault(kind);
        if kind == "switch_down" || !kind.contains("pause") && self.one_in(2) {
            fault["on"] = switch.into();
        }
        match kind {
            "flap" => (fault["down"], fault["up"]) = ("9us".into(), "60us".into()),
            "bit_errors" => fault["ber"] = self.pick(&[1e-7, 1e-5]).into(),
            "slow_link" => fault["rate"] = "1G".into(),
            _ => {}
        }
        if kind.ends_with("down") || kind == "flap" {
            fault["reconvergence"] = self.pick(&["0s", "5us", "1s"]).into();
        }
        fault
    }

    /// A scenario that loses packets in any of the possible ways, on a graph that may deadlock too.
    pub fn lossy(&mut self) -> Value {
        let mut scenario = self.lossless(true);
        let queue = &mut scenario["switch"]["queues"]["3"];
        match self.range(0, 5) {
            0 => queue["pfc"]["headroom"] = self.pick(&[0, 5000]).into(),
            1 => {
                (queue["pfc"]["enabled"], queue["egress"]["limit"]) = (false.into(), 20_000.into())
            }
            2 => {
                (queue["pfc"]["enabled"], queue["wred"]) = (
                    self.one_in(2).into(),
                    json!({ "enabled": true, "kmin": 5000, "kmax": 50_000 }),
                )
            }
            3 => scenario["nic"]["queues"]["3"] = json!({ "pfc": { "enabled": false } }),
            4 => scenario["switch"]["pause"] = json!({ "quanta": 100, "refresh": 0 }),
            _ => scenario["switch"]["buffer"]["headroom_pool"] = 20_000.into(),
        }
        let switch = match (scenario["topology"]["spines"].as_u64(), self.one_in(2)) {
            (None, _) => "s0",
            (Some(1..), true) => "spine0",
            _ => "leaf0",
        };
        for _ in 0..self.range(0, 3) {
            let fault = self.lossy_fault(switch);
            scenario["faults"].as_array_mut().unwrap().push(fault);
        }
        let action = self.pick(&["drop", "drop", "forward", "alert"]);
        scenario["switch"]["watchdog"] = json!({ "enabled": self.one_in(2), "detection": "100us", "restoration": self.pick(&["10us", "1ms"]), "action": action });
        scenario["nic"]["out_of_order"] = self.one_in(2).into();
        scenario["nic"]["reorder_wait"] = self.pick(&["0s", "10us", "500us"]).into();
        scenario["nic"]["timeout"] = self.pick(&["15us", "200us", "5ms"]).into();
        scenario["nic"]["retries"] = self.pick(&[1, 7, 7]).into();
        scenario["nic"]["nak_repeat"] = json!(self.pick(&[None, Some("5us")]));
        scenario["nic"]["adaptive_retransmission"] =
            json!({ "enabled": self.one_in(3), "first": "100us" });
        scenario["nic"]["slow_restart"] =
            json!({ "enabled": self.one_in(3), "cut": self.pick(&["halve", "cnp"]) });
        scenario["nic"]["cnp_on_gap"] = self.one_in(3).into();
        scenario["nic"]["nscc"]["timeout"] = self.pick(&["auto", "10us", "100us"]).into();
        scenario["switch"]["queues"]["3"]["trim"] =
            json!({ "enabled": !self.one_in(4), "dscp": self.pick(&[48, 48, 26]) });
        (scenario["switch"]["loss"], scenario["switch"]["periodic_loss"]) =
            (self.pick(&[0.0, 0.0, 0.0, 0.003]).into(), self.one_in(2).into());
        scenario["stop"] = self.pick(&["30us", "50ms", "50ms", "50ms"]).into();
        scenario
    }
}
