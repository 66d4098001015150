//! The metrics and distributions of one setting, on both sides.

use serde::{Deserialize, Serialize};

use super::tolerance::Tolerance;
use crate::analysis::statistics::{Estimate, quantiles, variance, wasserstein_distance};
use crate::results::measured::{ChangedKeys, Repeat};
use crate::results::metrics::{Metric, Statistic, Total, WorkloadDistribution, WorkloadMetric};

/// For times and rates. Counters are judged only when they are named.
const DEFAULT_TOLERANCE: f64 = 0.1;
/// The confidence with which seeds alone must fail to account for an error. Many metrics are judged.
const SEEDS_CONFIDENCE: f64 = 0.99;

/// The totals that devices count, as opposed to times and rates.
const COUNTERS: [Total; 8] = [
    Total::EcnMarks,
    Total::Cnps,
    Total::PauseFrames,
    Total::PfcFrames,
    Total::PausedTime,
    Total::Drops,
    Total::Timeouts,
    Total::PeakQueue,
];

pub(in crate::experiment) fn is_counter(metric: &str) -> bool {
    metric.strip_prefix("totals.").is_some_and(|key| COUNTERS.map(Total::key).contains(&key))
}

/// The metrics that are compared for each workload.
fn workload_metrics(name: &str) -> [Metric; 8] {
    [
        Metric::workload(name, WorkloadMetric::Completion),
        Metric::workload(name, WorkloadMetric::Goodput),
        Metric::workload(name, WorkloadMetric::BusBandwidth),
        Metric::statistic(name, WorkloadDistribution::Fct, Statistic::Mean),
        Metric::statistic(name, WorkloadDistribution::Fct, Statistic::P50),
        Metric::statistic(name, WorkloadDistribution::Fct, Statistic::P99),
        Metric::statistic(name, WorkloadDistribution::IterationTime, Statistic::Mean),
        Metric::statistic(name, WorkloadDistribution::IterationTime, Statistic::P99),
    ]
}

/// The comparison at one choice of settings.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ComparedPoint {
    pub settings: ChangedKeys,
    pub repeats: usize,
    /// The simulated runs. Release 1 did not store their number.
    #[serde(default)]
    pub seeds: usize,
    pub metrics: Vec<JudgedFigure>,
    pub distributions: Vec<FctDistance>,
}

/// One metric on both sides.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Figure {
    pub metric: String,
    /// The mean over seeds.
    pub simulated: f64,
    /// The mean of the repeats, with its interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Estimate>,
    /// The repeats' coefficient of variation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeatability: Option<f64>,
    /// The simulated runs' coefficient of variation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed_spread: Option<f64>,
    /// Whether other seeds could have given the measured mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within_seeds: Option<bool>,
}

/// One metric's value in each run that has it.
#[derive(Debug)]
pub(in crate::experiment) struct Samples {
    /// As the simulation names it.
    pub metric: Metric,
    /// `None` for a total.
    pub workload: Option<String>,
    pub simulated: Vec<f64>,
    pub measured: Vec<f64>,
}

/// A figure with its error and verdict.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JudgedFigure {
    #[serde(flatten)]
    pub figure: Figure,
    /// The relative error: simulated over measured, less 1. There is none if only the lab had 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// Whether the simulated value is inside the interval of the lab's mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within_noise: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    pub verdict: Agreement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agreement {
    Passed,
    Failed,
    /// Measured, but no tolerance applies.
    NotJudged,
    /// Not measured.
    Unknown,
}

/// Wasserstein distances between a workload's FCT distributions, over the measured mean.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FctDistance {
    pub workload: String,
    pub distance: f64,
    /// The mean distance from each measured repeat to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub between_repeats: Option<f64>,
    pub simulated_us: Vec<f64>,
    pub measured_us: Vec<f64>,
}

/// Simulated runs and measured ones of the same traffic.
pub(in crate::experiment) struct Pairing<'a> {
    /// The simulated runs, and then the measured.
    sides: [&'a [Repeat]; 2],
    /// Each workload's name on both sides. An imported workload's name need not be the scenario's.
    names: Vec<[&'a str; 2]>,
}

impl<'a> Pairing<'a> {
    pub fn new(simulated: &'a [Repeat], measured: &'a [Repeat]) -> Self {
        let [simulated_names, measured_names] = [simulated, measured].map(|runs| {
            Vec::from_iter(
                runs[0].result["workloads"].as_object().into_iter().flat_map(|each| each.keys()),
            )
        });
        let names = simulated_names.iter().map(|name| {
            [
                name.as_str(),
                if simulated_names.len() == 1 && measured_names.len() == 1 {
                    measured_names[0]
                } else {
                    name
                },
            ]
        });
        Self { sides: [simulated, measured], names: names.collect() }
    }

    /// Each compared metric that the simulation has.
    pub fn samples(&self) -> impl Iterator<Item = Samples> {
        let of_workloads = self.names.iter().flat_map(|names| {
            let [simulated, measured] = names.map(workload_metrics);
            let pairs = simulated.into_iter().zip(measured).map(<[Metric; 2]>::from);
            pairs.map(|metrics| (Some(names[0]), metrics))
        });
        let totals = [Total::Tail].into_iter().chain(COUNTERS);
        let totals = totals.map(|total| (None, [total; 2].map(Metric::total)));
        of_workloads.chain(totals).filter_map(|(workload, metrics)| {
            let [simulated, measured] = [0, 1].map(|side| {
                let runs = self.sides[side].iter();
                Vec::from_iter(runs.filter_map(|run| metrics[side].of(&run.result)?.as_f64()))
            });
            let [metric, _] = metrics;
            let workload = workload.map(String::from);
            (!simulated.is_empty()).then_some(Samples { metric, workload, simulated, measured })
        })
    }

    pub fn fct_distances(&self) -> Vec<FctDistance> {
        let of_workload = |names: &[&str; 2]| {
            let by_repeat = [0, 1].map(|side| {
                Vec::from_iter(
                    self.sides[side]
                        .iter()
                        .filter_map(|run| run.fct_quantiles_us.get(names[side]))
                        .filter(|fcts| !fcts.is_empty()),
                )
            });
            let [simulated_us, measured_us] = by_repeat
                .each_ref()
                .map(|runs| quantiles(runs.iter().copied().flatten().copied().collect()));
            let mean = Estimate::of(measured_us.iter().copied())
                .filter(|measured| measured.mean > 0.0 && !simulated_us.is_empty())?
                .mean;
            let between = Estimate::of(
                by_repeat[1].windows(2).map(|pair| wasserstein_distance(pair[0], pair[1]) / mean),
            );
            Some(FctDistance {
                workload: names[0].into(),
                distance: wasserstein_distance(&simulated_us, &measured_us) / mean,
                between_repeats: between.map(|between| between.mean),
                simulated_us,
                measured_us,
            })
        };
        self.names.iter().filter_map(of_workload).collect()
    }
}

impl Samples {
    /// `measured_seeds` is the number of seeds that the measured repeats had.
    pub(super) fn figure(&self, measured_seeds: usize) -> Option<Figure> {
        let simulated = Estimate::with_confidence(SEEDS_CONFIDENCE, self.simulated.clone())?;
        let measured = Estimate::of(self.measured.iter().copied());
        let variation = |values: &[f64], mean: f64| {
            Some(variance(values).sqrt() / mean)
                .filter(|share| share.is_finite() && values.len() > 1)
        };
        // The measured mean is itself a draw of so many seeds, which widens the interval.
        let widening = (1.0 + self.simulated.len() as f64 / measured_seeds as f64).sqrt();
        Some(Figure {
            metric: self.metric.to_string(),
            simulated: simulated.mean,
            measured,
            repeatability: measured.and_then(|own| variation(&self.measured, own.mean)),
            seed_spread: variation(&self.simulated, simulated.mean),
            within_seeds: simulated.high.zip(measured).map(|(high, measured)| {
                (measured.mean - simulated.mean).abs() <= (high - simulated.mean) * widening
            }),
        })
    }
}

impl Figure {
    pub(super) fn judge(self, tolerances: &[Tolerance]) -> JudgedFigure {
        let named = Tolerance::named(tolerances, &self.metric);
        let general = Tolerance::general(tolerances).unwrap_or(DEFAULT_TOLERANCE);
        let tolerance = named
            .or(Some(general).filter(|_| self.measured.is_some() && !is_counter(&self.metric)));
        let error = self.measured.map(|measured| {
            if measured.mean == self.simulated { 0.0 } else { self.simulated / measured.mean - 1.0 }
        });
        let verdict = match (tolerance, error) {
            (None, None) => Agreement::Unknown,
            (None, Some(_)) => Agreement::NotJudged,
            (Some(tolerance), Some(error)) if error.abs() <= tolerance => Agreement::Passed,
            (Some(_), Some(_)) if self.within_seeds == Some(true) => Agreement::Passed,
            // A metric that a tolerance names fails if it was not measured.
            (Some(_), _) => Agreement::Failed,
        };
        let within_noise = self
            .measured
            .and_then(|measured| Some((measured.low?..=measured.high?).contains(&self.simulated)));
        JudgedFigure {
            figure: self,
            error: error.filter(|error| error.is_finite()),
            within_noise,
            tolerance,
            verdict,
        }
    }
}
