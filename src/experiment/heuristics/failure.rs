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
