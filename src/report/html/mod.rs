//! Reports as one page each: the verdict, the findings, the evidence, and how it was made.

mod balance;
mod contrasts;
mod evaluation;
mod flows;
mod page;
mod pause_tree;
mod ramp;
mod run;
mod settings;
mod timeline;
mod topology;

pub(crate) use contrasts::{comparison, diff};
pub(crate) use evaluation::evaluation;
pub(crate) use page::Page;
pub(crate) use ramp::ramp;
pub(crate) use run::run;
pub(crate) use settings::{calibration, sweep};
