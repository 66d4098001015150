//! Ctrl-C and SIGTERM as a request to stop, so that a command can keep what it has and clean up.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::files;

/// Set once either has come.
pub(super) fn flag() -> &'static AtomicBool {
    static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            if let Err(cause) = signal_hook::flag::register(signal, Arc::clone(&flag)) {
                files::note(&format!("warning: Ctrl-C will not keep a partial result: {cause}"));
            }
        }
        flag
    });
    &INTERRUPTED
}
