//! The rule for which existing files a command may replace or remove.
//!
//! A folder holds one outcome. Without `--force`, a command replaces only its own earlier output,
//! unedited, and never an input or a measurement. All other files are left alone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::kind::OutputKind;
use super::read::list_names;
use super::record::{Output, Record, checksum};
use super::{infer, names};
use crate::Error;
use crate::scenario::inputs;

/// What a command means to write in a folder.
pub(crate) struct Claim {
    pub(super) kind: OutputKind,
    pub(super) force: bool,
    /// As [`Output::subject`].
    pub(super) subject: Vec<String>,
    /// The files that it writes beyond those of its kind.
    further: Vec<String>,
    /// Whether a file of its earlier output goes, even if no new file takes its name.
    pub(super) supersedes: fn(&str) -> bool,
}

impl Claim {
    pub fn new(kind: OutputKind, force: bool) -> Self {
        let supersedes: fn(&str) -> bool = if kind.is_outcome() { |_| true } else { |_| false };
        Self { kind, force, subject: Vec::new(), further: Vec::new(), supersedes }
    }

    pub fn with_files(self, further: Vec<String>) -> Self {
        Self { further, ..self }
    }

    pub fn with_subject(self, subject: Vec<String>) -> Self {
        Self { subject, ..self }
    }

    /// Whether `output` is of an earlier use of this command.
    pub(super) fn is_own(&self, output: &Output) -> bool {
        output.kind == self.kind && output.subject.iter().all(|part| self.subject.contains(part))
    }

    /// Every name that the command may write, of those that may exist in `folder`.
    pub(super) fn names(&self, folder: &Path) -> Vec<String> {
        let fixed = self.kind.data_files().iter().chain(self.kind.report_files());
        let mut all = Vec::from_iter(fixed.map(|name| name.to_string()));
        all.extend(self.further.clone());
        if self.kind.has_report() {
            let charts = list_names(folder, names::CHARTS).into_iter();
            all.extend(charts.filter(|name| names::is_chart(name)));
        }
        if self.kind == OutputKind::Run {
            all.extend(names::OPTIONAL_TABLES.map(String::from));
        }
        if self.kind == OutputKind::Replay {
            all.extend(infer::repeat_tables(folder));
        }
        all
    }

    /// Refuses to write `names` in `folder` if the rule forbids it, and otherwise returns the files
    /// that go with them. `staged` has the new files, once they are made.
    pub(super) fn check(
        &self,
        folder: &Path,
        record: &Record,
        names: &[String],
        staged: Option<&Path>,
    ) -> Result<BTreeSet<String>, Error> {
        let inputs =
            HashSet::<_>::from_iter(inputs::all().iter().flat_map(|file| file.canonicalize()));
        let check = Check { claim: self, folder, record, staged, inputs };
        let mut superseded = BTreeSet::new();
        for output in &record.outputs {
            let files = output.files.keys().cloned();
            if self.is_own(output) {
                superseded.extend(files.filter(|name| (self.supersedes)(name)));
            } else if self.kind.is_outcome() && output.kind.is_outcome() {
                let subject = String::from_iter(output.subject.iter().map(|of| format!(" ({of})")));
                let holds = format!("holds {}{subject}", output.kind.description());
                self.refuse(format!("{} {holds}", folder.display()), "folder")?;
                superseded.extend(files);
            }
        }
        names.iter().chain(&superseded).try_for_each(|name| check.file(name))?;
        // Even `--force` replaces an input only with a file of the same name.
        superseded.retain(|name| !check.is_input(name));
        Ok(superseded)
    }

    /// An error, unless the command has `--force`.
    pub(super) fn refuse(&self, cause: String, argument: &str) -> Result<(), Error> {
        let remedy = format!("name another {argument}, or pass --force to replace it");
        if self.force { Ok(()) } else { Err(Error::new("", cause, remedy)) }
    }
}

/// One application of the rule to a folder.
struct Check<'a> {
    claim: &'a Claim,
    folder: &'a Path,
    record: &'a Record,
    staged: Option<&'a Path>,
    inputs: HashSet<PathBuf>,
}

impl Check<'_> {
    fn is_input(&self, name: &str) -> bool {
        self.folder.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    fn file(&self, name: &str) -> Result<(), Error> {
        let path = self.folder.join(name);
        let shown = path.strip_prefix(".").unwrap_or(&path).display();
        if !path.exists() {
            return Ok(());
        }
        if !path.is_file() {
            let cause = format!("{shown} is in the way, and is not a plain file");
            return Err(Error::new("", cause, "write somewhere else"));
        }
        if self.claim.force {
            return Ok(());
        }
        let cause = match self.objection(name) {
            _ if self.is_input(name) => format!("this would replace {shown}, which is an input"),
            Some(objection) => format!("{shown} exists already, and {objection}"),
            None => return Ok(()),
        };
        let is_single = matches!(self.claim.kind, OutputKind::SingleFile | OutputKind::Unrecorded);
        self.claim.refuse(cause, if is_single { "file" } else { "folder" })
    }

    /// Why the existing file `name` must stay, if it must.
    fn objection(&self, name: &str) -> Option<String> {
        let path = self.folder.join(name);
        let new = self.staged.map(|staged| staged.join(name));
        let present = checksum(&path);
        if present.is_some() && present == new.as_deref().and_then(checksum) {
            return None;
        }
        let Some(owner) = self.record.owner(name) else {
            let is_rocelabs = match self.claim.kind {
                OutputKind::Export => new.is_some_and(|new| infer::is_earlier_export(&path, &new)),
                OutputKind::Unrecorded => false,
                _ => infer::is_signed(&path),
            };
            return (!is_rocelabs).then(|| "is not as this command wrote it".into());
        };
        let is_same_measurement = |staged: &Path| {
            infer::is_same_measurement(
                &self.folder.join(names::RESULT),
                &staged.join(names::RESULT),
            )
        };
        let is_replaceable = match owner.kind {
            OutputKind::Measurement => self.staged.is_some_and(is_same_measurement),
            OutputKind::SingleFile => self.claim.kind.is_outcome() || self.claim.is_own(owner),
            _ => self.claim.is_own(owner),
        };
        if !is_replaceable {
            return Some(format!("belongs to {}", owner.kind.description()));
        }
        let is_edited = owner.files[name].is_some() && owner.files[name] != present;
        is_edited.then(|| "has been edited since rocelab wrote it".into())
    }
}
