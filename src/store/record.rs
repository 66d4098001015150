//! A folder's record of the files that rocelab wrote in it, with a checksum of each.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::kind::OutputKind;
use super::names;
use super::read::read_own;
use crate::results::FORMAT;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub outputs: Vec<Output>,
}

/// The files of one command.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Output {
    pub kind: OutputKind,
    /// What tells two outputs of one kind apart: an import's inputs, or an export's dialect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subject: Vec<String>,
    /// The checksum of each file, by its path in the folder. A file that grows has none.
    pub files: BTreeMap<String, Option<String>>,
    /// Whether it is known only by the look of its files.
    #[serde(skip)]
    pub is_inferred: bool,
}

impl Record {
    /// The record of the files that are still in `folder`. It is empty if there is none to read.
    pub fn read(folder: &Path) -> Self {
        let stored = read_own::<Self>(&folder.join(names::RECORD));
        let mut record =
            Self { format: FORMAT, outputs: stored.map_or(Vec::new(), |stored| stored.outputs) };
        record.retain_files(|name| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
                && folder.join(name).is_file()
        });
        record
    }

    pub fn retain_files(&mut self, keeps: impl Fn(&str) -> bool) {
        self.outputs.iter_mut().for_each(|output| output.files.retain(|name, _| keeps(name)));
        self.outputs.retain(|output| !output.files.is_empty());
    }

    pub fn owner(&self, name: &str) -> Option<&Output> {
        self.outputs.iter().find(|output| output.files.contains_key(name))
    }
}

impl Output {
    pub fn new(kind: OutputKind) -> Self {
        Self { kind, subject: Vec::new(), files: BTreeMap::new(), is_inferred: false }
    }

    /// Records the file `name` as it is in `folder` now.
    pub fn add(&mut self, folder: &Path, name: &str) {
        let grows = [names::SWEEP_RUNS, names::PROGRESS].contains(&name);
        self.files.insert(name.into(), if grows { None } else { checksum(&folder.join(name)) });
    }
}

/// The file's length and CRC-32, or `None` if it cannot be read.
pub(super) fn checksum(file: &Path) -> Option<String> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(file).ok()?);
    let mut crc = crc32fast::Hasher::new();
    let mut length = 0;
    while let block @ [_, ..] = reader.fill_buf().ok()? {
        crc.update(block);
        let size = block.len();
        length += size;
        reader.consume(size);
    }
    Some(format!("{length}-{:08x}", crc.finalize()))
}
