//! Follows each workload's data, ACKs and CNPs over every path that they could hash to.

use std::fmt;
use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use crate::fabric::Fabric;
use crate::fabric::port::QosTag;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Connection, End, Program};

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
    pub qos_tag: QosTag,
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
        let mut trace = Self::default();
        let topology = &fabric.topology;
        let mut walk = Walk::default();
        // The NICs that each class reaches.
        let mut sinks = IndexSet::<_, FixedState>::default();
        // Neighbouring connections mostly have the same classes, and ends that have been seen.
        let mut previous = None;
        let mut kinds = Vec::new();
        // By host and cargo, the last that it sent with the leaf that it was for, and the last it took.
        let mut recent = vec![[(None, None); 3]; topology.hosts().len()];
        for connection in &program.connections {
            let nics = [connection.from, connection.to]
                .map(|end| Arc::as_ptr(fabric.nic(end.host, end.nic)));
            let basis = Some((Arc::as_ptr(&connection.attributes), nics));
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
                let sent = Some((class, from.nic, last.peer));
                let taken = Some((class, to.nic));
                if std::mem::replace(&mut recent[to.host as usize][cargo as usize].1, taken)
                    != taken
                {
                    sinks.insert((class, last.peer, last.peer_port));
                }
                if std::mem::replace(&mut recent[from.host as usize][cargo as usize].0, sent)
                    != sent
                {
                    let first = Crossing { class, node: from.host, port: from.nic, priority };
                    walk.follow(fabric, &mut trace, first, to);
                }
            }
        }
        for (class, node, port) in sinks {
            let arrived = walk.arrivals.get(&(class, node)).copied().unwrap_or(0);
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

/// A switch, and the priority that a class has in it.
type Stop = (NodeId, u8);

/// What has been followed so far. All the leaves of a fabric lead to the same spines, so a set of
/// ways is crossed once, and where it leads is followed once for each destination.
#[derive(Debug, Default)]
struct Walk {
    /// The priorities on which each class reaches each leaf that it is for.
    arrivals: foldhash::HashMap<(u32, NodeId), u8>,
    /// The sets of stops that are one step on from somewhere.
    fans: IndexSet<Vec<Stop>, FixedState>,
    /// By class, stop and set of ways.
    fan_of: foldhash::HashMap<(u32, Stop, *const PortId, usize), usize>,
    /// By class and destination leaf.
    seen: foldhash::HashSet<(u32, NodeId, usize)>,
    pending: Vec<Stop>,
}

impl Walk {
    fn follow(&mut self, fabric: &Fabric, trace: &mut Trace, first: Crossing, to: End) {
        let topology = &fabric.topology;
        let class = first.class;
        let marking = trace.classes[class as usize].qos_tag;
        let mut cross = |crossing: Crossing| {
            trace.crossings.insert(crossing);
            let link = topology.port(crossing.node, crossing.port);
            let priority = fabric.classifier(link.peer, link.peer_port).priority(marking) as u8;
            (!topology.is_host(link.peer)).then_some((link.peer, priority))
        };
        let leaf = topology.port(to.host, to.nic).peer;
        let address = fabric.routes.address(topology, to.host, to.nic).unwrap_or_default();
        self.pending.extend(cross(first));
        while let Some(stop @ (node, priority)) = self.pending.pop() {
            if node == leaf {
                *self.arrivals.entry((class, leaf)).or_default() |= 1 << priority;
                continue;
            }
            let ways = fabric.routes.table(node).choices(address);
            let fan =
                *self.fan_of.entry((class, stop, ways.as_ptr(), ways.len())).or_insert_with(|| {
                    let stops = ways
                        .iter()
                        .filter_map(|&port| cross(Crossing { class, node, port, priority }));
                    self.fans.insert_full(stops.collect()).0
                });
            if self.seen.insert((class, leaf, fan)) {
                self.pending.extend(self.fans[fan].iter().rev());
            }
        }
    }
}

fn classes(
    fabric: &Fabric,
    program: &Program,
    connection: &Connection,
) -> impl Iterator<Item = Class> {
    let from = connection.from;
    let to = connection.to;
    let terms = &*connection.attributes;
    let sender = fabric.nic(from.host, from.nic);
    let receiver = fabric.nic(to.host, to.nic);
    let class = |cargo, nic: &crate::fabric::nic::NicRules, wanted: QosTag, frame| {
        let (priority, marking) = nic.class(wanted);
        Class {
            workload: terms.workload,
            cargo,
            qos_tag: marking,
            frame,
            priority,
            lossless: nic.pause.is_lossless(priority.into()),
        }
    };
    let data =
        class(Cargo::Data, sender, terms.qos_tag, largest_frame(fabric, program, connection));
    let acks = class(
        Cargo::Acks,
        receiver,
        if connection.is_read() { terms.qos_tag } else { receiver.ack_marking(terms.qos_tag) },
        receiver.framing.ack(),
    );
    let cnps = (receiver.dcqcn && !receiver.cnp.on_acks)
        .then(|| class(Cargo::Cnps, receiver, receiver.cnp.qos_tag, receiver.framing.cnp()));
    [data, acks].into_iter().chain(cnps)
}

pub(super) fn largest_frame(fabric: &Fabric, program: &Program, connection: &Connection) -> u32 {
    let plan = &program.workloads[usize::from(connection.attributes.workload)];
    let terms = &connection.attributes;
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
