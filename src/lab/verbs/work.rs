//! Work requests and their completions.

use crate::scenario::workload::streams::Verb;

/// The most work requests in one post, and completions in one poll.
pub(in crate::lab) const BATCH: usize = 32;

/// A work request, between the regions of the two ends.
#[derive(Debug, Clone, Copy)]
pub(in crate::lab) struct WorkRequest {
    pub verb: Verb,
    pub bytes: u32,
    pub immediate: Option<u32>,
    pub signalled: bool,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::lab) struct Completion {
    /// The id that the queue pair was created with.
    pub qp_id: u32,
    pub status: CompletionStatus,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::lab) enum CompletionStatus {
    Sent,
    Received {
        bytes: u32,
        immediate: Option<u32>,
    },
    RetryExceeded,
    /// Any other failure, with its `ibv_wc_status`.
    Failed(i32),
}
