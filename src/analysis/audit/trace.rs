//! Follows each workload's data, ACKs and CNPs over every path that they could hash to.

use std::fmt;
use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::{IndexMap, IndexSet};

use crate::fabric::Fabric;
use crate::fabric::port::Marking;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Connection, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cargo {
    Data,
    Acks,
    Cnps,
}

impl fmt::Display for Cargo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Data => "data",
            Self::Acks => "ACKs",
            Self::Cnps => "CNPs",
        })
    }
}

/// Packets that every device treats alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub workload: u16,
    pub cargo: Cargo,
    pub marking: Marking,
    /// The largest.
    pub frame: u32,
    /// At the NIC that sends them.
    pub priority: u8,
    pub lossless: bool,
}

/// A class leaving by a port, from the queue of `priority`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Crossing {
    pub class: u32,
    pub node: NodeId,
    pub port: PortId,
    pub priority: u8,
}

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub classes: IndexSet<Class, FixedState>,
    pub crossings: IndexSet<Crossing, FixedState>,
}

impl Trace {
    pub fn new(fabric: &Fabric, program: &Program) -> Self {
        let (mut trace, topology) = (Self::default(), &fabric.topology);
        let (mut seen, mut pending) = (foldhash::HashSet::default(), Vec::new());
        // The NICs that each class reaches, and the priorities on which it reaches their leaves.
        let mut sinks = IndexSet::<_, FixedState>::default();
        let mut arrivals = IndexMap::<_, u8, FixedState>::default();
        // Neighbouring connections mostly have the same classes, and ends that have been seen.
        let (mut previous, mut kinds) = (None, Vec::new());
        // By host and cargo, the last that it sent with the leaf that it was for, and the last it took.
        let mut recent = vec![[(None, None); 3]; topology.hosts().len()];
        for connection in &program.connections {
            let nics = [connection.from, connection.to]
                .map(|end| Arc::as_ptr(fabric.nic(end.host, end.nic)));
            let basis = Some((Arc::as_ptr(&connection.terms), nics));
            if std::mem::replace(&mut previous, basis) != basis {
                kinds.clear();
                kinds.extend(
                    classes(fabric, program, connection)
                        .map(|class| (class, trace.classes.insert_full(class).0 as u32)),
                );
            }
            for &(Class { cargo, priority, .. }, class) in &kinds {
                let (from, to) = if cargo == Cargo::Data {
                    (connection.from, connection.to)
                } else {
                    (connection.to, connection.from)
                };
                let last = topology.port(to.host, to.nic);
                let (sent, taken) = (Some((class, from.nic, last.peer)), Some((class, to.nic)));
                if std::mem::replace(&mut recent[to.host as usize][cargo as usize].1, taken)
                    != taken
                {
                    sinks.insert((class, last.peer, last.peer_port));
                }
                if std::mem::replace(&mut recent[from.host as usize][cargo as usize].0, sent)
                    != sent
                {
                    pending.push(Crossing { class, node: from.host, port: from.nic, priority });
                }
                while let Some(crossing) = pending.pop() {
                    trace.crossings.insert(crossing);
                    let link = topology.port(crossing.node, crossing.port);
                    let priority = fabric
                        .classifier(link.peer, link.peer_port)
                        .priority(trace.classes[class as usize].marking)
                        as u8;
                    if topology.is_host(link.peer)
                        || !seen.insert((class, last.peer, link.peer, priority))
                    {
                        continue;
                    }
                    if link.peer == last.peer {
                        *arrivals.entry((class, link.peer)).or_default() |= 1 << priority;
                    }
                    let address =
                        fabric.routes.address(topology, to.host, to.nic).unwrap_or_default();
                    let ways = fabric.routes.table(link.peer).choices(address).iter().rev();
                    pending.extend(ways.map(|&port| Crossing {
                        class,
                        node: link.peer,
                        port,
                        priority,
                    }));
                }
            }
        }
        for (class, node, port) in sinks {
            let arrived = arrivals.get(&(class, node)).copied().unwrap_or(0);
            trace.crossings.extend(
                (0..8).filter(|priority| arrived >> priority & 1 != 0).map(|priority| Crossing {
                    class,
                    node,
                    port,
                    priority,
                }),
            );
        }
        trace
    }

    /// A bit for each priority that anything rides.
    pub fn priorities(&self) -> u8 {
        self.crossings.iter().fold(0, |mask, crossing| mask | 1 << crossing.priority)
    }
}

fn classes(
    fabric: &Fabric,
    program: &Program,
    connection: &Connection,
) -> impl Iterator<Item = Class> {
    let (from, to, terms) = (connection.from, connection.to, &*connection.terms);
    let (sender, receiver) = (fabric.nic(from.host, from.nic), fabric.nic(to.host, to.nic));
    let class = |cargo, nic: &crate::fabric::nic::NicRules, wanted: Marking, frame| {
        let (priority, marking) = nic.class(wanted);
        Class {
            workload: terms.workload,
            cargo,
            marking,
            frame,
            priority,
            lossless: nic.pause.is_lossless(priority.into()),
        }
    };
    let data =
        class(Cargo::Data, sender, terms.marking, largest_frame(fabric, program, connection));
    let acks = class(
        Cargo::Acks,
        receiver,
        if connection.is_read() { terms.marking } else { receiver.ack_marking(terms.marking) },
        receiver.framing.ack(),
    );
    let cnps = (receiver.dcqcn && !receiver.cnp.on_acks)
        .then(|| class(Cargo::Cnps, receiver, receiver.cnp.marking, receiver.framing.cnp()));
    [data, acks].into_iter().chain(cnps)
}

pub(super) fn largest_frame(fabric: &Fabric, program: &Program, connection: &Connection) -> u32 {
    let (plan, terms) =
        (&program.workloads[usize::from(connection.terms.workload)], &connection.terms);
    let framing = fabric
        .nic(connection.from.host, connection.from.nic)
        .framing
        .for_verb(terms.operation.verb());
    let fits = plan.largest_message <= connection.path_mtu.into();
    framing.data(
        plan.largest_message.min(connection.path_mtu.into()) as u32,
        true,
        fits && plan.job.is_some(),
    )
}
