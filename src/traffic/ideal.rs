//! The completion time of a flow alone on its path, which slowdown is measured against.

use std::sync::Arc;

use super::{Connection, QpAttributes, Transfer};
use crate::fabric::nic::NicRules;
use crate::fabric::{Fabric, wire};
use crate::units::{ByteTime, Time};

/// Calculates ideal flow completion times. It runs once for every flow, so it reuses its buffers.
#[derive(Debug, Clone, Default)]
pub(crate) struct IdealFct {
    /// Each hop's time for a byte, and the bytes that a tunnel adds there.
    hops: Vec<(ByteTime, u32)>,
    /// When each hop has sent the packets so far, leaving out flight times.
    done: Vec<Time>,
    /// The last result for each path length, on a fabric whose paths differ in nothing but length.
    cached: [Option<CachedFct>; 8],
}

/// A completion time, with the inputs that it was calculated from.
#[derive(Debug, Clone)]
struct CachedFct {
    /// The `Arc`s are compared by address, and holding them keeps those addresses from being
    /// reused.
    attributes: Arc<QpAttributes>,
    nics: [Arc<NicRules>; 2],
    /// The path MTU and the transfer.
    traffic: (u32, Transfer),
    fct: [Time; 2],
}

impl IdealFct {
    /// The ideal completion time, which is exact for one message at the line rate. Further messages
    /// follow at the pace of the slowest link, the flow's rate, the message rate or the depth,
    /// whichever binds. A window and a tenant's limit are left out, so that their cost shows as
    /// slowdown.
    ///
    /// The stripes of one message are no congestion to each other. A stripe may end at any time
    /// from its own ideal to the whole message's, so its ideal is the one nearest to `taken`.
    pub fn fct(
        &mut self,
        fabric: &Fabric,
        connection: &Connection,
        transfer: Transfer,
        taken: Time,
    ) -> Time {
        let [alone, among_stripes] = self.bounds(fabric, connection, transfer);
        taken.clamp(alone, among_stripes)
    }

    /// The ideal time alone, and beside the other stripes of its message.
    fn bounds(
        &mut self,
        fabric: &Fabric,
        connection: &Connection,
        transfer: Transfer,
    ) -> [Time; 2] {
        let [from, to] = [connection.from, connection.to].map(|end| (end.host, end.nic));
        let links = fabric.routes.distance(&fabric.topology, from, to).map(usize::from);
        let Some(links) = links.filter(|&links| fabric.is_uniform && links < self.cached.len())
        else {
            return self.compute(fabric, connection, transfer);
        };
        let nics = [fabric.nic(from.0, from.1), fabric.nic(to.0, to.1)];
        let traffic = (connection.path_mtu, transfer);
        if let Some(cached) = &self.cached[links]
            && cached.traffic == traffic
            && Arc::ptr_eq(&cached.attributes, &connection.attributes)
            && cached.nics.iter().zip(nics).all(|(a, b)| Arc::ptr_eq(a, b))
        {
            return cached.fct;
        }
        let fct = self.compute(fabric, connection, transfer);
        let attributes = Arc::clone(&connection.attributes);
        self.cached[links] =
            Some(CachedFct { attributes, nics: nics.map(Arc::clone), traffic, fct });
        fct
    }

    fn compute(
        &mut self,
        fabric: &Fabric,
        connection: &Connection,
        transfer: Transfer,
    ) -> [Time; 2] {
        let sender = fabric.nic(connection.from.host, connection.from.nic);
        let receiver = fabric.nic(connection.to.host, connection.to.nic).framing;
        let attributes = &*connection.attributes;
        let framing = connection.framing(fabric);
        let reply_bytes = wire::GAP
            + if connection.is_read() {
                receiver.read_request()
            } else {
                connection.ack_frame(fabric)
            };
        let mut fixed = Time::ZERO;
        self.hops.clear();
        for (node, port) in connection.forward(fabric).path(fabric) {
            self.hops
                .push((fabric.cable(node, port).rate.byte_time(), fabric.tunnel_bytes(node, port)));
            fixed += fabric.cable(node, port).flight;
        }
        for (node, port) in connection.backward(fabric).path(fabric) {
            let cable = fabric.cable(node, port);
            fixed += cable.rate.byte_time().of(reply_bytes + fabric.tunnel_bytes(node, port))
                + cable.flight;
        }

        let mtu = connection.path_mtu;
        let packets = transfer.packets_per_message(connection.path_mtu);
        let rest = (transfer.size - (packets - 1) * u64::from(mtu)) as u32;
        let wire = |first| framing.data(mtu, first, false) + wire::GAP;
        let last = framing.last(rest, packets == 1, transfer.immediate) + wire::GAP;
        let message = [
            (wire(true), u64::from(packets > 1)),
            (wire(false), packets.saturating_sub(2)),
            (last, 1),
        ];
        let message_time = |(hop, tunnel): (ByteTime, u32)| {
            message.iter().fold(Time::ZERO, |sum, &(bytes, count)| {
                sum.saturating_add(hop.of(bytes + tunnel) * count)
            })
        };
        let pace = attributes.rate.map(|rate| (rate.byte_time(), 0));
        let paced = pace.map_or(Time::ZERO, |pace| {
            (message_time(pace) - pace.0.of(last))
                .saturating_add(self.store_and_forward(&[(last, 1)]))
        });
        let one_message = self.store_and_forward(&message).max(paced).saturating_add(fixed);
        if transfer.messages == 1 && attributes.stripe_rate.is_none() {
            return [one_message; 2];
        }

        let slowest =
            self.hops.iter().copied().chain(pace).map(message_time).max().unwrap_or_default();
        let period = slowest.max(sender.message_gap).max(sender.qp_message_gap);
        let further = transfer.messages - 1;
        let depth = u64::from(attributes.depth);
        let rounds = one_message.max(period * depth) * (further / depth);
        let alone = one_message.saturating_add(rounds).saturating_add(period * (further % depth));
        let shared =
            attributes.stripe_rate.map_or(slowest, |rate| message_time((rate.byte_time(), 0)));
        [alone, alone.saturating_add(shared.saturating_sub(slowest))]
    }

    /// When the last packet has left the last hop. Each of `runs` is a wire size and a packet
    /// count.
    fn store_and_forward(&mut self, runs: &[(u32, u64)]) -> Time {
        self.done.clear();
        self.done.resize(self.hops.len(), Time::ZERO);
        for &(bytes, count) in runs.iter().filter(|(_, count)| *count > 0) {
            // The run's first packet crosses each hop in turn. The others queue behind it at one
            // hop, and which hop that is decides when the last gets through.
            let mut first = Time::ZERO;
            let mut last = Time::ZERO;
            for ((hop, tunnel), done) in self.hops.iter().zip(&mut self.done) {
                let packet_time = hop.of(bytes + tunnel);
                first = first.max(*done).saturating_add(packet_time);
                last = last
                    .saturating_add(packet_time)
                    .max(first.saturating_add(packet_time * (count - 1)));
                *done = last;
            }
        }
        self.done.last().copied().unwrap_or_default()
    }
}
