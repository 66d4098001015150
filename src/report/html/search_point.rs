//! One point that `sweep` or `calibrate` ran, as their charts need it.

use std::cmp::Ordering;

use indexmap::IndexMap;

use super::exact::exact_estimate;
use crate::analysis::statistics::Estimate;
use crate::report::chart::{BLUE, Colour, GREY, Shape};
use crate::report::layout::metric_label;
use crate::results::measured::{ChangedKeys, settings_label};
use crate::results::metrics::{self, more_is_better};

pub(super) struct SearchPoint {
    pub settings: ChangedKeys,
    pub metrics: IndexMap<String, Estimate>,
    pub is_safe: bool,
}

impl SearchPoint {
    /// A metric's mean, signed so that less is better.
    pub fn cost(&self, metric: &str) -> Option<f64> {
        Some(self.metrics.get(metric)?.mean * if more_is_better(metric) { -1.0 } else { 1.0 })
    }

    /// Orders safe points first, and then by their cost in `metric`.
    pub fn compare(&self, other: &Self, metric: &str) -> Ordering {
        let cost = |point: &Self| point.cost(metric).unwrap_or(f64::INFINITY);
        other.is_safe.cmp(&self.is_safe).then(cost(self).total_cmp(&cost(other)))
    }

    /// The shape, colour and legend entry that show whether the point is safe.
    pub fn marker(&self) -> (Shape, Colour, &'static str) {
        if self.is_safe { (Shape::Dot, BLUE, "safe") } else { (Shape::Cross, GREY, "not safe") }
    }

    pub fn tooltip(&self) -> String {
        let figures = self.metrics.iter().take(4).map(|(key, &value)| {
            format!("\n{}: {}", metric_label(key), exact_estimate(metrics::unit(key), value))
        });
        format!(
            "{}{}\n{}",
            settings_label(&self.settings),
            String::from_iter(figures),
            if self.is_safe { "safe" } else { "not safe" }
        )
    }
}
