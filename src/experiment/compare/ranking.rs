//! Whether the simulation and the lab put the settings in the same order.

use serde::{Deserialize, Serialize};

use super::figures::ComparedPoint;
use crate::analysis::statistics::Estimate;
use crate::results::metrics::{Metric, Total, more_is_better};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ranking {
    pub metric: String,
    /// Pairs of settings whose intervals in the lab do not overlap.
    pub pairs: usize,
    /// How many of those pairs the simulation puts in the same order.
    pub agreeing: usize,
    /// Kendall's rank correlation, over all pairs.
    pub kendall_tau: f64,
    /// The best setting of each side, as an index into `points`.
    pub best_simulated: usize,
    pub best_measured: usize,
}

impl Ranking {
    /// Ranks by the tail, which is `calibrate`'s default objective, or else by the first metric
    /// that the lab has at every point.
    pub fn of(points: &[ComparedPoint]) -> Option<Self> {
        let values = |metric: &str| {
            let of_point = |point: &ComparedPoint| {
                let figure =
                    &point.metrics.iter().find(|line| line.figure.metric == metric)?.figure;
                Some((figure.simulated, figure.measured?))
            };
            Some((metric.to_owned(), points.iter().map(of_point).collect::<Option<Vec<_>>>()?))
        };
        let others = points.get(1)?.metrics.iter().map(|line| line.figure.metric.as_str());
        let tail = Metric::total(Total::Tail).to_string();
        let (metric, values) = [tail.as_str()].into_iter().chain(others).find_map(values)?;
        let is_under =
            |a: &Estimate, b: &Estimate| a.high.unwrap_or(a.mean) < b.low.unwrap_or(b.mean);
        let mut pairs = 0;
        let mut agreeing = 0;
        let mut concordance = 0.0;
        for (a, b) in (0..values.len())
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .map(|(a, b)| (values[a], values[b]))
        {
            let product = (a.0 - b.0) * (a.1.mean - b.1.mean);
            concordance += f64::from(product > 0.0) - f64::from(product < 0.0);
            if is_under(&a.1, &b.1) || is_under(&b.1, &a.1) {
                pairs += 1;
                agreeing += usize::from(product > 0.0);
            }
        }
        let sign = if more_is_better(&metric) { -1.0 } else { 1.0 };
        let best = |of: fn(&(f64, Estimate)) -> f64| {
            (0..values.len())
                .min_by(|&a, &b| (sign * of(&values[a])).total_cmp(&(sign * of(&values[b]))))
        };
        let kendall_tau = 2.0 * concordance / (values.len() * (values.len() - 1)) as f64;
        Some(Self {
            pairs,
            agreeing,
            kendall_tau,
            best_simulated: best(|value| value.0)?,
            best_measured: best(|value| value.1.mean)?,
            metric,
        })
    }
}
