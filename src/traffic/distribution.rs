//! A cumulative distribution of sizes, with straight lines between its points.

use rand::RngExt;

use crate::scenario::Error;
use crate::topology::hash::Random;

/// Sizes and shares, from a share of 0 to one of 1.
#[derive(Debug, Clone)]
pub(super) struct Distribution(Vec<(f64, f64)>);

impl Distribution {
    pub fn fixed(size: u64) -> Self {
        Self(vec![(size as f64, 0.0), (size as f64, 1.0)])
    }

    /// `key` names the points in the scenario.
    pub fn new(key: &str, points: impl Iterator<Item = (u64, f64)>) -> Result<Self, Error> {
        let mut points = Vec::from_iter(points.map(|(size, share)| (size as f64, share)));
        let rising = points.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1);
        if !rising || points.last().is_none_or(|last| last.0 == 0.0 || last.1 != 1.0) {
            return Err(Error::new(
                key,
                "is not a cumulative distribution",
                "list rising [size, share] points that end at a share of 1",
            ));
        }
        // All draws within the first point's share have exactly its size.
        points.insert(0, (points[0].0, 0.0));
        Ok(Self(points))
    }

    pub fn mean(&self) -> f64 {
        self.0.windows(2).map(|pair| (pair[0].0 + pair[1].0) / 2.0 * (pair[1].1 - pair[0].1)).sum()
    }

    /// A size of at least 1.
    pub fn draw(&self, random: &mut Random) -> u64 {
        let share: f64 = random.random();
        let above = self.0.partition_point(|point| point.1 <= share);
        let low = self.0[above - 1];
        let high = self.0[above];
        let size = low.0 + (high.0 - low.0) * (share - low.1) / (high.1 - low.1);
        (size.round() as u64).max(1)
    }
}
