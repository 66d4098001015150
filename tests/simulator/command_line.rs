//! The program's files, streams and exit status.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rocelab::Scenario;
use serde_json::Value;

use crate::support::*;

const FILES: [&str; 8] = [
    "steps.csv",
    "iterations.csv",
    "flows.csv",
    "pauses.csv",
    "ports.csv",
    "result.json",
    "scenario.resolved.json",
    "series.csv",
];

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn init_then_run_works_and_init_keeps_an_edited_file() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.rocelab("init").code, Some(0));
    let ran = sandbox.rocelab("run scenario.json");
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));
    for word in
        ["Complete", "Goodput", "slowdown", "busbw", "marks", "CNPs", "pauses", "Drops", "Busiest"]
    {
        assert!(ran.out.contains(word), "{word}: {}", ran.out);
    }
    assert!(ran.out.lines().count() <= 30 && ran.out.lines().all(|line| line.len() <= 100));

    sandbox.write("scenario.json", "mine");
    assert_eq!(sandbox.rocelab("init").code, Some(2));
    assert_eq!(sandbox.read("scenario.json"), "mine");
    assert_eq!(sandbox.rocelab("init --force").code, Some(0));
    assert_eq!(sandbox.read("scenario.json"), sandbox.rocelab("init -").out);
}

#[test]
fn the_starter_shows_defaults_but_for_loss_recovery_and_its_commented_overrides_work() {
    let starter = Scenario::load(shipped("starter")).unwrap();
    let connectx = "nic.adaptive_retransmission.enabled=true nic.slow_restart.enabled=true nic.cnp_on_gap=true";
    assert_eq!(
        starter.to_json(),
        set(&starter, &format!("switch={{}} nic={{}} {connectx}")).to_json()
    );
    let uncommented =
        std::fs::read_to_string(shipped("starter")).unwrap().replace("// { \"on\"", "{ \"on\"");
    assert_ne!(run(&uncommented.parse().unwrap()).totals, run(&starter).totals);
}

#[test]
fn a_quiet_run_says_how_near_it_came_to_pausing() {
    let sandbox = Sandbox::with(&set(
        &incast("400KiB"),
        "nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=3400cells",
    ));
    // Each sender has 75 of its 100 packets queued when it ends, at 17 cells each.
    let margin = &json(&sandbox.rocelab("run s.json --json").out)["closest_to_xoff"];
    assert_near(
        margin["held_bytes"].as_f64().unwrap() / margin["xoff_bytes"].as_f64().unwrap(),
        75.0 * 17.0 / 3400.0,
        0.02,
    );
    assert!(sandbox.rocelab("run s.json").out.contains("% of XOFF"));
}

#[test]
fn out_has_the_same_bytes_on_any_threads_and_from_its_own_resolved_scenario() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", std::fs::read(shipped("incast")).unwrap());
    let first =
        sandbox.rocelab("run s.json --seed 5 --set incast.size=2MB --threads 1 --out a --json");
    assert_eq!(first.out, sandbox.read("a/result.json"));
    sandbox.rocelab("run s.json --seed 5 --set workloads.incast.size=2MB --threads 3 --out b");
    sandbox.rocelab("run a/scenario.resolved.json --out c");
    for (file, other) in FILES.iter().flat_map(|file| [(file, "b"), (file, "c")]) {
        assert!(
            sandbox.read(&format!("a/{file}")) == sandbox.read(&format!("{other}/{file}")),
            "{other}/{file}"
        );
    }
    assert_eq!(std::fs::read_dir(sandbox.path("a")).unwrap().count(), FILES.len() + 6);

    let totals = &json(&first.out)["totals"];
    for (column, total) in
        [("ecn_marks", "ecn_marks"), ("cnps_sent", "cnps"), ("pauses_sent", "pause_frames")]
    {
        for table in ["a/ports.csv", "a/series.csv"] {
            let sum: f64 = sandbox.table(table).iter().map(|row| number(row, column)).sum();
            assert!(sum > 0.0 && Some(sum) == totals[total].as_f64(), "{table} {column}");
        }
    }
    let series = sandbox.table("a/series.csv");
    let peak = series.iter().map(|row| number(row, "peak_queue_bytes")).fold(0.0, f64::max);
    assert_eq!(Some(peak), totals["peak_queue_bytes"].as_f64());
    assert!(
        series
            .iter()
            .filter(|row| row["node"].starts_with("host"))
            .all(|row| number(row, "tx_gbps") <= 100.01)
    );
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_an_empty_table_has_labels() {
    let sandbox = Sandbox::with(&lone("1KB").with("workloads.0.name", "=1+2,\"x\"").unwrap());
    sandbox.rocelab("run s.json --out out");
    assert_eq!(sandbox.table("out/flows.csv")[0]["workload"], "'=1+2,\"x\"");
    assert!(sandbox.read("out/pauses.csv").starts_with("node,port,peer,"));
}

#[test]
fn expectations_set_the_exit_status() {
    let verdict = |condition: &str| {
        let scenario = lone("1MB")
            .with("workloads.0.name", "a.b")
            .unwrap()
            .with("expect.0", condition)
            .unwrap();
        Sandbox::with(&scenario).rocelab("run s.json").code.unwrap()
    };
    for holds in [
        "totals.drops == 0",
        "status == complete",
        "workloads.a.b.fct_us.p99 < 0.1ms",
        "totals.payload_bytes>=1MB",
        "totals.flows_completed = totals.flows",
        "workloads.a.b.goodput_gbps > 90 Gb/s",
    ] {
        assert_eq!(verdict(holds), 0, "{holds}");
    }
    for fails in ["totals.drops != 0", "totals.duration_us <= 80", "onsets.first_pause_us > 5"] {
        assert_eq!(verdict(fails), 1, "{fails}");
    }
    for malformed in [
        "totals.dorps == 0",
        "totals.drops",
        "totals == 0",
        "workloads.a.b.busbw_gbytes_s > 1",
        "totals.drops < 2us",
    ] {
        assert_eq!(verdict(malformed), 2, "{malformed}");
    }
}

#[test]
fn unfinished_flows_stay_in_every_output() {
    let ring = star(4, r#"{ "kind": "all_reduce", "ranks": "host*", "size": "4MB" }"#);
    let sandbox = Sandbox::with(&set(&ring, "stop=120us"));
    let ran = sandbox.rocelab("run s.json --out out");
    assert_eq!(ran.code, Some(1));
    assert!(
        ran.out.starts_with("INCOMPLETE") && ran.out.contains("20 of 24 flows unfinished"),
        "{}",
        ran.out
    );
    let flows = sandbox.table("out/flows.csv");
    let count = |status| flows.iter().filter(|flow| flow["status"] == status).count();
    assert_eq!([count("complete"), count("unfinished"), count("not_started")], [4, 4, 16]);
}

#[test]
fn a_folder_that_cannot_be_written_is_refused_before_the_run() {
    let sandbox = Sandbox::with(&lone("10TB"));
    let ran = sandbox.rocelab("run s.json --out s.json/out");
    assert_eq!(ran.code, Some(2));
    assert!(ran.err.contains("cannot write s.json/out"), "{}", ran.err);
}

#[cfg(unix)]
#[test]
fn a_long_run_shows_progress_and_ctrl_c_keeps_what_it_has() {
    let sandbox = Sandbox::with(&lone("10TB"));
    let mut command = sandbox.command("run s.json --out out --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let progress = BufReader::new(child.stderr.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(progress.contains("% delivered"), "{progress}");
    assert_eq!((ran.code, &ran.out), (Some(1), &sandbox.read("out/result.json")));
    let result = json(&ran.out);
    assert_eq!(result["status"], "interrupted");
    assert_near(
        result["workloads"]["flows"]["goodput_gbps"].as_f64().unwrap(),
        100.0 * 4096.0 / 4178.0,
        0.01,
    );
}

#[test]
fn a_long_run_is_estimated_first_and_a_short_one_is_not() {
    let sandbox = Sandbox::with(&incast("4096MB"));
    let first_estimate = |command: &str| {
        let mut child =
            sandbox.command(command).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let estimate = lines.find(|line| {
            line.starts_with("Estimate") || line.contains("delivered") || line.ends_with(" runs")
        });
        let _ = (child.kill(), child.wait());
        estimate.unwrap_or_default()
    };
    // Four senders of a million packets a message, over two links.
    assert!(
        first_estimate("run s.json --set incast.messages=100")
            .ends_with("for 800,000,000 packet-hops.")
    );
    let sweep = first_estimate("sweep s.json --seeds 50 --threads 3");
    assert!(
        sweep.contains("on 3 cores") && sweep.ends_with("for 400,000,000 packet-hops."),
        "{sweep}"
    );
    assert_eq!(first_estimate("run s.json --set incast.messages=100 --set stop=1ms"), "");
    assert_eq!(first_estimate("run s.json --set incast.size=1MB"), "");
}
