//! Spans: the stretches of a rank's time that a job reports.

use serde::{Deserialize, Serialize};

use crate::units::Time;

/// A stretch of one rank's time.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Span {
    #[serde(rename = "mark")]
    pub mark: SpanInfo,
    /// The lane that reported it, and how many that had reported before.
    pub lane: u32,
    #[serde(rename = "place")]
    pub place: u32,
    pub start: Time,
    pub end: Time,
}

/// What a rank was doing during a span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Activity {
    Compute,
    /// In a collective, or waiting for one.
    Blocked,
    /// A collective that ran while the rank went on.
    Overlapped,
    /// Nothing: the rank has ended an iteration.
    End,
}

/// What a span is reported as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SpanInfo {
    pub workload: u16,
    pub rank: u32,
    pub iteration: u32,
    /// An index into [`Plan::labels`](super::Plan::labels).
    pub label: u32,
    pub activity: Activity,
}
