//! Results laid out for people, for spreadsheets and for CI.
//!
//! `html` builds on the text summaries and on `chart`. Nothing else here uses those two folders.

mod assurance;
mod calibration;
#[cfg(feature = "reports")]
mod chart;
mod comparison;
mod description;
mod diff;
mod doubt_ranges;
mod doubts;
mod evaluation;
mod explanation;
mod fast;
mod findings;
mod fit;
mod forecast;
#[cfg(feature = "reports")]
pub(crate) mod html;
mod identification;
mod import_account;
mod jobs;
mod junit;
mod layout;
mod measurement;
mod numbers;
mod outcomes;
mod ports;
mod ramp;
mod stress;
mod summary;
mod sweep;
mod ticket;
mod trace_totals;
mod validation;
mod workloads;

pub(crate) use calibration::calibration;
pub(crate) use comparison::comparison;
pub(crate) use description::{description, starter};
pub(crate) use diff::{diff, diff_junit};
pub(crate) use doubt_ranges::doubt_ranges;
pub(crate) use evaluation::{evaluation, evaluation_junit};
pub(crate) use explanation::explanation;
pub(crate) use findings::{check, finding_headline};
pub(crate) use fit::fit;
pub(crate) use forecast::forecast;
pub(crate) use identification::identification;
pub(crate) use import_account::import_account;
pub(crate) use measurement::measurement;
pub(crate) use ramp::{ramp, ramp_csv};
pub(crate) use summary::{assumed, summary};
pub(crate) use sweep::{sweep, sweep_csv};
pub(crate) use ticket::{ticket, ticket_page};
pub(crate) use trace_totals::trace_totals;
pub(crate) use validation::validation;
