//! Analysis of scenarios and results: the audit, the diagnosis, `expect`, counters and statistics.

mod assumed;
mod audit;
#[cfg(feature = "cli")]
pub(crate) mod counters;
mod diagnosis;
#[cfg(feature = "cli")]
pub(crate) mod doubts;
mod expect;
#[cfg(feature = "cli")]
pub(crate) mod ports;
#[cfg(feature = "cli")]
pub(crate) mod statistics;
#[cfg(feature = "cli")]
pub(crate) mod switch_counters;
#[cfg(feature = "cli")]
pub(crate) mod wiring;
pub(crate) mod wording;

pub(crate) use assumed::assumptions;
pub(crate) use audit::audit;
pub(crate) use diagnosis::diagnose;
pub(crate) use expect::{Condition, Expectations};
pub(crate) use wording::{count, list_first_few};
