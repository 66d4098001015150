//! The record of a flow that a NIC reports.

use crate::traffic::{ConnectionId, Transfer};
use crate::units::Time;

/// A flow that has ended, or as far as it has got.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FlowEnd {
    pub connection: ConnectionId,
    /// Its place among the connection's flows.
    pub step: u32,
    pub transfer: Transfer,
    pub start: Time,
    pub end: Time,
    pub acked_bytes: u64,
    /// The queue pair's counts while this was its oldest flow. The end that posts a READ has none.
    pub cnps: u32,
    pub retransmitted: u64,
}
