//! The part of a result that a command of many runs keeps for each run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RunResult;
use super::metrics::{Metric, OnsetMetric, Total};

const SECTIONS: [&str; 8] = [
    "status",
    "totals",
    "workloads",
    "onsets",
    "closest_to_xoff",
    "queue_bytes",
    "expectations",
    "fast",
];

/// The [`SECTIONS`] of a result, which have all that a metric can name, as `runs.jsonl` and shards
/// store them. Its numbers are read by the names in the [table of metrics](super::metrics).
///
/// It holds the JSON and not [`Totals`](super::Totals), since `compare` and `fit` take a sweep's
/// runs as measurements, in which a count may be fractional and any number may be absent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunSummary(Value);

impl RunSummary {
    pub fn new(result: &RunResult) -> Self {
        let mut json = serde_json::to_value(result).expect("a result has only text keys");
        let sections = json.as_object_mut().expect("a result is an object");
        sections.retain(|key, _| SECTIONS.contains(&key.as_str()));
        if let Some(Value::Object(fast)) = sections.get_mut("fast") {
            fast.retain(|_, value| !value.is_array());
        }
        Self(json)
    }

    /// `None` if the run did not measure the metric.
    pub fn get(&self, metric: &Metric) -> Option<f64> {
        metric.of(&self.0)?.as_f64()
    }

    /// A total that the run did not measure counts as 0.
    pub fn total(&self, total: Total) -> f64 {
        self.0["totals"][total.key()].as_f64().unwrap_or(0.0)
    }

    /// In microseconds, or `None` if it never happened.
    pub fn onset(&self, onset: OnsetMetric) -> Option<f64> {
        self.0["onsets"][onset.key()].as_f64()
    }

    pub fn is_complete(&self) -> bool {
        self.0["status"] == "complete"
    }

    /// The text of each expectation that failed, with the actual value.
    pub fn failed_expectations(&self) -> impl Iterator<Item = (&str, &str)> {
        let expectations = self.0["expectations"].as_array().into_iter().flatten();
        expectations
            .filter(|each| each["passed"] == false)
            .filter_map(|each| each["expect"].as_str().zip(each["actual"].as_str()))
    }

    pub fn as_json(&self) -> &Value {
        &self.0
    }

    pub fn into_json(self) -> Value {
        self.0
    }
}
