//! Writes the CSV tables of a simulated run and of a measured one.

use super::folder::OutputFolder;
use super::names;
use crate::engine::ReplayRecords;
use crate::{Error, Simulation};

/// The tables that [`add_measured`] writes.
pub(super) const MEASURED: [&str; 3] = [names::FLOWS, names::STEPS, names::ITERATIONS];

pub(crate) fn add_simulated(
    folder: &mut OutputFolder,
    simulation: &Simulation,
) -> Result<(), Error> {
    folder.add_csv(names::FLOWS, simulation.flow_rows())?;
    folder.add_csv(names::STEPS, simulation.step_rows())?;
    folder.add_csv(names::ITERATIONS, simulation.iteration_rows())?;
    folder.add_csv(names::PORTS, simulation.port_rows())?;
    folder.add_csv(names::SERIES, simulation.series_rows())?;
    folder.add_csv(names::PAUSES, simulation.pause_rows())
}

pub(super) fn add_measured(
    folder: &mut OutputFolder,
    recording: &ReplayRecords,
) -> Result<(), Error> {
    folder.add_csv(names::FLOWS, recording.flow_rows())?;
    folder.add_csv(names::STEPS, recording.step_rows())?;
    folder.add_csv(names::ITERATIONS, recording.iteration_rows())
}
