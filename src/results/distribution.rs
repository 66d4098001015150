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
#[derive(Debug, Clone, Default)]
pub(crate) struct Distribution {
    /// All the values while they are few. A histogram is large, and a run may have a thousand.
    few: Vec<u64>,
    many: Option<Histogram<u64>>,
    sum: u128,
    max: u64,
}

impl Distribution {
    const FEW: usize = 16_384;
    /// The histogram can grow to hold this much.
    const LARGEST: u64 = 1 << 60;

    pub fn record(&mut self, millionths: u64) {
        let value = millionths.min(Self::LARGEST);
        (self.sum, self.max) = (self.sum + u128::from(value), self.max.max(value));
        self.few.push(value);
        self.spill();
    }

    pub fn merge(&mut self, other: &Self) {
        (self.sum, self.max) = (self.sum + other.sum, self.max.max(other.max));
        self.few.extend(&other.few);
        if let Some(many) = &other.many {
            self.many.get_or_insert_with(histogram).add(many).expect("it resizes itself");
        }
        self.spill();
    }

    fn spill(&mut self) {
        if self.many.is_some() || self.few.len() > Self::FEW {
            let many = self.many.get_or_insert_with(histogram);
            self.few.drain(..).for_each(|value| many.record(value).expect("it resizes itself"));
        }
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let mut few = self.few.clone();

        let count = Some(self.many.as_ref().map_or(few.len() as u64, Histogram::len))
            .filter(|&count| count > 0)?;
        let mut at = |percent: usize| match &self.many {
            Some(many) => many.value_at_percentile(percent as f64).min(self.max),
            None => *few.select_nth_unstable((percent * self.few.len()).div_ceil(100) - 1).1,
        };
        let [mean, p50, p95, p99, max] =
            [(self.sum / u128::from(count)) as u64, at(50), at(95), at(99), self.max]
                .map(|value| value as f64 / 1e6);
        Some(Percentiles { mean, p50, p95, p99, max })
    }
}

fn histogram() -> Histogram<u64> {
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
        let mut few = Distribution::default();
        assert_eq!(few.percentiles(), None);
        [3, 1, 4, 2].into_iter().for_each(|value| few.record(value * 1_000_001));
        assert_eq!(few.percentiles().map(|few| (few.p50, few.p95)), Some((2.000_002, 4.000_004)));
    }
}
