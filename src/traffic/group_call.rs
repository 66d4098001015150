//! What a run with `fast` needs to know of each call that a job repeats in one group of ranks.

use super::script::channel::{ChannelScript, PeerLink};
use super::{ConnectionId, Program, Script, SignalId};
use crate::topology::{Gpu, NodeId, Topology};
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

/// What one pass of some channel scripts sends.
#[derive(Debug, Default)]
pub(super) struct PassTraffic {
    pub amounts: Amounts,
    pub connections: Vec<(ConnectionId, u64)>,
    pub local_senders: Vec<(Gpu, u64)>,
}

impl PassTraffic {
    /// The traffic of the program's lanes from `first` on.
    pub fn of(program: &Program, first: usize, topology: &Topology) -> Self {
        let mut traffic = Self::default();
        for lane in &program.lanes[first..] {
            if let Script::Channel(script) = &lane.script {
                traffic.add(program, lane.host, script, topology);
            }
        }
        traffic.local_senders.sort_unstable_by_key(|(gpu, _)| (gpu.host, gpu.index));
        traffic.local_senders.dedup_by(|next, last| {
            last.1 += if next.0 == last.0 { next.1 } else { 0 };
            next.0 == last.0
        });
        traffic
    }

    fn add(&mut self, program: &Program, host: NodeId, script: &ChannelScript, of: &Topology) {
        for stage in &script.stages {
            let senders = u64::from(stage.senders());
            for (output, &link) in stage.outputs.iter().enumerate() {
                let bytes = stage.exact_bytes(output) * senders;
                match link {
                    PeerLink::Fabric { first, stripes, clear_to_send } => {
                        let messages = stage.messages(output);
                        let flows = messages * senders * u64::from(script.stripes);
                        self.amounts.flows += flows;
                        self.amounts.completions += flows + u64::from(clear_to_send) * messages;
                        if of.is_host(program.connection(first).to.host) {
                            self.amounts.fabric_bytes += bytes;
                        }
                        let each = bytes.div_ceil(stripes.into());
                        let ids = first..first + u32::from(stripes);
                        self.connections.extend(ids.map(|id| (id, each)));
                    }
                    PeerLink::Local(id) => {
                        self.amounts.local_bytes += bytes;
                        let index = program.local_paths[id as usize].from;
                        self.local_senders.push((Gpu { host, index }, bytes));
                    }
                    PeerLink::Signal(_) => {}
                }
            }
        }
    }
}

impl Program {
    /// Finds the calls that are isolated, and leaves out the sends inside a server, which cost no
    /// more to run than to skip.
    pub(super) fn isolate_calls(&mut self) {
        let is_local = |call: &GroupCall| call.connections.is_empty();
        let is_collective = |call: &GroupCall| call.onset != Onset::Sender;
        let others = self.calls.iter().filter(|call| !is_local(call) || !is_collective(call));
        let shared: foldhash::HashSet<Gpu> =
            others.flat_map(|call| &call.local_senders).map(|sender| sender.0).collect();
        self.calls.retain(|call| !is_local(call) || is_collective(call));
        for call in &mut self.calls {
            call.is_isolated =
                is_local(call) && !call.local_senders.iter().any(|(gpu, _)| shared.contains(gpu));
        }
    }
}
