//! The ways in which a replay can end early.

use crate::scenario::Error;

/// Why work in the lab ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    Interrupted,
    /// The input or the lab's set-up is wrong, and no traffic has been sent.
    Refused(Error),
    /// Something failed while the replay was under way.
    Broken(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}
