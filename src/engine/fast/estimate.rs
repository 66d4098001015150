//! The mean of a series of times that may still be drifting, and how well it is known.

/// Both are in the unit of the times.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Estimate {
    pub mean: f64,
    pub standard_error: f64,
}

impl Estimate {
    /// The error is that of independent times or, if it is larger, the drift between the halves.
    pub fn of(times: &[f64]) -> Self {
        let mean_of = |times: &[f64]| times.iter().sum::<f64>() / times.len().max(1) as f64;
        let mean = mean_of(times);
        if times.len() < 2 {
            return Self { mean, standard_error: 0.0 };
        }
        let count = times.len() as f64;
        let squares: f64 = times.iter().map(|time| (time - mean).powi(2)).sum();
        let (older, newer) = times.split_at(times.len() / 2);
        let drift = (mean_of(newer) - mean_of(older)) / 2.0;
        Self { mean, standard_error: (squares / (count - 1.0) / count).sqrt().max(drift.abs()) }
    }

    /// Allows for a rise since some earlier times. A fall ends as the rates find their shares, but
    /// rates that are cut faster than they recover go on sinking.
    pub fn after(self, earlier: &[f64]) -> Self {
        let rise = if earlier.is_empty() { 0.0 } else { self.mean - Self::of(earlier).mean };
        Self { standard_error: self.standard_error.max(rise / 2.0), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_counts_for_more_than_the_same_times_in_another_order() {
        // The variance is 4/3, so the mean of four has an error of √(1/3).
        let mixed = Estimate::of(&[9.0, 11.0, 11.0, 9.0]);
        assert_eq!(mixed, Estimate { mean: 10.0, standard_error: (1.0f64 / 3.0).sqrt() });
        assert_eq!(Estimate::of(&[9.0, 9.0, 11.0, 11.0]).standard_error, 1.0);
    }
}
