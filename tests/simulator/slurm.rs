//! `--slurm`, and the `srun` launcher, on the cluster of `tests/cluster`.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::lab::double::{Double, signal};
use crate::shards::{EVALUATE, SWEEP, assert_same_folder, sandbox};
use crate::support::*;

/// Long enough to be caught in the middle.
const LONG: &str = "sweep s.json --set incast.size=80MB --vary nic.ack_every=1..20 --seeds 6";

/// These tests must never reach a cluster that people use.
fn require_cluster() {
    assert!(std::env::var_os("ROCELAB_TEST_CLUSTER").is_some(), "run this under tests/cluster");
}

fn slurm(words: &str) -> String {
    let words = Vec::from_iter(words.split(' '));
    Ran::from(Command::new(words[0]).args(&words[1..]).output().unwrap()).expect(0, &[]).out
}

fn start(sandbox: &Sandbox, command: &str, options: &str) -> Child {
    require_cluster();
    let mut command = sandbox.command(command);
    command
        .arg(format!("--slurm={options}"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// The runs that a task has written to `out`.
fn made(sandbox: &Sandbox, shard: &str) -> usize {
    let folders =
        std::fs::read_dir(sandbox.path("out/slurm-tasks")).into_iter().flatten().flatten();
    let files = folders.filter_map(|folder| {
        std::fs::read_to_string(folder.path().join(format!("shard-{shard}.jsonl"))).ok()
    });
    files.map(|text| text.lines().count().saturating_sub(1)).sum()
}

#[test]
#[ignore = "needs tests/cluster"]
fn each_command_gives_the_bytes_of_a_local_run() {
    let calibrate = "calibrate s.json --budget 22 --seeds 1 --held-out 2";
    for command in [SWEEP, &format!("{EVALUATE} --junit gate.xml"), calibrate] {
        let sandbox = sandbox();
        // A shell or Slurm would make something else of this name.
        let out = "it's-$HOME;`false`%j";
        let local = sandbox.rocelab(&format!("{command} --json --out local"));
        let ran = finish(start(
            &sandbox,
            &format!("{command} --json --tasks 3 --out {out}"),
            "-c 2 --comment 'two words'",
        ));
        assert_eq!(ran.expect(local.code.unwrap(), &["Submitted Slurm job"]).out, local.out);
        assert_same_folder(&sandbox, out, "local");
    }
}

#[test]
#[ignore = "needs tests/cluster"]
fn a_task_that_is_killed_half_way_is_submitted_again_for_what_it_lacks() {
    let sandbox = sandbox();
    let sweep = start(&sandbox, &format!("{LONG} --tasks 3 --out out"), "-J killed");
    wait_for(|| made(&sandbox, "2-of-3") >= 3);
    let job = slurm("squeue -h -n killed -o %F");
    slurm(&format!("scancel --full --signal=KILL {}_2", job.lines().next().unwrap()));
    let ran = finish(sweep).expect(0, &["3 of 3 shards, for 120 runs", "1 of 3 shards"]);
    let again: u32 = ran
        .err
        .split("1 of 3 shards, for ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!((1..=40 - 3).contains(&again), "{}", ran.err);
    sandbox.rocelab(&format!("{LONG} --out local")).expect(0, &[]);
    assert_same_folder(&sandbox, "out", "local");
}

#[test]
#[ignore = "needs tests/cluster"]
fn ctrl_c_cancels_the_array_and_keeps_its_runs() {
    let sandbox = sandbox();
    let sweep = start(&sandbox, &format!("{LONG} --tasks 2 --out out"), "-J interrupted");
    wait_for(|| made(&sandbox, "1-of-2") >= 2);
    signal("INT", sweep.id());
    finish(sweep).expect(1, &["Cancelled Slurm job", "goes on from here"]);
    assert_eq!(slurm("squeue -h -n interrupted"), "");
    let kept = sandbox.read("out/runs.jsonl").lines().count();
    assert!((2..120).contains(&kept));
    let again = start(&sandbox, &format!("{LONG} --tasks 3 --out out"), "");
    finish(again).expect(0, &[&format!("for {} runs", 120 - kept)]);
    assert_eq!(sandbox.read("out/runs.jsonl").lines().count(), 120);
}

#[test]
#[ignore = "needs tests/cluster"]
fn an_array_that_outlives_rocelab_is_followed_and_not_submitted_twice() {
    let sandbox = sandbox();
    let command = format!("{LONG} --tasks 2 --out out");
    let mut first = start(&sandbox, &command, "");
    wait_for(|| made(&sandbox, "1-of-2") >= 1);
    first.kill().unwrap();
    first.wait().unwrap();
    let second = finish(start(&sandbox, &command, "")).expect(0, &[]);
    assert!(!second.err.contains("Submitted"), "{}", second.err);
    assert_eq!(sandbox.read("out/runs.jsonl").lines().count(), 120);
}

#[test]
#[ignore = "needs tests/cluster"]
fn an_array_that_is_no_longer_needed_is_cancelled() {
    let sandbox = sandbox();
    let command = format!("{SWEEP} --out out");
    let mut first = start(&sandbox, &command, "-J needless -p closed");
    let mut said = BufReader::new(first.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("is pending: PartitionDown")));
    first.kill().unwrap();
    first.wait().unwrap();
    sandbox.rocelab(&command).expect(1, &[]);
    finish(start(&sandbox, &command, "")).expect(1, &["Cancelled"]);
    assert_eq!(slurm("squeue -h -n needless"), "");
}

#[test]
#[ignore = "needs tests/cluster"]
fn refused_options_and_tasks_that_keep_failing_are_explained() {
    let sandbox = sandbox();
    let command = format!("{SWEEP} --tasks 2 --out out");
    finish(start(&sandbox, &command, "-p nowhere"))
        .expect(2, &["sbatch submitted no job", "nvalid partition"]);

    // The scenario is edited while the tasks wait, so theirs would be the runs of another sweep.
    let sweep = start(&sandbox, &command, "-J edited --hold");
    sandbox.write("t.json", incast("1KB").to_json());
    let mut released = Vec::new();
    for _ in 0..2 {
        let held = || {
            slurm("squeue -h -n edited -o %F")
                .lines()
                .map(String::from)
                .find(|job| !released.contains(job))
        };
        wait_for(|| held().is_some());
        let job = held().unwrap();
        sandbox.write("s.json", sandbox.read("t.json"));
        slurm(&format!("scontrol release {job}"));
        released.push(job);
    }
    finish(sweep).expect(
        1,
        &["2 submissions in a row added nothing", "1/2, 2/2", "differs in its `scenario`"],
    );
}

#[test]
#[ignore = "needs tests/cluster, a C compiler and the headers of libibverbs"]
fn srun_starts_an_agent_on_each_node_and_leaves_no_job() {
    require_cluster();
    let double = Double::new(&lone("1MB"));
    double.script("ethtool", r#"echo "$SLURMD_NODENAME" >>"$SLURM_SUBMIT_DIR/nodes""#);
    let lab = |nodes: &str| {
        let hosts = json!({ "host[0-1]": { "machine": nodes, "device": "mlx5_[0-1]" } });
        double.lab(
            &json!({ "launcher": "srun", "launcher_options": ["-J", "agents"], "hosts": hosts }),
        );
    };
    let leaves_no_job = || wait_for(|| slurm("squeue -h -n agents").is_empty());
    lab("node[1-2]");
    assert_eq!(
        double.run("replay --verify --json").expect(0, &[]).json()["totals"]["payload_bytes"],
        1_000_000
    );
    assert!(["node1", "node2"].iter().all(|node| double.0.read("nodes").contains(node)));
    leaves_no_job();

    let replay = double.under_way();
    slurm("scancel --signal=KILL -n agents -w node2");
    double.finish(replay).expect(1, &["(node2)", "died", "finished repeat"]);
    leaves_no_job();

    std::fs::remove_dir_all(double.0.path("lab")).unwrap();
    let replay = double.under_way();
    signal("INT", replay.id());
    double.finish(replay).expect(1, &[]);
    leaves_no_job();

    lab("node[2-3]");
    double.run("replay").expect(2, &["(node3)", "did not start"]);
    leaves_no_job();
}
