//! The built-in heuristics, which users' own are compared with.

mod annealer;
mod catalog;
mod oracle;
mod random;
mod standing;
mod window;

pub(crate) use catalog::{
    BASELINES, BEST_FIXED, Baseline, CALIBRATE, ORACLE, STANDING_QUEUE, Tuner, UNCHANGED,
};
pub(super) use catalog::{REVISIONS, fixed_settings};
pub(super) use oracle::Oracle;
pub(super) use random::RandomSearch;
