//! Results laid out for people, for spreadsheets and for CI.
//!
//! `html` builds on the text summaries and on `chart`. Nothing else here uses those two folders.

mod calibration;
mod chart;
mod comparison;
mod diff;
mod evaluation;
mod findings;
mod fit;
mod forecast;
pub(crate) mod html;
mod import_account;
mod junit;
mod layout;
mod measurement;
mod numbers;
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
pub(crate) use findings::{check, headline};
pub(crate) use fit::fit;
pub(crate) use forecast::forecast;
pub(crate) use import_account::ledger;
pub(crate) use measurement::measurement;
pub(crate) use ramp::{ramp, ramp_table};
pub(crate) use summary::{assumed, summary};
pub(crate) use sweep::{sweep, sweep_table};
pub(crate) use validation::validation;
