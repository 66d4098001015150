//! Ctrl-C, SIGTERM and a closed terminal as a request to stop, so that a command can keep what it has and clean up.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::files;

/// Set once one has come.
pub(super) fn flag() -> &'static AtomicBool {
    static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up()) {
            if let Err(cause) = signal_hook::flag::register(signal, Arc::clone(&flag)) {
                files::note(&format!("warning: Ctrl-C will not keep a partial result: {cause}"));
            }
        }
        flag
    });
    &INTERRUPTED
}

/// Unless `nohup` has asked for it to be ignored.
#[cfg(unix)]
fn hang_up() -> Option<i32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())?;
    (ignored & 1 == 0).then_some(signal_hook::consts::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<i32> {
    None
}
