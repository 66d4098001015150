//! Runs many simulations in parallel, and keeps a summary of each.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::ThreadPool;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Abort;
use super::forecast::Forecast;
use crate::analysis::statistics::quantiles;
use crate::results::RunSummary;
use crate::scenario::json;
use crate::{Error, Scenario, Simulation};

/// The limit on the runs of one command.
pub(crate) const MAX_RUNS: u64 = 200_000;

/// Callback for each finished run or case, given its index and outcome.
pub(crate) type OnRunEnd<'a, R> = &'a (dyn Fn(usize, &R) -> Result<(), Error> + Sync);

/// Runs each scenario on each seed on other machines. The summaries come by scenario, then by seed.
pub(crate) type RemoteRunner<'a> =
    &'a (dyn Fn(&[Scenario], &[u64]) -> Result<Vec<RunSummary>, Abort> + Sync);

/// The outcomes of finished runs, which outlast the command so that it can resume. `run` is a text
/// that tells a run from all others.
pub(crate) trait KeptRuns: Sync {
    fn get(&self, run: &str) -> Option<Value>;
    fn keep(&self, run: &str, outcome: &Value) -> Result<(), Error>;
}

/// Adds this command's own runs to those that are `kept`, so that it makes none twice.
pub(super) struct RememberedRuns<'a> {
    kept: Option<&'a dyn KeptRuns>,
    own: Mutex<BTreeMap<String, Value>>,
}

impl<'a> RememberedRuns<'a> {
    pub fn new(kept: Option<&'a dyn KeptRuns>) -> Self {
        Self { kept, own: Mutex::default() }
    }
}

impl KeptRuns for RememberedRuns<'_> {
    fn get(&self, run: &str) -> Option<Value> {
        let own = self.own.lock().expect("nothing panics under the lock").get(run).cloned();
        own.or_else(|| self.kept?.get(run))
    }

    fn keep(&self, run: &str, outcome: &Value) -> Result<(), Error> {
        self.own.lock().expect("nothing panics under the lock").insert(run.into(), outcome.clone());
        self.kept.map_or(Ok(()), |kept| kept.keep(run, outcome))
    }
}

/// Runs simulations on a thread pool. Each has one thread, so results do not depend on the size of
/// the pool.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub pool: &'a ThreadPool,
    pub interrupted: &'a AtomicBool,
    /// Progress callback, given the numbers of newly finished and newly planned runs.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
    /// Callback before the work, given the cost of its mean run and the number of runs.
    pub estimate: &'a (dyn Fn(Forecast, usize) + Sync),
    /// If set, [`Self::trials`] uses this in place of the pool.
    pub remote: Option<RemoteRunner<'a>>,
    pub kept: Option<&'a dyn KeptRuns>,
}

impl Runner<'_> {
    /// Adds `runs` to the total that progress is shown against.
    pub fn add_planned(&self, runs: usize) {
        (self.progress)(0, runs as u64);
    }

    /// Gives the estimate for work that has so many runs of each cost.
    pub fn announce(&self, kinds: &[(Forecast, usize)]) {
        (self.estimate)(Forecast::mean(kinds), kinds.iter().map(|(_, runs)| runs).sum());
    }

    /// Runs `scenario` with `seed` on the calling thread.
    pub fn run_seed(&self, scenario: &Scenario, seed: u64) -> Result<RunSummary, Abort> {
        let scenario = scenario.with("seed", &seed.to_string())?;
        let run = self.kept.map_or(String::new(), |_| scenario.to_json());
        if let Some(summary) = self.recall(&run) {
            (self.progress)(1, 0);
            return Ok(summary);
        }
        let (summary, _) = self.simulate(&scenario)?;
        self.keep(&run, &summary)?;
        Ok(summary)
    }

    /// The outcome of `run`, if an earlier command kept it.
    pub fn recall<R: DeserializeOwned>(&self, run: &str) -> Option<R> {
        R::deserialize(self.kept?.get(run)?).ok()
    }

    pub fn keep(&self, run: &str, outcome: &impl Serialize) -> Result<(), Error> {
        self.kept.map_or(Ok(()), |kept| kept.keep(run, &json(outcome)))
    }

    /// Runs `scenario` on the calling thread, and returns the finished simulation too.
    pub fn simulate(&self, scenario: &Scenario) -> Result<(RunSummary, Simulation), Abort> {
        let is_interrupted = || self.interrupted.load(Ordering::Relaxed);
        if is_interrupted() {
            return Err(Abort::Interrupted);
        }
        let mut simulation = Simulation::new(scenario)?;
        let result = simulation.run_without_diagnosis(is_interrupted).ok_or(Abort::Interrupted)?;
        (self.progress)(1, 0);
        Ok((RunSummary::new(&result), simulation))
    }

    /// Maps `items` in parallel, keeping their order. Of several errors it returns that of the
    /// earliest item, whichever happened first.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R, Abort> + Sync + Send,
    ) -> Result<Vec<R>, Abort> {
        let results = Vec::from_iter(items.iter().map(|_| Mutex::new(None)));
        self.for_each_index(items.len(), &|index| {
            let result = work(&items[index]);
            *results[index].lock().expect("only this task locks it") = Some(result);
        });
        let results = results.into_iter().map(|result| result.into_inner().ok().flatten());
        results.map(|result| result.expect("every item was run")).collect()
    }

    /// This is not generic, so that rayon's iterators are compiled only once.
    fn for_each_index(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.pool.install(|| (0..count).into_par_iter().with_max_len(1).for_each(work));
    }

    /// Runs each scenario on each seed. The summaries are indexed by scenario, then by seed.
    pub fn run_all(
        &self,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<Vec<RunSummary>>, Abort> {
        let runs: Vec<_> = scenarios
            .iter()
            .flat_map(|scenario| seeds.iter().map(move |&seed| (scenario, seed)))
            .collect();
        let summaries = match self.remote {
            Some(remote) if !runs.is_empty() => remote(scenarios, seeds)?,
            _ => self.map(&runs, |(scenario, seed)| self.run_seed(scenario, *seed))?,
        };
        let mut summaries = summaries.into_iter();
        Ok(scenarios.iter().map(|_| summaries.by_ref().take(seeds.len()).collect()).collect())
    }
}

/// Checks that each scenario can be built, and pairs the cost of its run with `runs`.
pub(crate) fn costs<'a>(
    scenarios: impl IntoIterator<Item = &'a Scenario>,
    runs: usize,
) -> Result<Vec<(Forecast, usize)>, Error> {
    scenarios.into_iter().map(|each| Ok((Simulation::new(each)?.forecast(), runs))).collect()
}

/// `count` consecutive seeds, starting `skipped` after the scenario's own.
pub(crate) fn seeds(scenario: &Scenario, skipped: u64, count: u64) -> Vec<u64> {
    (skipped..skipped + count).map(|index| scenario.document.seed.0.wrapping_add(index)).collect()
}

/// Refuses more than [`MAX_RUNS`].
pub(crate) fn check_run_limit(runs: u64, remedy: &str) -> Result<(), Error> {
    if runs > MAX_RUNS {
        return Err(Error::new(
            "",
            format!("{runs} runs are over the limit of {MAX_RUNS}"),
            remedy,
        ));
    }
    Ok(())
}

/// The quantiles of each workload's FCTs, from each flow's workload and FCT.
pub(crate) fn fct_quantiles(
    flows: impl Iterator<Item = (String, Option<f64>)>,
) -> BTreeMap<String, Vec<f64>> {
    let mut fcts = BTreeMap::<String, Vec<f64>>::new();
    flows.for_each(|(workload, fct)| fcts.entry(workload).or_default().extend(fct));
    fcts.into_iter().map(|(name, fcts)| (name, quantiles(fcts))).collect()
}
