//! Writes the CSV tables of a simulated run and of a measured one.

use serde::Serialize;

use super::folder::{OutputFolder, TableWriter};
use super::names;
use crate::engine::ReplayRecords;
use crate::experiment::heuristics::actions::ActionLog;
use crate::results::RunResult;
use crate::{Error, Simulation};

fn table<'a, R: Serialize + Default>(mut rows: impl Iterator<Item = R> + 'a) -> TableWriter<'a> {
    Box::new(move |file| {
        // The header comes from a blank row, so that a table without rows has one too.
        let mut blank = csv::Writer::from_writer(Vec::new());
        blank.serialize(R::default())?;
        blank.flush()?;
        let mut lines = blank.get_ref().split_inclusive(|&byte| byte == b'\n');
        file.write_all(lines.next().unwrap_or_default())?;
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        let count = rows.try_fold(0, |count, row| table.serialize(row).map(|()| count + 1))?;
        table.flush().map(|()| count)
    })
}

/// The tables that a run has, by their files' names.
pub(crate) fn of_simulated<'a>(
    simulation: &'a Simulation,
    result: &'a RunResult,
) -> Vec<(&'static str, TableWriter<'a>)> {
    let mut tables = vec![
        (names::FLOWS, table(simulation.flow_rows())),
        (names::STEPS, table(simulation.step_rows())),
        (names::ITERATIONS, table(simulation.iteration_rows())),
        (names::PORTS, table(simulation.port_rows())),
        (names::SERIES, table(simulation.series_rows())),
    ];
    let mut job_series = simulation.job_series_rows().peekable();
    if job_series.peek().is_some() {
        tables.push((names::JOB_SERIES, table(job_series)));
    }
    if let Some((series, steps)) = simulation.episode_rows() {
        tables.push((names::EPISODE_SERIES, table(series)));
        tables.push((names::EPISODE_STEPS, table(steps)));
    }
    tables.extend(result.fast.iter().map(|fast| (names::SKIPPED, table(fast.skipped_rows()))));
    tables.extend(simulation.rate_rows().map(|rows| (names::RATES, table(rows))));
    tables.push((names::PAUSES, table(simulation.pause_rows())));
    tables
}

pub(crate) fn add_simulated(
    folder: &mut OutputFolder,
    simulation: &Simulation,
    result: &RunResult,
    actions: Option<&ActionLog>,
) -> Result<(), Error> {
    let actions = actions.map(|log| (names::ACTIONS, table(log.rows())));
    let mut tables = of_simulated(simulation, result).into_iter().chain(actions);
    tables.try_for_each(|(name, write)| folder.add_table(name, write))
}

/// Adds the [`names::MEASURED_TABLES`] in `subfolder`.
pub(super) fn add_measured(
    folder: &mut OutputFolder,
    subfolder: &str,
    recording: &ReplayRecords,
) -> Result<(), Error> {
    let name = |table| format!("{subfolder}/{table}");
    folder.add_table(&name(names::FLOWS), table(recording.flow_rows()))?;
    folder.add_table(&name(names::STEPS), table(recording.step_rows()))?;
    folder.add_table(&name(names::ITERATIONS), table(recording.iteration_rows()))
}
