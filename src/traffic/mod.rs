//! Workloads compiled to programs that each host runs by itself.
//!
//! A program is concurrent lanes. A lane takes its steps in order, and a step waits only on what
//! reaches its own host, as on a real machine.

mod builder;
mod compile;
mod flows;
pub(crate) mod ideal;
mod poisson;
mod script;

pub(crate) use script::{Script, Step, Transfer};

use crate::fabric::Fabric;
use crate::fabric::port::Marking;
use crate::topology::{Address, NodeId, PortId, hash};
use crate::units::{Rate, Time};

/// An index into [`Program::connections`].
pub(crate) type ConnectionId = u32;

#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub workloads: Vec<WorkloadPlan>,
    pub connections: Vec<Connection>,
    pub lanes: Vec<Lane>,
    pub triggers: Vec<Trigger>,
    /// About the time that the busiest NIC needs for its payload at the line rate.
    pub shortest_run: Time,
}

#[derive(Debug, Clone)]
pub(crate) struct WorkloadPlan {
    pub name: String,
    pub kind: &'static str,
    /// When its first lane starts.
    pub start: Time,
    pub flows: u64,
    pub payload_bytes: u64,
    pub collective: Option<Collective>,
}

/// A dependency between hosts that does not travel over the fabric.
#[derive(Debug, Clone)]
pub(crate) struct Trigger {
    pub name: String,
    pub latency: Time,
    /// The hosts that wait for it.
    pub hosts: Vec<NodeId>,
}

/// What nccl-tests needs to state a collective's bandwidth.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Collective {
    pub size: u64,
    /// busbw over algbw.
    pub bus_factor: f64,
}

/// A reliable-connection queue pair, which carries data one way.
#[derive(Debug, Clone)]
pub(crate) struct Connection {
    pub workload: u16,
    pub from: End,
    pub to: End,
    pub marking: Marking,
    pub path_mtu: u32,
    /// The most unacknowledged messages.
    pub depth: u32,
    pub rate: Option<Rate>,
    pub window: Option<u64>,
    /// The trigger that each of its flows signals as it ends.
    pub signals: Option<u32>,
    /// The flows that the program sends on it.
    pub flows: u32,
}

/// One end of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct End {
    pub host: NodeId,
    pub nic: PortId,
    /// Its index among that NIC's senders, or among its responders.
    pub slot: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Lane {
    pub host: NodeId,
    pub start: Time,
    pub script: Script,
}

/// What routes a packet in one direction of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Heading {
    from: End,
    pub address: Address,
    pub hash: u32,
}

impl Heading {
    /// The ports that such a packet leaves by.
    pub fn path(self, fabric: &Fabric) -> impl Iterator<Item = (NodeId, PortId)> + Clone {
        fabric.routes.walk(
            &fabric.topology,
            (self.from.host, self.from.nic),
            self.address,
            self.hash,
        )
    }
}

impl Program {
    /// The signals that the end of a flow on `connection` sends: when, to whom and of which trigger.
    pub fn signals(
        &self,
        connection: ConnectionId,
        end: Time,
    ) -> impl Iterator<Item = (Time, NodeId, u32)> {
        self.connection(connection).signals.into_iter().flat_map(move |id| {
            let trigger = &self.triggers[id as usize];
            trigger.hosts.iter().map(move |&host| (end + trigger.latency, host, id))
        })
    }

    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[id as usize]
    }
}

impl Connection {
    /// The UDP source port, which is what spreads queue pairs over paths.
    pub fn source_port(&self) -> u16 {
        0xc000 | self.from.slot as u16
    }

    pub fn forward(&self, fabric: &Fabric) -> Heading {
        self.heading(fabric, self.from, self.to)
    }

    /// The way of ACKs and CNPs, which is hashed on its own.
    pub fn backward(&self, fabric: &Fabric) -> Heading {
        self.heading(fabric, self.to, self.from)
    }

    fn heading(&self, fabric: &Fabric, from: End, to: End) -> Heading {
        let ip = |end: End| u64::from(end.host) << 16 | u64::from(end.nic);
        Heading {
            from,
            address: fabric.routes.address(&fabric.topology, to.host, to.nic).unwrap_or_default(),
            hash: hash::five_tuple(fabric.seed, ip(from), ip(to), self.source_port()),
        }
    }
}
