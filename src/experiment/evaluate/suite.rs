//! The standard suite of scenarios, which is compiled into the program.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::scenario::{Draft, Error, Source};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios/suite");

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FILES.files().filter_map(|file| file.path().file_stem()?.to_str())
}

/// `None` if the suite has no scenario of this name.
pub(crate) fn draft(name: &str) -> Option<Result<Draft, Error>> {
    let text = FILES.get_file(format!("{name}.json"))?.contents_utf8()?;
    Some(Source::new(name, text).and_then(|source| Draft::new(source, Path::new(""))))
}
