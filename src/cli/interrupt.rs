//! Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop, so that a command can keep what it has and clean up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::terminal;

/// The flag that those signals set. The first call installs their handlers.
pub(super) fn flag() -> &'static AtomicBool {
    static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM].into_iter().chain(sighup()) {
            if let Err(cause) = signal_hook::flag::register(signal, Arc::clone(&flag)) {
                terminal::note(&format!("warning: Ctrl-C will not keep a partial result: {cause}"));
            }
        }
        flag
    });
    &INTERRUPTED
}

pub(super) fn is_set() -> bool {
    flag().load(Ordering::Relaxed)
}

/// Makes a write past `ulimit -f` fail as one to a full disk does, where it would end the process.
pub(super) fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

/// SIGHUP, unless the process was started with it ignored, as under `nohup`.
#[cfg(unix)]
fn sighup() -> Option<i32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())?;
    (ignored & 1 == 0).then_some(signal_hook::consts::SIGHUP)
}

#[cfg(not(unix))]
fn sighup() -> Option<i32> {
    None
}
