//! The built-in heuristics, which users' own are compared with.

mod annealer;
mod catalog;
mod random;
mod window;

pub(super) use annealer::Annealer;
pub(crate) use catalog::{BASELINES, BEST_FIXED, Baseline, CALIBRATE, UNCHANGED};
pub(super) use catalog::{REVISIONS, fixed_settings};
pub(super) use random::RandomSearch;
pub(super) use window::SlidingWindow;
