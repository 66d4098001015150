//! `sweep`: a scenario at every point of a grid, or at a sample of them, over paired seeds.

mod plan;
mod summary;

pub(crate) use plan::{RunRecord, SweepPlan};
pub(crate) use summary::{Sweep, SweepPoint};
