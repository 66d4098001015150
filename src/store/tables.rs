//! Writes the CSV tables of a simulated run and of a measured one.

use super::folder::OutputFolder;
use super::names;
use crate::engine::ReplayRecords;
use crate::results::RunResult;
use crate::{Error, Simulation};

pub(crate) fn add_simulated(
    folder: &mut OutputFolder,
    simulation: &Simulation,
    result: &RunResult,
) -> Result<(), Error> {
    folder.add_csv(names::FLOWS, simulation.flow_rows())?;
    folder.add_csv(names::STEPS, simulation.step_rows())?;
    folder.add_csv(names::ITERATIONS, simulation.iteration_rows())?;
    folder.add_csv(names::PORTS, simulation.port_rows())?;
    folder.add_csv(names::SERIES, simulation.series_rows())?;
    let mut job_series = simulation.job_series_rows().peekable();
    if job_series.peek().is_some() {
        folder.add_csv(names::JOB_SERIES, job_series)?;
    }
    if let Some((series, steps)) = simulation.episode_rows() {
        folder.add_csv(names::EPISODE_SERIES, series)?;
        folder.add_csv(names::EPISODE_STEPS, steps)?;
    }
    if let Some(fast) = &result.fast {
        folder.add_csv(names::SKIPPED, fast.skipped_rows())?;
    }
    folder.add_csv(names::PAUSES, simulation.pause_rows())
}

/// Adds the [`names::MEASURED_TABLES`] in `subfolder`.
pub(super) fn add_measured(
    folder: &mut OutputFolder,
    subfolder: &str,
    recording: &ReplayRecords,
) -> Result<(), Error> {
    let name = |table| format!("{subfolder}/{table}");
    folder.add_csv(&name(names::FLOWS), recording.flow_rows())?;
    folder.add_csv(&name(names::STEPS), recording.step_rows())?;
    folder.add_csv(&name(names::ITERATIONS), recording.iteration_rows())
}
