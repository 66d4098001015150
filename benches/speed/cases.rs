//! The scenarios.

use serde_json::{Value, json};

pub const PAYLOAD: u64 = 4096;

/// A leaf-spine of 100 Gb/s, 1 µs links, with as many spines as hosts under a leaf.
#[derive(Clone, Copy)]
pub struct Fabric {
    pub leaves: u64,
    pub hosts_per_leaf: u64,
}

pub const HOSTS_128: Fabric = Fabric { leaves: 8, hosts_per_leaf: 16 };
pub const HOSTS_1024: Fabric = Fabric { leaves: 32, hosts_per_leaf: 32 };
pub const HOSTS_8192: Fabric = Fabric { leaves: 128, hosts_per_leaf: 64 };

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Permutation,
    AllToAll,
    Ring,
    /// From the upper half of the hosts.
    Incast,
}

/// One that htsim can run too. Every packet is acknowledged.
#[derive(Clone, Copy)]
pub struct Case {
    pub fabric: Fabric,
    pub traffic: Traffic,
    /// In each flow.
    pub packets: u64,
}

impl Fabric {
    pub fn hosts(self) -> u64 {
        self.leaves * self.hosts_per_leaf
    }

    pub fn with(self, traffic: Traffic, packets: u64) -> Case {
        Case { fabric: self, traffic, packets }
    }

    fn topology(self, link: Value) -> Value {
        json!({ "leaves": self.leaves, "spines": self.hosts_per_leaf, "hosts_per_leaf": self.hosts_per_leaf, "host_link": link })
    }
}

impl Case {
    pub fn scenario(self) -> Value {
        let hosts = self.fabric.hosts();
        let size = self.packets * PAYLOAD;
        let workload = match self.traffic {
            Traffic::Permutation => {
                json!({ "kind": "permutation", "hosts": "host*", "size": size })
            }
            Traffic::AllToAll => {
                json!({ "kind": "all_to_all", "ranks": "host*", "size": size * hosts })
            }
            Traffic::Ring => {
                json!({ "kind": "all_reduce", "ranks": "host*", "size": size * hosts })
            }
            Traffic::Incast => {
                let senders = format!("host[{}-{}]", hosts / 2, hosts - 1);
                json!({ "kind": "incast", "senders": senders, "receiver": "host0", "size": size })
            }
        };
        let topology = self.fabric.topology(json!({ "rate": "100Gbps", "delay": "1us" }));
        json!({ "seed": 13, "topology": topology, "nic": { "ack_every": 1 }, "workloads": [workload] })
    }
}

/// On 400G links. With one rail a host is a GPU, and with eight a server.
fn all_reduce(leaves: u64, rails: u64, workload: Value) -> Value {
    let mut topology = Fabric { leaves, hosts_per_leaf: 32 }
        .topology(json!({ "rate": "400Gbps", "cable": "10m" }));
    (topology["rails"], topology["uplink"]) = (rails.into(), json!({ "cable": "50m" }));
    json!({ "topology": topology, "workloads": [workload] })
}

/// In 32 pods under a third tier.
pub fn all_reduce_32768(algorithm: &str, size: &str) -> Value {
    let mut scenario = all_reduce(
        32,
        8,
        json!({ "kind": "all_reduce", "algorithm": algorithm, "ranks": "host*", "size": size }),
    );
    (scenario["topology"]["pods"], scenario["topology"]["cores"]) = (32.into(), 512.into());
    scenario
}

/// As [`HOSTS_1024`], but any one cable may differ.
fn permutation(cable: &str, one_cable: &str) -> Value {
    let hosts = (0..32).map(|leaf| json!({ "from": format!("host[{}-{}]", 32 * leaf, 32 * leaf + 31), "to": format!("leaf{leaf}") }));
    let trunks = [
        json!({ "from": "leaf0", "to": "spine0", "cable": one_cable }),
        json!({ "from": "leaf0", "to": "spine[1-31]" }),
        json!({ "from": "leaf[1-31]", "to": "spine[0-31]" }),
    ];
    json!({
        "topology": {
            "kind": "graph", "hosts": "host[0-1023]", "switches": "leaf[0-31],spine[0-31]",
            "link": { "rate": "100Gbps", "cable": cable }, "links": Vec::from_iter(hosts.chain(trunks)),
        },
        "workloads": [{ "kind": "permutation", "hosts": "host*", "size": 500 * PAYLOAD }],
    })
}

/// What users run, with the default ACK coalescing.
pub fn everyday() -> Vec<(&'static str, Value)> {
    let ring = json!({ "kind": "all_reduce", "ranks": "host*", "size": "256MiB" });
    let topology = HOSTS_1024.topology(json!({ "rate": "100Gbps", "cable": "200m" }));
    let bursts = json!({ "kind": "incast", "senders": "host[32-63]", "receiver": "host0", "size": "64KiB", "period": "1s", "bursts": 1000 });
    let exchange = json!({ "kind": "all_to_all", "ranks": "host[0-255]", "size": "32MiB" });
    let storm = json!({ "kind": "pause_storm", "on": "host0", "at": "100us", "until": "3s" });
    vec![
        ("Ring AllReduce of 256 MiB, 512 hosts at 400G", all_reduce(16, 1, ring.clone())),
        ("The same on 64 servers of 8 GPUs", all_reduce(16, 8, ring)),
        ("Permutation, 1,024 hosts, 200 m cables", permutation("200m", "200m")),
        ("The same with 1 m cables", permutation("1m", "1m")),
        ("The same with one link of 100 km", permutation("200m", "100km")),
        (
            "Mostly idle: an incast each second for 1,000 s",
            json!({ "topology": topology, "workloads": [bursts] }),
        ),
        ("All-to-all, 256 ranks", json!({ "topology": topology, "workloads": [exchange] })),
        (
            "The same through a pause storm of 3 s",
            json!({ "topology": topology, "workloads": [exchange], "faults": [storm] }),
        ),
    ]
}
