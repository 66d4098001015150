//! A heuristic's failure, and how it becomes an [`Error`].

use crate::Error;
use crate::experiment::Abort;

/// Why a heuristic cannot go on.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A failure that is already an [`Error`] is passed on as it is.
pub(super) fn into_error(failure: Failure) -> Error {
    failure.downcast::<Error>().map_or_else(
        |cause| Error::new("", format!("the heuristic failed: {cause}"), "mend it"),
        |error| *error,
    )
}

/// The error of work that nothing can interrupt.
pub(super) fn expect_refused(abort: Abort) -> Error {
    let Abort::BadInput(error) = abort else { unreachable!("nothing interrupts this work") };
    error
}

impl Error {
    /// The error without a file, and with its key as a heuristic wrote it. A heuristic's settings
    /// become entries of `overrides`, whose prefix would mean nothing to its author.
    pub(crate) fn as_heuristic_wrote_it(&self) -> Self {
        let mut error = self.clone();
        if let Some((_, key)) =
            self.key().strip_prefix("overrides[").and_then(|rest| rest.split_once("]."))
        {
            error.0.key = if ["on", "ports", "facing"].contains(&key) { "" } else { key }.into();
        }
        error.0.file = None;
        error
    }
}
