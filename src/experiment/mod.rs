//! Running scenarios and judging them.

mod capture;
mod simulation;
pub(crate) mod validation;

pub use simulation::{Progress, Simulation};
