//! `calibrate`'s doubts, margin on tails and fidelity, on cases whose answer can be worked out.

use rocelab::Scenario;
use serde_json::{Value, json};

use crate::support::*;

const QUICK: &str = "--seeds 1 --held-out 2";
const RATE: &str = "nic.dcqcn.rpg_max_rate";
const XOFF: &str = "switch.queues.3.pfc.xoff";

/// Two senders at 10 Gb/s. Together they may pass the link's 100 Gb/s without a pause if XOFF is the
/// 5 MB that is assumed, and not if it is 20 KB.
fn with_a_doubted_xoff() -> Sandbox {
    let sandbox = Sandbox::new();
    let entry = json!({ "value": "5MB", "alternatives": ["20KB"], "assumed": "a guess" });
    sandbox.write("p.json", json!({ "version": 1, "values": { XOFF: entry } }).to_string());
    let scenario = json!({
        "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3 },
        "switch": { "profile": "p.json", "queues": { "3": { "ecn": { "enabled": false } } } },
        "nic": { "dcqcn": { "rpg_max_rate": 10000 } },
        "workloads": [{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "1MB" }],
    });
    sandbox.write("s.json", scenario.to_string());
    sandbox
}

fn that_matter(found: &Value) -> Vec<&str> {
    let doubts = found["doubts"].as_array().unwrap().iter();
    doubts.filter(|doubt| doubt["matters"] == true).map(|it| it["key"].as_str().unwrap()).collect()
}

#[test]
fn it_prefers_what_is_safe_in_every_world() {
    let sandbox = with_a_doubted_xoff();
    let command = format!("calibrate s.json --vary {RATE}=30000,80000 {QUICK} --json");
    let found = sandbox.rocelab(&format!("{command} --robust")).expect(0, &[]).json();
    assert_eq!((&found["recommended"][RATE], &found["robust"]), (&json!("30000"), &json!(true)));
    assert_eq!(that_matter(&found), [XOFF]);
    assert_eq!(found["worlds"][1]["world"], json!({ XOFF: "20KB" }));

    let trusting = sandbox.rocelab(&format!("{command} --no-doubts")).json();
    assert!(trusting["recommended"] != found["recommended"] && trusting["robust"].is_null());
    // A value that the user gives is no doubt.
    let given = sandbox.rocelab(&format!("{command} --set {XOFF}=5MB")).json();
    assert_eq!((&given["recommended"], &given["robust"]), (&trusting["recommended"], &json!(true)));
    assert!(given["doubts"].as_array().unwrap().iter().all(|doubt| doubt["key"] != XOFF));
}

#[test]
fn a_small_price_is_paid_to_be_safe_in_every_world_and_a_large_one_is_not() {
    // The start queues 750 KB. At 60 Gb/s that is 333 KB, which pauses if XOFF is 20 KB.
    let sandbox = with_a_doubted_xoff();
    let command = |safe: u32| {
        format!(
            "calibrate s.json --set {RATE}=80000 --vary {RATE}={safe},60000 {QUICK} --force --out c \
             --constraint totals.peak_queue_bytes<600KB --constraint totals.pause_frames==0"
        )
    };
    sandbox.rocelab(&command(46_500)).expect(0, &["PRICE: nothing feasible", "Robust"]);
    let found = sandbox.json("c/calibration.json");
    assert_eq!(found["recommended"][RATE], "46500");
    assert_eq!(found["tails_given_up"], true);
    let tail = found["stress_tests"][0]["tails"][0]["change"]["mean"].as_f64().unwrap();
    assert_near(1.0 + tail, 100.0 / 93.0, 0.01);

    // 100 / 88 is past twice the margin.
    sandbox.rocelab(&command(44_000)).expect(0, &["NOT ROBUST"]);
    assert_eq!(sandbox.json("c/calibration.json")["recommended"][RATE], "60000");
}

#[test]
fn a_verdict_that_depends_on_a_doubt_says_so_first_and_keeps_its_status() {
    let sandbox = with_a_doubted_xoff();
    let command = format!("calibrate s.json --vary {RATE}=70000,80000 {QUICK}");
    let ran =
        sandbox.rocelab(&format!("{command} --out c")).expect(0, &["rocelab identify s.json"]);
    assert!(ran.out.starts_with("NOT ROBUST"), "{}", ran.out);
    let found = sandbox.json("c/calibration.json");
    assert_eq!((&found["status"], &found["robust"]), (&json!("improved"), &json!(false)));
    let [own, other] = [&found["worlds"][0], &found["worlds"][1]];
    assert!(own["holds"] == true && own["best"]["feasible"] == true, "{own}");
    assert!(other["holds"] == false && other["best"].is_null(), "{other}");
    sandbox.rocelab(&format!("{command} --robust")).expect(1, &["NOT ROBUST"]);
}

#[test]
fn a_given_value_is_no_doubt_and_dcqcn_makes_two_others_moot() {
    let sandbox = Sandbox::with(&incast("300KB"));
    let flags = format!("--dcqcn --budget 25 {QUICK} --json --set nic.latency=1us");
    let found = sandbox.rocelab(&format!("calibrate s.json {flags}")).json();
    let has = |key: &str| found["doubts"].as_array().unwrap().iter().any(|it| it["key"] == key);
    assert!(has("nic.dcqcn.cnp_scope") && has("switch.latency") && !has("nic.latency"));
    // Once a lab has settled those two, the search must still reach the same points.
    let known = "--set nic.dcqcn.cnp_scope=port --set nic.dcqcn.rpg_byte_reset_unit=1";
    let settled = sandbox.rocelab(&format!("calibrate s.json {flags} {known}")).json();
    for tried in [&found, &settled].into_iter().flat_map(|it| it["tried"].as_array().unwrap()) {
        assert_eq!(tried["settings"]["nic.dcqcn.min_time_between_cnps"], "0");
        assert_eq!(tried["settings"]["nic.dcqcn.rpg_byte_reset"], "0");
    }
}

#[test]
fn no_tail_pays_for_the_objective_unless_nothing_else_is_feasible() {
    let flow = |name: &str, from: &str| {
        format!(
            r#"{{ "name": "{name}", "kind": "flows", "flows": [{{ "from": "{from}", "to": "host0", "size": "1MB" }}] }}"#
        )
    };
    let shared = star(3, &[flow("job", "host1"), flow("checkpoint", "host2")].join(","));
    let sandbox =
        Sandbox::with(&set(&shared, &format!("switch.queues.3.ecn.enabled=false {XOFF}=5MB")));
    // The two share the link, and end together after 163 us. At 10 Gb/s the checkpoint takes five
    // times that, and the job 90 us.
    let command = format!(
        "calibrate s.json --vary host2:{RATE}=10000,20000 --objective job.fct_us.p99 --no-doubts {QUICK}"
    );
    let status = |flags: &str| sandbox.rocelab(&format!("{command} {flags} --json")).json();
    assert_eq!(status("")["status"], "no_gain");
    let free = status("--tail-margin off");
    let worsened = free["held_out"]["worsened"].as_array().unwrap();
    let checkpoint = worsened.iter().find(|it| it["metric"] == "workloads.checkpoint.fct_us.p99");
    assert_eq!(free["status"], "improved");
    assert_near(checkpoint.unwrap()["change"]["mean"].as_f64().unwrap(), 4.0, 0.05);
    sandbox
        .rocelab(&format!("{command} --constraint workloads.job.fct_us.p99<120us"))
        .expect(0, &["PRICE: nothing feasible", "checkpoint.fct_us.p99", "--accept"]);
}

#[test]
fn computation_does_not_dilute_the_default_constraint_on_pauses() {
    let job = r#"{ "name": "job", "kind": "training", "ranks": "host[0-3]", "iterations": 1,
        "steps": [{ "kind": "all_to_all", "size": "1MB", "skew": 2 }, { "kind": "compute", "time": "1us" }] }"#;
    let short = set(&star(4, job), &format!("switch.queues.3.ecn.enabled=false {XOFF}=20KB"));
    let long = set(&short, "job.steps.1.time=150ms");
    let [with_short, with_long] = [&short, &long].map(|scenario| run(scenario).totals);
    assert!(with_long.paused_share < Some(0.01) && with_long.busy_paused_share > Some(0.05));
    assert_eq!(with_long.busy_paused_share, with_short.busy_paused_share);
    let command = format!("calibrate s.json --vary nic.retries=1,2 --no-doubts {QUICK}");
    Sandbox::with(&long).rocelab(&command).expect(1, &["INFEASIBLE", "busy_paused_share"]);
}

#[test]
fn a_long_job_is_searched_loosely_and_confirmed_tightly() {
    let sandbox = Sandbox::with(&set(&lone("400GB"), &format!("{RATE}=25000")));
    let command = format!("calibrate s.json --vary {RATE}=25000,50000 --no-doubts {QUICK} --out c");
    sandbox.rocelab(&command).expect(0, &["--fast=10%", "--fast=3%"]);
    let found = sandbox.json("c/calibration.json");
    assert_eq!(found["fidelity"], json!({ "search": 0.1, "confirmation": 0.03 }));
    assert_eq!(sandbox.json("c/calibrated.json").get("fast"), None);

    let short = Sandbox::with(&lone("1MB"));
    let exact = short.rocelab(&format!("{command} --json")).json();
    assert!(exact["fidelity"]["search"].is_null() && exact["fast"].is_null());
    short.rocelab(&format!("{command} --time 1ns")).expect(2, &["--time", "too short"]);
}

#[test]
fn long_runs_get_fewer_points_and_seeds_unless_those_are_given() {
    // A tenth of 8 TB is 200 million packets, so the estimate of a run is well over 5 s.
    let long = Sandbox::with(&lone("8000GB"));
    long.rocelab("calibrate s.json --budget 1").expect(2, &["12 go to", "each point takes 1"]);
    long.rocelab("calibrate s.json --budget 1 --seeds 2").expect(2, &["each point takes 2"]);
    let short = Sandbox::with(&lone("1MB"));
    short.rocelab("calibrate s.json --budget 1").expect(2, &["30 go to", "each point takes 2"]);
}

#[test]
fn a_start_that_fails_in_another_world_is_changed_only_with_robust() {
    // Two senders at 49 Gb/s build no queue, and take 2% longer than at any rate that fills the link.
    let sandbox = with_a_doubted_xoff();
    let command = format!(
        "calibrate s.json --set {RATE}=80000 --vary {RATE}=49000,70000 --seeds 1 --held-out 2"
    );
    sandbox.rocelab(&format!("{command} --out kept")).expect(0, &["NOT ROBUST", "--robust"]);
    let kept = sandbox.json("kept/calibration.json");
    assert_eq!((&kept["status"], &kept["best_is_safer"]), (&json!("no_gain"), &json!(true)));
    assert_eq!(kept["recommended"], json!({}));

    sandbox.rocelab(&format!("{command} --robust --out c")).expect(0, &["every world", "20KB"]);
    let found = sandbox.json("c/calibration.json");
    assert_eq!((&found["status"], &found["robust"]), (&json!("made_feasible"), &json!(true)));
    assert_eq!(found["recommended"][RATE], "49000");
    sandbox.rocelab("ticket c --out t");
    assert_eq!(sandbox.json("t/ticket.json")["effect"]["mends_in"], json!({ XOFF: "20KB" }));
}

/// Two long flows to one host, of which each is held to `rate` Mb/s.
fn two_long_flows(rate: u32) -> Scenario {
    let flows =
        r#"{ "kind": "flows", "flows": [{ "from": "host[1-2]", "to": "host0", "size": "2GB" }] }"#;
    set(&star(3, flows), &format!("{RATE}={rate}"))
}

/// Calibrates from `start` Mb/s, under a constraint that only an exact run at `refuted` breaks.
fn with_a_refuted_rate(start: u32, rates: &str, refuted: u32) -> (Sandbox, String) {
    let marks = run(&two_long_flows(refuted)).totals.ecn_marks.unwrap();
    let command = format!(
        "calibrate s.json --vary {RATE}={rates} --fast --no-doubts --seeds 2 --held-out 12 \
         --constraint totals.pause_frames==0 --constraint totals.ecn_marks!={marks} --out c"
    );
    (Sandbox::with(&two_long_flows(start)), command)
}

#[test]
fn a_choice_that_an_exact_run_refutes_gives_way_to_the_next() {
    let (sandbox, command) = with_a_refuted_rate(25_000, "40000,100000", 100_000);
    sandbox.rocelab(&command).expect(0, &["An exact run on seed 1", "refuted 1 point"]);
    let found = sandbox.json("c/calibration.json");
    assert_eq!(found["recommended"][RATE], "40000");
    // 2 GB at 40 Gb/s take 400 ms, and their headers 2% more.
    assert_near(found["exact_check"]["objective"].as_f64().unwrap(), 408e3, 0.01);
    assert_eq!(found["knobs"][0]["safe"], json!(["40000", "40000"]));
    let mut listed = found["shortlist"].as_array().unwrap().iter();
    assert!(listed.all(|point| point["settings"][RATE] != "100000"));
    sandbox.rocelab("ticket c --out t");
    assert!(sandbox.read("t/ticket.md").contains("An exact run on seed 1"));
}

#[test]
fn nothing_is_recommended_if_an_exact_run_refutes_the_only_choice() {
    let (sandbox, command) = with_a_refuted_rate(25_000, "100000", 100_000);
    sandbox.rocelab(&command).expect(1, &["NOT CONFIRMED: in an exact run"]);
    let found = sandbox.json("c/calibration.json");
    assert_eq!((&found["status"], &found["recommended"]), (&json!("not_confirmed"), &json!({})));
    assert_eq!(found["shortlist"], json!([]));
    assert!(!sandbox.path("c/calibrated.json").exists());
}

#[test]
fn a_start_that_an_exact_run_refutes_is_not_kept() {
    let (sandbox, command) = with_a_refuted_rate(100_000, "40000", 100_000);
    let ran = sandbox.rocelab(&format!("{command} --tail-margin off")).expect(0, &["ecn_marks"]);
    assert!(!ran.out.contains("can overstate"), "{}", ran.out);
    let found = sandbox.json("c/calibration.json");
    assert_eq!(found["status"], "made_feasible");
    assert_eq!(found["recommended"][RATE], "40000");
}
