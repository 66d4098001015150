//! Random fabrics and traffic with one planted cause of loss or delay. A run that it harms must have
//! a finding that names that cause and its place, and no run may be blamed on another's cause.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rocelab::Scenario;
use rocelab::results::RunResult;
use serde_json::json;

use super::advice;
use crate::support::*;

/// The changes that plant a cause, and the words that only a finding on that cause has. `HOST`
/// stands for a host that sends, and `Q.` for `switch.queues.3.`.
type Cause = (&'static str, &'static str);

#[rustfmt::skip]
const LOSSES: &[Cause] = &[
    ("Q.pfc.headroom=0", "than the headroom of lossless priority 3 holds"),
    ("switch.buffer.headroom_pool=5KB", "headroom pool of"),
    ("Q.egress.limit=30KB", "reached its egress limit"),
    ("Q.ecn.enabled=false Q.wred.enabled=true Q.wred.kmin=10KB Q.wred.kmax=50KB", "WRED is on for this lossless queue"),
    ("HOST:nic.queues.3.pfc.enabled=false nic.dcqcn.enabled=false incast.size=1MB", "HOST has PFC off on priority 3"),
    (r#"faults.0={"kind":"ignore_pauses","on":"HOST"} nic.dcqcn.enabled=false incast.size=1MB"#, "HOST ignores pauses"),
    ("switch.pause.quanta=20 switch.pause.refresh=0", "pauses run out"),
    ("HOST:nic.dscp_map.26=2 nic.dcqcn.enabled=false incast.size=1MB", "leave HOST by priority 2"),
    ("job.dscp=0 incast.dscp=0 switch.queues.0.egress.limit=50KB", "on lossy priority 0, which has no PFC"),
    ("switch.dscp_map.26=1 switch.queues.1.egress.limit=50KB", "on lossy priority 1, and not on priority 3"),
    ("Q.pfc.enabled=false Q.egress.limit=50KB", "has PFC at the senders"),
    ("Q.pfc.enabled=false nic.queues.3.pfc.enabled=false Q.ingress.limit=20KB", "` has no PFC"),
    ("leaf0:switch.mtu=1000", "over this port's MTU of 1000"),
    ("leaf0:switch.loss=0.01", "`switch.loss`"),
    (r#"faults.0={"kind":"bit_errors","on":"HOST","ber":1e-6}"#, "arrived corrupted"),
    (r#"faults.0={"kind":"link_down","on":"HOST","at":"5us","until":"50us"}"#, "the link was down"),
    (r#"faults.0={"kind":"pause_storm","on":"host0","until":"9ms"} switch.watchdog.enabled=true switch.watchdog.detection=5ms switch.watchdog.restoration=1ms"#, "the watchdog fired"),
];

#[rustfmt::skip]
const DELAYS: &[Cause] = &[
    ("job.step_time=300us", "`step_time` sets the pace"),
    ("job.jitter=20ms", "since `jitter` starts"),
    ("nic.window=1KB", "a window of 1 KB"),
    ("nic.dcqcn.rpg_max_rate=1000", "limits each queue pair to 1Gbps"),
    (r#"tenants.0={"name":"t","rate":"1G"} job.tenant=t"#, "tenant is limited to 1Gbps"),
    ("nic.message_rate=5000", "starts a message every 200 us"),
    (r#"faults.0={"kind":"slow_link","on":"HOST","rate":"1G"}"#, "ran at 1Gbps"),
    (r#"faults.0={"kind":"pause_storm","on":"HOST","until":"10ms"}"#, "NIC paused its link for 10 ms"),
];

/// A Clos on which a collective runs beside an incast, with thresholds that make PFC act.
fn fabric(random: &mut StdRng) -> (Scenario, String) {
    let leaves = random.random_range(1..=3);
    let below = random.random_range(if leaves == 1 { 4..=6 } else { 2..=3 });
    let hosts = leaves * below;
    let mut pick = |options: &[&'static str]| *options.choose(random).unwrap();
    let scenario = json!({
        "topology": {
            "leaves": leaves, "spines": if leaves == 1 { 0 } else { 2 }, "hosts_per_leaf": below,
            "host_link": { "rate": pick(&["25G", "100G", "400G"]), "cable": pick(&["1m", "3m", "30m"]) },
            "uplink": { "rate": "400G", "cable": pick(&["3m", "100m"]) },
        },
        "switch": { "queues": { "3": { "pfc": { "xoff": pick(&["40KB", "100KB"]) }, "ecn": { "kmin": "30KB" } } } },
        "nic": { "mtu": pick(&["1500", "4200"]).parse::<u32>().unwrap(), "timeout": "20ms", "selective_repeat": pick(&["on", "off"]) == "on" },
        "workloads": [
            {
                "name": "job", "kind": pick(&["all_reduce", "all_gather", "reduce_scatter"]), "ranks": "host*",
                "size": pick(&["500KB", "1MB"]), "placement": pick(&["ordered", "random"]),
            },
            { "kind": "incast", "senders": format!("host[1-{}]", hosts - 1), "receiver": "host0", "size": pick(&["200KB", "400KB"]) },
        ],
        "seed": random.random_range(1..1_000_000),
    });
    (scenario.to_string().parse().unwrap(), format!("host{}", random.random_range(1..hosts)))
}

/// Plants each of `causes` in several fabrics. `is_harmed` takes the run without it and the run with it.
fn assert_blamed(causes: &[Cause], changes: &str, is_harmed: fn(&RunResult, &RunResult) -> bool) {
    let seeds = std::env::var("ROCELAB_CASES").map_or(8, |cases| cases.parse().unwrap());
    let mut harmed = vec![0; causes.len()];
    for seed in 0..seeds {
        let (scenario, host) = fabric(&mut StdRng::seed_from_u64(seed));
        let scenario = set(&scenario, changes);
        let fill = |text: &str| text.replace("HOST", &host).replace("Q.", "switch.queues.3.");
        let healthy = run(&scenario);
        for (&(plant, words), harmed) in causes.iter().zip(&mut harmed) {
            let result = run(&set(&scenario, &fill(plant)));
            let of_run = Vec::from_iter(
                result.findings.iter().filter(|each| each.message.contains(". Next: ")),
            );
            let saying = |words| of_run.iter().find(|each| each.message.contains(&fill(words)));
            let case = format!("seed {seed}, {}: {of_run:#?}", fill(plant));
            for &(_, other) in [LOSSES, DELAYS].concat().iter().filter(|other| other.1 != words) {
                assert!(saying(other).is_none(), "blamed on {other:?}: {case}");
            }
            assert_places(&result, &case);
            if is_harmed(&healthy, &result) {
                let found = saying(words).unwrap_or_else(|| panic!("no {words:?}: {case}"));
                assert!(!advice(found).is_empty(), "{case}");
                *harmed += 1;
            }
        }
    }
    assert!(
        harmed.iter().all(|&count| count >= seeds / 4),
        "too few cases were harmed: {harmed:?}"
    );
}

/// The port that dropped most, and a NIC that timed out, are the places of findings.
fn assert_places(result: &RunResult, case: &str) {
    let findings = || result.findings.iter().filter(|each| each.message.contains(". Next: "));
    if let Some(drops) = result.drops.first() {
        let place = format!("{}:{} (to {})", drops.node, drops.port, drops.peer);
        let dropped = format!("dropped {} ", drops.packets);
        assert!(
            findings().any(|each| each.place == place && each.message.contains(&dropped)),
            "{place}: {case}"
        );
    }
    let timeout = findings().find(|each| each.code == "retransmit_timeout");
    assert_eq!(timeout.is_some(), result.totals.timeouts > Some(0), "{case}");
}

#[test]
fn every_loss_is_blamed_on_its_cause() {
    assert_blamed(LOSSES, "", |healthy, result| {
        assert_eq!((healthy.totals.drops, healthy.totals.timeouts), (Some(0), Some(0)));
        result.totals.drops > Some(0)
    });
}

#[test]
fn every_slow_job_is_blamed_on_its_cause() {
    assert_blamed(DELAYS, "incast.size=1", |healthy, result| {
        result.workloads["job"].completion_us > 3.0 * healthy.workloads["job"].completion_us
    });
}

#[test]
fn a_timeout_without_a_loss_is_blamed_on_delay() {
    let mut timed_out = 0;
    for seed in 0..8 {
        let (scenario, _) = fabric(&mut StdRng::seed_from_u64(seed));
        let result = run(&set(&scenario, "nic.timeout=10us nic.retries=100 stop=2ms"));
        if result.totals.timeouts > Some(0) {
            assert!(
                finding(&result, "retransmit_timeout").message.contains("nothing was lost"),
                "seed {seed}"
            );
            timed_out += 1;
        }
    }
    assert!(timed_out >= 4, "{timed_out}");
}
