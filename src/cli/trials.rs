//! A calibration's batches on Slurm, and `rocelab trials`, which is what their tasks run.

use std::path::PathBuf;

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::batch::Batch;
use super::shards::{self, Kind, Shard, SlurmArray, Work};
use super::{ExitStatus, Failure, files};
use crate::Scenario;
use crate::experiment::FORMAT;
use crate::experiment::trial::{Abort, Runner, Trial};
use crate::scenario::json;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    file: PathBuf,
    #[arg(long, requires = "out")]
    shard: Shard,
    #[command(flatten)]
    batch: Batch,
}

/// Each scenario on each seed.
#[derive(Debug, Serialize, Deserialize)]
struct Trials {
    format: u32,
    scenarios: Vec<Value>,
    seeds: Vec<u64>,
}

impl Trials {
    /// The scenarios may be large, so the shards have only a checksum of them.
    fn work(&self) -> Work {
        let checksum = crc32fast::hash(json(self).to_string().as_bytes());
        Work::new(Kind::Trials, self.scenarios.len() * self.seeds.len(), &checksum, None)
    }
}

pub(super) fn on_slurm(
    farm: &SlurmArray,
    runner: &Runner,
    scenarios: &[Scenario],
    seeds: &[u64],
) -> Result<Vec<Trial>, Abort> {
    let scenarios = scenarios.iter().map(|scenario| json(&scenario.document)).collect();
    let trials = Trials { format: FORMAT, scenarios, seeds: seeds.into() };
    let work = trials.work();
    let mut folder = farm.folder(&work)?;
    let words = ["trials".into(), folder.path.join("trials.json").display().to_string()];
    folder.add_text("trials.json", &json(&trials).to_string())?;
    folder.commit()?;
    let mut made = vec![None; work.items];
    farm.gather(&work, &words, &mut made, &|_| (runner.progress)(1, 0))?;
    Ok(made.into_iter().flatten().collect())
}

pub(super) fn trials(Arguments { file, shard, batch }: &Arguments) -> Result<ExitStatus, Failure> {
    let trials: Trials = files::parse_stored(file, &String::from_utf8_lossy(&files::read(file)?))?;
    let Trials { scenarios, seeds, .. } = &trials;
    shards::run_shard(batch, *shard, &trials.work(), |runner, items, keep| {
        runner.plan(items.len());
        runner.map(items, |&item| {
            let scenario = Scenario::from_value("trials", &scenarios[item / seeds.len()])?;
            let trial = runner.trial(&scenario, seeds[item % seeds.len()])?;
            keep(item, &trial)?;
            Ok(trial)
        })
    })
}
