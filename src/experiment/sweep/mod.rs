//! `sweep`: a scenario at every point of a grid, or at a sample of them, over paired seeds.

mod plan;
mod summary;

pub(crate) use plan::{Plan, Record};
pub(crate) use summary::{Point, Sweep};
