//! The steps that a lane takes, and the signals that it can wait for.

use super::connection::ConnectionId;
use super::span::SpanInfo;
use super::transfer::Transfer;
use crate::units::Time;

/// Identifies a kind of signal that a host counts, and that its lanes can wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Posts the transfer without waiting for it. A READ is posted by the host that gets the data.
    Send(ConnectionId, Transfer),
    /// Waits for the connection's next WRITE with immediate.
    Receive(ConnectionId),
    /// Sends this many bytes on a path inside the server.
    SendLocal(u32, u64),
    /// Waits for the next message on a path inside the server.
    ReceiveLocal(u32),
    Compute(Time),
    /// Waits until this long after the start of the run.
    Until(Time),
    Signal(SignalId),
    /// Waits until the host's count of the signal reaches this number.
    Await(SignalId, u64),
    /// Ends the lane's current span and starts the next. `None` leaves the span unreported.
    EndSpan(Option<SpanInfo>),
}
