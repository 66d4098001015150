//! `rocelab replay`, and the `rocelab agent` that it starts.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::input::Input;
use super::lab::Conduct;
use super::{ExitStatus, Failure, files};
use crate::experiment::axis::Axis;
use crate::experiment::replay::settings;
use crate::lab::{Lab, agent};
use crate::report;
use crate::scenario::{Source, json};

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
    conduct: Conduct,
    /// Keep result.json and each repeat's tables in this folder, and go on from what it has
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as JSON in place of the summary
    #[arg(long)]
    json: bool,
}

pub(super) fn replay(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let Arguments { input, conduct, out, .. } = arguments;
    let scenario = input.load()?;
    let lab = Lab::read(&arguments.lab)?;
    let list = match &arguments.settings {
        Some(file) => settings::read(&Source::read(file)?)?,
        None => settings::grid(&Axis::parse_all(&arguments.vary)?),
    };
    if conduct.dry_run {
        return conduct.rehearse(&scenario, &lab, &list);
    }
    let (measurement, _) =
        conduct.work(&scenario, &lab, &list, out.as_deref(), |replay, keep| {
            list.iter().try_for_each(|settings| replay.measure(settings, keep).map(drop))
        })?;
    let Some(measurement) = measurement else { return Ok(ExitStatus::Failed) };
    files::print(&if arguments.json {
        format!("{:#}\n", json(&measurement))
    } else {
        report::measurement(&measurement)
    })?;
    Ok(ExitStatus::of(measurement.result.passed()))
}

pub(super) fn agent() -> Result<ExitStatus, Failure> {
    if std::io::stdin().is_terminal() {
        return Err(Failure::new(
            "the agent takes its orders from `rocelab replay`",
            "run `rocelab replay SCENARIO --lab lab.json`, which starts it",
        ));
    }
    Ok(ExitStatus::of(agent::serve()))
}
