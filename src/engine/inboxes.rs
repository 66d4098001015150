//! Each node's arrivals for the next few windows, which is where nearly all of them land.

use super::calendar::Calendar;
use crate::device::{Packet, Stamp};
use crate::units::Time;

const WINDOWS: usize = 4;

/// A frame on its way, stamped with when and where its receiver will act on it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arrival {
    pub stamp: Stamp,
    pub packet: Packet,
}

/// Nodes are numbered within their shard.
#[derive(Debug, Clone)]
pub(super) struct Inboxes {
    pub width: Time,
    /// 2^63 over the width, rounded up.
    reciprocal: u64,
    reach: Time,
    /// The present window's number and start.
    window: u64,
    start: Time,
    lists: Vec<[Vec<Arrival>; WINDOWS]>,
    /// A bit for each node that has an arrival or a timer in each window.
    active: Vec<[u64; WINDOWS]>,
    /// How many of those there are in each window.
    events: [usize; WINDOWS],
    later: Calendar,
}

impl Inboxes {
    pub fn new(width: Time, nodes: usize) -> Self {
        Self {
            width,
            reciprocal: (1u64 << 63).div_ceil(width.as_ps()),
            reach: width * WINDOWS as u64,
            window: 0,
            start: Time::ZERO,
            lists: vec![Default::default(); nodes],
            active: vec![[0; WINDOWS]; nodes.div_ceil(64)],
            events: [0; WINDOWS],
            later: Calendar::new(width, nodes),
        }
    }

    /// Marks `node` active in the window of `time`, and returns that window's slot.
    #[inline(always)]
    fn activate(&mut self, node: u32, time: Time) -> Option<usize> {
        let ahead = Some(time - self.start).filter(|&ahead| ahead < self.reach)?;
        // Exact for offsets this small, and much faster than dividing.
        let windows = (u128::from(2 * ahead.as_ps()) * u128::from(self.reciprocal)) >> 64;
        let slot = (self.window as usize + windows as usize) % WINDOWS;
        self.active[node as usize / 64][slot] |= 1 << (node % 64);
        self.events[slot] += 1;
        Some(slot)
    }

    #[inline(always)]
    pub fn push(&mut self, node: u32, stamp: Stamp, packet: &Packet) {
        match self.activate(node, stamp.time()) {
            Some(slot) => self.lists[node as usize][slot].push(Arrival { stamp, packet: *packet }),
            None => self.later.push(node, stamp, packet),
        }
    }

    /// Makes sure that `node` is visited in the window of `time`.
    #[inline]
    pub fn wake(&mut self, node: u32, time: Time) {
        if time != Time::NEVER && self.activate(node, time).is_none() {
            self.later.wake(node, time);
        }
    }

    /// The first window that has anything in it.
    pub fn next_window(&self) -> Option<u64> {
        let soon = (self.window..).take(WINDOWS).find(|&window| self.events_in(window) > 0);
        soon.into_iter().chain(self.later.next_window()).min()
    }

    /// Roughly: the rare events that were booked far ahead are left out.
    pub fn events_in(&self, window: u64) -> usize {
        if window - self.window < WINDOWS as u64 {
            self.events[window as usize % WINDOWS]
        } else {
            0
        }
    }

    /// Moves on to `window`, before which there must be nothing.
    pub fn move_to(&mut self, window: u64) {
        (self.window, self.start) = (window, self.width * window);
        let due = self.later.move_to(window);
        for &(node, arrival) in &due {
            match arrival {
                Some(Arrival { stamp, packet }) => self.push(node, stamp, &packet),
                None => self.wake(node, self.start),
            }
        }
        self.later.recycle(due);
    }

    /// Lists the nodes with work in the present window, in order, and forgets that they have any.
    pub fn take_active(&mut self, nodes: &mut Vec<u32>) {
        let slot = self.window as usize % WINDOWS;
        nodes.clear();
        if std::mem::take(&mut self.events[slot]) == 0 {
            return;
        }
        for (word, active) in (0..).zip(&mut self.active) {
            while active[slot] != 0 {
                nodes.push(word * 64 + active[slot].trailing_zeros());
                active[slot] &= active[slot] - 1;
            }
        }
    }

    /// A node's arrivals in the present window, in no order.
    #[inline]
    pub fn of(&mut self, node: u32) -> &mut Vec<Arrival> {
        &mut self.lists[node as usize][self.window as usize % WINDOWS]
    }
}
