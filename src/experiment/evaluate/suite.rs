//! The standard suite of scenarios, which is compiled into the program.

use std::path::Path;

use include_dir::{Dir, File, include_dir};

use crate::scenario::{Draft, Error, Source};

/// The scenarios of version 1. Those that a later version adds are in a folder of its number.
/// None may ever change, since stored baselines are of them.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios/suite");

pub(crate) const LATEST: u32 = 2;

fn files(version: u32) -> impl Iterator<Item = &'static File<'static>> {
    let added = (2..=version).filter_map(|version| FILES.get_dir(version.to_string()));
    [&FILES].into_iter().chain(added).flat_map(Dir::files)
}

fn name_of(file: &'static File) -> Option<&'static str> {
    file.path().file_stem()?.to_str()
}

pub(crate) fn names(version: u32) -> impl Iterator<Item = &'static str> {
    files(version).filter_map(name_of)
}

pub(crate) fn all_names() -> impl Iterator<Item = &'static str> {
    names(LATEST)
}

fn file(name: &str) -> Option<&'static File<'static>> {
    files(LATEST).find(|file| name_of(file) == Some(name))
}

/// Whether `path` names a scenario of the suite. A file that has the name of one of version 1 is
/// given as `./NAME`, and a later name gives way to a file or folder.
pub(crate) fn is_meant_by(path: &Path) -> bool {
    names(if path.exists() { 1 } else { LATEST }).any(|name| path.as_os_str() == name)
}

/// `None` if the suite has no scenario of this name.
pub(crate) fn draft(name: &str) -> Option<Result<Draft, Error>> {
    let source = Source::new(name, file(name)?.contents_utf8()?);
    Some(source.and_then(|source| Draft::new(source, Path::new(""))))
}

/// The text of the oracle's schedule for a scenario.
pub(super) fn schedule(name: &str) -> Option<&'static str> {
    let folder = file(name)?.path().parent()?;
    FILES.get_file(folder.join("oracles").join(name).with_extension("json"))?.contents_utf8()
}
