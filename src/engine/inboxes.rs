//! Each node's arrivals for the next few windows, which is where nearly all of them land.

use super::arrivals::Arrival;
use super::calendar::Calendar;
use super::window::WindowGrid;
use crate::device::{Packet, Stamp};
use crate::units::Time;

/// How many windows the inboxes reach, the present one included.
const WINDOWS: usize = 4;

/// The inboxes of one side of one partition. Nodes are numbered within the partition.
#[derive(Debug, Clone)]
pub(super) struct Inboxes {
    grid: WindowGrid,
    /// 2^64 divided by a window's width as a stamp, rounded up.
    reciprocal: u64,
    /// The present window's number and start.
    window: u64,
    start: Stamp,
    /// Where the last window within reach ends.
    horizon: Stamp,
    /// By window modulo [`WINDOWS`], and then by node.
    lists: [Vec<Vec<Arrival>>; WINDOWS],
    /// A bit for each node that has an arrival or a timer in each window.
    active: Vec<[u64; WINDOWS]>,
    /// Whether any node is active, for each window.
    occupied: [bool; WINDOWS],
    /// Events beyond the horizon.
    calendar: Calendar,
}

impl Inboxes {
    pub fn new(grid: WindowGrid, nodes: usize) -> Self {
        let mut inboxes = Self {
            grid,
            reciprocal: u64::MAX / Stamp::at(grid.width).0 + 1,
            window: 0,
            start: Stamp(0),
            horizon: Stamp(0),
            lists: std::array::from_fn(|_| vec![Vec::new(); nodes]),
            active: vec![[0; WINDOWS]; nodes.div_ceil(64)],
            occupied: [false; WINDOWS],
            calendar: Calendar::new(grid, nodes),
        };
        inboxes.move_to(0);
        inboxes
    }

    #[inline(always)]
    fn slot(&self, stamp: Stamp) -> usize {
        // Much faster than dividing, and exact for whole picoseconds within reach.
        let ahead = Stamp::at(stamp.time()).0.wrapping_sub(self.start.0);
        (self.window as usize + ((u128::from(ahead) * u128::from(self.reciprocal)) >> 64) as usize)
            % WINDOWS
    }

    #[inline(always)]
    fn activate(&mut self, node: u32, slot: usize) {
        self.active[node as usize / 64][slot] |= 1 << (node % 64);
        self.occupied[slot] = true;
    }

    /// Queues an arrival. Returns false, and does nothing, if `node` is not in this partition.
    #[inline(always)]
    pub fn push(&mut self, node: u32, stamp: Stamp, packet: &Packet) -> bool {
        let slot = self.slot(stamp);
        let Some(list) = self.lists[slot].get_mut(node as usize) else { return false };
        if stamp >= self.horizon || list.len() == list.capacity() {
            self.push_cold(node, stamp, packet);
            return true;
        }
        // The list's next cache line was last used windows ago.
        branches::prefetch_read_data::<Arrival, 0>(list.as_ptr_range().end.wrapping_add(2));
        list.push(Arrival { stamp, packet: *packet });
        if list.len() == 1 {
            self.activate(node, slot);
        }
        true
    }

    /// Prefetches the memory that a node's next arrivals will be written to.
    #[inline]
    pub fn prefetch(&self, node: u32) {
        for ahead in 1..3 {
            if let Some(list) =
                self.lists[(self.window as usize + ahead) % WINDOWS].get(node as usize)
            {
                branches::prefetch_read_data::<Arrival, 0>(list.as_ptr_range().end);
                branches::prefetch_read_data::<Arrival, 0>(list.as_ptr_range().end.wrapping_add(2));
            }
        }
    }

    #[cold]
    fn push_cold(&mut self, node: u32, stamp: Stamp, packet: &Packet) {
        if stamp >= self.horizon {
            return self.calendar.push(node, stamp, packet);
        }
        let slot = self.slot(stamp);
        self.lists[slot][node as usize].push(Arrival { stamp, packet: *packet });
        self.activate(node, slot);
    }

    /// Makes sure that `node` is visited in the window of `time`.
    #[inline]
    pub fn wake(&mut self, node: u32, time: Time) {
        if time < self.horizon.time() {
            self.activate(node, self.slot(Stamp::at(time)));
        } else if time != Time::NEVER {
            self.calendar.wake(node, time);
        }
    }

    /// The first window that has an arrival or a timer.
    pub fn next_window(&self) -> Option<u64> {
        let soon =
            (self.window..).take(WINDOWS).find(|&window| self.occupied[window as usize % WINDOWS]);
        soon.into_iter().chain(self.calendar.next_window()).min()
    }

    /// Moves on to `window`. Every earlier window must be empty.
    pub fn move_to(&mut self, window: u64) {
        let start =
            Stamp::at(self.grid.width * window).0.wrapping_sub(Stamp::at(self.grid.offset).0);
        self.window = window;
        self.start = Stamp(start);
        self.horizon = Stamp::at(self.grid.start(window + WINDOWS as u64));
        let due = self.calendar.move_to(window);
        for &(node, arrival) in &due {
            match arrival {
                Some(Arrival { stamp, packet }) => _ = self.push(node, stamp, &packet),
                None => self.wake(node, self.grid.start(window)),
            }
        }
        self.calendar.recycle(due);
    }

    /// Lists the present window's active nodes in order, and clears their bits.
    pub fn take_active(&mut self, nodes: &mut Vec<u32>) {
        let slot = self.window as usize % WINDOWS;
        nodes.clear();
        if !std::mem::take(&mut self.occupied[slot]) {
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
    pub fn current(&mut self, node: u32) -> &mut Vec<Arrival> {
        &mut self.lists[self.window as usize % WINDOWS][node as usize]
    }

    /// Returns a node's list to its inbox. An empty list goes to the window after next, while its
    /// memory is still in cache.
    #[inline]
    pub fn put_back(&mut self, node: u32, mut list: Vec<Arrival>) {
        let later = &mut self.lists[(self.window as usize + 2) % WINDOWS][node as usize];
        if list.is_empty() && later.capacity() == 0 {
            std::mem::swap(later, &mut list);
        }
        *self.current(node) = list;
    }
}
