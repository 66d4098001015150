//! The files that this process has read, which its output must not replace. Every reader goes
//! through [`Source`](super::Source), so the list has the files that other files name too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

static FILES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(crate) fn add(file: &Path) {
    FILES.lock().expect("no holder panics").insert(file.into());
}

pub(crate) fn all() -> BTreeSet<PathBuf> {
    FILES.lock().expect("no holder panics").clone()
}
