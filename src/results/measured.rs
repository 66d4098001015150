//! What `result.json` has besides when it comes from hardware.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Finding, RunResult};

/// Values of [`DeviceRecord::congestion_control`].
pub(crate) const SOFT_ROCE: &str = "soft_roce";
pub(crate) const UNKNOWN: &str = "unknown";
/// The code of a finding.
pub(crate) const NOT_MODELLED: &str = "model_does_not_apply";
/// The [`Measured::source`] of our own agents.
pub(crate) const REPLAY: &str = "replay";
/// That of runs which were read in as if they had been measured.
pub(crate) const SIMULATION: &str = "simulation";

/// Keys of the scenario and their values, as `--set` takes them.
pub(crate) type Settings = IndexMap<String, String>;

/// By device and name. One that fell, and so was reset or wrapped, is `None`.
pub(crate) type Counters = BTreeMap<String, BTreeMap<String, Option<u64>>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Measurement {
    /// One repeat, which stands for all.
    #[serde(flatten)]
    pub result: RunResult,
    pub measured: Measured,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    /// `replay`, `perftest`, `nccl-tests` or `counters`.
    pub source: String,
    /// The scenario that was replayed, or one that is like what was imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Value>,
    pub points: Vec<Point>,
}

/// The scenario with some keys changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Point {
    pub settings: Settings,
    /// Of a replay: what else its repeats must share.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setup: String,
    pub devices: Vec<DeviceRecord>,
    pub repeats: Vec<Repeat>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Repeat {
    /// As much of a result's `status`, `totals` and `workloads` as was measured.
    pub result: Value,
    /// From the first host's start to the last's, and how far their clocks may have been apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skew_us: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_error_us: Option<f64>,
    /// How much each rose. Those that did not move are left out, once the totals have been summed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: Counters,
    /// By workload: its FCTs in order, or a hundred that are spread evenly over them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fct_quantiles_us: BTreeMap<String, Vec<f64>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeviceRecord {
    /// The scenario's host, and the machine that stood for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub machine: String,
    pub device: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub firmware: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_gbps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_mtu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid_index: Option<u8>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// `dcqcn`, `off`, `soft_roce`, `unknown`, or what the lab file says.
    pub congestion_control: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub knobs: BTreeMap<String, String>,
}

impl Point {
    /// The repeat of median duration, by its place.
    pub fn typical(&self) -> Option<usize> {
        let duration = |&index: &usize| {
            self.repeats[index].result["totals"]["duration_us"].as_f64().unwrap_or(0.0)
        };
        let mut order = Vec::from_iter(0..self.repeats.len());
        order.sort_by(|a, b| duration(a).total_cmp(&duration(b)));
        order.get(order.len().saturating_sub(1) / 2).copied()
    }
}

impl DeviceRecord {
    /// The same for two hosts of a scenario that share a port.
    pub fn place(&self) -> String {
        format!("{}/{}/{}", self.machine, self.device, self.port.unwrap_or(1))
    }
}

/// `a=1 b=2`, or a word for no change.
pub(crate) fn label(settings: &Settings) -> String {
    let pairs = Vec::from_iter(settings.iter().map(|(key, value)| format!("{key}={value}")));
    if pairs.is_empty() { "as it is".into() } else { pairs.join(" ") }
}
