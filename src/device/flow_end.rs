//! The record of a flow that a NIC reports.

use crate::traffic::{ConnectionId, Transfer};
use crate::units::Time;

/// A flow that has ended, or the progress of one that has not.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FlowEnd {
    pub connection: ConnectionId,
    /// The flow's index among its connection's flows.
    pub index: u32,
    pub transfer: Transfer,
    pub start: Time,
    pub end: Time,
    pub acked_bytes: u64,
    /// The queue pair's counts while this was its oldest flow. The end that posts a READ has none.
    pub cnps: u32,
    pub retransmitted: u64,
}
