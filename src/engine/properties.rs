//! Seeded tests over random fabrics, settings and traffic.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::Scheduler;
use super::reference::Reference;
use super::run::{Ending, Run};
use super::windowed::{Tuning, Windowed};
use crate::Scenario;
use crate::device::Node;
use crate::fabric::Fabric;
use crate::results::Status;
use crate::topology::hash::Random;
use crate::units::Time;

struct Dice(Random);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Random::seed_from_u64(seed))
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }

    fn range(&mut self, low: u64, high: u64) -> u64 {
        self.0.random_range(low..=high)
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    fn link(&mut self) -> Value {
        let rate = self.pick(&["10G", "25G", "56G", "100G", "100G", "400G"]);
        json!({ "rate": rate, "cable": self.pick(&["0m", "1m", "3m", "3m", "100m", "2km"]) })
    }

    /// A fabric and its number of hosts. A tree or a Clos has no loop for PFC to deadlock on.
    fn topology(&mut self, loops: bool) -> (Value, u64) {
        if self.one_in(2) {
            let (leaves, below) = (self.range(1, 4), self.range(2, 4));
            let spines = self.range(u64::from(leaves > 1), 3);
            let (host_link, uplink) = (self.link(), self.link());
            let shape = json!({ "leaves": leaves, "spines": spines, "hosts_per_leaf": below, "host_link": host_link, "uplink": uplink });
            return (shape, leaves * below);
        }
        let (switches, hosts) = (self.range(1, 6), self.range(2, 10));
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
        let (host_names, switch_names) =
            (format!("host[0-{}]", hosts - 1), format!("s[0-{}]", switches - 1));
        (json!({ "hosts": host_names, "switches": switch_names, "links": links }), hosts)
    }

    fn workload(&mut self, index: u64, hosts: u64, dscp: u8) -> Value {
        let mut ranks: Vec<String> = (0..hosts).map(|host| format!("host{host}")).collect();
        ranks.shuffle(&mut self.0);
        ranks.truncate(self.range(2, hosts) as usize);
        let (size, messages) = match self.range(0, 3) {
            0 => (self.range(1, 300), self.range(1, 600)),
            1 => (self.range(1, 20_000), self.range(1, 12)),
            _ => (self.range(1, 500_000), 1),
        };
        let depth = self.pick(&[1, 3, 128, 128]);
        let mut workload = match self.range(0, 5) {
            0 => {
                json!({ "kind": "all_reduce", "ranks": ranks, "size": size, "step_time": self.pick(&["0s", "1us"]) })
            }
            1 => json!({ "kind": "all_to_all", "ranks": ranks, "size": size }),
            2 => {
                json!({ "kind": "permutation", "hosts": ranks, "size": size, "messages": messages, "depth": depth })
            }
            3 => {
                let rate = self.pick(&[None, Some("7G")]);
                let answer = json!({ "from": ranks[1], "to": ranks[0], "size": 5000, "waits_for": "t", "wait_count": ranks.len() - 1 });
                let flow = json!({ "from": ranks[0], "to": ranks[1..], "size": size, "messages": messages, "rate": rate, "signals": "t" });
                json!({ "kind": "flows", "flows": [flow, answer], "signal_latency": self.pick(&["10ns", "1us", "9us"]) })
            }
            _ => {
                json!({ "kind": "incast", "senders": ranks[1..], "receiver": ranks[0], "size": size, "messages": messages })
            }
        };
        workload["name"] = format!("w{index}").into();
        workload["dscp"] = dscp.into();
        workload["start"] = self.pick(&["0s", "0s", "7us", "3ms"]).into();
        workload["jitter"] = self.pick(&["0s", "0s", "5us"]).into();
        workload
    }

    /// Tight thresholds, but PFC and automatic headroom on both classes that are used.
    fn lossless(&mut self, loops: bool) -> Value {
        let (topology, hosts) = self.topology(loops);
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
            workloads.push(self.workload(index, hosts, dscp));
        }
        let (cell, overhead) = self.pick(&[(1, 0), (80, 0), (208, 0), (254, 64), (256, 0)]);
        let slow = json!({ "on": "host0", "nic": { "receive": { "rate": self.pick(&[None, Some("2G"), Some("20G")]) } } });
        json!({
            "seed": self.range(0, 1 << 40),
            "topology": topology,
            "switch": {
                "latency": self.pick(&["0s", "300ns", "700ns"]),
                "mtu": self.pick(&[4200, 9216]),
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
                "dcqcn": { "variant": self.pick(&["nvidia", "paper"]), "repace": !self.one_in(4), "cnp_dscp": 26, "signal": self.pick(&["cnp", "cnp", "ack"]), "cut_timing": self.pick(&["immediate", "periodic"]), "cnp_scope": self.pick(&["port", "qp"]) },
            },
            "overrides": [slow],
            "telemetry": { "bins": self.pick(&[2, 16, 64]) },
            "workloads": workloads,
        })
    }

    /// Any of the ways to lose packets, on graphs that may deadlock too.
    fn careless(&mut self) -> Value {
        let mut scenario = self.lossless(true);
        let queue = &mut scenario["switch"]["queues"]["3"];
        match self.range(0, 5) {
            0 => queue["pfc"]["headroom"] = self.pick(&[0, 5000]).into(),
            1 => {
                (queue["pfc"]["enabled"], queue["egress"]["limit"]) = (false.into(), 20_000.into())
            }
            2 => {
                (queue["pfc"]["enabled"], queue["wred"]) =
                    (false.into(), json!({ "enabled": true, "kmin": 5000, "kmax": 50_000 }))
            }
            3 => scenario["nic"]["queues"]["3"] = json!({ "pfc": { "enabled": false } }),
            4 => scenario["switch"]["pause"] = json!({ "quanta": 100, "refresh": 0 }),
            _ => scenario["switch"]["buffer"]["headroom_pool"] = 20_000.into(),
        }
        scenario["nic"]["timeout"] = self.pick(&["15us", "200us", "5ms"]).into();
        scenario["nic"]["retries"] = self.pick(&[1, 7, 7]).into();
        scenario["nic"]["nak_repeat"] = json!(self.pick(&[None, Some("5us")]));
        scenario["stop"] = self.pick(&["30us", "50ms", "50ms", "50ms"]).into();
        scenario
    }
}

fn parse(scenario: &Value) -> Scenario {
    scenario.to_string().parse().unwrap()
}

fn fast(scenario: &Scenario, tuning: Tuning) -> Run<Windowed> {
    Run::new(&scenario.document, |model| Windowed::new(model, tuning)).unwrap()
}

fn advance(run: &mut Run<impl Scheduler>, until: Time) {
    while run.now < until && run.ending.is_none() {
        run.step(until);
    }
}

/// Everything that a run would write.
fn output(run: &Run<impl Scheduler>) -> String {
    let flows: Vec<_> = run.flow_rows().collect();
    let (ports, pauses): (Vec<_>, Vec<_>) = (run.port_rows().collect(), run.pause_rows().collect());
    serde_json::to_string(&(
        run.result(),
        flows,
        ports,
        pauses,
        run.series_rows().collect::<Vec<_>>(),
    ))
    .unwrap()
}

fn cases() -> std::ops::Range<u64> {
    0..std::env::var("ROCELAB_CASES").map_or(60, |cases| cases.parse().unwrap())
}

#[test]
fn threads_windows_cuts_and_clones_all_match_the_reference_scheduler() {
    for seed in cases() {
        let mut dice = Dice::new(seed);
        let text = if seed % 2 == 0 { dice.lossless(true) } else { dice.careless() };
        let scenario = parse(&text);
        let changes = [
            ("switch.queues.3.ingress.reserved", "700"),
            ("switch.queues.4.pfc.alpha", "1"),
            ("nic.dcqcn.rpg_max_rate", "9000"),
            ("nic.receive.rate", "30G"),
        ];
        let changed = Fabric::resolve(&scenario.with_all(changes).unwrap().document).unwrap();
        let change_at = dice.one_in(3).then(|| Time::from_ps(dice.range(0, 40_000_000)));

        let mut reference = Run::new(&scenario.document, Reference::new).unwrap();
        if let Some(time) = change_at {
            advance(&mut reference, time);
            reference.reconfigure(changed.clone());
        }
        advance(&mut reference, Time::NEVER);
        let expected = output(&reference);

        for threads in 1..=3 {
            let window = Time::from_ps(dice.pick(&[1 << 22, 1 << 22, 77_777, 2000]));
            // Waking threads for every window of two events would only make the test slow.
            let mut run = fast(&scenario, Tuning { threads, window, parallel_from: 12 });
            if let Some(time) = change_at {
                advance(&mut run, time);
                run.reconfigure(changed.clone());
            }
            for _ in 0..dice.range(0, 30) {
                let until = run.now + Time::from_ps(dice.range(0, 3_000_000));
                advance(&mut run, until);
            }
            let mut copy = run.clone();
            advance(&mut run, Time::from_us(100));
            advance(&mut copy, Time::NEVER);
            assert!(output(&copy) == expected, "seed {seed} on {threads} threads: {text}");
        }
    }
}

/// Lets what was still in flight at the end arrive, and checks that nothing stays charged.
fn assert_drains(run: &mut Run<Windowed>, seed: u64) {
    let until = run.now + Time::from_us(100_000);
    let endless = super::Model { flows: u64::MAX, ..run.model.clone() };
    while run.scheduler.advance(until, &endless) < until {}
    for (_, port, node) in run.ports() {
        let in_use = match node {
            Node::Switch(switch) => switch.cells_in_use(),
            Node::Host(host) => host.nic(port).bytes_in_use(),
        };
        assert_eq!(
            (in_use, node.mac(port).holding, node.mac(port).paused),
            (0, 0, 0),
            "seed {seed}"
        );
    }
}

/// The payload of a scenario, worked out from its text.
fn planned_bytes(scenario: &Value) -> u64 {
    let count = |list: &Value| list.as_array().unwrap().len() as u64;
    let each = |writes: &Value| {
        writes["size"].as_u64().unwrap() * writes["messages"].as_u64().unwrap_or(1)
    };
    let bytes = |workload: &Value| match workload["kind"].as_str().unwrap() {
        "all_reduce" => 2 * (count(&workload["ranks"]) - 1) * each(workload),
        "all_to_all" => (count(&workload["ranks"]) - 1) * each(workload),
        "permutation" => count(&workload["hosts"]) * each(workload),
        "incast" => count(&workload["senders"]) * each(workload),
        _ => count(&workload["flows"][0]["to"]) * each(&workload["flows"][0]) + 5000,
    };
    scenario["workloads"].as_array().unwrap().iter().map(bytes).sum()
}

#[test]
fn a_lossless_class_delivers_every_byte_once_and_never_drops() {
    let mut paused = 0;
    for seed in 0..3 * cases().end {
        let text = Dice::new(1000 + seed).lossless(false);
        let mut run = fast(&parse(&text), Tuning::new(1));
        advance(&mut run, Time::NEVER);
        let (result, totals) = (run.result(), run.result().totals);
        assert_eq!(result.status, Status::Complete, "seed {seed}: {text}");
        assert_eq!(
            (totals.drops, totals.retransmitted_packets),
            (Some(0), Some(0)),
            "seed {seed}: {text}"
        );
        assert_eq!(totals.payload_bytes, planned_bytes(&text), "seed {seed}");
        assert_drains(&mut run, seed);
        paused += u64::from(totals.pause_frames > Some(0));
    }
    assert!(paused > cases().end, "too few cases paused to prove anything: {paused}");
}

#[test]
fn a_careless_fabric_accounts_for_every_packet_and_flow() {
    let (mut recovered, mut unfinished) = (0, 0);
    for seed in 0..3 * cases().end {
        let text = Dice::new(2000 + seed).careless();
        let mut run = fast(&parse(&text), Tuning::new(1));
        advance(&mut run, Time::NEVER);
        let result = run.result();
        assert_eq!(run.flow_rows().count() as u64, result.totals.flows, "seed {seed}");
        assert!(
            run.flow_rows().map(|flow| flow.acked_bytes).sum::<u64>()
                <= result.totals.payload_bytes
        );
        if run.ending == Some(Ending::Complete) {
            assert_eq!(result.totals.payload_bytes, planned_bytes(&text), "seed {seed}");
            assert_drains(&mut run, seed);
            recovered += u64::from(result.totals.drops > Some(0));
        } else {
            assert!(result.totals.payload_bytes <= planned_bytes(&text), "seed {seed}");
            assert!(
                result.findings.len() >= 2,
                "seed {seed} does not say what waits: {:?}",
                result.findings
            );
            unfinished += 1;
        }
    }
    assert!(recovered >= 10 && unfinished >= 10, "{recovered} recovered, {unfinished} unfinished");
}

#[test]
fn one_message_alone_has_a_slowdown_of_exactly_one() {
    for seed in 0..3 * cases().end {
        let mut dice = Dice::new(3000 + seed);
        let (topology, hosts) = dice.topology(true);
        let flow = json!({ "from": "host0", "to": format!("host{}", dice.range(1, hosts - 1)), "size": dice.range(1, 60_000) });
        let nic =
            json!({ "mtu": dice.pick(&[1500, 9000]), "ipv6": dice.one_in(2), "ack_every": 1000 });
        let text = json!({ "topology": topology, "nic": nic, "workloads": [{ "kind": "flows", "flows": [flow] }] });
        let mut run = fast(&parse(&text), Tuning::new(1));
        advance(&mut run, Time::NEVER);
        let flow = run.flow_rows().next().unwrap();
        assert_eq!(flow.fct_us, flow.ideal_fct_us, "seed {seed}: {text}");
    }
}
