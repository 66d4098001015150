//! Runs with `fast`, against arithmetic and against the exact engine.

mod random_jobs;

use std::thread;

use rocelab::results::{FastResult, RunResult, Status};
use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::{assert_near, incast, lone, run, set, star, wire_us};

fn random_job(seed: u64) -> Scenario {
    random_jobs::scenario(seed, 10).to_string().parse().unwrap()
}

fn fast(scenario: &Scenario) -> (RunResult, FastResult) {
    let mut result = run(&set(scenario, "fast=true"));
    let fast = result.fast.take().unwrap();
    (result, fast)
}

/// The exact and the fast result, which must have the same flows and bytes.
fn both(scenario: &Scenario) -> (RunResult, RunResult, FastResult) {
    let (exact, (result, fast)) = (run(scenario), fast(scenario));
    let amounts = |result: &RunResult| {
        let each = result.workloads.values().map(|each| {
            (
                each.flows,
                each.flows_completed,
                each.payload_bytes,
                each.local_bytes,
                each.iterations,
            )
        });
        (result.status, Vec::from_iter(each))
    };
    assert_eq!(amounts(&result), amounts(&exact), "{}", scenario.to_json());
    (exact, result, fast)
}

/// 200 ring AllReduces of 2 MB among four hosts, each of which sends 3 MB in one.
fn repeated() -> Scenario {
    let job = r#"{ "name": "job", "kind": "training", "ranks": "host[0-3]", "iterations": 200,
        "steps": [{ "kind": "all_reduce", "size": "2MB" }] }"#;
    star(6, job)
}

#[test]
fn the_stated_error_covers_the_true_one_nine_times_in_ten() {
    let outcome = |seed| {
        let (exact, result, fast) = both(&random_job(seed));
        let error = (result.totals.duration_us / exact.totals.duration_us - 1.0).abs();
        fast.exact.is_none().then_some((error, fast))
    };
    let halves = [1000..1030, 1030..1060]
        .map(|seeds| thread::spawn(move || Vec::from_iter(seeds.filter_map(outcome))));
    let runs = Vec::from_iter(halves.into_iter().flat_map(|half| half.join().unwrap()));
    // Runs that skip nothing would be covered for free, and so would a large stated error.
    assert!(3 * runs.iter().filter(|(_, fast)| fast.simulated_share < 0.5).count() >= runs.len());
    let stated = runs.iter().map(|(_, fast)| fast.error).sum::<f64>() / runs.len() as f64;
    assert!(stated < 0.03, "{stated}");
    let covered = runs.iter().filter(|(error, fast)| *error <= fast.error).count();
    assert!(10 * covered >= 9 * runs.len(), "{covered} of {}", runs.len());
}

#[test]
fn neither_threads_nor_pauses_of_the_caller_change_a_result() {
    for seed in 0..12 {
        let scenario = set(&random_job(seed), "fast=10%");
        let mut stepped = Simulation::with_threads(&scenario, 3).unwrap();
        while !stepped.has_ended() {
            stepped.advance_to(stepped.now() + Time::from_ns(317_003));
            stepped = stepped.clone();
        }
        assert_eq!(stepped.result(), run(&scenario), "seed {seed}");
    }
}

#[test]
fn a_lone_long_flow_takes_its_time_on_the_wire() {
    let (result, fast) = fast(&lone("20GB"));
    assert_near(result.totals.duration_us, wire_us(20e9), 0.004);
    assert_eq!((result.totals.payload_bytes, result.totals.flows_completed), (20_000_000_000, 1));
    assert_near(result.totals.data_packets.unwrap() as f64, 20e9 / 4096.0, 0.005);
    assert!(fast.simulated_share < 0.001, "{fast:?}");
}

#[test]
fn a_long_incast_under_pfc_keeps_its_port_full_and_its_senders_paused() {
    let (result, fast) = fast(&set(&incast("2GB"), "switch.queues.3.ecn.enabled=false"));
    assert_near(result.totals.duration_us, wire_us(8e9), 0.03);
    // Each of four senders has a quarter of the port.
    assert_near(result.totals.paused_share.unwrap(), 0.75, 0.05);
    assert!(fast.simulated_share < 0.3, "{fast:?}");
}

#[test]
fn it_shows_the_pauses_that_smaller_messages_would_hide() {
    let job = r#"{ "name": "job", "kind": "training", "ranks": "host*", "iterations": 100,
        "steps": [{ "name": "dispatch", "kind": "all_to_all", "size": "16MB", "skew": 1 }] }"#;
    let scenario = set(
        &star(16, job),
        "topology.host_link.rate=400G nic.profile=connectx7 switch.profile=tomahawk5 \
         switch.queues.3.pfc.alpha=0.03125 switch.queues.3.ecn.kmin=508KB \
         switch.queues.3.ecn.kmax=2.54MB switch.queues.3.ecn.pmax=20%",
    );
    let paused = |result: &RunResult| result.totals.busy_paused_share.unwrap();
    assert_eq!(paused(&run(&set(&scenario, "job.steps.dispatch.size=1MB"))), 0.0);
    let (exact, result) = (run(&scenario), run(&set(&scenario, "fast=10%")));
    assert!(paused(&exact) > 0.05 && result.fast.as_ref().unwrap().simulated_share < 0.5);
    assert_near(paused(&result), paused(&exact), 0.25);
}

#[test]
fn findings_count_the_pauses_that_were_skipped() {
    // Each of four senders has a quarter of the port, and is paused for the rest of the run.
    let (result, fast) = fast(&set(&incast("500MB"), "nic.dcqcn.enabled=false"));
    assert!(fast.simulated_share < 0.5, "{fast:?}");
    let finding = result.findings.iter().find(|each| each.code == "long_pauses").unwrap();
    let (before, _) = finding.message.split_once("% of the run").unwrap();
    assert_near(before.rsplit(' ').next().unwrap().parse().unwrap(), 75.0, 0.1);
}

#[test]
fn a_ring_is_no_victim_of_the_pauses_of_a_skipped_checkpoint() {
    // The ranks wait for each checkpoint, so the rings never meet one.
    let scenario = r#"{ "topology": { "rails": 8, "leaves": 8, "hosts_per_leaf": 5, "spines": 2,
            "host_link": { "rate": "400Gbps" } },
        "switch": { "buffer": { "size": "128MiB" } }, "nic": { "dcqcn": { "enabled": false } },
        "workloads": [{ "name": "job", "kind": "model", "config": "llama-8b", "ranks": "host[0-3]",
            "sharding": "optimizer", "iterations": 12, "microbatches": 2, "checkpoint": { "to": "host4" } }] }"#;
    let smaller = "job.config.num_hidden_layers=2 job.config.vocab_size=8000";
    let (result, _) = fast(&set(&scenario.parse().unwrap(), smaller));
    let has = |code| result.findings.iter().any(|each| each.code == code);
    assert_eq!((has("long_pauses"), has("hol_blocking")), (true, false));
}

#[test]
fn a_skip_does_not_end_the_pauses_that_weak_dcqcn_cannot() {
    let scenario = r#"{ "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 49, "host_link": { "rate": "400Gbps" } },
        "switch": { "buffer": { "size": "128MiB" },
            "queues": { "3": { "pfc": { "alpha": 2 }, "ecn": { "kmin": "640KB", "kmax": "2.56MB", "pmax": "10%" } } } },
        "nic": { "dcqcn": { "min_time_between_cnps": 0, "rpg_time_reset": 50, "rpg_ai_rate": 200, "rpg_min_dec_fac": 90 } },
        "workloads": [{ "kind": "incast", "senders": "host[1-48]", "receiver": "host0", "size": "100MB" }] }"#;
    let (exact, result, _) = both(&scenario.parse().unwrap());
    let [exact, found] = [exact, result].map(|it| it.totals.busy_paused_share.unwrap());
    assert!(exact > 0.01 && (0.5..2.0).contains(&(found / exact)), "{found} for {exact}");
}

#[test]
fn a_storm_keeps_its_root_across_skips() {
    let scenario = r#"{ "topology": { "leaves": 3, "spines": 2, "hosts_per_leaf": 8 },
        "nic": { "dcqcn": { "enabled": false } },
        "workloads": [{ "kind": "incast", "senders": "host[8-23]", "receiver": "host0", "size": "200MB" }] }"#;
    let (result, fast) = fast(&scenario.parse().unwrap());
    assert!(fast.simulated_share < 0.5, "{fast:?}");
    let storms = result.findings.iter().filter(|each| each.code == "pause_storm");
    assert_eq!(Vec::from_iter(storms.map(|each| &*each.place)), ["leaf0:0 (to host0)"]);
}

#[test]
fn an_incast_through_deep_queues_loses_no_time_as_its_flows_end() {
    let scenario = r#"{
        "topology": { "leaves": 3, "hosts_per_leaf": 4, "spines": 2 },
        "nic": { "dcqcn": { "enabled": false } },
        "workloads": [{ "kind": "incast", "senders": "host[3-11]", "receiver": "host0", "size": "300MB" }]
    }"#;
    let (result, fast) = fast(&scenario.parse().unwrap());
    assert!(fast.simulated_share < 0.7, "{fast:?}");
    assert_near(result.totals.duration_us, wire_us(2.7e9), 0.03);
    assert_near(result.totals.data_packets.unwrap() as f64, 2.7e9 / 4096.0, 0.01);
}

#[test]
fn counters_of_skipped_calls_are_those_of_the_whole_run() {
    let (exact, result, fast) = both(&repeated());
    assert!(fast.simulated_share < 0.05, "{fast:?}");
    assert_eq!((fast.steps[0].calls, fast.steps.len()), (200, 1));
    assert_near(result.totals.duration_us, exact.totals.duration_us, 0.005);
    // Each of six steps sends 123 packets from each host, over two links. A sample's counters are
    // read up to 4.2 us after its end, which is 1.7% of its time.
    assert_near(result.totals.data_packet_hops.unwrap() as f64, 200.0 * 6.0 * 123.0 * 8.0, 0.017);
}

#[test]
fn a_slice_of_a_long_ring_stands_for_the_rest() {
    let ring =
        r#"{ "kind": "all_reduce", "ranks": "host*", "size": 500000003, "library": "nccl" }"#;
    let (exact, result, fast) = both(&star(3, ring));
    assert!(fast.simulated_share < 0.2, "{fast:?}");
    assert_near(result.totals.duration_us, exact.totals.duration_us, fast.error);
}

#[test]
fn a_fault_is_sampled_anew_at_its_start_and_at_its_end() {
    let fault =
        r#"faults=[{"kind":"slow_link","on":"host1","rate":"25Gbps","at":"10ms","until":"40ms"}]"#;
    let (exact, result, fast) = both(&set(&repeated(), fault));
    // For 30 ms the ring runs at a quarter of its rate or less.
    assert!(exact.totals.duration_us > 200.0 * wire_us(3e6) + 0.75 * 30e3);
    assert_near(result.totals.duration_us, exact.totals.duration_us, 0.03);
    assert!(fast.simulated_share < 0.5, "{fast:?}");
}

#[test]
fn new_settings_are_sampled_anew() {
    let time = |scenario: Scenario| {
        let mut simulation = Simulation::new(&scenario).unwrap();
        simulation.advance_to(Time::from_us(20_000));
        simulation.reconfigure(&set(&scenario, "nic.dcqcn.rpg_max_rate=50000")).unwrap();
        simulation.run().totals.duration_us
    };
    let exact = time(repeated());
    assert!(exact > 1.5 * 200.0 * wire_us(3e6));
    assert_near(time(set(&repeated(), "fast=true")), exact, 0.01);
}

#[test]
fn flows_that_start_beside_a_job_meet_all_of_its_traffic() {
    let mut document: serde_json::Value = serde_json::from_str(&repeated().to_json()).unwrap();
    let flow = serde_json::json!({ "name": "late", "kind": "flows", "start": "30ms",
        "flows": [{ "from": "host5", "to": "host0", "size": "5MB" }] });
    document["workloads"].as_array_mut().unwrap().push(flow);
    let scenario = set(&document.to_string().parse().unwrap(), "switch.queues.3.ecn.enabled=false");
    let (exact, result, fast) = both(&scenario);
    let time = |result: &RunResult| result.workloads["late"].completion_us;
    assert!(time(&exact) > 1.4 * wire_us(5e6));
    assert_near(time(&result), time(&exact), 0.05);
    assert!(fast.simulated_share < 0.2, "{fast:?}");
}

#[test]
fn a_stop_finds_as_much_done_as_in_the_exact_run() {
    let scenario = set(&repeated(), "stop=25ms");
    let (exact, (result, _)) = (run(&scenario), fast(&scenario));
    assert_eq!((result.status, result.totals.duration_us), (Status::Incomplete, 25e3));
    assert_near(result.totals.payload_bytes as f64, exact.totals.payload_bytes as f64, 0.005);
}

#[test]
fn a_run_that_cannot_be_shortened_is_exact_and_says_why() {
    let errors = r#"faults=[{"kind":"bit_errors","on":"host5","ber":1e-12}]"#;
    let probe = r#"{ "kind": "probe", "senders": "host4", "receivers": "host0", "period": "1ms", "duration": "30ms" }"#;
    let job = r#"{ "kind": "all_reduce", "ranks": "host[0-3]", "size": "2MB", "iterations": 40 }"#;
    let cases = [
        (incast("1MB"), "lasts long"),
        (set(&repeated(), "job.iterations=2"), "too little of it repeats"),
        (set(&repeated(), &format!("job.iterations=40 {errors}")), "at random"),
        (star(5, &format!("{job}, {probe}")), "times of their own"),
    ];
    for (scenario, reason) in cases {
        let (exact, result, fast) = both(&scenario);
        assert_eq!(result, exact);
        assert_eq!((fast.error, fast.simulated_share), (0.0, 1.0));
        assert!(fast.exact.as_ref().unwrap().contains(reason), "{fast:?}");
    }
}

#[test]
fn a_skip_does_not_unsettle_dcqcn_at_a_deep_queue() {
    // The queue settles above a Kmin of 2 MB. A skip drains it, and rates climb while it is short.
    let scenario = r#"{
        "topology": { "leaves": 2, "hosts_per_leaf": 5, "spines": 2, "host_link": { "rate": "400G" } },
        "switch": { "queues": { "3": {
            "ecn": { "kmin": "2MB", "kmax": "10MB", "pmax": "5%" }, "pfc": { "xoff": "1.5MB" } } } },
        "workloads": [{ "kind": "incast", "senders": "host[1-8]", "receiver": "host0", "size": "2GB" }]
    }"#;
    let (exact, result, fast) = both(&scenario.parse().unwrap());
    assert!(fast.simulated_share < 0.5, "{fast:?}");
    let [exact, marks] = [exact, result].map(|each| each.totals.ecn_marks.unwrap() as f64);
    assert_near(marks, exact, 0.25);
}

#[test]
fn a_flow_that_was_cut_to_the_least_rate_recovers_across_skips() {
    // A queue above Kmax cuts its senders far below their share, while their packets are still queued.
    let scenario = r#"{
        "topology": { "leaves": 2, "hosts_per_leaf": 17, "spines": 2, "host_link": { "rate": "400G" } },
        "switch": { "queues": { "3": {
            "ecn": { "kmin": "2MB", "kmax": "10MB", "pmax": "5%" }, "pfc": { "alpha": 16 } } } },
        "workloads": [{ "kind": "incast", "senders": "host[1-32]", "receiver": "host0", "size": "300MB" }]
    }"#;
    let (exact, result, fast) = both(&scenario.parse().unwrap());
    assert!(fast.simulated_share < 0.9, "{fast:?}");
    assert_near(result.totals.duration_us, exact.totals.duration_us, fast.error);
}
