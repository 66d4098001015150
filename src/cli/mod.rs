//! Arguments, files, progress and exit codes.

mod failure;
mod files;
mod import;
mod init;
mod input;
mod run;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use failure::Failure;

use crate::Scenario;

/// Packet-level simulation of lossless RoCEv2 fabrics
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Start with:  rocelab init && rocelab run scenario.json\n\n\
        Exit status: 0 for success, 1 if work is unfinished or an expectation fails, 2 for bad input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Simulate a scenario and summarise what happened
    Run(run::Arguments),
    /// Check the model against closed forms, ns-3 and published hardware figures
    Validate(validate::Arguments),
    /// Turn another simulator's files into a scenario
    Import(import::Arguments),
    /// Write a commented scenario to start from
    Init(init::Arguments),
    /// Print the JSON Schema of scenario files, for editors
    Schema,
}

/// Whether a command that could do its job found all well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passed,
    Failed,
}

/// The `rocelab` program.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Import(arguments) => import::import(&arguments),
        Command::Init(arguments) => init::init(&arguments),
        Command::Schema => {
            files::print(&format!("{:#}\n", Scenario::schema())).map(|()| Verdict::Passed)
        }
    };
    match outcome {
        Ok(Verdict::Passed) => ExitCode::SUCCESS,
        Ok(Verdict::Failed) => ExitCode::from(1),
        Err(failure) => {
            files::note(&Failure::render(&failure));
            ExitCode::from(2)
        }
    }
}
