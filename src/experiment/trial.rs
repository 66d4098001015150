//! Many runs at once, each kept in brief.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::ThreadPool;
use rayon::prelude::*;

use crate::analysis::statistics::quantiles;
use crate::results::RunSummary;
use crate::{Error, Scenario, Simulation};

/// The most runs of one command.
pub(crate) const MOST_RUNS: u64 = 200_000;

pub(crate) type Trial = RunSummary;

/// Why work was given up.
#[derive(Debug)]
pub(crate) enum Abort {
    Interrupted,
    Refused(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Is handed each item's number and outcome as it ends.
pub(crate) type OnRunEnd<'a, R> = &'a (dyn Fn(usize, &R) -> Result<(), Error> + Sync);

/// Makes each scenario's trial on each seed, on other machines.
pub(crate) type RemoteTrials<'a> =
    &'a (dyn Fn(&[Scenario], &[u64]) -> Result<Vec<RunSummary>, Abort> + Sync);

/// Gives each run one thread, so that what comes of them does not depend on how many there are.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub pool: &'a ThreadPool,
    pub interrupted: &'a AtomicBool,
    /// Told how many more runs have ended, and how many more are planned.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
    /// Used by [`Self::trials`] in place of the pool.
    pub elsewhere: Option<RemoteTrials<'a>>,
}

impl Runner<'_> {
    pub fn plan(&self, runs: usize) {
        (self.progress)(0, runs as u64);
    }

    pub fn trial(&self, scenario: &Scenario, seed: u64) -> Result<RunSummary, Abort> {
        Ok(self.simulate(&scenario.with("seed", &seed.to_string())?)?.0)
    }

    pub fn simulate(&self, scenario: &Scenario) -> Result<(RunSummary, Simulation), Abort> {
        let is_interrupted = || self.interrupted.load(Ordering::Relaxed);
        if is_interrupted() {
            return Err(Abort::Interrupted);
        }
        let mut simulation = Simulation::new(scenario)?;
        let result = simulation.measure(is_interrupted).ok_or(Abort::Interrupted)?;
        (self.progress)(1, 0);
        Ok((RunSummary::new(&result), simulation))
    }

    /// In the order of `items`. Of several errors it gives the first, whichever came soonest.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R, Abort> + Sync + Send,
    ) -> Result<Vec<R>, Abort> {
        let results: Vec<_> =
            self.pool.install(|| items.par_iter().with_max_len(1).map(work).collect());
        results.into_iter().collect()
    }

    /// Each scenario's trials, by seed.
    pub fn trials(
        &self,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<Vec<RunSummary>>, Abort> {
        let runs: Vec<_> = scenarios
            .iter()
            .flat_map(|scenario| seeds.iter().map(move |&seed| (scenario, seed)))
            .collect();
        let trials = match self.elsewhere {
            Some(elsewhere) if !runs.is_empty() => elsewhere(scenarios, seeds)?,
            _ => self.map(&runs, |(scenario, seed)| self.trial(scenario, *seed))?,
        };
        let mut trials = trials.into_iter();
        Ok(scenarios.iter().map(|_| trials.by_ref().take(seeds.len()).collect()).collect())
    }
}

/// `count` seeds in a row, leaving out the first `skipped` from the scenario's own on.
pub(crate) fn seeds(scenario: &Scenario, skipped: u64, count: u64) -> Vec<u64> {
    (skipped..skipped + count).map(|index| scenario.document.seed.0.wrapping_add(index)).collect()
}

pub(crate) fn check_runs(runs: u64, remedy: &str) -> Result<(), Error> {
    if runs > MOST_RUNS {
        return Err(Error::new(
            "",
            format!("{runs} runs are over the limit of {MOST_RUNS}"),
            remedy,
        ));
    }
    Ok(())
}

/// By workload, from each flow's workload and FCT.
pub(crate) fn fct_quantiles(
    flows: impl Iterator<Item = (String, Option<f64>)>,
) -> BTreeMap<String, Vec<f64>> {
    let mut fcts = BTreeMap::<String, Vec<f64>>::new();
    flows.for_each(|(workload, fct)| fcts.entry(workload).or_default().extend(fct));
    fcts.into_iter().map(|(name, fcts)| (name, quantiles(fcts))).collect()
}
