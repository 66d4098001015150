//! `explain` and `compare` on counters from a run with a planted fault, on a seed of its own.

use rocelab::Scenario;
use serde_json::Value;

use crate::support::*;

fn example(name: &str) -> String {
    format!("{}/examples/telemetry/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The scenario as `s.json`, and in `m` its counters with `changes`, less the `missing` nodes'.
fn measured(scenario: &Scenario, changes: &str, missing: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(scenario);
    sandbox.write("real.json", set(scenario, changes).to_json());
    sandbox.rocelab("run real.json --seed 99 --out r");
    let text = sandbox.read("r/metrics.prom");
    let is_kept =
        |line: &&str| !missing.iter().any(|node| line.contains(&format!("node=\"{node}\"")));
    sandbox.write("seen.prom", String::from_iter(text.split_inclusive('\n').filter(is_kept)));
    sandbox.rocelab("import telemetry seen.prom --out m").expect(0, &[]);
    sandbox
}

fn fabric() -> Scenario {
    Scenario::load(example("fabric.json")).unwrap()
}

fn first_cause(explanation: &Value) -> [&str; 2] {
    ["kind", "where"].map(|key| explanation["causes"][0][key].as_str().unwrap_or("none"))
}

#[test]
fn each_kind_of_fault_is_found_where_it_was_planted() {
    let fault = |keys: &str| format!("faults=[{{{keys}}}]").replace('\'', "\"");
    let uplink = "'on':'leaf1','ports':'5'";
    for (changes, cause) in [
        (fault("'kind':'slow_receiver','on':'host5','rate':'20Gbps'"), ["slow_receiver", "host5"]),
        (fault("'kind':'pause_storm','on':'host2','at':'50us'"), ["pause_storm", "host2"]),
        (
            fault("'kind':'slow_link','on':'host1','rate':'20Gbps'"),
            ["slow_link", "leaf0:1 (to host1)"],
        ),
        (
            fault(&format!("'kind':'bit_errors',{uplink},'ber':4e-7")),
            ["bit_errors", "leaf1:5 (to spine0)"],
        ),
        (
            fault(&format!("'kind':'link_down',{uplink},'reconvergence':'0us'")),
            ["link_down", "leaf1:5 (to spine0)"],
        ),
        (
            fault("'kind':'switch_down','on':'spine1','reconvergence':'0us'"),
            ["switch_down", "spine1"],
        ),
        ("job.dscp=0".into(), ["wrong_class", "job"]),
    ] {
        let sandbox = measured(&fabric(), &changes, &["host7"]);
        let explanation = sandbox.rocelab("explain s.json m --json").expect(0, &[]).json();
        assert_eq!(first_cause(&explanation), cause, "{explanation:#}");
    }
}

#[test]
fn senders_that_ignore_the_fabric_and_other_thresholds_are_found() {
    let scenario = set(&incast("4MB"), "switch.queues.3.pfc.xoff=80KB");
    let rogue = |kind| format!(r#"faults=[{{"kind":"{kind}","on":"host3"}}]"#);
    for (changes, cause) in [
        (rogue("ignore_cnps"), ["ignore_cnps", "host3"]),
        (rogue("ignore_pauses"), ["ignore_pauses", "host3"]),
        ("switch.queues.3.ecn.enabled=false".into(), ["thresholds", "fabric"]),
    ] {
        let explanation =
            measured(&scenario, &changes, &[]).rocelab("explain s.json m --json").json();
        assert_eq!(first_cause(&explanation), cause, "{explanation:#}");
    }
}

#[test]
fn a_fabric_that_is_as_it_should_be_has_no_cause() {
    let sandbox = measured(&fabric(), "", &["spine1"]);
    let explanation = sandbox.rocelab("explain s.json m --json --out e").expect(0, &[]).json();
    assert_eq!(explanation["causes"], Value::Array(Vec::new()));
    assert_eq!(explanation["joined"]["silent"][0], "spine1");
    assert!(!sandbox.path("e/explained.json").exists());
}

#[test]
fn other_traffic_is_unexplained_and_other_names_are_refused() {
    let other =
        r#"workloads=[{"kind":"flows","flows":[{"from":"host0","to":"host1","size":"9MB"}]}]"#;
    let sandbox = measured(&incast("50KB"), other, &[]);
    sandbox.rocelab("explain s.json m").expect(1, &["UNEXPLAINED"]);
    sandbox.write("renamed.prom", sandbox.read("seen.prom").replace("node=\"", "node=\"dc1"));
    sandbox.rocelab("import telemetry renamed.prom --out n").expect(0, &[]);
    sandbox.rocelab("explain s.json n").expect(2, &["has no port of the scenario", "--map"]);
    sandbox.rocelab("explain s.json r").expect(2, &["import telemetry"]);
}

#[test]
fn one_nic_of_a_server_is_named_though_the_server_was_not_measured() {
    let scenario = r#"{ "topology": { "rails": 4, "leaves": 4, "hosts_per_leaf": 6, "spines": 2 },
        "workloads": [{ "kind": "all_to_all", "ranks": "host*", "size": "8MB" }] }"#;
    let slow = r#"faults=[{"kind":"slow_receiver","on":"host5","ports":"2","rate":"10Gbps"}]"#;
    let sandbox = measured(&scenario.parse().unwrap(), slow, &["host5"]);
    let said = ["NIC 2 of host5", "Thresholds are not the cure", "not_measured at host5"];
    sandbox.rocelab("explain s.json m").expect(0, &said);
    let comparison = sandbox.rocelab("compare s.json m --json").expect(0, &[]).json();
    let ports = comparison["ports"]["differences"]["ports"].as_array().unwrap();
    assert!(
        ports[..2].iter().all(|it| it["port"].as_str().unwrap().contains("host5:2")),
        "{ports:?}"
    );
}

/// The example has the fault from 14:04 to 14:08.
#[test]
fn the_manuals_incident_goes_from_files_to_a_tested_repair() {
    let sandbox = Sandbox::new();
    for name in ["fabric.json", "counters.json", "steps.csv"] {
        std::fs::copy(example(name), sandbox.path(name)).unwrap();
    }
    sandbox.rocelab("import telemetry counters.json steps.csv --out measured").expect(0, &[]);
    let explanation =
        sandbox.rocelab("explain fabric.json measured --out why --json").expect(0, &[]).json();
    assert_eq!(first_cause(&explanation), ["slow_receiver", "host5"]);
    let fourteen = 1_767_276_000.0;
    let times = ["/onset/began_s", "/onset/ended_s"].map(|key| at(&explanation, key) - fourteen);
    assert_eq!(times, [240.0, 480.0]);
    assert_eq!(explanation["onset"]["steps"]["coincide"], true);
    assert_eq!(explanation["pause_tree"][0]["port"], "leaf1:1 (to host5)");
    let page = sandbox.read("why/report.html");
    assert!(
        ["Pause tree", "The job's steps", "PFC frames sent"]
            .iter()
            .all(|it| page.replace("&apos;", "'").contains(it))
    );
    sandbox.rocelab("report why").expect(0, &[]);
    assert_eq!(sandbox.read("why/report.html"), page);
    sandbox.rocelab("diff why/explained.json fabric.json").expect(0, &[]);
    sandbox.rocelab("diff fabric.json why/explained.json").expect(1, &[]);
}
