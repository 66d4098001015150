//! Work that is split into shards to run on several machines: their files, and merging them.

pub(super) mod file;
mod merge;
mod tasks;
mod work;

pub(crate) use merge::{Merged, damaged_shards};
pub(crate) use tasks::{Outcomes, SlurmJob, TaskFolder, TaskFolders};
pub(crate) use work::{Shard, ShardedWork, SweepDefinition, TrialBatch, WorkKind};
