//! The exit status of a command that had good input.

/// Whether the work finished and every check passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ExitStatus {
    Passed,
    Failed,
}

impl ExitStatus {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}
