//! Reduction in the switches, against sums worked out by hand.

use rocelab::{Scenario, Simulation};

use crate::support::*;

const MIB: f64 = 1_048_576.0;
const LEAF_SPINE: &str = "topology.leaves=4 topology.spines=2 topology.hosts_per_leaf=2";
const THREE_TIERS: &str = "topology.pods=2 topology.leaves=2 topology.spines=2 topology.cores=2 topology.hosts_per_leaf=2";
const RAILS: &str = "topology.leaves=8 topology.rails=8 topology.hosts_per_leaf=2";

/// An in-network AllReduce of 8 MiB over eight hosts on one switch, with `changes`.
fn all_reduce(changes: &str) -> Scenario {
    let workload = r#"{ "name": "c", "kind": "all_reduce", "algorithm": "in_network",
        "ranks": "host*", "size": "8MiB" }"#;
    set(&star(8, workload), changes)
}

fn time(changes: &str) -> f64 {
    let result = run(&all_reduce(changes));
    assert!(result.passed() && result.totals.drops == Some(0), "{:?}", result.findings);
    result.workloads["c"].iteration_us.unwrap().max
}

#[track_caller]
fn assert_within_5_percent_above(found: f64, least: f64) {
    assert!((least..least * 1.05).contains(&found), "{found} for {least}");
}

#[test]
fn it_takes_the_time_of_one_buffer_and_a_ring_nearly_twice_that() {
    for topology in ["", LEAF_SPINE, THREE_TIERS] {
        let in_network = time(topology);
        assert_within_5_percent_above(in_network, wire_us(8.0 * MIB));
        // A ring of eight sends 2 × 7/8 of the buffer.
        let ring = time(&format!("{topology} c.algorithm=ring"));
        assert!(ring / in_network > 1.75 / 1.05, "{topology}: {ring} and {in_network}");
    }
}

#[test]
fn each_nic_of_a_server_carries_an_eighth_each_way() {
    let result = run(&all_reduce(&format!("{RAILS} c.size=24MiB")));
    let job = &result.workloads["c"];
    let in_network = job.iteration_us.unwrap().max;
    assert_within_5_percent_above(in_network, wire_us(3.0 * MIB));
    // Each server gets one result. Inside it, seven eighths are scattered and gathered by each GPU.
    let size = 24 << 20;
    assert_eq!((job.payload_bytes, job.local_bytes), (2 * 15 * size, Some(2 * 14 * size)));
    // A ring of 16 sends 2 × 15/16 of the buffer.
    let ring = time(&format!("{RAILS} c.size=24MiB c.algorithm=ring"));
    assert!(ring / in_network > 1.875 / 1.05, "{ring} and {in_network}");
}

#[test]
fn the_librarys_keys_do_not_reach_into_a_tree() {
    let servers = format!("{LEAF_SPINE} topology.server.gpus=2 c.size=1MiB");
    let tuned = time(&format!("{servers} c.library=nccl c.queue_pairs=3"));
    assert_eq!(tuned, time(&servers));
}

#[test]
fn a_slow_link_inside_the_servers_sets_the_pace() {
    // Each GPU sends 7/8 of the buffer to scatter it, and as much to gather it.
    let found = time(&format!("{RAILS} c.size=4MiB topology.server.rate=200G"));
    assert_within_5_percent_above(found, 2.0 * 7.0 / 8.0 * 4.0 * MIB * 8.0 / 200e3);
}

#[test]
fn each_link_of_the_tree_carries_the_buffer_once_each_way() {
    let sandbox = Sandbox::with(&all_reduce(&format!("{THREE_TIERS} c.size=1MiB")));
    sandbox.rocelab("run s.json --out out").expect(0, &[]);
    let ports = sandbox.table("out/ports.csv");
    // 8 links to hosts, 8 from leaves to spines, and 4 from spines to cores.
    assert_eq!(ports.len(), 2 * (8 + 8 + 4));
    let used = ports.iter().map(|row| number(row, "tx_data_packets")).filter(|&sent| sent > 0.0);
    assert_eq!(Vec::from_iter(used), [256.0; 2 * (8 + 4 + 2)]);
}

#[test]
fn trees_from_one_leaf_take_different_spines() {
    let two_jobs = r#"c.ranks=host0,host2 c.size=4MiB workloads.1={"kind":"all_reduce","algorithm":"in_network","ranks":"host1,host3","size":"4MiB"}"#;
    assert_within_5_percent_above(time(&format!("{LEAF_SPINE} {two_jobs}")), wire_us(4.0 * MIB));
}

#[test]
fn a_low_rate_sets_the_pace_and_is_shared_by_a_switchs_trees() {
    let at_25g = 2.0 * MIB * 8.0 / 25e3;
    for shape in [LEAF_SPINE, "c.channels=2"] {
        let found = time(&format!("{shape} c.size=2MiB switch.reduction.rate=25G"));
        assert_within_5_percent_above(found, at_25g);
    }
    let slow = run(&all_reduce("c.size=1MiB switch.reduction.rate=25G"));
    assert!(finding(&slow, "latency_bound").message.contains("`switch.reduction.rate`"));
}

#[test]
fn a_low_capacity_lets_so_much_through_in_each_round_trip() {
    // One chunk goes up whole, and then comes down whole.
    let round_trip = 2.0 * wire_us(16_384.0) + ONE_WAY_US;
    assert_near(time("c.size=1MiB switch.reduction.capacity=16KiB"), 64.0 * round_trip, 0.01);
    let error = Simulation::new(&all_reduce("switch.reduction.capacity=0")).unwrap_err();
    assert!(error.to_string().contains("leaf0 has no capacity"), "{error}");
}

#[test]
fn a_slow_rank_holds_the_tree_back() {
    let slow = r#"overrides.0={"on":"host5","link":{"rate":"25G"}}"#;
    let found = time(&format!("{LEAF_SPINE} c.size=2MiB {slow}"));
    assert_within_5_percent_above(found, 4.0 * wire_us(2.0 * MIB));
}

#[test]
fn its_packets_share_queues_marks_and_pauses() {
    let other = r#"c.ranks=host[0-2] c.size=4MiB workloads.1={"kind":"flows","flows":[{"from":"host7","to":"host0","size":"4MiB"}]}"#;
    let marked = run(&all_reduce(other));
    assert!(marked.passed() && marked.totals.cnps > Some(0));
    let paused =
        run(&all_reduce(&format!("{other} nic.dcqcn.enabled=false switch.buffer.size=4MiB")));
    assert!(paused.totals.pause_frames > Some(0) && paused.totals.drops == Some(0));
    // The link to host0 carries both.
    assert_within_5_percent_above(paused.totals.duration_us, wire_us(8.0 * MIB));
}

#[test]
fn losses_are_recovered_alike_on_any_number_of_threads() {
    let lossy = all_reduce(&format!("{THREE_TIERS} c.size=500KB switch.loss=1% nic.timeout=100us"));
    let result = run(&lossy);
    assert!(result.totals.retransmitted_packets > Some(0));
    assert_eq!(result.totals.payload_bytes, 8 * 500_000);
    assert!(Simulation::with_threads(&lossy, 3).unwrap().run() == result);
}

#[test]
fn it_runs_as_a_step_of_training_and_for_a_range_of_sizes() {
    let job = r#"{ "name": "c", "kind": "training", "ranks": "host*", "iterations": 2,
        "steps": [{ "kind": "compute", "time": "100us" },
                  { "kind": "all_reduce", "algorithm": "in_network", "size": "2MiB" }] }"#;
    let iteration = run(&star(4, job)).workloads["c"].iteration_us.unwrap().max;
    assert_within_5_percent_above(iteration, 100.0 + wire_us(2.0 * MIB));
    let sizes = run(&all_reduce("c.min_size=1 c.size_factor=100 c.size=10000 c.iterations=2"));
    assert_eq!(sizes.totals.payload_bytes, 2 * 8 * 10_101);
}

#[test]
fn a_dead_link_of_the_tree_is_named() {
    let down =
        r#"c.size=1MiB nic.timeout=100us faults.0={"kind":"link_down","on":"host1","at":"20us"}"#;
    let result = run(&all_reduce(down));
    assert!(!result.passed());
    let failed = result.findings.iter().filter(|each| each.code == "retry_exhausted");
    assert!(format!("{:?}", Vec::from_iter(failed)).contains("leaf0 to host1"));
}

#[test]
fn a_replay_refuses_it_by_name() {
    let sandbox = Sandbox::with(&all_reduce(""));
    sandbox.write(
        "lab.json",
        r#"{ "hosts": { "host*": { "device": "a" } }, "program": "./nothing" }"#,
    );
    sandbox.rocelab("replay s.json --lab lab.json").expect(2, &["`in_network`"]);
}
