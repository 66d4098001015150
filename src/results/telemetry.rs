//! What a measurement has beyond its counters when it comes from telemetry.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::FORMAT;
use super::signals::{Signal, Signals};
use crate::units::number::significant;

/// `measured.telemetry` in `result.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Telemetry {
    /// The times of the first and last samples, in seconds since 1970, if they have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_s: Option<f64>,
    /// The priorities that were taken as lossless.
    pub lossless: Vec<u8>,
    pub series: usize,
    pub samples: u64,
    /// The times that a counter fell.
    pub resets: u64,
    /// The intervals that were over twice their series' shortest.
    pub gaps: u64,
    /// The samples that only repeated another.
    pub repeated: u64,
    /// The sums over all ports.
    pub sums: IndexMap<Signal, f64>,
    /// By port, its counts in a second, over the intervals without a reset.
    pub rates: BTreeMap<String, IndexMap<Signal, f64>>,
    /// The names of the series that were not used.
    pub unknown: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<JobStep>,
}

/// A step of a job or, in a long list, several in a row. Times are seconds since 1970.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct JobStep {
    pub start_s: f64,
    pub end_s: f64,
    /// The mean time of a step.
    pub seconds: f64,
}

/// `series.csv` of a measurement: every port's counts in the same bins of time.
#[derive(Debug, Default)]
pub(crate) struct MeasuredSeries {
    /// The bins' edges, in seconds since 1970.
    pub edges: Vec<f64>,
    pub ports: IndexMap<String, Vec<MeasuredBin>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct MeasuredBin {
    pub signals: Signals,
    /// The rates of sending and of receiving, over the part of the bin that has samples, or NaN.
    pub gbps: [f64; 2],
}

impl Default for MeasuredBin {
    fn default() -> Self {
        Self { signals: Signals::default(), gbps: [f64::NAN; 2] }
    }
}

/// One signal of the ports that have most of it, against time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PortsOverTime {
    pub signal: Signal,
    pub edges: Vec<f64>,
    /// Each port's count in a second, in each bin that has samples.
    pub ports: IndexMap<String, Vec<Option<f64>>>,
}

/// `timeline.json`: what a report shows against time.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MeasuredTimeline {
    pub format: u32,
    pub maps: Vec<PortsOverTime>,
    pub steps: Vec<JobStep>,
}

impl MeasuredTimeline {
    pub fn new(telemetry: &Telemetry, series: &MeasuredSeries) -> Self {
        Self { format: FORMAT, maps: series.over_time(), steps: telemetry.steps.clone() }
    }
}

impl MeasuredSeries {
    pub fn bins(&self) -> usize {
        self.edges.len().saturating_sub(1)
    }

    /// The sum over the ports in each bin.
    pub fn totals(&self) -> Vec<Signals> {
        let of_bin = |bin: usize| self.ports.values().map(|bins| &bins[bin].signals).sum();
        (0..self.bins()).map(of_bin).collect()
    }

    /// Each port's sum over some bins.
    pub fn sums(&self, bins: Range<usize>) -> impl Iterator<Item = (&str, Signals)> {
        self.ports.iter().map(move |(port, own)| {
            (port.as_str(), own[bins.clone()].iter().map(|bin| &bin.signals).sum())
        })
    }

    /// The heat maps that tell most: of pauses, of losses, of marks and of bytes, where there are any.
    fn over_time(&self) -> Vec<PortsOverTime> {
        use Signal::*;
        const ALTERNATIVES: [&[Signal]; 5] = [
            &[PfcSent],
            &[PausedUs, PfcReceived],
            &[RxDrops, TxDrops, OutOfSequence],
            &[Marks, MarksReceived, CnpsSent],
            &[TxBytes, RxBytes],
        ];
        const MAX_PORTS: usize = 16;
        let sums = Vec::from_iter(self.sums(0..self.bins()));
        let of_signal = |&signal: &Signal| {
            let mut top = Vec::from_iter(sums.iter().filter(|(_, sum)| sum[signal] > 0.0));
            top.sort_by(|a, b| b.1[signal].total_cmp(&a.1[signal]));
            let per_second = |(bin, edges): (&MeasuredBin, &[f64])| {
                Some(significant(bin.signals.get(signal)? / (edges[1] - edges[0]), 4))
            };
            let ports = top.iter().take(MAX_PORTS).map(|&&(port, _)| {
                (
                    port.into(),
                    self.ports[port].iter().zip(self.edges.windows(2)).map(per_second).collect(),
                )
            });
            let map = PortsOverTime { signal, edges: self.edges.clone(), ports: ports.collect() };
            Some(map).filter(|map| !map.ports.is_empty())
        };
        ALTERNATIVES.iter().filter_map(|signals| signals.iter().find_map(of_signal)).collect()
    }
}
