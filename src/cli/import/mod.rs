//! `rocelab import`.

mod devices;
mod measurements;
mod simulators;

use std::path::PathBuf;

use clap::{Args, Subcommand};
pub(super) use devices::intended_topology;
use serde_json::Value;

use super::status::ExitStatus;
use super::terminal;
use crate::interop::devices::ImportAccount;
use crate::interop::{Imported, lab};
use crate::results::measured::Measurement;
use crate::store::imported::{self, ImportedFile};
use crate::store::names;
use crate::{Error, Scenario, Simulation, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    format: Format,
    /// The folder to write in
    #[arg(long, value_name = "DIR", global = true, default_value = ".")]
    out: PathBuf,
    /// Replace existing files whose contents differ
    #[arg(long, global = true)]
    force: bool,
    /// Print JSON in place of the summary
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Format {
    #[command(flatten)]
    Device(devices::Format),
    #[command(flatten)]
    Simulator(simulators::Format),
    #[command(flatten)]
    Measurement(measurements::Format),
}

pub(super) fn import(arguments: &Arguments) -> Result<ExitStatus, Error> {
    match &arguments.format {
        Format::Device(format) => import_devices(arguments, format)?,
        Format::Simulator(format) => {
            let Imported { scenario, notes } = simulators::import(format)?;
            finish(arguments, Some(&scenario), None, &notes)?;
        }
        Format::Measurement(format) => {
            let lab::ImportedMeasurement { measurement, notes } = measurements::import(format)?;
            finish(arguments, measurement.measured.scenario.as_ref(), Some(&measurement), &notes)?;
        }
    }
    Ok(ExitStatus::Passed)
}

/// Stores and prints an imported scenario, a measurement, or both.
fn finish(
    Arguments { out, force, json, .. }: &Arguments,
    scenario: Option<&Value>,
    measurement: Option<&Measurement>,
    notes: &[String],
) -> Result<(), Error> {
    let mut files = Vec::new();
    if let Some(scenario) = scenario {
        // Nothing is written that `run` would refuse.
        Simulation::new(&Scenario::from_value("the imported scenario", scenario)?)?;
        files.push(ImportedFile::scenario(names::SCENARIO, scenario));
    }
    files.extend(measurement.map(ImportedFile::measurement));
    imported::write(out, &files, *force)?;
    let notes =
        String::from_iter(notes.iter().map(|note| format!("- {}\n", terminal::sanitised(note))));
    let scenario_path = out.join(names::SCENARIO).display().to_string();
    let result_path = out.join(names::RESULT).display().to_string();
    let next = match (scenario, measurement) {
        (_, None) => format!("Wrote {scenario_path}. Next: rocelab run {scenario_path}"),
        (None, _) => format!("Wrote {result_path}. Next: rocelab compare SCENARIO {result_path}"),
        _ => format!(
            "Wrote result.json, and a scenario.json that is like it, in {0}.\nNext: rocelab compare {scenario_path} {0}",
            out.display()
        ),
    };
    if *json {
        terminal::note(&format!("{notes}{next}"));
        return terminal::print(&files[files.len() - 1].text);
    }
    let summary = measurement.map_or(String::new(), |each| report::measurement(each) + "\n");
    terminal::print(&format!("{summary}{notes}{next}\n"))
}

fn import_devices(
    Arguments { out, force, json, .. }: &Arguments,
    format: &devices::Format,
) -> Result<(), Error> {
    let mut account = ImportAccount::default();
    let (name, value) = devices::import(format, &mut account)?;
    let files = [ImportedFile::scenario(name, &value), ImportedFile::account(&account)];
    imported::write(out, &files, *force)?;
    let path = out.join(name).display().to_string();
    let key = if name == names::TOPOLOGY { "topology" } else { "include" };
    let next = format!(
        "Wrote {path}, and this list in import.json.\nNext: put \"{key}\": {} in a scenario, and run `rocelab check` on it",
        Value::from(path.clone())
    );
    if *json {
        terminal::note(&next);
        return terminal::print(&files[1].text);
    }
    terminal::print(&format!("{}{next}\n", report::import_account(&account)))
}
