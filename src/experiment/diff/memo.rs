//! Keeps the runs of one diff, as screening and comparing ask for many of the same.

use std::collections::HashMap;
use std::sync::Mutex;

use indexmap::{IndexMap, IndexSet};

use crate::Scenario;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::results::RunSummary;

#[derive(Default)]
pub(super) struct Memo(Mutex<Runs>);

#[derive(Default)]
struct Runs {
    /// The JSON of each scenario that has been run.
    scenarios: IndexSet<String>,
    /// By the index in `scenarios`, and the seed.
    summaries: HashMap<(usize, u64), RunSummary>,
}

impl Memo {
    /// The summaries by scenario and then by seed. Only new runs are simulated.
    pub fn run_all(
        &self,
        runner: &Runner,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<RunSummary>, Abort> {
        let mut runs = self.0.lock().expect("nothing panics under the lock");
        let mut wanted = Vec::new();
        for scenario in scenarios {
            let (index, _) = runs.scenarios.insert_full(scenario.to_json());
            wanted.extend(seeds.iter().map(|&seed| ((index, seed), scenario)));
        }
        let new = wanted.iter().copied().filter(|(key, _)| !runs.summaries.contains_key(key));
        let new = Vec::from_iter(IndexMap::<_, _>::from_iter(new));
        (runner.progress)((wanted.len() - new.len()) as u64, 0);
        let made = runner.map(&new, |((_, seed), scenario)| runner.run_seed(scenario, *seed))?;
        runs.summaries.extend(new.iter().map(|(key, _)| *key).zip(made));
        Ok(wanted.iter().map(|(key, _)| runs.summaries[key].clone()).collect())
    }
}
