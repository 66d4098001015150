//! The completion time of a flow alone on its path, which slowdown is measured against.

use super::{Connection, Transfer};
use crate::fabric::{Fabric, wire};
use crate::units::{ByteTime, Time};

/// Reusable space for the calculation, which runs once for every flow.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ideal {
    hops: Vec<ByteTime>,
    /// When each hop has sent the packets so far, leaving out flight times.
    done: Vec<Time>,
}

impl Ideal {
    /// Exact for one message at the line rate. Further messages follow at the pace of the slowest
    /// link, the flow's rate, the message rate or the depth, whichever binds. A window is left out,
    /// so that its cost shows as slowdown.
    pub fn fct(&mut self, fabric: &Fabric, connection: &Connection, transfer: Transfer) -> Time {
        let sender = fabric.nic(connection.from.host, connection.from.nic);
        let ack = fabric.nic(connection.to.host, connection.to.nic).framing.ack() + wire::GAP;
        let mut fixed = Time::ZERO;
        self.hops.clear();
        for (node, port) in connection.forward(fabric).path(fabric) {
            self.hops.push(fabric.cable(node, port).rate.byte_time());
            fixed += fabric.cable(node, port).flight;
        }
        for (node, port) in connection.backward(fabric).path(fabric) {
            fixed +=
                fabric.cable(node, port).rate.byte_time().of(ack) + fabric.cable(node, port).flight;
        }

        let (mtu, packets) =
            (connection.path_mtu, transfer.packets_per_message(connection.path_mtu));
        let rest = (transfer.size - (packets - 1) * u64::from(mtu)) as u32;
        let wire =
            |payload, first, immediate| sender.framing.data(payload, first, immediate) + wire::GAP;
        let last = wire(rest, packets == 1, transfer.immediate);
        let message = [
            (wire(mtu, true, false), u64::from(packets > 1)),
            (wire(mtu, false, false), packets.saturating_sub(2)),
            (last, 1),
        ];
        let spent = |hop: ByteTime| {
            message
                .iter()
                .fold(Time::ZERO, |sum, &(bytes, count)| sum.saturating_add(hop.of(bytes) * count))
        };
        let pace = connection.rate.map(|rate| rate.byte_time());
        let paced = pace.map_or(Time::ZERO, |pace| {
            (spent(pace) - pace.of(last)).saturating_add(self.cross(&[(last, 1)]))
        });
        let one = self.cross(&message).max(paced).saturating_add(fixed);

        let slowest = self.hops.iter().copied().chain(pace).map(spent).max().unwrap_or_default();
        let period = slowest.max(sender.message_gap).max(sender.qp_message_gap);
        let (further, depth) = (transfer.messages - 1, u64::from(connection.depth));
        let rounds = one.max(period * depth) * (further / depth);
        one.saturating_add(rounds).saturating_add(period * (further % depth))
    }

    /// When the last of some runs of equal packets has left the last hop, with store and forward.
    fn cross(&mut self, runs: &[(u32, u64)]) -> Time {
        self.done.clear();
        self.done.resize(self.hops.len(), Time::ZERO);
        for &(bytes, count) in runs.iter().filter(|(_, count)| *count > 0) {
            // The run's first packet crosses each hop in turn. The others queue behind it at one
            // hop, and which hop that is decides when the last gets through.
            let (mut first, mut last) = (Time::ZERO, Time::ZERO);
            for (hop, done) in self.hops.iter().zip(&mut self.done) {
                let each = hop.of(bytes);
                first = first.max(*done).saturating_add(each);
                last = last.saturating_add(each).max(first.saturating_add(each * (count - 1)));
                *done = last;
            }
        }
        self.done.last().copied().unwrap_or_default()
    }
}
