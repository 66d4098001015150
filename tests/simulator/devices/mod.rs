//! Real devices' files in and out. The fixtures are small enough to work out by hand.

mod candidates;
mod counters;
mod eos_nxos;
mod export;
mod import;
mod junos_nvue;
mod mangled;
mod samples;
mod sonic_nic;
mod ticket;
mod wiring;

use serde_json::Value;

use crate::support::*;

const SONIC: &str = include_str!("../../../examples/devices/config_db.json");
const NIC: &str = include_str!("../../../examples/devices/mlnx_qos.txt");
const EOS: &str = include_str!("files/eos.cfg");
const NXOS: &str = include_str!("files/nxos.cfg");
const LINKS: &str = include_str!("files/links.csv");
const PLANS: [&str; 3] = [LINKS, include_str!("files/links.dot"), include_str!("files/links.yml")];
const SWITCHES: [(&str, &str); 6] = [
    ("sonic", SONIC),
    ("eos", EOS),
    ("nxos", NXOS),
    ("nvue", include_str!("files/nvue.txt")),
    ("nvue", include_str!("files/nvue.yaml")),
    ("junos", include_str!("files/junos.conf")),
];

/// With a rack in `s.json` that includes `in/settings.json`.
fn rack() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", r#"{ "include": "in/settings.json", "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3 },
        "workloads": [{ "name": "incast", "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "100KB" }] }"#);
    sandbox
}

/// Imports files to `in/`.
fn import(sandbox: &Sandbox, kind: &str, files: &str) -> Ran {
    let chip = if ["nic", "wiring"].contains(&kind) { "" } else { "--profile tomahawk4" };
    sandbox.rocelab(&format!("import {kind} {files} {chip} --out in --force"))
}

/// The rack's whole settings, with those files imported.
#[track_caller]
fn resolved(sandbox: &Sandbox, kind: &str, files: &str) -> Value {
    import(sandbox, kind, files).expect(0, &[]);
    whole(&rocelab::Scenario::load(sandbox.path("s.json")).unwrap(), kind)
}

fn whole(scenario: &rocelab::Scenario, kind: &str) -> Value {
    serde_json::from_str::<Value>(&scenario.to_json()).unwrap()
        [if kind == "nic" { "nic" } else { "switch" }]
    .take()
}

/// What was imported has these values, each under its dotted key.
#[track_caller]
fn assert_has(found: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(
            found.pointer(&format!("/{}", key.replace('.', "/"))),
            Some(value),
            "{key} in {found}"
        );
    }
}

#[test]
fn the_tutorial_goes_from_a_configuration_to_a_change_and_its_rollback() {
    let sandbox = Sandbox::new();
    sandbox.write("config_db.json", SONIC);
    sandbox.write("mlnx_qos.txt", NIC);
    sandbox.write("fabric.json", include_str!("../../../examples/devices/fabric.json"));
    let page = include_str!("../../../docs/devices.md").split("\n## Importing").next().unwrap();
    let commands = Vec::from_iter(
        page.lines()
            .filter_map(|line| line.strip_prefix("rocelab "))
            .filter(|line| !line.starts_with("reads")),
    );
    let outcomes: [(i32, &[&str]); 9] = [
        (0, &["red_min_threshold"]),
        (0, &["DSCP 26"]),
        (1, &["priority_mismatch", "maps DSCP 26 to priority 1", "has no PFC"]),
        (0, &["pfc_before_ecn"]),
        (0, &["constraints now hold"]),
        (0, &["change.json and rollback.json"]),
        (0, &["A change to 1 switch", "`dscp_map.26`"]),
        (0, &[]),
        (0, &["No findings"]),
    ];
    assert_eq!(commands.len(), outcomes.len());
    for (command, (code, parts)) in commands.iter().zip(outcomes) {
        sandbox.rocelab(command).expect(code, parts);
    }
    let load = |name| {
        whole(&rocelab::Scenario::load(sandbox.path(name)).unwrap(), "sonic")["queues"].take()
    };
    assert_eq!(load("fabric.json")["3"]["ecn"], load("tuned/calibrated.json")["3"]["ecn"]);
    sandbox
        .rocelab("import sonic config_db.json change/change.json change/rollback.json --out back")
        .expect(0, &[]);
    sandbox.rocelab("import sonic config_db.json --out first").expect(0, &[]);
    assert_eq!(sandbox.json("back/settings.json"), sandbox.json("first/settings.json"));
}
