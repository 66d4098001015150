//! Job arrays, through `sbatch`, `squeue` and `scancel`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::cli::Failure;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Array {
    pub id: u64,
    /// If it is not the one that commands go to by default.
    cluster: Option<String>,
}

/// The tasks of an array that have not ended.
#[derive(Debug, Default)]
pub(super) struct Queue {
    pub started: usize,
    pub pending: usize,
    /// Why those are pending, in Slurm's words.
    pub reasons: BTreeSet<String>,
}

impl Array {
    pub fn log_of(task: u32) -> String {
        format!("task-{task}.log")
    }

    /// Runs `script` once for each of `tasks`, which are in order. Their logs go to `folder`.
    pub fn submit(
        options: &[String],
        tasks: &[u32],
        folder: &Path,
        script: &Path,
    ) -> Result<Self, Failure> {
        let ranges = tasks
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| format!("{}-{}", run[0], run[run.len() - 1]));
        let mut sbatch = Command::new("sbatch");
        // The last value of an option counts, so the user's come between ours.
        sbatch.args(["--job-name=rocelab", "--open-mode=truncate"]).args(options);
        let logs = folder.display().to_string().replace('%', "%%") + "/task-%a.log";
        sbatch.args(["--parsable", "--output", &logs, "--error", &logs]);
        sbatch.arg(format!("--array={}", Vec::from_iter(ranges).join(",")));
        if logs.contains('\\') {
            return Err(Failure::new(
                "Slurm cannot write logs to a path that has a backslash",
                "name another --out folder",
            ));
        }
        let said = ask(sbatch.arg(script)).map_err(|said| {
            Failure::new(
                format!("sbatch submitted no job: {said}"),
                "check the options of --slurm, and that this machine can submit jobs",
            )
        })?;
        // A site's plug-ins may speak first.
        let last = said.lines().last().unwrap_or_default().trim();
        let (id, cluster) =
            last.split_once(';').map_or((last, None), |(id, cluster)| (id, Some(cluster.into())));
        id.parse().map(|id| Self { id, cluster }).map_err(|_| {
            Failure::new(
                format!("sbatch said `{last}`, and no job's number"),
                "see in `squeue` whether it made a job, and cancel that",
            )
        })
    }

    /// Slurm uses a number again in time, so a stored one may be another's.
    pub fn runs(&self, script: &Path) -> bool {
        self.squeue("%o").is_ok_and(|said| said.lines().any(|line| Path::new(line) == script))
    }

    fn squeue(&self, format: &str) -> Result<String, String> {
        let jobs = format!("--jobs={}", self.id);
        let format = format!("--format={format}");
        ask(self.command("squeue").args(["--noheader", "--all", "--array", &jobs, &format]))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(self.cluster.iter().map(|cluster| format!("--clusters={cluster}")));
        command
    }

    /// `None` once all have ended. An error is what `squeue` said, and tells nothing of the tasks.
    pub fn queue(&self) -> Result<Option<Queue>, String> {
        let said = match self.squeue("%F|%T|%r") {
            // Slurm forgets a job some minutes after its end.
            Err(said) if said.contains("Invalid job id") => return Ok(None),
            said => said?,
        };
        let mut queue = Queue::default();
        let start = format!("{}|", self.id);
        for (state, reason) in
            said.lines().filter_map(|line| line.strip_prefix(&start)?.split_once('|'))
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

    pub fn cancel(&self) -> Result<(), String> {
        ask(self.command("scancel").arg("--quiet").arg(self.id.to_string())).map(drop)
    }
}

/// What it printed, or why it failed.
fn ask(command: &mut Command) -> Result<String, String> {
    // Ctrl-C must not end `sbatch` between its submitting a job and its saying which.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    // These would hide our tasks, or make a command wait.
    for (name, _) in std::env::vars_os() {
        if ["SQUEUE_", "SCANCEL_"].iter().any(|start| name.to_string_lossy().starts_with(start))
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
