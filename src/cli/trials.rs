//! A calibration's batches on Slurm, and `rocelab trials`, which is what their tasks run.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::shard;
use super::slurm::SlurmArray;
use super::status::ExitStatus;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::results::RunSummary;
use crate::store::shards::{Shard, TrialBatch};
use crate::{Error, Scenario};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    file: PathBuf,
    #[arg(long, requires = "out")]
    shard: Shard,
    #[command(flatten)]
    batch: Batch,
}

/// Runs each scenario on each seed, in a job array.
pub(super) fn run_on_slurm(
    slurm: &SlurmArray,
    runner: &Runner,
    scenarios: &[Scenario],
    seeds: &[u64],
) -> Result<Vec<RunSummary>, Abort> {
    let trials = TrialBatch::new(scenarios, seeds);
    let work = trials.work();
    let file = slurm.folders.write_trials(&trials, &work)?;
    let arguments = ["trials".into(), file.display().to_string()];
    let mut outcomes: Vec<Option<RunSummary>> = vec![None; work.items];
    slurm.run(&work, &arguments, &mut outcomes, &|_| (runner.progress)(1, 0))?;
    Ok(outcomes.into_iter().flatten().collect())
}

pub(super) fn trials(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let trials = TrialBatch::read(&arguments.file)?;
    shard::run(&arguments.batch, arguments.shard, &trials.work(), |runner, items, on_run_end| {
        runner.add_planned(items.len());
        runner.map(items, |&item| {
            let (scenario, seed) = trials.item(item)?;
            let trial = runner.run_seed(&scenario, seed)?;
            on_run_end(item, &trial)?;
            Ok(trial)
        })
    })
}
