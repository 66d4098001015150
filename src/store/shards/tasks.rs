//! The folders that a Slurm job array's tasks share with the command that submitted them.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::{Entry, Header, ShardFile};
use super::work::{Shard, ShardedWork, TrialBatch, WorkKind};
use crate::Error;
use crate::scenario::json;
use crate::store::error::cannot_write;
use crate::store::folder::OutputFolder;
use crate::store::json::json_line;
use crate::store::lines::{self, LineFile};
use crate::store::names;
use crate::store::read::list_folder;

/// A submitted job array: a line of `jobs.jsonl`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SlurmJob {
    pub id: u64,
    /// The job's cluster, if that is not the default one.
    pub cluster: Option<String>,
}

/// A slot for each item's outcome. This is a trait so that the code that fills it is compiled once.
pub(crate) trait Outcomes {
    fn has(&self, item: usize) -> bool;
    fn to_json(&self, item: usize) -> Option<Value>;
    /// Stores the entries of `file`, and calls `on_new` for each item whose slot was empty.
    fn fill_from(&mut self, file: &ShardFile, on_new: &dyn Fn(usize)) -> Result<(), Error>;
    fn clear_failed(&mut self, kind: WorkKind);
}

impl<R: Serialize + DeserializeOwned> Outcomes for Vec<Option<R>> {
    fn has(&self, item: usize) -> bool {
        self[item].is_some()
    }

    fn to_json(&self, item: usize) -> Option<Value> {
        self[item].as_ref().map(json)
    }

    fn fill_from(&mut self, file: &ShardFile, on_new: &dyn Fn(usize)) -> Result<(), Error> {
        for Entry { item, outcome } in file.entries()? {
            if self[item].replace(outcome).is_none() {
                on_new(item);
            }
        }
        Ok(())
    }

    fn clear_failed(&mut self, kind: WorkKind) {
        for slot in self {
            slot.take_if(|outcome| kind.has_failed(outcome));
        }
    }
}

/// The task folders of one command. Each work has its own, named for its checksum, so that the
/// shards of one are never taken for another's.
pub(crate) struct TaskFolders {
    root: PathBuf,
    opened: Mutex<Vec<PathBuf>>,
}

impl TaskFolders {
    pub fn new(out: &Path) -> Self {
        Self { root: out.join(names::SLURM_TASKS), opened: Mutex::default() }
    }

    fn create(&self, work: &ShardedWork) -> Result<OutputFolder, Error> {
        let path = self.root.join(format!("{:08x}", work.checksum()));
        OutputFolder::scratch(
            &std::path::absolute(&path).map_err(|cause| cannot_write(&path, cause))?,
        )
    }

    /// Writes `batch` for the tasks of its `work` to read, and returns the file's path.
    pub fn write_trials(&self, batch: &TrialBatch, work: &ShardedWork) -> Result<PathBuf, Error> {
        let mut folder = self.create(work)?;
        let path = folder.path.join(names::TRIALS);
        folder.add_text(names::TRIALS, &batch.to_json())?;
        folder.commit().map(|()| path)
    }

    /// Locks the folder of `work`, and fills `outcomes` from earlier tasks, less their failures.
    pub fn open<'a>(
        &self,
        work: &'a ShardedWork,
        outcomes: &'a mut dyn Outcomes,
        on_item_end: &'a dyn Fn(usize),
    ) -> Result<TaskFolder<'a>, Error> {
        let path = self.create(work)?.path;
        self.opened.lock().expect("no holder panics").push(path.clone());
        let (jobs, bytes) = LineFile::open(&path.join(names::SLURM_JOBS))?;
        jobs.truncate(lines::complete_length(&bytes))?;
        let earlier_job =
            lines::numbered(&bytes).last().and_then(|(_, line)| serde_json::from_slice(line).ok());
        let sizes = Default::default();
        let mut folder = TaskFolder { path, earlier_job, jobs, work, outcomes, on_item_end, sizes };
        folder.read_shards()?;
        folder.outcomes.clear_failed(work.kind);
        Ok(folder)
    }

    /// Removes the folders, once their outcomes are stored elsewhere. Any that stay do no harm.
    pub fn remove(self) {
        for folder in self.opened.into_inner().expect("no holder panics") {
            let _ = std::fs::remove_dir_all(folder);
        }
        let _ = std::fs::remove_dir(self.root);
    }
}

/// The locked task folder of one work, and the outcomes that have been read from it.
pub(crate) struct TaskFolder<'a> {
    pub path: PathBuf,
    /// The last job that an earlier command submitted for this work.
    pub earlier_job: Option<SlurmJob>,
    jobs: LineFile,
    work: &'a ShardedWork,
    outcomes: &'a mut dyn Outcomes,
    /// Callback for each item that gains an outcome.
    on_item_end: &'a dyn Fn(usize),
    /// The size of each shard's file when it was last read.
    sizes: foldhash::HashMap<PathBuf, u64>,
}

impl TaskFolder<'_> {
    pub fn missing_count(&self) -> usize {
        (0..self.work.items).filter(|&item| !self.outcomes.has(item)).count()
    }

    pub fn is_finished(&self, shard: Shard) -> bool {
        shard.items(self.work.items).all(|item| self.outcomes.has(item))
    }

    pub fn script_path(&self) -> PathBuf {
        self.path.join(names::TASK_SCRIPT)
    }

    pub fn log_path(&self, shard: Shard) -> PathBuf {
        self.path.join(names::task_log(&shard.index.to_string()))
    }

    pub fn record_job(&self, job: &SlurmJob) -> Result<(), Error> {
        self.jobs.append(job)
    }

    /// Reads the outcomes from each shard's file that has changed in size.
    pub fn read_shards(&mut self) -> Result<(), Error> {
        for path in list_folder(&self.path)?.into_iter().filter(|path| Shard::is_file_name(path)) {
            // Opening a file makes a network file system refresh its cached size.
            let size = std::fs::File::open(&path)
                .and_then(|file| file.metadata())
                .map_or(0, |metadata| metadata.len());
            if self.sizes.insert(path.clone(), size) == Some(size) {
                continue;
            }
            if let Some(file) = ShardFile::read(&path)?
                && file.header.work.difference(self.work).is_none()
            {
                self.outcomes.fill_from(&file, self.on_item_end)?;
            }
        }
        Ok(())
    }

    /// Writes the tasks' `script`, and starts each shard's file with the outcomes that are known.
    /// The header makes a task refuse the file if the command's inputs have since been edited.
    pub fn prepare(&self, shards: &[Shard], script: &str) -> Result<(), Error> {
        let mut folder = OutputFolder::scratch(&self.path)?;
        for &shard in shards {
            folder.add(&shard.file_name(), |file| {
                file.write_all(json_line(&Header::new(shard, self.work)).as_bytes())?;
                shard
                    .items(self.work.items)
                    .filter_map(|item| Some(Entry { item, outcome: self.outcomes.to_json(item)? }))
                    .try_for_each(|entry| file.write_all(json_line(&entry).as_bytes()))
            })?;
        }
        folder.add_text(names::TASK_SCRIPT, script)?;
        folder.commit()
    }
}
