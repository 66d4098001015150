//! A frame's way out of a switch: it is scheduled, marked and sent, and its cells are freed.

use super::buffer::MAX_SLICES;
use super::ecn;
use super::state::Switch;
use crate::device::{Output, Packet};
use crate::units::Time;

impl Switch {
    /// Runs the first timer that is due.
    #[inline(always)]
    pub(super) fn run_timer(&mut self, now: Time, out: &mut impl Output) {
        match self.timers.transmit_due(now) {
            Some(port) => {
                // Any timer that this sets is due later, so this port's is still the first.
                let next = self.transmit_next(now, port.into(), out);
                self.timers.replace_first_transmit(port, next);
            }
            None => self.on_pfc_timer(now, out),
        }
        self.timers.update_wake();
    }

    /// Starts a port's next frame if the port is free, and sets its timer if it has more to send.
    /// Call it whenever a port may have gained something to send.
    #[inline(never)]
    pub(super) fn poll_transmit(&mut self, now: Time, number: usize, out: &mut impl Output) {
        let port = &mut self.ports[number];
        if !port.is_scheduled && port.mac.busy_until <= now {
            port.is_scheduled = true;
            self.transmit_next(now, number, out);
            self.ports[number].is_scheduled = false;
        }
        self.timers.schedule_transmit(&mut self.ports[number], number);
    }

    /// Starts the next frame of a port that is free and scheduled, a PFC frame before any other.
    /// Returns when the port will be free again, if it has more to send.
    #[inline(always)]
    fn transmit_next(&mut self, now: Time, number: usize, out: &mut impl Output) -> Option<Time> {
        let port = &mut self.ports[number];
        let eligible = port.backlog & !port.mac.paused;
        if port.mac.pfc_pending != 0 {
            port.mac.send_pfc(now, &port.rules.pause, out);
            self.timers.schedule_pfc(now, port, number);
        } else if eligible != 0 {
            self.dequeue(now, number, eligible, out);
        }
        let port = &mut self.ports[number];
        port.is_scheduled = port.has_frame_to_send();
        port.is_scheduled.then_some(port.mac.busy_until)
    }

    /// Sends a frame from one of the queues that have a bit in `eligible`.
    #[inline(always)]
    fn dequeue(&mut self, now: Time, number: usize, eligible: u8, out: &mut impl Output) {
        let port = &mut self.ports[number];
        let priority = port.cold.scheduler.pick(eligible, &port.rules.scheduling);
        port.raise_watermark(priority);
        let queue = &mut port.priorities[priority].queue;
        let stored = self.memory.pop(&mut queue.fifo);
        let packet = &mut stored.packet;
        let from = usize::from(stored.ingress);
        let cells = stored.cells.into();
        self.egress_pool.refund(&mut queue.depth, cells);
        port.backlog ^= u8::from(queue.fifo.is_empty()) << priority;
        port.cold.scheduler.charge(priority, packet.wire_bytes(), eligible, &port.rules.scheduling);
        if !self.fast_paths.skips_dequeue_marking(queue) {
            let rules = &port.rules.queues[priority];
            if ecn::marks_on_dequeue(rules, packet, queue.depth.cells, &mut self.random) {
                port.mark(now, priority, packet);
            }
        }
        if packet.has(Packet::OPTIONS) {
            port.transmit_with_options(now, priority, packet, self.cell_size, out);
        } else {
            port.transmit(now, priority, packet, out);
        }
        self.refund_group(now, from, priority, cells, out);
    }

    /// Gives back to its ingress group the cells of a frame that has left its queue.
    #[inline(always)]
    pub(super) fn refund_group(
        &mut self,
        now: Time,
        from: usize,
        priority: usize,
        cells: u32,
        out: &mut impl Output,
    ) {
        let ingress = &mut self.ports[from];
        self.slices[usize::from(ingress.slice) % MAX_SLICES]
            .refund(&mut ingress.priorities[priority].group, cells);
        // With the fast paths off, a frame that was never stored comes this way too, with no cells.
        let was_stored = self.fast_paths.is_on() || cells > 0;
        if ingress.mac.is_xoff_asserted(priority) && was_stored {
            self.check_xon(now, from, priority, out);
        }
    }
}
