//! Submits the unfinished shards of some work as a job array, and again until all are finished.

use std::path::{Path, PathBuf};

use super::{commands, monitor};
use crate::Error;
use crate::cli::{interrupt, terminal};
use crate::experiment::Abort;
use crate::lab::coordinator::shell_quoted;
use crate::store::shards::{Outcomes, Shard, ShardedWork, TaskFolder, TaskFolders};

/// The submissions in a row that may finish no item before the work is given up.
const MAX_STALLED_SUBMISSIONS: u32 = 2;
/// The lines of a task's log that are shown when the work is given up.
const LOG_LINES: usize = 6;

/// How one command runs its work on Slurm.
pub(crate) struct SlurmArray<'a> {
    sbatch_options: &'a [String],
    pub max_tasks: u32,
    /// The threads of each task, if it is not to use all its CPUs.
    threads: Option<u16>,
    pub folders: TaskFolders,
}

impl<'a> SlurmArray<'a> {
    pub fn new(
        sbatch_options: &'a [String],
        max_tasks: u32,
        threads: Option<u16>,
        out: &Path,
    ) -> Self {
        Self { sbatch_options, max_tasks, threads, folders: TaskFolders::new(out) }
    }

    /// Fills the empty slots of `outcomes`, by tasks that each run rocelab with `arguments` and a
    /// `--shard`. It calls `on_item_end` for each slot filled, and an error leaves those filled.
    pub fn run(
        &self,
        work: &ShardedWork,
        arguments: &[String],
        outcomes: &mut dyn Outcomes,
        on_item_end: &dyn Fn(usize),
    ) -> Result<(), Abort> {
        let mut folder = self.folders.open(work, outcomes, on_item_end)?;
        let missing = folder.missing_count();
        if (1..work.items).contains(&missing) {
            let done = work.kind.count(work.items - missing);
            terminal::note(&format!("Going on from {done} in {}.", folder.path.display()));
        }
        // An earlier rocelab may have been killed, and left its array running.
        if let Some(job) = folder.earlier_job.take()
            && commands::runs_script(&job, &folder.script_path())
        {
            monitor::wait(&job, &mut folder)?;
        }

        let count = self.max_tasks.min(work.items as u32);
        let mut stalled = 0;
        while let missing @ 1.. = folder.missing_count() {
            let shards =
                Vec::from_iter(Shard::all(count).filter(|&shard| !folder.is_finished(shard)));
            if stalled == MAX_STALLED_SUBMISSIONS {
                terminal::note(&stall_message(&folder, &shards));
                return Err(Abort::Interrupted);
            }
            if interrupt::is_set() {
                return Err(Abort::Interrupted);
            }
            folder.prepare(&shards, &self.script(arguments, count, &folder.path)?)?;
            let tasks = Vec::from_iter(shards.iter().map(|shard| shard.index));
            let job =
                commands::submit(self.sbatch_options, &tasks, &folder.path, &folder.script_path())?;
            terminal::note(&format!(
                "Submitted Slurm job {}: {} of {count} shards, for {}.",
                job.id,
                tasks.len(),
                work.kind.count(missing)
            ));
            folder.record_job(&job).inspect_err(|_| monitor::cancel(&job))?;
            monitor::wait(&job, &mut folder)?;
            stalled = if folder.missing_count() < missing { 0 } else { stalled + 1 };
        }
        Ok(())
    }

    /// The shell script with which each task runs its one of `count` shards.
    fn script(&self, arguments: &[String], count: u32, folder: &Path) -> Result<String, Error> {
        let quote = |path: &Path| shell_quoted(&[path.display().to_string()]);
        let locate = |path: std::io::Result<PathBuf>| {
            path.map(|path| quote(&path)).map_err(|cause| {
                let cause = format!("tasks cannot be told where to run: {cause}");
                Error::new("", cause, "start rocelab again")
            })
        };
        let threads = self
            .threads
            .map_or("\"${SLURM_CPUS_ON_NODE:-1}\"".into(), |threads| threads.to_string());
        Ok(format!(
            "#!/bin/sh\ncd {} && exec {} {} --shard \"$SLURM_ARRAY_TASK_ID/{count}\" --out {} --threads {threads} {}\n",
            locate(std::env::current_dir())?,
            locate(crate::program::path())?,
            shell_quoted(&arguments[..1]),
            quote(folder),
            shell_quoted(&arguments[1..]),
        ))
    }

    /// Removes the tasks' files. Call it once the command's outcome is stored.
    pub fn clean_up(self) {
        self.folders.remove();
    }
}

/// Names the unfinished `shards`, and quotes the end of the first one's log.
fn stall_message(folder: &TaskFolder, shards: &[Shard]) -> String {
    let log = folder.log_path(shards[0]);
    let evidence = match std::fs::read(&log) {
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes);
            let lines = Vec::from_iter(text.lines());
            let tail = &lines[lines.len().saturating_sub(LOG_LINES)..];
            format!("{} ends:\n  {}", log.display(), tail.join("\n  "))
        }
        Err(_) => format!(
            "There is no {}: the task never started, or its node cannot see that folder.",
            log.display()
        ),
    };
    let names = crate::analysis::list_first_few(shards.iter().map(Shard::to_string));
    format!(
        "error: {MAX_STALLED_SUBMISSIONS} submissions in a row added nothing. Unfinished shards: {names}. {evidence}"
    )
}
