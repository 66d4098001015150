//! Output folders, in which a command's files are all present or all absent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::error::cannot_write;
use super::json::json_text;
use super::kind::OutputKind;
use super::overwrite::Claim;
use super::record::{Output, Record};
use super::staging::Staging;
use super::{infer, lines, names};
use crate::Error;

/// Writes one table as CSV, and returns the number of its rows.
pub(crate) type TableWriter<'a> = Box<dyn FnMut(&mut dyn Write) -> io::Result<usize> + 'a>;

/// A folder whose new files are staged, and take the place of the old ones once all are whole.
pub(crate) struct OutputFolder {
    pub(super) path: PathBuf,
    pub(super) claim: Claim,
    /// The number of rows in each CSV table, by file name.
    pub(super) row_counts: BTreeMap<String, usize>,
    staging: Option<Staging>,
    _lock: Option<File>,
}

impl OutputFolder {
    /// Fails now, and not after a long run, if the folder cannot be written to or has files that
    /// must stay. A command reads its inputs first, since those are among them.
    pub fn open(path: &Path, claim: Claim) -> Result<Self, Error> {
        let folder = Self::lock(path, claim)?;
        let Self { path, claim, .. } = &folder;
        let charts = path.join(names::CHARTS);
        if claim.kind.has_report() && charts.exists() && !charts.is_dir() {
            return Err(cannot_write(&charts, "it is not a folder"));
        }
        claim.check(path, &infer::record(path, claim.kind), &claim.names(path), None)?;
        Ok(folder)
    }

    /// Writes `files`, by name and text. An existing file that has the same text is no obstacle.
    pub fn write(path: &Path, claim: Claim, files: &[(&str, &str)]) -> Result<(), Error> {
        let mut folder = Self::lock(path, claim)?;
        files.iter().try_for_each(|(name, text)| folder.add_text(name, text))?;
        folder.commit()
    }

    /// A folder that only rocelab uses, in which any file may be replaced.
    pub(super) fn scratch(path: &Path) -> Result<Self, Error> {
        Self::lock(path, Claim::new(OutputKind::Unrecorded, true))
    }

    /// As [`Self::open`], but leaves the check of existing files to [`Self::commit`].
    pub(super) fn lock(path: &Path, claim: Claim) -> Result<Self, Error> {
        let path = if path == "" { Path::new(".") } else { path };
        // This makes the folder, and shows that it can be written to.
        Staging::new(path)?;
        let lock = File::open(path).ok().filter(|_| claim.kind.is_outcome());
        if let Some(lock) = &lock {
            if !lines::try_lock(lock) {
                let other = if claim.kind == OutputKind::Replay { "replay" } else { "rocelab" };
                let cause = format!("another {other} is running in {}", path.display());
                return Err(Error::new("", cause, "wait for it to end"));
            }
            Staging::remove_abandoned(path);
        }
        let row_counts = BTreeMap::new();
        Ok(Self { path: path.into(), claim, row_counts, staging: None, _lock: lock })
    }

    pub(super) fn staging(&mut self) -> Result<&mut Staging, Error> {
        let staging = self.staging.take().map_or_else(|| Staging::new(&self.path), Ok)?;
        Ok(self.staging.insert(staging))
    }

    pub fn add(
        &mut self,
        name: &str,
        mut write: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.staging()?.add(name, &mut write)
    }

    pub fn add_text(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.add(name, |file| file.write_all(text.as_bytes()))
    }

    pub(super) fn add_table(&mut self, name: &str, mut write: TableWriter) -> Result<(), Error> {
        let mut count = 0;
        self.add(name, |file| write(file).map(|rows| count = rows))?;
        self.row_counts.insert(name.into(), count);
        Ok(())
    }

    /// Puts the added files in the place of the earlier output, or changes nothing. The outcome's
    /// file is the first to go and the last to come, so a folder that has it is whole.
    pub fn commit(&mut self) -> Result<(), Error> {
        let Some(mut staging) = self.staging.take() else { return Ok(()) };
        let kind = self.claim.kind;
        let mut new = std::mem::take(&mut staging.names);
        new.sort_by_key(|name| name == kind.outcome_file());
        // The rule is applied again, since files may have changed while the command worked.
        let mut record = infer::record(&self.path, kind);
        let mut old = self.claim.check(&self.path, &record, &new, Some(staging.path()))?;
        old.extend(new.iter().cloned());
        let mut old_names = Vec::from_iter(old.iter().map(String::as_str));
        old_names.sort_by_key(|name| {
            record.owner(name).is_none_or(|owner| owner.kind.outcome_file() != *name)
        });
        let mut new_names = Vec::from_iter(new.iter().map(String::as_str));
        if self.is_recorded() {
            record.retain_files(|name| !old.contains(name));
            self.add_to_record(&mut record, staging.path(), &new);
            let text = json_text(&record);
            staging.add(names::RECORD, &mut |file| file.write_all(text.as_bytes()))?;
            old_names.push(names::RECORD);
            new_names.insert(0, names::RECORD);
        }
        staging.exchange(&old_names, &new_names)
    }

    /// A single file goes unrecorded where the record is another user's, as it may be in `/tmp`.
    fn is_recorded(&self) -> bool {
        let opened = || File::options().append(true).open(self.path.join(names::RECORD));
        match self.claim.kind {
            OutputKind::Unrecorded => false,
            OutputKind::SingleFile => {
                !opened().is_err_and(|cause| cause.kind() == io::ErrorKind::PermissionDenied)
            }
            _ => true,
        }
    }

    fn add_to_record(&self, record: &mut Record, staged: &Path, new: &[String]) {
        let mut own =
            Output { subject: self.claim.subject.clone(), ..Output::new(self.claim.kind) };
        for earlier in record.outputs.extract_if(.., |output| self.claim.is_own(output)) {
            own.files.extend(earlier.files);
        }
        new.iter().for_each(|name| own.add(staged, name));
        record.outputs.retain(|output| !output.is_inferred);
        record.outputs.push(own);
    }
}

/// The folder that holds `file`, and the file's name.
pub(crate) fn split_file(file: &Path) -> Result<(&Path, &str), Error> {
    let name = file.file_name().and_then(|name| name.to_str());
    file.parent().zip(name).ok_or_else(|| cannot_write(file, "that is no name for a file"))
}
