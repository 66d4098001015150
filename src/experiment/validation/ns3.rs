//! The HPCC ns-3 simulator's answers, on inputs that go through the ordinary importer.

use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::{Bench, Case, Check, Checks, mean};
use crate::Error;
use crate::interop::ns3::{Config, hpcc};
use crate::results::{Percentiles, RunResult};
use crate::scenario::Source;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/validation");
const SOURCE: &str =
    "the HPCC ns-3 simulator 9f4be2a: the mean of its seeds against the mean of five of ours";
const SEEDS: u64 = 5;

pub(super) const CASES: &[Case] = &[
    Case::new("ns3/01-lone-flow", SOURCE, no_randomness),
    Case::new("ns3/02-incast-2to1", SOURCE, random_marking),
    Case::new("ns3/03-incast-8to1", SOURCE, random_marking),
    Case::new("ns3/05-pfc-only-16to1", SOURCE, no_randomness),
    Case::new("ns3/06-victim-ecn", SOURCE, random_marking).slow(),
    Case::new("ns3/08a-ecn-5-200", SOURCE, random_marking).slow(),
    Case::new("ns3/08b-ecn-100-400", SOURCE, sensitivity).slow(),
    Case::new("ns3/09-staggered-4", SOURCE, random_marking).slow(),
    Case::new("ns3/12-400g-24to1", SOURCE, random_marking),
    Case::new("ns3/13-window-16to1", SOURCE, random_marking),
    Case::new("ns3/14-websearch-30", SOURCE, poisson_load).slow(),
    Case::new("ns3/16-perm-128", SOURCE, permutation).slow(),
];

fn file(bench: &Bench, name: &str) -> Source {
    let name = format!("{}/{name}", bench.case);
    let text =
        FILES.get_file(&name).and_then(|file| file.contents_utf8()).expect("a built-in file");
    Source { name, text: text.into() }
}

fn imported(bench: &Bench) -> Result<Value, Error> {
    let [config, topology, flows] =
        ["config.txt", "topology.txt", "flow.txt"].map(|name| file(bench, name));
    Ok(hpcc(&Config::new(&config), &topology, &flows, false)?.scenario)
}

/// A figure of ns-3's, by its JSON pointer.
fn theirs(bench: &Bench, pointer: &str) -> f64 {
    let answers: Value =
        serde_json::from_str(&file(bench, "result.json").text).expect("a built-in file");
    answers.pointer(pointer).and_then(Value::as_f64).expect("a built-in figure")
}

fn ours(bench: &Bench) -> Result<Vec<RunResult>, Error> {
    bench.over_seeds(&imported(bench)?, SEEDS, |simulation| simulation.result())
}

fn mean_of(
    results: &[RunResult],
    value: impl Fn(&crate::results::WorkloadResult) -> Option<f64>,
) -> f64 {
    mean(results.iter().map(|result| {
        value(&result.workloads["flows"]).filter(|_| result.passed()).unwrap_or(f64::NAN)
    }))
}

fn mean_fct(bench: &Bench, results: &[RunResult], tolerance: f64) -> Check {
    let expected = theirs(bench, "/seed_variation/mean_fct_ns/mean") / 1000.0;
    Check::new(
        "mean FCT (us)",
        expected,
        mean_of(results, |flows| Some(flows.fct_us?.mean)),
        tolerance,
    )
}

fn no_randomness(bench: &Bench) -> Checks {
    let simulation = bench.simulate(&imported(bench)?)?;
    let answers = file(bench, "fct.txt");
    let each = answers.text.lines().filter_map(|line| {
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
            theirs(bench, "/pause_frames"),
            totals.pause_frames.unwrap_or(0) as f64,
            0.15,
        ),
        Check::new(
            "paused time (us)",
            theirs(bench, "/paused_ns") / 1000.0,
            totals.paused_us.unwrap_or(0.0),
            0.15,
        ),
    ];
    Ok(each
        .max_by(|a, b| a.error.abs().total_cmp(&b.error.abs()))
        .into_iter()
        .chain(pauses)
        .collect())
}

fn random_marking(bench: &Bench) -> Checks {
    let results = ours(bench)?;
    let last = theirs(bench, "/seed_variation/last_completion_ns/mean") / 1000.0;
    Ok(vec![
        mean_fct(bench, &results, 0.05),
        Check::new(
            "last completion (us)",
            last,
            mean_of(&results, |flows| Some(flows.completion_us)),
            0.1,
        ),
    ])
}

fn sensitivity(bench: &Bench) -> Checks {
    let mut checks = random_marking(bench)?;
    let other = random_marking(&Bench { case: "ns3/08a-ecn-5-200", ..*bench })?;
    checks.push(Check::new(
        "mean FCT of 08a over this",
        1.043,
        other[0].ours / checks[0].ours,
        0.015 / 1.043,
    ));
    Ok(checks)
}

fn permutation(bench: &Bench) -> Checks {
    Ok(vec![mean_fct(bench, &ours(bench)?, 0.1)])
}

fn poisson_load(bench: &Bench) -> Checks {
    let results = ours(bench)?;
    let slowdown = |name: &str, pick: fn(Percentiles) -> f64, tolerance| {
        let expected = theirs(bench, &format!("/seed_variation/slowdown/all/{name}/mean"));
        Check::new(
            format!("slowdown {name}"),
            expected,
            mean_of(&results, |flows| flows.slowdown.map(pick)),
            tolerance,
        )
    };
    Ok(vec![
        mean_fct(bench, &results, 0.1),
        slowdown("p50", |each| each.p50, 0.1),
        slowdown("p99", |each| each.p99, 0.25),
    ])
}
