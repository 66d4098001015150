//! `progress.jsonl`: the finished runs of a calibration or an evaluation, until its outcome is
//! stored. The first line says whose they are.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Error;
use crate::experiment::FORMAT;
use crate::experiment::trial::KeptRuns;
use crate::store::folder::OutputFolder;
use crate::store::json::json_line;
use crate::store::lines::{self, LineFile};
use crate::store::names;
use crate::store::provenance::BUILD;
use crate::store::record::checksum;

#[derive(Serialize, Deserialize)]
struct Line<V> {
    /// A hash of all that decides the run, beyond what the first line says.
    run: u64,
    outcome: V,
}

pub(crate) struct Progress {
    folder: PathBuf,
    header: String,
    earlier: HashMap<u64, Value>,
    /// The length of the file's whole lines, if they are of this work.
    kept_length: Option<usize>,
    /// It is opened when the first run ends, so that a command with bad input changes nothing.
    file: OnceLock<Result<LineFile, Error>>,
}

impl Progress {
    /// Finds the runs that this build made for the same `work`, while `programs` were as they are.
    pub fn open(folder: &OutputFolder, work: &impl Serialize, programs: &[&Path]) -> Self {
        let programs = Vec::from_iter(programs.iter().map(|file| checksum(file)));
        let work = hash(&json_line(&(work, programs)));
        let kind = folder.claim.kind;
        let header =
            json_line(&json!({ "format": FORMAT, "kind": kind, "build": BUILD, "work": work }));
        let bytes = std::fs::read(folder.path.join(names::PROGRESS)).unwrap_or_default();
        let runs = bytes.strip_prefix(header.as_bytes());
        let lines = lines::numbered(runs.unwrap_or_default());
        // A line that cannot be read only costs its run again.
        let lines = lines.filter_map(|(_, line)| serde_json::from_slice(line).ok());
        Self {
            folder: folder.path.clone(),
            earlier: lines.map(|Line { run, outcome }| (run, outcome)).collect(),
            kept_length: runs.map(|_| lines::complete_length(&bytes)),
            header,
            file: OnceLock::new(),
        }
    }

    /// The number of runs that an earlier command finished.
    pub fn earlier_runs(&self) -> usize {
        self.earlier.len()
    }

    fn open_file(&self) -> Result<LineFile, Error> {
        if self.kept_length.is_none() {
            let mut folder = OutputFolder::scratch(&self.folder)?;
            folder.add_text(names::PROGRESS, &self.header)?;
            folder.commit()?;
        }
        let (file, _) = LineFile::open(&self.folder.join(names::PROGRESS))?;
        file.truncate(self.kept_length.unwrap_or(self.header.len()))?;
        Ok(file)
    }
}

impl KeptRuns for Progress {
    fn get(&self, run: &str) -> Option<Value> {
        self.earlier.get(&hash(run)).cloned()
    }

    fn keep(&self, run: &str, outcome: &Value) -> Result<(), Error> {
        let file = self.file.get_or_init(|| self.open_file()).as_ref().map_err(Error::clone)?;
        file.append(&Line { run: hash(run), outcome })
    }
}

/// Another compiler's hash may differ, which only makes the work start anew.
fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}
