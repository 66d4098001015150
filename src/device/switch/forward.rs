//! A frame's way through a switch: admission, queueing, marking and departure.

use std::cmp::Reverse;

use rand::RngExt;

use super::pools::Room;
use super::{Port, Switch};
use crate::device::{Device, DropReason, Kind, Output, Packet, Stamp};
use crate::fabric::switch::Ramp;
use crate::topology::PortId;
use crate::topology::hash::Random;
use crate::units::Time;

impl Device for Switch {
    #[inline]
    fn wake(&self) -> Time {
        self.wake
    }

    #[inline]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        match self.departures.peek() {
            Some(&Reverse(stamp)) if stamp.time() == now => {
                self.departures.pop();
                self.ports[usize::from(stamp.port())].waiting = false;
                self.serve(now, stamp.port().into(), out);
            }
            _ => self.on_pfc_timer(now, out),
        }
        let departure = self.departures.peek().map_or(Time::NEVER, |next| next.0.time());
        self.wake = self.pfc_timers.peek().map_or(departure, |next| departure.min(next.0.0));
    }

    #[inline]
    fn on_frame(&mut self, now: Time, from: PortId, packet: &Packet, out: &mut impl Output) {
        let from = usize::from(from);
        if packet.kind == Kind::Pfc {
            return self.on_pfc(now, from, packet, out);
        }
        let ingress = &self.ports[from];
        let priority = ingress.rules.classifier.priority(packet.marking);
        if packet.exceeds(ingress.rules.mtu) {
            return self.discard(now, from, priority, DropReason::Mtu);
        }
        let Some(to) = self.routes.port(packet.to, packet.hash).map(usize::from) else {
            return self.discard(now, from, priority, DropReason::NoRoute);
        };
        let egress = &self.ports[to];
        if packet.exceeds(egress.rules.mtu) {
            return self.discard(now, to, priority, DropReason::Mtu);
        }

        let cells = self.cells.of(packet.frame);
        let group = &self.groups[self.index(from, priority)];
        let room = self.slices[usize::from(ingress.slice)].room(
            group,
            &ingress.rules.queues[priority],
            cells,
        );
        let quota = &egress.rules.queues[priority].egress;
        if !quota.is_unlimited()
            && !self.egress_pool.fits(quota, self.queues[self.index(to, priority)].depth, cells)
        {
            return self.discard(now, to, priority, DropReason::EgressLimit);
        }
        // Timers run first, so a free port has nothing else that it could be sending. The frame is
        // then held for no time, and nothing need be charged.
        if room == Room::Main
            && egress.mac.busy_until <= now
            && egress.mac.paused >> priority & 1 == 0
        {
            return self.ports[to].mac.transmit(now, packet, out);
        }
        self.enqueue(now, Hop { from, to, priority, cells }, room, packet, out);
    }
}

#[derive(Debug, Clone, Copy)]
struct Hop {
    from: usize,
    to: usize,
    priority: usize,
    cells: u32,
}

impl Port {
    fn mark(&mut self, now: Time, packet: &mut Packet) {
        packet.flags |= Packet::MARKED;
        self.rarely.marks += 1;
        self.rarely.first_mark = self.rarely.first_mark.min(now);
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.mac.due | self.backlog & !self.mac.paused != 0
    }
}

#[inline]
fn strikes(ramp: &Ramp, depth: u32, random: &mut Random) -> bool {
    depth > ramp.kmin && random.random::<f64>() < ramp.probability(depth)
}

#[inline]
fn unmarked(packet: &Packet) -> bool {
    packet.flags & (Packet::ECN_CAPABLE | Packet::MARKED) == Packet::ECN_CAPABLE
}

impl Switch {
    #[inline]
    fn enqueue(&mut self, now: Time, hop: Hop, room: Room, packet: &Packet, out: &mut impl Output) {
        let Hop { from, to, priority, cells } = hop;
        if room == Room::None {
            return self.overflow(now, from, priority, out);
        }
        let (group_index, queue_index) = (self.index(from, priority), self.index(to, priority));
        let (rules, ahead) =
            (&self.ports[to].rules.queues[priority], self.queues[queue_index].depth);
        let markable = || {
            packet.has(Packet::ECN_CAPABLE)
                && (rules.mark_on_enqueue.is_on() || rules.mark_on_dequeue.is_on())
        };
        if ahead > rules.wred.kmin && !markable() && strikes(&rules.wred, ahead, &mut self.random) {
            return self.discard(now, to, priority, DropReason::Wred);
        }
        let marked = strikes(&rules.mark_on_enqueue, ahead, &mut self.random) && unmarked(packet);

        let (egress, queue) = (&mut self.ports[to], &mut self.queues[queue_index]);
        self.egress_pool.charge(&egress.rules.queues[priority].egress, &mut queue.depth, cells);
        let stored = self.memory.push(&mut queue.fifo, packet, from as PortId, cells);
        if marked {
            egress.mark(now, stored);
        }
        egress.backlog |= 1 << priority;
        egress.recent_peak = egress.recent_peak.max(queue.depth);

        let blocker = self.index(self.groups[group_index].blocker.into(), priority);
        let (ingress, group) = (&self.ports[from], &mut self.groups[group_index]);
        if ahead >= self.queues[blocker].depth || group.held + group.headroom == 0 {
            group.blocker = to as PortId;
        }
        let slice = &mut self.slices[usize::from(ingress.slice)];
        if slice.admit(group, &ingress.rules.queues[priority], cells, room) {
            self.pause(now, from, priority, out);
        }
        self.offer(now, to, out);
    }

    /// A frame that its ingress group has no room for.
    #[cold]
    fn overflow(&mut self, now: Time, from: usize, priority: usize, out: &mut impl Output) {
        let lossless = self.ports[from].rules.pause.is_lossless(priority);
        let reason = if lossless { DropReason::HeadroomFull } else { DropReason::IngressLimit };
        self.discard(now, from, priority, reason);
        // Only a departure resumes a group, so an empty one must not pause.
        let group = &self.groups[self.index(from, priority)];
        if group.held + group.headroom > 0 {
            self.pause(now, from, priority, out);
        }
    }

    #[cold]
    fn discard(&mut self, now: Time, port: usize, priority: usize, reason: DropReason) {
        self.ports[port].rarely.drops.record(now, priority, reason);
    }

    /// Tells a port that it may have something new to send.
    #[inline]
    fn offer(&mut self, now: Time, number: usize, out: &mut impl Output) {
        let port = &self.ports[number];
        match port.mac.busy_until <= now {
            _ if port.waiting => {}
            true => self.serve_now(now, number, out),
            false => self.await_departure(number),
        }
    }

    /// Keeps the rare case out of line, and ends the recursion through a resume.
    #[inline(never)]
    fn serve_now(&mut self, now: Time, number: usize, out: &mut impl Output) {
        self.serve(now, number, out);
    }

    #[inline]
    fn await_departure(&mut self, number: usize) {
        let port = &mut self.ports[number];
        if port.has_work() && !port.waiting {
            port.waiting = true;
            self.wake = self.wake.min(port.mac.busy_until);
            self.departures.push(Reverse(Stamp::new(port.mac.busy_until, number as PortId)));
        }
    }

    /// Starts the next frame on a free port.
    #[inline]
    fn serve(&mut self, now: Time, number: usize, out: &mut impl Output) {
        let port = &mut self.ports[number];
        let eligible = port.backlog & !port.mac.paused;
        if port.mac.due != 0 {
            port.mac.send_pfc(now, &port.rules.pause, out);
            self.await_pfc(number);
        } else if eligible != 0 {
            self.dequeue(now, number, eligible, out);
        }
        self.await_departure(number);
    }

    #[inline]
    fn dequeue(&mut self, now: Time, number: usize, eligible: u8, out: &mut impl Output) {
        let port = &self.ports[number];
        let priority = port.rarely.scheduler.pick(eligible, &port.rules.scheduling);
        let index = self.index(number, priority);
        let (port, queue) = (&mut self.ports[number], &mut self.queues[index]);
        let stored = self.memory.pop(&mut queue.fifo);
        let (packet, from, cells) =
            (&mut stored.packet, usize::from(stored.ingress), stored.cells.into());
        let rules = &port.rules.queues[priority];
        self.egress_pool.refund(&rules.egress, &mut queue.depth, cells);
        port.backlog &= !(u8::from(queue.fifo.is_empty()) << priority);
        port.rarely.scheduler.charge(
            priority,
            packet.wire_bytes(),
            eligible,
            &port.rules.scheduling,
        );
        if strikes(&rules.mark_on_dequeue, queue.depth, &mut self.random) && unmarked(packet) {
            port.mark(now, packet);
        }
        port.mac.transmit(now, packet, out);

        let (index, ingress) = (self.index(from, priority), &self.ports[from]);
        let slice = &mut self.slices[usize::from(ingress.slice)];
        slice.release(&mut self.groups[index], &ingress.rules.queues[priority], cells);
        if ingress.mac.holds(priority) {
            self.consider_resume(now, from, priority, out);
        }
    }

    fn pause(&mut self, now: Time, number: usize, priority: usize, out: &mut impl Output) {
        let cause = self.groups[self.index(number, priority)].blocker;
        let port = &mut self.ports[number];
        if port.rules.pause.is_lossless(priority) && !port.mac.holds(priority) {
            port.mac.hold(priority, Some(cause));
            self.offer(now, number, out);
        }
    }

    pub(super) fn consider_resume(
        &mut self,
        now: Time,
        number: usize,
        priority: usize,
        out: &mut impl Output,
    ) {
        let group = &self.groups[self.index(number, priority)];
        let port = &mut self.ports[number];
        let at_xon =
            self.slices[usize::from(port.slice)].at_xon(group, &port.rules.queues[priority]);
        if at_xon || !port.rules.pause.is_lossless(priority) {
            port.mac.release(priority);
            self.offer(now, number, out);
        }
    }

    #[inline(never)]
    fn on_pfc(&mut self, now: Time, number: usize, packet: &Packet, out: &mut impl Output) {
        let port = &mut self.ports[number];
        port.mac.on_pfc(now, packet.into(), &port.rules.pause);
        self.await_pfc(number);
        self.offer(now, number, out);
    }

    #[inline(never)]
    fn on_pfc_timer(&mut self, now: Time, out: &mut impl Output) {
        let Some(Reverse((_, number))) = self.pfc_timers.pop() else { return };
        let port = &mut self.ports[usize::from(number)];
        if port.rarely.pfc_timer == now {
            port.rarely.pfc_timer = Time::NEVER;
            port.mac.on_pfc_timer(now);
            self.await_pfc(number.into());
            self.offer(now, number.into(), out);
        }
    }

    /// A timer is only ever brought forward. One that fires early finds nothing due and is set anew.
    fn await_pfc(&mut self, number: usize) {
        let port = &mut self.ports[number];
        let due = port.mac.pfc_wake();
        if due < port.rarely.pfc_timer {
            port.rarely.pfc_timer = due;
            self.wake = self.wake.min(due);
            self.pfc_timers.push(Reverse((due, number as PortId)));
        }
    }
}
