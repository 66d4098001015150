//! `provenance.json`: how the other files of a folder were made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Assumption;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub format: u32,
    /// The version of rocelab.
    pub version: String,
    /// The command line as it could be typed, less the flags that cannot change the outcome.
    pub command: String,
    /// The name of the JSON file that has the outcome.
    pub outcome: String,
    /// The number of rows of each table.
    pub rows: BTreeMap<String, usize>,
    pub seeds: Vec<u64>,
    pub assumed: Vec<Assumption>,
    pub scenarios: Vec<ResolvedScenario>,
}

/// A scenario that a command ran, with every default filled in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ResolvedScenario {
    pub name: String,
    /// The resolved settings, with very long lists cut short.
    pub settings: Value,
}
