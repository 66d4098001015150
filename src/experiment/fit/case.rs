//! The measured settings that a fit is made to, and the figures of each.

use super::parameter::Parameter;
use crate::analysis::statistics::variance;
use crate::experiment::compare::{Pairing, RunSet, Samples, Traffic, caveats, is_counter};
use crate::results::Finding;
use crate::results::measured::{
    ChangedKeys, DeviceRecord, Repeat, SIMULATION, SOFT_ROCE, UNKNOWN, settings_label,
};
use crate::results::metrics::{Metric, Total};
use crate::{Error, Scenario};

/// Added to counts on both sides, so that 0 against 2 is a small error and not an infinite one.
const COUNT_OFFSET: f64 = 20.0;
/// The least standard error of a time or rate, and of a counter, as shares of them. No lab is taken
/// to be modelled better, however well its repeats agree.
const TIME_ERROR: f64 = 0.01;
const COUNTER_ERROR: f64 = 0.02;
/// A queue's depth changes by a frame at a time.
const FRAME_BYTES: f64 = 4200.0;
/// The totals that NICs cannot count, and that a replay has only if the lab collects them.
const OF_SWITCHES: [Total; 2] = [Total::Drops, Total::PeakQueue];

/// One measured setting.
#[derive(Debug)]
pub(crate) struct FitCase {
    pub(super) name: String,
    pub(super) scenario: Scenario,
    /// The keys that the lab set, which are therefore known.
    settings: ChangedKeys,
    repeats: Vec<Repeat>,
    /// The seeds that the repeats had.
    pub(super) seeds: usize,
    is_simulated: bool,
    pub(super) is_soft_roce: bool,
    has_dcqcn: bool,
    pub(super) is_held_out: bool,
    /// How the lab differs from the scenario.
    pub(super) findings: Vec<Finding>,
}

/// A metric that both the lab and the simulation have.
#[derive(Debug, Clone)]
pub(super) struct Figure {
    pub metric: Metric,
    /// The mean of the repeats.
    pub measured: f64,
    pub is_counter: bool,
    /// A workload's times and rates tell much the same, and so share a weight of 1.
    pub weight: f64,
    /// The variance of the repeats' logarithms.
    pub lab_variance: f64,
    pub repeats: usize,
}

impl Figure {
    /// The logarithm of `simulated` over the measured value.
    pub fn residual(&self, simulated: f64) -> f64 {
        let offset = if self.is_counter { COUNT_OFFSET } else { 1e-9 };
        ((simulated + offset) / (self.measured + offset)).ln()
    }

    /// The least standard error of the residual. A counter may be off by one of what it counts.
    pub fn least_error(&self) -> f64 {
        let step = if self.metric == Metric::total(Total::PeakQueue) { FRAME_BYTES } else { 1.0 };
        match self.is_counter {
            true => {
                (COUNTER_ERROR * self.measured).hypot(step)
                    / (self.measured + COUNT_OFFSET.max(step))
            }
            false => TIME_ERROR,
        }
    }

    /// The variance of the logarithms of `values`.
    pub fn variance_of(&self, values: impl Iterator<Item = f64>) -> f64 {
        variance(&Vec::from_iter(values.map(|value| self.residual(value))))
    }
}

impl FitCase {
    /// A case for each point of a measurement.
    pub fn all(
        scenario: &Scenario,
        measured: &RunSet,
        is_held_out: bool,
    ) -> Result<Vec<Self>, Error> {
        let traffic = Traffic::of(measured);
        let scenarios = measured.points.iter().map(|point| traffic.at(scenario, point));
        let scenarios = scenarios.collect::<Result<Vec<_>, _>>()?;
        let mut findings = caveats(measured, Some(&scenarios));
        findings.retain(|finding| ["knobs_differ", "cut_short"].contains(&finding.code.as_str()));
        let may_have_dcqcn = |device: &DeviceRecord| {
            ["dcqcn", UNKNOWN, ""].contains(&device.congestion_control.as_str())
        };
        let cases = measured.points.iter().zip(scenarios).map(|(point, scenario)| Self {
            name: if point.settings.is_empty() {
                measured.name.clone()
            } else {
                format!("{}: {}", measured.name, settings_label(&point.settings))
            },
            scenario,
            settings: point.settings.clone(),
            repeats: point.repeats.clone(),
            seeds: measured.seeds_at(point),
            is_simulated: measured.source == SIMULATION,
            is_soft_roce: point.devices.iter().any(|each| each.congestion_control == SOFT_ROCE),
            has_dcqcn: point.devices.iter().all(may_have_dcqcn),
            is_held_out,
            findings: std::mem::take(&mut findings),
        });
        Ok(cases.collect())
    }

    pub(super) fn is_experiment(&self) -> bool {
        self.scenario.document.experiment.is_some()
    }

    /// Whether the lab lacks the mechanism that `parameter` belongs to. Without DCQCN, nothing that
    /// acts through its marks can be judged either.
    pub(super) fn lacks(&self, parameter: &Parameter) -> bool {
        self.is_soft_roce && parameter.is_of_congestion()
            || !self.has_dcqcn && [".dcqcn.", ".ecn."].iter().any(|of| parameter.key.contains(of))
    }

    pub(super) fn has_set(&self, parameter: &Parameter) -> bool {
        self.settings.keys().any(|set| set.eq_ignore_ascii_case(&parameter.key))
    }

    /// The figures that the lab has in common with the simulated `run`. A simulated experiment has
    /// only those that its replay would have.
    pub(super) fn figures(&self, run: Repeat) -> Vec<Figure> {
        let runs = [run];
        let mut samples = Vec::from_iter(Pairing::new(&runs, &self.repeats).samples());
        samples.retain(|each| !each.measured.is_empty());
        if self.is_simulated && self.is_experiment() {
            samples.retain(|each| !OF_SWITCHES.map(Metric::total).contains(&each.metric));
        }
        // The tail only repeats the workloads' figures.
        if samples.iter().any(|each| each.workload.is_some()) {
            samples.retain(|each| each.metric != Metric::total(Total::Tail));
        }
        let figure = |own: &Samples| {
            let alike = samples.iter().filter(|other| other.workload == own.workload);
            let mut figure = Figure {
                metric: own.metric.clone(),
                measured: own.measured.iter().sum::<f64>() / own.measured.len() as f64,
                is_counter: is_counter(&own.metric.to_string()),
                weight: if own.workload.is_some() { 1.0 / alike.count() as f64 } else { 1.0 },
                lab_variance: 0.0,
                repeats: own.measured.len(),
            };
            figure.lab_variance = figure.variance_of(own.measured.iter().copied());
            (figure.is_counter || figure.measured > 0.0).then_some(figure)
        };
        samples.iter().filter_map(figure).collect()
    }
}
