//! `provenance.json`: how the other files of a folder were made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Assumption;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub format: u32,
    /// Of rocelab.
    pub version: String,
    /// As it could be typed, less the flags that cannot change the outcome.
    pub command: String,
    /// The JSON file that has the outcome, and the number of rows of each table.
    pub outcome: String,
    pub rows: BTreeMap<String, usize>,
    pub seeds: Vec<u64>,
    pub assumed: Vec<Assumption>,
    pub scenarios: Vec<Resolved>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Resolved {
    pub name: String,
    /// With very long lists cut short.
    pub settings: Value,
}
