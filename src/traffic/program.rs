//! A compiled program: its workloads, connections, triggers and lanes.

use super::connection::{Connection, ConnectionId};
use super::script::Script;
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub workloads: Vec<WorkloadPlan>,
    pub connections: Vec<Connection>,
    pub locals: Vec<LocalPath>,
    pub lanes: Vec<Lane>,
    pub triggers: Vec<Trigger>,
    /// The lanes that report spans.
    pub drivers: u32,
    /// About the time that the busiest NIC needs for its payload at the line rate.
    pub shortest_run: Time,
    /// That time summed over all the NICs that send.
    pub sending: Time,
    /// If none is sent twice.
    pub data_packets: u64,
    /// Those, and the steps that send none.
    pub packets_and_steps: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct WorkloadPlan {
    pub name: String,
    pub kind: &'static str,
    /// When its first lane starts.
    pub start: Time,
    pub flows: u64,
    /// It has ended when this many things have: flows, clear-to-sends, and iterations of a rank.
    pub work: u64,
    /// What it sends over the fabric, to within a byte a message.
    pub fabric_bytes: u64,
    pub largest_message: u64,
    /// The most messages in one flow.
    pub longest_train: u64,
    /// Whether its flows start at times of their own, and nothing waits for the last of them.
    pub open_loop: bool,
    pub job: Option<Plan>,
}

/// What results need to know of a job.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub ranks: Vec<Gpu>,
    pub labels: Vec<String>,
    pub iterations: u32,
    pub goal: Goal,
}

#[derive(Debug, Clone)]
pub(crate) enum Goal {
    /// One collective, whose iterations take these sizes in turn. The factor is busbw over algbw.
    Bandwidth { sizes: Vec<u64>, bus_factor: f64 },
    /// Training, which could take no less than this.
    Time { ideal: Time },
}

/// A way from one GPU to another of the same host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LocalPath {
    pub workload: u16,
    pub from: u16,
    pub to: u16,
}

/// A dependency between hosts that does not travel over the fabric.
#[derive(Debug, Clone)]
pub(crate) struct Trigger {
    pub name: String,
    pub latency: Time,
    /// The hosts that wait for it.
    pub hosts: Vec<NodeId>,
}

#[derive(Debug, Clone)]
pub(crate) struct Lane {
    pub host: NodeId,
    pub start: Time,
    pub script: Script,
}

impl Program {
    /// When a signal that is sent at `now` arrives, and at whom.
    pub fn signals(&self, trigger: u32, now: Time) -> impl Iterator<Item = (Time, NodeId, u32)> {
        let Trigger { latency, hosts, .. } = &self.triggers[trigger as usize];
        hosts.iter().map(move |&host| (now + *latency, host, trigger))
    }

    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[id as usize]
    }
}
