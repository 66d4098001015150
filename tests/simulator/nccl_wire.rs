//! NCCL as it is on the wire, against the rules of its source worked out by hand.

use std::collections::{BTreeMap, BTreeSet};

use rocelab::Scenario;
use serde_json::json;

use crate::support::*;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// Eight GPUs and eight NICs in each host.
const RAILS: &str = "topology.server.gpus=8 topology.links_per_host=8";
const FAST: &str = "topology.host_link.rate=400Gbps";

fn job(hosts: u32, kind: &str, size: u64, changes: &str) -> Scenario {
    let keys = format!(r#""kind": "{kind}", "size": {size}, "ranks": "host*", "library": "nccl""#);
    let scenario = star(hosts, &format!(r#"{{ "name": "c", {keys} }}"#));
    set(&scenario, format!("nic.dcqcn.enabled=false {changes}").trim())
}

/// A row of `flows.csv`. An end is the number of a host and of its GPU.
#[derive(Debug)]
struct Message {
    queue_pair: u64,
    from: [u64; 2],
    to: [u64; 2],
    size: u64,
    start: f64,
    end: f64,
}

/// The messages of a run, by queue pair and then in order.
fn messages(scenario: &Scenario) -> Vec<Message> {
    let sandbox = Sandbox::with(scenario);
    sandbox.rocelab("run s.json --out o").expect(0, &[]);
    let mut rows = sandbox.table("o/flows.csv");
    rows.sort_by_key(|row| [number(row, "queue_pair") as u64, number(row, "step") as u64]);
    let message = |row: &Row| {
        let end = |side: &str| {
            [row[side][4..].parse().unwrap(), number(row, &format!("{side}_gpu")) as u64]
        };
        Message {
            queue_pair: number(row, "queue_pair") as u64,
            from: end("from"),
            to: end("to"),
            size: number(row, "size_bytes") as u64,
            start: number(row, "start_us"),
            end: number(row, "start_us") + number(row, "fct_us"),
        }
    };
    rows.iter().map(message).collect()
}

/// The sizes of the messages on each queue pair that leaves the first host.
fn sizes(scenario: &Scenario) -> Vec<Vec<u64>> {
    let mut all = messages(scenario);
    all.retain(|message| message.from[0] == 0);
    let queue_pairs = all.chunk_by(|a, b| a.queue_pair == b.queue_pair);
    queue_pairs.map(|messages| messages.iter().map(|message| message.size).collect()).collect()
}

#[test]
fn eight_nics_carry_sixteen_rings() {
    let all = messages(&job(2, "all_gather", MIB, &format!("{RAILS} {FAST}")));
    let mut by_nic = BTreeMap::<_, BTreeSet<_>>::new();
    all.iter().for_each(|each| _ = by_nic.entry(each.to).or_default().insert(each.queue_pair));
    assert_eq!(Vec::from_iter(by_nic.values().map(BTreeSet::len)), [2; 16]);
    // Each ring leaves each server once, with 15 steps of a 16th of its 16th.
    assert_eq!(all.len(), 16 * 2 * 15);
    assert!(all.iter().all(|each| each.size == MIB / 256));
}

#[test]
fn channels_follow_the_nics_and_the_size_unless_they_are_given() {
    for (size, changes, channels) in [
        (MIB, "", 2),
        (MIB, FAST, 4),
        (96 * KIB, FAST, 3),
        (8, FAST, 1),
        (96 * KIB, "c.channels=5", 5),
        (MIB, "c.library=plain", 1),
        // Both trees join the two hosts, and each is a channel.
        (MIB, "c.algorithm=tree", 2),
    ] {
        assert_eq!(sizes(&job(2, "all_reduce", size, changes)).len(), channels, "{size} {changes}");
    }
}

#[test]
fn a_ring_writes_whole_slices_and_then_halves_the_rest() {
    // Two channels and two ranks make blocks of 5 MiB.
    let slices = vec![MIB, MIB, MIB, MIB, MIB / 2, MIB / 2];
    assert_eq!(sizes(&job(2, "all_gather", 20 * MIB, "")), [slices.clone(), slices]);
    assert_eq!(sizes(&job(2, "all_gather", MIB, "c.chunk=64KiB")), [[64 * KIB; 4]; 2]);
}

#[test]
fn a_send_has_chunks_and_channels_by_its_size() {
    let chunks = |count: usize, size: u64, rest: &[u64]| [&vec![size; count][..], rest].concat();
    for kind in ["broadcast", "sendrecv"] {
        for (size, changes, expected) in [
            (100 * KIB, "", vec![chunks(3, 32 * KIB, &[4 * KIB])]),
            (MIB - 1, "", vec![chunks(15, 64 * KIB, &[64 * KIB - 1])]),
            (MIB, "", vec![chunks(8, 128 * KIB, &[])]),
            (MIB, "c.chunk=1MB", vec![chunks(1, 1_000_000, &[MIB - 1_000_000])]),
            // 50 GB/s over 14 is four channels, once rounded up.
            (2 * MIB, FAST, vec![chunks(4, 128 * KIB, &[]); 4]),
            (256 * KIB, FAST, vec![chunks(2, 64 * KIB, &[]); 2]),
        ] {
            assert_eq!(sizes(&job(2, kind, size, changes)), expected, "{kind} {size} {changes}");
        }
    }
}

#[test]
fn queue_pairs_take_whole_messages_in_turn_or_split_them() {
    let sent =
        |size, changes| sizes(&job(2, "broadcast", size, &format!("c.queue_pairs=3 {changes}")));
    let whole = 32 * KIB;
    assert_eq!(sent(3 * whole + 5, ""), [vec![whole, 5], vec![whole], vec![whole]]);
    assert_eq!(sent(7, "c.iterations=4"), [vec![7, 7], vec![7], vec![7]]);
    // A third of 1,000 is rounded up to 3 × 128.
    assert_eq!(sent(1000, "c.split_data_on_qps=true"), [[384], [384], [232]]);
    assert_eq!(sent(1000, "c.library=plain"), [[334], [333], [333]]);
}

/// With 10 km cables a round trip takes 200 us, and far longer than sending a window does.
#[test]
fn a_window_of_messages_leaves_in_each_round_trip() {
    let far = "topology.host_link.cable=10km";
    for (kind, size, changes, window) in [
        ("broadcast", MIB, "c.chunk=16KiB", 8),
        // The queue pairs do not enlarge the window.
        ("broadcast", MIB, "c.chunk=16KiB c.queue_pairs=4", 8),
        // A receiver's 16 slots serve eight senders, or four.
        ("all_to_all", MIB, "c.chunk=4KiB topology.server.gpus=8", 2),
        ("all_to_all", MIB, "c.chunk=4KiB topology.server.gpus=4", 4),
        // A ring has buffer for four slices, but each step waits for the last.
        ("all_gather", MIB, "c.chunk=16KiB c.channels=1", 2),
    ] {
        let mut all = messages(&job(2, kind, size, &format!("{far} {changes}")));
        all.retain(|each| each.from == [0, 0] && each.to == [1, 0]);
        let first = all.iter().map(|each| each.start).fold(f64::MAX, f64::min);
        let early = all.iter().filter(|each| each.start < first + 90.0).count();
        assert_eq!(early, window, "{kind} {changes}");
    }
}

#[test]
fn an_all_to_all_takes_servers_at_triangular_offsets() {
    // On one channel, each batch is the eight ranks of one server.
    let changes = "topology.server.gpus=8 c.channels=1";
    let mut all = messages(&job(7, "all_to_all", 56 * 4 * KIB, changes));
    all.retain(|each| each.from[0] == 2 && each.from[1] == 0);
    all.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut offsets = Vec::from_iter(all.iter().map(|each| (each.to[0] + 7 - 2) % 7));
    offsets.dedup();
    // 0, 1, 3, 6, 10, 15, 21, 28 modulo 8, less the 0 and the 7.
    assert_eq!(offsets, [1, 3, 6, 2, 5, 4]);
}

#[test]
fn pxn_gives_a_servers_senders_one_connection_to_each_receiver() {
    let shared = messages(&job(2, "all_to_all", 16 * 64 * KIB, RAILS));
    assert!(shared.iter().all(|each| each.from[1] == each.to[1]));
    // Eight senders each have two chunks for a receiver.
    assert_eq!(sizes(&job(2, "all_to_all", 16 * 64 * KIB, RAILS)), [[32 * KIB; 16]; 8]);
    let apart = job(2, "all_to_all", 16 * 64 * KIB, &format!("{RAILS} c.pxn=false"));
    assert_eq!(sizes(&apart), [[32 * KIB; 2]; 64]);
}

#[test]
fn a_shared_connection_waits_for_its_slowest_sender() {
    let steps =
        r#"[{ "kind": "compute", "time": "10us" }, { "kind": "all_to_all", "size": "64KiB" }]"#;
    let keys = format!(
        r#"{{ "kind": "training", "ranks": "host*", "library": "nccl", "steps": {steps},
            "stragglers": [{{ "on": "host0:5", "slowdown": 10 }}] }}"#
    );
    let all = messages(&set(&star(2, &keys), RAILS));
    let late = |each: &Message| each.from[0] == 0 || each.to == [0, 5];
    assert_eq!(all.len(), 2 * 64);
    assert!(all.iter().all(|each| if late(each) { each.start >= 100.0 } else { each.end < 50.0 }));
}

#[test]
fn clear_to_send_is_64_bytes_on_the_way_of_the_first_queue_pairs_acks() {
    let spines = "topology.leaves=2 topology.spines=8 c.queue_pairs=2";
    for seed in 1..4 {
        let sandbox = Sandbox::with(&job(1, "broadcast", 4096, &format!("{spines} seed={seed}")));
        sandbox.rocelab("run s.json --out o").expect(0, &[]);
        let ports = sandbox.table("o/ports.csv");
        let upward =
            ports.iter().filter(|row| row["node"] == "leaf1" && row["peer"].starts_with("spine"));
        let bytes = upward.map(|row| number(row, "tx_wire_bytes")).filter(|&bytes| bytes > 0.0);
        // Ethernet, IP, UDP, BTH, ICRC, FCS and the gap are 82. A WRITE adds RETH and its immediate, and an
        // ACK adds AETH.
        assert_eq!(Vec::from_iter(bytes), [(82.0 + 16.0 + 4.0 + 64.0) + (82.0 + 4.0)]);
    }
}

#[test]
fn an_idle_fabric_runs_near_its_line_rate() {
    // A NIC carries 4,096 bytes in each 4,178.
    let nic = 12.5 * 4096.0 / 4178.0;
    for (hosts, kind, size, changes, busbw) in [
        (4, "all_reduce", 8 * MIB, "", nic),
        (2, "sendrecv", 16 * MIB, "c.queue_pairs=2", nic),
        (2, "all_gather", 64 * MIB, RAILS, 8.0 * nic),
        // Eight of a rank's 15 peers are outside its server.
        (2, "all_to_all", 8 * MIB, RAILS, nic * 15.0 / 8.0),
    ] {
        let result = run(&job(hosts, kind, size, changes));
        let share = result.workloads["c"].busbw_gbytes_s.unwrap() / busbw;
        assert!((0.95..1.0).contains(&share), "{kind}: {share}");
    }
}

#[test]
fn every_byte_arrives_in_calls_that_share_their_queue_pairs() {
    let shapes = [
        ("topology.hosts_per_leaf=11", 11),
        ("topology.server.gpus=4 topology.links_per_host=4", 12),
        ("topology.server.gpus=6 topology.links_per_host=3 c.ranks=host0:1,host1,host0:4", 8),
    ];
    let tunings = [
        "c.queue_pairs=3 c.channels=3 c.chunk=7KB",
        "c.queue_pairs=2 c.split_data_on_qps=true c.pxn=false c.step_time=1us",
        "c.clear_to_send=false",
    ];
    let kinds = [
        ("all_reduce", "", 2),
        ("all_reduce", "c.algorithm=tree", 2),
        ("all_reduce", "c.algorithm=halving_doubling", 2),
        ("reduce_scatter", "", 1),
        ("broadcast", "", 1),
        ("all_to_all", "", 1),
        ("all_to_all", "c.skew=3", 1),
    ];
    for ((shape, ranks), tuning) in shapes.into_iter().flat_map(|a| tunings.map(|b| (a, b))) {
        for (kind, keys, passes) in kinds {
            let sizes = "c.min_size=3 c.size_factor=1000 c.iterations=2";
            let changes = format!("{shape} {FAST} {tuning} {sizes} {keys}");
            let result = run(&job(3, kind, 100_001, &changes));
            let expected = 2 * passes * (ranks - 1) * (3 + 3000 + 100_001);
            assert!(result.passed(), "{kind} {changes}");
            assert_eq!(result.workloads["c"].payload_bytes, expected, "{kind} {changes}");
        }
    }
}

#[test]
fn calls_of_every_pattern_follow_each_other_on_one_communicator() {
    let calls = [
        ("all_to_all", 1_600_000, 1),
        ("all_reduce", 300_000, 2),
        ("all_to_all", 800, 1),
        ("broadcast", 70_000, 1),
        ("all_gather", 8, 1),
    ];
    let operations = calls.iter().enumerate().map(|(index, (kind, size, _))| {
        (index.to_string(), json!({ "kind": kind, "over": "all", "size": size }))
    });
    let nodes = [0, 1, 2, 2, 3, 4, 0].map(|index| json!({ "call": index.to_string() }));
    let trace = json!({
        "version": 1,
        "ranks": 8,
        "partitions": { "all": [Vec::from_iter(0..8)] },
        "operations": serde_json::Map::from_iter(operations),
        "graphs": [{ "ranks": "0-7", "nodes": nodes }],
    });
    let scenario = json!({
        "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 4, "links_per_host": 2, "server": { "gpus": 2 } },
        "workloads": [{ "kind": "trace", "ranks": "host*", "file": "t.json", "queue_pairs": 3, "iterations": 2 }],
    });
    let sandbox = Sandbox::new();
    sandbox.write("t.json", trace.to_string());
    sandbox.write("s.json", scenario.to_string());
    let result = sandbox.rocelab("run s.json --json").expect(0, &[]).json();
    let bytes =
        calls.iter().zip([2, 1, 2, 1, 1]).map(|((_, size, passes), uses)| size * passes * uses);
    assert_eq!(result["totals"]["payload_bytes"], 2 * 7 * bytes.sum::<u64>());
    assert_eq!(result["totals"]["flows_completed"], result["totals"]["flows"]);
}

#[test]
fn inside_one_server_the_library_changes_nothing() {
    for kind in ["all_gather", "all_to_all"] {
        let times = ["nccl", "plain"].map(|library| {
            let scenario =
                job(2, kind, 128 * MIB, &format!("{RAILS} c.ranks=host0 c.library={library}"));
            run(&scenario).workloads["c"].completion_us
        });
        assert_eq!(times[0], times[1], "{kind}");
    }
}

#[test]
fn the_stored_scenario_has_the_librarys_values() {
    let stored = |keys: &str| {
        let keys = format!(r#"{{ "kind": "all_reduce", "ranks": "host*", "size": 1 {keys} }}"#);
        let stored: serde_json::Value = serde_json::from_str(&star(2, &keys).to_json()).unwrap();
        ["library", "split_data_on_qps", "clear_to_send"].map(|key| {
            stored["workloads"][0].get(key).map_or("-".into(), |value| value.to_string())
        })
    };
    assert_eq!(stored(""), ["-", "-", "false"]);
    assert_eq!(stored(r#", "library": "NCCL""#), ["\"nccl\"", "false", "true"]);
}

#[test]
fn keys_that_need_clear_to_send_are_reported_without_it() {
    let reported = |changes: &str| {
        let result = run(&job(2, "all_reduce", 1, &format!("c.clear_to_send_dscp=26 {changes}")));
        let findings = result.findings.iter().filter(|each| each.code == "ineffective_setting");
        findings.filter(|each| each.message.contains("clear-to-send is off")).count()
    };
    assert_eq!(reported(""), 0);
    assert_eq!(reported("c.library=plain"), 1);
    assert_eq!(reported("c.clear_to_send=false"), 2);
    assert_eq!(reported("c.library=plain deployed=true"), 0);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_replay_runs_it() {
    let changes = "topology.server.gpus=2 c.queue_pairs=2 c.iterations=2";
    for (kind, passes) in [("all_to_all", 1), ("all_reduce", 2)] {
        let double = crate::lab::double::Double::new(&job(3, kind, MIB, changes));
        let result = double.run("replay --verify --out lab --json").expect(0, &[]).json();
        assert_eq!(result["workloads"]["c"]["payload_bytes"], 2 * passes * 5 * MIB, "{kind}");
    }
}
