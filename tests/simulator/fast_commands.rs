//! `--fast` as the commands take it, show it and estimate it.

use rocelab::Simulation;
use serde_json::json;

use crate::support::*;

/// Adds a workload under which nothing is skipped.
const OPEN_LOOP: &str = r#"--set workloads.1={"kind":"poisson","hosts":"host*","load":0.1,"sizes":[[1000,0.5],[2000,1]],"duration":"1ms"}"#;

/// Two hosts reduce `size`, in each of so many iterations.
fn repeated(size: &str, iterations: u32) -> rocelab::Scenario {
    let keys = format!(r#""ranks": "host*", "size": "{size}", "iterations": {iterations}"#);
    star(2, &format!(r#"{{ "name": "job", "kind": "all_reduce", {keys} }}"#))
}

#[test]
fn the_flag_sets_the_key_and_never_takes_the_scenario_for_its_value() {
    let sandbox = Sandbox::with(&lone("4KB"));
    for (arguments, error) in [
        ("s.json", json!(null)),
        ("--fast s.json", json!(0.03)),
        ("--fast=10% s.json", json!(0.1)),
        ("--fast 10% s.json", json!(0.1)),
        ("s.json --fast 0.2", json!(0.2)),
        ("s.json --fast=0", json!(null)),
        ("s.json --set fast=true", json!(0.03)),
        ("s.json --set fast=5%", json!(0.05)),
        ("s.json --set fast=5% --fast=false", json!(null)),
    ] {
        let fast = &sandbox.rocelab(&format!("describe --json {arguments}")).json()["fast"];
        assert_eq!(if fast["enabled"] == true { &fast["target"] } else { &json!(null) }, &error);
    }
    for arguments in ["--fast=90%", "--fast 3", "--fast=1", "--fast=soon", "--set fast=0.01%"] {
        sandbox.rocelab(&format!("run s.json {arguments}")).expect(2, &["0.1% to 50%"]);
    }
    assert!(sandbox.rocelab("schema").json()["properties"]["fast"].is_object());
}

#[test]
fn a_run_cannot_become_fast_or_exact_on_its_way() {
    for [before, after] in [["false", "true"], ["true", "false"], ["3%", "10%"]] {
        let [before, after] = [before, after].map(|fast| lone("4KB").with("fast", fast).unwrap());
        let error = Simulation::new(&before).unwrap().reconfigure(&after).unwrap_err();
        assert_eq!(error.key(), "fast");
    }
}

#[test]
fn a_capture_makes_the_run_exact_and_only_a_fast_run_has_the_table() {
    let sandbox = Sandbox::with(&repeated("1MB", 12));
    sandbox.rocelab("run s.json --pcap leaf0:0 --out exact").expect(0, &[]);
    let said = "Exact: a capture needs every packet";
    sandbox.rocelab("run s.json --pcap leaf0:0 --fast --out d").expect(0, &[said]);
    let capture = |folder| std::fs::read(sandbox.path(folder).join("leaf0_0.pcap")).unwrap();
    assert!(capture("d") == capture("exact"));
    assert_eq!(
        sandbox.json("d/result.json")["totals"],
        sandbox.json("exact/result.json")["totals"]
    );
    assert!(sandbox.read("d/report.html").contains(said));
    assert!(sandbox.table("d/skipped.csv").is_empty());
    sandbox.rocelab("run s.json --out d").expect(0, &[]);
    assert!(!sandbox.path("d/skipped.csv").exists());
    assert_eq!(sandbox.read("d/result.json"), sandbox.read("exact/result.json"));
}

#[test]
fn an_online_heuristic_runs_exactly_and_a_baseline_must_have_run_alike() {
    let sandbox = Sandbox::with(&repeated("1MB", 12));
    let evaluate =
        |flags| sandbox.rocelab(&format!("evaluate s.json --builtin annealer --seeds 2 {flags}"));
    let exact = evaluate("--json --out exact").json();
    let fast = evaluate("--json --fast").json();
    for seed in 0..2 {
        let run = format!("/heuristics/1/cases/0/runs/{seed}");
        assert_eq!(at(&fast, &format!("{run}/fast/exact_runs")), 1.0);
        assert_eq!(at(&fast, &format!("{run}/objective")), at(&exact, &format!("{run}/objective")));
    }
    assert_eq!((&fast["scenarios"], exact.get("fast")), (&exact["scenarios"], None));
    evaluate("--fast --baseline exact").expect(2, &["`s` ran without `fast`"]);
}

#[test]
fn a_report_shows_what_a_stored_result_says_was_skipped() {
    let sandbox = Sandbox::with(&incast("100KB"));
    sandbox.rocelab("run s.json --out d").expect(0, &[]);
    assert!(!sandbox.read("d/report.html").contains("skipped"));
    let mut result = sandbox.json("d/result.json");
    result["fast"] = json!({
        "target": 0.02, "error": 0.024, "simulated_share": 0.06,
        "steps": [{ "workload": "job", "step": "<gather>", "calls": 1280, "simulated_share": 0.999, "mean_us": 5.0 }],
        "stretches": [{ "start_us": 10.0, "end_us": 20.0, "simulated_share": 0.25 }],
    });
    sandbox.write("d/result.json", result.to_string());
    sandbox.rocelab("report d --out r").expect(0, &[]);
    let page = sandbox.read("r/report.html");
    for part in [
        "Fast: 6% of the payload simulated; times within 2.4%, which misses the 2% that was",
        "<td>job: &lt;gather&gt;</td><td>1,280</td><td>99%</td>",
        ": 25% of the payload simulated",
    ] {
        assert!(page.contains(part), "{part}");
    }
    let unknown = "skipped, so its queues are unknown";
    assert!(!page.contains(unknown));
    result["fast"]["stretches"][0]["simulated_share"] = json!(0.0);
    sandbox.write("d/result.json", result.to_string());
    sandbox.rocelab("report d --out r").expect(0, &[]);
    assert!(sandbox.read("r/report.html").contains(unknown));
    result["fast"] = json!({ "target": 0.03, "error": 0.005, "simulated_share": 1.0 });
    sandbox.write("d/result.json", result.to_string());
    sandbox.rocelab("report d --out r").expect(0, &[]);
    assert!(sandbox.read("r/report.html").contains("Fast: nothing was skipped, but"));
}

#[test]
fn an_exact_run_has_no_error_and_is_all_simulated() {
    let expect = r#"["fast.error == 0", "fast.simulated_share == 100%", "fast.error > 1%"]"#;
    let result = run(&lone("4KB").with("expect", expect).unwrap());
    let passed = Vec::from_iter(result.expectations.iter().map(|each| each.passed));
    assert_eq!((passed, result.fast), (vec![true, true, false], None));
}

#[test]
fn describe_gives_both_costs_and_holds_the_limit_against_what_is_simulated() {
    // Each call is 2 × 2 × 12,288 packets of 4 KiB over 2 links, and 8.1 ms at the line rate.
    let sandbox = Sandbox::with(&repeated("96MiB", 100_000));
    let hops = |flags: &str, key: &str| {
        let description = sandbox.rocelab(&format!("describe s.json --json {flags}")).json();
        at(&description, &format!("{key}/packet_hops"))
    };
    assert_near(hops("--fast", "/cost"), 1e5 * 98_304.0, 0.01);
    assert!(hops("", "/fast/cost") < hops("", "/cost") / 100.0);
    assert!(hops("--fast=10%", "/fast/cost") < hops("--fast", "/fast/cost"));
    assert_eq!(hops(OPEN_LOOP, "/fast/cost"), hops(OPEN_LOOP, "/cost"));
    sandbox.rocelab("describe s.json").expect(0, &["A run takes", "With --fast", "try --fast"]);
    let over = "describe s.json --set job.size=4GiB --set stop=1800s";
    sandbox.rocelab(over).expect(0, &["would take", "times the limit", "pass --fast"]);
    assert_eq!(sandbox.rocelab(&format!("{over} --fast --json")).json()["over_limits"], json!([]));
}

#[test]
fn a_fast_run_that_would_simulate_over_the_limit_is_refused_before_it_starts() {
    // Each sends 1 PB, which is 2.4 times the limit in packets of 4 KiB.
    let job = r#"{ "kind": "all_reduce", "ranks": "host*", "size": "5GB", "iterations": 100000 }"#;
    let flow = r#"{ "kind": "flows", "flows": [{ "from": "host0", "to": "host1", "size": "1GB", "messages": 1000000 }] }"#;
    for workload in [job, flow] {
        let sandbox = Sandbox::with(&set(&star(2, workload), "stop=10us"));
        sandbox.rocelab("run s.json").expect(2, &["over the limit"]);
        sandbox.rocelab("run s.json --fast").expect(1, &["INCOMPLETE after 10"]);
        let description = sandbox.rocelab("describe s.json --fast --json").json();
        assert_eq!(description["over_limits"], json!([]));
        for (command, code) in [("run", 2), ("describe", 0)] {
            let ran = sandbox.rocelab(&format!("{command} s.json --fast {OPEN_LOOP}"));
            ran.expect(code, &["2.44 times the limit"]);
        }
    }
}

#[test]
fn a_fast_run_lists_what_it_skipped_and_its_resolved_scenario_repeats_it() {
    let sandbox = Sandbox::with(&repeated("1MB", 40));
    let said = ["Fast: ", "times within", "CNPs and pauses are estimates"];
    sandbox.rocelab("run s.json --fast --out d").expect(0, &said);
    let result = sandbox.json("d/result.json");
    let rows = sandbox.table("d/skipped.csv");
    assert_eq!(
        (&*rows[0]["kind"], &*rows[0]["workload"], &*rows[0]["calls"]),
        ("step", "job", "40")
    );
    assert_eq!(rows.len(), 1 + result["fast"]["stretches"].as_array().unwrap().len());
    assert!(sandbox.read("d/charts/timeline.svg").contains("of the payload simulated"));
    assert_eq!(sandbox.rocelab("run d/scenario.resolved.json --json").json(), result);
}

#[test]
fn a_sweep_sets_fast_against_exact_in_one_piece_or_in_shards() {
    let sandbox = Sandbox::with(&repeated("1MB", 12));
    let sweep = "sweep s.json --vary fast=false,10% --seeds 1 --objective fast.simulated_share";
    sandbox.rocelab(&format!("{sweep} --out d")).expect(0, &["Fast: 1 run skipped"]);
    let whole = sandbox.json("d/sweep.json");
    let mean = |point, key| at(&whole, &format!("/points/{point}/metrics/fast.{key}/mean"));
    assert_eq!([mean(0, "simulated_share"), mean(0, "error")], [1.0, 0.0]);
    assert!(mean(1, "simulated_share") < 0.5);
    assert_eq!(at(&whole, "/fast/error"), mean(1, "error"));
    assert!(!sandbox.read("d/runs.jsonl").contains("stretches"));
    for shard in 1..=2 {
        sandbox.rocelab(&format!("{sweep} --shard {shard}/2 --out shards")).expect(0, &[]);
    }
    assert_eq!(sandbox.rocelab("merge shards --json").json(), whole);
}

#[test]
fn commands_of_many_runs_say_that_they_were_fast() {
    let sandbox = Sandbox::with(&repeated("1MB", 8));
    sandbox.rocelab("run s.json --out exact").expect(0, &[]);
    for (command, outcome) in [
        ("diff s.json s.json --seeds 2", "diff"),
        ("ramp s.json --vary job.size=1MB..2MB:2 --seeds 1", "ramp"),
        ("compare s.json exact", "comparison"),
        ("evaluate s.json --builtin none --seeds 1", "evaluation"),
        ("calibrate s.json --budget 22 --seeds 1 --held-out 2", "calibration"),
    ] {
        let said = "the largest error of a time is";
        sandbox.rocelab(&format!("{command} --fast --out {outcome}")).expect(0, &[said]);
        assert!(sandbox.read(&format!("{outcome}/report.html")).contains(said), "{outcome}");
        let stored = sandbox.json(&format!("{outcome}/{outcome}.json"));
        assert!(at(&stored, "/fast/runs") > at(&stored, "/fast/exact_runs"), "{outcome}");
    }
    assert_eq!(sandbox.json("calibration/calibrated.json").get("fast"), None);
}
