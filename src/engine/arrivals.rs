//! Frames in flight, and their order at a node: by time, then by port, and a PFC frame first.
//! A frame and its options tie, and stay in the order in which they were sent.

use super::window::MAX_WINDOW;
use crate::device::{Packet, Stamp};
use crate::units::Time;

/// The low bits of a sort key, which hold the arrival's index in its inbox.
const INDEX_BITS: u32 = 64 - MAX_WINDOW.as_ps().ilog2() - Stamp::TIE_BITS;
const MAX_BINS: usize = 1024;

/// A frame on its way, stamped with when and where its receiver will act on it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arrival {
    pub stamp: Stamp,
    pub packet: Packet,
}

/// Sorts one node's inbox for one window. It reuses its memory, and moves keys and never frames.
#[derive(Debug, Clone)]
pub(super) struct ArrivalSorter {
    /// 2^32 over the window's width.
    scale: u64,
    keys: Vec<u64>,
    bins: Box<[u32; MAX_BINS]>,
}

impl ArrivalSorter {
    pub fn new(width: Time) -> Self {
        Self { scale: (1 << 32) / width.as_ps(), keys: Vec::new(), bins: Box::new([0; MAX_BINS]) }
    }

    /// The arrivals before `end`, in order. `start` is where the window begins.
    #[inline]
    pub fn sorted<'a>(
        &'a mut self,
        inbox: &'a [Arrival],
        start: Time,
        end: Time,
    ) -> impl Iterator<Item = &'a Arrival> {
        let mut keys = self.sort(inbox, Stamp::at(start).0);
        while let [earlier @ .., last] = keys
            && offset_ps(*last) >= (end - start).as_ps()
        {
            keys = earlier;
        }
        keys.iter().map(|key| &inbox[(key % (1 << INDEX_BITS)) as usize])
    }

    /// A counting sort into bins of time. Arrivals spread over a window, so this leaves little for
    /// the insertion sort.
    #[inline(never)]
    fn sort(&mut self, inbox: &[Arrival], origin: u64) -> &[u64] {
        if self.keys.len() < inbox.len() {
            self.keys.resize(inbox.len(), 0);
        }
        let keys = &mut self.keys[..inbox.len()];
        let bins = &mut *self.bins;
        if inbox.len() < 8 {
            for (index, (key, arrival)) in keys.iter_mut().zip(inbox).enumerate() {
                *key = (arrival.stamp.0 - origin) << INDEX_BITS | index as u64;
            }
            insertion_sort(keys);
            return keys;
        }
        let used = (inbox.len() + inbox.len() / 2).min(MAX_BINS);
        let scale = self.scale * used as u64;
        let bin = |offset: u64| ((offset * scale) >> (32 + Stamp::TIE_BITS)) as usize % MAX_BINS;
        bins[..used].fill(0);
        inbox.iter().for_each(|arrival| bins[bin(arrival.stamp.0 - origin)] += 1);
        bins[..used].iter_mut().fold(0, |before, bin| before + std::mem::replace(bin, before));
        for (index, arrival) in inbox.iter().enumerate() {
            let offset = arrival.stamp.0 - origin;
            let position = bins[bin(offset)];
            (keys[position as usize], bins[bin(offset)]) =
                (offset << INDEX_BITS | index as u64, position + 1);
        }
        insertion_sort(keys);
        keys
    }
}

/// A key's time since the start of its window.
fn offset_ps(key: u64) -> u64 {
    key >> (INDEX_BITS + Stamp::TIE_BITS)
}

/// Sorts by insertion, unless a burst in one bin turns out to make that slow.
fn insertion_sort(keys: &mut [u64]) {
    let mut moves = 0;
    let mut largest = 0;
    for next in 0..keys.len() {
        let key = keys[next];
        let mut position = next;
        if key >= largest {
            largest = key;
            continue;
        }
        while position > 0 && keys[position - 1] > key {
            keys[position] = keys[position - 1];
            position -= 1;
        }
        keys[position] = key;
        moves += next - position;
        if moves > 6 * keys.len() {
            return keys.sort_unstable();
        }
    }
}
