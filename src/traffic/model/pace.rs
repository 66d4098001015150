//! How fast a job's GPUs compute: a share of their peak, or what gives a measured iteration's time.

use super::plan::Plan;
use crate::scenario::Error;
use crate::units::Time;

/// Assumed: with the bubbles and exposed communication of common plans, it gives about the 41% to
/// 48% MFU that Megatron reports.
const EFFICIENCY: f64 = 0.6;
/// How near the ideal time is brought to a measured one, and in how many trials at most.
const TOLERANCE: f64 = 1e-6;
const TRIALS: usize = 16;

/// The FLOPs that a GPU computes in a second. `ideal` gives an iteration's ideal time at such a rate.
pub(super) fn flops(
    plan: &Plan,
    ideal: &mut dyn FnMut(f64) -> Result<Time, Error>,
) -> Result<f64, Error> {
    let spec = plan.spec;
    let peak = spec.gpu.flops();
    let keys = [
        ("efficiency", spec.efficiency.map(|share| share.0)),
        ("mfu", spec.mfu.map(|share| share.0)),
        ("iteration_time", spec.iteration_time.map(|time| seconds(time.0))),
    ];
    let mut given = keys.into_iter().filter_map(|(key, value)| Some((key, value?)));
    let Some((key, value)) = given.next() else { return Ok(peak * EFFICIENCY) };
    if let Some((other, _)) = given.next() {
        return Err(Error::new(other, format!("`{key}` sets the compute time too"), "keep one"));
    }
    if value == 0.0 {
        return Err(Error::new(key, "is zero", "give more, or remove it"));
    }
    if spec.efficiency.is_some() {
        return Ok(peak * value);
    }
    let tokens =
        (plan.data * plan.microbatches) as f64 * (spec.microbatch_size.0 * plan.sequence) as f64;
    let at_peak = tokens * plan.model.flops_per_token(plan.sequence) / plan.ranks() as f64 / peak;
    let target = if spec.mfu.is_some() { at_peak / value } else { value };
    let least = ideal(peak)?;
    if seconds(least) > target {
        let cause = format!(
            "gives an iteration of {target:.4}s, but even at the GPU's peak this plan takes {:.4}s on this fabric",
            seconds(least)
        );
        return Err(Error::new(
            key,
            cause,
            "check `gpu` and the plan, or give `efficiency` in its place",
        ));
    }
    // The ideal time is convex in the slowdown from the peak, so secants close in from above.
    let mut trial = |slowdown: f64| Ok::<_, Error>((slowdown, seconds(ideal(peak / slowdown)?)));
    let mut earlier = trial(2.0 * target / at_peak)?;
    let mut latest = trial(target / at_peak)?;
    for _ in 0..TRIALS {
        if latest.1 - target <= TOLERANCE * target || latest.1 >= earlier.1 {
            break;
        }
        let slope = (earlier.1 - latest.1) / (earlier.0 - latest.0);
        let next = trial((latest.0 - (latest.1 - target) / slope).max(1.0))?;
        earlier = std::mem::replace(&mut latest, next);
    }
    Ok(peak / latest.0)
}

fn seconds(time: Time) -> f64 {
    time.as_us() / 1e6
}
