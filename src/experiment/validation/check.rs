//! One simulated figure compared with its expected value.

use serde::Serialize;

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckOutcome {
    Pass,
    /// Outside its tolerance, and published as such.
    Miss,
    Fail,
}

/// One row of `rocelab validate`.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    pub case: String,
    pub check: String,
    pub expected: f64,
    pub ours: f64,
    /// Relative to `expected`, as is `tolerance`.
    pub error: f64,
    pub tolerance: f64,
    pub outcome: CheckOutcome,
    /// Where `expected` comes from.
    pub source: &'static str,
}

/// A tolerance that allows only floating-point rounding.
pub(super) const EXACT: f64 = 1e-9;

impl Check {
    /// `case` and `source` are filled in once the case has run.
    pub(super) fn new(check: impl Into<String>, expected: f64, ours: f64, tolerance: f64) -> Self {
        let error = if ours == expected { 0.0 } else { ours / expected - 1.0 };
        let outcome =
            if error.abs() <= tolerance { CheckOutcome::Pass } else { CheckOutcome::Fail };
        Self {
            case: String::new(),
            check: check.into(),
            expected,
            ours,
            error,
            tolerance,
            outcome,
            source: "",
        }
    }

    /// Marks a figure that the model is known not to reproduce. The tolerance stays as it was set,
    /// and the check fails if its error grows past `max_error`.
    pub(super) fn known_miss(mut self, max_error: f64) -> Self {
        if self.error.abs() <= max_error && self.outcome == CheckOutcome::Fail {
            self.outcome = CheckOutcome::Miss;
        }
        self
    }
}

pub(super) type Checks = Result<Vec<Check>, Error>;
