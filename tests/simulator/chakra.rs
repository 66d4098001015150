//! The `trace` workload, and Chakra traces.

mod et;
mod refusals;
mod samples;
mod stored;

use et::*;
use serde_json::json;

use crate::support::{Ran, Sandbox, assert_near, at};

fn import(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.rocelab(&format!("import chakra t --out o {flags}"))
}

/// The rows of the totals that an import printed, each with single spaces.
fn totals(ran: &Ran) -> Vec<String> {
    let tables = ran.out.lines().take_while(|line| !line.starts_with("- "));
    let rows = tables.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    rows.filter(|row| !row.is_empty() && !row.starts_with("Rank") && !row.starts_with("kind"))
        .collect()
}

/// The microseconds that the imported job takes.
fn job_us(sandbox: &Sandbox, flags: &str) -> f64 {
    let result =
        sandbox.rocelab(&format!("run o/scenario.json --json {flags}")).expect(0, &[]).json();
    assert_eq!(result["status"], "complete");
    at(&result, "/workloads/job/iteration_us/mean")
}

#[test]
fn an_all_gather_is_a_shard_and_other_collectives_are_whole() {
    let nodes = [
        collective(1, ALL_GATHER, 1000),
        collective(2, REDUCE_SCATTER, 3000),
        collective(3, ALL_REDUCE, 500),
        collective(4, ALL_REDUCE, 700),
        collective(5, ALL_TO_ALL, 900),
    ];
    let sandbox = trace(ASTRA, &[&nodes, &nodes, &nodes]);
    let ran = import(&sandbox, "").expect(0, &["convention of ASTRA-sim", "in bytes"]);
    let rows = [
        "all_gather all 1 3,000",
        "all_reduce all 2 1,200",
        "all_to_all all 1 900",
        "reduce_scatter all 1 3,000",
    ];
    assert_eq!(totals(&ran), rows);
    assert_eq!(sandbox.json("o/scenario.json")["workloads"][0]["name"], "job");
}

#[test]
fn stg_counts_elements_and_operations() {
    let nodes =
        [node(1, 4).count("num_ops", 40_000_000_000), collective(2, ALL_GATHER, 8).after(&[1])];
    let sandbox = trace(STG, &[&nodes, &nodes]);
    let ran = import(&sandbox, "").expect(0, &["elements of 2 bytes", "computes for 100 us"]);
    assert_eq!(totals(&ran), ["all_gather all 1 32"]);
    let ran = import(&sandbox, "--element-bytes 4 --tflops 100").expect(0, &["for 400 us"]);
    assert_eq!(totals(&ran), ["all_gather all 1 64"]);
}

/// At 1 Gb/s, two ranks reduce 125 KB in 1,000 us, and headers add a few percent.
#[test]
fn communication_overlaps_only_the_compute_that_does_not_depend_on_it() {
    for (last_needs, expected) in [(1, 3000.0 + 2000.0), (2, 3000.0 + 1000.0 + 2000.0)] {
        let nodes = [
            compute(3, 2000).after(&[last_needs]),
            collective(2, ALL_REDUCE, 125_000).after(&[1]),
            compute(1, 3000),
        ];
        let sandbox = trace(ASTRA, &[&nodes, &nodes]);
        import(&sandbox, "--rate 1Gbps").expect(0, &[]);
        assert_near(job_us(&sandbox, ""), expected, 0.03);
    }
}

#[test]
fn a_collective_waits_for_one_of_another_group_through_nodes_that_take_no_time() {
    for (middle, expected) in
        [(node(2, 2), 0), (node(2, 2).after(&[1]), 1), (node(2, 2).controlled_by(1), 1)]
    {
        let nodes = [
            collective(1, ALL_REDUCE, 100).group("a"),
            middle,
            collective(3, ALL_REDUCE, 100).group("b").after(&[2]),
        ];
        let sandbox = trace(ASTRA, &[&nodes, &nodes]);
        sandbox.write("t/comm_group.json", r#"{"a": [0, 1], "b": [0, 1]}"#);
        import(&sandbox, "").expect(0, &["not modelled: memory loads and stores: 2 nodes"]);
        let stored = sandbox.read("o/job.trace.json");
        let after = r#""after":[{"operation":"all_reduce over all 100B"}]"#;
        assert_eq!(stored.matches(after).count(), expected, "{stored}");
    }
}

/// A recorded kernel depends only on the CPU operator that launched it.
#[test]
fn a_recorded_collective_follows_the_kernels_launched_before_it() {
    let nodes = [
        compute(1, 77_000).on_cpu().controlled_by(999),
        compute(90, 3000).after(&[1]),
        node(2, 7).on_cpu().after(&[1]).controlled_by(2),
        collective(80, ALL_REDUCE, 125_000).after(&[2]).lasting(72_000),
    ];
    let sandbox = trace(PYTORCH, &[&nodes]);
    let ran = import(&sandbox, "--ranks 2 --rate 1Gbps");
    let ran = ran.expect(0, &["wrappers", "CPU operators", "each of 2 ranks"]);
    assert_eq!(totals(&ran), ["all_reduce all 1 125,000"]);
    assert_near(job_us(&sandbox, ""), 3000.0 + 1000.0, 0.03);
    import(&sandbox, "").expect(0, &["each of 8 ranks, which is assumed"]);
}

#[test]
fn a_recorded_kernel_waits_for_the_groups_that_are_named_blocking() {
    let nodes = [collective(1, ALL_REDUCE, 125_000), compute(2, 3000)];
    let sandbox = trace(PYTORCH, &[&nodes, &nodes]);
    for (flags, expected) in [("", 3000.0), ("--blocking all", 1000.0 + 3000.0)] {
        import(&sandbox, &format!("--rate 1Gbps {flags}")).expect(0, &[]);
        assert_near(job_us(&sandbox, ""), expected, 0.03);
    }
    import(&sandbox, "--blocking tensor").expect(2, &["no group `tensor`", "all"]);
}

/// At 100 Mb/s, 1,000 bytes take 80 us on each of two links. Four sends in turn would take 640 us.
#[test]
fn the_ranks_of_a_ring_that_each_send_first_send_together() {
    let rank = |rank: u64| [send(1, (rank + 1) % 4, 0), receive(2, (rank + 3) % 4, 0).after(&[1])];
    let sandbox = trace(ASTRA, &[&rank(0), &rank(1), &rank(2), &rank(3)]);
    import(&sandbox, "--rate 100Mbps").expect(0, &["started 4 receives early"]);
    assert!((160.0..320.0).contains(&job_us(&sandbox, "")));
}

#[test]
fn groups_come_from_the_init_node_and_give_a_send_its_peer() {
    let rank = |rank: u64| {
        let (first, name) = (rank / 2 * 2, format!("{}", 1 + rank / 2));
        let list = json!([
            { "pg_name": "0", "pg_desc": "default_pg", "ranks": [], "group_size": 4 },
            { "pg_name": name, "pg_desc": "TENSOR", "ranks": [first, first + 1], "group_size": 2 },
        ]);
        vec![
            init_node(1, &list),
            collective(2, ALL_GATHER, 100).group(&name),
            collective(3, ALL_GATHER, 100).group("0"),
            node(4, 5 + rank % 2).count("comm_size", 64).count("comm_type", 2).group(&name),
            node(5, 5).count("comm_size", 64),
        ]
    };
    let sandbox = trace(PYTORCH, &[&rank(0), &rank(1), &rank(2), &rank(3)]);
    let ran = import(&sandbox, "").expect(0, &["name no peer: 4 nodes, such as node 5"]);
    let rows = ["all_gather all 1 400", "send peer +1 1 64", "all_gather tensor 1 200"];
    assert_eq!(totals(&ran)[..3], rows);
    assert_eq!(sandbox.json("o/job.trace.json")["partitions"]["tensor"], json!([[0, 1], [2, 3]]));
    std::fs::remove_file(sandbox.path("t/job.3.et")).unwrap();
    import(&sandbox, "").expect(2, &["rank 3 is missing", "job.3.et"]);
}

#[test]
fn involved_dimensions_choose_the_groups() {
    let nodes = [collective(1, ALL_GATHER, 10).involved(&[false, true])];
    let sandbox = trace(ASTRA, &[&nodes[..]; 6]);
    import(&sandbox, "").expect(2, &["node 1", "--dimensions"]);
    import(&sandbox, "--dimensions 2,3").expect(0, &[]);
    let partitions = &sandbox.json("o/job.trace.json")["partitions"];
    assert_eq!(*partitions, json!({ "3 ranks 2 apart": [[0, 2, 4], [1, 3, 5]] }));
}

#[test]
fn what_is_not_modelled_is_listed() {
    let rank = |size| {
        [
            collective(1, 1, 8),
            collective(2, 3, 8),
            collective(3, 9, 0),
            node(4, 0),
            collective(5, ALL_TO_ALL, size),
        ]
    };
    let sandbox = trace(ASTRA, &[&rank(0), &rank(600)]);
    let notes =
        ["modelled: Reduce: 2 nodes", "modelled: Gather", "Barrier", "unknown type", "mean size"];
    assert_eq!(
        totals(&import(&sandbox, "").expect(0, &notes)),
        ["all_reduce all 1 4", "all_to_all all 1 300"]
    );
}

/// Taken in the order of its ids, each of these traces would deadlock.
#[test]
fn the_order_chosen_adds_no_deadlock() {
    let crossed = |first, second| {
        vec![
            collective(1, ALL_REDUCE, first),
            compute(2, 5).after(&[1]),
            collective(3, ALL_REDUCE, second),
            compute(4, 5).after(&[3]),
        ]
    };
    let exchange =
        |peer| vec![send(1, peer, 0), compute(2, 10).after(&[1]), receive(3, peer, 0).after(&[2])];
    let asks = vec![
        receive(1, 1, 8),
        receive(2, 1, 7),
        compute(3, 10).after(&[2]),
        send(4, 1, 9).after(&[3]),
    ];
    let answers = vec![send(1, 0, 7), receive(2, 0, 9), send(3, 0, 8).after(&[2])];
    for [first, second] in
        [[crossed(100, 200), crossed(200, 100)], [exchange(1), exchange(0)], [asks, answers]]
    {
        let sandbox = trace(ASTRA, &[&first, &second]);
        import(&sandbox, "").expect(0, &[]);
        assert!(job_us(&sandbox, "") > 10.0);
    }
}

/// Two stages and four micro-batches of 1,000 us each take 4 + 2 − 1 slots.
#[test]
fn a_pipeline_finishes_one_microbatch_before_it_begins_the_next() {
    let first = Vec::from_iter((0..4).flat_map(|batch| {
        let id = 3 * batch;
        [
            compute(id, 500),
            compute(id + 1, 500).after(&[id]),
            send(id + 2, 1, batch).after(&[id + 1]),
        ]
    }));
    let second = Vec::from_iter((0..4).flat_map(|batch| {
        [receive(2 * batch, 0, batch), compute(2 * batch + 1, 1000).after(&[2 * batch])]
    }));
    let sandbox = trace(ASTRA, &[&first, &second]);
    import(&sandbox, "").expect(0, &[]);
    assert_near(job_us(&sandbox, ""), 5000.0, 0.01);
}

#[test]
fn repeats_become_loops_that_like_ranks_share() {
    let mut nodes = vec![node(0, 1)];
    for _ in 0..5 {
        for size in [64].into_iter().chain([32; 20]) {
            let id = nodes.len() as u64;
            nodes.push(collective(id, ALL_REDUCE, size).after(&[id - 1]));
            nodes.push(compute(id + 1, 100).after(&[id]));
        }
    }
    let sandbox = trace(ASTRA, &[&nodes[..]; 4]);
    let ran = import(&sandbox, "").expect(0, &["computes for 10.5 ms"]);
    assert_eq!(totals(&ran), ["all_reduce all 105 3,520"]);
    let graphs = &sandbox.json("o/job.trace.json")["graphs"];
    assert_eq!(graphs[0]["ranks"], "0-3");
    assert_eq!(graphs[0]["nodes"][0]["repeat"]["turns"], 5);
    let turn = graphs[0]["nodes"][0]["repeat"]["nodes"].as_array().unwrap();
    assert!(turn.len() < 6 && turn.iter().any(|node| node["repeat"]["turns"] == 20), "{turn:?}");
}

#[test]
fn gzipped_files_read_as_plain_ones_under_either_name() {
    let nodes = [collective(1, ALL_REDUCE, 100)];
    let sandbox = Sandbox::new();
    sandbox.write("t/job.0.et", gzipped(&file(ASTRA, &nodes)));
    sandbox.write("t/job.1.et.gz", gzipped(&file(ASTRA, &nodes)));
    sandbox.write("t/._job.1.et", "macOS");
    assert_eq!(totals(&import(&sandbox, "").expect(0, &[])), ["all_reduce all 1 100"]);
    sandbox.write("t/other.0.et", file(ASTRA, &nodes));
    import(&sandbox, "").expect(2, &["several traces"]);
    sandbox.rocelab("import chakra t/job --out o").expect(0, &["in 2 of"]);
}

#[test]
fn the_fabric_fits_any_number_of_ranks() {
    let sandbox = trace(ASTRA, &[&[collective(1, BROADCAST, 100)]]);
    for (flags, servers) in [
        ("--ranks 16", "2 servers of 8"),
        ("--ranks 35", "35 servers of one"),
        ("--ranks 7 --gpus-per-host 4", "2 servers of 4"),
        ("--ranks 4 --gpus-per-host 8", "one server"),
    ] {
        import(&sandbox, flags).expect(0, &[servers]);
        assert!(job_us(&sandbox, "") > 0.0);
    }
}
