//! The record of packets that arrived out of order, and of the gaps before them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use crate::device::Packet;
use crate::units::Time;

/// A packet further ahead than this is discarded. A selective NAK's count then fits 16 bits.
pub(in crate::device::nic) const REORDER_WINDOW: i32 = u16::MAX as i32;

/// What is remembered of a packet once its data has been placed.
#[derive(Debug, Clone, Copy)]
pub(super) struct PlacedPacket {
    pub payload: u16,
    pub flags: u8,
}

#[derive(Debug, Clone)]
pub(super) struct ReorderBuffer {
    /// Whether gaps are reported by selective NAKs, and not for go-back-N.
    pub selective: bool,
    /// How long a gap lasts before it is reported, and before it is reported again. With a `wait` of
    /// `Time::NEVER`, gaps are not recorded.
    wait: Time,
    repeat: Time,
    /// The PSN that is expected next.
    base: u64,
    /// An entry for each PSN from `base` to the highest that has arrived.
    packets: VecDeque<Option<PlacedPacket>>,
    /// Each gap's report time, first PSN and end. It is reported only if some of it is still
    /// missing then.
    gaps: BinaryHeap<Reverse<(Time, u64, u64)>>,
    /// Gaps come due only as packets arrive, so a silent sender is left to its timeout.
    last_arrival: Time,
}

impl ReorderBuffer {
    pub fn new(selective: bool, wait: Time, repeat: Time) -> Self {
        Self {
            selective,
            wait,
            repeat: repeat.max(Time::TICK),
            base: 0,
            packets: VecDeque::new(),
            gaps: BinaryHeap::new(),
            last_arrival: Time::ZERO,
        }
    }

    /// Records a packet that is `ahead` of the expected one, which may be by 0.
    pub fn place(&mut self, now: Time, ahead: usize, packet: &Packet) {
        if ahead > self.packets.len() && self.wait != Time::NEVER {
            self.gaps.push(Reverse((
                now + self.wait,
                self.base + self.packets.len() as u64,
                self.base + ahead as u64,
            )));
        }
        self.packets.resize(self.packets.len().max(ahead + 1), None);
        self.packets[ahead] = Some(PlacedPacket { payload: packet.payload, flags: packet.flags });
        self.last_arrival = now;
    }

    /// Removes the expected packet, if it has arrived.
    pub fn pop_in_order(&mut self) -> Option<PlacedPacket> {
        let placed = self.packets.pop_front_if(|first| first.is_some())?;
        self.base += 1;
        placed
    }

    pub fn expected_psn(&self) -> u32 {
        self.base as u32
    }

    /// Whether the packet that is `ahead` of the expected one has arrived.
    pub fn holds(&self, ahead: usize) -> bool {
        self.packets.get(ahead).is_some_and(Option::is_some)
    }

    pub fn has_gap(&self) -> bool {
        !self.packets.is_empty()
    }

    fn is_missing(&self, psn: u64) -> bool {
        self.packets[(psn - self.base) as usize].is_none()
    }

    pub fn has_gap_to_report(&mut self) -> bool {
        while let Some(&Reverse((due, first, end))) = self.gaps.peek() {
            if (first.max(self.base)..end).any(|psn| self.is_missing(psn)) {
                return due <= self.last_arrival;
            }
            self.gaps.pop();
        }
        false
    }

    /// The next run of missing packets to report or, for go-back-N, all from the expected one on.
    pub fn next_report(&mut self) -> Option<Range<u64>> {
        let Reverse((due, first, end)) = self.has_gap_to_report().then(|| self.gaps.pop())??;
        let run = if self.selective {
            let first = (first.max(self.base)..end).find(|&psn| self.is_missing(psn))?;
            let stop = (first..end).find(|&psn| !self.is_missing(psn)).unwrap_or(end);
            self.gaps.push(Reverse((due, stop, end)));
            first..stop
        } else {
            self.gaps.clear();
            self.base..self.base + self.packets.len() as u64
        };
        self.gaps.push(Reverse((self.last_arrival + self.repeat, run.start, run.end)));
        Some(run)
    }
}
