//! The share of its traffic that a run with `fast` is expected to simulate.

use crate::scenario::Fast;
use crate::units::Time;

/// A step's calls that are simulated whatever the error, and those that the default error adds.
const WARM_UP_CALLS: f64 = 2.0;
const SAMPLED_CALLS: f64 = 12.0;
/// A call or a flow that takes longer at the line rate is simulated only in part.
const LONG: Time = Time::from_us(10_000);
const SHARE_OF_LONG: f64 = 0.1;

/// The share of a step's `calls` that are simulated at this `error`.
pub(super) fn share_of_calls(calls: u64, error: f64) -> f64 {
    let sampled = WARM_UP_CALLS + SAMPLED_CALLS * Fast::DEFAULT_ERROR / error;
    (sampled / calls as f64).min(1.0)
}

/// The share that is simulated of one call or flow, which takes `time` at the line rate.
pub(super) fn share_of_length(time: Time) -> f64 {
    if time > LONG { SHARE_OF_LONG } else { 1.0 }
}
