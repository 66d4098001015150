//! Collectives against sums worked out by hand.

use rocelab::Scenario;
use rocelab::results::WorkloadResult;

use crate::support::*;

/// Each with how often a byte of the buffer crosses each of the n − 1 cuts between ranks.
const ALL: [(&str, u64); 8] = [
    ("c.algorithm=ring", 2),
    ("c.algorithm=tree", 2),
    ("c.algorithm=halving_doubling", 2),
    ("c.algorithm=hierarchical", 2),
    ("c.kind=all_gather", 1),
    ("c.kind=reduce_scatter", 1),
    ("c.kind=broadcast", 1),
    ("c.kind=all_to_all", 1),
];

fn on_star(hosts: u32, changes: &str) -> Scenario {
    let scenario =
        star(hosts, r#"{ "name": "c", "kind": "all_reduce", "ranks": "host*", "size": "16MiB" }"#);
    set(&scenario, &format!("nic.dcqcn.enabled=false {changes}"))
}

fn outcome(scenario: &Scenario) -> WorkloadResult {
    let result = run(scenario);
    assert!(result.passed() && result.totals.drops == Some(0), "{:?}", result.findings);
    result.workloads["c"].clone()
}

fn time(hosts: u32, changes: &str) -> f64 {
    outcome(&on_star(hosts, changes)).iteration_us.unwrap().max
}

const MIB: f64 = 1_048_576.0;

#[test]
fn tiny_and_uneven_sizes_arrive_to_the_byte() {
    let shapes = [
        ("topology.hosts_per_leaf=7", 7),
        ("topology.server.gpus=3", 6),
        ("topology.leaves=3 topology.spines=1", 6),
    ];
    for ((changes, passes), (shape, ranks)) in
        ALL.into_iter().flat_map(|each| shapes.map(|shape| (each, shape)))
    {
        for (size, tuning) in [4, 1_000_003].into_iter().flat_map(|size| {
            ["", "c.channels=3 c.queue_pairs=2 c.chunk=7KB c.clear_to_send=true"]
                .map(|tuning| (size, tuning))
        }) {
            let changes = format!("{changes} {shape} c.size={size} {tuning}");
            assert_eq!(
                outcome(&on_star(2, &changes)).payload_bytes,
                passes * (ranks - 1) * size,
                "{changes}"
            );
        }
    }
}

#[test]
fn sizes_over_4_gib_arrive_to_the_byte() {
    let size = (1 << 32) + 4097;
    for (changes, passes) in ALL {
        let scenario =
            on_star(2, &format!("{changes} c.size={size} nic.mtu=16000 nic.path_mtu=15000"));
        let wired =
            scenario.with("topology", shipped("../topologies/back-to-back").to_str().unwrap());
        assert_eq!(outcome(&wired.unwrap()).payload_bytes, passes * size, "{changes}");
    }
}

#[test]
fn large_collectives_take_the_time_of_their_busiest_link() {
    let whole = wire_us(16.0 * MIB);
    for (changes, expected) in [
        ("c.algorithm=ring", 2.0 * 7.0 / 8.0 * whole),
        ("c.algorithm=halving_doubling", 2.0 * 7.0 / 8.0 * whole),
        // A rank inside one tree sends that half up once and down twice, and the other half up.
        // Its link is busy throughout only if no leaf can run ahead and crowd out the rest.
        ("c.algorithm=tree c.chunk=32KiB c.clear_to_send=true", 2.0 * whole),
        ("c.kind=all_gather", 7.0 / 8.0 * whole),
        ("c.kind=reduce_scatter", 7.0 / 8.0 * whole),
        // Each of the six ranks in the middle holds a chunk up once.
        ("c.kind=broadcast", whole + 6.0 * wire_us(0.5 * MIB)),
    ] {
        let found = time(8, changes);
        assert!((1.0..1.03).contains(&(found / expected)), "{changes}: {found} for {expected}");
    }
}

#[test]
fn small_all_reduces_take_their_steps() {
    // 16 ranks are four levels under the root of a tree, and have four partners each.
    for (algorithm, steps) in [("ring", 30.0), ("tree", 8.0), ("halving_doubling", 8.0)] {
        assert_near(
            time(16, &format!("c.algorithm={algorithm} c.size=64")),
            steps * ONE_WAY_US,
            0.02,
        );
    }
    // Three steps twice inside a server, at 1 us each, and six between the servers.
    let servers =
        "topology.server.gpus=4 topology.links_per_host=4 c.algorithm=hierarchical c.size=64";
    assert_near(time(4, servers), 6.0 + 6.0 * ONE_WAY_US, 0.02);
}

#[test]
fn chunks_hide_the_latency_of_each_step() {
    let far = "topology.host_link.cable=3km";
    let one_way = 30.0 + 1.7;
    let sending = 6.0 * wire_us(4.0 * MIB);
    assert_near(time(4, far), sending + 6.0 * one_way, 0.005);
    assert_near(time(4, &format!("{far} c.chunk=1MiB")), sending + one_way, 0.005);
}

#[test]
fn clear_to_send_costs_a_one_way_trip_and_allows_eight_chunks_in_a_round_trip() {
    let far = "topology.host_link.cable=10km c.kind=broadcast c.chunk=4KiB c.clear_to_send=true";
    let one_way = 101.7;
    assert_near(time(2, &format!("{far} c.size=4KiB")), 2.0 * one_way, 0.01);
    assert_near(time(2, &format!("{far} c.size=320KiB")), 10.0 * 2.0 * one_way, 0.01);
    assert_eq!(outcome(&on_star(2, &format!("{far} c.size=320KiB"))).flows, 80);
}

#[test]
fn ranks_of_one_server_never_touch_the_fabric() {
    let result = run(&on_star(
        2,
        "topology.server.gpus=8 topology.server.rate=800G topology.server.latency=2us c.ranks=host0",
    ));
    // 100 bytes a nanosecond.
    assert_near(result.totals.duration_us, 14.0 * (2.0 * MIB / 100e3 + 2.0), 1e-6);
    assert_eq!(
        (result.totals.data_packets, result.totals.local_bytes),
        (Some(0), Some(14 * (16 << 20)))
    );
}

#[test]
fn a_ring_on_rails_uses_every_nic_and_no_spine() {
    let rails = "topology.rails=4 topology.leaves=4 topology.spines=2";
    let sandbox = Sandbox::with(&on_star(3, rails));
    let through_spines = |changes: &str| {
        sandbox.rocelab(&format!("run s.json --out out {changes}"));
        sandbox
            .table("out/ports.csv")
            .iter()
            .filter(|port| port["node"].starts_with("spine"))
            .map(|port| number(port, "tx_data_packets"))
            .sum::<f64>()
    };
    assert!(through_spines("") == 0.0 && through_spines("--set c.pxn=false") > 0.0);
    // One hop in four leaves its server, and four NICs share the buffer.
    let result = outcome(&on_star(3, rails));
    assert_eq!(result.local_bytes.unwrap() * 4, result.payload_bytes * 3);
    assert_near(result.busbw_gbytes_s.unwrap(), 4.0 * 12.5 * 4096.0 / 4178.0, 0.02);
}

#[test]
fn the_most_popular_expert_sets_the_time_of_a_skewed_all_to_all() {
    // Zipf's weights for four are 1, 1/2, 1/3 and 1/4, so three ranks send it 12/25 of their buffers.
    let skewed = on_star(4, "c.kind=all_to_all c.skew=1 switch.buffer.size=1GiB");
    let result = outcome(&skewed);
    assert_eq!(result.payload_bytes, 3 * (16 << 20));
    assert_near(result.completion_us, wire_us(3.0 * 12.0 / 25.0 * 16.0 * MIB), 0.01);
}

#[test]
fn placement_decides_which_hops_cross_the_spines() {
    let crossing = |placement: &str| {
        let sandbox = Sandbox::with(&on_star(
            4,
            &format!("topology.leaves=4 topology.spines=1 c.size=16 c.placement={placement}"),
        ));
        sandbox.rocelab("run s.json --out out");
        sandbox
            .table("out/flows.csv")
            .iter()
            .filter(|flow| flow["step"] == "0" && flow["path"].contains("spine"))
            .count()
    };
    assert_eq!((crossing("ordered"), crossing("cross_leaf")), (4, 16));
    assert!((5..=16).contains(&crossing("random")));
}

#[test]
fn a_size_sweep_prints_the_table_of_nccl_tests() {
    let sandbox = Sandbox::with(&on_star(4, "c.min_size=64KiB c.size_factor=8 c.iterations=2"));
    let out = sandbox.rocelab("run s.json").out;
    let words = |line: &str| line.split_whitespace().map(String::from).collect::<Vec<_>>();
    assert!(
        out.lines()
            .any(|line| words(line) == words("# size count type redop root time algbw busbw")),
        "{out}"
    );
    let rows: Vec<_> = out.lines().filter(|line| line.contains("float")).map(words).collect();
    assert_eq!(
        rows.iter().map(|row| &row[0]).collect::<Vec<_>>(),
        ["65536", "524288", "4194304", "16777216"]
    );
    for row in rows {
        let [size, time, busbw] = [0, 5, 7].map(|column| row[column].parse::<f64>().unwrap());
        // Each step is a quarter of the buffer, a packet's time at the switch, and the latencies.
        let expected = 6.0 * (wire_us(size / 4.0 + 4096.0) + 1.73);
        assert_near(time, expected, 0.01);
        assert_near(busbw, 1.5 * size / expected / 1000.0, 0.01);
    }
}

#[test]
fn a_gpu_with_two_nics_uses_both() {
    for algorithm in ["ring", "halving_doubling"] {
        let changes = format!("topology.links_per_host=2 c.algorithm={algorithm}");
        assert_near(time(4, &changes), 1.5 * wire_us(8.0 * MIB), 0.02);
    }
}

#[test]
fn a_hierarchy_follows_the_leaves_whatever_the_placement() {
    // Each of eight ranks takes three steps twice under its leaf, and two between the leaves.
    for placement in ["ordered", "cross_leaf", "random"] {
        let changes = format!(
            "topology.leaves=2 topology.spines=1 c.size=1MB c.algorithm=hierarchical c.placement={placement}"
        );
        assert_eq!(outcome(&on_star(4, &changes)).flows, 8 * 8);
    }
}
