//! What a run with `fast` needs to know of each call that a job repeats in one group of ranks.

use super::{ConnectionId, SignalId};
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

/// One operation in one group. A **unit** is one use of it or, if it has slices, one slice.
#[derive(Debug, Clone)]
pub(crate) struct GroupCall {
    pub workload: u16,
    /// An index into the job's `labels`.
    pub label: u32,
    pub members: Vec<Member>,
    pub onset: Onset,
    pub uses: u64,
    /// The units of each use.
    pub slices: u32,
    /// The least time of a use.
    pub least_time: Time,
    /// What a use sends, and what a unit does.
    pub whole: Amounts,
    pub unit: Amounts,
    /// The connections that carry its data, each with a unit's bytes.
    pub connections: Vec<(ConnectionId, u64)>,
    /// The GPUs that send inside their server, likewise.
    pub local_senders: Vec<(Gpu, u64)>,
    /// Whether it stays inside one server, whose links no call between servers uses.
    pub is_isolated: bool,
}

impl GroupCall {
    /// Its units in the whole run.
    pub fn units(&self) -> u64 {
        self.uses * u64::from(self.slices)
    }
}

/// A rank's part in a call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Member {
    pub host: NodeId,
    pub start: SignalId,
    pub done: SignalId,
    /// How many signals of `done` end a unit.
    pub scripts: u32,
}

/// Whose arrival sets a call's traffic going.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Onset {
    /// Little moves before the last rank has come, as in a ring or with clear-to-send.
    LastRank,
    /// Ranks send to each other without waiting for the rest, as in an all-to-all.
    FirstRank,
    /// A send that does not wait for its receive. The sender is the first member.
    Sender,
}

/// Traffic, as a workload's totals count it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Amounts {
    pub flows: u64,
    /// The flows and the clear-to-sends.
    pub completions: u64,
    pub fabric_bytes: u64,
    pub local_bytes: u64,
}

impl Amounts {
    pub fn bytes(self) -> u64 {
        self.fabric_bytes + self.local_bytes
    }

    /// What is left of this after so many of `part`.
    pub fn less(self, times: u32, part: Self) -> Self {
        let times = u64::from(times);
        Self {
            flows: self.flows - times * part.flows,
            completions: self.completions - times * part.completions,
            fabric_bytes: self.fabric_bytes - times * part.fabric_bytes,
            local_bytes: self.local_bytes - times * part.local_bytes,
        }
    }
}

/// Finds the calls that are isolated, and leaves out the sends inside a server, which cost no more
/// to run than to skip.
pub(super) fn isolate(calls: &mut Vec<GroupCall>) {
    let is_local = |call: &GroupCall| call.connections.is_empty();
    let is_collective = |call: &GroupCall| call.onset != Onset::Sender;
    let others = calls.iter().filter(|call| !is_local(call) || !is_collective(call));
    let shared: foldhash::HashSet<Gpu> =
        others.flat_map(|call| &call.local_senders).map(|sender| sender.0).collect();
    calls.retain(|call| !is_local(call) || is_collective(call));
    for call in calls {
        call.is_isolated =
            is_local(call) && !call.local_senders.iter().any(|(gpu, _)| shared.contains(gpu));
    }
}
