//! The lab file's `apply`, `restore` and `collect` commands.

use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::time::Instant;

use super::process::{Process, shell_quoted};
use super::stop::ReplayError;
use crate::lab::Lab;
use crate::scenario::{Error, limits};

/// Runs one of the user's own commands on this machine, with no shell, and gives what it printed.
pub(crate) fn run_command(
    lab: &Lab,
    name: &str,
    words: &[String],
    variables: &[(&str, &str)],
    is_interrupted: impl Fn() -> bool,
) -> Result<String, ReplayError> {
    let failed = |what: String, remedy| {
        ReplayError::Failed(Error::new(
            "",
            format!("the lab's `{name}` command, {}, {what}", shell_quoted(words)),
            remedy,
        ))
    };
    let run = || {
        let mut output = tempfile::tempfile()?;
        let writer = output.try_clone()?;
        let mut process = Process::spawn(words, |command| {
            command.envs(variables.iter().copied()).stdin(Stdio::null()).stdout(writer)
        })?;
        let began = Instant::now();
        let mut bytes = Vec::new();
        let is_stopped = process.watch_for_stop();
        let status = process
            .wait(|| is_stopped() || is_interrupted() || began.elapsed() > lab.command_timeout);
        if status.is_none() && is_stopped() {
            return Err(io::Error::other(
                "it stopped, as at a prompt for a password, which nobody can answer",
            ));
        }
        output.rewind()?;
        output.take(limits::FILE_BYTES).read_to_end(&mut bytes)?;
        io::Result::Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
    };
    match run().map_err(|cause| {
        failed(
            format!("cannot be run: {cause}"),
            "check the command's path from the working directory, and that it asks for no input",
        )
    })? {
        (Some(status), text) if status.success() => Ok(text),
        (Some(status), _) => {
            Err(failed(format!("failed with {status}"), "try the command by hand"))
        }
        (None, _) if is_interrupted() => Err(ReplayError::Interrupted),
        (None, _) => Err(failed(
            format!("was killed after {} s", lab.command_timeout.as_secs()),
            "fix the command, or raise `command_timeout`",
        )),
    }
}
