//! `rocelab describe`.

use clap::Args;

use super::input::Input;
use super::status::ExitStatus;
use super::terminal;
use crate::{Error, experiment, report, store};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// List the collectives of this rank of each job
    #[arg(long, value_name = "N", default_value_t = 0)]
    rank: usize,
    /// Print the description as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn describe(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let description = experiment::describe::describe(&arguments.input.load()?, arguments.rank)?;
    terminal::print(&match arguments.json {
        true => store::json_text(&description),
        false => report::description(&description),
    })?;
    Ok(ExitStatus::Passed)
}
