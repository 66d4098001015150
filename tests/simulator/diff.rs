//! `diff` as a gate.

use rocelab::Scenario;

use crate::support::*;

fn diff(a: &Scenario, changes: &str, flags: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::with(a);
    sandbox.write("b.json", set(a, changes).to_json());
    let ran = sandbox.rocelab(&format!("diff s.json b.json --json --junit ci/junit.xml {flags}"));
    (sandbox, ran)
}

#[test]
fn a_slower_fabric_fails_by_what_it_lost_unless_that_is_tolerated() {
    let (sandbox, ran) = diff(&lone("10MB"), "nic.mtu=1500", "--seeds 2");
    let tail = &ran.json()["conditions"][0]["metrics"][0];
    assert_eq!((ran.code, &tail["verdict"]), (Some(1), &"regression".into()));
    assert_near(
        tail["difference"]["mean"].as_f64().unwrap(),
        10e6 * (82.0 / 1024.0 - 82.0 / 4096.0) * 0.08e-3,
        0.01,
    );
    let junit = sandbox.read("ci/junit.xml");
    assert!(
        junit.contains(r#"tests="5" failures="1""#) && junit.matches("<failure ").count() == 1,
        "{junit}"
    );
    for flags in ["--seeds 2 --tolerance 7%", "--seeds 2 --accept totals.tail_us"] {
        assert_eq!(diff(&lone("10MB"), "nic.mtu=1500", flags).1.code, Some(0));
    }
    assert_eq!(
        diff(&set(&lone("10MB"), "nic.mtu=1500"), "nic.mtu=9000", "--seeds 2").1.code,
        Some(0)
    );
}

#[test]
fn seeds_are_paired_so_an_unchanged_noisy_scenario_is_the_same() {
    let (_, ran) = diff(&incast("1MB"), "seed=77", "");
    let metrics = ran.json()["conditions"][0]["metrics"].clone();
    assert!(
        ran.code == Some(0)
            && metrics.as_array().unwrap().iter().all(|row| row["verdict"] == "same")
    );
    assert!(metrics[0]["before"]["high"].as_f64() > metrics[0]["before"]["mean"].as_f64());
}

#[test]
fn a_failed_expectation_fails_the_gate_and_stays_text_in_junit() {
    let (sandbox, ran) = diff(
        &set(&lone("1MB"), "flows.name=a<b>&"),
        r#"expect=["workloads.a<b>&.completion_us<1us"]"#,
        "--seeds 2",
    );
    assert_eq!(ran.code, Some(1));
    assert!(
        sandbox
            .read("ci/junit.xml")
            .contains("expected workloads.a&lt;b&gt;&amp;.completion_us&lt;1us")
    );
}

#[test]
fn a_change_that_hurts_only_with_an_uplink_down_is_found() {
    // Pinned, two flows have a spine each. With a link down they share one, and pause without headroom.
    let shape = "topology.leaves=2 topology.spines=2 routing.balancing=pinned flows.flows.0.from=host[0-1] flows.flows.0.to=host[2-3]";
    let a = set(
        &lone("1MB"),
        &format!("{shape} nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=50KB nic.timeout=1ms"),
    );
    assert_eq!(diff(&a, "switch.queues.3.pfc.headroom=0", "--seeds 2").1.code, Some(0));
    let (_, ran) = diff(&a, "switch.queues.3.pfc.headroom=0", "--seeds 2 --uplink-failures");
    let conditions = ran.json()["conditions"].as_array().unwrap().clone();
    assert_eq!(
        (ran.code, conditions.len(), &conditions[1]["condition"]),
        (Some(1), 5, &"leaf0:2 (to spine0) down".into())
    );
    assert!(conditions[1..].iter().all(|each| each["metrics"][1]["verdict"] == "regression"));
}

#[test]
fn other_workloads_are_refused_and_a_first_side_that_does_not_finish_is_no_yardstick() {
    assert_eq!(diff(&lone("1MB"), "flows.name=other", "").1.code, Some(2));
    let (_, ran) = diff(&set(&lone("1MB"), "stop=10us"), "stop=null", "--seeds 2");
    assert_eq!((ran.code, &ran.json()["conditions"][0]["unfinished_before"]), (Some(0), &2.into()));
}

#[test]
fn no_command_writes_over_its_input() {
    let sandbox = Sandbox::with(&lone("1"));
    let text = lone("1").to_json();
    for (file, command) in [
        ("b.json", "diff s.json b.json --junit ./b.json"),
        ("diff.json", "diff s.json diff.json --out ."),
        ("sweep.json", "sweep sweep.json --out ."),
        ("ramp.json", "ramp ramp.json --vary nic.mtu=1500,9000 --out ."),
        ("check.json", "check check.json --out ."),
        ("result.json", "run result.json --out ."),
        ("calibrated.json", "calibrate calibrated.json --out ."),
    ] {
        sandbox.write(file, &text);
        assert_eq!(
            (sandbox.rocelab(command).code, sandbox.read(file)),
            (Some(2), text.clone()),
            "{command}"
        );
    }
}

/// Two flows of 1 MB that leave leaf0 by ECMP over two spines. B has a third spine, so that on some
/// seeds they collide on one side only, and take twice as long.
fn noisy(flags: &str) -> (Sandbox, Ran) {
    let a = set(
        &lone("1MB"),
        "topology.leaves=2 topology.spines=2 flows.flows.0.from=host[0-1] \
         flows.flows.0.to=host[2-3] nic.dcqcn.enabled=false",
    );
    let sandbox = Sandbox::with(&a);
    sandbox.write("b.json", set(&a, "topology.spines=3").to_json());
    let ran = sandbox.rocelab(&format!("diff s.json b.json --no-doubts --out d {flags}"));
    (sandbox, ran)
}

#[test]
fn an_undecided_metric_is_never_passed_and_strict_fails_it() {
    let (sandbox, ran) = noisy("--seeds 6");
    assert!(!ran.expect(0, &["UNDECIDED", "tail_us"]).out.contains("PASS"));
    assert!(sandbox.read("d/junit.xml").contains("<skipped message=\"undecided"));
    let outcome = sandbox.json("d/diff.json");
    assert_eq!(outcome["conditions"][0]["metrics"][0]["undecided"], "noise");
    assert_eq!((&outcome["passed"], outcome.get("robust")), (&true.into(), None));

    let (sandbox, ran) = noisy("--seeds 6 --strict");
    ran.expect(1, &["FAIL", "--strict"]);
    assert!(sandbox.read("d/junit.xml").contains("<failure message=\"undecided"));
}

#[test]
fn seeds_are_added_until_each_metric_is_decided() {
    // The flows collide on half of A's seeds and a third of B's, so B gains about 11% with a
    // deviation of 35% to 45%. Ten seeds cannot rule out a loss of 15%, and eighty can.
    let (sandbox, ran) = noisy("--tolerance 15% --accept paused_share");
    ran.expect(0, &["PASS", "up to 80"]);
    let outcome = sandbox.json("d/diff.json");
    assert!(outcome["seeds"].as_array().unwrap().len() > 10);
    // Two gated metrics, each looked at up to four times.
    assert_near(at(&outcome, "/conditions/0/confidence"), 1.0 - 0.05 / 8.0, 1e-12);
    let (_, quiet) = diff(&lone("1MB"), "nic.mtu=1500", "--no-doubts");
    assert_eq!(quiet.json()["seeds"].as_array().unwrap().len(), 10);
}

#[test]
fn computation_does_not_hide_pauses_from_the_gate() {
    // The three ranks of each leaf share one uplink, and then all compute for a second.
    let job = r#"{ "name": "job", "kind": "training", "ranks": "host*", "iterations": 1,
        "steps": [{ "kind": "all_to_all", "size": "2MB" }, { "kind": "compute", "time": "1s" }] }"#;
    let a = set(
        &star(3, job),
        "topology.leaves=2 topology.spines=1 topology.uplink.rate=100G nic.dcqcn.enabled=false",
    );
    let change = "switch.queues.3.pfc.xoff=50KB";
    let (_, ran) = diff(&a, change, "--seeds 3 --no-doubts");
    let rows = ran.json()["conditions"][0]["metrics"].as_array().unwrap().clone();
    let regressed = rows.iter().filter(|row| row["verdict"] == "regression");
    assert_eq!(Vec::from_iter(regressed.map(|row| &row["metric"])), ["totals.busy_paused_share"]);
    assert_eq!(diff(&a, change, "--seeds 3 --no-doubts --accept paused_share").1.code, Some(0));
}

/// For each link that is tried, its condition and the number of links that it stands for.
fn tried(a: &Scenario, changes: &str, flag: &str) -> Vec<(String, usize)> {
    let (_, ran) = diff(a, changes, &format!("--seeds 2 --no-doubts {flag}"));
    let conditions = ran.json()["conditions"].as_array().unwrap().clone();
    let of_link = |each: &serde_json::Value| {
        let others = each["stands_for"].as_array().map_or(0, Vec::len);
        (each["condition"].as_str().unwrap().to_owned(), others + 1)
    };
    conditions[1..].iter().map(of_link).collect()
}

#[test]
fn one_uplink_stands_for_all_512_that_are_alike() {
    let job = r#"{ "kind": "all_to_all", "ranks": "host*:0", "size": "4KB" }"#;
    let shape = "topology.rails=8 topology.leaves=64 topology.spines=4 topology.links_per_spine=2";
    // Only the eight leaves of rail 0 carry anything.
    let sizes = tried(&set(&star(8, job), shape), "nic.retries=5", "--uplink-failures");
    assert_eq!(Vec::from_iter(sizes.iter().map(|each| each.1)), [64, 448], "{sizes:?}");
}

#[test]
fn uplinks_that_differ_in_traffic_or_settings_are_each_tried() {
    let flow = |from, size| format!(r#"{{ "from": "{from}", "to": "host0", "size": "{size}" }}"#);
    let flows = [flow("host1", "10KB"), flow("host2", "10KB"), flow("host3", "100KB")].join(",");
    let a = set(
        &star(4, &format!(r#"{{ "kind": "flows", "flows": [{flows}] }}"#)),
        "topology.leaves=4 topology.spines=2 topology.hosts_per_leaf=1",
    );
    let sizes = |changes, flag| Vec::from_iter(tried(&a, changes, flag).iter().map(|it| it.1));
    // The receiver's leaf, the two leaves of the small flows, and that of the large one.
    assert_eq!(sizes("nic.retries=5", "--uplink-failures"), [2, 4, 2]);
    assert_eq!(sizes("nic.retries=5", "--all-uplinks"), [1; 8]);
    let one_spine = r#"overrides=[{"on":"spine1","switch":{"queues":{"3":{"pfc":{"alpha":4}}}}}]"#;
    assert_eq!(sizes(one_spine, "--uplink-failures"), [1, 1, 2, 2, 1, 1]);
}
