//! Follows each workload's data, ACKs and CNPs over every path that they could hash to.

use std::fmt;
use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::fabric::port::QosTag;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Connection, End, Program, Role, Transport};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PacketKind {
    Data,
    Acks,
    Cnps,
}

impl fmt::Display for PacketKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Data => "data",
            Self::Acks => "ACKs",
            Self::Cnps => "CNPs",
        })
    }
}

/// Packets that every device treats alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PacketClass {
    pub workload: u16,
    pub transport: Transport,
    pub kind: PacketKind,
    pub qos_tag: QosTag,
    pub largest_frame: u32,
    /// The priority at the sending NIC.
    pub priority: u8,
    /// Whether the sending NIC has PFC on that priority.
    pub lossless: bool,
    /// The queue that the NIC sends from, which only `ack_priority` makes differ from `priority`.
    pub nic_queue: u8,
    /// Whether the packets belong to clear-to-send messages, which are too few to congest a queue.
    pub is_clear_to_send: bool,
}

impl PacketClass {
    pub fn is_bulk_data(&self) -> bool {
        self.kind == PacketKind::Data && !self.is_clear_to_send
    }
}

/// A packet class leaving by a port, from the queue of `priority`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LinkUse {
    /// An index into [`TrafficPaths::classes`].
    pub class: u32,
    pub node: NodeId,
    pub port: PortId,
    pub priority: u8,
}

/// Every packet class of a program, and every link that each class can use.
#[derive(Default)]
pub(crate) struct TrafficPaths {
    pub classes: IndexSet<PacketClass, FixedState>,
    pub link_uses: IndexSet<LinkUse, FixedState>,
}

impl TrafficPaths {
    pub fn new(fabric: &Fabric, program: &Program) -> Self {
        let mut paths = Self::default();
        let topology = &fabric.topology;
        let mut search = PathSearch::default();
        // For each class, the leaf ports that face its receivers.
        let mut last_hops = IndexSet::<_, FixedState>::default();
        // Consecutive connections mostly share their classes and their ends, so both are cached.
        let mut previous = None;
        let mut connection_classes = Vec::new();
        // By host and packet kind: the latest (class, NIC, destination leaf) that the host sent,
        // and the latest (class, NIC) that it received.
        let mut last_sent = vec![[None; 3]; topology.hosts().len()];
        let mut last_received = vec![[None; 3]; topology.hosts().len()];
        for connection in &program.connections {
            let nics = [connection.from, connection.to]
                .map(|end| Arc::as_ptr(fabric.nic(end.host, end.nic)));
            let class_key = Some((Arc::as_ptr(&connection.attributes), nics));
            if std::mem::replace(&mut previous, class_key) != class_key {
                connection_classes.clear();
                connection_classes.extend(
                    classes(fabric, program, connection)
                        .map(|class| (class, paths.classes.insert_full(class).0 as u32)),
                );
            }
            for &(PacketClass { kind, nic_queue: priority, .. }, class) in &connection_classes {
                let (from, to) = if kind == PacketKind::Data {
                    (connection.from, connection.to)
                } else {
                    (connection.to, connection.from)
                };
                let first = LinkUse { class, node: from.host, port: from.nic, priority };
                if !topology.is_host(from.host.max(to.host)) {
                    // An aggregation node's peers are one link away.
                    paths.link_uses.insert(first);
                    continue;
                }
                let nic_link = topology.port(to.host, to.nic);
                let sent = Some((class, from.nic, nic_link.peer));
                let received = Some((class, to.nic));
                if std::mem::replace(&mut last_received[to.host as usize][kind as usize], received)
                    != received
                {
                    last_hops.insert((class, nic_link.peer, nic_link.peer_port));
                }
                if std::mem::replace(&mut last_sent[from.host as usize][kind as usize], sent)
                    != sent
                {
                    search.follow(fabric, &mut paths, first, to);
                }
            }
        }
        for (class, node, port) in last_hops {
            let arrived = search.arrivals.get(&(class, node)).copied().unwrap_or(0);
            paths.link_uses.extend(
                (0..8).filter(|priority| arrived >> priority & 1 != 0).map(|priority| LinkUse {
                    class,
                    node,
                    port,
                    priority,
                }),
            );
        }
        paths
    }

    /// A mask with a bit for each priority that carries any traffic.
    pub fn used_priorities(&self) -> u8 {
        self.link_uses.iter().fold(0, |mask, link_use| mask | 1 << link_use.priority)
    }
}

/// A switch, and the priority that a class has in it.
type SwitchPriority = (NodeId, u8);

/// A depth-first search of all shortest paths, memoised. All the leaves of a fabric lead to the same
/// spines, so each ECMP group is expanded once, and its next hops are followed once for each
/// destination leaf.
#[derive(Default)]
struct PathSearch {
    /// The priorities on which each class reaches each of its destination leaves, as a mask.
    arrivals: foldhash::HashMap<(u32, NodeId), u8>,
    /// The distinct sets of switches that ECMP groups lead to.
    next_hop_sets: IndexSet<Vec<SwitchPriority>, FixedState>,
    /// An index into `next_hop_sets`, by class, switch and ECMP group (its address and length).
    next_hop_set_of: foldhash::HashMap<(u32, SwitchPriority, *const PortId, usize), usize>,
    /// The (class, destination leaf, next-hop set) that have been followed.
    visited: foldhash::HashSet<(u32, NodeId, usize)>,
    pending: Vec<SwitchPriority>,
}

impl PathSearch {
    /// Adds to `paths` the links from `first` to the leaf of `to`.
    fn follow(&mut self, fabric: &Fabric, paths: &mut TrafficPaths, first: LinkUse, to: End) {
        let topology = &fabric.topology;
        let class = first.class;
        let qos_tag = paths.classes[class as usize].qos_tag;
        // Records a link, and returns the switch at its far end, if that is no host.
        let mut use_link = |link_use: LinkUse| {
            paths.link_uses.insert(link_use);
            let link = topology.port(link_use.node, link_use.port);
            let priority = fabric.classifier(link.peer, link.peer_port).priority(qos_tag) as u8;
            (!topology.is_host(link.peer)).then_some((link.peer, priority))
        };
        let leaf = topology.port(to.host, to.nic).peer;
        let address = fabric.routes.address(topology, to.host, to.nic).unwrap_or_default();
        self.pending.extend(use_link(first));
        while let Some(current @ (node, priority)) = self.pending.pop() {
            if node == leaf {
                *self.arrivals.entry((class, leaf)).or_default() |= 1 << priority;
                continue;
            }
            let ecmp_ports = fabric.routes.table(node).choices(address);
            let set = *self
                .next_hop_set_of
                .entry((class, current, ecmp_ports.as_ptr(), ecmp_ports.len()))
                .or_insert_with(|| {
                    let next_hops = ecmp_ports
                        .iter()
                        .filter_map(|&port| use_link(LinkUse { class, node, port, priority }));
                    self.next_hop_sets.insert_full(next_hops.collect()).0
                });
            if self.visited.insert((class, leaf, set)) {
                self.pending.extend(self.next_hop_sets[set].iter().rev());
            }
        }
    }
}

/// The classes of a connection's data, its ACKs and, if it has any, its CNPs.
fn classes(
    fabric: &Fabric,
    program: &Program,
    connection: &Connection,
) -> impl Iterator<Item = PacketClass> {
    let from = connection.from;
    let to = connection.to;
    let attributes = &*connection.attributes;
    let sender = fabric.nic(from.host, from.nic);
    let receiver = fabric.nic(to.host, to.nic);
    let class = |kind, nic: &NicRules, wanted: QosTag, largest_frame| {
        let (priority, qos_tag) = nic.classify(wanted);
        PacketClass {
            workload: attributes.workload,
            transport: connection.transport(fabric),
            kind,
            qos_tag,
            largest_frame,
            priority,
            lossless: nic.pause.is_lossless(priority.into()),
            is_clear_to_send: attributes.role == Role::ClearToSend,
            nic_queue: nic
                .ack_priority
                .filter(|_| kind == PacketKind::Acks && connection.has_ack_class(fabric))
                .unwrap_or(priority),
        }
    };
    let data = class(
        PacketKind::Data,
        sender,
        attributes.qos_tag,
        largest_frame(fabric, program, connection),
    );
    let acks = class(
        PacketKind::Acks,
        receiver,
        if connection.has_ack_class(fabric) {
            receiver.ack_qos_tag(attributes.qos_tag)
        } else {
            attributes.qos_tag
        },
        connection.ack_frame(fabric),
    );
    let cnps = (attributes.tcp.is_none() && receiver.dcqcn_enabled && !receiver.cnp.on_acks)
        .then(|| class(PacketKind::Cnps, receiver, receiver.cnp.qos_tag, receiver.framing.cnp()));
    [data, acks].into_iter().chain(cnps)
}

/// The size in bytes of the largest data frame that a connection sends.
pub(super) fn largest_frame(fabric: &Fabric, program: &Program, connection: &Connection) -> u32 {
    let plan = &program.workloads[usize::from(connection.attributes.workload)];
    let is_one_packet = plan.largest_message <= connection.path_mtu.into();
    connection.framing(fabric).data(
        plan.largest_message.min(connection.path_mtu.into()) as u32,
        true,
        is_one_packet && plan.job.is_some(),
    )
}

/// A DSCP that a port puts on a lossless priority, and that priority. RoCE's usual DSCPs come first.
pub(crate) fn lossless_dscp(fabric: &Fabric, node: NodeId, port: PortId) -> Option<(u8, usize)> {
    let usual = [26].into_iter().chain((0..8).map(|priority| 8 * priority + 2));
    let priority = |dscp| fabric.classifier(node, port).priority(QosTag { dscp, pcp: dscp / 8 });
    let mut candidates = usual.chain(0..64).map(|dscp| (dscp, priority(dscp)));
    candidates.find(|&(_, priority)| fabric.pause(node, port).is_lossless(priority))
}
