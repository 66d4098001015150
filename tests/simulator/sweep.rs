//! `sweep`: its table, its front, and going on after a kill.

use std::process::Stdio;

use crate::support::*;

const GRID: &str = "sweep s.json --vary switch.queues.3.ecn.kmin=20KB,80KB,9MB --vary incast.fan_in=2..4 --seeds 3";

#[test]
fn points_are_the_means_of_plain_runs_and_a_failing_one_is_recorded() {
    let sandbox = Sandbox::with(&incast("1MB"));
    assert_eq!(sandbox.rocelab(&format!("{GRID} --out out")).code, Some(1));
    let rows = sandbox.table("out/sweep.csv");
    assert!(
        rows.len() == 9
            && rows[6..]
                .iter()
                .all(|row| row["runs"] == "0" && row["error"].contains("above Kmax"))
    );
    let marks = [1, 2, 3].map(|seed| {
        run(&set(
            &incast("1MB"),
            &format!("switch.queues.3.ecn.kmin=80KB incast.fan_in=3 seed={seed}"),
        ))
        .totals
        .ecn_marks
        .unwrap() as f64
    });
    let mean = marks.iter().sum::<f64>() / 3.0;
    let deviation = (marks.iter().map(|each| (each - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    assert_near(number(&rows[4], "totals.ecn_marks"), mean, 1e-9);
    assert_near(
        number(&rows[4], "totals.ecn_marks_high") - mean,
        4.303 * deviation / 3f64.sqrt(),
        1e-3,
    );
}

#[test]
fn the_front_has_what_nothing_beats() {
    // More senders move more and queue more. A longer cable only slows them.
    let sandbox = Sandbox::with(&set(&incast("100KB"), "nic.dcqcn.enabled=false"));
    let flags = "--vary incast.fan_in=1,2,4 --vary topology.host_link.cable=3m,3km --objective workloads.incast.goodput_gbps --objective totals.peak_queue_bytes";
    sandbox.rocelab(&format!("sweep s.json {flags} --seeds 1 --out out"));
    assert!(
        sandbox
            .table("out/sweep.csv")
            .iter()
            .all(|row| (row["pareto"] == "true") == (row["topology.host_link.cable"] == "3m"))
    );
}

#[test]
fn a_sample_has_each_value_equally_often() {
    let sweep = Sandbox::with(&lone("1")).rocelab("sweep s.json --vary nic.ack_every=1..100 --vary nic.retries=0..4 --sample 20 --seeds 1 --json").json();
    for retries in ["0", "1", "2", "3", "4"] {
        assert_eq!(
            sweep["points"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|point| point["settings"]["nic.retries"] == retries)
                .count(),
            4
        );
    }
}

#[test]
fn a_setting_that_could_not_have_mattered_is_named() {
    let findings = |size| {
        Sandbox::with(&incast(size))
            .rocelab("sweep s.json --vary switch.queues.3.ecn.pmax=10%,100% --json")
            .json()["findings"]
            .clone()
    };
    assert!(findings("10KB")[0]["message"].as_str().unwrap().contains("no packet was marked"));
    assert_eq!(findings("1MB"), serde_json::json!([]));
}

#[test]
fn a_killed_sweep_goes_on_without_loss_or_repeats() {
    let sandbox = Sandbox::with(&incast("2MB"));
    let command = "sweep s.json --vary nic.ack_every=1..20 --seeds 4";
    sandbox.rocelab(&format!("{command} --out whole --threads 2"));
    let mut child = sandbox
        .command(&format!("{command} --out cut --threads 1"))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_for(|| {
        std::fs::read_to_string(sandbox.path("cut/runs.jsonl"))
            .is_ok_and(|runs| runs.lines().count() >= 5)
    });
    child.kill().unwrap();
    child.wait().unwrap();
    // The last line is cut in half. The kill may have cut it already, or come after the last run.
    let before = sandbox.read("cut/runs.jsonl");
    let kept = &before[..before.trim_end().rfind('\n').unwrap() + 1];
    sandbox.write("cut/runs.jsonl", &before[..kept.len().midpoint(before.len())]);
    let resumed = sandbox.rocelab(&format!("{command} --out cut"));
    assert!(
        resumed.code == Some(0) && resumed.err.contains(&format!("{} of 80", kept.lines().count())),
        "{}",
        resumed.err
    );
    let after = sandbox.read("cut/runs.jsonl");
    assert!(after.starts_with(kept) && after.lines().count() == 80);
    for file in ["sweep.csv", "sweep.json"] {
        assert_eq!(sandbox.read(&format!("cut/{file}")), sandbox.read(&format!("whole/{file}")));
    }
}

#[test]
fn a_folder_of_another_sweep_and_a_wrong_key_are_refused() {
    let sandbox = Sandbox::with(&lone("1"));
    sandbox.rocelab("sweep s.json --vary nic.mtu=1500,9000 --out out");
    let runs = sandbox.read("out/runs.jsonl");
    for (flags, cause) in [
        ("--vary nic.mtu=1500,4200", "other keys or values"),
        ("--vary nic.mtu=1500,9000 --seeds 2", "seeds differ"),
        ("--vary nic.mtu=1500,9000 --set nic.latency=2us", "scenario differs"),
        ("--vary nic.mut=1500,9000", "did you mean `mtu`"),
        ("--vary nic.mtu=1,2", "outside the limit"),
        ("--vary nic.mtu=400..9000 --vary switch.mtu=400..9000", "over the limit"),
    ] {
        let ran = sandbox.rocelab(&format!("sweep s.json {flags} --out out"));
        assert!(ran.code == Some(2) && ran.err.contains(cause), "{flags}: {}", ran.err);
    }
    assert_eq!(sandbox.read("out/runs.jsonl"), runs);
}

#[test]
fn values_stay_text_in_a_spreadsheet() {
    let sandbox = Sandbox::with(&lone("1"));
    sandbox.rocelab("sweep s.json --vary description==1+1,plain --out out");
    assert_eq!(sandbox.table("out/sweep.csv")[0]["description"], "'=1+1");
}
