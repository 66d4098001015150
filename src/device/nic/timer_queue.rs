//! A priority queue of queue pairs, ordered by due time and then by slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

const NONE: (Time, u32) = (Time::NEVER, 0);

#[derive(Debug, Clone)]
pub(super) struct TimerQueue {
    /// The earliest entry is kept out of the heap, which a NIC with one busy queue pair then never
    /// touches.
    first: (Time, u32),
    rest: BinaryHeap<Reverse<(Time, u32)>>,
}

impl TimerQueue {
    pub fn new() -> Self {
        Self { first: NONE, rest: BinaryHeap::new() }
    }

    #[inline(always)]
    pub fn earliest(&self) -> Time {
        self.first.0
    }

    #[inline(always)]
    pub fn push(&mut self, time: Time, slot: u32) {
        if self.earliest() == Time::NEVER {
            self.first = (time, slot);
        } else {
            self.rest.push(Reverse(self.first.max((time, slot))));
            self.first = self.first.min((time, slot));
        }
    }

    /// Removes a queue pair's entry, and returns whether it had one.
    pub fn remove(&mut self, slot: u32) -> bool {
        if self.first != NONE && self.first.1 == slot {
            return self.pop_due(self.earliest()).is_some();
        }
        let before = self.rest.len();
        self.rest.retain(|entry| entry.0.1 != slot);
        self.rest.len() < before
    }

    #[inline(always)]
    pub fn pop_due(&mut self, now: Time) -> Option<u32> {
        let slot = (self.earliest() <= now).then_some(self.first.1)?;
        self.first = if self.rest.is_empty() { NONE } else { self.rest.pop()?.0 };
        Some(slot)
    }
}
