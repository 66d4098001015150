//! Calls Slurm's `sbatch`, `squeue` and `scancel`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Error;
use crate::store::names;
use crate::store::shards::SlurmJob;

/// The tasks of a job array that have not ended.
#[derive(Debug, Default)]
pub(super) struct QueuedTasks {
    pub started: usize,
    pub pending: usize,
    /// Why tasks are pending, in Slurm's words.
    pub reasons: BTreeSet<String>,
}

/// Runs `script` once for each of `tasks`, which are in order. Their logs go to `folder`.
pub(super) fn submit(
    options: &[String],
    tasks: &[u32],
    folder: &Path,
    script: &Path,
) -> Result<SlurmJob, Error> {
    let logs =
        format!("{}/{}", folder.display().to_string().replace('%', "%%"), names::task_log("%a"));
    if logs.contains('\\') {
        let cause = "Slurm cannot write logs to a path that has a backslash";
        return Err(Error::new("", cause, "name another --out folder"));
    }
    let ranges = tasks
        .chunk_by(|a, b| a + 1 == *b)
        .map(|range| format!("{}-{}", range[0], range[range.len() - 1]));
    let mut sbatch = Command::new("sbatch");
    // The last value of an option counts, so the user's override the first two and not the rest.
    sbatch.args(["--job-name=rocelab", "--open-mode=truncate"]).args(options);
    sbatch.args(["--parsable", "--output", &logs, "--error", &logs]);
    sbatch.arg(format!("--array={}", Vec::from_iter(ranges).join(",")));
    let output = run(sbatch.arg(script)).map_err(|cause| {
        Error::new(
            "",
            format!("sbatch submitted no job: {cause}"),
            "check the options of --slurm, and that this machine can submit jobs",
        )
    })?;
    // A site's plug-ins may print lines before the job's number.
    let last = output.lines().last().unwrap_or_default().trim();
    let (id, cluster) =
        last.split_once(';').map_or((last, None), |(id, cluster)| (id, Some(cluster.into())));
    id.parse().map(|id| SlurmJob { id, cluster }).map_err(|_| {
        Error::new(
            "",
            format!("sbatch said `{last}`, and no job's number"),
            "see in `squeue` whether it made a job, and cancel that",
        )
    })
}

/// Whether the job is queued with `script`. Slurm reuses job numbers, so a stored one may be another job's.
pub(super) fn runs_script(job: &SlurmJob, script: &Path) -> bool {
    squeue(job, "%o").is_ok_and(|output| output.lines().any(|line| Path::new(line) == script))
}

/// `None` once all tasks have ended. An error is `squeue`'s message, and tells nothing of the tasks.
pub(super) fn queue(job: &SlurmJob) -> Result<Option<QueuedTasks>, String> {
    let output = match squeue(job, "%F|%T|%r") {
        // Slurm forgets a job some minutes after its end.
        Err(message) if message.contains("Invalid job id") => return Ok(None),
        output => output?,
    };
    let mut queue = QueuedTasks::default();
    let prefix = format!("{}|", job.id);
    for (state, reason) in
        output.lines().filter_map(|line| line.strip_prefix(&prefix)?.split_once('|'))
    {
        if state == "PENDING" {
            queue.pending += 1;
            queue.reasons.extend((reason != "None").then(|| reason.into()));
        } else {
            queue.started += 1;
        }
    }
    Ok(Some(queue).filter(|queue| queue.started + queue.pending > 0))
}

pub(super) fn cancel(job: &SlurmJob) -> Result<(), String> {
    run(command_for(job, "scancel").arg("--quiet").arg(job.id.to_string())).map(drop)
}

fn squeue(job: &SlurmJob, format: &str) -> Result<String, String> {
    let jobs = format!("--jobs={}", job.id);
    let format = format!("--format={format}");
    run(command_for(job, "squeue").args(["--noheader", "--all", "--array", &jobs, &format]))
}

/// A command that goes to the job's cluster.
fn command_for(job: &SlurmJob, program: &str) -> Command {
    let mut command = Command::new(program);
    command.args(job.cluster.iter().map(|cluster| format!("--clusters={cluster}")));
    command
}

/// Runs a Slurm command, and returns its standard output or why it failed.
fn run(command: &mut Command) -> Result<String, String> {
    // Ctrl-C must not end `sbatch` after it submits a job and before it prints the number.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    // These variables would hide our tasks, or make a command wait.
    for (name, _) in std::env::vars_os() {
        if ["SQUEUE_", "SCANCEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
            || name == "SBATCH_WAIT"
        {
            command.env_remove(name);
        }
    }
    let output = command.stdin(Stdio::null()).output();
    let output = output
        .map_err(|cause| format!("{} cannot be run: {cause}", command.get_program().display()))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr).replace('\n', ". "))
    }
}
