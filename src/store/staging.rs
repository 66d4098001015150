//! A hidden folder in which new files are made, and from which all or none are moved into place.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::error::cannot_write;
use crate::Error;

const PREFIX: &str = ".rocelab-";
/// The subfolder in which replaced files wait until the new ones are all in place.
const REPLACED: &str = ".replaced";

/// Dropping it removes all that is still in it.
pub(super) struct Staging {
    target: PathBuf,
    folder: TempDir,
    /// The new files, in the order in which they were added.
    pub names: Vec<String>,
}

impl Staging {
    pub fn new(target: &Path) -> Result<Self, Error> {
        let folder = fs::create_dir_all(target)
            .and_then(|()| tempfile::Builder::new().prefix(PREFIX).tempdir_in(target))
            .map_err(|cause| cannot_write(target, cause))?;
        Ok(Self { target: target.into(), folder, names: Vec::new() })
    }

    /// Removes what a command that was killed while it wrote has left in `target`.
    pub fn remove_abandoned(target: &Path) {
        for entry in fs::read_dir(target).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
            if random.is_some_and(|end| end.len() == 6 && end.chars().all(char::is_alphanumeric)) {
                let _ = fs::remove_dir_all(entry.path()).or(fs::remove_file(entry.path()));
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn add(
        &mut self,
        name: &str,
        write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let path = self.path().join(name);
        let written = create_parent(&path).and_then(|()| {
            let mut writer = BufWriter::new(File::create(&path)?);
            write(&mut writer)?;
            writer.into_inner()?.sync_all()
        });
        written.map_err(|cause| cannot_write(&self.target.join(name), cause))?;
        self.names.push(name.into());
        Ok(())
    }

    /// Moves the files `old` out of the target, and then the files `new` into it, each in order. A
    /// kill therefore never leaves old files beside new ones, and an error is undone.
    pub fn exchange(self, old: &[&str], new: &[&str]) -> Result<(), Error> {
        let replaced = self.path().join(REPLACED);
        let old = old.iter().filter(|name| self.target.join(name).symlink_metadata().is_ok());
        let outward = old.map(|name| (*name, self.target.as_path(), replaced.as_path()));
        let inward = new.iter().map(|name| (*name, self.path(), self.target.as_path()));
        let moves = Vec::from_iter(outward.chain(inward));
        let outcome = moves.iter().enumerate().try_for_each(|(index, (name, from, to))| {
            let to = to.join(name);
            create_parent(&to).and_then(|()| fs::rename(from.join(name), to)).map_err(|cause| {
                for (name, from, to) in moves[..index].iter().rev() {
                    let _ = fs::rename(to.join(name), from.join(name));
                }
                cannot_write(&self.target.join(name), cause)
            })
        });
        // This removes only the subfolders that are now empty.
        for parent in moves.iter().flat_map(|(name, ..)| Path::new(name).ancestors().skip(1)) {
            let _ = parent.file_name().map(|_| fs::remove_dir(self.target.join(parent)));
        }
        outcome
    }
}

fn create_parent(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
