//! The public [`Simulation`], and the experiments that are made of many runs.

pub(crate) mod axis;
pub(crate) mod calibrate;
mod capture;
mod change;
pub(crate) mod compare;
pub(crate) mod contrast;
pub(crate) mod diff;
pub(crate) mod evaluate;
pub(crate) mod fit;
pub(crate) mod forecast;
mod grid;
pub mod heuristics;
pub(crate) mod ramp;
pub(crate) mod replay;
mod simulation;
pub(crate) mod sweep;
pub(crate) mod trial;
pub(crate) mod validation;

pub(crate) use simulation::check;
pub use simulation::{Progress, Simulation};

/// The version of what `check`, `ramp`, `sweep`, `calibrate`, `diff`, `evaluate`, `compare` and
/// `fit` write.
pub(crate) const FORMAT: u32 = 1;
