//! Reading files and folders, and checking the format version of stored JSON.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{cannot_read, damaged};
use crate::Error;
use crate::results::FORMAT;
use crate::scenario::Source;

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|cause| cannot_read(path, cause))
}

/// Reads a JSON file that rocelab wrote. A file of a later format is refused.
pub(crate) fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    parse_stored(path, &Source::read(path)?.text)
}

/// As [`read_stored`], for a file of the command's own output, which does not count as an input.
pub(super) fn read_own<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    parse_stored(path, &encoding_rs::UTF_8.decode(&read_bytes(path)?).0)
}

/// As [`read_stored`], for `text` that has been read from `path`.
pub(super) fn parse_stored<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    serde_json::from_value(parse_known_format(path, text)?).map_err(|cause| malformed(path, &cause))
}

fn parse_known_format(path: &Path, text: &str) -> Result<Value, Error> {
    let value: Value = serde_json::from_str(text).map_err(|cause| malformed(path, &cause))?;
    match value["format"].as_u64() {
        Some(format) if format > FORMAT.into() => Err(Error::new(
            "",
            format!("{} has format {format}, and this rocelab reads {FORMAT}", path.display()),
            "upgrade rocelab",
        )),
        _ => Ok(value),
    }
}

fn malformed(path: &Path, cause: &serde_json::Error) -> Error {
    damaged(path, &format!(", or is not rocelab's: {cause}"))
}

/// The file `name` in `path` if that is a folder, and otherwise `path` itself.
pub(crate) fn file_in(path: &Path, name: &str) -> PathBuf {
    if path.is_dir() { path.join(name) } else { path.into() }
}

/// The entries of `subfolder`, as paths from `folder` with slashes. There are none if it is missing.
pub(super) fn list_names(folder: &Path, subfolder: &str) -> Vec<String> {
    let paths = list_folder(&folder.join(subfolder)).unwrap_or_default();
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    let separator = if subfolder.is_empty() { "" } else { "/" };
    names.map(|name| format!("{subfolder}{separator}{name}")).collect()
}

/// A folder's entries, sorted and without hidden ones. An empty folder is an error.
pub(crate) fn list_folder(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = std::fs::read_dir(folder).map_err(|cause| cannot_read(folder, cause))?;
    let mut paths = Vec::from_iter(
        entries
            .flatten()
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path()),
    );
    if paths.is_empty() {
        return Err(Error::new(
            "",
            format!("{} is empty", folder.display()),
            "put the files in it",
        ));
    }
    paths.sort();
    Ok(paths)
}
