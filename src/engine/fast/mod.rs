//! A run with `fast`, which leaves out what repeats. `docs/fast.md` has the method.
//!
//! Time stays true, and devices never learn of a skip: they only get less work. All decisions are
//! made at control times that follow from simulated events alone, so they are the same on any
//! number of threads.

mod bursts;
mod call_units;
mod calls;
mod claims;
mod context;
mod counts;
mod demand;
mod estimate;
mod flow_window;
mod links;
mod long_flows;
mod meetings;
mod outcome;
mod sampler;
mod skipped;
mod skipped_units;
mod state;
mod units;

pub(super) use counts::Count;
pub(super) use state::Fast;
