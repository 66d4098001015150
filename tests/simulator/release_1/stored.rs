//! What release 1 stored opens whole.

use std::path::Path;

use rocelab::Scenario;
use rocelab::results::RunResult;
use serde_json::Value;

use super::{assert_keeps, fixture};
use crate::support::*;

const SWEEP: &str = "sweep scenario.json --vary switch.queues.3.ecn.kmin=20KB,80KB --seeds 2";
const EVALUATE: &str =
    "evaluate scenario.json --builtin unchanged,random-search,sliding-window --budget 3 --seeds 2";

/// A copy of all the stored files.
fn stored() -> Sandbox {
    fn copy(folder: &Path, sandbox: &Sandbox) {
        for entry in std::fs::read_dir(fixture("stored").join(folder)).unwrap() {
            let entry = entry.unwrap();
            let name = folder.join(entry.file_name());
            match entry.path().is_dir() {
                true => copy(&name, sandbox),
                false => {
                    sandbox.write(name.to_str().unwrap(), std::fs::read(entry.path()).unwrap())
                }
            }
        }
    }
    let sandbox = Sandbox::new();
    copy(Path::new(""), &sandbox);
    sandbox
}

/// A scenario's keys with every default filled in.
fn resolved(scenario: &Scenario) -> Value {
    serde_json::from_str(&scenario.to_json()).unwrap()
}

#[test]
fn a_run_opens_and_is_made_again_from_its_resolved_scenario() {
    let sandbox = stored();
    let released = sandbox.json("run/result.json");
    let result: RunResult = serde_json::from_value(released.clone()).unwrap();
    assert_keeps(&serde_json::to_value(result).unwrap(), &released, "result");

    sandbox.rocelab("run run/scenario.resolved.json --out again").expect(0, &[]);
    for key in ["totals", "workloads", "onsets", "busiest_ports", "expectations"] {
        assert_keeps(&sandbox.json("again/result.json")[key], &released[key], key);
    }
    for table in ["flows.csv", "ports.csv", "series.csv"] {
        let [found, released] = ["again", "run"].map(|folder| {
            serde_json::to_value(sandbox.table(&format!("{folder}/{table}"))).unwrap()
        });
        assert_keeps(&found, &released, table);
    }
    sandbox.rocelab("compare scenario.json run --tolerance 0.001%").expect(0, &[]);
}

#[test]
fn every_folder_gives_its_report() {
    let sandbox = stored();
    for folder in ["run", "ramp", "sweep", "calibration", "diff", "evaluation", "comparison"] {
        sandbox.rocelab(&format!("report {folder}")).expect(0, &[]);
        assert!(sandbox.read(&format!("{folder}/report.html")).contains("<svg"), "{folder}");
    }
    assert!(sandbox.read("run/metrics.prom").contains("host0"));
}

#[test]
fn a_half_done_sweep_goes_on_from_its_stored_runs() {
    let sandbox = stored();
    let runs = sandbox.read("sweep/runs.jsonl");
    let released: Vec<Value> = runs.lines().map(|run| serde_json::from_str(run).unwrap()).collect();
    // A value that no simulation gives shows that the stored runs are kept, and not made again.
    let half: String = runs.split_inclusive('\n').take(2).collect();
    let marked = half
        .replace(r#""local_bytes":0"#, r#""local_bytes":7"#)
        .replace(r#""naks":0"#, r#""naks":7"#);
    assert_ne!(marked, half);

    for (folder, runs) in [("half", &half), ("marked", &marked)] {
        sandbox.write(&format!("{folder}/plan.json"), sandbox.read("sweep/plan.json"));
        sandbox.write(&format!("{folder}/runs.jsonl"), runs);
        sandbox.rocelab(&format!("{SWEEP} --out {folder}")).expect(0, &[]);
    }
    let found = sandbox.read("half/runs.jsonl");
    let found = found.lines().map(|run| serde_json::from_str::<Value>(run).unwrap()).collect();
    assert_keeps(&found, &released.into(), "runs");
    assert_keeps(&sandbox.json("half/sweep.json"), &sandbox.json("sweep/sweep.json"), "sweep");
    assert_eq!(sandbox.read("marked/runs.jsonl").matches(r#""naks":7"#).count(), 2);
}

#[test]
fn shards_merge_into_what_one_machine_wrote() {
    let sandbox = stored();
    for kind in ["sweep", "evaluation"] {
        sandbox.rocelab(&format!("merge {kind}-shards --out merged-{kind}")).expect(0, &[]);
        let found = sandbox.json(&format!("merged-{kind}/{kind}.json"));
        assert_keeps(&found, &sandbox.json(&format!("{kind}/{kind}.json")), kind);
    }
}

#[test]
fn an_evaluation_serves_as_a_baseline() {
    let sandbox = stored();
    sandbox.rocelab(&format!("{EVALUATE} --baseline evaluation --out now")).expect(0, &[]);
    let [found, released] =
        ["now", "evaluation"].map(|folder| sandbox.json(&format!("{folder}/evaluation.json")));
    assert_keeps(&found["heuristics"], &released["heuristics"], "heuristics");
    assert!(released["heuristics"].is_array());

    // The gate has read the baseline's runs: a tuner that does nothing is worse than the stored one.
    let mut better = released;
    better["heuristics"][0] = better["heuristics"][1].clone();
    better["heuristics"][0]["name"] = "unchanged".into();
    sandbox.write("better/evaluation.json", better.to_string());
    sandbox.rocelab(&format!("{EVALUATE} --baseline better")).expect(1, &["unchanged"]);
}

#[test]
fn a_calibration_is_exported_gated_and_replayed() {
    let sandbox = stored();
    let folder = sandbox.rocelab("export sonic calibration --from config_db.json").expect(0, &[]);
    let file = sandbox.rocelab("export sonic calibration/calibrated.json --from config_db.json");
    assert_eq!(folder.out, file.expect(0, &["WRED_PROFILE"]).out);

    let diff = sandbox.rocelab("diff scenario.json calibration/calibrated.json --seeds 2 --json");
    assert_keeps(&diff.expect(0, &[]).json(), &sandbox.json("diff/diff.json"), "diff");

    let replay = "replay scenario.json --lab lab.json --dry-run --allow-commands";
    let ran = sandbox.rocelab(&format!("{replay} --settings calibration/calibration.json"));
    ran.expect(0, &["Setting 2", "apply: ./apply.sh", "restore: ./restore.sh all"]);
}

#[test]
fn measured_results_are_compared_with_their_scenarios() {
    let sandbox = stored();
    let imported = sandbox.rocelab("compare measured/scenario.json measured --json").expect(1, &[]);
    let released = sandbox.json("comparison/comparison.json");
    assert_keeps(&imported.json(), &released, "comparison");

    let replayed = sandbox.rocelab("compare replayed.json replay").expect(1, &[]);
    for workload in ["job", "reads", "ring", "bursts"] {
        assert!(replayed.out.contains(&format!("{workload}: distance of FCTs")), "{workload}");
    }
    sandbox.rocelab("compare scenario.json replay").expect(2, &["other traffic"]);
}

#[test]
fn a_fitted_profile_gives_its_value() {
    let sandbox = stored();
    let profile = sandbox.path("fit/profile.json");
    let scenario = incast("4KB").with("nic.profile", profile.to_str().unwrap()).unwrap();
    assert_eq!(resolved(&scenario)["nic"]["latency"], "4us");
    let fitted = Scenario::load(sandbox.path("fit/fitted.json")).unwrap();
    assert_eq!(run(&fitted).totals.flows, 4);
}

#[test]
fn imported_settings_and_wiring_are_included() {
    let sandbox = stored();
    sandbox.write(
        "s.json",
        r#"{ "include": ["leaf/settings.json", "host/settings.json"], "topology": "wiring/topology.json",
             "workloads": [{ "kind": "flows", "flows": [{ "from": "gpu1", "to": "gpu3", "size": "1MB" }] }] }"#,
    );
    let scenario = Scenario::load(sandbox.path("s.json")).unwrap();
    assert_eq!(run(&scenario).totals.payload_bytes, 1_000_000);
    let scenario = resolved(&scenario);
    let leaf = sandbox.json("leaf/settings.json");
    assert_eq!(scenario["switch"]["mtu"], leaf["switch"]["mtu"]);
    assert_eq!(at(&scenario, "/switch/mtu"), 9100.0);
    assert_eq!(at(&scenario, "/workloads/0/dscp"), 26.0);
    assert_eq!(scenario["switch"]["queues"]["4"]["pfc"]["enabled"], true);
}

#[test]
fn a_lab_file_gives_the_same_commands() {
    stored().rocelab("replay scenario.json --lab lab.json --dry-run").expect(
        0,
        &[
            "host3 on mlx5_0:1: ssh -p 2222",
            "gpu04 'exec numactl -N 0 /opt/rocelab agent'",
            "host4 on mlx5_1:2",
            "collect: ./collect.sh",
        ],
    );
}
