//! A shard's file: a line that says what the whole work is, and then one for each item that is done.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::count;
use crate::cli::{Failure, files, lines};
use crate::experiment::FORMAT;
use crate::results::provenance::Provenance;
use crate::scenario::json;

/// Part `index` of `count`, from 1. Items are dealt in turn, since neighbours cost about the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::cli) struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    const MOST: u32 = 100_000;

    fn is_valid(self) -> bool {
        (1..=self.count).contains(&self.index) && self.count <= Self::MOST
    }

    pub fn all(count: u32) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }

    pub fn items(self, all: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index as usize - 1..all).step_by(self.count as usize)
    }

    pub fn file_in(self, folder: &Path) -> PathBuf {
        folder.join(format!("shard-{}-of-{}.jsonl", self.index, self.count))
    }

    pub fn names_a_file(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("shard-") && name.ends_with(".jsonl")
    }
}

impl FromStr for Shard {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(index, count): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        text.split_once('/').and_then(read).filter(|shard| shard.is_valid()).ok_or_else(|| {
            format!("write it like 2/8: shards count from 1 to N, and N is at most {}", Self::MOST)
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::cli) enum Kind {
    Sweep,
    Evaluate,
    /// A batch of a calibration.
    Trials,
}

impl Kind {
    /// So many of its items, in words.
    pub fn count(self, items: usize) -> String {
        count(items, if self == Self::Evaluate { "case" } else { "run" })
    }

    /// Whether an item is a case whose heuristic failed. A later command tries that again.
    pub fn has_failed(self, outcome: &impl Serialize) -> bool {
        self == Self::Evaluate
            && json(outcome)
                .as_array()
                .is_some_and(|runs| runs.iter().any(|run| run["failure"].is_string()))
    }
}

/// What all the shards of one command share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::cli) struct Work {
    pub kind: Kind,
    /// Of rocelab.
    version: String,
    pub items: usize,
    /// All that decides the items' outcomes, and what is made of them.
    terms: Value,
    /// These two may differ from shard to shard. `merge` does not write over an input.
    pub provenance: Option<Provenance>,
    pub inputs: Vec<String>,
}

impl Work {
    pub fn new(
        kind: Kind,
        items: usize,
        terms: &impl Serialize,
        provenance: Option<Provenance>,
    ) -> Self {
        Self {
            kind,
            version: env!("CARGO_PKG_VERSION").into(),
            items,
            terms: json(terms),
            provenance,
            inputs: Vec::new(),
        }
    }

    pub fn reading(self, inputs: &[&Path]) -> Self {
        let found = inputs.iter().filter_map(|path| path.canonicalize().ok());
        Self { inputs: found.map(|path| path.display().to_string()).collect(), ..self }
    }

    pub fn terms<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        T::deserialize(&self.terms).map_err(|cause| {
            Failure::new(format!("the shards are damaged: {cause}"), "make them again")
        })
    }

    pub fn checksum(&self) -> u32 {
        let mut all = json(&(self.kind, &self.version, self.items, &self.terms));
        all.sort_all_objects();
        crc32fast::hash(all.to_string().as_bytes())
    }

    /// How it is not the same as `usual`, if it is not.
    pub fn difference(&self, usual: &Self) -> Option<String> {
        if self.version != usual.version {
            return Some(format!("rocelab {} made it, and not {}", self.version, usual.version));
        }
        if self.kind != usual.kind {
            return Some("another command made it".into());
        }
        let mut keys = self.terms.as_object().into_iter().flatten();
        let key =
            keys.find(|(key, value)| usual.terms[key] != **value).map_or("size", |(key, _)| key);
        (self.terms != usual.terms || self.items != usual.items).then(|| match key {
            "axes" | "files" | "points" => "it varies other keys, values or points".into(),
            "arguments" | "scale" | "control" => {
                "it has other heuristics' commands, or other flags".into()
            }
            key => format!("it differs in its `{key}`"),
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::cli) struct Header {
    format: u32,
    pub shard: Shard,
    pub work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::cli) struct Entry<R> {
    pub item: usize,
    pub outcome: R,
}

impl Header {
    pub fn new(shard: Shard, work: &Work) -> Self {
        Self { format: FORMAT, shard, work: work.clone() }
    }

    /// `None` for a file that has no whole line.
    pub fn read(path: &Path, bytes: &[u8]) -> Result<Option<Self>, Failure> {
        let Some((_, first)) = lines::numbered(bytes).next() else { return Ok(None) };
        let header: Self = files::parse_stored(path, &encoding_rs::UTF_8.decode(first).0)?;
        if !header.shard.is_valid()
            || header.work.items as u64 > crate::experiment::trial::MOST_RUNS
        {
            return Err(Failure::new(format!("{} is damaged", path.display()), "make it again"));
        }
        Ok(Some(header))
    }

    /// What the same bytes hold after it, in order of item. Of an item that was made again, the last counts.
    pub fn entries<R: DeserializeOwned>(
        &self,
        path: &Path,
        bytes: &[u8],
    ) -> Result<Vec<Entry<R>>, Failure> {
        let Shard { index, count } = self.shard;
        let is_own = |entry: &Entry<R>| {
            entry.item < self.work.items && entry.item % count as usize == index as usize - 1
        };
        let read = |(number, line)| {
            serde_json::from_slice(line).ok().filter(is_own).ok_or_else(|| {
                Failure::new(
                    format!("line {number} of {} is not of this shard", path.display()),
                    "remove that line, and run the shard again",
                )
            })
        };
        let mut entries =
            lines::numbered(bytes).skip(1).map(read).collect::<Result<Vec<_>, _>>()?;
        entries.reverse();
        entries.sort_by_key(|entry| entry.item);
        entries.dedup_by_key(|entry| entry.item);
        Ok(entries)
    }
}
