//! Files that grow by a line of JSON at a time, so that a kill costs at most part of the last.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;

use super::Failure;
use crate::Error;

/// No other process can open it while this is held.
pub(super) struct Lines {
    path: PathBuf,
    file: Mutex<File>,
}

impl Lines {
    /// Also gives what it holds.
    pub fn open(path: &Path) -> Result<(Self, Vec<u8>), Failure> {
        let failed = |cause| Failure::writing(path, cause);
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        // A file system that has no locks is no reason not to run.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Failure::new(
                format!("another rocelab is writing {}", path.display()),
                "wait for it to end",
            ));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(failed)?;
        Ok((Self { path: path.into(), file: Mutex::new(file) }, bytes))
    }

    /// Drops all that comes after `start`.
    pub fn keep(&self, start: &[u8]) -> Result<(), Failure> {
        let cut = self.file.lock().expect("no writer panics").set_len(start.len() as u64);
        cut.map_err(|cause| Failure::writing(&self.path, cause))
    }

    pub fn append(&self, value: &impl Serialize) -> Result<(), Error> {
        let line = line(value);
        let written = self.file.lock().expect("no writer panics").write_all(line.as_bytes());
        written.map_err(|cause| Failure::writing(&self.path, cause).into_error())
    }
}

pub(super) fn line(value: &impl Serialize) -> String {
    format!("{}\n", crate::scenario::json(value))
}

/// Up to the end of the last line that has one.
pub(super) fn whole(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)]
}

/// The whole lines that are not blank, each with its number.
pub(super) fn numbered(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..)
        .zip(whole(bytes).split(|&byte| byte == b'\n'))
        .filter(|(_, line)| !line.trim_ascii().is_empty())
}
