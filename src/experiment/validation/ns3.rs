//! The HPCC ns-3 simulator's answers, on inputs that go through the ordinary importer.

use serde_json::Value;

use super::case::{Case, CaseRunner};
use super::check::{Check, Checks};
use crate::Error;
use crate::analysis::statistics::mean;
use crate::interop::ns3::{Config, hpcc};
use crate::results::{Percentiles, RunResult, WorkloadResult};

const SOURCE: &str =
    "the HPCC ns-3 simulator 9f4be2a: the mean of its seeds against the mean of five of ours";
const ONE_RUN: &str = "the HPCC ns-3 simulator 9f4be2a: one run against one of ours";
const SEEDS: u64 = 5;

pub(super) const CASES: &[Case] = &[
    Case::new("ns3/01-lone-flow", SOURCE, deterministic),
    Case::new("ns3/02-incast-2to1", SOURCE, random_marking),
    Case::new("ns3/03-incast-8to1", SOURCE, random_marking),
    Case::new("ns3/05-pfc-only-16to1", SOURCE, deterministic),
    Case::new("ns3/06-victim-ecn", SOURCE, random_marking).slow(),
    Case::new("ns3/08a-ecn-5-200", SOURCE, random_marking).slow(),
    Case::new("ns3/08b-ecn-100-400", SOURCE, sensitivity).slow(),
    Case::new("ns3/09-staggered-4", SOURCE, random_marking).slow(),
    Case::new("ns3/12-400g-24to1", SOURCE, random_marking),
    Case::new("ns3/13-window-16to1", SOURCE, random_marking),
    Case::new("ns3/14-websearch-30", SOURCE, poisson_load).slow(),
    Case::new("ns3/16-perm-128", SOURCE, permutation).slow(),
    Case::new("ns3/hpcc-incast-8to1", ONE_RUN, other_algorithm),
    Case::new("ns3/hpcc-staggered-4", ONE_RUN, other_algorithm).slow(),
    Case::new("ns3/hpcc-websearch-30", ONE_RUN, other_algorithm_on_web_search).slow(),
    Case::new("ns3/timely-incast-8to1", ONE_RUN, other_algorithm),
    Case::new("ns3/timely-staggered-4", ONE_RUN, other_algorithm).slow(),
    Case::new("ns3/timely-websearch-30", ONE_RUN, other_algorithm_on_web_search).slow(),
    Case::new("ns3/dctcp-incast-8to1", ONE_RUN, other_algorithm),
    Case::new("ns3/dctcp-staggered-4", ONE_RUN, other_algorithm).slow(),
    Case::new("ns3/dctcp-websearch-30", ONE_RUN, other_algorithm_on_web_search).slow(),
];

fn imported_scenario(runner: &CaseRunner) -> Result<Value, Error> {
    let [config, topology, flows] =
        ["config.txt", "topology.txt", "flow.txt"].map(|name| runner.file(name));
    Ok(hpcc(&Config::new(&config), &topology, &flows, false)?.scenario)
}

fn run_seeds(runner: &CaseRunner) -> Result<Vec<RunResult>, Error> {
    runner.over_seeds(&imported_scenario(runner)?, SEEDS, |simulation| simulation.result())
}

/// The mean over seeds, which is NaN if any run failed or lacks the figure.
fn mean_of(results: &[RunResult], value: impl Fn(&WorkloadResult) -> Option<f64>) -> f64 {
    mean(results.iter().map(|result| {
        value(&result.workloads["flows"]).filter(|_| result.passed()).unwrap_or(f64::NAN)
    }))
}

fn mean_fct(runner: &CaseRunner, results: &[RunResult], tolerance: f64) -> Check {
    let expected = runner.figure("/seed_variation/mean_fct_ns/mean") / 1000.0;
    Check::new(
        "mean FCT (us)",
        expected,
        mean_of(results, |flows| Some(flows.fct_us?.mean)),
        tolerance,
    )
}

/// For inputs without random marking, where one run is compared flow by flow.
fn deterministic(runner: &CaseRunner) -> Checks {
    let simulation = runner.simulate(&imported_scenario(runner)?)?;
    let fct_file = runner.file("fct.txt");
    let fct_checks = fct_file.text.lines().filter_map(|line| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [from, to] = [0, 1].map(|column| {
            format!("host{}", u32::from_str_radix(words[column], 16).unwrap_or(0) >> 8 & 0xffff)
        });
        let size = words[4].parse().ok();
        let fct = simulation
            .flow_rows()
            .find(|flow| (flow.from, flow.to, flow.size_bytes) == (&from, &to, size))
            .and_then(|flow| flow.fct_us);
        Some(Check::new(
            "the FCT that is furthest off (us)",
            words[6].parse::<f64>().ok()? / 1000.0,
            fct.unwrap_or(f64::INFINITY),
            0.02,
        ))
    });
    let totals = simulation.result().totals;
    let pauses = [
        Check::new(
            "pauses",
            runner.figure("/pause_frames"),
            totals.pause_frames.unwrap_or(0) as f64,
            0.15,
        ),
        Check::new(
            "paused time (us)",
            runner.figure("/paused_ns") / 1000.0,
            totals.paused_us.unwrap_or(0.0),
            0.15,
        ),
    ];
    Ok(fct_checks
        .max_by(|a, b| a.error.abs().total_cmp(&b.error.abs()))
        .into_iter()
        .chain(pauses)
        .collect())
}

/// For inputs with random marking, where means over seeds are compared.
fn random_marking(runner: &CaseRunner) -> Checks {
    let results = run_seeds(runner)?;
    let last = runner.figure("/seed_variation/last_completion_ns/mean") / 1000.0;
    Ok(vec![
        mean_fct(runner, &results, 0.05),
        Check::new(
            "last completion (us)",
            last,
            mean_of(&results, |flows| Some(flows.completion_us)),
            0.1,
        ),
    ])
}

/// Also checks that a change of ECN thresholds moves the mean FCT as it does in ns-3.
fn sensitivity(runner: &CaseRunner) -> Checks {
    let mut checks = random_marking(runner)?;
    let other = random_marking(&CaseRunner { case: "ns3/08a-ecn-5-200", ..*runner })?;
    checks.push(Check::new(
        "mean FCT of 08a over this",
        1.043,
        other[0].ours / checks[0].ours,
        0.015 / 1.043,
    ));
    Ok(checks)
}

fn permutation(runner: &CaseRunner) -> Checks {
    Ok(vec![mean_fct(runner, &run_seeds(runner)?, 0.1)])
}

fn poisson_load(runner: &CaseRunner) -> Checks {
    let results = run_seeds(runner)?;
    let slowdown = |name: &str, pick: fn(Percentiles) -> f64, tolerance| {
        let expected = runner.figure(&format!("/seed_variation/slowdown/all/{name}/mean"));
        Check::new(
            format!("slowdown {name}"),
            expected,
            mean_of(&results, |flows| flows.slowdown.map(pick)),
            tolerance,
        )
    };
    Ok(vec![
        mean_fct(runner, &results, 0.1),
        slowdown("p50", |each| each.p50, 0.1),
        slowdown("p99", |each| each.p99, 0.25),
    ])
}

/// For HPCC, TIMELY and DCTCP. They have no randomness, but a microsecond's change in the starts
/// moves their results, so the tolerance is at least the spread of ns-3's ten such runs.
fn other_algorithm(runner: &CaseRunner) -> Checks {
    one_run(runner, (runner.figure("/spread_pct_10_runs") / 100.0).max(0.05))
}

fn other_algorithm_on_web_search(runner: &CaseRunner) -> Checks {
    one_run(runner, 0.1)
}

fn one_run(runner: &CaseRunner, tolerance: f64) -> Checks {
    let results = [runner.result(&imported_scenario(runner)?)?];
    let ours = mean_of(&results, |flows| Some(flows.fct_us?.mean));
    Ok(vec![Check::new("mean FCT (us)", runner.figure("/mean_fct_ns") / 1000.0, ours, tolerance)])
}
