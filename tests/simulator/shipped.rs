//! The files that come with the project.

use std::path::Path;

use rocelab::Scenario;
use rocelab::results::Status;

use crate::support::*;

fn load(name: &str) -> Scenario {
    Scenario::load(shipped(name)).unwrap()
}

fn files(folder: &str) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
}

#[test]
fn every_scenario_but_the_deadlock_passes_and_its_resolved_form_fits_the_schema() {
    let schema = serde_json::from_str(&Sandbox::new().rocelab("schema").out).unwrap();
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("schema.json", schema).unwrap();
    let index = compiler.compile("schema.json", &mut schemas).unwrap();
    for file in [files("scenarios"), files("scenarios/suite"), files("scenarios/suite/2")].concat()
    {
        let scenario = Scenario::load(&file).unwrap();
        assert_eq!(run(&scenario).passed(), !file.ends_with("deadlock.json"), "{file:?}");
        let mut resolved: serde_json::Value = serde_json::from_str(&scenario.to_json()).unwrap();
        schemas.validate(&resolved, index).unwrap();
        resolved["switch"]["queues"]["3"]["ecn"]["kmn"] = 1.into();
        assert!(schemas.validate(&resolved, index).is_err());
    }
}

#[test]
fn every_topology_carries_a_permutation() {
    for file in files("topologies") {
        let scenario = star(2, r#"{ "kind": "permutation", "hosts": "host*", "size": "10KB" }"#);
        assert!(
            run(&scenario.with("topology", file.to_str().unwrap()).unwrap()).passed(),
            "{file:?}"
        );
    }
}

#[test]
fn one_flow_has_the_goodput_of_the_wire_format() {
    for (mtu, packets) in [(9000, 16.0), (1500, 64.0)] {
        let result = run(&set(&load("one-flow"), &format!("nic.mtu={mtu}")));
        let expected = 100.0 * 65_536.0 / (65_536.0 + 82.0 * packets + 16.0);
        assert_near(result.workloads["write"].goodput_gbps, expected, 0.003);
    }
}

#[test]
fn allreduce_is_bound_by_the_link_when_large_and_by_its_steps_when_small() {
    let large = &run(&load("allreduce")).workloads["allreduce"];
    assert!((46.0..=49.1).contains(&large.busbw_gbytes_s.unwrap()));
    assert_near(large.algbw_gbytes_s.unwrap(), 268_435_456.0 / large.completion_us / 1000.0, 1e-9);
    assert_near(large.busbw_gbytes_s.unwrap(), large.algbw_gbytes_s.unwrap() * 30.0 / 16.0, 1e-9);

    // Each step sends 1024 bytes with a RETH and immediate data, and the last is acknowledged.
    let small = &run(&set(&load("allreduce"), "allreduce.size=16KiB")).workloads["allreduce"];
    let one_way = |wire_bytes: f64| 2.0 * (wire_bytes * 0.02e-3 + 0.015) + 0.7 + 1.0;
    let ack = 86.0 * 0.02e-3;
    // From the second step on, the data leaves behind the ACK for the step before.
    assert_near(
        small.completion_us,
        30.0 * one_way(1024.0 + 102.0) + 29.0 * ack + one_way(86.0),
        1e-9,
    );
}

#[test]
fn the_incast_survives_losing_ecn_pfc_or_headroom_in_the_right_ways() {
    let no_ecn = set(&load("incast"), "switch.queues.3.ecn.enabled=false");
    let paused = run(&no_ecn).totals;
    assert!(paused.pause_frames > run(&load("incast")).totals.pause_frames);
    assert_eq!((paused.drops, paused.ecn_marks), (Some(0), Some(0)));

    let lossy = run(&set(&no_ecn, "switch.queues.3.pfc.enabled=false"));
    assert!(
        lossy.totals.drops > Some(0) && lossy.totals.retransmitted_packets >= lossy.totals.drops
    );
    assert_eq!((lossy.status, lossy.totals.payload_bytes), (Status::Complete, 160_000_000));
    assert_eq!(lossy.totals.pause_frames, Some(0));
    assert!(lossy.drops.iter().all(|drops| drops.reason == "egress_limit"));

    let short = run(&set(&no_ecn, "switch.queues.3.pfc.headroom=0"));
    assert!(short.totals.pause_frames > Some(0) && short.totals.drops > Some(0));
    assert!(short.drops.iter().all(|drops| drops.reason == "headroom_full"));
    assert_eq!(Some(short.drops.iter().map(|drops| drops.packets).sum()), short.totals.drops);
}
