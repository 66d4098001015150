//! What the Python package needs of the program, beyond the library. It serves that package alone.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use super::terminal;
use crate::experiment::axis::SettingUnit;
use crate::experiment::evaluate::suite;
use crate::experiment::goal::Goal;
use crate::experiment::heuristics::Settings;
use crate::experiment::heuristics::offline::Criteria;
use crate::experiment::heuristics::online::WHY_EXACT;
use crate::results::RunResult;
use crate::scenario::{Draft, Source};
use crate::store::{self, Claim, OutputFolder, OutputKind, names};
use crate::units::Time;
use crate::{Error, Scenario, Simulation, program, report};

/// Runs the program with this command line, and returns its exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    program::set_words(words);
    let code = super::main();
    (0..=2).find(|&status| ExitCode::from(status) == code).unwrap_or(2)
}

/// An error as the program prints it.
pub fn error_text(error: &Error) -> String {
    terminal::error_text(error, false)
}

/// The scenario in `text` or else at `path`, which may name one of the standard suite, with `set`.
pub fn load(path: &Path, text: Option<&str>, set: &[(String, String)]) -> Result<Scenario, Error> {
    let name = path.to_string_lossy();
    let mut draft = match (text, suite::draft(&name).filter(|_| !path.exists())) {
        (Some(text), _) => Draft::new(Source::new(&name, text)?, Path::new(""))?,
        (None, Some(draft)) => draft?,
        (None, None) => Draft::read(path)?,
    };
    set.iter().try_for_each(|(key, value)| draft.set(key, value))?;
    draft.finish()
}

/// The scenario as a file that runs from any folder, without its defaults.
pub fn portable_text(scenario: &Scenario) -> String {
    scenario.as_edited()
}

/// A simulation that skips nothing, even if the scenario has `fast`.
pub fn simulation_to_steer(scenario: &Scenario, threads: usize) -> Result<Simulation, Error> {
    Simulation::exact(scenario, threads, WHY_EXACT)
}

/// Advances to `time`. Returns false if it stopped early because it `is_interrupted`.
pub fn advance(
    simulation: &mut Simulation,
    time: Time,
    is_interrupted: &mut dyn FnMut() -> bool,
) -> bool {
    simulation.advance_unless(time, is_interrupted)
}

/// Each port's node, number and peer, whether it is a NIC, and its rate in Gb/s, as observed.
pub fn ports(simulation: &Simulation) -> impl Iterator<Item = (&str, u16, &str, bool, f64)> {
    simulation.port_rows().map(|row| (row.node, row.port, row.peer, row.tier == 0, row.rate_gbps))
}

/// Applies settings as those of a heuristic are applied.
pub fn change(simulation: &mut Simulation, settings: &Settings) -> Result<(), Error> {
    simulation.change(&settings.normalized()?).map_err(|error| error.as_heuristic_wrote_it())
}

/// The JSON of a finished run as the end of the protocol has it, judged as `evaluate` judges.
pub fn trial(simulation: &mut Simulation, scenario: &Scenario) -> Result<String, Error> {
    let goal = Goal::new(std::slice::from_ref(scenario), &[], None)?;
    let result = simulation.run_without_diagnosis(|| false).expect("nothing interrupts it");
    Ok(store::json_text(&Criteria::of(&goal, 0).trial(Settings::new(), result)))
}

/// A setting's value as a number: in bytes, microseconds or bits a second, or a share of 1.
pub fn number(value: &str) -> Option<f64> {
    let (number, unit) = SettingUnit::read(value)?;
    (!matches!(unit, SettingUnit::Other(_))).then_some(number)
}

/// What `run` prints.
pub fn summary(result: &RunResult) -> String {
    report::summary(result)
}

/// The CSV file of this name, if the run has one.
pub fn table(simulation: &Simulation, result: &RunResult, name: &str) -> Option<Vec<u8>> {
    let mut tables = store::tables::of_simulated(simulation, result).into_iter();
    let (_, mut write) = tables.find(|(file, _)| *file == name)?;
    let mut text = Vec::new();
    write(&mut text).ok().map(|_| text)
}

/// Writes what `run --out` writes. `name` stands for the scenario's file.
pub fn save(
    simulation: &Simulation,
    result: &RunResult,
    (name, scenario): (&Path, &Scenario),
    out: &Path,
    force: bool,
) -> Result<(), Error> {
    let mut folder = OutputFolder::open(out, Claim::new(OutputKind::Run, force))?;
    folder.add_text(names::RESOLVED_SCENARIO, &scenario.to_json())?;
    store::tables::add_simulated(&mut folder, simulation, result, None)?;
    let seeds = vec![scenario.document.seed.0];
    let command = "Result.save, in Python".into();
    let provenance =
        store::provenance::new(command, &[(name, scenario)], seeds, Some(&result.totals));
    store::commit_outcome(folder, &store::json_text(result), Some(provenance))
}
