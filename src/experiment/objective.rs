//! What a calibration or a heuristic is to improve: one metric, or several with weights.

use std::fmt;

use serde_json::Value;

use crate::Error;
use crate::results::metrics::{self, Metric, MetricUnit};
use crate::scenario::Document;

/// Metrics and their weights. Several make a weighted geometric mean, so that their units do not
/// matter: with equal weights, 1% of one is worth 1% of another.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Objective(Vec<(Metric, f64)>);

impl Objective {
    /// Reads `KEY`, or `KEY:WEIGHT, KEY:WEIGHT`, in which a weight of 1 may be left out.
    pub fn parse(text: &str, document: &Document) -> Result<Self, Error> {
        // A workload's name may have the separators in it.
        if let Ok(metric) = Metric::parse(text, document) {
            return Ok(Self(vec![(metric, 1.0)]));
        }
        let remedy = "write it like mice.fct_us.p99:2,job.iteration_us.p99";
        let term = |term: &str| {
            let (key, weight) = term.rsplit_once([':', '=']).unwrap_or((term, "1"));
            let number = weight.trim().parse::<f64>().ok().filter(|n| n.is_finite() && *n > 0.0);
            let not_a_weight =
                || Error::new("", format!("`{weight}` is no weight above 0"), remedy);
            let metric = Metric::parse(key, document).map_err(|error| {
                let is_formula = key.contains(['+', '*', '^']);
                if is_formula { Error::new("", "formulas are not read", remedy) } else { error }
            });
            Ok((metric?, number.ok_or_else(not_a_weight)?))
        };
        text.split(',').map(term).collect::<Result<_, _>>().map(Self)
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.0.iter().map(|(metric, _)| metric)
    }

    /// Among several metrics, those of which more is better enter as their reciprocals.
    pub fn more_is_better(&self) -> bool {
        matches!(&self.0[..], [(metric, _)] if metric.more_is_better())
    }

    /// The objective's value in the JSON of a result, if that has every metric.
    pub fn of(&self, result: &Value) -> Option<f64> {
        if let [(metric, _)] = &self.0[..] {
            return metric.of(result)?.as_f64();
        }
        let logarithms = self.0.iter().map(|(metric, weight)| {
            let logarithm = metric.of(result)?.as_f64()?.max(floor(metric)).ln();
            Some(weight * if metric.more_is_better() { -logarithm } else { logarithm })
        });
        let weights: f64 = self.0.iter().map(|(_, weight)| weight).sum();
        Some((logarithms.sum::<Option<f64>>()? / weights).exp())
    }

    /// What smaller values count as, since a ratio to 0 has no meaning.
    pub fn floor(&self) -> f64 {
        match &self.0[..] {
            [(metric, _)] => floor(metric),
            _ => f64::MIN_POSITIVE,
        }
    }
}

fn floor(metric: &Metric) -> f64 {
    if metric.more_is_better() || metric.unit() == MetricUnit::Share { 1e-4 } else { 1.0 }
}

/// In the form whose unit [`metrics::unit`] knows.
impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let [(metric, _)] = &self.0[..] {
            return metric.fmt(f);
        }
        let terms = self.0.iter().map(|(metric, weight)| format!("{metric}:{weight}"));
        f.write_str(&Vec::from_iter(terms).join(metrics::TERM_SEPARATOR))
    }
}
