//! The metrics and distributions of one setting, on both sides.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::analysis::statistics::{Estimate, distance, quantiles};
use crate::results::measured::Repeat;
use crate::results::metrics::{Metric, Statistic, Total, WorkloadDistribution, WorkloadMetric};
use crate::scenario::suggest;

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
/// For times and rates. Counters are judged only when they are named.
const USUAL_TOLERANCE: f64 = 0.1;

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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Figure {
    pub metric: String,
    pub simulated: f64,
    /// The mean of the repeats, with its interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Estimate>,
    /// Their standard deviation over that mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeatability: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    #[serde(flatten)]
    pub figure: Figure,
    /// Simulated over measured, less 1. There is none if only the lab had 0.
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
    NotJudged,
    Unknown,
}

/// Wasserstein distances between FCTs, over the measured mean.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub workload: String,
    pub distance: f64,
    /// The mean of those from each repeat to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub between_repeats: Option<f64>,
    pub simulated_us: Vec<f64>,
    pub measured_us: Vec<f64>,
}

/// Simulated runs and measured ones of the same traffic.
pub(in crate::experiment) struct Pairing<'a> {
    sides: [&'a [Repeat]; 2],
    /// Each workload's name on both sides. That of an import need not be the scenario's.
    names: Vec<[&'a str; 2]>,
}

impl<'a> Pairing<'a> {
    pub fn new(simulated: &'a [Repeat], measured: &'a [Repeat]) -> Self {
        let [own, theirs] = [simulated, measured].map(|runs| {
            Vec::from_iter(
                runs[0].result["workloads"].as_object().into_iter().flat_map(|each| each.keys()),
            )
        });
        let names = own.iter().map(|name| {
            [name.as_str(), if own.len() == 1 && theirs.len() == 1 { theirs[0] } else { name }]
        });
        Self { sides: [simulated, measured], names: names.collect() }
    }

    /// All that the simulation has.
    pub fn figures(&self) -> impl Iterator<Item = Figure> {
        let of_workloads = self.names.iter().flat_map(|names| {
            let [simulated, measured] = names.map(workload_metrics);
            simulated.into_iter().zip(measured).map(<[Metric; 2]>::from)
        });
        let totals =
            [Total::Tail].into_iter().chain(COUNTERS).map(|total| [total; 2].map(Metric::total));
        of_workloads.chain(totals).filter_map(|metrics| {
            let [simulated, measured] = [0, 1].map(|side| {
                Vec::from_iter(
                    self.sides[side]
                        .iter()
                        .filter_map(|run| metrics[side].of(&run.result)?.as_f64()),
                )
            });
            let estimate = Estimate::of(measured.iter().copied());
            let deviation = |mean: f64| {
                (measured.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
                    / (measured.len() - 1) as f64)
                    .sqrt()
                    / mean
            };
            Some(Figure {
                metric: metrics[0].to_string(),
                simulated: Estimate::of(simulated)?.mean,
                measured: estimate,
                repeatability: estimate
                    .map(|estimate| deviation(estimate.mean))
                    .filter(|share| share.is_finite()),
            })
        })
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let shape = |names: &[&str; 2]| {
            let each = [0, 1].map(|side| {
                Vec::from_iter(
                    self.sides[side]
                        .iter()
                        .filter_map(|run| run.fct_quantiles_us.get(names[side]))
                        .filter(|fcts| !fcts.is_empty()),
                )
            });
            let [simulated_us, measured_us] = each
                .each_ref()
                .map(|runs| quantiles(runs.iter().copied().flatten().copied().collect()));
            let mean = Estimate::of(measured_us.iter().copied())
                .filter(|measured| measured.mean > 0.0 && !simulated_us.is_empty())?
                .mean;
            let between =
                Estimate::of(each[1].windows(2).map(|pair| distance(pair[0], pair[1]) / mean));
            Some(Shape {
                workload: names[0].into(),
                distance: distance(&simulated_us, &measured_us) / mean,
                between_repeats: between.map(|between| between.mean),
                simulated_us,
                measured_us,
            })
        };
        self.names.iter().filter_map(shape).collect()
    }
}

impl Figure {
    pub(super) fn judged(self, tolerances: &[Tolerance]) -> Line {
        let named = tolerances
            .iter()
            .rfind(|tolerance| tolerance.names(&self.metric))
            .map(|tolerance| tolerance.share);
        let general = tolerances
            .iter()
            .rfind(|tolerance| tolerance.metric.is_none())
            .map_or(USUAL_TOLERANCE, |tolerance| tolerance.share);
        let tolerance = named
            .or(Some(general).filter(|_| self.measured.is_some() && !is_counter(&self.metric)));
        let error = self.measured.map(|measured| {
            if measured.mean == self.simulated { 0.0 } else { self.simulated / measured.mean - 1.0 }
        });
        let verdict = match (tolerance, error) {
            (None, None) => Agreement::Unknown,
            (None, Some(_)) => Agreement::NotJudged,
            (Some(tolerance), Some(error)) if error.abs() <= tolerance => Agreement::Passed,
            // What was asked for by name cannot pass unmeasured.
            (Some(_), _) => Agreement::Failed,
        };
        let within_noise = self
            .measured
            .and_then(|measured| Some((measured.low?..=measured.high?).contains(&self.simulated)));
        Line {
            figure: self,
            error: error.filter(|error| error.is_finite()),
            within_noise,
            tolerance,
            verdict,
        }
    }
}

/// The most error of the metrics that are named so, or else of all times and rates.
#[derive(Debug, Clone)]
pub(crate) struct Tolerance {
    metric: Option<String>,
    share: f64,
}

impl Tolerance {
    /// By any run of whole keys, such as `incast`, `fct_us` or `incast.fct_us.p99`.
    fn names(&self, metric: &str) -> bool {
        self.metric
            .as_ref()
            .is_some_and(|own| format!(".{}.", metric.to_lowercase()).contains(&format!(".{own}.")))
    }

    pub(super) fn check<'a>(&self, lines: impl Iterator<Item = &'a Line>) -> Result<(), Error> {
        let metrics =
            indexmap::IndexSet::<_>::from_iter(lines.map(|line| line.figure.metric.as_str()));
        let Some(own) =
            self.metric.as_ref().filter(|_| !metrics.iter().any(|metric| self.names(metric)))
        else {
            return Ok(());
        };
        let short =
            Vec::from_iter(metrics.iter().filter_map(|metric| Some(metric.split_once('.')?.1)));
        Err(Error::new("--tolerance", format!("no metric is named `{own}`"), suggest(own, &short)))
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (metric, share) = text
            .rsplit_once('=')
            .map_or((None, text), |(metric, share)| (Some(metric.trim().to_lowercase()), share));
        let share = match share.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
            // 5 might be meant as 5%.
            None => share.trim().parse().ok().filter(|share| *share < 1.0),
        };
        let share = share
            .filter(|share| share.is_finite() && *share >= 0.0)
            .ok_or("write it like 5%, or cnps=30%")?;
        Ok(Self { metric, share })
    }
}
