//! Running scenarios and judging them.

mod simulation;

pub use simulation::{Progress, Simulation};
