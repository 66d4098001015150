//! What `evaluate` can tell: its suite, its gate's seeds, its worlds and its objectives.
#![cfg(unix)]

use serde_json::Value;

use crate::evaluate::script;
use crate::support::*;

const MINE: [&str; 2] = ["--offline", "sh mine.sh"];

/// An incast whose tail varies by seed, and a heuristic that chooses `kmin`.
fn sandbox(kmin: u64) -> Sandbox {
    let sandbox = Sandbox::with(&set(&incast("500KB"), "incast.jitter=20us"));
    choose(&sandbox, kmin);
    sandbox
}

fn choose(sandbox: &Sandbox, kmin: u64) {
    sandbox.write("mine.sh", script(&format!(r#""choose":{{"switch.queues.3.ecn.kmin":{kmin}}}"#)));
}

fn evaluate(sandbox: &Sandbox, flags: &str) -> Ran {
    let mut command = sandbox.command(&format!("evaluate s.json --builtin none {flags}"));
    command.args(MINE).output().unwrap().into()
}

/// Stores as `edited.json` the baseline `before`, with each of the heuristic's runs edited.
fn edit(sandbox: &Sandbox, change: impl Fn(usize, &mut Value)) {
    let mut baseline = sandbox.json("before/evaluation.json");
    let case = baseline["heuristics"][0]["cases"][0].as_object_mut().unwrap();
    let lists = case.iter_mut().filter(|(key, _)| key.ends_with("runs"));
    let runs = lists.flat_map(|(_, runs)| runs.as_array_mut().unwrap());
    runs.enumerate().for_each(|(seed, run)| change(seed, run));
    sandbox.write("edited.json", baseline.to_string());
}

fn names(outcome: &Value) -> Vec<&str> {
    let scenarios = outcome["scenarios"].as_array().unwrap();
    scenarios.iter().map(|each| each["name"].as_str().unwrap()).collect()
}

#[test]
fn a_baseline_is_compared_on_the_suite_that_made_it() {
    let sandbox = Sandbox::new();
    let evaluate = |flags| sandbox.rocelab(&format!("evaluate --builtin none --seeds 2 {flags}"));
    evaluate("--suite 1 --out first").expect(0, &["7 scenarios"]);
    let mut first = sandbox.json("first/evaluation.json");
    let released = [
        "all-to-all",
        "allreduce",
        "degraded-link",
        "incast",
        "mixed",
        "shifting",
        "slow-receiver",
    ];
    assert_eq!(names(&first), released);
    first.as_object_mut().unwrap().remove("suite");
    sandbox.write("released.json", first.to_string());
    evaluate("--baseline released.json").expect(0, &["7 scenarios", "PASS"]);
    evaluate("--baseline released.json --suite 2").expect(2, &["no scenario `model-job`"]);
    sandbox.write("phases/notes.txt", "");
    let latest = evaluate("--json").expect(0, &[]).json();
    assert_eq!(names(&latest)[7..], ["model-job", "phases", "port-speeds"]);
    evaluate("incats").expect(2, &["no file incats", "incast"]);
}

#[test]
fn on_the_long_scenarios_adapting_beats_every_fixed_setting_by_a_tenth() {
    let sandbox = Sandbox::new();
    let flags = "--builtin oracle,best-fixed --seeds 1 --json";
    let outcome = sandbox.rocelab(&format!("evaluate phases port-speeds model-job {flags}")).json();
    assert_eq!(outcome["heuristics"][2]["name"], "oracle");
    for case in outcome["heuristics"][2]["cases"].as_array().unwrap() {
        assert!(at(case, "/regret/mean") <= -0.1 && case["runs"][0]["violations"][0].is_null());
    }
    sandbox.rocelab("evaluate incast --builtin oracle").expect(2, &["phases of `incast`"]);
}

#[test]
fn a_built_in_tuner_beats_the_unchanged_settings() {
    let outcome =
        Sandbox::new().rocelab("evaluate --builtin standing-queue --seeds 20 --json").json();
    assert!(at(&outcome, "/heuristics/1/change/high") < -0.05, "{}", outcome["heuristics"][1]);
}

#[test]
fn the_gate_adds_seeds_until_it_can_decide_and_says_what_it_could_miss() {
    let sandbox = sandbox(150_000);
    evaluate(&sandbox, "--out before").expect(0, &[]);
    evaluate(&sandbox, "--baseline before").expect(0, &["PASS", "over 5 seeds", "up to 2.0%"]);
    // Each run is `worse` than the baseline's, and `noise` more or less in turn.
    let gate = |worse: f64, noise: f64, flags: &str| {
        edit(&sandbox, |seed, run| {
            let factor = (worse + if seed % 2 == 0 { -noise } else { noise }).exp();
            run["objective"] = (at(run, "/objective") / factor).into();
        });
        evaluate(&sandbox, &format!("--baseline edited.json {flags}"))
    };
    // The standard error of 20 seeds is 0.08 / √19 = 0.018, and of 40 it is 0.013. The last look
    // has a risk of 2%, at t = 2.1, and those before it of 0.33%, at t = 3.0 or more.
    let found = gate(0.05, 0.08, "--json").expect(1, &[]).json();
    assert_eq!(at(&found, "/gate/0/seeds"), 40.0);
    // With no change, 10 seeds rule out 1.83 × 0.027 = 4.9%, and 20 rule out 1.73 × 0.018 = 3.2%.
    let passed = gate(0.0, 0.08, "--json").expect(0, &[]).json();
    assert_eq!(at(&passed, "/gate/0/seeds"), 20.0);
    assert_near(at(&passed, "/gate/0/could_miss"), (1.729 * 0.08 / 19f64.sqrt()).exp_m1(), 1e-3);
    let undecided = gate(0.0, 0.3, "--junit j.xml").expect(0, &["UNDECIDED", "over 40 seeds"]);
    assert!(!undecided.out.contains("PASS") && sandbox.read("j.xml").contains("<skipped"));
    gate(0.0, 0.3, "--strict").expect(1, &["FAIL, with --strict"]);
}

#[test]
fn a_larger_miss_is_a_regression() {
    let sandbox = sandbox(100_000);
    let flags = "--seeds 3 --constraint totals.peak_queue_bytes<=10000";
    evaluate(&sandbox, &format!("{flags} --out before")).expect(0, &["3 of 3"]);
    let peak = run(&set(&incast("500KB"), "incast.jitter=20us switch.queues.3.ecn.kmin=100000"));
    assert_near(
        at(&sandbox.json("before/evaluation.json"), "/heuristics/0/cases/0/runs/0/miss"),
        (peak.totals.peak_queue_bytes.unwrap() as f64 / 1e4).ln(),
        1e-9,
    );
    edit(&sandbox, |_, run| run["miss"] = (at(run, "/miss") - 2f64.ln()).into());
    evaluate(&sandbox, &format!("{flags} --baseline edited.json"))
        .expect(1, &["100.0% further over their bounds"]);
}

#[test]
fn a_heuristic_that_was_not_compared_is_skipped_in_junit() {
    let sandbox = sandbox(100_000);
    evaluate(&sandbox, "--seeds 2 --out before").expect(0, &[]);
    let mut command = sandbox.command("evaluate s.json --builtin none --seeds 2 --baseline before");
    command.args(MINE).args(["--offline", "new=sh mine.sh", "--junit", "j.xml"]);
    Ran::from(command.output().unwrap()).expect(0, &["`new` is not in the baseline"]);
    assert!(sandbox.read("j.xml").contains(r#"name="new" tests="1" failures="0" skipped="1""#));
}

#[test]
fn shards_have_the_further_seeds_too() {
    let sandbox = sandbox(100_000);
    for flags in ["--out whole", "--shard 1/2 --out parts", "--shard 2/2 --out parts"] {
        evaluate(&sandbox, flags).expect(0, &[]);
    }
    sandbox.rocelab("merge parts --out merged").expect(0, &[]);
    let whole = sandbox.json("whole/evaluation.json");
    assert_eq!(whole["heuristics"][0]["cases"][0]["further_runs"].as_array().unwrap().len(), 35);
    assert_eq!(whole, sandbox.json("merged/evaluation.json"));
}

#[test]
fn an_evaluation_runs_in_each_world_and_a_gate_in_its_baselines() {
    let sandbox = Sandbox::new();
    let flags = "evaluate incast --builtin pfc-only --seeds 2";
    sandbox.rocelab(&format!("{flags} --doubts --out before")).expect(0, &["as assumed"]);
    let outcome = sandbox.json("before/evaluation.json");
    let world = outcome["scenarios"][1]["world"].as_object().unwrap();
    let changes = world.iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap()));
    let scenario = rocelab::Scenario::load(shipped("suite/incast")).unwrap();
    let tail = run(&set(&scenario, &Vec::from_iter(changes).join(" "))).totals.tail_us;
    assert_eq!(Some(at(&outcome, "/heuristics/0/cases/1/runs/0/objective")), tail);
    assert_ne!(tail, run(&scenario).totals.tail_us);
    let again = sandbox.rocelab(&format!("{flags} --baseline before --json")).expect(0, &[]).json();
    assert_eq!(names(&again), names(&outcome));
}

#[test]
fn an_objective_weighs_several_keys() {
    let sandbox = sandbox(1);
    let result = run(&set(&incast("500KB"), "incast.jitter=20us"));
    let tail = result.totals.tail_us.unwrap();
    let goodput = result.workloads["incast"].goodput_gbps;
    let value = |flags: &str| {
        let ran = sandbox.rocelab(&format!("evaluate s.json --builtin none --json {flags}"));
        at(&ran.expect(0, &[]).json(), "/heuristics/0/cases/0/runs/0/objective")
    };
    let expected = (tail.powi(3) / goodput).powf(0.25);
    assert_near(value("--objective tail_us:3,incast.goodput_gbps"), expected, 1e-9);
    assert_near(value("--set objective=tail_us:1.5,incast.goodput_gbps:0.5"), expected, 1e-9);
    assert_eq!(value("--set objective=drops --objective tail_us"), tail);
    for (objective, why) in [
        ("tail_us:0,drops", "no weight above 0"),
        ("tail_us+drops", "formulas are not read"),
        ("tail_us,drps", "no value `drps`"),
    ] {
        sandbox.rocelab(&format!("evaluate s.json --objective {objective}")).expect(2, &[why]);
    }
    sandbox
        .rocelab("calibrate s.json --no-doubts --budget 60 --objective tail_us:3,peak_queue_bytes")
        .expect(0, &["tail_us:3, totals.peak_queue_bytes:1"]);
}
