//! Future arrivals and wake-ups, sorted only as far as their window.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::device::Arrival;
use crate::units::Time;

/// Windows within reach of the ring. Later events wait in a heap.
const SLOTS: usize = 1024;
/// Offsets within the ring's reach then fit 32 bits, which divide faster than 64.
pub(super) const WIDEST: Time = Time::from_ps((1 << 32) / SLOTS as u64);

/// What falls in one window. Nodes are numbered within their shard.
#[derive(Debug, Clone, Default)]
pub(super) struct Bucket {
    pub arrivals: Vec<Arrival>,
    pub wakes: Vec<u32>,
}

#[derive(Debug, Clone)]
struct Distant {
    time: Time,
    node: u32,
    /// `None` for a wake-up.
    arrival: Option<Arrival>,
}

/// The wake-ups that a node has in the calendar. A stale one only costs a visit with nothing due.
#[derive(Debug, Clone, Copy)]
struct Booked {
    /// The window of the soonest in the ring, or `u64::MAX`.
    near: u64,
    far: Time,
}

#[derive(Debug, Clone)]
pub(super) struct Calendar {
    width: u32,
    /// The present window's number and start.
    window: u64,
    start: Time,
    ring: Box<[Bucket; SLOTS]>,
    occupied: [u64; SLOTS / 64],
    /// Emptied buckets. Only the few windows in use then own memory, and it stays in cache.
    spare: Vec<Bucket>,
    distant: BinaryHeap<Distant>,
    stale: usize,
    booked: Vec<Booked>,
}

impl Calendar {
    pub fn new(width: Time, nodes: usize) -> Self {
        Self {
            width: width.as_ps() as u32,
            window: 0,
            start: Time::ZERO,
            ring: Box::new(std::array::from_fn(|_| Bucket::default())),
            occupied: [0; SLOTS / 64],
            spare: Vec::new(),
            distant: BinaryHeap::new(),
            stale: 0,
            booked: vec![Booked { near: u64::MAX, far: Time::NEVER }; nodes],
        }
    }

    pub fn width(&self) -> Time {
        Time::from_ps(self.width.into())
    }

    #[inline]
    fn window_of(&self, time: Time) -> Option<u64> {
        let ahead = u32::try_from((time - self.start).as_ps()).ok()? / self.width;
        ((ahead as usize) < SLOTS).then_some(self.window + u64::from(ahead))
    }

    #[inline]
    fn bucket(&mut self, window: u64) -> &mut Bucket {
        let slot = window as usize % SLOTS;
        if self.occupied[slot / 64] >> (slot % 64) & 1 == 0 {
            self.open(slot);
        }
        &mut self.ring[slot]
    }

    #[cold]
    fn open(&mut self, slot: usize) {
        self.occupied[slot / 64] |= 1 << (slot % 64);
        self.ring[slot] = self.spare.pop().unwrap_or_default();
    }

    #[inline]
    pub fn push(&mut self, arrival: Arrival) {
        match self.window_of(arrival.stamp.time()) {
            Some(window) => self.bucket(window).arrivals.push(arrival),
            None => self.push_distant(arrival),
        }
    }

    #[cold]
    fn push_distant(&mut self, arrival: Arrival) {
        self.distant.push(Distant {
            time: arrival.stamp.time(),
            node: arrival.node,
            arrival: Some(arrival),
        });
    }

    /// Makes sure that `node` is visited in the window of `time`, or before.
    #[inline]
    pub fn wake(&mut self, node: u32, time: Time) {
        let booked = self.booked[node as usize];
        match self.window_of(time) {
            Some(window) if window < booked.near => {
                self.booked[node as usize].near = window;
                self.bucket(window).wakes.push(node);
            }
            None if time < booked.far => self.wake_distant(node, time),
            _ => {}
        }
    }

    #[cold]
    fn wake_distant(&mut self, node: u32, time: Time) {
        self.stale += usize::from(self.booked[node as usize].far != Time::NEVER);
        self.booked[node as usize].far = time;
        // Timeouts lie seconds ahead, so those that were brought forward would pile up.
        if self.stale > self.distant.len() / 2 + 64 {
            self.distant.retain(|event| {
                event.arrival.is_some() || self.booked[event.node as usize].far == event.time
            });
            self.stale = 0;
        }
        self.distant.push(Distant { time, node, arrival: None });
    }

    /// The first window that has anything in it.
    pub fn next_window(&self) -> Option<u64> {
        let mut ahead = 0;
        let near = loop {
            let slot = (self.window as usize + ahead) % SLOTS;
            match self.occupied[slot / 64] >> (slot % 64) {
                0 if ahead >= SLOTS => break None,
                0 => ahead += 64 - slot % 64,
                bits => break Some(self.window + ahead as u64 + u64::from(bits.trailing_zeros())),
            }
        };
        let far = self.distant.peek().map(|event| event.time.as_ps() / u64::from(self.width));
        near.into_iter().chain(far).min()
    }

    /// Moves on to `window`, before which the calendar must be empty.
    pub fn move_to(&mut self, window: u64) {
        (self.window, self.start) = (window, Time::from_ps(window * u64::from(self.width)));
    }

    pub fn arrivals_in(&self, window: u64) -> usize {
        if window - self.window < SLOTS as u64 {
            self.ring[window as usize % SLOTS].arrivals.len()
        } else {
            0
        }
    }

    /// Takes out all that falls in the present window. Give the bucket back to [`Self::recycle`].
    pub fn take(&mut self) -> Bucket {
        let (end, slot) = (self.start + self.width(), self.window as usize % SLOTS);
        let mut bucket = std::mem::take(self.bucket(self.window));
        self.occupied[slot / 64] &= !(1 << (slot % 64));
        for &node in &bucket.wakes {
            self.booked[node as usize].near = u64::MAX;
        }
        while self.distant.peek().is_some_and(|event| event.time < end) {
            match self.distant.pop() {
                Some(Distant { arrival: Some(arrival), .. }) => bucket.arrivals.push(arrival),
                Some(Distant { time, node, .. }) if self.booked[node as usize].far == time => {
                    self.booked[node as usize].far = Time::NEVER;
                    bucket.wakes.push(node);
                }
                _ => {}
            }
        }
        bucket
    }

    pub fn recycle(&mut self, mut bucket: Bucket) {
        bucket.arrivals.clear();
        bucket.wakes.clear();
        self.spare.push(bucket);
    }
}

/// Soonest first. Ties need no order, because each window is sorted before it runs.
impl Ord for Distant {
    fn cmp(&self, other: &Self) -> Ordering {
        other.time.cmp(&self.time)
    }
}

impl PartialOrd for Distant {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Distant {
    fn eq(&self, other: &Self) -> bool {
        self.time == other.time
    }
}

impl Eq for Distant {}
