//! Training jobs against sums worked out by hand.

use rocelab::Scenario;
use rocelab::results::WorkloadResult;

use crate::support::*;

fn job(hosts: u32, keys: &str) -> Scenario {
    star(
        hosts,
        &format!(
            r#"{{ "name": "job", "kind": "training", "ranks": "host*", "iterations": 4, {keys} }}"#
        ),
    )
}

fn outcome(scenario: &Scenario) -> WorkloadResult {
    let result = run(scenario);
    assert!(result.passed(), "{:?}", result.findings);
    result.workloads["job"].clone()
}

fn mean(scenario: &Scenario) -> f64 {
    outcome(scenario).iteration_us.unwrap().mean
}

/// A ring AllReduce over 100G NICs of one switch.
fn ring_us(size: f64, ranks: f64) -> f64 {
    2.0 * (ranks - 1.0) * (wire_us(size / ranks + 4096.0) + 1.73)
}

const DATA_PARALLEL: &str = r#""steps": [
    { "kind": "compute", "time": "1ms" },
    { "kind": "all_reduce", "size": "8MB" },
    { "name": "optimiser", "kind": "compute", "time": "500us" }
]"#;

#[test]
fn an_iteration_is_its_compute_and_its_all_reduce() {
    let result = outcome(&job(8, DATA_PARALLEL));
    let expected = 1500.0 + ring_us(8e6, 8.0);
    let ideal = 1500.0 + wire_us(14e6);
    assert_near(result.iteration_us.unwrap().max, expected, 0.002);
    assert_near(result.completion_us, 4.0 * expected, 0.002);
    assert_near(result.exposed_communication_us.unwrap(), ring_us(8e6, 8.0), 0.002);
    assert_near(result.time_over_ideal.unwrap(), expected / ideal, 0.002);
    assert!(result.iterations == Some(4) && result.iteration_stddev_us < Some(0.1));
}

#[test]
fn overlap_hides_as_much_as_there_is_compute() {
    let overlapped = set(&job(8, DATA_PARALLEL), "job.steps.all_reduce.overlap=true");
    assert_near(mean(&overlapped), 1000.0 + ring_us(8e6, 8.0), 0.002);
    assert_near(
        outcome(&overlapped).exposed_communication_us.unwrap(),
        ring_us(8e6, 8.0) - 500.0,
        0.005,
    );
    let hidden = set(&overlapped, "job.steps.optimiser.time=2ms");
    assert_eq!((mean(&hidden), outcome(&hidden).exposed_communication_us), (3000.0, Some(0.0)));
}

#[test]
fn tensor_pipeline_and_data_parallelism_add_up() {
    let keys = r#"
        "parallel": { "tensor": 2, "pipeline": 3 }, "microbatches": 5, "layers": 2, "activations": "40KB",
        "forward": [{ "kind": "compute", "time": "300us" }, { "kind": "all_reduce", "over": "tensor", "size": "9MB" }],
        "backward": [{ "kind": "compute", "time": "600us" }, { "kind": "all_reduce", "over": "tensor", "size": "9MB" }],
        "steps": [{ "kind": "all_reduce", "over": "data", "size": "4MB" }]"#;
    let result = outcome(&set(&job(6, keys), "topology.server.gpus=2 topology.links_per_host=2"));
    // Inside a server, two steps of 4.5 MB at 450 GB/s and 1 us. The pipeline is two microbatches longer than its work.
    let microbatch = 2.0 * (900.0 + 2.0 * 2.0 * 11.0);
    assert_near(
        result.iteration_us.unwrap().mean,
        (5.0 + 2.0) * microbatch + ring_us(4e6, 2.0),
        0.02,
    );
    assert_eq!(result.local_bytes, Some(4 * 6 * 5 * 2 * 2 * 2 * 9_000_000));
    assert_eq!(
        result.payload_bytes - result.local_bytes.unwrap(),
        4 * (6 * 2 * 4_000_000 + 8 * 2 * 5 * 40_000)
    );
    assert!((1.0..1.02).contains(&result.time_over_ideal.unwrap()));
}

#[test]
fn experts_exchange_only_within_their_groups() {
    let keys = r#""parallel": { "expert": 2 }, "steps": [{ "kind": "all_to_all", "over": "expert", "size": "8MB" }]"#;
    assert_near(mean(&job(6, keys)), wire_us(4e6 + 4096.0) + 1.73, 0.005);
}

#[test]
fn a_straggler_delays_the_ranks_that_depend_on_it_and_no_others() {
    // The data-parallel groups are the even ranks and the odd ones.
    let straggler =
        r#"job.parallel.tensor=2 job.iterations=1 job.stragglers.0={"on":"host3","slowdown":3}"#;
    let sandbox = Sandbox::with(&set(&job(8, DATA_PARALLEL), straggler));
    sandbox.rocelab("run s.json --out out");
    let steps = sandbox.table("out/steps.csv");
    let reduced: Vec<_> =
        steps.iter().filter(|step| step["step"] == "all_reduce over data").collect();
    assert_eq!((steps.len(), reduced.len()), (24, 8));
    for step in reduced {
        let computed = if number(step, "rank") % 2.0 == 1.0 { 3000.0 } else { 1000.0 };
        // The ranks just after it in the ring have some of their steps done when it comes.
        let late = number(step, "end_us") - computed;
        assert!((0.5..1.002).contains(&(late / ring_us(8e6, 4.0))), "{step:?}");
    }
    assert_eq!(sandbox.table("out/iterations.csv")[0]["last_gpu"], "host3");
}

#[test]
fn a_straggler_in_one_iteration_is_the_tail() {
    let once = set(
        &job(4, DATA_PARALLEL),
        r#"job.stragglers.0={"on":"host1","slowdown":2,"iterations":2}"#,
    );
    let result = outcome(&once);
    let usual = 1500.0 + ring_us(8e6, 4.0);
    assert_near(result.iteration_us.unwrap().p50, usual, 0.002);
    assert_near(result.iteration_us.unwrap().max, usual + 1500.0, 0.002);
    // Three alike and one 1500 us longer.
    assert_near(result.iteration_stddev_us.unwrap(), 750.0, 0.01);
}

#[test]
fn jitter_costs_what_the_slowest_rank_draws() {
    let keys = r#""compute_jitter": "50%", "steps": [{ "kind": "compute", "time": "10ms" }, { "kind": "all_reduce", "size": 4 }]"#;
    // The largest of four uniform draws has a mean of 4/5, and over 400 a deviation of 0.008.
    assert_near(
        mean(&set(&job(4, keys), "job.iterations=400")),
        10_000.0 * (1.0 + 0.5 * 0.8),
        0.01,
    );
}

#[test]
fn two_jobs_on_the_same_nics_halve_each_other() {
    let keys = r#""steps": [{ "kind": "all_reduce", "size": "8MB" }]"#;
    let second = format!(r#"{{ "kind": "training", "ranks": "host*", "iterations": 4, {keys} }}"#);
    assert_near(
        mean(&job(4, keys).with("workloads.1", &second).unwrap()),
        2.0 * wire_us(12e6),
        0.02,
    );
}

#[test]
fn steps_are_on_the_clock_of_the_series() {
    let sandbox = Sandbox::with(&set(&job(4, DATA_PARALLEL), "telemetry.interval=20us"));
    sandbox.rocelab("run s.json --out out");
    let steps = sandbox.table("out/steps.csv");
    let series = sandbox.table("out/series.csv");
    let mut checked = [0; 2];
    for step in steps.iter().filter(|step| step["gpu"] == "host0") {
        let within = |bin: &&Row| {
            bin["node"] == "host0"
                && number(bin, "start_us") >= number(step, "start_us") + 5.0
                && number(bin, "end_us") <= number(step, "end_us")
        };
        let sending = step["activity"] == "exposed";
        for bin in series.iter().filter(within) {
            assert_eq!(number(bin, "tx_gbps") > 50.0, sending, "{step:?} {bin:?}");
            checked[usize::from(sending)] += 1;
        }
    }
    assert!(checked[0] > 100 && checked[1] > 100);
}

#[test]
fn overlapped_collectives_share_the_nic_in_the_ideal_too() {
    let call = r#"{ "kind": "all_reduce", "size": "10MB", "overlap": true }"#;
    let result = outcome(&job(
        4,
        &format!(r#""steps": [{call}, {call}, {{ "kind": "compute", "time": "1ms" }}]"#),
    ));
    assert_near(result.ideal_us.unwrap(), 4.0 * wire_us(2.0 * 15e6), 0.001);
}
