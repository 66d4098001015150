//! The `random-search` heuristic, which tries settings at random, and keeps the best.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::experiment::heuristics::{Context, Failure, Offline, Proposal, Settings, Trial};

pub(in crate::experiment) struct RandomSearch<'a> {
    context: &'a Context,
    rng: Xoshiro256PlusPlus,
    /// The best settings so far, after their score: the number of violations, and then the cost.
    best: Option<((usize, f64), Settings)>,
}

impl<'a> RandomSearch<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, rng: SeedableRng::seed_from_u64(context.seed), best: None }
    }
}

impl Offline for RandomSearch<'_> {
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure> {
        let Some(last) = last else { return Ok(Proposal::Try(Settings::new())) };
        let score = (last.violations.len(), last.cost.unwrap_or(f64::INFINITY));
        let best = self
            .best
            .take()
            .filter(|best| best.0 <= score)
            .unwrap_or((score, last.settings.clone()));
        if trials_left == 0 {
            return Ok(Proposal::Choose(best.1));
        }
        self.best = Some(best);
        let kmin = 10_000 << self.rng.random_range(0..9u32);
        let kmax = kmin << self.rng.random_range(1..5u32);
        let pmax = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0][self.rng.random_range(0..7u32) as usize];
        let alpha = 2f64.powi(self.rng.random_range(-6..3));
        Ok(Proposal::Try(self.context.ecn_and_alpha(kmin, kmax, pmax, alpha)))
    }
}
