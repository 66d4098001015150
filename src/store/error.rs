//! Errors that several stored formats share.

use std::fmt::Display;
use std::path::Path;

use crate::Error;

pub(super) fn cannot_read(path: &Path, cause: impl Display) -> Error {
    Error::new("", format!("cannot read {}: {cause}", path.display()), "check the path")
}

pub(crate) fn cannot_write(path: &Path, cause: impl Display) -> Error {
    Error::new(
        "",
        format!("cannot write {}: {cause}", path.display()),
        "check the path, its permissions and the free space",
    )
}

/// `detail` follows the words "is damaged".
pub(super) fn damaged(path: &Path, detail: &str) -> Error {
    Error::new("", format!("{} is damaged{detail}", path.display()), "make it again")
}

pub(super) fn with_remedy(mut error: Error, remedy: &str) -> Error {
    error.0.remedy = remedy.into();
    error
}
