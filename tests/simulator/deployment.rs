//! From a calibration to its devices: what will change, and on which node, is said plainly.

use crate::support::Sandbox;

/// Two leaves whose Kmin differs, under one spine.
fn uneven_leaves() -> Sandbox {
    let sandbox = Sandbox::new();
    let scenario = r#"{
        "topology": { "leaves": 2, "spines": 1, "hosts_per_leaf": 2 },
        "overrides": [
            { "on": "leaf0,spine0", "switch": { "queues": { "3": { "ecn": { "kmin": "20KB" } } } } },
            { "on": "leaf1", "switch": { "queues": { "3": { "ecn": { "kmin": "30KB" } } } } }
        ],
        "workloads": [{ "kind": "incast", "senders": "host[1-3]", "receiver": "host0", "size": "20KB" }]
    }"#;
    sandbox.write("s.json", scenario);
    sandbox
}

/// Calibrates into `tuned`, and then stores `recommended` as the recommendation.
fn recommend(sandbox: &Sandbox, recommended: serde_json::Value) -> String {
    let ran = sandbox.rocelab("calibrate s.json --budget 44 --out tuned").expect(0, &[]);
    let mut stored = sandbox.json("tuned/calibration.json");
    stored["recommended"] = recommended;
    sandbox.write("tuned/calibration.json", stored.to_string());
    ran.out
}

#[test]
fn a_calibration_says_where_a_tier_differs() {
    let sandbox = uneven_leaves();
    let out = recommend(&sandbox, serde_json::json!({ "leaf*:switch.queues.3.ecn.kmin": "20KB" }));
    let note = "kmin now differs among the switches: 20KB on leaf0; 30KB on leaf1.";
    assert!(out.contains(note) && out.matches("now differs").count() == 1, "{out}");
    sandbox.rocelab("report tuned --force").expect(0, &[]);
    let report = sandbox.read("tuned/report.html");
    assert!(report.contains(&format!("{note} The recommendation makes them all 20KB.")));
    assert!(!sandbox.rocelab("export eos tuned").expect(0, &[]).out.contains("NICs must"));
}

#[test]
fn turning_dcqcn_off_is_said_in_the_verdict_and_in_a_switch_export() {
    let sandbox = uneven_leaves();
    recommend(&sandbox, serde_json::json!({ "nic.dcqcn.enabled": "false" }));
    sandbox.rocelab("report tuned --force").expect(0, &[]);
    let report = sandbox.read("tuned/report.html");
    assert!(report.find("Turn DCQCN off").unwrap() < report.find("Best searched").unwrap());
    for path in ["tuned", "tuned/calibrated.json"] {
        let command = format!("`rocelab export nic {path}`");
        sandbox.rocelab(&format!("export eos {path}")).expect(0, &["NICs must change", &command]);
    }
    assert!(!sandbox.rocelab("export nic tuned").expect(0, &[]).out.contains("NICs must"));
}

#[test]
fn a_folder_holds_one_nodes_export() {
    let sandbox = uneven_leaves();
    for _ in 0..2 {
        sandbox.rocelab("export sonic s.json --node leaf0 --out x").expect(0, &[]);
    }
    sandbox.rocelab("export sonic s.json --node leaf1 --out x").expect(2, &["leaf0", "--force"]);
    assert!(sandbox.read("x/notes.txt").contains("is for leaf0"));
    sandbox.rocelab("export sonic s.json --node leaf1 --from x/config.json --out y").expect(0, &[]);
    for file in ["y/change.json", "y/rollback.json"] {
        assert!(sandbox.json(file)[0]["comment"][0].as_str().unwrap().contains("leaf1"));
    }
}

#[test]
fn a_hostname_chooses_the_node_or_contradicts_the_flag() {
    let sandbox = uneven_leaves();
    let settings = sandbox.rocelab("export eos s.json --node leaf1").expect(0, &[]).out;
    sandbox.write("f", format!("hostname leaf1\n{settings}"));
    let own = sandbox.rocelab("export eos s.json --from f --json").expect(0, &[]);
    assert_eq!(own.json()["node"], "leaf1");
    assert!(!own.err.contains("WRONG DEVICE"));
    let other = sandbox.rocelab("export eos s.json --from f --node leaf0 --json").expect(0, &[]);
    assert!(other.json()["notes"][0].as_str().unwrap().contains("hostname is leaf1"));
}

#[test]
fn a_setting_that_overrides_replace_gets_a_form_that_works() {
    let sandbox = uneven_leaves();
    let key = "switch.queues.3.ecn.kmin";
    let fix = format!("'leaf*:{key}=...'");
    sandbox.rocelab(&format!("check s.json --set {key}=11KB")).expect(0, &[&fix]);
    let export = format!("export sonic s.json --node leaf1 --set leaf*:{key}=11KB");
    sandbox.rocelab(&export).expect(0, &["11000"]);
}
