//! The `measured` section, which `result.json` has when it comes from hardware.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::metrics::Total;
use super::{Finding, RunResult};

/// Values of [`DeviceRecord::congestion_control`].
pub(crate) const SOFT_ROCE: &str = "soft_roce";
pub(crate) const UNKNOWN: &str = "unknown";
/// The code of the finding that the lab has something that the model lacks.
pub(crate) const NOT_MODELLED: &str = "model_does_not_apply";
/// The [`Measured::source`] of our own agents.
pub(crate) const REPLAY: &str = "replay";
/// The [`Measured::source`] of `import telemetry`.
pub(crate) const TELEMETRY: &str = "telemetry";
/// The [`Measured::source`] of simulated runs that were read in as if they had been measured.
pub(crate) const SIMULATION: &str = "simulation";

/// Keys of the scenario and their values, as `--set` takes them.
pub(crate) type ChangedKeys = IndexMap<String, String>;

/// Counter increases by device and counter name. A counter that fell, and so was reset or wrapped,
/// or that only one reading has, is `None`.
pub(crate) type Counters = BTreeMap<String, BTreeMap<String, Option<u64>>>;

/// The whole `result.json` of a measurement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Measurement {
    /// The result of one representative repeat.
    #[serde(flatten)]
    pub result: RunResult,
    pub measured: Measured,
}

/// Every repeat of every setting that was measured.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    /// `replay`, `perftest`, `nccl-tests`, `counters` or `telemetry`.
    pub source: String,
    /// The scenario that was replayed, or one that is like what was imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Value>,
    pub points: Vec<MeasuredPoint>,
    #[cfg(feature = "cli")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub telemetry: Option<super::telemetry::Telemetry>,
}

/// The measurements of the scenario at one choice of settings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct MeasuredPoint {
    pub settings: ChangedKeys,
    /// For a replay: the rest of the setup, which the point's repeats must share.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setup: String,
    pub devices: Vec<DeviceRecord>,
    pub repeats: Vec<Repeat>,
    pub findings: Vec<Finding>,
}

/// One run of a point.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Repeat {
    /// As much of a result's `status`, `totals` and `workloads` as was measured.
    pub result: Value,
    /// The time from the first host's start to the last's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skew_us: Option<f64>,
    /// How far apart the hosts' clocks may have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_error_us: Option<f64>,
    /// How much each counter rose. Counters that did not move are left out, once the totals have
    /// been summed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: Counters,
    /// The counters and lines that bear on QoS, and that no total or finding uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_modelled: Vec<String>,
    /// Each workload's FCTs in order, or a hundred that are spread evenly over them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fct_quantiles_us: BTreeMap<String, Vec<f64>>,
}

/// A NIC that took part in a measurement.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<u16>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// `dcqcn`, `off`, `soft_roce`, `unknown`, or what the lab file says.
    pub congestion_control: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub knobs: BTreeMap<String, String>,
}

impl Measurement {
    /// The number of ports and NICs that have counters.
    pub fn devices(&self) -> usize {
        let repeats = self.measured.points.iter().flat_map(|point| &point.repeats);
        repeats.map(|repeat| repeat.counters.len()).max().unwrap_or(0)
    }
}

impl MeasuredPoint {
    /// The index of the repeat of median duration.
    pub fn median_repeat(&self) -> Option<usize> {
        let duration = |&index: &usize| {
            self.repeats[index].result["totals"][Total::Duration.key()].as_f64().unwrap_or(0.0)
        };
        let mut order = Vec::from_iter(0..self.repeats.len());
        order.sort_by(|a, b| duration(a).total_cmp(&duration(b)));
        order.get(order.len().saturating_sub(1) / 2).copied()
    }
}

impl DeviceRecord {
    /// Identifies the physical port, which two of a scenario's hosts may share.
    pub fn physical_port(&self) -> String {
        format!("{}/{}/{}", self.machine, self.device, self.port.unwrap_or(1))
    }
}

/// Settings as text, such as `a=1 b=2`, or `as it is` if there are none.
pub(crate) fn settings_label(settings: &ChangedKeys) -> String {
    let pairs = Vec::from_iter(settings.iter().map(|(key, value)| format!("{key}={value}")));
    if pairs.is_empty() { "as it is".into() } else { pairs.join(" ") }
}
