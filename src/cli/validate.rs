//! `rocelab validate`.

use clap::Args;

use super::{ExitStatus, Failure, files, input};
use crate::experiment::validation::{self, Outcome};
use crate::report;
use crate::scenario::json;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Only the cases whose names contain this, such as closed, ns3/05 or hardware
    filter: Option<String>,
    /// Leave out the slow cases
    #[arg(long)]
    quick: bool,
    /// Change a key in every case, to see which of them notice; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Threads to run cases on [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print the checks as JSON in place of the table
    #[arg(long)]
    json: bool,
}

pub(super) fn validate(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let changes = input::changes(&arguments.set)?;
    let checks = super::batch::pool(arguments.threads)?.install(|| {
        validation::run(arguments.filter.as_deref().unwrap_or(""), arguments.quick, &changes)
    })?;
    let as_json = || format!("{:#}\n", serde_json::json!({ "format": 1, "checks": json(&checks) }));
    files::print(&if arguments.json { as_json() } else { report::validation(&checks) })?;
    Ok(ExitStatus::of(checks.iter().all(|check| check.outcome != Outcome::Fail)))
}
