//! `calibrate`'s stress test, on fabrics in which two flows share an uplink on some seeds.

use rocelab::Scenario;
use serde_json::{Value, json};

use crate::support::*;

const RATE: &str = "nic.dcqcn.rpg_max_rate";
/// The seeds of the search, the confirmation and the held-out test, which come first.
const FEW_SEEDS: u64 = 1 + 3 + 2;
const STRESS_SEEDS: u64 = 100;

/// A fabric on which a collision is rare, and one on which it is not.
const MANY_SPINES: u32 = 64;
const FEW_SPINES: u32 = 4;

/// Two flows at `rate` Mb/s. Over 50 Gb/s they pause, if ECMP gives them the same spine.
fn two_flows(spines: u32, rate: u32, seed: u64) -> Scenario {
    let flow = |from: &str, to: &str| json!({ "from": from, "to": to, "size": "200KB" });
    let scenario = json!({
        "seed": seed,
        "topology": { "leaves": 2, "spines": spines, "hosts_per_leaf": 2 },
        "switch": { "queues": { "3": { "ecn": { "enabled": false }, "pfc": { "xoff": "20KB" } } } },
        "nic": { "dcqcn": { "rpg_max_rate": rate } },
        "workloads": [{ "kind": "flows", "flows": [flow("host0", "host2"), flow("host1", "host3")] }],
    });
    scenario.to_string().parse().unwrap()
}

/// A first seed from which the few miss a collision and the stress test has one, and the seeds that
/// have it.
fn lucky_start(spines: u32) -> (u64, Vec<u64>) {
    let collides = |seed| run(&two_flows(spines, 90_000, seed)).totals.pause_frames > Some(0);
    let lucky = (1..).filter(|&first| !(first..first + FEW_SEEDS).any(collides));
    let mut with_further = lucky.map(|first| {
        let further = first + FEW_SEEDS..first + FEW_SEEDS + STRESS_SEEDS;
        (first, Vec::from_iter(further.filter(|&seed| collides(seed))))
    });
    with_further.find(|(_, colliding)| !colliding.is_empty()).unwrap()
}

/// Calibrates from `start` Mb/s into the folder `c`, and returns the summary and the JSON.
fn calibrate(spines: u32, start: u32, flags: &str, code: i32) -> (Sandbox, String, Value) {
    let sandbox = Sandbox::with(&two_flows(spines, start, lucky_start(spines).0));
    let command = format!(
        "calibrate s.json --seeds 1 --held-out 2 --constraint totals.pause_frames==0 --out c {flags}"
    );
    let summary = sandbox.rocelab(&command).expect(code, &[]).out.replace('\n', " ");
    let found = sandbox.json("c/calibration.json");
    (sandbox, summary, found)
}

#[test]
fn a_choice_that_fails_on_a_rare_seed_gives_way_to_one_that_does_not() {
    let rates = format!("--vary {RATE}=45000,80000,100000");
    let (untested, summary, trusting) =
        calibrate(MANY_SPINES, 20_000, &format!("{rates} --no-doubts"), 0);
    assert_eq!(trusting["recommended"][RATE], "100000");
    assert_eq!((&trusting["stress_tests"], &trusting["doubt_runs"]), (&Value::Null, &json!(0)));
    // A failure on 78% of seeds spares two in a row with a chance of 5%.
    assert!(summary.contains("breaks on up to 78% of seeds"), "{summary}");
    untested.rocelab("ticket c --out t");
    assert!(untested.read("t/ticket.md").contains("There was no stress test"));

    let (sandbox, summary, found) = calibrate(MANY_SPINES, 20_000, &rates, 0);
    assert_eq!(found["recommended"][RATE], "45000");
    assert_eq!(found["stress_tests"][0]["broken_seeds"], json!([]));
    assert!(found["runs"].as_u64() <= found["budget"].as_u64());
    // One on 3% spares a hundred.
    assert!(
        summary.contains("held on 100 further seeds") && summary.contains("up to 3"),
        "{summary}"
    );
    sandbox.rocelab("ticket c --out t");
    assert!(sandbox.read("t/ticket.md").contains("held on 100 further seeds"));
}

#[test]
fn a_rare_failure_that_cannot_be_avoided_is_named_with_its_seeds() {
    // At 20 Gb/s, 200 KB take over 80 us.
    let flags = format!("--vary {RATE}=80000,90000 --constraint totals.tail_us<60us");
    let (sandbox, summary, found) = calibrate(MANY_SPINES, 20_000, &flags, 0);
    let (_, colliding) = lucky_start(MANY_SPINES);
    assert_eq!(found["status"], "improved");
    assert_eq!(found["stress_tests"][0]["broken_seeds"], json!(colliding));
    let count = format!("on {} of 100 further seeds", colliding.len());
    assert!(summary.starts_with("RARE FAILURE") && summary.contains(&count), "{summary}");
    sandbox.rocelab("ticket c --out t").expect(0, &["RARE FAILURE"]);
    assert!(sandbox.read("c/report.html").contains("RARE FAILURE"));
    calibrate(MANY_SPINES, 20_000, &format!("{flags} --robust"), 1);
}

#[test]
fn a_start_that_never_fails_is_not_given_up_for_a_rare_failure() {
    let (_, summary, found) =
        calibrate(MANY_SPINES, 20_000, &format!("--vary {RATE}=80000,90000"), 0);
    assert_eq!((&found["status"], &found["recommended"]), (&json!("no_gain"), &json!({})));
    assert!(!summary.contains("RARE FAILURE"), "{summary}");
}

#[test]
fn a_start_that_fails_rarely_is_kept_only_if_the_cure_costs_a_tail() {
    let (_, summary, kept) =
        calibrate(MANY_SPINES, 90_000, &format!("--vary {RATE}=40000,45000"), 0);
    assert_eq!(kept["status"], "no_gain");
    assert!(summary.contains("RARE FAILURE"), "{summary}");
    let (_, summary, found) =
        calibrate(MANY_SPINES, 90_000, &format!("--vary {RATE}=40000,45000 --tail-margin off"), 0);
    assert_eq!(found["status"], "made_feasible");
    assert_eq!(found["recommended"][RATE], "45000");
    let count = format!("fails on {} of 100 seeds", lucky_start(MANY_SPINES).1.len());
    assert!(summary.contains(&count), "{summary}");
}

#[test]
fn a_frequent_failure_makes_the_choice_or_the_start_infeasible() {
    let flags = format!("--vary {RATE}=80000,90000 --constraint totals.tail_us<60us");
    let (_, summary, found) = calibrate(FEW_SPINES, 20_000, &flags, 1);
    assert_eq!((&found["status"], &found["recommended"]), (&json!("not_confirmed"), &json!({})));
    let count = format!("on {} of 100 further seeds", lucky_start(FEW_SPINES).1.len());
    assert!(summary.starts_with("NOT CONFIRMED") && summary.contains(&count), "{summary}");
    assert!(found["knobs"][0]["safe"].is_null());

    let (_, summary, found) = calibrate(FEW_SPINES, 90_000, &format!("--vary {RATE}=45000"), 0);
    assert_eq!(found["status"], "made_feasible");
    assert!(summary.contains("PRICE"), "{summary}");
}

#[test]
fn the_stated_effect_is_that_of_the_stress_tests_seeds() {
    // The held-out seeds have no collision, and so overstate the gain.
    let (first, _) = lucky_start(FEW_SPINES);
    let sandbox = Sandbox::with(&two_flows(FEW_SPINES, 20_000, first));
    let flags = "--seeds 1 --held-out 2 --constraint totals.drops==0 --out c";
    let ran = sandbox.rocelab(&format!("calibrate s.json --vary {RATE}=100000 {flags}"));
    let tail = |rate, seed| at(&json!(run(&two_flows(FEW_SPINES, rate, seed)).totals), "/tail_us");
    let seeds = first + FEW_SEEDS..first + FEW_SEEDS + STRESS_SEEDS;
    let logs = seeds.map(|seed| (tail(100_000, seed) / tail(20_000, seed)).ln());
    let expected = (logs.sum::<f64>() / STRESS_SEEDS as f64).exp_m1();
    ran.expect(0, &[&format!("tail_us changes by {:.1}%", 100.0 * expected)]);
    assert!(at(&sandbox.json("c/calibration.json"), "/held_out/change/mean") < expected - 0.01);
    sandbox.rocelab("ticket c --out t");
    let ticket = sandbox.json("t/ticket.json");
    assert_near(at(&ticket, "/effect/change/mean"), expected, 1e-6);
    assert_eq!(ticket["effect"]["seeds"], STRESS_SEEDS);
}
