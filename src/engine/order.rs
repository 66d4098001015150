//! Puts one node's arrivals of one window in order: by time, then by port, and a PFC frame first.

use super::inboxes::Arrival;
use crate::device::Stamp;
use crate::units::Time;

/// The longest window. An offset in it, a port, a kind and an index then share one sort key.
pub(super) const WIDEST: Time = Time::from_ps(1 << 22);
const INDEX_BITS: u32 = 64 - WIDEST.as_ps().ilog2() - Stamp::TIE_BITS;
const MOST_BINS: usize = 1024;

/// Reusable space. Only keys are moved, and never frames.
#[derive(Debug, Clone)]
pub(super) struct Order {
    /// 2^32 over the window's width.
    scale: u64,
    keys: Vec<u64>,
    sorted: Vec<u64>,
    bins: Box<[u32; MOST_BINS]>,
}

impl Order {
    pub fn new(width: Time) -> Self {
        Self {
            scale: (1 << 32) / width.as_ps(),
            keys: Vec::new(),
            sorted: Vec::new(),
            bins: Box::new([0; MOST_BINS]),
        }
    }

    /// The arrivals before `end`, of the window that begins at `start`.
    #[inline]
    pub fn of<'a>(
        &'a mut self,
        inbox: &'a [Arrival],
        start: Time,
        end: Time,
    ) -> impl Iterator<Item = &'a Arrival> {
        let origin = Stamp::at(start).0;
        let key = |(index, arrival): (usize, &Arrival)| {
            (arrival.stamp.0 - origin) << INDEX_BITS | index as u64
        };
        self.sort(inbox.iter().enumerate().map(key));
        while self.keys.pop_if(|key| offset(*key) >= (end - start).as_ps()).is_some() {}
        self.keys.iter().map(|key| &inbox[(key % (1 << INDEX_BITS)) as usize])
    }

    /// Arrivals spread over a window, so counting them into bins of time leaves little to do.
    #[inline(never)]
    fn sort(&mut self, keys: impl ExactSizeIterator<Item = u64>) {
        let count = keys.len();
        self.keys.clear();
        if count < 16 {
            self.keys.extend(keys);
            return self.keys.sort_unstable();
        }
        let used = (count + count / 2).min(MOST_BINS);
        let scale = self.scale * used as u64;
        let bin = |key: u64| ((offset(key) * scale) >> 32) as usize % MOST_BINS;
        let bins = &mut *self.bins;
        bins[..used].fill(0);
        self.keys.extend(keys.inspect(|&key| bins[bin(key)] += 1));
        bins[..used].iter_mut().fold(0, |before, bin| before + std::mem::replace(bin, before));
        self.sorted.resize(count, 0);
        let sorted = &mut self.sorted[..];
        for &key in &self.keys {
            let bin = &mut bins[bin(key)];
            let place = *bin;
            (sorted[place as usize], *bin) = (key, place + 1);
        }
        std::mem::swap(&mut self.keys, &mut self.sorted);
        finish(&mut self.keys);
    }
}

fn offset(key: u64) -> u64 {
    key >> (INDEX_BITS + Stamp::TIE_BITS)
}

/// Sorts by insertion, unless a burst in one bin turns out to make that slow.
fn finish(keys: &mut [u64]) {
    let mut moves = 0;
    for next in 1..keys.len() {
        let (key, mut place) = (keys[next], next);
        if keys[next - 1] < key {
            continue;
        }
        while place > 0 && keys[place - 1] > key {
            keys[place] = keys[place - 1];
            place -= 1;
        }
        keys[place] = key;
        moves += next - place;
        if moves > 6 * keys.len() {
            return keys.sort_unstable();
        }
    }
}
