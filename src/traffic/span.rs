//! Spans: the stretches of a rank's time that a job reports.

use serde::{Deserialize, Serialize};

use crate::units::Time;

/// A stretch of one rank's time.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RankSpan {
    #[serde(rename = "mark")]
    pub info: SpanInfo,
    /// The lane that reported the span.
    pub lane: u32,
    /// The number of spans that the lane had reported before.
    #[serde(rename = "place")]
    pub index: u32,
    pub start: Time,
    pub end: Time,
}

/// What a rank was doing during a span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Activity {
    Compute,
    /// In a collective, or waiting for one.
    Blocked,
    /// A collective that ran in the background.
    Overlapped,
    /// No activity: the span records that the rank has ended an iteration.
    End,
}

/// Whose span it is, and what it is reported as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SpanInfo {
    pub workload: u16,
    pub rank: u32,
    pub iteration: u32,
    /// An index into the job's `labels`.
    pub label: u32,
    pub activity: Activity,
}
