//! `rocelab import`.

mod devices;
mod measurements;
mod simulators;
mod telemetry;
mod traces;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
pub(super) use devices::{DeviceInputs, intended_topology};
use serde_json::Value;

use super::status::ExitStatus;
use super::terminal;
use crate::interop::devices::ImportAccount;
use crate::interop::{Imported, lab};
use crate::results::measured::Measurement;
use crate::scenario::json;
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
    Trace(traces::Format),
    #[command(flatten)]
    Measurement(measurements::Format),
    /// Saved time series: gnmic's JSON and events, Prometheus's answers and scrapes, and Grafana's CSV
    Telemetry(telemetry::Arguments),
}

pub(super) fn import(arguments: &Arguments) -> Result<ExitStatus, Error> {
    match &arguments.format {
        Format::Device(format) => import_devices(arguments, format)?,
        Format::Simulator(format) => import_scenario(arguments, simulators::import(format)?, "")?,
        Format::Trace(format) => {
            let (imported, totals) = traces::import(format)?;
            import_scenario(arguments, imported, &totals)?
        }
        Format::Measurement(format) => import_measurements(arguments, format)?,
        Format::Telemetry(files) => import_telemetry(arguments, files)?,
    }
    Ok(ExitStatus::Passed)
}

fn import_scenario(arguments: &Arguments, imported: Imported, summary: &str) -> Result<(), Error> {
    let Imported { scenario, notes, files } = imported;
    check_runnable(&scenario, &files)?;
    let named = files.into_iter().map(ImportedFile::named).collect();
    let (text, message) = store(arguments, &arguments.out, Some(&scenario), None, named, &notes)?;
    print(arguments, &text, &format!("{summary}{message}"))
}

/// Nothing is written that `run` would refuse.
fn check_runnable(scenario: &Value, files: &[(&str, String)]) -> Result<(), Error> {
    Simulation::new(&Scenario::with_files("the imported scenario", scenario, files)?).map(drop)
}

/// Stores one test in `--out` itself, and several in a folder each.
fn import_measurements(arguments: &Arguments, format: &measurements::Format) -> Result<(), Error> {
    let lab::ImportedTests { mut tests, skipped } = measurements::import(format)?;
    if let [only] = &mut tests[..] {
        only.imported.notes.extend(skipped);
        let (text, message) = store_measurement(arguments, &arguments.out, &only.imported)?;
        return print(arguments, &text, &message);
    }
    let mut results = serde_json::Map::new();
    let mut messages = String::new();
    for (test, name) in tests.iter().zip(measurements::folder_names(&tests)) {
        let (_, message) =
            store_measurement(arguments, &arguments.out.join(&name), &test.imported)?;
        messages += &format!("{name}, from {}\n{message}\n\n", terminal::sanitised(&test.place));
        results.insert(name, json(&test.imported.measurement));
    }
    let names = Vec::from_iter(results.keys().map(String::as_str)).join(", ");
    let out = arguments.out.display();
    messages += &format!(
        "{}Imported {} tests, each to its folder in {out}: {names}",
        bullets(&skipped),
        tests.len()
    );
    print(arguments, &format!("{:#}\n", Value::from(results)), &messages)
}

fn import_telemetry(arguments: &Arguments, files: &telemetry::Arguments) -> Result<(), Error> {
    let (lab::ImportedMeasurement { measurement, notes }, series) = telemetry::import(files)?;
    let files = [ImportedFile::series(&series)].into_iter();
    #[cfg(feature = "reports")]
    let files = {
        let provenance = super::command_line::provenance(&[], Vec::new(), None);
        let report = crate::store::report::of_telemetry(&measurement, &series, &provenance);
        files.chain(report.map(ImportedFile::named))
    };
    let (text, message) =
        store(arguments, &arguments.out, None, Some(&measurement), files.collect(), &notes)?;
    print(arguments, &text, &message)
}

fn store_measurement(
    arguments: &Arguments,
    out: &Path,
    lab::ImportedMeasurement { measurement, notes }: &lab::ImportedMeasurement,
) -> Result<(String, String), Error> {
    let mut notes = notes.clone();
    let mut scenario = measurement.measured.scenario.as_ref();
    match scenario.map(|scenario| check_runnable(scenario, &[])) {
        // Real clusters outgrow the simulator's limits, and their measurements are still of use.
        Some(Err(error)) if measurement.measured.source == "nccl-tests" => {
            notes.push(format!(
                "wrote no scenario.json, since a scenario like this test is too large to run: {}",
                error.0.cause
            ));
            scenario = None;
        }
        checked => _ = checked.transpose()?,
    }
    store(arguments, out, scenario, Some(measurement), Vec::new(), &notes)
}

/// Stores an imported scenario, a measurement, or both, after `files`. Returns the JSON of the last,
/// and what to tell the user.
fn store(
    Arguments { force, json, .. }: &Arguments,
    out: &Path,
    scenario: Option<&Value>,
    measurement: Option<&Measurement>,
    mut files: Vec<ImportedFile>,
    notes: &[String],
) -> Result<(String, String), Error> {
    files.extend(scenario.map(|each| ImportedFile::scenario(names::SCENARIO, each)));
    files.extend(measurement.map(ImportedFile::measurement));
    imported::write(out, &files, *force)?;
    let scenario_path = out.join(names::SCENARIO).display().to_string();
    let result_path = out.join(names::RESULT).display().to_string();
    let next = match (scenario, measurement) {
        (_, None) => format!("Wrote {scenario_path}. Next: rocelab run {scenario_path}"),
        (None, Some(each)) if each.measured.scenario.is_some() => format!("Wrote {result_path}."),
        (None, Some(each)) if each.measured.telemetry.is_some() => {
            format!(
                "Wrote result.json, series.csv and report.html in {0}. Next: rocelab explain SCENARIO {0}",
                out.display()
            )
        }
        (None, _) => format!("Wrote {result_path}. Next: rocelab compare SCENARIO {result_path}"),
        _ => format!(
            "Wrote result.json, and a scenario.json that is like it, in {0}.\nNext: rocelab compare {scenario_path} {0}",
            out.display()
        ),
    };
    let summary = measurement
        .filter(|_| !json)
        .map_or(String::new(), |each| report::measurement(each) + "\n");
    let text = files.pop().map(|file| file.text).unwrap_or_default();
    Ok((text, format!("{summary}{}{next}", bullets(notes))))
}

fn bullets(notes: &[String]) -> String {
    String::from_iter(notes.iter().map(|note| format!("- {}\n", terminal::sanitised(note))))
}

fn print(arguments: &Arguments, json_text: &str, message: &str) -> Result<(), Error> {
    if arguments.json {
        terminal::note(message);
        return terminal::print(json_text);
    }
    terminal::print(&format!("{message}\n"))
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
