//! A Gaussian process over the ladders: what the runs so far suggest of the points not yet run.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

#[cfg(test)]
thread_local! {
    /// The correlations that this thread has computed, which are the unit of the search's work.
    pub(super) static CORRELATIONS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// The covariance function's hyperparameters.
#[derive(Debug, Clone)]
pub(super) struct Kernel {
    /// Each coordinate's length scale: how far it must move to change the outcome, with its range as 1.
    length_scales: Vec<f64>,
    /// The length scales that were expected before any run.
    expected: Vec<f64>,
    /// The share of the variance that is noise.
    noise: f64,
}

impl Kernel {
    pub fn new(expected: Vec<f64>) -> Self {
        Self { length_scales: expected.clone(), expected, noise: 0.05 }
    }

    /// The Matérn 5/2 correlation of two positions.
    pub fn correlation(&self, a: &[f64], b: &[f64]) -> f64 {
        #[cfg(test)]
        CORRELATIONS.set(CORRELATIONS.get() + 1);
        let squares: f64 = a
            .iter()
            .zip(b)
            .zip(&self.length_scales)
            .map(|((a, b), length)| (a - b) * (a - b) / (length * length))
            .sum();
        let distance = (5.0 * squares).sqrt();
        (1.0 + distance + distance * distance / 3.0) * (-distance).exp()
    }

    /// One round of coordinate search for the hyperparameters of highest likelihood.
    pub fn refit(&mut self, positions: &[Vec<f64>], values: &[f64]) {
        // A weak prior on the length scales keeps a few points from ruling a knob out.
        let log_posterior = |kernel: &Self| {
            let ratios = kernel.length_scales.iter().zip(&kernel.expected).map(|(a, b)| a / b);
            Surrogate::new(kernel, positions, values).log_likelihood
                - ratios.map(|ratio| ratio.ln().powi(2) / 3.0).sum::<f64>()
        };
        let mut best = log_posterior(self);
        for (parameter, factor) in (0..=self.length_scales.len())
            .flat_map(|parameter| [(parameter, 1.6), (parameter, 0.625)])
        {
            let mut other = self.clone();
            match other.length_scales.get_mut(parameter) {
                Some(length) => *length = (*length * factor).clamp(0.1, 20.0),
                None => other.noise = (other.noise * factor * factor).clamp(1e-3, 0.5),
            }
            let posterior = log_posterior(&other);
            if posterior > best {
                best = posterior;
                *self = other;
            }
        }
    }
}

/// A Gaussian process that is conditioned on the values at some positions.
pub(super) struct Surrogate<'a> {
    kernel: &'a Kernel,
    positions: &'a [Vec<f64>],
    cholesky: Cholesky<f64, Dyn>,
    weights: DVector<f64>,
    mean: f64,
    variance: f64,
    log_likelihood: f64,
}

impl<'a> Surrogate<'a> {
    pub fn new(kernel: &'a Kernel, positions: &'a [Vec<f64>], values: &[f64]) -> Self {
        let count = positions.len();
        // Cholesky's method reads only the lower triangle.
        let entry = |row: usize, column: usize| match row.cmp(&column) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => 1.0 + kernel.noise,
            std::cmp::Ordering::Greater => kernel.correlation(&positions[row], &positions[column]),
        };
        let cholesky = Cholesky::new(DMatrix::from_fn(count, count, entry))
            .expect("the noise keeps the matrix positive definite");
        // The generalised mean counts a cluster of points as about one.
        let ones = cholesky.solve(&DVector::repeat(count, 1.0));
        let mean = ones.dot(&DVector::from_column_slice(values)) / ones.sum();
        let offsets = DVector::from_iterator(count, values.iter().map(|value| value - mean));
        let weights = cholesky.solve(&offsets);
        let variance = (offsets.dot(&weights) / count as f64).max(1e-12);
        let log_likelihood = -(count as f64 * variance.ln() + cholesky.ln_determinant()) / 2.0;
        Self { kernel, positions, cholesky, weights, mean, variance, log_likelihood }
    }

    fn correlations(&self, position: &[f64]) -> DVector<f64> {
        DVector::from_iterator(
            self.positions.len(),
            self.positions.iter().map(|known| self.kernel.correlation(known, position)),
        )
    }

    pub fn mean_at(&self, position: &[f64]) -> f64 {
        self.mean + self.correlations(position).dot(&self.weights)
    }

    /// The posterior mean and standard deviation.
    pub fn predict(&self, position: &[f64]) -> (f64, f64) {
        let mut correlations = self.correlations(position);
        let expected = self.mean + correlations.dot(&self.weights);
        self.cholesky.l_dirty().solve_lower_triangular_mut(&mut correlations);
        (expected, (self.variance * (1.0 - correlations.norm_squared()).max(1e-9)).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn learns_a_parabola_and_that_the_other_knob_has_no_effect() {
        let positions: Vec<Vec<f64>> = (0..30)
            .map(|index| vec![f64::from(index) / 29.0, f64::from(index * 7 % 30) / 29.0])
            .collect();
        let values: Vec<f64> =
            positions.iter().map(|position| (position[0] - 0.3) * (position[0] - 0.3)).collect();
        let mut kernel = Kernel::new(vec![0.8; 2]);
        (0..8).for_each(|_| kernel.refit(&positions, &values));
        let surrogate = Surrogate::new(&kernel, &positions, &values);
        assert!(kernel.length_scales[1] > 3.0 * kernel.length_scales[0], "{kernel:?}");
        assert!((surrogate.mean_at(&[0.8, 0.1]) - 0.25).abs() < 0.01);
        assert!(surrogate.predict(&[3.0, 0.5]).1 > 5.0 * surrogate.predict(&[0.5, 0.5]).1);
    }
}
