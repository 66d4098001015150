//! A command's runs on other machines: one shard by hand, or all of them as a Slurm job array.

mod farm;
mod file;
mod slurm;

use std::path::Path;

use clap::Args;
pub(super) use farm::{Slurm, SlurmArray};
pub(super) use file::{Entry, Header, Kind, Shard, Work};
use serde::Serialize;
use serde_json::{Value, json};

use super::batch::Batch;
use super::files::{self, Folder};
use super::lines::{self, Lines};
use super::{ExitStatus, Failure};
use crate::Error;
use crate::experiment::trial::{Abort, OnRunEnd, Runner};

const ELSEWHERE: &str = "name another --out folder, or remove that file";

#[derive(Debug, Args)]
pub(super) struct Spread {
    /// Make only part I of N, counting from 1, into a file in --out; `merge` joins the parts
    #[arg(long, value_name = "I/N", requires = "out", conflicts_with = "slurm")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub slurm: Slurm,
}

/// Has `make` do the items of one shard that its file lacks.
pub(super) fn run_shard<R: Serialize>(
    batch: &Batch,
    shard: Shard,
    work: &Work,
    make: impl FnOnce(&Runner, &[usize], OnRunEnd<R>) -> Result<Vec<R>, Abort>,
) -> Result<ExitStatus, Failure> {
    let path = shard.file_in(&Folder::create(batch.out.as_deref().unwrap_or("".as_ref()))?.path);
    let (file, bytes) = Lines::open(&path)?;
    let own = shard.items(work.items).len();
    let done = done_in(&path, &bytes, shard, work)?;
    if done.is_empty() {
        file.keep(&[])?;
        file.append(&Header::new(shard, work))?;
    } else {
        file.keep(lines::whole(&bytes))?;
        files::note(&format!(
            "Resuming: {} of {} are done in {}.",
            done.len(),
            work.kind.count(own),
            path.display()
        ));
    }
    let missing =
        Vec::from_iter(shard.items(work.items).filter(|item| done.binary_search(item).is_err()));
    let keep = |item, outcome: &R| -> Result<(), Error> { file.append(&Entry { item, outcome }) };
    let Some(made) = batch.run(|runner| make(runner, &missing, &keep))? else {
        files::note("The same command goes on from here.");
        return Ok(ExitStatus::Failed);
    };
    if let failed @ 1.. = made.iter().filter(|outcome| work.kind.has_failed(outcome)).count() {
        files::note(&format!(
            "warning: a heuristic failed in {}; `merge` will say how",
            work.kind.count(failed)
        ));
    }
    let said = match batch.json {
        true => format!(
            "{:#}\n",
            json!({ "shard": shard, "file": path.to_string_lossy(), "items": own })
        ),
        false => format!(
            "Shard {shard} has {own} of {}, in {}. `rocelab merge` joins the shards.\n",
            work.kind.count(work.items),
            path.display()
        ),
    };
    files::print(&said).map(|()| ExitStatus::Passed)
}

/// The items that need not be made again, in order.
fn done_in(path: &Path, bytes: &[u8], shard: Shard, work: &Work) -> Result<Vec<usize>, Failure> {
    let Some(header) =
        Header::read(path, bytes).map_err(|failure| failure.with_remedy(ELSEWHERE))?
    else {
        return Ok(Vec::new());
    };
    let misnamed = (header.shard != shard).then(|| format!("it is shard {}", header.shard));
    if let Some(difference) = header.work.difference(work).or(misnamed) {
        return Err(Failure::new(
            format!("{} is of other work: {difference}", path.display()),
            ELSEWHERE,
        ));
    }
    let mut done = header.entries::<Value>(path, bytes)?;
    // A heuristic's code may have changed, so a finished evaluation is made anew, as it is without shards.
    let is_stale = work.kind == Kind::Evaluate && done.len() == shard.items(work.items).len();
    done.retain(|entry| !is_stale && !work.kind.has_failed(&entry.outcome));
    Ok(done.iter().map(|entry| entry.item).collect())
}
