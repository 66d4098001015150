//! Ends a heuristic's processes when rocelab ends without the chance to, as by SIGKILL.

use std::process::Child;

/// A shell in the heuristic's process group. It waits for the end of a pipe that only rocelab
/// holds, which the kernel closes however rocelab ends, and then kills that group.
pub(super) struct Watchdog(Child);

impl Watchdog {
    /// `leader` leads its own process group. `None` where there is no shell.
    #[cfg(unix)]
    pub fn start(leader: &Child) -> Option<Self> {
        use std::os::unix::process::CommandExt;
        use std::process::{Command, Stdio};

        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.process_group(leader.id().try_into().ok()?).spawn().ok().map(Self)
    }

    #[cfg(not(unix))]
    pub fn start(_: &Child) -> Option<Self> {
        None
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
