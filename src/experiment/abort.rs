//! How an experiment ends early.

use crate::Error;

/// Why work was given up.
#[derive(Debug)]
pub(crate) enum Abort {
    Interrupted,
    /// The input was bad.
    BadInput(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::BadInput(error)
    }
}
