//! Runs of the program on the scenarios of `validation/fast/`.

use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;

use crate::measure::{self, Outcome};
use crate::stored::{self, Figures, StoredRun};

/// Values of `--fast`.
pub const EXACT: &str = "false";
pub const FAST: &str = "true";

pub struct Run {
    pub totals: Figures,
    /// The result's `fast.error`, which an exact run lacks.
    pub stated_error: Option<f64>,
    /// User and system time.
    pub cpu_seconds: f64,
    pub megabytes: f64,
}

fn rocelab(verb: &str, job: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocelab"));
    command.arg(verb).arg(stored::path(job)).arg("--json");
    command
}

/// One run on one thread. It is an error if the job does not finish.
pub fn run(job: &str, changes: &[String], fast: &str) -> Outcome<Run> {
    let mut command = rocelab("run", job);
    command.args(["--threads", "1", &format!("--fast={fast}")]);
    command.args(changes.iter().flat_map(|change| ["--set", change]));
    let cost = measure::run(command)?;
    let mut result: Value = serde_json::from_str(&cost.printed)?;
    Ok(Run {
        totals: serde_json::from_value(result["totals"].take())?,
        stated_error: result["fast"]["error"].as_f64(),
        cpu_seconds: cost.user + cost.system,
        megabytes: cost.megabytes,
    })
}

/// Runs that share the cores, so that their CPU times are not to be used.
pub fn untimed(job: &str, runs: &[StoredRun], fast: &str) -> Outcome<Vec<Run>> {
    let one = |each: &StoredRun| run(job, &each.changes(), fast).map_err(|error| error.to_string());
    Ok(runs.par_iter().map(one).collect::<Result<_, _>>()?)
}

/// The seconds that `describe` expects the exact engine to take.
pub fn exact_estimate(job: &str) -> Outcome<f64> {
    let description: Value =
        serde_json::from_str(&measure::run(rocelab("describe", job))?.printed)?;
    Ok(description["cost"]["seconds"].as_f64().ok_or("`describe` gave no estimate")?)
}
