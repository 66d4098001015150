//! The public [`Simulation`], and the experiments that are made of many runs.

mod abort;
#[cfg(feature = "cli")]
pub(crate) mod axis;
#[cfg(feature = "cli")]
pub(crate) mod calibrate;
#[cfg(feature = "cli")]
mod capture;
mod change;
#[cfg(feature = "cli")]
pub(crate) mod compare;
#[cfg(feature = "cli")]
pub(crate) mod contrast;
#[cfg(feature = "cli")]
pub(crate) mod describe;
#[cfg(feature = "cli")]
pub(crate) mod diff;
#[cfg(feature = "cli")]
pub(crate) mod doubt_ranges;
#[cfg(feature = "cli")]
pub(crate) mod evaluate;
#[cfg(feature = "cli")]
pub(crate) mod explain;
#[cfg(feature = "cli")]
pub(crate) mod fit;
#[cfg(feature = "cli")]
pub(crate) mod forecast;
pub(crate) mod goal;
#[cfg(feature = "cli")]
mod grid;
pub mod heuristics;
#[cfg(feature = "cli")]
mod holdable;
#[cfg(feature = "cli")]
pub(crate) mod identify;
pub(crate) mod objective;
#[cfg(feature = "cli")]
mod port_runs;
#[cfg(feature = "cli")]
pub(crate) mod ramp;
#[cfg(feature = "cli")]
pub(crate) mod replay;
mod simulation;
#[cfg(feature = "cli")]
pub(crate) mod starter;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
#[cfg(feature = "cli")]
pub(crate) mod ticket;
#[cfg(feature = "cli")]
pub(crate) mod trial;
mod tuning;
#[cfg(feature = "cli")]
pub(crate) mod validation;
#[cfg(feature = "cli")]
pub(crate) mod worlds;

pub(crate) use abort::Abort;
pub(crate) use simulation::check;
pub use simulation::{Progress, Simulation};

/// The version of what `check`, `ramp`, `sweep`, `calibrate`, `diff`, `evaluate`, `compare`,
/// `identify`, `fit` and `explain` write.
pub(crate) const FORMAT: u32 = 1;
