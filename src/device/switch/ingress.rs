//! A frame's way into a switch: classification, routing, admission and pausing.

use rand::RngExt;

use super::pools::Room;
use super::{MOST_SLICES, Switch, strikes};
use crate::device::{DropReason, Kind, Output, Packet};
use crate::topology::PortId;
use crate::units::Time;

#[derive(Debug, Clone, Copy)]
pub(super) struct Hop {
    pub from: usize,
    pub to: usize,
    pub priority: usize,
    /// The frame's bytes as it came in, before it entered or left a tunnel.
    pub arrived: u16,
}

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
        let classifier =
            self.classifier.as_ref().unwrap_or_else(|| &self.ports[from].rules.classifier);
        let priority = classifier.priority(packet.qos_tag);
        if self.steering.is_some() {
            return self.steer(now, from, priority, packet, out);
        }
        let to = usize::from(self.routes.port(packet.to, packet.hash));
        self.forward(now, Hop { from, to, priority, arrived: packet.frame }, packet, out);
    }

    /// The common case, in which no limit is near. [`Self::admit`] has the rules in full.
    #[inline(always)]
    pub(super) fn forward(&mut self, now: Time, hop: Hop, packet: &Packet, out: &mut impl Output) {
        let Hop { from, to, priority, arrived } = hop;
        let calm = packet.frame.max(arrived) <= self.safe_frame
            && (self.egress_pool.used < self.all_calm_below
                || self.is_calm(from, priority, packet));
        let egress = match self.ports.get_mut(to) {
            Some(egress) if calm && egress.lanes[priority].queue.is_calm() => egress,
            _ => {
                return self.admit(now, Hop { from, to, priority, arrived }, packet, out);
            }
        };
        if egress.is_idle(now, priority) {
            return egress.mac.transmit(now, packet, out);
        }
        let cells = self.cells.of(packet.frame);
        self.egress_pool.charge(&mut egress.lanes[priority].queue.depth, cells);
        egress.enqueue(priority, &mut self.memory, packet, from, cells);
        self.timers.expect(egress, to);
        let ingress = &mut self.ports[from];
        let group = &mut ingress.lanes[priority].group;
        let slice = &mut self.slices[usize::from(ingress.slice) % MOST_SLICES];
        slice.shared.charge(&mut group.held, cells);
        if group.held.cells > group.peak {
            slice.measure(group, &ingress.rules.queues[priority]);
            let peak = group.peak;
            self.note_peak(peak);
        }
    }

    #[inline]
    fn is_calm(&self, from: usize, priority: usize, packet: &Packet) -> bool {
        let ingress = &self.ports[from];
        let cells = ingress.lanes[priority].group.held.cells + self.cells.of(packet.frame);
        self.calm.holds(&self.slices[usize::from(ingress.slice)], cells)
    }

    #[inline(never)]
    fn admit(&mut self, now: Time, hop: Hop, packet: &Packet, out: &mut impl Output) {
        let Hop { from, to, priority, .. } = hop;
        let cells = self.cells.of(packet.frame);
        let room = match self.judge(now, hop, packet) {
            Ok(room) => room,
            Err((port, reason)) => {
                self.ports[port].discard(now, priority, reason);
                // Only a departure resumes a group, so an empty one must not pause.
                let group = &self.ports[from].lanes[priority].group;
                if reason == DropReason::HeadroomFull && group.held.cells + group.headroom > 0 {
                    self.pause(now, from, priority, out);
                }
                return;
            }
        };
        let egress = &mut self.ports[to];
        if room == Room::Main && egress.is_idle(now, priority) {
            return egress.mac.transmit(now, packet, out);
        }
        let ahead = egress.lanes[priority].queue.depth.cells;
        let marked =
            strikes(&egress.rules.queues[priority].mark_on_enqueue, ahead, &mut self.random);
        self.egress_pool.charge(&mut egress.lanes[priority].queue.depth, cells);
        let stored = egress.enqueue(priority, &mut self.memory, packet, from, cells);
        if marked {
            egress.mark(now, stored);
        }

        let blocker = usize::from(self.ports[from].lanes[priority].group.blocker);
        let deepest = ahead >= self.ports[blocker].lanes[priority].queue.depth.cells;
        let ingress = &mut self.ports[from];
        let group = &mut ingress.lanes[priority].group;
        if deepest || group.held.cells + group.headroom == 0 {
            group.blocker = to as PortId;
        }
        if self.slices[usize::from(ingress.slice)].admit(
            group,
            &ingress.rules.queues[priority],
            cells,
            room,
        ) {
            self.pause(now, from, priority, out);
        }
        self.note_peak(self.ports[from].lanes[priority].group.peak);
        self.offer(now, to, out);
    }

    /// Where a frame can be stored, or else the port at which it is dropped and why.
    #[inline(always)]
    fn judge(
        &mut self,
        now: Time,
        Hop { from, to, priority, arrived }: Hop,
        packet: &Packet,
    ) -> Result<Room, (usize, DropReason)> {
        let ingress = &self.ports[from];
        let cells = self.cells.of(packet.frame);
        let came = Packet { frame: arrived, ..*packet };
        if self.lossy_ports > 0
            && let Some(reason) = ingress.mac.loss(now, &came)
        {
            return Err((from, reason));
        }
        let egress = self.ports.get(to).ok_or((from, DropReason::NoRoute))?;
        if came.exceeds(ingress.rules.mtu) {
            return Err((from, DropReason::Mtu));
        }
        if packet.exceeds(egress.rules.mtu) {
            return Err((to, DropReason::Mtu));
        }
        if egress.eventful && egress.discards(priority) {
            return Err((to, DropReason::Watchdog));
        }
        if ingress.rules.loss > 0.0 && self.random.random_bool(ingress.rules.loss) {
            return Err((from, DropReason::LinkError));
        }
        let rules = &egress.rules.queues[priority];
        let depth = egress.lanes[priority].queue.depth;
        if !rules.egress.is_unlimited() && !self.egress_pool.fits(&rules.egress, depth, cells) {
            return Err((to, DropReason::EgressLimit));
        }
        let markable = packet.has(Packet::ECN_CAPABLE)
            && (rules.mark_on_enqueue.is_on() || rules.mark_on_dequeue.is_on());
        if !markable && strikes(&rules.wred, depth.cells, &mut self.random) {
            return Err((to, DropReason::Wred));
        }
        let slice = &self.slices[usize::from(ingress.slice)];
        match slice.room(&ingress.lanes[priority].group, &ingress.rules.queues[priority], cells) {
            Room::None if ingress.rules.pause.is_lossless(priority) => {
                Err((from, DropReason::HeadroomFull))
            }
            Room::None => Err((from, DropReason::IngressLimit)),
            room => Ok(room),
        }
    }

    fn pause(&mut self, now: Time, number: usize, priority: usize, out: &mut impl Output) {
        let port = &mut self.ports[number];
        if port.rules.pause.is_lossless(priority) && !port.mac.holds(priority) {
            port.mac.hold(priority, Some(port.lanes[priority].group.blocker));
            self.offer(now, number, out);
        }
    }

    #[inline(never)]
    pub(super) fn consider_resume(
        &mut self,
        now: Time,
        number: usize,
        priority: usize,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        let at_xon = self.slices[usize::from(port.slice)]
            .at_xon(&port.lanes[priority].group, &port.rules.queues[priority]);
        if at_xon || !port.rules.pause.is_lossless(priority) {
            port.mac.release(priority);
            self.offer(now, number, out);
        }
    }
}
