//! Files that are wrong, and files that only look unusual.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::*;

fn incast_text() -> String {
    std::fs::read_to_string(shipped("incast")).unwrap().replace("10MB", "200KB")
}

#[test]
fn each_mistake_gives_its_file_line_key_and_remedy() {
    let sandbox = Sandbox::new();
    let with = |key: &str| format!("\"version\": 1, {key}");
    let cases = [
        ("\"kmin\"", "\"kmni\"", "s.json:14", "switch.queues.3.ecn.kmni", "did you mean `kmin`?"),
        (
            "\"senders\"",
            "\"sender\"",
            "s.json:19",
            "workloads[0].sender",
            "did you mean `senders`?",
        ),
        ("\"topology\"", "\"topolgy\"", "s.json:4", "topolgy", "did you mean `topology`?"),
        (
            "\"kind\": \"incast\"",
            "\"kind\": \"incats\"",
            "s.json:19",
            "workloads[0].kind",
            "did you mean `incast`?",
        ),
        ("100Gbps", "100us", "s.json:6", "topology.host_link.rate", "Gbps"),
        ("32MiB", "32M", "s.json:10", "ambiguous", "MB or MiB"),
        ("\"20%\"", "20", "s.json:14", "switch.queues.3.ecn.pmax", "\"20%\""),
        ("host[8-23]", "host[8-32]", "s.json:19", "no node `host32`", "host0 to host31"),
        ("host[8-23]", "host[0-23]", "s.json:19", "host0 would send to itself", "keep it out"),
        ("\"host0\"", "\"leaf0\"", "s.json:19", "workloads[0].receiver", "name a host"),
        (
            "\"spines\": 2",
            "\"spines\": 0",
            "s.json:19",
            "host0 is unreachable from host8",
            "add a spine",
        ),
        ("150KB", "2MB", "s.json:14", "switch.queues.3.ecn.kmin", "raise `kmax`"),
        ("32MiB", "1MiB", "s.json:10", "switch.buffer.size", "headroom"),
        ("\"3\":", "\"9\":", "s.json:11", "switch.queues: `9`", "\"0\" to \"7\""),
        ("{ \"size\": \"32MiB\" }", "[]", "s.json:10", "switch.buffer", "\"size\""),
        ("\"leaves\": 4", "\"leaves\": 4.5", "s.json:5", "topology.leaves", "from 1 to"),
        ("\"leaves\": 4,", "\"leaves\": 4", "s.json:5", "not valid JSON", "commas"),
        (
            "\"cable\": \"3m\"",
            "\"cable\": \"3m\", \"delay\": \"1us\"",
            "s.json:6",
            "topology.host_link.delay",
            "keep one",
        ),
        (
            "\"version\": 1",
            "\"version\": 2, \"novel\": 1",
            "s.json:3",
            "format 1, not 2",
            "upgrade",
        ),
        ("\"version\": 1", &with("\"Version\": 1"), "s.json:3", "given twice", "keep one"),
        (
            "\"version\": 1",
            &with(
                r#""overrides": [{ "on": "leaf1", "switch": { "queues": { "3": { "ecn": { "kmax": 5 } } } } }]"#,
            ),
            "s.json:3",
            "overrides[0].switch.queues.3.ecn",
            "raise `kmax`",
        ),
        (
            "\"version\": 1",
            &with(r#""overrides": [{ "on": "leaf1", "switch": { "mut": 5 } }]"#),
            "s.json:3",
            "overrides[0].switch.mut",
            "`mtu`",
        ),
        (
            "\"version\": 1",
            &with(r#""overrides": [{ "on": "leaf1", "ports": 10, "link": {} }]"#),
            "s.json:3",
            "no port 10",
            "count from 0",
        ),
        (
            "\"version\": 1",
            &with(r#""overrides": [{ "on": "leaf1", "nic": {} }]"#),
            "s.json:3",
            "names no host",
            "`switch`",
        ),
        (
            "\"leaves\": 4, \"spines\": 2, \"hosts_per_leaf\": 8",
            "\"leaves\": 4000, \"spines\": 2, \"hosts_per_leaf\": 4000",
            "s.json:5",
            "16000000 hosts",
            "limit of 131072",
        ),
        ("200KB", "5000TB", "s.json:19", "workloads[0].size", "limit"),
        (
            "\"size\": \"200KB\"",
            "\"size\": 1, \"start\": \"5000s\"",
            "s.json:19",
            "workloads[0].start",
            "at most 1800s",
        ),
    ];
    for (right, wrong, place, key, remedy) in cases {
        sandbox.write("s.json", incast_text().replace(right, wrong));
        let ran = sandbox.rocelab("run s.json --json --out out");
        assert_eq!((ran.code, &*ran.out), (Some(2), ""), "{wrong}");
        assert!(
            [place, key, remedy].iter().all(|part| ran.err.contains(part)),
            "{wrong}: {}",
            ran.err
        );
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_mistake_in_set_is_not_blamed_on_the_file() {
    let sandbox = Sandbox::with(&incast("1KB"));
    for (change, part) in [
        ("nic.mtuu=1500", "`mtu`"),
        ("workloads.incats.size=1", "`incast`"),
        ("nic.mtu.x=1", "single value"),
        ("nic.mtu", "no value"),
        ("overrides.7.on=x", "no item"),
    ] {
        let ran = sandbox.rocelab(&format!("run s.json --set {change}"));
        assert!(
            ran.code == Some(2) && ran.err.contains("--set") && ran.err.contains(part),
            "{change}: {}",
            ran.err
        );
    }
}

#[test]
fn mistakes_in_jobs_fabrics_and_faults_name_their_key_and_cause() {
    let cases: [(&str, &[(&str, &str)]); 4] = [
        (
            "training",
            &[
                (
                    "dense.parallel.tensor=3",
                    "parallel: tensor 3 × data 2 × pipeline 2 is not the 32 ranks",
                ),
                ("dense.activations=null", "add `activations`"),
                (
                    "dense.forward.1.over=all",
                    "forward[1].over: stages work on different microbatches",
                ),
                ("dense.steps.optimiser.size=1MB", "steps[1].size: does not apply to compute"),
                ("dense.steps.gradients.size=null", "all_reduce needs `size`"),
                ("dense.stragglers.0.on=host7", "has no rank of this job"),
                ("dense.stragglers.0.on=host2:8", "there is no GPU `host2:8`"),
                ("dense.layers=1000000", "over the limit"),
                ("experts.parallel.expert=5", "do not divide"),
            ],
        ),
        (
            "nccl-sizes",
            &[
                ("allreduce.min_size=1GiB", "min_size: is above"),
                ("allreduce.skew=1", "skew: does not apply to all_reduce"),
                ("allreduce.chunk=0", "chunk: nothing fits"),
                ("allreduce.algorithm=hierarchical allreduce.ranks=host0,host1:0", "equal groups"),
                ("allreduce.tenant=blue", "there is no tenant `blue`"),
                ("topology.leaves=12", "whole groups of 8 rails"),
                ("topology.cores=6", "shared evenly"),
            ],
        ),
        (
            "bursts",
            &[
                ("incast.fan_in=9", "9 is more than the 8 senders"),
                ("incast.period=null", "need a `period`"),
                ("probe.period=0s", "probes need time"),
                ("on_off.receivers=host[0-1]", "cannot pair up"),
            ],
        ),
        (
            "link-faults",
            &[
                ("faults.0.until=1ms", "faults[0].until: it would end no later than it starts"),
                ("faults.0.rate=1G", "does not apply to link_down"),
                ("faults.1.up=null", "flap needs `up`"),
                ("faults.1.up=1ns", "too short for a flap"),
                ("faults.2.rate=400G", "is above the 100Gbps"),
                ("faults.4.on=host0", "switch_down happens to a switch"),
                ("faults.3.kind=bit_error", "did you mean `bit_errors`?"),
            ],
        ),
    ];
    for (name, cases) in cases {
        let base = Scenario::load(shipped(name)).unwrap();
        for (changes, expected) in cases {
            let changed =
                base.with_all(changes.split(' ').map(|change| change.split_once('=').unwrap()));
            let message = changed
                .and_then(|changed| Simulation::new(&changed))
                .map(drop)
                .unwrap_err()
                .to_string();
            assert!(message.contains(expected), "{changes}: {message}");
        }
    }
}

#[test]
fn what_is_not_a_scenario_at_all_is_refused() {
    let sandbox = Sandbox::new();
    let huge = " ".repeat((64 << 20) + 1);
    let deep = "[".repeat(100_000);
    for (content, cause) in [
        ("", "empty"),
        ("[]", "object"),
        ("\u{0}\u{1}", "not valid JSON"),
        (&deep, "not valid JSON"),
        (&huge, "64 MiB"),
    ] {
        sandbox.write("s.json", content);
        let ran = sandbox.rocelab("run s.json");
        assert!(
            ran.code == Some(2) && ran.err.contains(cause) && ran.err.len() < 2000,
            "{}",
            ran.err
        );
    }
    assert!(sandbox.rocelab("run absent.json").err.contains("cannot read absent.json"));
}

#[test]
fn too_many_queue_pairs_are_refused_before_any_is_made() {
    let wide = set(
        &star(2, r#"{ "kind": "all_to_all", "ranks": "host*", "size": 1 }"#),
        "topology.hosts_per_leaf=3000",
    );
    let error = Simulation::new(&wide).unwrap_err();
    assert!(
        error.key() == "workloads[0]" && error.to_string().contains("8997000 queue pairs"),
        "{error}"
    );
}

#[test]
fn a_file_as_people_save_and_type_it_gives_the_same_result() {
    let sandbox = Sandbox::new();
    let clean = incast_text();
    let typed = [
        ("100Gbps", "100 Gb/s"),
        ("400Gbps", "400g"),
        ("150KB", "0.15 mb"),
        ("\"20%\"", "0.2"),
        ("0.125", "\"1/8\""),
        ("\"kmin\"", "\"Kmin\""),
        ("leaf_spine", "Leaf-Spine"),
        ("host[8-23]", "Host[8-15], host[16-23]"),
        ("\"cable\": \"100m\"", "\"delay\": \"0.5µs\","),
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into_bytes(),
        typed.iter().fold(clean.clone(), |text, (a, b)| text.replace(a, b)).into_bytes(),
        utf16,
    ];
    sandbox.write("s.json", &clean);
    let expected = sandbox.rocelab("run s.json --json").out;
    assert!(expected.contains("\"complete\""));
    for variant in variants {
        sandbox.write("s.json", variant);
        assert_eq!(sandbox.rocelab("run s.json --json").out, expected);
    }
}

#[test]
fn a_topology_file_is_found_beside_its_scenario_and_owns_its_mistakes() {
    let sandbox = Sandbox::new();
    sandbox.write("lab/s.json", r#"{ "topology": "net/t.json", "workloads": [{ "kind": "permutation", "hosts": "a,b", "size": 1 }] }"#);
    let topology = "{ \"version\": 1, \"kind\": \"graph\", \"hosts\": [\"a\", \"b\"],\n\"links\": [{ \"from\": \"a\", \"to\": \"b\" }] }";
    sandbox.write("lab/net/t.json", topology);
    assert_eq!(sandbox.rocelab("run lab/s.json --set topology.link.rate=25G").code, Some(0));
    sandbox.write("lab/net/t.json", topology.replace("\"to\": \"b\"", "\"to\": \"c\""));
    let error = sandbox.rocelab("run lab/s.json").err;
    assert!(error.contains("t.json:2") && error.contains("no node `c`"), "{error}");
}

/// Every value of a full scenario, by its dotted key.
pub fn leaves(value: &serde_json::Value, key: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &serde_json::Value)> = match value {
        serde_json::Value::Object(map) => {
            map.iter().map(|(name, child)| (name.clone(), child)).collect()
        }
        serde_json::Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    if children.is_empty() {
        found.push(key[1..].into());
    }
    children.iter().for_each(|(name, child)| leaves(child, &format!("{key}.{name}"), found));
}

#[test]
fn extreme_values_are_refused_or_run_but_never_panic() {
    let extremes = [
        "0",
        "1",
        "-1",
        "7",
        "63",
        "4096",
        "65535",
        "1e9",
        "18446744073709551615",
        "1e400",
        "0.5",
        "inf",
        "null",
        "[]",
        "{}",
        "true",
        "é",
        "1ps",
        "1s",
        "1799s",
        "10kbps",
        "100T",
        "9000000TB",
        "4000000000cells",
        "100000km",
    ];
    let base = set(
        &incast("300KB"),
        "switch.queues.3.pfc.alpha=0.002 switch.queues.3.ecn.kmin=10KB nic.receive.rate=50G",
    );
    pile_up(&base, &extremes, 150, |key| !key.contains("queues.") || key.contains("queues.3"));
    for name in ["bursts", "link-faults", "mixed", "tenants", "training"] {
        let base = Scenario::load(shipped(name)).unwrap();
        pile_up(&base, &extremes, 6, |key| {
            ["workloads", "faults", "tenants", "routing"]
                .iter()
                .any(|section| key.starts_with(section))
        });
    }
}

fn pile_up(base: &Scenario, extremes: &[&str], rounds: u32, wanted: impl Fn(&String) -> bool) {
    let mut keys = Vec::new();
    leaves(&serde_json::from_str(&base.to_json()).unwrap(), "", &mut keys);
    keys.retain(wanted);
    keys.extend(
        ["topology.host_link.rate", "topology.host_link.delay", "topology.host_link.cable"]
            .map(String::from),
    );
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut ran = 0;
    for _ in 0..rounds {
        // Pile up extremes that are each allowed alone.
        let mut scenario = base.clone();
        for _ in 0..20 {
            let changed = scenario
                .with(keys.choose(&mut random).unwrap(), extremes.choose(&mut random).unwrap());
            scenario =
                changed.ok().filter(|changed| Simulation::new(changed).is_ok()).unwrap_or(scenario);
        }
        let mut simulation = Simulation::new(&scenario).unwrap();
        simulation.advance_to(Time::from_us(300));
        ran += u32::from(simulation.result().totals.payload_bytes > 0);
    }
    assert!(3 * ran > rounds, "{ran}");
}

#[test]
fn mangled_text_never_panics() {
    let clean = incast_text();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut refused = 0;
    for _ in 0..1500 {
        let mut text: Vec<char> = clean.chars().collect();
        for _ in 0..random.random_range(1..4) {
            let place = random.random_range(0..text.len());
            text[place] = *['µ', '"', '[', ']', '{', '9', '-', ',', '\n', '\\', '*', '.']
                .choose(&mut random)
                .unwrap();
        }
        let built = String::from_iter(text)
            .parse::<Scenario>()
            .and_then(|scenario| Simulation::new(&scenario));
        refused += u32::from(built.is_err_and(|error| !error.remedy().is_empty()));
    }
    assert!(refused > 1000, "{refused}");
}
