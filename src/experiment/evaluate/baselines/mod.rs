//! The built-in heuristics, which users' own are compared with.

mod annealer;
mod catalog;
mod random;
mod window;

pub(super) use annealer::Annealer;
pub(super) use catalog::fixed_settings;
pub(crate) use catalog::{BASELINES, BEST_FIXED, Baseline, CALIBRATE, UNCHANGED};
pub(super) use random::RandomSearch;
pub(super) use window::SlidingWindow;
