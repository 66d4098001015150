//! Which frame gives way when an egress queue is full, and whether it is dropped or trimmed.
//!
//! **The last place.** Simulated senders keep perfect time, so one of them can always arrive just
//! after a departure, and take every place that comes free. Real clocks drift apart. So the frames
//! of one size that arrive for the last place have equal chances of keeping it, if they are of
//! different connections. Where the queue trims, each takes the place on a fair coin, as in
//! uet-htsim.
//!
//! **Trimming.** A queue with `trim` cuts an Ultra Ethernet packet to its headers, and gives it the
//! DSCP of `trim.dscp`. It then goes on from that priority's queue, or is dropped if that is full.

use rand::RngExt;

use super::state::{Hop, Switch};
use super::{admission, ecn};
use crate::device::{DropReason, Kind, Output, Packet};
use crate::fabric::port::QosTag;
use crate::units::Time;

impl Switch {
    /// Handles a frame that is over its egress queue's limit.
    #[inline(never)]
    pub(super) fn overflow(&mut self, now: Time, hop: Hop, packet: &Packet, out: &mut impl Output) {
        let displaced = self.take_last_place(now, hop, packet, out);
        let (from, loser) = displaced.unwrap_or((hop.from, *packet));
        if !self.try_trim(now, Hop { from, ..hop }, &loser, out) {
            self.ports[hop.to].count_drop(now, hop.priority, DropReason::EgressLimit, loser.kind);
        }
    }

    /// Draws for the queue's last place. If `packet` wins it, returns the frame that had it, with
    /// that frame's ingress port.
    fn take_last_place(
        &mut self,
        now: Time,
        hop @ Hop { from, to, priority, .. }: Hop,
        packet: &Packet,
        out: &mut impl Output,
    ) -> Option<(usize, Packet)> {
        let cells = self.cell_size.cells_of(packet.frame);
        let ingress = &self.ports[from];
        let group = &ingress.priorities[priority].group;
        let slice = &self.slices[usize::from(ingress.slice)];
        let region =
            admission::ingress_region(&ingress.rules.queues[priority], group, slice, cells)?;
        let egress = &mut self.ports[to];
        let rules = &egress.rules.queues[priority];
        let queue = &egress.priorities[priority].queue;
        let newest = self.memory.newest(queue.fifo).filter(|it| u32::from(it.cells) == cells)?;
        let trims = rules.trim_dscp.is_some() && packet.is_trimmable();
        if !trims && (newest.packet.to, newest.packet.slot) == (packet.to, packet.slot) {
            return None;
        }
        newest.rivals = newest.rivals.saturating_add(1);
        if !self.random.random_ratio(1, if trims { 2 } else { u32::from(newest.rivals) + 1 }) {
            return None;
        }
        let loser = std::mem::replace(&mut newest.packet, *packet);
        let loser_from = usize::from(std::mem::replace(&mut newest.ingress, from as u16));
        if ecn::marks_on_enqueue(rules, packet, queue.depth.cells - cells, &mut self.random) {
            egress.mark(now, priority, &mut newest.packet);
        }
        if loser.has(Packet::OPTIONS) {
            egress.queued_options(priority).pop_back();
        }
        if packet.has(Packet::OPTIONS) {
            egress.queued_options(priority).push_back(*self.arriving_options);
        }
        self.charge_group(now, hop, cells, region, true, out);
        self.refund_group(now, loser_from, priority, cells, out);
        Some((loser_from, loser))
    }

    /// Trims and forwards a frame that has no room, if it and its queue allow. Returns whether so.
    #[inline(never)]
    pub(super) fn try_trim(
        &mut self,
        now: Time,
        Hop { from, to, priority, .. }: Hop,
        packet: &Packet,
        out: &mut impl Output,
    ) -> bool {
        let egress = &mut self.ports[to];
        let trim_dscp = egress.rules.queues[priority].trim_dscp;
        let Some(dscp) = trim_dscp.filter(|_| packet.is_trimmable()) else { return false };
        egress.cold.trims += 1;
        let tunnel = self.steering.as_ref().map_or(0, |steering| steering.tunnel_bytes(to));
        let smallest = egress.rules.link.smallest_frame as u16 + tunnel;
        let pcp = if packet.qos_tag.is_tagged() { dscp / 8 } else { QosTag::UNTAGGED };
        let last_hop = if self.routes.choices(packet.to).is_empty() { Packet::LAST_HOP } else { 0 };
        let header = Packet {
            kind: Kind::Trimmed,
            frame: (packet.frame - packet.payload).max(smallest),
            payload: 0,
            qos_tag: QosTag { dscp, pcp },
            flags: packet.flags & (Packet::ECN_CE | Packet::RESENT) | last_hop,
            ..*packet
        };
        let priority = egress.rules.classifier.priority(header.qos_tag);
        self.forward(now, Hop { from, to, priority, ingress_bytes: 0 }, &header, out);
        true
    }
}
