//! How far a measurement is from simulated runs, beyond what their seeds differ by.

use indexmap::IndexSet;

use crate::analysis::ports::{Feature, Scale};
use crate::analysis::statistics::mean;
use crate::experiment::port_runs::PortRun;
use crate::results::signals::{Signal, Signals};

/// A feature is anomalous this far beyond the furthest seed, and beyond so many standard deviations.
const MARGIN: f64 = 0.08;
const DEVIATIONS: f64 = 3.0;
/// In a feature that no seed varies, this distance needs no more seeds to be believed.
const SURE_DISTANCE: f64 = 0.96;
/// The part of a cause's own spread over seeds that is allowed it. All of it would favour erratic ones.
const OWN_NOISE: f64 = 0.75;

/// A run as the measurement would have seen it.
#[derive(Debug)]
pub(super) struct SeenRun {
    pub table: Vec<Signals>,
    pub tail_us: Option<f64>,
    features: Vec<Feature>,
}

impl SeenRun {
    pub fn new(scale: &Scale, run: &PortRun) -> Self {
        let table = scale.apply(&run.table);
        Self { features: scale.features(&table), table, tail_us: run.tail_us }
    }

    /// The mean distance of one feature from that of `others`.
    fn distance<'a>(&self, feature: usize, others: impl Iterator<Item = &'a Self>) -> f64 {
        mean(others.map(|it| self.features[feature].distance(&it.features[feature])))
    }
}

/// Each run's mean distance from the others, in one feature.
fn between_seeds(feature: usize, runs: &[SeenRun]) -> Vec<f64> {
    let of_seed =
        |seed: usize| runs[seed].distance(feature, runs[..seed].iter().chain(&runs[seed + 1..]));
    (0..runs.len()).map(of_seed).collect()
}

/// The mean tail of some runs, if all of them finished.
pub(super) fn mean_tail(tails: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    tails.collect::<Option<Vec<_>>>().map(mean)
}

/// The mean of each port's signals.
pub(super) fn mean_table(runs: &[SeenRun]) -> Vec<Signals> {
    let mut table = runs[0].table.clone();
    for (row, port) in table.iter_mut().enumerate() {
        for &signal in Signal::ALL {
            port[signal] =
                runs.iter().map(|run| run.table[row][signal]).sum::<f64>() / runs.len() as f64;
        }
    }
    table
}

/// A measurement, and how much the scenario's own runs differ from each other.
pub(super) struct Judge<'a> {
    measured: &'a SeenRun,
    /// By feature, the mean distance between seeds.
    noise: Vec<f64>,
    /// The names of the features in which the measurement is unlike any seed, the furthest first.
    pub anomalies: Vec<String>,
    /// Whether it is far off in a feature that no seed varies, so that more seeds would not help.
    pub is_sure: bool,
}

impl<'a> Judge<'a> {
    pub fn new(measured: &'a SeenRun, healthy: &[SeenRun]) -> Self {
        let mut noise = Vec::new();
        let mut anomalies = Vec::new();
        let mut is_sure = false;
        for (index, feature) in measured.features.iter().enumerate() {
            let seeds = between_seeds(index, healthy);
            let usual = mean(&seeds);
            let deviation = mean(seeds.iter().map(|it| (it - usual).powi(2))).sqrt();
            let limit =
                seeds.iter().fold(usual + DEVIATIONS * deviation, |a, &b| a.max(b)) + MARGIN;
            let excess = measured.distance(index, healthy.iter()) - limit;
            anomalies.extend((excess > 0.0).then_some((excess, &feature.name)));
            is_sure |= usual == 0.0 && excess + MARGIN > SURE_DISTANCE;
            noise.push(usual);
        }
        anomalies.sort_by(|a, b| b.0.total_cmp(&a.0));
        let names = IndexSet::<_>::from_iter(anomalies.into_iter().map(|it| it.1));
        Self { measured, noise, anomalies: names.into_iter().cloned().collect(), is_sure }
    }

    /// The sum over the features of the squared distance beyond noise.
    pub fn misfit(&self, runs: &[SeenRun]) -> f64 {
        let each = self.noise.iter().enumerate();
        each.map(|(index, noise)| {
            // One run has no spread, which is NaN here.
            let noise = noise.max(OWN_NOISE * mean(between_seeds(index, runs)));
            (self.measured.distance(index, runs.iter()) - noise).max(0.0).powi(2)
        })
        .sum()
    }
}
