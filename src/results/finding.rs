//! Findings: the problems and notes that a check or a diagnosis reports.

use serde::{Deserialize, Serialize};

use super::record::record;

record! {
    /// Something that needs attention.
    Finding {
        /// A stable name, such as `retry_exhausted`.
        code: String,
        /// How much the finding matters.
        severity: Severity,
        /// The node, port, queue pair or key concerned.
        #[serde(rename = "where")]
        place: String,
        /// What happened, and what to do about it.
        message: String,
        /// The queue pairs that were delayed most, as `flows.csv` numbers them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        queue_pairs: Vec<u32>,
        /// The ports of a pause storm, from its root outward.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pause_tree: Vec<PausedPort>,
    } maybe {
        /// When the problem began.
        start_us: f64,
        /// When the problem ended.
        end_us: f64,
        /// The longest delay that the problem caused to a flow or a rank.
        cost_us: f64,
    }
}

record! {
    /// A port in a tree of pauses.
    PausedPort {
        /// The port that could not send.
        port: String,
        /// The port whose queue caused the pause, or the host that did.
        behind: String,
        /// The distance from the root of the tree, from 1.
        depth: u32,
        /// The total time for which the port was paused.
        paused_us: f64,
    }
}

impl Finding {
    pub(crate) fn new(severity: Severity, code: &str, place: String, message: String) -> Self {
        Self { code: code.into(), severity, place, message, ..Self::default() }
    }

    pub(crate) fn error(code: &str, place: String, message: String) -> Self {
        Self::new(Severity::Error, code, place, message)
    }

    pub(crate) fn warning(code: &str, place: String, message: String) -> Self {
        Self::new(Severity::Warning, code, place, message)
    }
}

/// How much a finding matters.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    #[default]
    Info,
    /// The fabric works, but not well.
    Warning,
    /// Something failed.
    Error,
}
