//! Waits for a job array while reading its tasks' outcomes, and cancels it.

use std::time::{Duration, Instant};

use super::commands;
use crate::cli::{interrupt, terminal};
use crate::experiment::Abort;
use crate::store::shards::{SlurmJob, TaskFolder};

/// A cluster's controller serves many users, so polls slow down from the first to the second.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(15);
/// How long to wait for cancelled tasks to end. Slurm gives them 30 s by default.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(40);

/// Returns once the job has ended, or no item is missing. Ctrl-C or an error cancels the job.
pub(super) fn wait(job: &SlurmJob, folder: &mut TaskFolder) -> Result<(), Abort> {
    let start = Instant::now();
    let mut last_message = None;
    loop {
        // The queue comes first, so that all the files of a job that has ended are read.
        let queue = commands::queue(job);
        folder.read_shards().inspect_err(|_| cancel(job))?;
        let message = match queue {
            Ok(None) => return Ok(()),
            Ok(Some(queue)) if folder.missing_count() == 0 => {
                if queue.pending > 0 {
                    cancel(job);
                }
                return Ok(());
            }
            Ok(Some(queue)) if queue.started > 0 || queue.reasons.is_empty() => None,
            Ok(Some(queue)) => {
                let reasons = Vec::from_iter(queue.reasons).join(", ");
                Some(format!("Job {} is pending: {reasons}.", job.id))
            }
            Err(cause) => {
                Some(format!("warning: job {} cannot be followed for now: {cause}", job.id))
            }
        };
        if let Some(message) = message.filter(|message| last_message.as_ref() != Some(message)) {
            terminal::note(last_message.insert(message));
        }
        let interval = (start.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        let next_poll = Instant::now() + interval;
        while Instant::now() < next_poll && !interrupt::is_set() {
            std::thread::sleep(Duration::from_millis(20));
        }
        if interrupt::is_set() {
            cancel(job);
            folder.read_shards()?;
            return Err(Abort::Interrupted);
        }
    }
}

/// Cancels the job, and waits for its tasks to end.
pub(super) fn cancel(job: &SlurmJob) {
    let id = job.id;
    if let Err(cause) = commands::cancel(job) {
        return terminal::note(&format!(
            "warning: run `scancel {id}`, since that failed here: {cause}"
        ));
    }
    terminal::note(&format!("Cancelled Slurm job {id}."));
    let start = Instant::now();
    while matches!(commands::queue(job), Ok(Some(_))) && start.elapsed() < CANCEL_TIMEOUT {
        std::thread::sleep(MIN_POLL_INTERVAL);
    }
}
