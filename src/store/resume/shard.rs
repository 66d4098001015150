//! Appends to a shard's file as its items end.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::Error;
use crate::store::error::with_remedy;
use crate::store::folder::OutputFolder;
use crate::store::lines::{self, LineFile};
use crate::store::shards::file::{Entry, Header, ShardFile};
use crate::store::shards::{Shard, ShardedWork, WorkKind};

const USE_ANOTHER_FILE: &str = "name another --out folder, or pass --force to replace that file";

/// The locked file of one shard.
pub(crate) struct ShardWriter {
    pub path: PathBuf,
    file: LineFile,
}

impl ShardWriter {
    /// Returns the writer, and the items that need not be made again, in order.
    pub fn open(
        folder: &Path,
        shard: Shard,
        work: &ShardedWork,
        force: bool,
    ) -> Result<(Self, Vec<usize>), Error> {
        let path = OutputFolder::scratch(folder)?.path.join(shard.file_name());
        let (file, bytes) = LineFile::open(&path)?;
        let length = lines::complete_length(&bytes);
        let done = match reusable_items(&path, bytes, shard, work) {
            Err(_) if force => Vec::new(),
            done => done?,
        };
        if done.is_empty() {
            file.truncate(0)?;
            file.append(&Header::new(shard, work))?;
        } else {
            file.truncate(length)?;
        }
        Ok((Self { path, file }, done))
    }

    pub fn append(&self, item: usize, outcome: &impl Serialize) -> Result<(), Error> {
        self.file.append(&Entry { item, outcome })
    }
}

fn reusable_items(
    path: &Path,
    bytes: Vec<u8>,
    shard: Shard,
    work: &ShardedWork,
) -> Result<Vec<usize>, Error> {
    // A kill may have cut the header short, but cannot have changed how it begins.
    let is_foreign = bytes.iter().zip(br#"{"format":"#).any(|(found, expected)| found != expected);
    let file =
        ShardFile::parse(path, bytes).map_err(|error| with_remedy(error, USE_ANOTHER_FILE))?;
    let Some(file) = file else {
        let cause = format!("{} exists already, and is not a shard", path.display());
        return if is_foreign {
            Err(Error::new("", cause, USE_ANOTHER_FILE))
        } else {
            Ok(Vec::new())
        };
    };
    let header = &file.header;
    let misnamed = (header.shard != shard).then(|| format!("it is shard {}", header.shard));
    if let Some(difference) = header.work.difference(work).or(misnamed) {
        let cause = format!("{} is of other work: {difference}", path.display());
        return Err(Error::new("", cause, USE_ANOTHER_FILE));
    }
    let entries = file.entries::<Value>()?;
    // A heuristic's code may have changed, so a finished evaluation is made anew, as it is without shards.
    if work.kind == WorkKind::Evaluate && entries.len() == shard.items(work.items).len() {
        return Ok(Vec::new());
    }
    let succeeded = entries.iter().filter(|entry| !work.kind.has_failed(&entry.outcome));
    Ok(succeeded.map(|entry| entry.item).collect())
}
