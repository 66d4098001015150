//! What a ramp reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::statistics::Estimate;
use crate::experiment::axis::SettingUnit;
use crate::results::FastRuns;

/// `ramp.json`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ramp {
    pub format: u32,
    /// The setting that was raised.
    pub key: String,
    /// The workload whose goodput and tail the curve has.
    pub workload: String,
    pub seeds: Vec<u64>,
    pub runs: usize,
    pub onsets: IndexMap<String, Onset>,
    pub margins: Vec<Margin>,
    /// The time from the first mark to the first pause, at each seed's onset of PFC. It is negative
    /// if the pause came first, and absent without marks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark_to_pause_us: Option<Estimate>,
    pub curve: Vec<Level>,
    pub unit: SettingUnit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_onsets: Option<MeasuredOnsets>,
    /// The runs that had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// The least intensity at which something happens, in bytes, microseconds or as a plain number.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Onset {
    /// `null` for a seed on which the onset is not reached.
    pub by_seed: Vec<Option<f64>>,
    /// `reached`, `not_reached`, `on_some_seeds`, or `from_the_start` if the onset lies at or under
    /// the range.
    pub status: String,
    /// The spread over the seeds that reached the onset.
    #[serde(flatten)]
    pub spread: Option<Spread>,
}

pub(crate) type MeasuredOnsets = IndexMap<String, MeasuredOnset>;

/// An onset as the counters of real hardware show it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MeasuredOnset {
    /// `reached`, `not_reached`, `from_the_start`, or `unknown` if no counter could tell.
    pub status: String,
    /// The least intensity at which most repeats showed the onset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<f64>,
    /// The greatest intensity under `at` at which they did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_at: Option<f64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The distance from one onset to the next, on the seeds that reached both within the range.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Margin {
    pub from: String,
    pub to: String,
    pub ratio: Spread,
    pub difference: Spread,
}

/// One step of the ladder, over all seeds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Level {
    pub value: String,
    pub intensity: f64,
    pub unfinished: usize,
    pub metrics: IndexMap<String, Estimate>,
}

impl Spread {
    pub(super) fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Some(Self {
            mean: Estimate::of(values.clone())?.mean,
            min: values.clone().reduce(f64::min)?,
            max: values.reduce(f64::max)?,
        })
    }
}
