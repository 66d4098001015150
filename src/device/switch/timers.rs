//! A switch's timers. An idle port has none.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::port::Port;
use crate::device::Stamp;
use crate::topology::PortId;
use crate::units::Time;

#[derive(Debug, Clone)]
pub(super) struct Timers {
    /// The earliest timer of either kind.
    pub wake: Time,
    /// When each port that has more to send comes free.
    transmit: BinaryHeap<Reverse<Stamp>>,
    /// When a pause expires or needs a refresh, or a watchdog is due.
    pfc: BinaryHeap<Reverse<(Time, PortId)>>,
    /// The earliest of `pfc` and `aggregation_wake`.
    pfc_wake: Time,
    pub aggregation_wake: Time,
}

impl Timers {
    pub fn new(ports: usize) -> Self {
        Self {
            wake: Time::NEVER,
            transmit: BinaryHeap::with_capacity(ports),
            pfc: BinaryHeap::new(),
            pfc_wake: Time::NEVER,
            aggregation_wake: Time::NEVER,
        }
    }

    /// Sets a timer for when a busy port comes free, if the port has more to send.
    #[inline(always)]
    pub fn schedule_transmit(&mut self, port: &mut Port, number: usize) {
        if !port.is_scheduled && port.has_frame_to_send() {
            port.is_scheduled = true;
            self.wake = self.wake.min(port.mac.busy_until);
            self.transmit.push(Reverse(Stamp::new(port.mac.busy_until, number as PortId, false)));
        }
    }

    /// The port of the first transmit timer, if that is due.
    #[inline(always)]
    pub fn transmit_due(&self, now: Time) -> Option<PortId> {
        match self.transmit.peek() {
            Some(&Reverse(stamp)) if stamp.time() == now => Some(stamp.port()),
            _ => None,
        }
    }

    /// Moves the first transmit timer, which is `port`'s, to `next`, or else removes it.
    #[inline(always)]
    pub fn replace_first_transmit(&mut self, port: PortId, next: Option<Time>) {
        let Some(mut first) = self.transmit.peek_mut() else { return };
        match next {
            Some(time) => first.0 = Stamp::new(time, port, false),
            None => _ = PeekMut::pop(first),
        }
    }

    /// A port's PFC timer is only ever brought forward. One that fires early finds nothing due.
    pub fn schedule_pfc(&mut self, now: Time, port: &mut Port, number: usize) {
        let due = port.mac.pfc_wake().min(port.watchdog_wake()).max(now);
        if due < port.cold.pfc_timer {
            port.cold.pfc_timer = due;
            self.wake = self.wake.min(due);
            self.pfc_wake = self.pfc_wake.min(due);
            self.pfc.push(Reverse((due, number as PortId)));
        }
    }

    /// Removes the first PFC timer, and returns its port.
    pub fn pop_pfc(&mut self) -> Option<usize> {
        let Reverse((_, number)) = self.pfc.pop()?;
        self.update_pfc_wake();
        Some(number.into())
    }

    pub fn set_aggregation_wake(&mut self, time: Time) {
        self.aggregation_wake = time;
        self.update_pfc_wake();
        self.update_wake();
    }

    fn update_pfc_wake(&mut self) {
        let first = self.pfc.peek().map_or(Time::NEVER, |&Reverse((time, _))| time);
        self.pfc_wake = first.min(self.aggregation_wake);
    }

    /// Call it after removing or moving a timer.
    #[inline(always)]
    pub fn update_wake(&mut self) {
        let transmit = self.transmit.peek().map_or(Time::NEVER, |first| first.0.time());
        self.wake = transmit.min(self.pfc_wake);
    }
}
