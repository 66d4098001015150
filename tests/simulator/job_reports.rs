//! Reports of jobs that take seconds.

use rocelab::Scenario;
use rocelab::results::{TimePart, TimePartKind, WorkloadResult};
use serde_json::json;

use crate::support::*;

fn job(hosts: u32, keys: &str) -> Scenario {
    star(hosts, &format!(r#"{{ "name": "job", "kind": "training", "ranks": "host*", {keys} }}"#))
}

/// Three iterations of a second, each ending in an AllReduce.
fn long_job() -> Scenario {
    let steps = r#"[{ "kind": "compute", "time": "1s" }, { "kind": "all_reduce", "size": "2MB" }]"#;
    job(4, &format!(r#""iterations": 3, "steps": {steps}"#))
}

/// [`long_job`], with an incast between its first and its second AllReduce.
fn long_job_with_incast() -> Scenario {
    let incast = r#"{ "name": "incast", "kind": "incast", "senders": "host[1-3]", "receiver": "host0", "size": "2MB", "start": "1500ms" }"#;
    set(&long_job().with("workloads.1", incast).unwrap(), "switch.queues.3.pfc.xoff=100KB")
}

fn part<'a>(job: &'a WorkloadResult, label: &str) -> &'a TimePart {
    let found = job.time_parts.iter().find(|part| part.label == label);
    found.unwrap_or_else(|| panic!("no {label} in {:?}", job.time_parts))
}

#[track_caller]
fn assert_parts_add_up(job: &WorkloadResult) {
    let sum = |of: fn(&TimePart) -> f64| job.time_parts.iter().map(of).sum::<f64>();
    assert_near(sum(|part| part.time_us), job.completion_us, 1e-9);
    assert_near(sum(|part| part.ideal_us), job.ideal_us.unwrap(), 1e-9);
    assert_near(sum(|part| part.lost_us), job.completion_us - job.ideal_us.unwrap(), 1e-6);
}

fn sum(rows: &[Row], column: &str) -> f64 {
    rows.iter().map(|row| number(row, column)).sum()
}

#[test]
fn a_straggler_is_named_and_the_parts_add_up_to_the_time_lost() {
    let scenario = set(&long_job(), r#"job.stragglers.0={"on":"host1","slowdown":2}"#);
    let job = &run(&scenario).workloads["job"];
    assert_parts_add_up(job);
    // In each iteration one rank of four computes a second more, and three wait for it.
    assert_near(part(job, "compute").ideal_us, 3e6, 1e-9);
    assert_near(part(job, "compute").lost_us, 0.75e6, 1e-9);
    assert_near(job.time_parts[0].lost_us, 2.25e6, 1e-3);
    assert_near(job.time_parts[0].ideal_us, 3.0 * wire_us(3e6), 0.01);

    let said = Sandbox::with(&scenario).rocelab("run s.json").out.replace('\n', " ");
    for words in [
        "4 hosts with 4 NICs of 100 Gb/s, and 1 switch.",
        "`job` (training, on 4 ranks)",
        "2.00 times its ideal",
        "2.25 s in `all_reduce over data`, 750 ms in compute that jitter and stragglers added.",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
}

#[test]
fn steps_of_one_name_are_summed() {
    let call = r#"{ "kind": "all_reduce", "size": "2MB" }"#;
    let job = &run(&job(4, &format!(r#""steps": [{call}, {call}]"#))).workloads["job"];
    assert_parts_add_up(job);
    assert_near(part(job, "all_reduce over data").ideal_us, 2.0 * wire_us(3e6), 0.01);
    assert_near(part(job, "all_reduce over data").time_us, job.completion_us, 0.02);
}

#[test]
fn a_pipelines_bubble_is_not_lost_time() {
    let keys = r#""parallel": { "pipeline": 2 }, "microbatches": 4, "activations": "4KB",
        "forward": [{ "kind": "compute", "time": "100ms" }], "backward": [{ "kind": "compute", "time": "200ms" }]"#;
    let job = &run(&job(2, keys)).workloads["job"];
    assert_parts_add_up(job);
    // The first stage waits 300 ms in all. The second waits 100 ms, and ends 200 ms early.
    let receives = job.time_parts.iter().filter(|part| part.kind == TimePartKind::Receive);
    assert_near(receives.map(|part| part.ideal_us).sum(), 200e3, 1e-3);
    assert_near(part(job, "waiting for the job's end").ideal_us, 100e3, 1e-3);
    assert!(job.time_parts.iter().all(|part| part.lost_us.abs() < 50.0), "{:?}", job.time_parts);
}

#[test]
fn the_parts_and_the_episode_cover_steps_that_the_table_leaves_out() {
    // 2,048 ranks list 257 steps each, and the one collective comes after 300.
    let steps = json!([{ "kind": "all_reduce", "over": "tensor", "size": 64 }]);
    let workload = json!({ "name": "job", "kind": "training", "ranks": "host*", "parallel": { "tensor": 2 },
        "layers": 300, "forward": [{ "kind": "compute", "time": "1s" }], "steps": steps });
    let topology = json!({ "leaves": 32, "hosts_per_leaf": 64, "spines": 1 });
    let scenario = json!({ "topology": topology, "workloads": [workload] }).to_string();
    let result = run(&scenario.parse().unwrap());
    assert_near(part(&result.workloads["job"], "compute").time_us, 300e6, 1e-9);
    assert_eq!(result.worst_episode.unwrap().start_us, 300e6);
}

#[test]
fn the_worst_episode_is_kept_in_fine_bins_and_drawn_again() {
    let sandbox = Sandbox::with(&long_job_with_incast());
    sandbox.rocelab("run s.json --threads 1 --out a").expect(0, &["worst episode began at 1.5"]);
    let result = sandbox.json("a/result.json");
    let episode = |key| at(&result, &format!("/worst_episode/{key}"));
    assert_eq!(episode("start_us"), 1.5e6);
    let length = episode("end_us") - episode("start_us");
    assert_near(length, at(&result, "/workloads/incast/completion_us"), 0.03);

    // Only the incast congests, so the episode has all that the run counted.
    let bins = sandbox.table("a/episode-series.csv");
    for (column, key) in [("ecn_marks", "ecn_marks"), ("pauses_sent", "pause_frames")] {
        let total = at(&result, &format!("/totals/{key}"));
        assert!(total > 0.0 && episode(key) == total && sum(&bins, column) == total, "{key}");
    }
    for table in [&bins, &sandbox.table("a/series.csv")] {
        let peak = table.iter().map(|row| number(row, "peak_queue_bytes")).fold(0.0, f64::max);
        assert!(peak > 3e5 && peak == at(&result, "/totals/peak_queue_bytes"));
    }
    let width = |row: &Row| number(row, "end_us") - number(row, "start_us");
    assert!(bins.iter().all(|row| width(row) <= (length / 128.0).max(8.0)));
    let to_receiver = bins.iter().filter(|row| row["peer"] == "host0");
    let sending: f64 = to_receiver.map(|row| number(row, "tx_gbps") / 100.0 * width(row)).sum();
    assert_near(sending, wire_us(6e6), 0.01);

    let steps = sandbox.table("a/episode-steps.csv");
    assert_eq!(steps.len(), 4);
    assert!(steps.iter().all(|step| step["activity"] == "compute" && step["iteration"] == "1"));

    sandbox.rocelab("run s.json --threads 3 --out b");
    for file in ["result.json", "job-series.csv", "episode-series.csv", "episode-steps.csv"] {
        assert!(sandbox.read(&format!("a/{file}")) == sandbox.read(&format!("b/{file}")), "{file}");
    }
    sandbox.rocelab("report a --out again").expect(0, &[]);
    let page = sandbox.read("again/report.html");
    assert!(page == sandbox.read("a/report.html"));
    assert!(page.contains("<h3>The worst episode") && page.contains("<h3>Where the time went"));

    // A run without a job takes the place of all this.
    sandbox.write("s.json", lone("1KB").to_json());
    sandbox.rocelab("run s.json --out a").expect(0, &[]);
    assert!(!sandbox.path("a/episode-series.csv").exists());
}

#[test]
fn a_jobs_series_has_all_its_ranks_time() {
    let keys = r#""layers": 300, "forward": [{ "kind": "compute", "time": "10us" }, { "kind": "all_reduce", "size": 64 }]"#;
    let sandbox = Sandbox::with(&job(2, keys));
    sandbox.rocelab("run s.json --out out");
    let bins = sandbox.table("out/job-series.csv");
    let time = |share| {
        let each = |row| number(row, share) * (number(row, "end_us") - number(row, "start_us"));
        bins.iter().map(each).sum::<f64>()
    };
    let took = at(&sandbox.json("out/result.json"), "/workloads/job/completion_us");
    assert!((128..=256).contains(&bins.len()));
    assert_near(time("compute_share"), 3000.0, 1e-3);
    assert_near(time("exposed_share"), took - 3000.0, 0.01);
    assert!(sandbox.read("out/charts/timeline.svg").contains("What the ranks of job did"));
}

#[test]
fn utilisation_is_over_the_time_with_traffic() {
    let result = run(&long_job());
    // All but the three seconds of compute has traffic, and the last ACKs overlap the compute.
    let busy = result.totals.busy_us.unwrap();
    assert_near(busy, result.totals.duration_us - 3e6, 0.01);
    let port = &result.busiest_ports[0];
    assert!(port.utilisation < 0.001, "{port:?}");
    assert_near(port.busy_utilisation.unwrap(), 3.0 * wire_us(3e6) / busy, 0.01);
}

#[test]
fn the_time_with_traffic_counts_overlapping_flows_once() {
    // Each of 1,000 bursts has two flows at once, and ends long before the next.
    let bursts = r#"{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "4KB", "period": "1ms", "bursts": 1000 }"#;
    let result = run(&star(3, bursts));
    let slower = result.workloads.values().next().unwrap().fct_us.unwrap().max;
    assert_near(result.totals.busy_us.unwrap(), 1000.0 * slower, 0.002);
}

#[test]
fn rows_name_the_nic_of_a_host_with_several() {
    let topology = json!({ "rails": 2, "leaves": 2, "hosts_per_leaf": 3, "spines": 1 });
    let incast =
        json!({ "kind": "incast", "senders": "host[1-2]:1", "receiver": "host0:1", "size": "1MB" });
    let sandbox = Sandbox::new();
    sandbox.write("s.json", json!({ "topology": topology, "workloads": [incast] }).to_string());
    sandbox.rocelab("run s.json --out out").expect(0, &["leaf1:0 (to host0:1)"]);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("leaf1:0 (to host0:1)") && page.contains("host2:1 to host0:1"));
    assert!(!page.contains("(to host0)"));
}
