//! Saved telemetry as a measurement. Files are streamed, and nothing is contacted.
//!
//! `gnmi`, `prometheus` and `grafana` read samples, `names` and `mapping` say which counter of which
//! port a series is, and `collector` sums them, with `series` and `timeline`.

mod collector;
mod file;
mod gnmi;
mod grafana;
mod json;
mod labels;
mod lines;
mod mapping;
mod names;
mod options;
mod outcome;
mod prometheus;
mod series;
mod steps;
mod table;
mod time;
mod timeline;

use collector::Collector;
pub(crate) use mapping::Mapping;
pub(crate) use options::{Options, TelemetryFile};
pub(crate) use time::Clock;

use crate::Error;
use crate::interop::lab::ImportedMeasurement;
use crate::results::telemetry::MeasuredSeries;

pub(crate) fn import(
    files: &[TelemetryFile],
    options: &Options,
) -> Result<(ImportedMeasurement, MeasuredSeries), Error> {
    let mut collector = Collector::new(options)?;
    let mut steps = Vec::new();
    for file in files {
        file::read(file, &mut collector, &mut steps)?;
    }
    outcome::of(collector, steps::merged(steps))
}
