//! Percentiles of any number of values in bounded memory.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// A summary of a distribution. Percentiles are nearest-rank, to 0.1%; the mean and maximum are
/// exact.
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
    /// The maximum.
    pub max: f64,
}

/// Collects values in millionths of a unit. It uses only integers, so the order of merging cannot
/// change a digit.
#[derive(Debug, Clone, Default)]
pub(crate) struct Distribution {
    /// Every value, until there are over `MAX_EXACT`. A histogram is large, and a run may have a
    /// thousand.
    exact: Vec<u64>,
    histogram: Option<Histogram<u64>>,
    sum: u128,
    max: u64,
}

impl Distribution {
    const MAX_EXACT: usize = 16_384;
    /// The largest value that the histogram can grow to hold.
    const MAX_VALUE: u64 = 1 << 60;

    pub fn record(&mut self, millionths: u64) {
        let value = millionths.min(Self::MAX_VALUE);
        self.sum += u128::from(value);
        self.max = self.max.max(value);
        self.exact.push(value);
        self.spill();
    }

    pub fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.max = self.max.max(other.max);
        self.exact.extend(&other.exact);
        if let Some(histogram) = &other.histogram {
            self.histogram
                .get_or_insert_with(new_histogram)
                .add(histogram)
                .expect("the histogram resizes itself");
        }
        self.spill();
    }

    /// Moves the exact values into the histogram once they are too many.
    fn spill(&mut self) {
        if self.histogram.is_some() || self.exact.len() > Self::MAX_EXACT {
            let histogram = self.histogram.get_or_insert_with(new_histogram);
            self.exact
                .drain(..)
                .for_each(|value| histogram.record(value).expect("the histogram resizes itself"));
        }
    }

    /// The number of values, and their sum in millionths.
    pub fn count_and_sum(&self) -> (u64, u128) {
        (self.histogram.as_ref().map_or(self.exact.len() as u64, Histogram::len), self.sum)
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let count = Some(self.count_and_sum().0).filter(|&count| count > 0)?;
        let mut exact = self.exact.clone();
        let mut percentile = |percent: usize| match &self.histogram {
            Some(histogram) => histogram.value_at_percentile(percent as f64).min(self.max),
            None => *exact.select_nth_unstable((percent * self.exact.len()).div_ceil(100) - 1).1,
        };
        let [mean, p50, p95, p99, max] = [
            (self.sum / u128::from(count)) as u64,
            percentile(50),
            percentile(95),
            percentile(99),
            self.max,
        ]
        .map(|value| value as f64 / 1e6);
        Some(Percentiles { mean, p50, p95, p99, max })
    }
}

fn new_histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are allowed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_halves_give_nearest_rank_percentiles() {
        let mut halves = [Distribution::default(), Distribution::default()];
        (1..=40_000u64).for_each(|value| halves[value as usize % 2].record(value * 1_000_000));
        let [mut all, other] = halves;
        all.merge(&other);
        let found = all.percentiles().unwrap();
        assert_eq!((found.mean, found.max), (20_000.5, 40_000.0));
        for (found, rank) in [(found.p50, 20_000.0), (found.p95, 38_000.0), (found.p99, 39_600.0)] {
            assert!((found / rank - 1.0).abs() <= 0.001, "{found} for {rank}");
        }
        let mut exact = Distribution::default();
        assert_eq!(exact.percentiles(), None);
        [3, 1, 4, 2].into_iter().for_each(|value| exact.record(value * 1_000_001));
        assert_eq!(
            exact.percentiles().map(|exact| (exact.p50, exact.p95)),
            Some((2.000_002, 4.000_004))
        );
    }
}
