//! The ways in which a replay can end early.

use crate::scenario::Error;

/// Why work in the lab ended early.
#[derive(Debug)]
pub(crate) enum ReplayError {
    Interrupted,
    /// The input or the lab's set-up is wrong, and no traffic has been sent.
    Refused(Error),
    /// Something failed while the replay was under way.
    Failed(Error),
}

impl From<Error> for ReplayError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}
