//! A command's runs on other machines: one shard by hand, or all of them as a Slurm job array.

mod farm;
mod file;
mod slurm;

use clap::Args;
pub(super) use farm::{Farm, Slurm};
pub(super) use file::{Entry, Header, Kind, Shard, Work};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::batch::Batch;
use super::files::{self, Folder};
use super::lines::{self, Lines};
use super::{Failure, Verdict};
use crate::Error;
use crate::experiment::trial::{Halt, Keep, Runner};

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
    make: impl FnOnce(&Runner, &[usize], Keep<R>) -> Result<Vec<R>, Halt>,
) -> Result<Verdict, Failure> {
    let path = shard.file_in(&Folder::create(batch.out.as_deref().unwrap_or("".as_ref()))?.path);
    let ((file, bytes), own) = (Lines::open(&path)?, shard.items(work.items).len());
    let done = done_in(&path, &bytes, shard, work)?;
    let items = work.kind.items();
    if done.is_empty() {
        file.keep(&[])?;
        file.append(&Header::new(shard, work))?;
    } else {
        file.keep(lines::whole(&bytes))?;
        files::note(&format!(
            "Resuming: {} of {own} {items} are done in {}.",
            done.len(),
            path.display()
        ));
    }
    let missing =
        Vec::from_iter(shard.items(work.items).filter(|item| done.binary_search(item).is_err()));
    let keep = |item, outcome: &R| -> Result<(), Error> { file.append(&Entry { item, outcome }) };
    if batch.run(|runner| make(runner, &missing, &keep))?.is_none() {
        files::note("The same command goes on from here.");
        return Ok(Verdict::Failed);
    }
    files::print(&if batch.json {
        format!(
            "{:#}\n",
            serde_json::json!({ "shard": shard, "file": path.to_string_lossy(), items: own })
        )
    } else {
        format!(
            "Shard {shard} has {own} of the {} {items}, in {}. `rocelab merge` joins the shards.\n",
            work.items,
            path.display()
        )
    })
    .map(|()| Verdict::Passed)
}

/// The items that need not be made again, in order.
fn done_in(
    path: &std::path::Path,
    bytes: &[u8],
    shard: Shard,
    work: &Work,
) -> Result<Vec<usize>, Failure> {
    let Some(header) = Header::read(path, bytes)? else { return Ok(Vec::new()) };
    let misnamed = (header.shard != shard).then(|| format!("it is shard {}", header.shard));
    if let Some(difference) = header.work.difference(work).or(misnamed) {
        return Err(Failure::new(
            format!("{} is of other work: {difference}", path.display()),
            "name another --out folder, or remove that file",
        ));
    }
    let done =
        Vec::from_iter(header.entries::<IgnoredAny>(path, bytes)?.iter().map(|entry| entry.item));
    // A heuristic's code may have changed, so a finished evaluation is made anew, as it is without shards.
    let is_stale = work.kind == Kind::Evaluate && done.len() == shard.items(work.items).len();
    Ok(if is_stale { Vec::new() } else { done })
}
