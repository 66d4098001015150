//! Traffic that real fabrics carry, and the numbers that it must give.

use std::collections::{BTreeMap, BTreeSet};

use rocelab::results::Status;
use rocelab::{Scenario, Simulation};

use crate::support::*;

fn total(rows: &[Row], column: &str) -> f64 {
    rows.iter().map(|row| number(row, column)).sum()
}

#[test]
fn clear_to_send_in_a_class_of_its_own_does_not_wait_behind_an_incast() {
    let workloads = r#"
        { "name": "job", "kind": "broadcast", "ranks": "host[0-1]", "size": "8MiB", "chunk": "128KiB", "clear_to_send": true },
        { "kind": "incast", "senders": "host[2-5]", "receiver": "host0", "size": "10MB" }"#;
    let scenario = set(&star(6, workloads), "nic.ack_dscp=48 nic.dcqcn.enabled=false");
    let time = |scenario| run(scenario).workloads["job"].completion_us;
    let alone = wire_us(f64::from(8 << 20));
    assert!(time(&scenario) > 2.0 * alone);
    assert_near(time(&set(&scenario, "job.clear_to_send_dscp=48")), alone, 0.03);
}

/// The senders fill the buffer and their headroom, before the first CNP can slow them.
fn wide_incast(senders: u32, changes: &str) -> Scenario {
    let workload = format!(
        r#"{{ "kind": "incast", "senders": "host[1-{senders}]", "receiver": "host0", "size": "1MB" }}"#
    );
    set(
        &star(senders + 1, &workload),
        &format!("topology.host_link.rate=400G stop=150us {changes}"),
    )
}

#[test]
fn a_wide_incast_loses_no_cnp_with_any_profile() {
    for (senders, changes) in [
        (63, ""),
        (255, "topology.host_link.rate=800G"),
        (63, "switch.profile=trident3"),
        (95, "switch.profile=tomahawk3"),
        (127, "switch.profile=spectrum3"),
    ] {
        let totals = run(&wide_incast(senders, changes)).totals;
        assert!(totals.cnps > Some(0) && totals.pause_frames > Some(0), "{changes}");
        assert_eq!(totals.drops, Some(0), "{changes}");
    }
}

#[test]
fn cnps_without_a_guarantee_are_lost_when_lossless_traffic_fills_the_pool() {
    let drops = run(&wide_incast(63, "switch.queues.6.guaranteed=0")).drops;
    assert!(!drops.is_empty() && drops.iter().all(|each| each.priority == 6), "{drops:?}");
}

#[test]
fn wred_on_a_lossless_queue_drops_before_anything_pauses() {
    let wred = r#"switch.queues.3.wred={"enabled":true,"kmin":"100KB","kmax":"300KB"}"#;
    let scenario = set(&incast("2MB"), &format!("{wred} nic.timeout=1ms nic.dcqcn.enabled=false"));
    let result = run(&set(&scenario, "switch.queues.3.ecn.enabled=false"));
    assert!(!result.drops.is_empty() && result.drops.iter().all(|each| each.reason == "wred"));
    assert_eq!(result.totals.pause_frames, Some(0));
    // Nothing joins a queue that is over Kmax. A frame takes 17 cells.
    assert!(result.totals.peak_queue_bytes <= Some(300_000 + 18 * 256));
    // With ECN on, data is marked instead.
    assert_eq!(run(&scenario).totals.drops, Some(0));
}

fn random_incasts() -> Scenario {
    let workload = r#"{ "kind": "incast", "senders": "host*", "receiver": "host*", "fan_in": 5,
        "size": "8KiB", "load": "2%", "duration": "20ms" }"#;
    star(8, workload)
}

#[test]
fn random_incasts_come_at_their_load_from_random_senders_to_every_receiver() {
    let sandbox = Sandbox::with(&random_incasts());
    sandbox.rocelab("run s.json --out out").expect(0, &["whole incast"]);
    let flows = sandbox.table("out/flows.csv");
    let mut incasts = BTreeMap::<_, Vec<&Row>>::new();
    for flow in &flows {
        incasts.entry((&flow["to"], &flow["start_us"])).or_default().push(flow);
    }
    // 2% of eight 100G links for 20 ms is 40 MB. Three deviations of 977 arrivals are 10%.
    assert_near(incasts.len() as f64, 40e6 / (5.0 * 8192.0), 0.1);
    for ((receiver, _), flows) in &incasts {
        let senders = BTreeSet::from_iter(flows.iter().map(|flow| &flow["from"]));
        assert!(flows.len() == 5 && senders.len() == 5 && !senders.contains(receiver));
    }
    let pairs = BTreeSet::from_iter(flows.iter().map(|flow| (&flow["from"], &flow["to"])));
    assert_eq!(pairs.len(), 8 * 7);

    let result = &sandbox.json("out/result.json")["workloads"]["incast"];
    assert_eq!(result["incasts"], incasts.len());
    let slowest =
        |flows: &Vec<&Row>| flows.iter().map(|flow| number(flow, "fct_us")).fold(0.0, f64::max);
    let mean = incasts.values().map(slowest).sum::<f64>() / incasts.len() as f64;
    assert_near(at(result, "/incast_us/mean"), mean, 1e-6);
    // Most are alone: a packet reaches the switch, all ten leave it, and an ACK returns.
    assert_near(at(result, "/incast_us/p50"), wire_us(11.0 * 4096.0) + 2.0 * ONE_WAY_US, 0.01);
}

#[test]
fn random_incasts_refuse_keys_that_contradict_them() {
    for (scenario, changes, message) in [
        (random_incasts(), "incast.period=1ms", "no `bursts` or `period`"),
        (random_incasts(), "incast.fan_in=8", "more than the 7 senders"),
        (random_incasts(), "incast.load=0", "no flow arrives"),
        (random_incasts(), "incast.senders=host0 incast.fan_in=1", "to itself"),
        (incast("1KB"), "incast.load=2%", "need a `duration`"),
        (incast("1KB"), "incast.duration=1ms", "add a `load`"),
    ] {
        let error = Simulation::new(&set(&scenario, changes)).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_stripes_of_a_message_are_no_congestion_to_each_other() {
    let job =
        r#"{ "kind": "reduce_scatter", "ranks": "host[0,2]", "size": "8MiB", "queue_pairs": 4 }"#;
    let slowdown =
        |scenario: &Scenario| run(scenario).workloads["reduce_scatter"].slowdown.unwrap();
    let narrow =
        "topology.leaves=2 topology.spines=1 topology.uplink.rate=50G nic.dcqcn.enabled=false";
    for idle in [star(3, job), set(&star(2, job), narrow)] {
        let slowdown = slowdown(&idle);
        assert!(slowdown.mean >= 1.0 && slowdown.max < 1.02, "{slowdown:?}");
    }
    // Four more queue pairs of host0 take half of its link.
    let other = r#"{ "kind": "flows", "flows": [{ "from": "host0", "to": "host1", "size": "3MB", "queue_pairs": 4 }] }"#;
    assert_near(slowdown(&star(3, &format!("{job}, {other}"))).max, 2.0, 0.03);
}

#[test]
fn repeated_naks_do_not_keep_a_queue_pair_resending_for_ever() {
    // Only a message's first packet, with its RETH, is too large for the tunnel.
    let scenario = set(
        &lone("22000"),
        "topology.leaves=2 topology.spines=1 topology.hosts_per_leaf=1 switch.mtu=4200 routing.vxlan=true \
         nic.timeout=400us nic.nak_repeat=50us flows.flows.0.rate=1G stop=20ms",
    );
    let result = run(&scenario);
    finding(&result, "retry_exhausted");
    assert_eq!(result.totals.timeouts, Some(7 + 1));
}

#[test]
fn repeated_naks_end_a_queue_pair_long_before_a_timeout_of_seconds() {
    // Only each message's short last packet fits the switch.
    let scenario = set(&lone("5000"), "switch.mtu=1500 nic.nak_repeat=1us stop=1s");
    for operation in ["write", "read"] {
        let result = run(&set(&scenario, &format!("flows.operation={operation}")));
        finding(&result, "retry_exhausted");
        let totals = result.totals;
        assert_eq!((totals.drops, totals.timeouts), (Some(8192), Some(0)), "{operation}");
    }
}

#[test]
fn the_series_has_what_ports_counted_after_the_last_flow() {
    // Every packet is marked and answered, so a CNP follows the last ACK by its delay.
    let scenario = set(
        &incast("100KB"),
        "switch.queues.3.ecn.kmin=0 switch.queues.3.ecn.kmax=0 switch.queues.3.ecn.mark_at=enqueue \
         nic.dcqcn.min_time_between_cnps=0 nic.dcqcn.rpg_min_rate=100000 nic.dcqcn.cnp_delay=4us",
    );
    let sandbox = Sandbox::with(&scenario);
    sandbox.rocelab("run s.json --out out").expect(0, &[]);
    let marks = total(&sandbox.table("out/ports.csv"), "ecn_marks");
    assert!(marks > 0.0);
    for table in ["out/series.csv", "out/ports.csv"] {
        assert_eq!(total(&sandbox.table(table), "cnps_sent"), marks, "{table}");
    }
}

#[test]
fn a_run_that_idles_until_stop_keeps_the_bins_of_its_traffic() {
    let late = r#"flows.flows.1={"from":"host0","to":"host1","size":1,"start":"2s"}"#;
    let sandbox = Sandbox::with(&set(&lone("1MB"), &format!("{late} stop=1s")));
    let bins = |changes: &str| {
        sandbox.rocelab(&format!("run s.json --out out {changes}"));
        let series = sandbox.table("out/series.csv");
        Vec::from_iter(series.into_iter().filter(|row| row["node"] == "host0"))
    };
    let idle = bins("");
    let [.., last_busy, last] = &idle[..] else { panic!("{idle:?}") };
    assert!(idle.len() > 512 / 4 && idle.len() <= 512);
    assert_near(number(last_busy, "end_us"), wire_us(1e6), 0.05);
    assert_eq!((&last["start_us"], number(last, "end_us")), (&last_busy["end_us"], 1e6));
    assert_near(number(&idle[20], "tx_gbps"), 100.0, 0.01);
    // Traffic after the idle time needs bins too.
    let resumed = bins("--set stop=3s");
    assert!(number(&resumed[0], "end_us") > 2e6 / 512.0);
}

#[test]
fn the_flows_of_a_long_run_are_listed_from_start_to_end() {
    let probes = r#"{ "kind": "probe", "senders": "host0", "receivers": "host1", "period": "1us", "duration": "600ms" }"#;
    let scenario = star(2, probes);
    let result = run(&scenario);
    assert_eq!((result.status, result.listed_flows), (Status::Complete, Some(600_000 / 2)));
    assert_eq!(run(&set(&scenario, "probe.duration=1ms")).listed_flows, None);

    // Of 2,000 flows that end, every one is listed, however many more were planned.
    let sandbox = Sandbox::with(&set(&scenario, "stop=2ms"));
    sandbox
        .rocelab("run s.json --out out")
        .expect(1, &["of the 600,000 flows, spread over the run"]);
    let flows = sandbox.read("out/flows.csv");
    assert_eq!(flows.lines().count() - 1, 2000 + (600_000 - 2000) / 2);
}
