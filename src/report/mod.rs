//! Results laid out for people, for spreadsheets and for CI.

mod calibration;
mod chart;
mod comparison;
mod diff;
mod evaluation;
mod findings;
mod fit;
mod forecast;
pub(crate) mod html;
mod junit;
mod layout;
mod ledger;
mod measurement;
mod ramp;
mod summary;
mod sweep;
mod validation;
mod workloads;

pub(crate) use calibration::calibration;
pub(crate) use chart::Chart;
pub(crate) use comparison::comparison;
pub(crate) use diff::{diff, junit};
pub(crate) use evaluation::{evaluation, evaluation_junit};
pub(crate) use findings::{check, finding, headline};
pub(crate) use fit::fit;
pub(crate) use forecast::forecast;
pub(crate) use ledger::ledger;
pub(crate) use measurement::measurement;
pub(crate) use ramp::{ramp, ramp_table};
pub(crate) use summary::{assumed, summary};
pub(crate) use sweep::{sweep, sweep_table};
pub(crate) use validation::validation;
