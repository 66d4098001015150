//! Workloads compiled to programs that each host runs by itself.
//!
//! A program is concurrent lanes. A lane takes its steps in order, and a step waits only on what
//! reaches its own host, as on a real machine.

mod builder;
mod collective;
mod connection;
mod fingerprint;
mod flows;
pub(crate) mod ideal;
pub(crate) mod job;
mod lanes;
mod poisson;
mod script;
mod streams;

use builder::Builder;
pub(crate) use connection::{Connection, ConnectionId, End, Operation, QpAttributes, Role};
pub(crate) use lanes::{HostIo, LaneRunner, Span};
pub(crate) use script::{Cursor, Script, SignalId, Step, Transfer};

use crate::fabric::Fabric;
use crate::scenario::workload::Workload;
use crate::scenario::{Document, Error};
use crate::topology::NodeId;
use crate::units::Time;

#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub workloads: Vec<WorkloadPlan>,
    pub connections: Vec<Connection>,
    pub locals: Vec<Local>,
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
    pub job: Option<job::Plan>,
}

/// A way from one GPU to another of the same host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Local {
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
    pub fn compile(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let mut builder = Builder::new(fabric, document.stop.is_some());
        for (index, workload) in document.workloads.iter().enumerate() {
            let added = builder.begin(workload, &document.tenants).and_then(|()| match workload {
                Workload::Flows(spec) => builder.flows(spec),
                Workload::Incast(spec) => builder.incast(spec),
                Workload::ManyToMany(spec) => builder.many_to_many(spec),
                Workload::Permutation(spec) => builder.permutation(spec),
                Workload::Poisson(spec) => builder.poisson(spec),
                Workload::ElephantsAndMice(spec) => builder.elephants_and_mice(spec),
                Workload::OnOff(spec) => builder.on_off(spec),
                Workload::Probe(spec) => builder.probe(spec),
                Workload::Training(spec) => builder.training(spec),
                _ => {
                    let (pattern, spec) = workload.as_collective().expect("the other kinds are");
                    builder.benchmark(pattern, spec)
                }
            });
            added.map_err(|error| error.under(format!("workloads[{index}]")))?;
        }
        Ok(builder.program)
    }

    /// When a signal that is sent at `now` arrives, and at whom.
    pub fn signals(&self, trigger: u32, now: Time) -> impl Iterator<Item = (Time, NodeId, u32)> {
        let Trigger { latency, hosts, .. } = &self.triggers[trigger as usize];
        hosts.iter().map(move |&host| (now + *latency, host, trigger))
    }

    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[id as usize]
    }
}
