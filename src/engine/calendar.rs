//! Arrivals and wake-ups that lie too far ahead for the inboxes: long links, pacing and timeouts.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::arrivals::Arrival;
use super::window::WindowGrid;
use crate::device::{Packet, Stamp};
use crate::units::Time;

/// Windows within reach of the ring. Later events wait in a heap.
const SLOTS: usize = 1024;

/// A node and an arrival for it. `None` is a wake-up.
type Event = (u32, Option<Arrival>);

/// An event beyond the reach of the ring.
#[derive(Debug, Clone)]
struct HeapEntry {
    window: u64,
    /// How many entries were added before it.
    serial: u64,
    event: Event,
}

/// The windows of a node's earliest wake-ups, or `u64::MAX`. A stale wake-up only costs a visit
/// with nothing due.
#[derive(Debug, Clone, Copy)]
struct WakeWindows {
    in_ring: u64,
    in_heap: u64,
}

/// A calendar queue: a ring with one list for each window, and a heap behind it.
#[derive(Debug, Clone)]
pub(super) struct Calendar {
    grid: WindowGrid,
    window: u64,
    ring: Box<[Vec<Event>; SLOTS]>,
    /// A bit for each slot of the ring that has events.
    occupied: [u64; SLOTS / 64],
    /// Emptied lists, so that only the windows in use own memory.
    free_lists: Vec<Vec<Event>>,
    heap: BinaryHeap<HeapEntry>,
    next_serial: u64,
    /// Wake-ups in the heap that an earlier one has replaced.
    stale_wakes: usize,
    wakes: Vec<WakeWindows>,
}

impl Calendar {
    pub fn new(grid: WindowGrid, nodes: usize) -> Self {
        Self {
            grid,
            window: 0,
            ring: Box::new(std::array::from_fn(|_| Vec::new())),
            occupied: [0; SLOTS / 64],
            free_lists: Vec::new(),
            heap: BinaryHeap::new(),
            next_serial: 0,
            stale_wakes: 0,
            wakes: vec![WakeWindows { in_ring: u64::MAX, in_heap: u64::MAX }; nodes],
        }
    }

    fn within_ring(&self, window: u64) -> bool {
        window - self.window < SLOTS as u64
    }

    fn add(&mut self, window: u64, event: Event) {
        if !self.within_ring(window) {
            self.next_serial += 1;
            return self.heap.push(HeapEntry { window, serial: self.next_serial, event });
        }
        let slot = window as usize % SLOTS;
        if self.ring[slot].is_empty() {
            self.occupied[slot / 64] |= 1 << (slot % 64);
            self.ring[slot] = self.free_lists.pop().unwrap_or_default();
        }
        self.ring[slot].push(event);
    }

    #[inline(never)]
    pub fn push(&mut self, node: u32, stamp: Stamp, packet: &Packet) {
        self.add(
            self.grid.window_of(stamp.time()),
            (node, Some(Arrival { stamp, packet: *packet })),
        );
    }

    /// Makes sure that `node` is visited in the window of `time`, or before.
    #[inline(never)]
    pub fn wake(&mut self, node: u32, time: Time) {
        let WakeWindows { in_ring, in_heap } = self.wakes[node as usize];
        if self.grid.start(in_ring.min(in_heap)) <= time {
            return;
        }
        let window = self.grid.window_of(time);
        if self.within_ring(window) {
            self.wakes[node as usize].in_ring = window;
        } else {
            self.wakes[node as usize].in_heap = window;
            self.stale_wakes += usize::from(in_heap != u64::MAX);
        }
        self.add(window, (node, None));
        // Timeouts lie seconds ahead, so stale wake-ups would pile up.
        if self.stale_wakes > self.heap.len() / 2 + 64 {
            self.heap.retain(|HeapEntry { window, event, .. }| {
                event.1.is_some() || self.wakes[event.0 as usize].in_heap == *window
            });
            self.stale_wakes = 0;
        }
    }

    /// The first window that has an event.
    pub fn next_window(&self) -> Option<u64> {
        let mut ahead = 0;
        let in_ring = loop {
            let slot = (self.window as usize + ahead) % SLOTS;
            match self.occupied[slot / 64] >> (slot % 64) {
                0 if ahead >= SLOTS => break None,
                0 => ahead += 64 - slot % 64,
                bits => break Some(self.window + ahead as u64 + u64::from(bits.trailing_zeros())),
            }
        };
        in_ring.into_iter().chain(self.heap.peek().map(|next| next.window)).min()
    }

    /// Moves on to `window` and takes out its events. Give the list back to [`Self::recycle`].
    pub fn move_to(&mut self, window: u64) -> Vec<Event> {
        self.window = window;
        while self.heap.peek().is_some_and(|next| next.window == window)
            && let Some(HeapEntry { event, .. }) = self.heap.pop()
        {
            self.add(window, event);
        }
        let slot = window as usize % SLOTS;
        self.occupied[slot / 64] &= !(1 << (slot % 64));
        let due = std::mem::take(&mut self.ring[slot]);
        for (node, _) in due.iter().filter(|(_, arrival)| arrival.is_none()) {
            let WakeWindows { in_ring, in_heap } = &mut self.wakes[*node as usize];
            [in_ring, in_heap]
                .into_iter()
                .filter(|wakes| **wakes == window)
                .for_each(|wakes| *wakes = u64::MAX);
        }
        due
    }

    pub fn recycle(&mut self, mut list: Vec<Event>) {
        if list.capacity() > 0 {
            list.clear();
            self.free_lists.push(list);
        }
    }
}

/// Earliest first. Ties keep their order, since a frame's options have the same stamp as it has.
impl Ord for HeapEntry {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.window, other.serial).cmp(&(self.window, self.serial))
    }
}

impl PartialOrd for HeapEntry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for HeapEntry {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl Eq for HeapEntry {}
