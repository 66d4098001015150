//! A frame's way into a switch: it is classified, routed, admitted and stored.

use super::admission::{self, Discard, Egress, Ingress};
use super::buffer::BufferRegion;
use super::state::{Hop, Switch};
use super::{ecn, pfc};
use crate::device::{DropReason, Kind, Output, Packet};
use crate::topology::{Address, PortId};
use crate::units::Time;

impl Switch {
    #[inline(always)]
    pub(super) fn receive(
        &mut self,
        now: Time,
        from: usize,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        if packet.kind == Kind::Pfc {
            return self.on_pfc(now, from, packet, out);
        }
        let priority = self.classifier(from).priority(packet.qos_tag);
        if self.steering.is_some() {
            return self.steer(now, from, priority, packet, out);
        }
        let to = usize::from(self.routes.port(packet.to, packet.hash));
        self.forward(now, Hop { from, to, priority, ingress_bytes: packet.frame }, packet, out);
    }

    /// Routes and forwards a frame on a switch that does more than ECMP, or may get options.
    #[inline(never)]
    fn steer(
        &mut self,
        now: Time,
        from: usize,
        priority: usize,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        if packet.kind == Kind::Options {
            return self.arriving_options.receive(packet);
        }
        if packet.to == Address::AGGREGATION_NODE {
            return self.aggregate(now, from, priority, packet);
        }
        let steering = self.steering.as_mut().expect("the caller checked");
        let load = |port: PortId| self.ports[usize::from(port)].load(now, priority, self.cell_size);
        let to = steering.egress_port(now, packet, &self.routes, load, &mut self.random).into();
        let frame = steering.egress_bytes(packet.frame, from, to);
        let hop = Hop { from, to, priority, ingress_bytes: packet.frame };
        let packet = Packet { frame, ..*packet };
        match packet.has(Packet::OPTIONS) {
            true => self.admit_with_options(now, hop, &packet, out),
            false => self.forward(now, hop, &packet, out),
        }
    }

    #[inline(always)]
    pub(super) fn forward(&mut self, now: Time, hop: Hop, packet: &Packet, out: &mut impl Output) {
        let Hop { from, to, priority, ingress_bytes } = hop;
        if !self.try_fast_path(now, hop, packet, out) {
            // A copy made here lets `hop` stay in registers on the fast path.
            self.admit(now, Hop { from, to, priority, ingress_bytes }, packet, out);
        }
    }

    /// Forwards or drops a frame by the full rules.
    #[inline(never)]
    pub(super) fn admit(&mut self, now: Time, hop: Hop, packet: &Packet, out: &mut impl Output) {
        let cells = self.cell_size.cells_of(packet.frame);
        let region = match self.check_admission(now, hop, packet, cells) {
            Ok(region) => region,
            Err(discard) => return self.discard(now, hop, discard, packet, out),
        };
        let egress = &mut self.ports[hop.to];
        if admission::is_stored(region, egress.is_idle(now, hop.priority)) {
            let is_sampled = self.is_sampled(hop, packet);
            self.store_in_queue(now, hop, packet, cells, is_sampled);
            self.charge_group(now, hop, cells, region, is_sampled, out);
        } else if self.fast_paths.is_on() {
            return self.bypass_queue(now, hop, packet, out);
        } else {
            egress.enqueue(hop.priority, &mut self.memory, packet, hop.from, 0);
        }
        self.poll_transmit(now, hop.to, out);
    }

    /// Gathers what [`admission::check_admission`] needs from the two ports.
    #[inline(always)]
    pub(super) fn check_admission(
        &mut self,
        now: Time,
        Hop { from, to, priority, ingress_bytes }: Hop,
        packet: &Packet,
        cells: u32,
    ) -> Result<BufferRegion, Discard> {
        let is_from_link = ingress_bytes > 0;
        let loss = if is_from_link { self.ports[from].loss_of_arrival() } else { 0.0 };
        let port = &self.ports[from];
        let link_fault = if self.fast_paths.skips_link_faults() || !is_from_link {
            None
        } else {
            port.mac.link_loss(now, &Packet { frame: ingress_bytes, ..*packet })
        };
        let ingress = Ingress {
            link_fault,
            frame_bytes: ingress_bytes,
            mtu: port.rules.mtu,
            loss,
            is_lossless: port.rules.pause.is_lossless(priority),
            rules: &port.rules.queues[priority],
            group: &port.priorities[priority].group,
            slice: &self.slices[usize::from(port.slice)],
        };
        let egress = self.ports.get(to).map(|port| Egress {
            mtu: port.rules.mtu,
            watchdog_drops: port.watchdog_drops(priority),
            rules: &port.rules.queues[priority],
            depth: port.priorities[priority].queue.depth,
            pool: &self.egress_pool,
        });
        admission::check_admission(packet, cells, ingress, egress, &mut self.random)
    }

    #[inline(never)]
    pub(super) fn discard(
        &mut self,
        now: Time,
        hop: Hop,
        discard: Discard,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let Hop { from, to, priority, .. } = hop;
        let (port, reason) = match discard {
            Discard::AtEgress(DropReason::EgressLimit) => {
                return self.overflow(now, hop, packet, out);
            }
            Discard::AtIngress(DropReason::IngressLimit)
                if self.try_trim(now, hop, packet, out) =>
            {
                return;
            }
            Discard::AtIngress(reason) => (from, reason),
            Discard::AtEgress(reason) => (to, reason),
        };
        self.ports[port].count_drop(now, priority, reason, packet.kind);
        if pfc::xoff_after_drop(reason, &self.ports[from].priorities[priority].group) {
            self.assert_xoff(now, from, priority, out);
        }
    }

    /// The egress half of storing a frame.
    #[inline(always)]
    pub(super) fn store_in_queue(
        &mut self,
        now: Time,
        Hop { from, to, priority, .. }: Hop,
        packet: &Packet,
        cells: u32,
        is_sampled: bool,
    ) {
        let egress = &mut self.ports[to];
        let ahead = egress.priorities[priority].queue.depth.cells;
        let marks =
            ecn::marks_on_enqueue(&egress.rules.queues[priority], packet, ahead, &mut self.random);
        self.egress_pool.charge(&mut egress.priorities[priority].queue.depth, cells);
        let stored = egress.enqueue(priority, &mut self.memory, packet, from, cells);
        if marks {
            egress.mark(now, priority, stored);
        }
        if is_sampled {
            self.update_congested_port(from, to, priority, ahead);
        }
    }

    /// Blames egress port `to` for the group's backlog if its queue, with `ahead` cells, is as deep
    /// as that of the port blamed so far, or if the group was empty.
    #[inline(always)]
    fn update_congested_port(&mut self, from: usize, to: usize, priority: usize, ahead: u32) {
        let blamed = usize::from(self.ports[from].priorities[priority].group.congested_port);
        let is_deepest = ahead >= self.ports[blamed].priorities[priority].queue.depth.cells;
        let group = &mut self.ports[from].priorities[priority].group;
        if is_deepest || group.total_cells() == 0 {
            group.congested_port = to as PortId;
        }
    }

    /// The ingress half of storing a frame.
    #[inline(always)]
    pub(super) fn charge_group(
        &mut self,
        now: Time,
        Hop { from, priority, .. }: Hop,
        cells: u32,
        region: BufferRegion,
        is_sampled: bool,
        out: &mut impl Output,
    ) {
        let ingress = &mut self.ports[from];
        let group = &mut ingress.priorities[priority].group;
        let slice = &mut self.slices[usize::from(ingress.slice)];
        slice.charge(group, cells, region);
        let threshold = pfc::xoff_threshold(&ingress.rules.queues[priority], group, &slice.shared);
        if is_sampled || group.occupancy.cells > group.peak {
            group.record_peak(threshold);
        }
        let peak = group.peak;
        let is_lossless = ingress.rules.pause.is_lossless(priority);
        if pfc::xoff_after_store(is_lossless, region, group, threshold) {
            self.assert_xoff(now, from, priority, out);
        }
        self.cover_peak(peak);
    }
}
