//! A shard's file: a header line that describes the whole work, then a line for each finished item.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::work::{Shard, ShardedWork};
use crate::Error;
use crate::experiment::FORMAT;
use crate::experiment::trial::MAX_RUNS;
use crate::store::error::damaged;
use crate::store::lines;
use crate::store::read::{parse_stored, read_bytes};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    pub shard: Shard,
    pub work: ShardedWork,
}

impl Header {
    pub fn new(shard: Shard, work: &ShardedWork) -> Self {
        Self { format: FORMAT, shard, work: work.clone() }
    }
}

/// One finished item.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry<R> {
    pub item: usize,
    pub outcome: R,
}

/// A shard's file in memory, with its header parsed.
pub(crate) struct ShardFile<'a> {
    path: &'a Path,
    pub header: Header,
    bytes: Vec<u8>,
}

impl<'a> ShardFile<'a> {
    /// `None` for a file that has no complete line.
    pub fn read(path: &'a Path) -> Result<Option<Self>, Error> {
        Self::parse(path, read_bytes(path)?)
    }

    /// As [`Self::read`], for `bytes` that have been read from `path`.
    pub fn parse(path: &'a Path, bytes: Vec<u8>) -> Result<Option<Self>, Error> {
        let Some((_, first)) = lines::numbered(&bytes).next() else { return Ok(None) };
        let header: Header = parse_stored(path, &encoding_rs::UTF_8.decode(first).0)?;
        if !header.shard.is_valid() || header.work.items as u64 > MAX_RUNS {
            return Err(damaged(path, ""));
        }
        Ok(Some(Self { path, header, bytes }))
    }

    /// The entries in order of item. Of an item that was made more than once, the last counts.
    pub fn entries<R: DeserializeOwned>(&self) -> Result<Vec<Entry<R>>, Error> {
        let mut entries = Vec::new();
        for (number, line) in lines::numbered(&self.bytes).skip(1) {
            let entry = serde_json::from_slice::<Entry<R>>(line).ok();
            let entry = entry.filter(|entry| self.has_item(entry.item));
            entries.push(entry.ok_or_else(|| self.bad_line(number))?);
        }
        entries.reverse();
        entries.sort_by_key(|entry| entry.item);
        entries.dedup_by_key(|entry| entry.item);
        Ok(entries)
    }

    fn has_item(&self, item: usize) -> bool {
        let Shard { index, count } = self.header.shard;
        item < self.header.work.items && item % count as usize == index as usize - 1
    }

    fn bad_line(&self, number: usize) -> Error {
        Error::new(
            "",
            format!("line {number} of {} is not of this shard", self.path.display()),
            "remove that line, and run the shard again",
        )
    }
}
