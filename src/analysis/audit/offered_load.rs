//! Finds the egress queues that are offered more than they can send, if all workloads run at once
//! on the paths that the scenario's seed gives.

use std::sync::Arc;

use super::paths::largest_frame;
use crate::fabric::Fabric;
use crate::topology::{NodeId, PortId};
use crate::traffic::Program;

/// A port and a priority: an egress queue, or an ingress priority group.
pub(super) type PortPriority = (PortId, usize);

/// The traffic from one ingress port to one egress queue.
#[derive(Clone, Copy, Default)]
pub(super) struct OfferedLoad {
    bps: u64,
    pub largest_frame: u32,
    /// Whether any of its senders would slow down for marks.
    pub reacts_to_ecn: bool,
    /// Whether any of its packets are not ECN-capable.
    pub unmarkable: bool,
}

/// An egress queue that is offered more than it can send.
pub(super) struct CongestedQueue {
    pub node: NodeId,
    pub queue: PortPriority,
    /// The ingress ports that feed the queue and have PFC on its priority. Never empty.
    pub feeders: Vec<(PortId, OfferedLoad)>,
}

/// An [`OfferedLoad`] with its switch, egress queue and ingress port.
struct LoadEntry {
    node: NodeId,
    queue: PortPriority,
    ingress: PortId,
    load: OfferedLoad,
}

/// The congested queues that have a lossless feeder, in order of switch, port and priority.
pub(super) fn congested_queues(fabric: &Fabric, program: &Program) -> Vec<CongestedQueue> {
    let loads = offered_loads(fabric, program);
    let by_queue = loads.chunk_by(|a, b| (a.node, a.queue) == (b.node, b.queue));
    by_queue.filter_map(|entries| congested_queue(fabric, entries)).collect()
}

/// The queue that all of `entries` feed, if it is congested and has a lossless feeder.
fn congested_queue(fabric: &Fabric, entries: &[LoadEntry]) -> Option<CongestedQueue> {
    let LoadEntry { node, queue: queue @ (egress, priority), .. } = entries[0];
    let line_rate = |port| fabric.cable(node, port).rate.as_bps();
    let offered: u64 = entries.iter().map(|each| each.load.bps.min(line_rate(each.ingress))).sum();
    let link = fabric.topology.port(node, egress);
    let receive_rate = fabric
        .topology
        .is_host(link.peer)
        .then(|| fabric.nic(link.peer, link.peer_port).receive.rate)
        .flatten();
    let drain_rate = receive_rate.map_or(u64::MAX, |rate| rate.as_bps()).min(line_rate(egress));
    let ports = &fabric.switch(node).ports;
    let feeders: Vec<_> = entries
        .iter()
        .filter(|each| ports[usize::from(each.ingress)].pause.is_lossless(priority))
        .map(|each| (each.ingress, each.load))
        .collect();
    (offered > drain_rate && !feeders.is_empty()).then_some(CongestedQueue { node, queue, feeders })
}

/// The load of all connections, in order of switch, egress queue and ingress port.
fn offered_loads(fabric: &Fabric, program: &Program) -> Vec<LoadEntry> {
    // There is a lookup for every hop of every connection, so the key is packed into one word.
    let mut loads = foldhash::HashMap::<u64, OfferedLoad>::default();
    // Consecutive connections mostly offer the same load, so it is cached.
    let mut cached_for = None;
    let mut cached = Default::default();
    for connection in &program.connections {
        let from = connection.from;
        let attributes = &*connection.attributes;
        let cache_key =
            Some((Arc::as_ptr(&connection.attributes), from.host, from.nic, connection.path_mtu));
        if std::mem::replace(&mut cached_for, cache_key) != cache_key {
            let nic = fabric.nic(from.host, from.nic);
            let rate =
                attributes.rate.into_iter().fold(fabric.cable(from.host, from.nic).rate, Ord::min);
            let load = OfferedLoad {
                bps: rate.as_bps(),
                largest_frame: largest_frame(fabric, program, connection),
                reacts_to_ecn: connection.reacts_to_ecn(fabric)
                    && connection.is_ecn_capable(fabric),
                unmarkable: !connection.is_ecn_capable(fabric),
            };
            cached = (nic.classify(attributes.qos_tag).1, load);
        }
        let (qos_tag, load) = cached;
        let mut ingress = None;
        for (node, port) in connection.forward(fabric).path(fabric) {
            let Some(ingress) = ingress.replace(fabric.topology.port(node, port).peer_port) else {
                continue;
            };
            let priority =
                fabric.switch(node).ports[usize::from(ingress)].classifier.priority(qos_tag);
            let key = u64::from(node) << 35
                | u64::from(port) << 19
                | (priority as u64) << 16
                | u64::from(ingress);
            let total = loads.entry(key).or_default();
            *total = OfferedLoad {
                bps: total.bps.saturating_add(load.bps),
                largest_frame: total.largest_frame.max(load.largest_frame),
                reacts_to_ecn: total.reacts_to_ecn || load.reacts_to_ecn,
                unmarkable: total.unmarkable || load.unmarkable,
            };
        }
    }
    let mut loads = Vec::from_iter(loads);
    loads.sort_unstable_by_key(|(key, _)| *key);
    let unpack = |(key, load): (u64, OfferedLoad)| LoadEntry {
        node: (key >> 35) as NodeId,
        queue: ((key >> 19) as PortId, (key >> 16) as usize % 8),
        ingress: key as PortId,
        load,
    };
    loads.into_iter().map(unpack).collect()
}
