//! `--fast` as the commands take it, show it and estimate it.

use rocelab::Simulation;
use serde_json::json;

use crate::support::*;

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
        ("s.json --set fast=true", json!(0.03)),
        ("s.json --set fast=5%", json!(0.05)),
        ("s.json --set fast=5% --fast=false", json!(null)),
    ] {
        let fast = &sandbox.rocelab(&format!("describe --json {arguments}")).json()["fast"];
        assert_eq!(if fast["enabled"] == true { &fast["target"] } else { &json!(null) }, &error);
    }
    for arguments in ["--fast=90%", "--fast 3", "--fast=soon", "--set fast=0.01%"] {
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
    let sandbox = Sandbox::with(&repeated("16KB", 60));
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
    let sandbox = Sandbox::with(&repeated("16KB", 60));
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
    let probe = r#"--set workloads.1={"kind":"poisson","hosts":"host*","load":0.1,"sizes":[[1000,0.5],[2000,1]],"duration":"1ms"}"#;
    assert_eq!(hops(probe, "/fast/cost"), hops(probe, "/cost"));
    sandbox.rocelab("describe s.json").expect(0, &["A run takes", "With --fast", "try --fast"]);
    let over = "describe s.json --set job.size=4GiB --set stop=1800s";
    sandbox.rocelab(over).expect(0, &["would take", "times the limit", "pass --fast"]);
    assert_eq!(sandbox.rocelab(&format!("{over} --fast --json")).json()["over_limits"], json!([]));
}
