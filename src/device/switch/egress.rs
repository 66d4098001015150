//! A frame's way out of a switch: scheduling, marking, departure, and obeying pauses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{MOST_SLICES, Port, Switch, strikes};
use crate::device::{Output, Packet, Stamp};
use crate::topology::PortId;
use crate::units::Time;

/// The switch's timers. An idle port has none.
#[derive(Debug, Clone)]
pub(super) struct Timers {
    /// The soonest of all.
    pub wake: Time,
    /// When each port that has more to send comes free.
    free: BinaryHeap<Reverse<Stamp>>,
    /// When a pause expires or needs repeating or a watchdog acts, and the soonest of those.
    pfc: BinaryHeap<Reverse<(Time, PortId)>>,
    pfc_wake: Time,
}

impl Timers {
    pub fn new(ports: usize) -> Self {
        Self {
            wake: Time::NEVER,
            free: BinaryHeap::with_capacity(ports),
            pfc: BinaryHeap::new(),
            pfc_wake: Time::NEVER,
        }
    }

    /// Sets a timer for a busy port, if it has more to send.
    #[inline(always)]
    pub fn expect(&mut self, port: &mut Port, number: usize) {
        if !port.waiting && port.has_work() {
            port.waiting = true;
            self.wake = self.wake.min(port.mac.busy_until);
            self.free.push(Reverse(Stamp::new(port.mac.busy_until, number as PortId, false)));
        }
    }

    /// A PFC timer is only ever brought forward. One that fires early finds nothing due.
    pub fn expect_pfc(&mut self, now: Time, port: &mut Port, number: usize) {
        let due = port.mac.pfc_wake().min(port.watchdog_wake()).max(now);
        if due < port.rarely.pfc_timer {
            port.rarely.pfc_timer = due;
            (self.wake, self.pfc_wake) = (self.wake.min(due), self.pfc_wake.min(due));
            self.pfc.push(Reverse((due, number as PortId)));
        }
    }
}

impl Switch {
    #[inline(always)]
    pub(super) fn run_timer(&mut self, now: Time, out: &mut impl Output) {
        match self.timers.free.peek() {
            Some(&Reverse(stamp)) if stamp.time() == now => {
                // Whatever this adds to the heap is due later, so the top is still this port's.
                let again = self.serve(now, stamp.port().into(), out);
                match (again, self.timers.free.peek_mut()) {
                    (Some(free), Some(mut top)) => top.0 = Stamp::new(free, stamp.port(), false),
                    (_, top) => drop(top.map(std::collections::binary_heap::PeekMut::pop)),
                }
            }
            _ => self.on_pfc_timer(now, out),
        }
        let free = self.timers.free.peek().map_or(Time::NEVER, |next| next.0.time());
        self.timers.wake = free.min(self.timers.pfc_wake);
    }

    /// Tells a port that it may have something new to send.
    #[inline(never)]
    pub(super) fn offer(&mut self, now: Time, number: usize, out: &mut impl Output) {
        let port = &mut self.ports[number];
        if !port.waiting && port.mac.busy_until <= now {
            port.waiting = true;
            self.serve(now, number, out);
            self.ports[number].waiting = false;
        }
        self.timers.expect(&mut self.ports[number], number);
    }

    /// Starts the next frame of a free, waiting port. If it has more, says when it will be free.
    #[inline(always)]
    fn serve(&mut self, now: Time, number: usize, out: &mut impl Output) -> Option<Time> {
        let port = &mut self.ports[number];
        let eligible = port.backlog & !port.mac.paused;
        if port.mac.due != 0 {
            port.mac.send_pfc(now, &port.rules.pause, out);
            self.timers.expect_pfc(now, port, number);
        } else if eligible != 0 {
            self.dequeue(now, number, eligible, out);
        }
        let port = &mut self.ports[number];
        port.waiting = port.has_work();
        port.waiting.then_some(port.mac.busy_until)
    }

    #[inline(always)]
    fn dequeue(&mut self, now: Time, number: usize, eligible: u8, out: &mut impl Output) {
        let port = &mut self.ports[number];
        let priority = port.rarely.scheduler.pick(eligible, &port.rules.scheduling);
        let queue = &mut port.lanes[priority].queue;
        let stored = self.memory.pop(&mut queue.fifo);
        let packet = &mut stored.packet;
        let from = usize::from(stored.ingress);
        let cells = stored.cells.into();
        self.egress_pool.refund(&mut queue.depth, cells);
        port.backlog ^= u8::from(queue.fifo.is_empty()) << priority;
        port.rarely.scheduler.charge(
            priority,
            packet.wire_bytes(),
            eligible,
            &port.rules.scheduling,
        );
        if queue.depth.cells > queue.marked_above
            && strikes(
                &port.rules.queues[priority].mark_on_dequeue,
                queue.depth.cells,
                &mut self.random,
            )
        {
            port.mark(now, packet);
        }
        port.mac.transmit(now, packet, out);
        self.release(now, from, priority, cells, out);
    }

    /// Gives back to its ingress group the cells of a frame that has left its queue.
    #[inline(always)]
    pub(super) fn release(
        &mut self,
        now: Time,
        from: usize,
        priority: usize,
        cells: u32,
        out: &mut impl Output,
    ) {
        let ingress = &mut self.ports[from];
        self.slices[usize::from(ingress.slice) % MOST_SLICES]
            .release(&mut ingress.lanes[priority].group, cells);
        if ingress.mac.holds(priority) {
            self.consider_resume(now, from, priority, out);
        }
    }

    #[inline(never)]
    pub(super) fn on_pfc(
        &mut self,
        now: Time,
        number: usize,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        if port.mac.loss(now, packet).is_some() {
            return;
        }
        port.mac.on_pfc(now, packet.into(), &port.rules.pause);
        self.timers.expect_pfc(now, port, number);
        self.offer(now, number, out);
    }

    #[inline(never)]
    fn on_pfc_timer(&mut self, now: Time, out: &mut impl Output) {
        let Some(Reverse((_, number))) = self.timers.pfc.pop() else { return };
        self.timers.pfc_wake = self.timers.pfc.peek().map_or(Time::NEVER, |next| next.0.0);
        let port = &mut self.ports[usize::from(number)];
        if port.rarely.pfc_timer == now {
            port.rarely.pfc_timer = Time::NEVER;
            port.mac.on_pfc_timer(now, &port.rules.pause);
            self.run_watchdog(now, number.into(), out);
            self.timers.expect_pfc(now, &mut self.ports[usize::from(number)], number.into());
            self.offer(now, number.into(), out);
        }
    }
}
