//! `rocelab validate`.

use clap::Args;

use super::status::ExitStatus;
use super::{batch, input, terminal};
use crate::experiment::FORMAT;
use crate::experiment::validation::{self, CheckOutcome};
use crate::{Error, report, store};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Only the cases whose names contain this, such as closed, ns3/05, hardware or fast
    filter: Option<String>,
    /// Leave out the slow cases
    #[arg(long)]
    quick: bool,
    /// Change a key in every case, to see which cases are sensitive to it; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Threads to run cases on [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print the checks as JSON in place of the table
    #[arg(long)]
    json: bool,
}

pub(super) fn validate(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let changes = input::parse_set_flags(&arguments.set)?;
    let checks = batch::thread_pool(arguments.threads)?.install(|| {
        validation::run(arguments.filter.as_deref().unwrap_or(""), arguments.quick, &changes)
    })?;
    let as_json = || store::json_text(&serde_json::json!({ "format": FORMAT, "checks": checks }));
    terminal::print(&if arguments.json { as_json() } else { report::validation(&checks) })?;
    Ok(ExitStatus::of(checks.iter().all(|check| check.outcome != CheckOutcome::Fail)))
}
