//! `rocelab ramp --lab`: the intensities at which the counters first show marking, PFC and loss.

use std::collections::BTreeMap;

use super::{OnRepeatEnd, Replay};
use crate::analysis::counters::congestion_signals;
use crate::experiment::ramp::{MeasuredOnset, MeasuredOnsets, Ramp, next_bisection};
use crate::lab::coordinator::ReplayError;
use crate::results::measured::{ChangedKeys, MeasuredPoint};

const ONSETS: [&str; 3] = ["marking", "pfc", "loss"];
/// How often the interval around an onset is halved. Lab time is scarce.
const BISECTIONS: usize = 3;

/// Whether the counters showed each of [`ONSETS`], or `None` where no counter can tell. The key is
/// the bits of the intensity, which sort as a positive float does.
type Observed = BTreeMap<u64, [Option<bool>; 3]>;

/// The settings of each step of a simulated ramp.
pub(crate) fn step_settings(ramp: &Ramp) -> Vec<ChangedKeys> {
    ramp.curve.iter().map(|level| settings_at(ramp, level.intensity)).collect()
}

fn settings_at(ramp: &Ramp, intensity: f64) -> ChangedKeys {
    [(ramp.key.clone(), ramp.unit.write(intensity))].into()
}

/// Replays the steps of a simulated ramp, and then bisects around each onset.
pub(crate) fn measure_onsets(
    replay: &mut Replay,
    ramp: &Ramp,
    on_repeat_end: &mut OnRepeatEnd,
) -> Result<MeasuredOnsets, ReplayError> {
    let mut observed = Observed::new();
    let mut intensities = Vec::from_iter(ramp.curve.iter().map(|level| level.intensity));
    for _ in 0..=BISECTIONS {
        for intensity in intensities {
            observed.insert(
                intensity.to_bits(),
                majority(replay.measure(&settings_at(ramp, intensity), on_repeat_end)?),
            );
        }
        let brackets = (0..ONSETS.len()).map(|index| onset(&observed, index));
        intensities = brackets
            .filter_map(|onset| next_bisection(&ramp.unit, onset.not_at?, onset.at?))
            .collect();
    }
    Ok(ONSETS
        .into_iter()
        .enumerate()
        .map(|(index, name)| (name.into(), onset(&observed, index)))
        .collect())
}

/// For each of [`ONSETS`], whether at least half of the repeats showed it.
fn majority(point: &MeasuredPoint) -> [Option<bool>; 3] {
    let of_repeats =
        Vec::from_iter(point.repeats.iter().map(|repeat| congestion_signals(&repeat.counters)));
    [0, 1, 2].map(|index| {
        let known = Vec::from_iter(of_repeats.iter().filter_map(|signs| signs[index]));
        (!known.is_empty()).then(|| 2 * known.iter().filter(|&&shown| shown).count() >= known.len())
    })
}

/// The first intensity that showed `ONSETS[index]`, and the last one before it that did not.
fn onset(observed: &Observed, index: usize) -> MeasuredOnset {
    let known =
        || observed.iter().filter_map(|(&bits, signs)| Some((f64::from_bits(bits), signs[index]?)));
    let at = known().find(|(_, shown)| *shown).map(|(intensity, _)| intensity);
    let not_at = known().take_while(|(_, shown)| !shown).last().map(|(intensity, _)| intensity);
    let status = match (not_at, at) {
        (None, None) => "unknown",
        (None, Some(_)) => "from_the_start",
        (Some(_), None) => "not_reached",
        (Some(_), Some(_)) => "reached",
    };
    MeasuredOnset { status: status.into(), at, not_at }
}
