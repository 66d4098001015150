//! The `rocelab` program: parses arguments, calls the library, and prints. Each command has a file
//! of its name. Stored files belong to `store`.

mod batch;
mod calibrate;
mod check;
mod command_line;
mod compare;
mod describe;
mod dialect;
mod diff;
#[cfg(feature = "reports")]
pub mod embedded;
mod evaluate;
mod explain;
mod export;
mod fit;
mod heuristics;
mod identify;
mod import;
mod init;
mod init_model;
mod input;
mod interrupt;
mod lab;
mod merge;
mod online;
mod ramp;
mod replay;
#[cfg(feature = "reports")]
mod report;
mod run;
mod shard;
mod slurm;
mod status;
mod sweep;
mod terminal;
mod ticket;
mod trials;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use status::ExitStatus;

use crate::Scenario;

/// Packet-level simulation of RoCEv2 fabrics
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Start with:  rocelab init && rocelab run scenario.json\n\n\
        Exit status: 0 for success, 1 if work is unfinished or a check or expectation fails, 2 for bad input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Simulate a scenario and summarise what happened
    Run(run::Arguments),
    /// Audit a scenario's settings along every path, without simulating
    Check(check::Arguments),
    /// Show the fabric, each job's collectives and ideal time, and the cost of a run, without simulating
    Describe(describe::Arguments),
    /// Raise the load, and find where queues, marks, pauses and drops begin
    Ramp(ramp::Arguments),
    /// Run a grid or a sample of settings over paired seeds
    Sweep(sweep::Arguments),
    /// Join the shards of a sweep or an evaluation into the output of an unsharded run
    Merge(merge::Arguments),
    /// Search for settings that meet constraints, and test them on other seeds
    Calibrate(calibrate::Arguments),
    /// Compare two scenarios over paired seeds, and fail on a regression
    Diff(diff::Arguments),
    /// Run tuning heuristics over a suite of scenarios, and fail on a regression
    Evaluate(evaluate::Arguments),
    /// Turn an --out folder into an HTML report, SVG charts and, for a run, a trace and metrics
    #[cfg(feature = "reports")]
    Report(report::Arguments),
    /// Check the model against closed forms, other simulators and published hardware figures, and --fast against the exact engine
    Validate(validate::Arguments),
    /// Run a scenario's traffic on real RoCE NICs
    Replay(replay::Arguments),
    /// Send and receive one host's traffic in a replay; started by `replay`
    Agent,
    /// Compare a simulation with a measurement, and fail if its error exceeds a tolerance
    Compare(compare::Arguments),
    /// Find the cause of what a fabric's counters show, and write it as a scenario
    Explain(explain::Arguments),
    /// Write the short lab experiments that settle a scenario's assumed values
    Identify(identify::Arguments),
    /// Adjust assumed device values to measurements, and write a profile
    Fit(fit::Arguments),
    /// Read devices' configurations, wiring, measurements, telemetry, or another simulator's files
    Import(import::Arguments),
    /// Write a scenario's settings in a vendor's syntax, or only the change and its rollback
    Export(export::Arguments),
    /// Write a change for the whole fabric: each device's files, their order, the counters to watch and the rollback
    Ticket(ticket::Arguments),
    /// Write a commented scenario to start from, or one for a model's training job
    Init(init::Arguments),
    /// Print the JSON Schema of scenario files, for editors
    Schema,
    /// Run one shard of a calibration's batch; started by `calibrate --slurm`
    #[command(hide = true)]
    Trials(trials::Arguments),
}

/// The `rocelab` program.
pub fn main() -> ExitCode {
    interrupt::survive_file_size_limit();
    let outcome = match Cli::parse_from(command_line::words()).command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Describe(arguments) => describe::describe(&arguments),
        Command::Ramp(arguments) => ramp::ramp(&arguments),
        Command::Sweep(arguments) => sweep::sweep(&arguments),
        Command::Merge(arguments) => merge::merge(&arguments),
        Command::Trials(arguments) => trials::trials(&arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments),
        Command::Evaluate(arguments) => evaluate::evaluate(&arguments),
        #[cfg(feature = "reports")]
        Command::Report(arguments) => report::report(&arguments),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Replay(arguments) => replay::replay(&arguments),
        Command::Agent => replay::agent(),
        Command::Compare(arguments) => compare::compare(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Identify(arguments) => identify::identify(&arguments),
        Command::Fit(arguments) => fit::fit(&arguments),
        Command::Import(arguments) => import::import(&arguments),
        Command::Export(arguments) => export::export(&arguments),
        Command::Ticket(arguments) => ticket::ticket(&arguments),
        Command::Init(arguments) => init::init(&arguments),
        Command::Schema => {
            terminal::print(&format!("{:#}\n", Scenario::schema())).map(|()| ExitStatus::Passed)
        }
    };
    match outcome {
        Ok(ExitStatus::Passed) => ExitCode::SUCCESS,
        Ok(ExitStatus::Failed) => ExitCode::from(1),
        Err(error) => {
            terminal::show_error(&error);
            ExitCode::from(2)
        }
    }
}
