//! The steps that a lane takes, and the signals that it can wait for.

use super::connection::ConnectionId;
use super::span::SpanInfo;
use super::transfer::Transfer;
use crate::units::Time;

/// Something that a host counts, and that its lanes can wait on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SignalId {
    /// Signals of one of [`Program::triggers`](super::Program::triggers), from any host.
    Trigger(u32),
    /// Signals from the host's own lanes, which take no time.
    Counter(u32),
    /// Messages that have arrived on one of [`Program::locals`](super::Program::locals).
    Local(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Posts the transfer and goes on at once. A READ is posted by the host that gets the data.
    Send(ConnectionId, Transfer),
    /// Waits for the connection's next WRITE with immediate.
    Receive(ConnectionId),
    /// The same two for so many bytes inside a server.
    SendLocal(u32, u64),
    ReceiveLocal(u32),
    Compute(Time),
    /// Waits until this long after the start of the run.
    Until(Time),
    Signal(SignalId),
    /// Waits until this host has seen so many signals.
    Await(SignalId, u64),
    /// Ends the span that began at the lane's last mark, and reports it unless this is `None`.
    Mark(Option<SpanInfo>),
}
