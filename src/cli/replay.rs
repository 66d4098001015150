//! `rocelab replay`, and the `rocelab agent` that it starts.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::input::Input;
use super::lab::ReplayArguments;
use super::status::ExitStatus;
use super::terminal;
use crate::experiment::axis::Axis;
use crate::experiment::replay::settings;
use crate::lab::{Lab, agent};
use crate::scenario::Source;
use crate::{Error, report, store};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The lab file, which maps the scenario's hosts to machines and devices
    #[arg(long, value_name = "FILE")]
    lab: PathBuf,
    /// Replay each of a list of settings, or the start and shortlist of a calibration.json
    #[arg(long, value_name = "FILE", conflicts_with = "vary")]
    settings: Option<PathBuf>,
    /// Replay a key at several values, as in `sweep`; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    #[command(flatten)]
    replay: ReplayArguments,
    /// Keep result.json and each repeat's tables in this folder, and resume from the repeats in it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
    /// Print the result as JSON in place of the summary
    #[arg(long)]
    json: bool,
}

pub(super) fn replay(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { input, replay, out, .. } = arguments;
    let mut scenario = input.load()?;
    let lab = Lab::read(&arguments.lab)?;
    let points = match &arguments.settings {
        Some(file) => settings::read(&Source::read(file)?)?,
        None => {
            settings::grid(&Axis::parse_all(&arguments.vary, std::slice::from_mut(&mut scenario))?)
        }
    };
    if replay.dry_run {
        return replay.print_commands(&scenario, &lab, &points);
    }
    let replayed = replay.run(
        &scenario,
        &lab,
        &points,
        out.as_deref(),
        arguments.force,
        |replay, on_repeat_end| {
            points.iter().try_for_each(|settings| replay.measure(settings, on_repeat_end).map(drop))
        },
    )?;
    let Some(measurement) = replayed.measurement else { return Ok(ExitStatus::Failed) };
    terminal::print(&if arguments.json {
        store::json_text(&measurement)
    } else {
        report::measurement(&measurement)
    })?;
    Ok(ExitStatus::of(measurement.result.passed()))
}

pub(super) fn agent() -> Result<ExitStatus, Error> {
    if std::io::stdin().is_terminal() {
        return Err(Error::new(
            "",
            "the agent takes its orders from `rocelab replay`",
            "run `rocelab replay SCENARIO --lab lab.json`, which starts it",
        ));
    }
    Ok(ExitStatus::of(agent::serve()))
}
