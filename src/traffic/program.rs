//! A compiled program: its workloads, connections, triggers and lanes.

use super::connection::{Connection, ConnectionId};
use super::group_call::GroupCall;
use super::script::Script;
use crate::fabric::Fabric;
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

/// All the traffic of a scenario.
#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub workloads: Vec<WorkloadPlan>,
    pub connections: Vec<Connection>,
    pub local_paths: Vec<LocalPath>,
    pub lanes: Vec<Lane>,
    pub triggers: Vec<Trigger>,
    /// The number of driver lanes, which are the lanes that report spans.
    pub driver_lanes: u32,
    /// A lower bound on the run's length: about the time that the busiest NIC needs for its payload
    /// at the line rate, or a training job's ideal time if that is longer.
    pub shortest_run: Time,
    /// The time to send every NIC's payload at its line rate, summed over the NICs.
    pub total_send_time: Time,
    /// The number of data packets, without retransmissions.
    pub data_packets: u64,
    /// `data_packets`, plus the steps that send no packet.
    pub packets_and_steps: u64,
    /// The error to aim for, if the run may skip what repeats. Such a program runs only in the
    /// simulator, since its long rings wait for the engine.
    pub fast: Option<f64>,
    /// The calls of jobs, if `fast` is set.
    pub calls: Vec<GroupCall>,
}

/// A workload's totals, known before the run.
#[derive(Debug, Clone)]
pub(crate) struct WorkloadPlan {
    pub name: String,
    pub kind: &'static str,
    /// When the workload's first lane starts.
    pub start: Time,
    pub flows: u64,
    /// The completions that end the workload: one for each flow, clear-to-send, and iteration of a
    /// rank.
    pub completions: u64,
    /// The payload sent over the fabric, to within a byte a message.
    pub fabric_bytes: u64,
    pub largest_message: u64,
    /// The most messages in one flow.
    pub most_messages: u64,
    /// Whether flows start at times of their own, and nothing waits for the last of them.
    pub open_loop: bool,
    /// The first connection of each incast that comes at a random time.
    pub incasts: Vec<ConnectionId>,
    pub job: Option<JobPlan>,
}

/// What the results need to know of a job.
#[derive(Debug, Clone)]
pub(crate) struct JobPlan {
    /// The job in a few words. Empty if its name says all.
    pub title: String,
    pub ranks: Vec<Gpu>,
    /// The names that spans are reported under.
    pub labels: Vec<String>,
    pub iterations: u32,
    pub goal: JobGoal,
    /// By rank, the compute of an iteration without jitter or stragglers.
    pub planned_compute: Vec<Time>,
}

/// The measure of a job's performance.
#[derive(Debug, Clone)]
pub(crate) enum JobGoal {
    /// A benchmark of one collective, whose iterations take `sizes` in turn. `bus_factor` is busbw
    /// over algbw.
    Bandwidth { sizes: Vec<u64>, bus_factor: f64 },
    /// Training, which cannot take less than `ideal`. `by_label` follows the job's `labels`.
    Time { ideal: Time, by_label: Vec<IdealLabel> },
}

/// What the mean rank spends under one label in the whole of an ideal job.
#[derive(Debug, Clone, Copy)]
pub(crate) struct IdealLabel {
    pub time: Time,
    pub kind: LabelKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LabelKind {
    Compute,
    Collective,
    /// The wait for another rank's send, such as a pipeline's bubble.
    Receive,
}

/// The path from one GPU to another of the same host.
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
    /// The hosts that wait for the trigger.
    pub hosts: Vec<NodeId>,
}

/// A sequence of steps that one host runs.
#[derive(Debug, Clone)]
pub(crate) struct Lane {
    pub host: NodeId,
    pub start: Time,
    pub script: Script,
}

impl Program {
    /// The first connection whose congestion control is not DCQCN.
    pub fn first_ack_driven(&self, fabric: &Fabric) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.is_ack_driven(fabric))
    }

    /// The arrival time, host and trigger of each copy of a signal that is sent at `now`.
    pub fn signal_arrivals(
        &self,
        trigger: u32,
        now: Time,
    ) -> impl Iterator<Item = (Time, NodeId, u32)> {
        let Trigger { latency, hosts, .. } = &self.triggers[trigger as usize];
        hosts.iter().map(move |&host| (now + *latency, host, trigger))
    }

    /// Whether the engine must learn of each post, which may end a rest of the fabric.
    pub fn reports_posts(&self) -> bool {
        let mut jobs = self.workloads.iter().filter_map(|workload| workload.job.as_ref());
        self.fast.is_some() || jobs.any(|job| matches!(job.goal, JobGoal::Time { .. }))
    }

    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[id as usize]
    }
}
