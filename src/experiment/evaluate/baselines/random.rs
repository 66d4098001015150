//! Tries settings at random, and keeps the best.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::experiment::heuristics::{Context, Failure, Offline, Proposal, Settings, Trial};

pub(in crate::experiment) struct RandomSearch<'a> {
    context: &'a Context,
    dice: Xoshiro256PlusPlus,
    /// By its violations, and then its cost.
    best: Option<((usize, f64), Settings)>,
}

impl<'a> RandomSearch<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, dice: SeedableRng::seed_from_u64(context.seed), best: None }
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
        let kmin = 10_000 << self.dice.random_range(0..9u32);
        let kmax = kmin << self.dice.random_range(1..5u32);
        let pmax = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0][self.dice.random_range(0..7u32) as usize];
        Ok(Proposal::Try(super::with_alpha(
            self.context,
            self.context.ecn(kmin, kmax, pmax),
            2f64.powi(self.dice.random_range(-6..3)),
        )))
    }
}
