//! Whether the simulation and the lab put the settings in the same order.

use serde::{Deserialize, Serialize};

use super::Compared;
use crate::analysis::more_is_better;
use crate::analysis::statistics::Estimate;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ranking {
    pub metric: String,
    /// Pairs of settings whose intervals in the lab are apart, and those of them that are simulated in that order.
    pub pairs: usize,
    pub agreeing: usize,
    /// Over all pairs.
    pub kendall_tau: f64,
    /// As places in `points`.
    pub best_simulated: usize,
    pub best_measured: usize,
}

impl Ranking {
    /// By the tail, which `calibrate` goes by, or else by the first metric that the lab has throughout.
    pub fn of(points: &[Compared]) -> Option<Self> {
        let values = |metric: &str| {
            let of_point = |point: &Compared| {
                let figure =
                    &point.metrics.iter().find(|line| line.figure.metric == metric)?.figure;
                Some((figure.simulated, figure.measured?))
            };
            Some((metric.to_owned(), points.iter().map(of_point).collect::<Option<Vec<_>>>()?))
        };
        let others = points.get(1)?.metrics.iter().map(|line| line.figure.metric.as_str());
        let (metric, values) = ["totals.tail_us"].into_iter().chain(others).find_map(values)?;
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
                (pairs, agreeing) = (pairs + 1, agreeing + usize::from(product > 0.0));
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
