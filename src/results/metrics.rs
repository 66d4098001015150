//! The table of metrics: the key, unit and direction of every number that a result can be judged
//! by.
//!
//! A new number in a result needs a row here, and a test fails until it has one.

use std::fmt;
use std::sync::LazyLock;

use Direction::{HigherIsBetter, LowerIsBetter};
use MetricUnit::{Bytes, Count, Gbps, GbytesPerSecond, Microseconds, Ratio, Share};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MetricUnit {
    Microseconds,
    Bytes,
    Gbps,
    /// 10^9 bytes a second, as nccl-tests prints.
    GbytesPerSecond,
    /// From 0 to 1, and shown as a percentage.
    Share,
    Ratio,
    Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    LowerIsBetter,
    HigherIsBetter,
}

/// One row of the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Definition {
    pub key: &'static str,
    pub unit: MetricUnit,
    pub direction: Direction,
}

const fn row(key: &'static str, unit: MetricUnit, direction: Direction) -> Definition {
    Definition { key, unit, direction }
}

/// Declares the rows for one record of a result, and an enum that names them.
macro_rules! metrics {
    ($(#[$doc:meta])* $name:ident { $($variant:ident: $key:literal, $unit:ident, $direction:ident;)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(dead_code, reason = "the code does not name every metric")]
        pub(crate) enum $name { $($variant,)* }

        impl $name {
            const ROWS: &[Definition] = &[$(row($key, $unit, $direction),)*];

            pub fn key(self) -> &'static str {
                Self::ROWS[self as usize].key
            }
        }
    };
}

metrics! {
    /// A number in `totals`.
    Total {
        Duration: "duration_us", Microseconds, LowerIsBetter;
        Flows: "flows", Count, LowerIsBetter;
        FlowsCompleted: "flows_completed", Count, HigherIsBetter;
        Payload: "payload_bytes", Bytes, HigherIsBetter;
        DataPackets: "data_packets", Count, LowerIsBetter;
        DataPacketHops: "data_packet_hops", Count, LowerIsBetter;
        Drops: "drops", Count, LowerIsBetter;
        RetransmittedPackets: "retransmitted_packets", Count, LowerIsBetter;
        EcnMarks: "ecn_marks", Count, LowerIsBetter;
        Cnps: "cnps", Count, LowerIsBetter;
        PauseFrames: "pause_frames", Count, LowerIsBetter;
        PauseRefreshes: "pause_refreshes", Count, LowerIsBetter;
        PauseResumes: "pause_resumes", Count, LowerIsBetter;
        PfcFrames: "pfc_frames", Count, LowerIsBetter;
        PausedTime: "paused_us", Microseconds, LowerIsBetter;
        PeakQueue: "peak_queue_bytes", Bytes, LowerIsBetter;
        Acks: "acks", Count, LowerIsBetter;
        Naks: "naks", Count, LowerIsBetter;
        Timeouts: "timeouts", Count, LowerIsBetter;
        LocalPayload: "local_bytes", Bytes, LowerIsBetter;
        Tail: "tail_us", Microseconds, LowerIsBetter;
        PausedShare: "paused_share", Share, LowerIsBetter;
        WatchdogStorms: "watchdog_storms", Count, LowerIsBetter;
        WatchdogDrops: "watchdog_drops", Count, LowerIsBetter;
        BusyTime: "busy_us", Microseconds, LowerIsBetter;
        BusyPausedShare: "busy_paused_share", Share, LowerIsBetter;
        Trims: "trims", Count, LowerIsBetter;
    }
}

metrics! {
    /// A single number of each of `workloads`.
    WorkloadMetric {
        Flows: "flows", Count, LowerIsBetter;
        FlowsCompleted: "flows_completed", Count, HigherIsBetter;
        Payload: "payload_bytes", Bytes, HigherIsBetter;
        Start: "start_us", Microseconds, LowerIsBetter;
        Completion: "completion_us", Microseconds, LowerIsBetter;
        Goodput: "goodput_gbps", Gbps, HigherIsBetter;
        LocalPayload: "local_bytes", Bytes, LowerIsBetter;
        Incasts: "incasts", Count, HigherIsBetter;
        AlgorithmBandwidth: "algbw_gbytes_s", GbytesPerSecond, HigherIsBetter;
        BusBandwidth: "busbw_gbytes_s", GbytesPerSecond, HigherIsBetter;
        Iterations: "iterations", Count, HigherIsBetter;
        Ranks: "ranks", Count, HigherIsBetter;
        IterationStddev: "iteration_stddev_us", Microseconds, LowerIsBetter;
        ExposedCommunication: "exposed_communication_us", Microseconds, LowerIsBetter;
        IdealTime: "ideal_us", Microseconds, LowerIsBetter;
        TimeOverIdeal: "time_over_ideal", Ratio, LowerIsBetter;
        BurstLoss: "burst_loss_us", Microseconds, LowerIsBetter;
        Recovery: "recovery_us", Microseconds, LowerIsBetter;
    }
}

metrics! {
    /// A distribution of each of `workloads`. Its row holds for every [`Statistic`] of it.
    WorkloadDistribution {
        Fct: "fct_us", Microseconds, LowerIsBetter;
        MiceFct: "mice_fct_us", Microseconds, LowerIsBetter;
        IncastTime: "incast_us", Microseconds, LowerIsBetter;
        Slowdown: "slowdown", Ratio, LowerIsBetter;
        IterationTime: "iteration_us", Microseconds, LowerIsBetter;
    }
}

metrics! {
    /// A number in `onsets`: the time of the first such event.
    OnsetMetric {
        EcnMark: "first_mark_us", Microseconds, LowerIsBetter;
        Pause: "first_pause_us", Microseconds, LowerIsBetter;
        Drop: "first_drop_us", Microseconds, LowerIsBetter;
    }
}

metrics! {
    /// A number in `fast`.
    FastMetric {
        Error: "error", Share, LowerIsBetter;
        SimulatedShare: "simulated_share", Share, LowerIsBetter;
    }
}

/// The numbers in `fast` of a run without it.
pub(crate) static EXACT_RUN: LazyLock<Value> =
    LazyLock::new(|| json!({ "fast": { "error": 0.0, "simulated_share": 1.0 } }));

/// The value that `keys` lead to in the JSON of a result, or of a part of one.
pub(crate) fn value_at<'a>(result: &'a Value, keys: &[String]) -> Option<&'a Value> {
    let in_root = |root: &'a Value| keys.iter().try_fold(root, |node, key| node.get(key));
    in_root(result).or_else(|| in_root(&EXACT_RUN))
}

/// The time from the first ECN mark to the first pause, which `ramp` derives from `onsets`.
pub(crate) const MARK_TO_PAUSE: Definition = row("mark_to_pause_us", Microseconds, LowerIsBetter);

const OTHER_ROWS: &[Definition] = &[
    // In a collective's `sizes`, beside its two bandwidths.
    row("size_bytes", Bytes, LowerIsBetter),
    row("time_us", Microseconds, LowerIsBetter),
    // In a job's `time_parts`, beside its two times.
    row("lost_us", Microseconds, LowerIsBetter),
    // In `closest_to_xoff`.
    row("held_bytes", Bytes, LowerIsBetter),
    row("xoff_bytes", Bytes, LowerIsBetter),
    // The result's own distribution.
    row("queue_bytes", Bytes, LowerIsBetter),
    // In `slowdown_by_size`.
    row("to_10kb", Ratio, LowerIsBetter),
    row("to_100kb", Ratio, LowerIsBetter),
    row("to_1mb", Ratio, LowerIsBetter),
    row("to_10mb", Ratio, LowerIsBetter),
    row("over_10mb", Ratio, LowerIsBetter),
    MARK_TO_PAUSE,
];

/// The whole table. Rows with the same key are equal, so a key alone finds its row.
const TABLE: [&[Definition]; 6] = [
    Total::ROWS,
    WorkloadMetric::ROWS,
    WorkloadDistribution::ROWS,
    OnsetMetric::ROWS,
    FastMetric::ROWS,
    OTHER_ROWS,
];

/// A field of [`Percentiles`](super::Percentiles).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "the code does not name every statistic")]
pub(crate) enum Statistic {
    Mean,
    P50,
    P95,
    P99,
    Max,
}

impl Statistic {
    const KEYS: [&str; 5] = ["mean", "p50", "p95", "p99", "max"];
}

/// The row for a dotted name such as `workloads.incast.fct_us.p99`, or for a bare key such as
/// `tail_us`.
pub(crate) fn definition(name: &str) -> Option<&'static Definition> {
    let key = name.rsplit('.').find(|key| !Statistic::KEYS.contains(key))?;
    TABLE.into_iter().flatten().find(|row| row.key == key)
}

/// Stands between the terms, each `KEY:WEIGHT`, of an objective that has several.
pub(crate) const TERM_SEPARATOR: &str = ", ";

/// The unit of a metric, named as for [`definition`]. A number without a row is a plain count.
///
/// An objective that weighs several metrics has their unit if they share one, and is else a ratio.
pub(crate) fn unit(name: &str) -> MetricUnit {
    let terms = name.split(TERM_SEPARATOR).map(|term| definition(term.rsplit_once(':')?.0));
    match terms.collect::<Option<Vec<_>>>() {
        Some(rows) if rows.iter().all(|it| *it == &row(it.key, rows[0].unit, LowerIsBetter)) => {
            rows[0].unit
        }
        Some(_) => Ratio,
        None => definition(name).map_or(Count, |row| row.unit),
    }
}

/// Whether more of a metric, named as for [`definition`], is better.
pub(crate) fn more_is_better(name: &str) -> bool {
    definition(name).is_some_and(|row| row.direction == HigherIsBetter)
}

/// The keys that lead to one number of a result. It displays as its dotted name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Metric(Vec<String>);

impl Metric {
    /// From keys that have been checked against a result.
    pub fn from_keys(keys: Vec<String>) -> Self {
        Self(keys)
    }

    fn new(keys: &[&str]) -> Self {
        Self(keys.iter().map(|&key| key.into()).collect())
    }

    pub fn total(total: Total) -> Self {
        Self::new(&["totals", total.key()])
    }

    pub fn fast(metric: FastMetric) -> Self {
        Self::new(&["fast", metric.key()])
    }

    pub fn workload(name: &str, metric: WorkloadMetric) -> Self {
        Self::new(&["workloads", name, metric.key()])
    }

    pub fn statistic(name: &str, distribution: WorkloadDistribution, statistic: Statistic) -> Self {
        Self::new(&["workloads", name, distribution.key(), Statistic::KEYS[statistic as usize]])
    }

    /// The metric's value in the JSON of a result, or of a part of one.
    pub fn of<'a>(&self, result: &'a Value) -> Option<&'a Value> {
        value_at(result, &self.0)
    }

    pub fn unit(&self) -> MetricUnit {
        unit(&self.to_string())
    }

    pub fn more_is_better(&self) -> bool {
        more_is_better(&self.to_string())
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::results::{Onsets, SizeResult, SlowdownBySize, TimePart, Totals, WorkloadResult};

    /// The dotted name of every number in `value`.
    fn numbers(name: &str, value: &Value) -> Vec<String> {
        match value {
            Value::Number(_) => vec![name.into()],
            Value::Array(items) => items.iter().flat_map(|item| numbers(name, item)).collect(),
            Value::Object(map) => map
                .iter()
                .flat_map(|(key, child)| numbers(&format!("{name}.{key}"), child))
                .collect(),
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_number_of_a_result_has_a_row() {
        let workload = WorkloadResult {
            sizes: vec![SizeResult::default()],
            time_parts: vec![TimePart::default()],
            slowdown_by_size: Some(SlowdownBySize::filled()),
            ..WorkloadResult::filled()
        };
        let result = json!({ "totals": Totals::filled(), "workloads": { "w": workload }, "onsets": Onsets::filled() });
        let mut missing = numbers("", &result);
        missing.retain(|name| definition(name).is_none());
        assert!(missing.is_empty(), "{missing:?}");
    }

    #[test]
    fn each_record_has_just_the_numbers_that_its_enum_names() {
        for (record, rows) in [
            (json!(Totals::filled()), Total::ROWS.to_vec()),
            (
                json!(WorkloadResult { slowdown_by_size: None, ..WorkloadResult::filled() }),
                [WorkloadMetric::ROWS, WorkloadDistribution::ROWS].concat(),
            ),
            (json!(Onsets::filled()), OnsetMetric::ROWS.to_vec()),
        ] {
            let fields = record.as_object().unwrap().iter().filter(|(_, value)| !value.is_string());
            assert_eq!(
                BTreeSet::from_iter(fields.map(|(key, _)| key.as_str())),
                BTreeSet::from_iter(rows.iter().map(|row| row.key))
            );
        }
    }

    #[test]
    fn rows_with_the_same_key_are_equal() {
        for row in TABLE.into_iter().flatten() {
            assert_eq!(definition(row.key), Some(row));
        }
    }

    #[test]
    fn a_workloads_name_does_not_decide_a_unit() {
        assert_eq!(Metric::workload("east_us", WorkloadMetric::Goodput).unit(), Gbps);
        assert_eq!(
            Metric::statistic("max", WorkloadDistribution::Fct, Statistic::P99).unit(),
            Microseconds
        );
    }
}
