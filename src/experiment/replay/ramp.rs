//! A ramp on hardware: where the counters first show marking, PFC and loss.

use std::collections::BTreeMap;

use super::{OnRepeatEnd, Replay};
use crate::analysis::counters::signs;
use crate::experiment::ramp::{MeasuredOnset, MeasuredOnsets, Ramp, between};
use crate::lab::coordinator::Stop;
use crate::results::measured::{Point, Settings};

const ONSETS: [&str; 3] = ["marking", "pfc", "loss"];
/// Lab time is dear, so an onset is narrowed only so often.
const HALVINGS: usize = 3;

/// What was seen, by the bits of each intensity, which sort as it does.
type Seen = BTreeMap<u64, [Option<bool>; 3]>;

pub(crate) fn ladder(ramp: &Ramp) -> Vec<Settings> {
    ramp.curve.iter().map(|level| at(ramp, level.intensity)).collect()
}

fn at(ramp: &Ramp, intensity: f64) -> Settings {
    [(ramp.key.clone(), ramp.unit.write(intensity))].into()
}

/// Replays the steps of a simulated ramp.
pub(crate) fn climb(
    replay: &mut Replay,
    ramp: &Ramp,
    keep: &mut OnRepeatEnd,
) -> Result<MeasuredOnsets, Stop> {
    let mut seen = Seen::new();
    let mut wanted = Vec::from_iter(ramp.curve.iter().map(|level| level.intensity));
    for _ in 0..=HALVINGS {
        for intensity in wanted {
            seen.insert(intensity.to_bits(), majority(replay.measure(&at(ramp, intensity), keep)?));
        }
        let brackets = (0..ONSETS.len()).map(|sign| onset(&seen, sign));
        wanted =
            brackets.filter_map(|onset| between(&ramp.unit, onset.not_at?, onset.at?)).collect();
    }
    Ok(ONSETS
        .into_iter()
        .enumerate()
        .map(|(sign, name)| (name.into(), onset(&seen, sign)))
        .collect())
}

fn majority(point: &Point) -> [Option<bool>; 3] {
    let of_repeats = Vec::from_iter(point.repeats.iter().map(|repeat| signs(&repeat.counters)));
    [0, 1, 2].map(|sign| {
        let known = Vec::from_iter(of_repeats.iter().filter_map(|signs| signs[sign]));
        (!known.is_empty()).then(|| 2 * known.iter().filter(|&&shown| shown).count() >= known.len())
    })
}

fn onset(seen: &Seen, sign: usize) -> MeasuredOnset {
    let known =
        || seen.iter().filter_map(|(&bits, signs)| Some((f64::from_bits(bits), signs[sign]?)));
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
