//! Runs with `fast`, against the figures that the exact engine gave for them. The benchmark `fast`
//! makes the whole comparison, and stores those figures.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Deserialize;

use super::case::{Case, CaseRunner, built_in};
use super::check::{Check, Checks};
use crate::results::Totals;
use crate::{Error, Simulation};

const SOURCE: &str = "the exact engine's stored figures for the same seed, against --fast";
/// The tolerance of marks, of the paused share and of the peak queue.
const CONGESTION_TOLERANCE: f64 = 0.25;
/// The paused share may be off by this much in any case.
const PAUSED_POINT: f64 = 0.01;
/// The exact engine tells two settings apart if one takes over this many times as long.
const APART: f64 = 1.05;
/// All five stored settings would cost over a minute. These two are apart, and the second pauses.
const RANKED_SETTINGS: [&str; 2] = ["at once", "late"];

pub(super) const CASES: &[Case] = &[
    Case::new("fast-job/scattered-128", SOURCE, scattered),
    Case::new("fast-job/dense-512", SOURCE, |runner| first_seed(runner, 0.01)).slow(),
    Case::new("fast-ranking/fsdp-32", SOURCE, ranking).slow(),
];

#[derive(Deserialize)]
struct StoredRun {
    name: String,
    /// Changes to the job's scenario.
    set: IndexMap<String, String>,
    totals: Totals,
}

fn job(runner: &CaseRunner) -> &'static str {
    runner.case.split_once('/').expect("a case is named after its job").1
}

/// The job's runs in a table of `exact.json`.
fn stored_runs(runner: &CaseRunner, table: &str) -> Result<Vec<StoredRun>, Error> {
    let stored = built_in("fast/exact.json").value()?;
    Ok(Vec::deserialize(&stored[table][job(runner)]).expect("built-in figures"))
}

fn run_fast(runner: &CaseRunner, run: &StoredRun) -> Result<Totals, Error> {
    let mut scenario = built_in(&format!("fast/{}.json", job(runner))).value()?;
    scenario["fast"] = true.into();
    let own = run.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let changes = Vec::from_iter(own.chain(runner.changes.iter().copied()));
    let scenario = CaseRunner { case: runner.case, changes: &changes }.scenario(&scenario)?;
    Ok(Simulation::new(&scenario)?.run().totals)
}

fn first_seed(runner: &CaseRunner, time_tolerance: f64) -> Checks {
    let exact = &stored_runs(runner, "jobs")?[0];
    let fast = run_fast(runner, exact)?;
    let check = |name, of: fn(&Totals) -> Option<f64>, tolerance| {
        let [expected, ours] = [&exact.totals, &fast].map(|totals| of(totals).unwrap_or(f64::NAN));
        Check::new(name, expected, ours, tolerance)
    };
    // A tolerance is relative, and a point is no sensible share of a paused share near zero.
    let paused = exact.totals.paused_share.expect("a built-in figure");
    let unpaused_tolerance = (CONGESTION_TOLERANCE * paused).max(PAUSED_POINT) / (1.0 - paused);
    Ok(vec![
        check("job time (ms)", |totals| Some(totals.duration_us / 1e3), time_tolerance),
        check("completed flows", |totals| Some(totals.flows_completed as f64), 0.0),
        check("payload (bytes)", |totals| Some(totals.payload_bytes as f64), 0.0),
        check("marks", |totals| Some(totals.ecn_marks? as f64), CONGESTION_TOLERANCE),
        check("1 - paused share", |totals| Some(1.0 - totals.paused_share?), unpaused_tolerance),
        check(
            "peak queue (bytes)",
            |totals| Some(totals.peak_queue_bytes? as f64),
            CONGESTION_TOLERANCE,
        ),
    ])
}

/// This job's marks come from chance collisions, of which a fast run simulates few.
fn scattered(runner: &CaseRunner) -> Checks {
    let publish = |check: Check| if check.check == "marks" { check.known_miss(0.5) } else { check };
    Ok(first_seed(runner, 0.03)?.into_iter().map(publish).collect())
}

fn ranking(runner: &CaseRunner) -> Checks {
    let mut settings = stored_runs(runner, "rankings")?;
    settings.retain(|setting| RANKED_SETTINGS.contains(&setting.name.as_str()));
    let runs = settings.par_iter().map(|exact| Ok((&exact.totals, run_fast(runner, exact)?)));
    let runs =
        runs.collect::<Vec<Result<_, Error>>>().into_iter().collect::<Result<Vec<_>, _>>()?;
    let orders = runs.iter().flat_map(|(slower, fast_slower)| {
        let faster = runs.iter().filter(|(each, _)| slower.duration_us > APART * each.duration_us);
        faster.map(|(_, fast_faster)| fast_slower.duration_us > fast_faster.duration_us)
    });
    let has_pauses = |totals: &Totals| totals.pause_frames > Some(0);
    let pauses = runs.iter().filter(|(exact, _)| has_pauses(exact));
    Ok(vec![
        all_hold("pairs over 5% apart, in order", orders),
        all_hold("settings that pause", pauses.map(|(_, fast)| has_pauses(fast))),
    ])
}

fn all_hold(name: &str, conditions: impl Iterator<Item = bool> + Clone) -> Check {
    let held = conditions.clone().filter(|holds| *holds).count();
    Check::new(name, conditions.count() as f64, held as f64, 0.0)
}
