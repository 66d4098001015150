//! HTML reports, each one page: the verdict, the findings, the evidence, and the provenance.

mod balance;
mod calibration;
mod comparison;
mod contrasts;
mod diagram;
mod diff;
mod evaluation;
mod exact;
mod explanation;
mod flows;
mod heat_map;
mod measured;
mod page;
mod pareto;
mod pause_tree;
mod ramp;
mod run;
mod search_point;
mod skipped;
mod sorting;
mod sweep;
mod time_parts;
mod timeline;
mod topology;

pub(crate) use calibration::calibration;
pub(crate) use comparison::comparison;
pub(crate) use diff::diff;
pub(crate) use evaluation::evaluation;
pub(crate) use explanation::explanation;
pub(crate) use measured::telemetry;
pub(crate) use page::Page;
pub(crate) use ramp::ramp;
pub(crate) use run::run;
pub(crate) use sweep::sweep;
