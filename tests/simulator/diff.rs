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
