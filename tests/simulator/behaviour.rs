//! Outcomes that can be worked out by hand. At 100 Gb/s a byte takes 0.08 ns.

use std::collections::HashSet;

use rocelab::results::Status;
use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::*;

const BYTE_US: f64 = 0.08e-3;
/// Two 3 m cables, the switch and the receiving NIC.
const FLIGHT_US: f64 = 2.0 * 0.015 + 0.7 + 1.0;

#[test]
fn a_lone_message_takes_its_bytes_and_a_round_trip() {
    // Ten full packets. The first has a RETH, and the others wait behind it at the switch.
    let result = run(&lone("40KiB"));
    let expected = (10.0 * 4178.0 + 16.0 + 4194.0 + 2.0 * 86.0) * BYTE_US + 2.0 * FLIGHT_US;
    assert_near(result.workloads["flows"].completion_us, expected, 1e-12);
    let totals = result.totals;
    assert_eq!(
        (totals.data_packets, totals.data_packet_hops, totals.acks),
        (Some(10), Some(20), Some(1))
    );
}

#[test]
fn depth_and_message_rate_set_the_pace_of_small_messages() {
    let messages = set(&lone("8"), "flows.flows.0.messages=1000");
    let round_trip = 2.0 * (106.0 + 86.0) * BYTE_US + 2.0 * FLIGHT_US;
    let one_by_one = &run(&set(&messages, "flows.flows.0.depth=1")).workloads["flows"];
    assert_near(one_by_one.completion_us, 1000.0 * round_trip, 1e-9);
    assert_eq!(one_by_one.slowdown.unwrap().max, 1.0);
    for limit in ["message_rate", "qp_message_rate"] {
        let limited = run(&set(&messages, &format!("nic.{limit}=2e6")));
        assert_near(limited.totals.duration_us, 999.0 * 0.5 + round_trip, 1e-9);
    }
}

#[test]
fn queue_pairs_share_a_nic_evenly_and_a_paced_one_leaves_the_rest() {
    let fan_out = star(
        4,
        r#"{ "kind": "flows", "flows": [{ "from": "host0", "to": "host[1-3]", "size": "4000KiB" }] }"#,
    );
    let fct = run(&fan_out).workloads["flows"].fct_us.unwrap();
    assert_near(fct.max, 3000.0 * 4178.0 * BYTE_US, 0.005);
    assert!(fct.max - fct.mean < 2.0 * 4178.0 * BYTE_US);
    let paced = run(&set(&fan_out, "flows.flows.0.rate=10G"));
    assert_near(paced.totals.duration_us, 1000.0 * 4178.0 * BYTE_US * 10.0, 0.002);
}

#[test]
fn a_window_is_all_that_a_round_trip_carries() {
    let far = set(&lone("8MiB"), "topology.host_link.delay=25us nic.window=64KiB nic.ack_every=1");
    let round_trip = 100.0 + 2.0 * 1.7 + 2.0 * (4178.0 + 86.0) * BYTE_US;
    assert_near(run(&far).totals.duration_us, 128.0 * round_trip, 0.002);
}

#[test]
fn ingress_groups_pause_at_the_dynamic_threshold() {
    // Five ports set aside 1 MB each, which leaves a pool of 12 MB for four groups at alpha 1/2.
    let changes = "switch.queues.3.ecn.enabled=false switch.buffer.size=17MB switch.buffer.cell=1 \
        switch.queues.3.pfc.alpha=0.5 switch.queues.3.pfc.headroom=1MB";
    let sandbox = Sandbox::with(&set(&incast("10MB"), changes));
    assert_eq!(sandbox.rocelab("run s.json --out out").code, Some(0));
    for port in sandbox
        .table("out/ports.csv")
        .iter()
        .filter(|row| row["node"] == "leaf0" && row["port"] != "0")
    {
        assert_near(number(port, "peak_ingress_bytes"), 0.5 * 12e6 / (1.0 + 4.0 * 0.5), 0.02);
    }
    let pauses = sandbox.table("out/pauses.csv");
    assert!(!pauses.is_empty() && pauses.iter().all(|pause| pause["cause_peer"] == "host0"));
}

#[test]
fn automatic_headroom_holds_the_worst_case_and_is_not_wasteful() {
    // One-byte messages take a whole cell each, and the receiver all but stops.
    let changes = "flows.flows.0.messages=20000 flows.flows.0.depth=20000 topology.host_link.cable=300m \
        switch.queues.3.ecn.enabled=false switch.queues.3.pfc.xoff=100KB nic.receive.rate=1Mbps";
    let sandbox = Sandbox::with(&set(&lone("1"), changes));
    assert_eq!(sandbox.rocelab("run s.json --out out").code, Some(0));
    let ports = sandbox.table("out/ports.csv");
    assert!(ports.iter().all(|port| port["drops"] == "0"));
    let ingress = ports.iter().find(|port| port["peer"] == "host0").unwrap();
    // The frames are 102 bytes on the wire, and are admitted for as long as the pause takes.
    let loop_bytes = (2.0 * 1.5 + 0.7) / BYTE_US + 394.0 * 64.0 + 84.0;
    assert_near(number(ingress, "peak_headroom_bytes"), loop_bytes / 102.0 * 256.0, 0.01);
    assert!(number(ingress, "headroom_bytes") < 1.6 * number(ingress, "peak_headroom_bytes"));
}

#[test]
fn a_slow_host_pauses_and_long_pauses_are_refreshed_and_counted_once() {
    let slow = run(&set(&lone("1MB"), "nic.receive.rate=100Mbps nic.dcqcn.enabled=false"));
    assert_near(slow.totals.duration_us, 80_000.0, 0.001);
    assert_eq!(slow.totals.drops, Some(0));
    assert_eq!(slow.totals.pause_frames, slow.totals.pause_resumes);
    // A refresh goes every half of 65,535 quanta, and each pause loses less than one to rounding.
    let pauses = slow.totals.pause_frames.unwrap() as f64;
    let refreshes = slow.totals.pause_refreshes.unwrap() as f64;
    let periods = slow.totals.paused_us.unwrap() / (65_535.0 * 64.0 * BYTE_US / 2.0);
    assert!(refreshes <= periods && periods < refreshes + pauses);
}

#[test]
fn a_pause_that_is_not_refreshed_expires() {
    let changes = "nic.receive.rate=10Mbps nic.pause.refresh=0 nic.pause.quanta=1000 stop=200us";
    let totals = run(&set(&lone("1MB"), changes)).totals;
    assert_eq!(totals.pause_frames, Some(1));
    assert_near(totals.paused_us.unwrap(), 1000.0 * 64.0 * BYTE_US, 1e-9);
    assert!(totals.drops > Some(0));
}

#[test]
fn only_ecn_capable_packets_are_marked_and_wred_drops_the_others() {
    let lossy = set(
        &incast("1MB"),
        "switch.queues.3.pfc.enabled=false switch.queues.3.wred.enabled=true nic.timeout=1ms",
    );
    let capable = run(&lossy);
    assert!(capable.totals.ecn_marks > Some(0) && capable.totals.drops == Some(0));
    let incapable = run(&set(&lossy, "nic.ecn_capable=false"));
    assert_eq!(incapable.totals.ecn_marks, Some(0));
    assert_eq!(incapable.drops[0].reason, "wred");
}

#[test]
fn marks_follow_the_ramp() {
    // Two senders of 2,000 packets: as each packet is queued, the queue ahead rises evenly to 2,000
    // packets of 17 cells. A quarter is under Kmin, half meets a mean of Pmax / 2, and the rest is over.
    let changes = "incast.senders=host[1-2] nic.dcqcn.enabled=false switch.queues.3.pfc.alpha=inf \
        switch.queues.3.ecn.mark_at=enqueue switch.queues.3.ecn.pmax=40% \
        switch.queues.3.ecn.kmin=8500cells switch.queues.3.ecn.kmax=25500cells";
    let marks = run(&set(&incast("8000KiB"), changes)).totals.ecn_marks.unwrap();
    // Three standard deviations of the 2,000 draws are 52 marks.
    assert!(marks.abs_diff(2000 / 5 + 1000) <= 55, "{marks}");
}

#[test]
fn weights_divide_a_port_and_strict_takes_it_all() {
    let class = |name, dscp, host| {
        format!(
            r#"{{ "name": "{name}", "kind": "incast", "senders": "{host}", "receiver": "host0", "size": "3000KiB", "dscp": {dscp} }}"#
        )
    };
    let two = set(
        &star(3, &[class("a", 26, "host1"), class("b", 8, "host2")].join(",")),
        "nic.dcqcn.enabled=false",
    );
    let alone = 750.0 * 4178.0 * BYTE_US;
    assert_near(
        run(&set(&two, "switch.queues.3.weight=3")).workloads["a"].completion_us,
        alone * 4.0 / 3.0,
        0.02,
    );
    assert_near(
        run(&set(&two, "switch.queues.1.strict=true")).workloads["b"].completion_us,
        alone,
        0.02,
    );
}

#[test]
fn a_queue_pair_at_the_minimum_rate_speeds_up_on_the_timer() {
    // The first CNPs cut to 1 Mb/s, at which a packet takes 33 ms. After 300 us the target gains
    // 100 Gb/s, and the rate goes half way to it.
    let changes = "switch.queues.3.ecn.kmin=0 switch.queues.3.ecn.kmax=0 nic.dcqcn.rate_to_set_on_first_cnp=1 \
        nic.dcqcn.rpg_threshold=0 nic.dcqcn.rpg_hai_rate=100000 incast.senders=host[1-2]";
    let scenario = set(&incast("200KB"), changes);
    let sent_by = |scenario: &Scenario, us| {
        let mut simulation = Simulation::new(scenario).unwrap();
        simulation.advance_to(Time::from_us(us));
        simulation.result().totals.data_packets
    };
    assert_eq!(sent_by(&scenario, 50), sent_by(&scenario, 300));
    assert!(sent_by(&scenario, 330) > sent_by(&scenario, 300));
    let asleep = set(&scenario, "nic.dcqcn.repace=false");
    assert_eq!(sent_by(&asleep, 50), sent_by(&asleep, 33_000));
    assert!(sent_by(&asleep, 34_000) > sent_by(&asleep, 33_000));
}

#[test]
fn ecmp_keeps_a_flow_on_one_path_and_spreads_flows_by_the_seed() {
    let changes = "topology.leaves=2 topology.spines=4 topology.hosts_per_leaf=32";
    let sandbox = Sandbox::with(&set(
        &star(2, r#"{ "kind": "all_to_all", "ranks": "host*", "size": "640KB" }"#),
        changes,
    ));
    let paths = |seed| {
        assert_eq!(sandbox.rocelab(&format!("run s.json --seed {seed} --out out")).code, Some(0));
        sandbox.table("out/flows.csv").iter().map(|flow| flow["path"].clone()).collect::<Vec<_>>()
    };
    let first = paths(1);
    for spine in 0..4 {
        // 2,048 flows cross, so three standard deviations are 59.
        let crossing = first.iter().filter(|path| path.contains(&format!("spine{spine}:"))).count();
        assert!(crossing.abs_diff(512) <= 59, "{crossing}");
        let ports = sandbox.table("out/ports.csv");
        let sent = ports
            .iter()
            .filter(|port| port["node"] == format!("spine{spine}"))
            .map(|port| number(port, "tx_data_packets"));
        assert_eq!(sent.sum::<f64>(), 3.0 * crossing as f64);
    }
    assert_ne!(first, paths(2));
}

#[test]
fn a_permutation_gives_each_host_one_sender_and_one_receiver() {
    let sandbox =
        Sandbox::with(&star(9, r#"{ "kind": "permutation", "hosts": "host*", "size": 1 }"#));
    sandbox.rocelab("run s.json --out out");
    let flows = sandbox.table("out/flows.csv");
    assert!(flows.iter().all(|flow| flow["from"] != flow["to"]));
    for end in ["from", "to"] {
        assert_eq!(flows.iter().map(|flow| &flow[end]).collect::<HashSet<_>>().len(), 9);
    }
}

#[test]
fn an_override_reaches_only_its_ports() {
    let deaf = r#"overrides=[{"on":"leaf0","facing":"host2","switch":{"trust":"none"}}]"#;
    let result = run(&set(
        &incast("20MB"),
        &format!("{deaf} nic.dcqcn.enabled=false nic.timeout=1ms incast.senders=host[1-2]"),
    ));
    assert!(
        !result.drops.is_empty()
            && result.drops.iter().all(|drops| (drops.priority, &*drops.peer) == (0, "host0"))
    );
}

#[test]
fn a_frame_over_the_mtu_ends_in_retry_exhaustion_that_names_the_hop() {
    let small = r#"overrides=[{"on":"leaf0","ports":1,"switch":{"mtu":1500}}]"#;
    let result = run(&set(&lone("4096"), small));
    assert_eq!(
        (result.status, result.totals.timeouts, result.totals.drops),
        (Status::Incomplete, Some(8), Some(8))
    );
    let finding = result.findings.iter().find(|finding| finding.code == "retry_exhausted").unwrap();
    assert!(
        finding.place.contains("host0 to host1")
            && finding.message.contains("leaf0:1 (to host1) dropped 8 packets (mtu_exceeded)")
    );
    assert!(result.workloads["flows"].fct_us.unwrap().p50 >= 8.0 * 4.096 * 1_048_576.0);
}

#[test]
fn a_pfc_deadlock_ends_the_run_and_is_traced_round_its_cycle() {
    let flows = r#"{ "kind": "flows", "flows": [{ "from": "host[0-4]", "to": "host[2-4,0-1]", "size": "50MB" }] }"#;
    let ring = star(2, flows);
    let ring = ring.with("topology", shipped("../topologies/ring-5").to_str().unwrap()).unwrap();
    let result = run(&set(&ring, "nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=40KB"));
    assert_eq!(
        (result.status, result.totals.drops, &*result.findings[0].code),
        (Status::Incomplete, Some(0), "pfc_deadlock")
    );
    assert!(result.totals.duration_us < 100_000.0);
    let mut coarse = run(&set(
        &ring,
        "nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=40KB telemetry.interval=1s",
    ));
    // The distribution of queue depth is sampled from the series.
    coarse.queue_bytes = result.queue_bytes;
    assert_eq!(coarse, result);
    let message = &finding(&result, "waiting").message;
    assert!(
        message.contains("PFC deadlock")
            && (0..5).all(|switch| message.contains(&format!("switch{switch}:"))),
        "{message}"
    );
}

#[test]
fn a_ring_waits_for_a_stalled_rank_and_says_so() {
    let ring = star(4, r#"{ "kind": "all_reduce", "ranks": "host*", "size": "1MB" }"#);
    let result = run(&set(
        &ring,
        r#"nic.timeout=0 overrides=[{"on":"leaf0","facing":"host2","switch":{"mtu":1500}}]"#,
    ));
    assert_eq!((result.status, result.totals.flows), (Status::Incomplete, 24));
    assert!(
        result
            .findings
            .iter()
            .any(|each| each.place == "host3" && each.message.contains("from host2"))
    );
    assert_eq!(result.workloads["all_reduce"].busbw_gbytes_s, None);
}

#[test]
fn naks_that_acknowledge_nothing_do_not_hold_off_the_timeout() {
    // Each message's first packet is too large, and its second keeps drawing NAKs.
    let changes = "switch.mtu=1500 flows.flows.0.messages=2 nic.nak_repeat=1us nic.timeout=100us";
    let totals = run(&set(&lone("5000"), changes)).totals;
    assert!(totals.naks > Some(8) && totals.timeouts == Some(8), "{totals:?}");
}

#[test]
fn telemetry_does_not_change_a_result() {
    // Needless timeouts leave repeats in the fabric after the flow has ended.
    let scenario =
        set(&lone("60KB"), r#"nic.timeout=100us overrides=[{"on":"host1","link":{"rate":"1G"}}]"#);
    // Findings and the distribution of queue depth draw on the series, so they alone may differ.
    let measured = |changes| {
        let mut result = run(&set(&scenario, changes));
        result.findings.clear();
        result.queue_bytes = None;
        result
    };
    assert_eq!(measured(""), measured("telemetry.interval=1s"));
}

#[test]
fn a_later_layer_wins_over_a_narrower_map_entry_and_over_a_static_limit() {
    let plain = set(&incast("8MB"), "nic.dcqcn.enabled=false nic.timeout=1ms");
    for (base, patch) in [
        (r#"switch.dscp_map={"26":3}"#, r#"{"dscp_map":{"24-31":0}}"#),
        ("switch.queues.3.pfc.xoff=100KB", r#"{"queues":{"3":{"pfc":{"alpha":8}}}}"#),
    ] {
        let overridden = set(&plain, &format!(r#"overrides=[{{"on":"leaf0","switch":{patch}}}]"#));
        assert_eq!(run(&set(&overridden, base)).totals, run(&overridden).totals);
        assert_ne!(run(&overridden).totals, run(&plain).totals);
    }
}

#[test]
fn a_knob_takes_its_unit_and_a_computing_rank_says_so() {
    let typed = set(
        &lone("1"),
        "nic.dcqcn.rpg_time_reset=0.9ms nic.dcqcn.rpg_ai_rate=1G nic.dcqcn.rpg_min_dec_fac=80%",
    );
    assert_eq!(
        typed.to_json(),
        set(
            &lone("1"),
            "nic.dcqcn.rpg_time_reset=900 nic.dcqcn.rpg_ai_rate=1000 nic.dcqcn.rpg_min_dec_fac=80"
        )
        .to_json()
    );
    let ring =
        star(2, r#"{ "kind": "all_reduce", "ranks": "host*", "size": 8, "step_time": "1ms" }"#);
    assert!(
        run(&set(&ring, "stop=100us")).findings[1].message.contains("computing, until 1.00 ms")
    );
}

#[test]
fn poisson_arrivals_offer_their_load_in_sizes_of_their_distribution() {
    let workload = r#"{ "kind": "poisson", "hosts": "host*", "load": "20%", "duration": "2ms", "sizes": [[1000, 0.5], [21000, 1]] }"#;
    // Half are 1,000 bytes and half average 11,000. Three standard deviations of 3,333 are 5% and,
    // for their mean size, 6%.
    let totals = run(&star(4, workload)).totals;
    assert_near(totals.flows as f64, 4.0 * 0.2 * 2000.0 / BYTE_US / 6000.0, 0.053);
    assert_near(totals.payload_bytes as f64 / totals.flows as f64, 6000.0, 0.06);
}
