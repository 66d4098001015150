//! What `diff` and `run --doubts` say of the assumed values.

use rocelab::Scenario;
use serde_json::Value;

use crate::support::*;

/// A is held to `mbps`, and B to one `window` in each round trip, which an assumed latency sets.
fn rate_and_window(scenario: &Scenario, mbps: u32, window: &str) -> Sandbox {
    let sandbox = Sandbox::with(&set(scenario, &format!("nic.dcqcn.rpg_max_rate={mbps}")));
    sandbox.write("b.json", set(scenario, &format!("nic.window={window}")).to_json());
    sandbox
}

fn doubt<'a>(outcome: &'a Value, key: &str) -> Option<&'a Value> {
    outcome["doubts"].as_array().unwrap().iter().find(|doubt| doubt["key"] == key)
}

/// The world that differs from the scenario's own only in `key`.
fn world<'a>(outcome: &'a Value, key: &str) -> &'a Value {
    let is_it = |each: &&Value| each["world"].as_object().unwrap().keys().eq([key]);
    outcome["worlds"].as_array().unwrap().iter().find(is_it).unwrap()
}

#[test]
fn a_verdict_that_depends_on_an_assumed_value_says_so_first() {
    // A packet takes 2 × 0.33 us to send, and its round trip is 4.2 us: 16 KiB in each is 31 Gb/s.
    // With 1 us more in each NIC it is 21 Gb/s.
    let sandbox = rate_and_window(&lone("1MB"), 25_000, "16KiB");
    let diff = |flags: &str| sandbox.rocelab(&format!("diff s.json b.json {flags}"));
    let said =
        diff("--out d").expect(0, &["`rocelab identify s.json --out DIR`", "only as assumed"]);
    let first = said.out.lines().next().unwrap();
    assert!(first.contains("DEPENDS") && first.contains("latency"), "{first}");
    let outcome = sandbox.json("d/diff.json");
    assert_eq!((&outcome["passed"], &outcome["robust"]), (&true.into(), &false.into()));
    assert_eq!(doubt(&outcome, "nic.latency").unwrap()["matters"], true);
    assert_eq!(doubt(&outcome, "switch.pause.refresh").unwrap()["matters"], false);
    assert_eq!(outcome["worlds"][0]["verdict"], "pass");
    assert_eq!(world(&outcome, "nic.latency")["verdict"], "fail");
    assert!(sandbox.read("d/report.html").contains("DEPENDS"));
    assert!(sandbox.read("d/junit.xml").contains("<skipped message=\"The verdict DEPENDS"));

    diff("--robust").expect(1, &["FAIL", "--robust"]);
    diff("--robust --tolerance 100%").expect(0, &["holds in the", "PASS: "]);
    diff("--robust --set nic.latency=1us --set switch.latency=700ns").expect(0, &["PASS: "]);
    diff("--robust --no-doubts").expect(2, &[]);
    assert_eq!(diff("--no-doubts --json").json().get("robust"), None);
}

#[test]
fn a_value_that_one_side_gives_as_the_other_assumes_is_no_doubt() {
    let sandbox = rate_and_window(&lone("1MB"), 25_000, "16KiB");
    let with_latency = |latency: &str| {
        let mut a = sandbox.json("s.json");
        a["nic"] = serde_json::json!({ "latency": latency, "dcqcn": { "rpg_max_rate": 25_000 } });
        sandbox.write("a.json", a.to_string());
        sandbox.rocelab("diff a.json b.json --seeds 2 --json").json()
    };
    assert_eq!(doubt(&with_latency("1000ns"), "nic.latency"), None);
    assert_eq!(doubt(&with_latency("1.1us"), "nic.latency").unwrap()["matters"], true);
}

#[test]
fn a_doubt_that_moves_each_side_little_may_still_overturn_the_verdict() {
    // Over 3 km cables a round trip is 64 us, which 1 us more in each NIC lengthens by 3%.
    let far = set(&lone("10MB"), "topology.host_link.cable=3km");
    let sandbox = rate_and_window(&far, 34_000, "256KiB");
    let given = "--set nic.ack_every=1 --set switch.latency=700ns --json";
    let alone = sandbox.rocelab(&format!("run b.json --doubts {given}")).json();
    assert_eq!(doubt(&alone, "nic.latency").unwrap()["matters"], false);

    let diff =
        |flags: &str| sandbox.rocelab(&format!("diff s.json b.json --seeds 2 {given} {flags}"));
    let tail = &diff("--no-doubts").json()["conditions"][0]["metrics"][0];
    let loss = 100.0 * at(tail, "/difference/mean") / at(tail, "/before/mean");
    for (room, is_robust) in [(2.0, false), (4.0, true)] {
        let outcome = diff(&format!("--tolerance {:.2}%", loss + room)).json();
        assert_eq!((&outcome["passed"], &outcome["robust"]), (&true.into(), &is_robust.into()));
        assert_eq!(doubt(&outcome, "nic.latency").unwrap()["matters"], !is_robust);
    }
}

/// Flags that give every assumed value of `s.json` but the one whose key ends in `open`.
fn giving_all_but(sandbox: &Sandbox, open: &str) -> String {
    let result = sandbox.rocelab("run s.json --json").json();
    let assumed = result["assumed"].as_array().unwrap().iter();
    let settings = assumed.map(|each| ["key", "value"].map(|it| each[it].as_str().unwrap()));
    let given = settings.filter(|[key, _]| !key.ends_with(open));
    given.map(|[key, value]| format!(" --set {key}={value}")).collect()
}

#[test]
fn a_gain_in_one_world_and_a_regression_in_another_is_dependent_though_both_fail() {
    let smaller = "job.steps.dispatch.size=2MiB job.steps.gradients.size=2MiB job.iterations=4";
    let before = set(&Scenario::load(shipped("gpu-64")).unwrap(), smaller);
    let tuned = set(
        &before,
        "switch.queues.3.pfc.alpha=2 switch.queues.3.ecn.kmin=320KB \
         switch.queues.3.ecn.kmax=2.56MB switch.queues.3.ecn.pmax=20%",
    );
    let sandbox = Sandbox::with(&tuned);
    sandbox.write("before.json", before.to_json());
    let given = giving_all_but(&sandbox, "cnp_scope");
    let ran = sandbox.rocelab(&format!("diff before.json s.json --out d {given}"));
    ran.expect(1, &["DEPENDS on `nic.dcqcn.cnp_scope`", "`nic.dcqcn.min_time_between_cnps=0`"]);
    let outcome = sandbox.json("d/diff.json");
    assert_eq!(outcome["robust"], false);
    assert_eq!(outcome["worlds"][0]["metrics"][0]["verdict"], "better");
    assert_eq!(world(&outcome, "nic.dcqcn.cnp_scope")["metrics"][0]["verdict"], "regression");
}

fn range<'a>(result: &'a Value, metric: &str) -> &'a Value {
    result["ranges"].as_array().unwrap().iter().find(|range| range["metric"] == metric).unwrap()
}

#[test]
fn a_run_shows_that_its_goodput_depends_on_the_unit_of_the_byte_counter() {
    let sandbox = Sandbox::with(&Scenario::load(shipped("incast")).unwrap());
    let ran = sandbox.rocelab("run s.json --doubts --out d");
    ran.expect(0, &["rpg_byte_reset_unit", "`nic.dcqcn.rpg_byte_reset=0`", "rocelab identify"]);
    let mut result = sandbox.json("d/result.json");
    let goodput = range(&result, "workloads.incast.goodput_gbps");
    let unit = "nic.dcqcn.rpg_byte_reset_unit";
    assert!(goodput["depends_on"].as_array().unwrap().contains(&unit.into()), "{goodput}");
    // The receiver's link carries at most 98 Gb/s of payload.
    assert!(at(goodput, "/assumed") < 70.0 && (90.0..98.1).contains(&at(goodput, "/high")));

    let other = sandbox.rocelab(&format!("run s.json --set {unit}=1 --json")).json();
    assert_eq!(world(&result, unit)["metrics"]["totals.tail_us"], other["totals"]["tail_us"]);
    sandbox.rocelab("report d").expect(0, &[]);
    let added = ["doubts", "worlds", "ranges"];
    result.as_object_mut().unwrap().retain(|key, _| !added.contains(&key.as_str()));
    assert_eq!(result, sandbox.rocelab("run s.json --json").json());
}

#[test]
fn a_run_shows_that_its_pauses_depend_on_the_scope_of_cnps() {
    let checkpoint =
        r#"{ "kind": "incast", "senders": "host[1-15]", "receiver": "host0", "size": "8MB" }"#;
    let sandbox = Sandbox::with(&set(
        &star(16, checkpoint),
        "topology.host_link.rate=400G nic.profile=connectx7 switch.profile=tomahawk5 \
         switch.queues.3.pfc.alpha=0.125 switch.queues.3.ecn.kmin=508KB \
         switch.queues.3.ecn.kmax=2.54MB switch.queues.3.ecn.pmax=20%",
    ));
    let result = sandbox.rocelab("run s.json --doubts --json").json();
    let paused = range(&result, "totals.paused_share");
    assert!(at(paused, "/assumed") > 0.05 && at(paused, "/low") == 0.0, "{paused}");
    assert_eq!(paused["depends_on"][0], "nic.dcqcn.cnp_scope");
}
