//! The ways in which a replay can end early.

use crate::scenario::Error;

/// Why work in the lab ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    Interrupted,
    /// Before any traffic: the input or the lab's set-up is wrong.
    Refused(Error),
    Broken(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}
