//! `validation/fast/exact.json`: the runs that are compared, and the exact engine's figures for each.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::measure::Outcome;

const FORMAT: u32 = 1;

/// The runs of each job, by the name of its scenario.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    format: u32,
    /// A run for each seed.
    pub jobs: IndexMap<String, Vec<StoredRun>>,
    /// A run for each ECN setting.
    pub rankings: IndexMap<String, Vec<StoredRun>>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRun {
    pub name: String,
    /// Changes to the scenario, as `--set` takes them.
    pub set: IndexMap<String, String>,
    pub totals: Figures,
}

/// A part of a result's `totals`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub duration_us: f64,
    pub flows: u64,
    pub flows_completed: u64,
    pub payload_bytes: u64,
    pub ecn_marks: u64,
    pub pause_frames: u64,
    pub paused_share: f64,
    pub peak_queue_bytes: u64,
}

/// The file `validation/fast/NAME.json`.
pub fn path(name: &str) -> PathBuf {
    format!("{}/validation/fast/{name}.json", env!("CARGO_MANIFEST_DIR")).into()
}

impl Stored {
    pub fn read() -> Outcome<Self> {
        let stored: Self = serde_json::from_str(&std::fs::read_to_string(path("exact"))?)?;
        if stored.format != FORMAT {
            return Err(format!("exact.json has format {}, not {FORMAT}", stored.format).into());
        }
        Ok(stored)
    }

    pub fn write(&self) -> Outcome<()> {
        Ok(std::fs::write(path("exact"), serde_json::to_string_pretty(self)? + "\n")?)
    }
}

impl StoredRun {
    pub fn changes(&self) -> Vec<String> {
        self.set.iter().map(|(key, value)| format!("{key}={value}")).collect()
    }
}
