//! Congestion control beyond DCQCN, TCP, and a ConnectX's loss recovery.

use rocelab::results::{RunResult, Severity, Status};
use rocelab::{Scenario, Simulation};

use crate::support::*;

pub const LOSSY: &str = "switch.queues.3.pfc.enabled=false nic.queues.3.pfc.enabled=false";
/// Four hosts send 2 MB each into a queue of 100 KB that marks and trims.
pub const TRIMMING: &str = "switch.queues.3.pfc.enabled=false nic.queues.3.pfc.enabled=false \
    nic.congestion_control=nscc switch.queues.3.trim.enabled=true switch.queues.3.egress.limit=100KB \
    switch.queues.3.ecn.kmin=20KB switch.queues.3.ecn.kmax=80KB";

/// `storage` is TCP from host1 to host0, and `rdma` is RoCE from host2.
pub fn neighbours(size: &str) -> Scenario {
    let workload = |name, kind, from| {
        let flow = format!(r#"{{ "from": "{from}", "to": "host0", "size": "{size}" }}"#);
        format!(r#"{{ "name": "{name}", "kind": "{kind}", "flows": [{flow}] }}"#)
    };
    star(3, &[workload("storage", "tcp", "host1"), workload("rdma", "flows", "host2")].join(","))
}

fn refusal(scenario: &Scenario, changes: &str) -> String {
    let changes = changes.split_whitespace().map(|change| change.split_once('=').unwrap());
    scenario.with_all(changes).and_then(|it| Simulation::new(&it)).unwrap_err().to_string()
}

fn dead_link(changes: &str) -> RunResult {
    let fault = r#"faults.0={"kind":"bit_errors","on":"host1","ber":0.5}"#;
    run(&set(&lone("64"), &format!("{fault} {changes}")))
}

/// When the one queue pair ran out of retries, in seconds.
fn gave_up_after(result: &RunResult) -> f64 {
    finding(result, "retry_exhausted");
    result.totals.busy_us.unwrap() / 1e6
}

#[test]
fn a_silent_peer_is_given_up_when_a_connectx6_gives_it_up() {
    // Measured for the timeout exponents 14, 16 and 20: 3.66 s, 3.66 s, and 57.7 to 59.8 s.
    for (exponent, seconds) in [(14, 3.66), (16, 3.66), (20, 58.75)] {
        let timeout = format!("nic.timeout={}ns", 4096u64 << exponent);
        let result = dead_link(&format!("nic.profile=connectx6_v2 {timeout}"));
        assert_near(gave_up_after(&result), seconds, 0.03);
    }
    assert_near(gave_up_after(&dead_link("nic.profile=connectx6")), 8.0 * 4.294967296, 1e-6);
}

#[test]
fn a_lost_last_packet_costs_the_first_adaptive_wait_and_the_next_costs_twice_that() {
    for operation in ["write", "read"] {
        for (outage, waits) in [("1ms", 1.0), ("20ms", 3.0), ("60ms", 7.0)] {
            let result = dead_link(&format!(
                "faults.0.until={outage} nic.adaptive_retransmission.enabled=true flows.operation={operation}"
            ));
            assert_near(result.totals.duration_us, waits * 16_777.216, 1e-3);
            assert!(
                result.assumed.iter().any(|it| it.key == "nic.adaptive_retransmission.first")
                    || operation == "read"
            );
        }
    }
}

#[test]
fn each_nak_brings_a_cnp_though_nothing_is_marked() {
    let lossy = set(&lone("4MB"), r#"leaf0:0:switch.loss=1% nic.dcqcn.min_time_between_cnps=0"#);
    let totals = run(&set(&lossy, "nic.profile=connectx6_v2")).totals;
    assert!(totals.naks > Some(3) && totals.ecn_marks == Some(0));
    assert_eq!(totals.cnps, totals.naks);
    assert_eq!(run(&set(&lossy, "nic.profile=connectx6")).totals.cnps, Some(0));
}

#[test]
fn two_senders_into_a_tail_drop_queue_both_get_through() {
    let base = format!(
        "{LOSSY} switch.queues.3.ecn.enabled=false switch.queues.3.egress.limit=500KB nic.timeout=2ms nic.retries=100 \
         incast.senders=host[1-2] incast.messages=100000 incast.jitter=10us stop=200ms"
    );
    for changes in ["seed=1", "seed=2", "seed=3 nic.profile=connectx5_v2"] {
        let sandbox = Sandbox::with(&set(&incast("1MiB"), &format!("{base} {changes}")));
        sandbox.rocelab("run s.json --out out");
        let flows = sandbox.table("out/flows.csv");
        let [a, b] = [0, 1].map(|flow| flows[flow]["acked_bytes"].parse::<f64>().unwrap());
        assert!(a.min(b) > 0.25 * (a + b), "{changes}: {a} and {b}");
        assert!(flows.iter().all(|flow| flow["status"] == "unfinished"), "{changes}");
    }
}

#[test]
fn nscc_resends_just_what_was_trimmed_and_keeps_the_link_full() {
    let result = run(&set(&incast("2MB"), TRIMMING));
    let totals = &result.totals;
    assert!(result.passed() && totals.trims > Some(10), "{totals:?}");
    assert_eq!((totals.drops, totals.timeouts, totals.cnps), (Some(0), Some(0), Some(0)));
    assert_eq!((totals.naks, totals.retransmitted_packets), (totals.trims, totals.trims));
    assert_near(totals.duration_us, wire_us(8e6), 0.1);
}

#[test]
fn spraying_fills_equal_paths_that_one_hash_leaves_idle() {
    let flow =
        r#"{ "kind": "flows", "flows": [{ "from": "host0", "to": "host1", "size": "10MB" }] }"#;
    let four_paths = set(
        &star(2, flow),
        &format!(
            "{TRIMMING} topology.hosts_per_leaf=1 topology.leaves=2 topology.spines=4 topology.uplink.rate=40G"
        ),
    );
    let took = |changes| run(&set(&four_paths, changes)).totals.duration_us;
    assert_near(took(""), wire_us(10e6), 0.1);
    assert_near(took("nic.nscc.entropies=1"), wire_us(10e6) * 100.0 / 40.0, 0.1);
}

#[test]
fn hpcc_holds_the_link_at_its_target_with_next_to_no_queue() {
    let result =
        run(&set(&incast("20MB"), "nic.congestion_control=hpcc nic.hpcc.target_utilisation=80%"));
    // 4,092 bytes of payload take 4,216 on the wire.
    assert_near(result.totals.duration_us, 80e6 / 4092.0 * 4216.0 * 0.08e-3 / 0.8, 0.03);
    assert!(result.queue_bytes.unwrap().p50 < 10_000.0);
}

#[test]
fn a_lone_tcp_connection_has_the_goodput_of_its_headers() {
    let flow =
        r#"{ "kind": "tcp", "flows": [{ "from": "host0", "to": "host1", "size": "100MB" }] }"#;
    let result = run(&set(&star(2, flow), "nic.mtu=1500"));
    assert_near(result.workloads["tcp"].goodput_gbps, 100.0 * 1448.0 / 1538.0, 0.005);
    assert_eq!((result.totals.drops, result.findings.len()), (Some(0), 0));
}

#[test]
fn weights_divide_a_link_between_tcp_and_rdma_and_tcp_sends_no_cnps() {
    let changes = "switch.queues.3.weight=3 switch.queues.3.ecn.enabled=false storage.congestion_control=dctcp \
        switch.queues.0.ecn.enabled=true stop=20ms";
    let result = run(&set(&neighbours("1GB"), changes));
    let [rdma, tcp] = ["rdma", "storage"].map(|name| result.workloads[name].payload_bytes as f64);
    assert_near(rdma / tcp, 3.0, 0.03);
    assert!(result.totals.ecn_marks > Some(0) && result.totals.cnps == Some(0));
    assert_eq!(finding(&result, "tcp_interference").severity, Severity::Info);
}

#[test]
fn tcp_doubles_its_timeout_from_200_ms_after_one_probe() {
    let flow = r#"{ "kind": "tcp", "flows": [{ "from": "host0", "to": "host1", "size": 100 }] }"#;
    for (outage, took_ms, timeouts) in [("1ms", 2.0, 0), ("100ms", 204.0, 1), ("300ms", 608.0, 2)] {
        let fault = format!(
            r#"faults.0={{"kind":"bit_errors","on":"host1","ber":0.5,"until":"{outage}"}}"#
        );
        let totals = run(&set(&star(2, flow), &fault)).totals;
        assert_near(totals.duration_us, 1000.0 * took_ms, 0.02);
        assert_eq!(totals.timeouts, Some(timeouts));
    }
}

#[test]
fn every_transport_gives_up_on_a_dead_path() {
    for algorithm in ["nscc", "hpcc", "timely", "dctcp"] {
        let result = dead_link(&format!("nic.congestion_control={algorithm} nic.timeout=10ms"));
        assert_eq!(result.status, Status::Incomplete);
        assert!((0.08..0.1).contains(&gave_up_after(&result)), "{algorithm}");
    }
}

#[test]
fn an_impossible_mix_is_refused_by_name() {
    for (changes, words) in [
        (
            "host1:nic.congestion_control=nscc",
            "host0 runs DCQCN and sends to host1, which runs NSCC",
        ),
        ("nic.congestion_control=timely flows.operation=read", "TIMELY follows ACKs"),
        ("nic.congestion_control=hpcc routing.balancing=spray", "HPCC compares the telemetry"),
        ("nic.congestion_control=nscc flows.flows.0.via=leaf0", "NSCC sprays"),
        ("nic.congestion_control=nscc nic.nscc.entropies=48", "power of two"),
        ("nic.congestion_control=dctcp fast=true", "not DCTCP's"),
        ("nic.congestion_control=swift", "not known"),
    ] {
        let error = refusal(&lone("1MB"), changes);
        assert!(error.contains(words), "{error}");
    }
    let no_marks = "storage.congestion_control=dctcp storage.ecn=false";
    assert!(refusal(&neighbours("1MB"), no_marks).contains("DCTCP follows ECN marks"));
    let mut simulation = Simulation::new(&lone("1MB")).unwrap();
    assert!(simulation.reconfigure(&set(&lone("1MB"), "nic.congestion_control=nscc")).is_err());
}

#[test]
fn commands_say_what_they_do_not_understand() {
    let sandbox = Sandbox::with(&set(&incast("200KB"), TRIMMING));
    sandbox.rocelab("run s.json --fast").expect(2, &["not NSCC's"]);
    sandbox.rocelab("run s.json --pcap leaf0:0 --out out").expect(2, &["not NSCC's"]);
    sandbox.rocelab("calibrate s.json").expect(2, &["not for NSCC", "--vary"]);
    sandbox
        .rocelab("calibrate s.json --vary nic.nscc.target_delay=2us,4us,8us")
        .expect(0, &["target_delay"]);
}

#[test]
fn a_setting_that_the_algorithm_ignores_is_reported() {
    for (changes, key, why) in [
        ("nic.hpcc.max_stage=5", "nic.hpcc.max_stage", "is dcqcn"),
        (
            "nic.congestion_control=nscc nic.dcqcn.rpg_ai_rate=50",
            "nic.dcqcn.rpg_ai_rate",
            "is nscc",
        ),
        (
            "nic.congestion_control=nscc nic.selective_repeat=true",
            "nic.selective_repeat",
            "is nscc",
        ),
        (
            "nic.congestion_control=timely switch.queues.3.ecn.kmin=9KB",
            "ecn.kmin",
            "TIMELY ignores marks",
        ),
        ("switch.queues.3.trim.enabled=true", "trim.enabled", "only NSCC's"),
        (
            "nic.congestion_control=nscc switch.queues.3.trim.enabled=true",
            "trim.enabled",
            "PFC keeps",
        ),
    ] {
        Sandbox::with(&set(&lone("1MB"), changes)).rocelab("check s.json").expect(0, &[key, why]);
    }
    let result = run(&set(&incast("200KB"), TRIMMING));
    assert!(
        result.assumed.iter().all(|it| !it.key.contains("dcqcn") && !it.key.contains("ack_every"))
    );
}

#[test]
fn one_sweep_compares_the_four_designs() {
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/transports/job.json");
    let designs = "pfc-dcqcn.json,pfc-alone.json,lossy-roce.json,nscc.json";
    let sandbox = Sandbox::new();
    let command =
        format!("sweep {job} --vary include={designs} --seeds 1 --set job.iterations=1 --out out");
    sandbox.rocelab(&command).expect(0, &["nscc.json"]);
    let runs = sandbox.read("out/runs.jsonl");
    let totals = Vec::from_iter(
        runs.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()),
    );
    let has = |key: &str| {
        Vec::from_iter(
            totals
                .iter()
                .map(|run| run.to_string().contains(&format!("\"{key}\":0,")))
                .map(|is_zero| !is_zero),
        )
    };
    assert_eq!(has("cnps"), [true, false, true, false]);
    assert_eq!(has("ecn_marks"), [true, false, true, true]);
}

#[test]
fn the_rate_of_a_window_is_shown_as_what_it_lets_through() {
    let sandbox =
        Sandbox::with(&set(&incast("20MB"), &format!("{TRIMMING} telemetry.senders=host[1-4]")));
    sandbox.rocelab("run s.json --out out").expect(0, &["packets trimmed"]);
    let rates = sandbox.table("out/rates.csv");
    let middle = &rates[rates.len() / 4..rates.len() / 2];
    let sum: f64 = middle.iter().map(|row| row["rate_gbps"].parse::<f64>().unwrap()).sum();
    // Each of four senders gets 25 Gb/s. Its window also holds what has arrived and is not yet
    // acknowledged, which is up to 16 KiB beside the 15 KB that a round trip of that rate holds.
    assert!((25.0..52.0).contains(&(sum / middle.len() as f64)), "{sum}");
}

#[test]
fn a_sweep_of_included_files_warns_of_the_keys_that_the_scenario_hides() {
    let sandbox = Sandbox::with(&incast("100KB"));
    let own = r#"{ "version": 1, "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 2 },
        "nic": { "mtu": 1500, "window": "50KB" },
        "workloads": [{ "kind": "flows", "flows": [{ "from": "host0", "to": "host1", "size": "1MB" }] }] }"#;
    sandbox.write("own.json", own);
    sandbox.write("a.json", r#"{ "version": 1, "nic": { "mtu": 1500, "latency": "1us" } }"#);
    sandbox.write("b.json", r#"{ "version": 1, "nic": { "latency": "2us" } }"#);
    sandbox.write("c.json", r#"{ "version": 1, "nic": { "window": "9KB" } }"#);
    let findings = |files: &str| {
        let command = format!("sweep own.json --vary include={files} --seeds 1 --json");
        sandbox.rocelab(&command).json()["findings"].to_string()
    };
    assert_eq!(findings("a.json,b.json"), "[]");
    let hidden = findings("a.json,c.json");
    assert!(hidden.contains("for `nic.window`. Next"), "{hidden}");
}

#[test]
fn describe_does_not_offer_fast_where_it_is_refused() {
    for scenario in [neighbours("1MB"), set(&incast("1MB"), TRIMMING)] {
        Sandbox::with(&scenario).rocelab("describe s.json").expect(0, &["for DCQCN alone"]);
    }
}
