//! How this process was started, which is not what the system says if Python started it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

static WORDS: OnceLock<Vec<OsString>> = OnceLock::new();

/// Gives the command line, whose first word is the path of a program that starts rocelab.
pub(crate) fn set_words(words: Vec<OsString>) {
    let _ = WORDS.set(words);
}

pub(crate) fn words() -> Vec<OsString> {
    WORDS.get().cloned().unwrap_or_else(|| std::env::args_os().collect())
}

/// The program with which a Slurm task or a lab's agent starts rocelab again.
pub(crate) fn path() -> std::io::Result<PathBuf> {
    WORDS
        .get()
        .and_then(|words| words.first())
        .map_or_else(std::env::current_exe, std::path::absolute)
}
