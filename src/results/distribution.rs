//! Percentiles of any number of values in bounded memory.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// A distribution in brief. Percentiles are nearest-rank, to 0.1%; the mean and maximum are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The largest.
    pub max: f64,
}

/// Millionths of a unit. All of it is integers, so the order of merging cannot change a digit.
#[derive(Debug, Clone)]
pub(crate) struct Distribution {
    histogram: Histogram<u64>,
    sum: u128,
    min: u64,
    max: u64,
}

impl Default for Distribution {
    fn default() -> Self {
        let histogram = Histogram::new(3).expect("three digits are allowed");
        Self { histogram, sum: 0, min: u64::MAX, max: 0 }
    }
}

impl Distribution {
    /// The histogram can grow to hold this much.
    const LARGEST: u64 = 1 << 60;

    pub fn record(&mut self, millionths: u64) {
        let value = millionths.min(Self::LARGEST);
        self.histogram.record(value).expect("it resizes itself");
        self.sum += u128::from(value);
        self.min = self.min.min(value);
        self.max = self.max.max(value);
    }

    pub fn merge(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("it resizes itself");
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let count = Some(self.histogram.len()).filter(|&count| count > 0)?;
        let at = |quantile| {
            self.histogram.value_at_quantile(quantile).clamp(self.min, self.max) as f64 / 1e6
        };
        Some(Percentiles {
            mean: (self.sum / u128::from(count)) as f64 / 1e6,
            p50: at(0.5),
            p95: at(0.95),
            p99: at(0.99),
            max: self.max as f64 / 1e6,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_halves_give_nearest_rank_percentiles() {
        let mut halves = [Distribution::default(), Distribution::default()];
        (1..=200u64).for_each(|value| halves[value as usize % 2].record(value * 1_000_000));
        let [mut all, other] = halves;
        all.merge(&other);
        let found = all.percentiles().unwrap();
        assert_eq!((found.mean, found.max), (100.5, 200.0));
        for (found, rank) in [(found.p50, 100.0), (found.p95, 190.0), (found.p99, 198.0)] {
            assert!((found / rank - 1.0).abs() <= 0.001, "{found} for {rank}");
        }
        assert_eq!(Distribution::default().percentiles(), None);
    }
}
