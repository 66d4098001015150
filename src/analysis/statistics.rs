//! Means over seeds with Student's intervals, and distributions as quantiles.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

pub(crate) const CONFIDENCE: f64 = 0.95;

/// NaN if there are no values.
pub(crate) fn mean(values: impl IntoIterator<Item = impl Borrow<f64>>) -> f64 {
    let add = |(sum, count), value: f64| (sum + value, count + 1.0);
    let (sum, count) = values.into_iter().map(|value| *value.borrow()).fold((0.0, 0.0), add);
    sum / count
}

/// A mean and its confidence interval. One value gives no interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub mean: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
}

impl Estimate {
    /// The mean with its 95% interval, or `None` if there are no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        Self::with_confidence(CONFIDENCE, values)
    }

    /// As [`Self::of`], at another confidence level.
    pub fn with_confidence(confidence: f64, values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values = Vec::from_iter(values);
        let first = *values.first()?;
        let count = values.len() as f64;
        // Summing the differences from the first value keeps the mean of equal values exact.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let variance =
            values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0);
        let half_width = StudentsT::new(0.0, 1.0, count - 1.0)
            .ok()
            .map(|t| t.inverse_cdf((1.0 + confidence) / 2.0) * (variance / count).sqrt());
        Some(Self {
            mean,
            low: half_width.map(|half_width| mean - half_width),
            high: half_width.map(|half_width| mean + half_width),
        })
    }

    /// The estimate of a rising function of the mean.
    pub fn map(self, function: fn(f64) -> f64) -> Self {
        Self {
            mean: function(self.mean),
            low: self.low.map(function),
            high: self.high.map(function),
        }
    }

    /// Whether the whole interval is above zero.
    pub fn is_above_zero(self) -> bool {
        self.low > Some(0.0)
    }

    /// Whether the whole interval is below zero.
    pub fn is_below_zero(self) -> bool {
        self.high.is_some_and(|high| high < 0.0)
    }
}

/// The sample variance, which is 0 for fewer than two values.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let Some(&first) = values.first().filter(|_| values.len() > 1) else { return 0.0 };
    let count = values.len() as f64;
    let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)
}

/// The values in order or, if there are over a hundred, the middle one of each hundredth.
pub(crate) fn quantiles(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    let count = values.len().min(100);
    (0..count).map(|index| values[(2 * index + 1) * values.len() / (2 * count)]).collect()
}

/// The Wasserstein distance between two sorted samples: the area between their CDFs.
pub(crate) fn wasserstein_distance(a: &[f64], b: &[f64]) -> f64 {
    // Probability is counted in units of one over the product of the lengths.
    let whole = a.len() * b.len();
    let mut done = 0;
    let mut area = 0.0;
    while done < whole {
        let i = done / b.len();
        let j = done / a.len();
        let next = ((i + 1) * b.len()).min((j + 1) * a.len());
        area += (a[i] - b[j]).abs() * (next - done) as f64;
        done = next;
    }
    area / whole as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_distance_is_how_far_the_values_must_move() {
        assert_eq!(wasserstein_distance(&[1.0, 2.0], &[4.0, 5.0]), 3.0);
        // A sixth of the weight moves up by 3, and a sixth down by 3.
        assert_eq!(wasserstein_distance(&[0.0, 6.0], &[0.0, 3.0, 6.0]), 1.0);
        let spread = quantiles((0..1000).rev().map(f64::from).collect());
        assert_eq!((spread.len(), spread[0], spread[99]), (100, 5.0, 995.0));
    }

    #[test]
    fn intervals_follow_the_table_of_t() {
        // A deviation of √2.5 over five values, and t = 2.776 for four degrees of freedom.
        let five = Estimate::of([1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!(
            five.mean == 3.0 && (five.high.unwrap() - 3.0 - 2.776 * 0.5f64.sqrt()).abs() < 1e-3
        );
        assert_eq!(
            Estimate::of([0.1; 3]),
            Some(Estimate { mean: 0.1, low: Some(0.1), high: Some(0.1) })
        );
        assert_eq!((Estimate::of([7.0]).unwrap().low, Estimate::of([])), (None, None));
    }
}
