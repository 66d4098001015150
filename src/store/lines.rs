//! Files that grow by a line of JSON at a time, so that a kill costs at most part of the last line.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;

use super::error::cannot_write;
use super::json::json_line;
use crate::Error;

/// A file of JSON lines that is open for appending, and locked against other processes.
pub(super) struct LineFile {
    path: PathBuf,
    file: Mutex<File>,
}

impl LineFile {
    /// Opens or creates the file, and returns it with its contents.
    pub fn open(path: &Path) -> Result<(Self, Vec<u8>), Error> {
        let failed = |cause| cannot_write(path, cause);
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        if !try_lock(&file) {
            return Err(Error::new(
                "",
                format!("another rocelab is writing {}", path.display()),
                "wait for it to end",
            ));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(failed)?;
        Ok((Self { path: path.into(), file: Mutex::new(file) }, bytes))
    }

    pub fn truncate(&self, length: usize) -> Result<(), Error> {
        let truncated = self.file.lock().expect("no writer panics").set_len(length as u64);
        truncated.map_err(|cause| cannot_write(&self.path, cause))
    }

    pub fn append(&self, value: &impl Serialize) -> Result<(), Error> {
        let line = json_line(value);
        let written = self.file.lock().expect("no writer panics").write_all(line.as_bytes());
        written.map_err(|cause| cannot_write(&self.path, cause))
    }
}

/// False only if another process holds the lock: a file system without locks is no reason not to run.
pub(super) fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// The length of `bytes` up to and including the last newline.
pub(super) fn complete_length(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)
}

/// The complete lines that are not blank, each with its line number.
pub(super) fn numbered(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..)
        .zip(bytes[..complete_length(bytes)].split(|&byte| byte == b'\n'))
        .filter(|(_, line)| !line.trim_ascii().is_empty())
}
