//! Child processes that are sure to end, with whatever they started.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A child in a process group of its own, so that Ctrl-C reaches only the parent, which cleans up.
/// Dropping it kills the group.
pub(crate) struct Process(pub Child);

impl Process {
    pub fn spawn(
        words: &[String],
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> io::Result<Self> {
        let mut command = Command::new(&words[0]);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        configure(command.args(&words[1..])).spawn().map(Self)
    }

    /// Waits for the child to exit. Returns `None` if `gives_up` returns true first.
    pub fn wait(&mut self, gives_up: impl Fn() -> bool) -> Option<ExitStatus> {
        loop {
            match self.0.try_wait() {
                Ok(None) if !gives_up() => std::thread::sleep(POLL_INTERVAL),
                status => return status.ok().flatten(),
            }
        }
    }

    pub fn wait_until(&mut self, deadline: Instant) -> Option<ExitStatus> {
        self.wait(|| Instant::now() >= deadline)
    }

    /// Returns a test of whether the child has been stopped, as a background process is when it
    /// reads the terminal.
    pub(super) fn watch_for_stop(&self) -> impl Fn() -> bool + use<> {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, WaitId, WaitIdOptions as Options, waitid};
            let id = Pid::from_child(&self.0);
            move || {
                waitid(WaitId::Pid(id), Options::STOPPED | Options::NOHANG | Options::NOWAIT)
                    .is_ok_and(|found| found.is_some())
            }
        }
        #[cfg(not(unix))]
        || false
    }

    /// Signals the group if the child is still running: SIGKILL with `force`, and otherwise
    /// SIGTERM, which lets srun cancel its step.
    pub fn signal(&mut self, force: bool) {
        if self.wait(|| true).is_none() {
            self.signal_group(force);
        }
    }

    /// Kills the group even if the child has exited, which ends what the child left behind.
    pub fn kill_group(&mut self) {
        self.signal_group(true);
    }

    fn signal_group(&mut self, force: bool) {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(
                Pid::from_child(&self.0),
                if force { Signal::KILL } else { Signal::TERM },
            );
        }
        if force {
            let _ = self.0.kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(true);
        // A process that is stuck in a driver outlives even SIGKILL.
        self.wait_until(Instant::now() + Duration::from_secs(1));
    }
}

/// A command as it could be typed into a shell.
pub(crate) fn shell_quoted(words: &[String]) -> String {
    let words = words.iter().map(|word| word.replace('\0', ""));
    shlex::try_join(Vec::from_iter(words).iter().map(String::as_str))
        .expect("only a NUL is refused")
}
