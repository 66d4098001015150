//! `--shard`: runs one part of a command's work, for `merge` or a Slurm job array to join.

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::batch::Batch;
use super::slurm::SlurmArguments;
use super::status::ExitStatus;
use super::terminal;
use crate::Error;
use crate::experiment::Abort;
use crate::experiment::trial::{OnRunEnd, Runner};
use crate::store;
use crate::store::resume::shard::ShardWriter;
use crate::store::shards::{Shard, ShardedWork};

#[derive(Debug, Args)]
pub(super) struct ShardArguments {
    /// Run only shard I of N, counting from 1, and write it to --out; `merge` joins the shards
    #[arg(long, value_name = "I/N", requires = "out", conflicts_with = "slurm")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub slurm: SlurmArguments,
}

/// Calls `run_items` with the items that the shard's file lacks, and stores each as it ends.
pub(super) fn run<R: Serialize>(
    batch: &Batch,
    shard: Shard,
    work: &ShardedWork,
    run_items: impl FnOnce(&Runner, &[usize], OnRunEnd<R>) -> Result<Vec<R>, Abort>,
) -> Result<ExitStatus, Error> {
    let (writer, missing) = resume(batch, shard, work)?;
    let append = |item, outcome: &R| writer.append(item, outcome);
    let Some(outcomes) = batch.run(|runner| run_items(runner, &missing, &append))? else {
        terminal::note(terminal::CAN_RESUME);
        return Ok(ExitStatus::Failed);
    };
    if let failed @ 1.. = outcomes.iter().filter(|outcome| work.kind.has_failed(outcome)).count() {
        let cases = work.kind.count(failed);
        terminal::note(&format!("warning: a heuristic failed in {cases}; `merge` will say how"));
    }
    terminal::print(&summary(batch, shard, work, &writer))?;
    Ok(ExitStatus::Passed)
}

/// Opens the shard's file, and returns the items that it lacks.
fn resume(
    batch: &Batch,
    shard: Shard,
    work: &ShardedWork,
) -> Result<(ShardWriter, Vec<usize>), Error> {
    let (writer, done) =
        ShardWriter::open(batch.out.as_deref().unwrap_or("".as_ref()), shard, work, batch.force)?;
    let items = shard.items(work.items);
    if !done.is_empty() {
        terminal::note(&format!(
            "Resuming: {} of {} are done in {}.",
            done.len(),
            work.kind.count(items.len()),
            writer.path.display()
        ));
    }
    Ok((writer, items.filter(|item| done.binary_search(item).is_err()).collect()))
}

fn summary(batch: &Batch, shard: Shard, work: &ShardedWork, writer: &ShardWriter) -> String {
    let items = shard.items(work.items).len();
    let file = writer.path.to_string_lossy();
    if batch.json {
        return store::json_text(&json!({ "shard": shard, "file": file, "items": items }));
    }
    let total = work.kind.count(work.items);
    format!("Shard {shard} has {items} of {total}, in {file}. `rocelab merge` joins the shards.\n")
}
