//! When the trouble in a measurement began, and whether the job's slow steps coincide with it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::results::signals::{Signal, Signals};
use crate::results::telemetry::{JobStep, MeasuredSeries};

/// A stretch is trouble if it has this many times as many events for each byte as the rest.
const LEAST_RISE: f64 = 3.0;
/// A stretch of over nine tenths of the time has less divergence, and may only lack a last burst.
const LEAST_DIVERGENCE: f64 = 0.1;
/// The part of the mean traffic that every bin counts as having, so that a stall is a stretch too.
const LEAST_TRAFFIC: f64 = 0.1;
/// Steps are slow if their median is this many times that of the others.
const SLOW: f64 = 1.05;
/// A port is idle in a bin that has under this share of its mean rate.
const IDLE: f64 = 1e-4;
/// A reset can empty a bin or two.
const IDLE_BINS: usize = 3;

/// The stretch of a measurement that stands out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Onset {
    /// What marks it, in words.
    pub sign: String,
    /// In seconds since 1970. Each is absent if the stretch reaches that end of the measurement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_s: Option<f64>,
    /// The width of a bin, to which those are known.
    pub within_s: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<StepTimes>,
    #[serde(skip)]
    pub bins: Range<usize>,
}

/// The median times of the job's steps in the stretch and outside it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StepTimes {
    pub during_s: f64,
    pub otherwise_s: f64,
    pub coincide: bool,
}

impl Onset {
    /// The signals that may show trouble, the surest first.
    const SIGNALS: [Signal; 12] = {
        use Signal::*;
        [
            RxDrops,
            TxDrops,
            PfcSent,
            PfcReceived,
            PausedUs,
            OutOfSequence,
            Timeouts,
            CnpsIgnored,
            LossyBytes,
            Marks,
            MarksReceived,
            CnpsSent,
        ]
    };

    /// The stretch of the first signal that has one, or else of slow steps, or else of idle ports.
    pub fn find(series: &MeasuredSeries, steps: &[JobStep]) -> Option<Self> {
        let totals = series.totals();
        let exposure = exposure(&totals, &series.edges);
        let widths = Vec::from_iter(series.edges.windows(2).map(|edges| edges[1] - edges[0]));
        let by_signal = Self::SIGNALS.iter().find_map(|&signal| {
            let events = totals.iter().map(|bin| bin.get(signal).unwrap_or(0.0));
            Some((format!("more {}", signal.words()), stretch(&Vec::from_iter(events), &exposure)?))
        });
        let by = |sign: &str, events: Vec<f64>| Some((sign.to_owned(), stretch(&events, &widths)?));
        let (sign, bins) = by_signal
            .or_else(|| by("slower steps", lost_seconds(steps, &series.edges)))
            .or_else(|| {
                by("idle ports", idle_ports(series, &totals)).filter(|it| it.1.len() >= IDLE_BINS)
            })?;
        let [start, end] = [bins.start, bins.end].map(|edge| series.edges[edge]);
        Some(Self {
            sign,
            began_s: (bins.start > 0).then_some(start),
            ended_s: (bins.end < series.bins()).then_some(end),
            within_s: widths.into_iter().fold(0.0, f64::max),
            steps: StepTimes::of(steps, start..end, series.edges[0]..series.edges[series.bins()]),
            bins,
        })
    }
}

/// The time in each bin that slow steps took beyond the usual one.
fn lost_seconds(steps: &[JobStep], edges: &[f64]) -> Vec<f64> {
    let mut times = Vec::from_iter(steps.iter().map(|step| step.seconds));
    times.sort_by(f64::total_cmp);
    let usual = SLOW * times.get(times.len() / 4).unwrap_or(&0.0);
    let lost = |edges: &[f64], step: &JobStep| {
        let overlap = step.end_s.min(edges[1]) - step.start_s.max(edges[0]);
        overlap.max(0.0) * (1.0 - usual / step.seconds).max(0.0)
    };
    edges.windows(2).map(|edges| steps.iter().map(|step| lost(edges, step)).sum()).collect()
}

/// In each bin in which the fabric was busy, the ports that sent nothing then and do at other times.
fn idle_ports(series: &MeasuredSeries, totals: &[Signals]) -> Vec<f64> {
    let mean = |bins: &mut dyn Iterator<Item = &Signals>| {
        bins.sum::<Signals>()[Signal::TxBytes] / totals.len() as f64
    };
    let busy = LEAST_TRAFFIC * mean(&mut totals.iter());
    let mut idle = vec![0.0; totals.len()];
    for bins in series.ports.values() {
        let least = IDLE * mean(&mut bins.iter().map(|bin| &bin.signals));
        for ((count, bin), all) in idle.iter_mut().zip(bins).zip(totals) {
            *count +=
                f64::from(bin.signals[Signal::TxBytes] < least && all[Signal::TxBytes] > busy);
        }
    }
    idle
}

/// How much each bin could have had of any event: its traffic, or its length if that is unknown.
fn exposure(totals: &[Signals], edges: &[f64]) -> Vec<f64> {
    let bytes = |bin: &Signals| bin[Signal::TxBytes].max(bin[Signal::RxBytes]).max(0.0);
    let span = edges.last().zip(edges.first()).map_or(1.0, |(end, start)| end - start);
    let least = (LEAST_TRAFFIC * totals.iter().map(bytes).sum::<f64>() / span).max(1.0);
    let each = totals.iter().zip(edges.windows(2));
    each.map(|(bin, edges)| bytes(bin) + least * (edges[1] - edges[0])).collect()
}

/// The run of bins that is least likely under one steady rate of events, if it stands out.
fn stretch(events: &[f64], exposure: &[f64]) -> Option<Range<usize>> {
    let [all_events, all_exposure] = [events, exposure].map(|each| each.iter().sum::<f64>());
    let divergence = |p: f64, q: f64| if p > 1e-12 { p * (p / q).ln() } else { 0.0 };
    let mut best: Option<(f64, Range<usize>, f64)> = None;
    for start in 0..events.len() {
        let [mut seen, mut expected] = [0.0; 2];
        for end in start..events.len() - usize::from(start == 0) {
            seen += events[end] / all_events;
            expected += exposure[end] / all_exposure;
            let score = divergence(seen, expected) + divergence(1.0 - seen, 1.0 - expected);
            if seen > expected && best.as_ref().is_none_or(|best| score > best.0) {
                let rise = seen / expected * (1.0 - expected) / (1.0 - seen).max(1e-12);
                // One burst among many is not the trouble.
                best = Some((score, start..end + 1, if seen > 0.5 { rise } else { 0.0 }));
            }
        }
    }
    best.filter(|&(score, _, rise)| rise >= LEAST_RISE && score >= LEAST_DIVERGENCE)
        .map(|(_, bins, _)| bins)
}

impl StepTimes {
    /// `None` unless `steps` has some in `trouble` and some in the rest of the `measured` time.
    fn of(steps: &[JobStep], trouble: Range<f64>, measured: Range<f64>) -> Option<Self> {
        let median = |is_during: bool| {
            let own = steps.iter().filter(|step| {
                let middle = (step.start_s + step.end_s) / 2.0;
                measured.contains(&middle) && trouble.contains(&middle) == is_during
            });
            // Steps count by their time, since fewer slow ones fit in a stretch.
            let mut own = Vec::from_iter(own);
            own.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let mut half = own.iter().map(|step| step.seconds).sum::<f64>() / 2.0;
            own.iter().map(|step| step.seconds).find(|seconds| {
                half -= seconds;
                half <= 0.0
            })
        };
        let (during_s, otherwise_s) = median(true).zip(median(false))?;
        Some(Self { during_s, otherwise_s, coincide: during_s >= SLOW * otherwise_s })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_steps_or_an_idle_port_make_a_stretch_without_any_congestion() {
        let port = |bytes: [f64; 6]| {
            let mut bins = vec![crate::results::telemetry::MeasuredBin::default(); 6];
            bins.iter_mut().zip(bytes).for_each(|(bin, it)| bin.signals[Signal::TxBytes] = it);
            bins
        };
        let ports = [("a", [9.0; 6]), ("b", [9.0, 0.0, 0.0, 0.0, 9.0, 9.0])];
        let series = MeasuredSeries {
            edges: (0..=6).map(|edge| 10.0 * f64::from(edge)).collect(),
            ports: ports.into_iter().map(|(name, bytes)| (name.into(), port(bytes))).collect(),
        };
        assert_eq!(Onset::find(&series, &[]).unwrap().bins, 1..4);
        let step = |start_s, seconds| JobStep { start_s, end_s: start_s + seconds, seconds };
        let mut steps = Vec::from_iter((0..22).map(|it| step(2.0 * f64::from(it), 2.0)));
        steps.extend([step(44.0, 5.0), step(49.0, 11.0)]);
        let onset = Onset::find(&series, &steps).unwrap();
        assert_eq!((onset.bins, onset.steps.unwrap().during_s), (4..6, 11.0));
    }

    #[test]
    fn a_stretch_is_more_events_for_each_byte() {
        assert_eq!(stretch(&[1.0, 1.0, 9.0, 8.0, 1.0], &[1.0; 5]), Some(2..4));
        assert_eq!(stretch(&[0.0, 0.0, 5.0, 5.0], &[1.0; 4]), Some(2..4));
        assert_eq!(stretch(&[1.0, 1.0, 9.0, 9.0], &[1.0, 1.0, 9.0, 9.0]), None);
        assert_eq!(stretch(&[5.0, 0.0, 0.0].repeat(9), &[1.0; 27]), None);
        assert_eq!(stretch(&[0.0; 3], &[1.0; 3]), None);
    }
}
