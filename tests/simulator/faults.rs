//! Faults, the watchdog and deadlocks.

use rocelab::results::{RunResult, Severity, Status};
use rocelab::{Scenario, Simulation};

use crate::support::*;

fn load(name: &str) -> Scenario {
    Scenario::load(shipped(name)).unwrap()
}

fn with_fault(scenario: &Scenario, fault: &str) -> Scenario {
    scenario.with("faults", &format!("[{{ {fault} }}]")).unwrap()
}

fn dropped(result: &RunResult, reason: &str) -> u64 {
    result.drops.iter().filter(|drops| drops.reason == reason).map(|drops| drops.packets).sum()
}

/// 20 MB from host0 over spine0 to host1, with spine1 to spare.
fn across() -> Scenario {
    set(
        &lone("20MB"),
        "topology.leaves=2 topology.spines=2 topology.hosts_per_leaf=1 flows.flows.0.via=spine0 nic.timeout=10ms",
    )
}

#[test]
fn a_slow_receiver_holds_back_a_victim_and_nothing_is_dropped() {
    let faulty = run(&load("slow-receiver"));
    let healthy = run(&set(&load("slow-receiver"), "faults=[]"));
    assert!(faulty.passed() && faulty.totals.drops == Some(0));
    assert!(
        faulty.workloads["victim"].completion_us > 3.0 * healthy.workloads["victim"].completion_us
    );
    assert_near(faulty.workloads["culprit"].completion_us, 50e6 * 8.0 / 10e3, 0.001);
}

#[test]
fn a_slow_link_or_receiver_costs_its_share_of_the_time_that_it_lasts() {
    let span = r#""rate": "25G", "at": "200us", "until": "600us""#;
    let base = set(&lone("10MB"), "nic.dcqcn.enabled=false");
    let link = run(&with_fault(&base, &format!(r#""kind": "slow_link", "on": "host1", {span}"#)));
    assert_near(link.totals.duration_us, wire_us(10e6) + 300.0, 0.005);
    // What waits in the receive buffer is taken at once when the fault ends.
    let receiver =
        run(&with_fault(&base, &format!(r#""kind": "slow_receiver", "on": "host1", {span}"#)));
    assert_near(receiver.totals.duration_us, wire_us(10e6) + 300.0, 0.02);
    assert_eq!(
        link.events.iter().map(|event| (event.time_us, &*event.what)).collect::<Vec<_>>(),
        [(200.0, "start"), (600.0, "end")]
    );
}

#[test]
fn a_dead_link_or_switch_loses_packets_until_the_routes_follow() {
    for fault in [
        r#""kind": "link_down", "on": "leaf0", "facing": "spine0""#,
        r#""kind": "switch_down", "on": "spine0""#,
    ] {
        let scenario =
            with_fault(&across(), &format!(r#"{fault}, "at": "300us", "reconvergence": "500us""#));
        let result = run(&scenario);
        assert!(result.passed() && result.totals.timeouts == Some(0));
        assert_near(dropped(&result, "link_down") as f64, 500.0 / wire_us(4096.0), 0.01);
        assert_near(result.totals.duration_us, wire_us(20e6) + 500.0, 0.01);
        let sandbox = Sandbox::with(&scenario);
        sandbox.rocelab("run s.json --out out");
        assert!(sandbox.table("out/flows.csv")[0]["path"].contains("spine1"));
    }
}

#[test]
fn a_link_loses_what_is_in_flight_and_what_is_sent_while_it_is_down() {
    let long = set(&across(), "topology.uplink.cable=20km");
    let result = run(&with_fault(
        &long,
        r#""kind": "link_down", "on": "leaf0", "facing": "spine0", "at": "150us", "until": "160us""#,
    ));
    assert_near(dropped(&result, "link_down") as f64, (100.7 + 10.0) / wire_us(4096.0), 0.01);
}

#[test]
fn a_flapping_link_loses_each_of_its_outages() {
    let result = run(&with_fault(
        &across(),
        r#""kind": "flap", "on": "leaf0", "facing": "spine0", "at": "100us", "down": "50us", "up": "200us", "count": 4"#,
    ));
    assert_eq!(
        (result.status, result.totals.naks, result.events.len()),
        (Status::Complete, Some(4), 8)
    );
    assert_near(dropped(&result, "link_down") as f64, 4.0 * 50.7 / wire_us(4096.0), 0.02);
}

#[test]
fn bit_errors_strike_frames_by_their_length() {
    let base = set(&lone("100MB"), "nic.selective_repeat=true nic.timeout=1ms");
    let result = run(&with_fault(&base, r#""kind": "bit_errors", "on": "host1", "ber": 1e-6"#));
    // About 820 of them, give or take 29.
    let expected =
        result.totals.data_packets.unwrap() as f64 * (1.0 - (-1e-6 * 8.0 * 4158.0f64).exp());
    assert_near(dropped(&result, "link_error") as f64, expected, 0.1);
    assert!(result.passed() && result.totals.payload_bytes == 100_000_000);
}

#[test]
fn losing_the_last_packet_or_the_last_ack_recovers_by_timeout() {
    // The second packet reaches the switch at 1.385 us, and its ACK comes back there at 3.46 us.
    let base = set(&lone("8KiB"), "nic.timeout=1ms");
    for (span, resent) in [
        (r#""on": "host0", "at": "1.2us", "until": "1.3us""#, 2),
        (r#""on": "host1", "at": "3.2us", "until": "3.3us""#, 2),
    ] {
        let result = run(&with_fault(&base, &format!(r#""kind": "link_down", {span}"#)));
        let totals = &result.totals;
        assert_eq!(
            (totals.drops, totals.naks, totals.timeouts, totals.retransmitted_packets),
            (Some(1), Some(0), Some(1), Some(resent)),
            "{span}"
        );
        assert_eq!((result.status, totals.payload_bytes), (Status::Complete, 8192));
        assert_near(totals.duration_us, 1000.0 + 4.0 * wire_us(4096.0) + 2.0 * 1.73, 0.0001);
    }
}

#[test]
fn a_dead_path_ends_in_retry_exhaustion_that_names_the_queue_pair() {
    let result = run(&with_fault(
        &set(&across(), "flows.flows.0.size=4096"),
        r#""kind": "switch_down", "on": "spine*", "reconvergence": "15ms""#,
    ));
    let found = finding(&result, "retry_exhausted");
    assert_eq!(
        (result.status, &*found.place),
        (Status::Incomplete, "queue pair 0 (host0 to host1)")
    );
    assert!(
        found.message.contains("at 80 ms") && found.message.contains("no_route"),
        "{}",
        found.message
    );
    assert_eq!((dropped(&result, "link_down"), dropped(&result, "no_route")), (2, 6));
}

#[test]
fn a_host_that_ignores_cnps_takes_the_link_and_one_that_ignores_pauses_overflows_its_headroom() {
    let deaf =
        Sandbox::with(&with_fault(&incast("8MB"), r#""kind": "ignore_cnps", "on": "host1""#));
    deaf.rocelab("run s.json --out out");
    let slowdowns: Vec<f64> =
        deaf.table("out/flows.csv").iter().map(|flow| number(flow, "slowdown")).collect();
    assert!(
        slowdowns[0] < 1.5 && slowdowns[1..].iter().all(|&slowdown| slowdown > 2.0),
        "{slowdowns:?}"
    );

    let paused = set(
        &incast("2MB"),
        "nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=100KB nic.timeout=1ms",
    );
    let result = run(&with_fault(&paused, r#""kind": "ignore_pauses", "on": "host1""#));
    assert!(result.passed() && !result.drops.is_empty());
    assert!(
        result.drops.iter().all(|drops| drops.peer == "host1" && drops.reason == "headroom_full")
    );
}

#[test]
fn the_watchdog_is_quiet_under_heavy_congestion_that_moves() {
    let heavy =
        set(&load("slow-receiver"), "switch.watchdog.enabled=true switch.watchdog.detection=1ms");
    let result = run(&heavy);
    assert!(result.totals.paused_us > Some(100_000.0));
    assert_eq!((result.totals.watchdog_storms, result.totals.drops), (Some(0), Some(0)));
}

#[test]
fn the_watchdog_fires_on_a_storm_and_acts_as_it_is_told() {
    let storm = |changes: &str| run(&set(&load("pause-storm"), changes));
    let victim_end_ms =
        |result: &RunResult| (result.workloads["victim"].completion_us + 5000.0) / 1000.0;
    let dropping = storm("switch.watchdog.detection=100ms switch.watchdog.restoration=300ms");
    let message = &finding(&dropping, "pfc_watchdog").message;
    assert!(
        message.contains("fired at 100 ms") && message.contains("let go at 1.30 s"),
        "{message}"
    );
    assert!(
        dropping.totals.watchdog_drops > Some(0)
            && dropping.totals.watchdog_drops == Some(dropped(&dropping, "watchdog"))
    );
    assert_near(victim_end_ms(&dropping), 100.0, 0.1);

    let forwarding = storm("switch.watchdog.action=forward");
    let alert = storm("switch.watchdog.action=alert");
    assert_near(victim_end_ms(&forwarding), 200.0, 0.05);
    assert_near(victim_end_ms(&alert), 1000.0, 0.01);
    assert_eq!((forwarding.totals.drops, alert.totals.drops), (Some(0), Some(0)));
    assert_eq!(alert.totals.duration_us, storm("switch.watchdog.enabled=false").totals.duration_us);
    assert!(alert.totals.watchdog_storms > Some(1));
}

#[test]
fn a_storm_without_end_leaves_the_run_stuck_behind_it() {
    let result =
        run(&set(&load("pause-storm"), "switch.watchdog.enabled=false faults.0.until=null"));
    assert!(finding(&result, "waiting").message.contains("the pause storm of host0"));
    assert!(result.findings.iter().all(|finding| finding.code != "pfc_deadlock"));
}

#[test]
fn rerouting_makes_a_deadlock_that_the_watchdog_breaks() {
    let stuck = run(&load("deadlock"));
    let found = finding(&stuck, "pfc_deadlock");
    assert_eq!((stuck.status, found.severity), (Status::Incomplete, Severity::Error));
    // The only loop goes down to each of the two leaves that still have both spines, and up again.
    for (hop, times) in
        [("(to spine0)", 1), ("(to spine1)", 1), ("(to leaf2)", 1), ("(to leaf3)", 1), ("(to ", 4)]
    {
        assert_eq!(found.message.matches(hop).count(), times, "{}", found.message);
    }
    let freed = run(&set(&load("deadlock"), "switch.watchdog.enabled=true"));
    assert_eq!((freed.status, freed.totals.payload_bytes), (Status::Complete, 320_000_000));
    assert_eq!(finding(&freed, "pfc_deadlock").severity, Severity::Warning);
    let healthy = run(&set(&load("deadlock"), "faults=[]"));
    assert!(
        healthy.passed() && healthy.findings.iter().all(|finding| finding.code != "pfc_deadlock")
    );
}

#[test]
fn a_long_pause_is_counted_and_not_simulated() {
    let scenario = set(
        &lone("1MB"),
        r#"nic.timeout=0 faults.0={"kind":"pause_storm","on":"host1","until":"1000s"}"#,
    );
    let sandbox = Sandbox::with(&scenario);
    sandbox.rocelab("run s.json --pcap host1:0");
    // The data, its ACKs and a few pauses, where six million refreshes would fill the capture.
    assert!(std::fs::metadata(sandbox.path("host1_0.pcap")).unwrap().len() < 1_100_000);
    let totals = Simulation::new(&scenario).unwrap().run().totals;
    assert_eq!(totals.pause_refreshes, Some((1000.0 / (65_535.0 * 5.12e-9 / 2.0)) as u64));
    assert_near(totals.duration_us - 1e9, wire_us(1e6), 0.1);
}

#[test]
fn a_flap_without_end_outlasts_the_retries_and_does_not_keep_the_run_going() {
    // The link is never up for as long as a frame is in flight.
    let flap = r#""kind": "flap", "on": "host0", "down": "199us", "up": "1us""#;
    let result = run(&with_fault(&set(&lone("4096"), "nic.timeout=2s"), flap));
    assert_eq!(
        (result.workloads["flows"].fct_us.unwrap().max, &*result.findings[0].code),
        (16e6, "stuck")
    );
}

#[test]
fn a_slow_link_elsewhere_does_not_hide_a_deadlock() {
    let late = r#"switch.watchdog.enabled=true faults.2={"kind":"slow_link","on":"host15","rate":"1Mbps","at":"1000s"}"#;
    assert_eq!(
        finding(&run(&set(&load("deadlock"), late)), "pfc_deadlock").severity,
        Severity::Warning
    );
}

#[test]
fn a_capture_follows_a_links_rate() {
    let sandbox = Sandbox::with(&with_fault(
        &lone("16KiB"),
        r#""kind": "slow_link", "on": "host0", "rate": "1G", "until": "40us""#,
    ));
    sandbox.rocelab("run s.json --pcap host0:0");
    let capture = std::fs::read(sandbox.path("host0_0.pcap")).unwrap();
    let word = |at: usize| u32::from_le_bytes(capture[at..][..4].try_into().unwrap()) as usize;
    let records = std::iter::successors(Some(24), |&at| Some(at + 16 + word(at + 8)));
    // 4,194 and 4,178 bytes at 8 ns each, and then 4,178 at 0.08 ns.
    assert_eq!(
        records.take(4).map(|at| word(at + 4)).collect::<Vec<_>>(),
        [0, 33_552, 66_976, 67_310]
    );
}
