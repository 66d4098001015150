//! The frames that a switch holds. A FIFO is a linked list of blocks of one reused array, so that a
//! deep queue is read in runs that can be prefetched.

use crate::device::Packet;
use crate::topology::PortId;

const NONE: u32 = u32::MAX;
/// The slots of a block.
const BLOCK: u32 = 8;

/// A frame in a queue, or a free slot.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct StoredFrame {
    pub packet: Packet,
    pub ingress: PortId,
    /// The cells that the frame is charged.
    pub cells: u16,
    /// How many later frames have drawn for its place, as the last of a full queue.
    pub rivals: u16,
}

/// The first and last slots of a queue.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fifo {
    head: u32,
    tail: u32,
}

impl Fifo {
    pub const EMPTY: Self = Self { head: NONE, tail: NONE };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head == NONE
    }
}

#[derive(Debug, Clone)]
pub(super) struct Memory {
    slots: Vec<StoredFrame>,
    /// By block: the first slot of the next block of the same FIFO, or of the free list.
    links: Vec<u32>,
    /// The head of the free list. The last block freed is used first, while it is still in cache.
    free: u32,
}

impl Memory {
    pub fn new() -> Self {
        Self { slots: Vec::new(), links: Vec::new(), free: NONE }
    }

    /// Appends a frame to a FIFO, and returns the stored copy.
    #[inline(always)]
    pub fn push(
        &mut self,
        fifo: &mut Fifo,
        packet: &Packet,
        ingress: PortId,
        cells: u32,
    ) -> &mut Packet {
        if fifo.is_empty() {
            fifo.head = self.take_block();
            fifo.tail = fifo.head;
        } else if ends_block(fifo.tail) {
            let block = self.take_block();
            self.links[(fifo.tail / BLOCK) as usize] = block;
            fifo.tail = block;
        } else {
            fifo.tail += 1;
        }
        let slot = &mut self.slots[fifo.tail as usize];
        *slot = StoredFrame { packet: *packet, ingress, cells: cells as u16, rivals: 0 };
        &mut slot.packet
    }

    /// Frees the oldest frame, which can be read until the next push. The FIFO must not be empty.
    #[inline(always)]
    pub fn pop(&mut self, fifo: &mut Fifo) -> &mut StoredFrame {
        let oldest = fifo.head;
        if oldest == fifo.tail {
            fifo.head = NONE;
            self.free_block(oldest);
        } else if ends_block(oldest) {
            fifo.head = self.free_block(oldest);
            // In a deep queue, these frames were written long ago.
            self.prefetch_block(fifo.head);
            self.prefetch_block(self.links[(fifo.head / BLOCK) as usize]);
        } else {
            fifo.head += 1;
        }
        &mut self.slots[oldest as usize]
    }

    pub fn newest(&mut self, fifo: Fifo) -> Option<&mut StoredFrame> {
        (!fifo.is_empty()).then(|| &mut self.slots[fifo.tail as usize])
    }

    /// The ports that a FIFO's frames came in by.
    pub fn ingress_ports(&self, fifo: Fifo) -> impl Iterator<Item = PortId> {
        let next = move |&slot: &u32| {
            let next =
                if ends_block(slot) { self.links[(slot / BLOCK) as usize] } else { slot + 1 };
            (slot != fifo.tail).then_some(next)
        };
        std::iter::successors((!fifo.is_empty()).then_some(fifo.head), next)
            .map(|slot| self.slots[slot as usize].ingress)
    }

    #[inline(always)]
    pub fn prefetch(&self, fifo: Fifo) {
        self.prefetch_slot(fifo.head);
    }

    #[inline(always)]
    fn prefetch_block(&self, first: u32) {
        // Two slots share a cache line.
        (0..BLOCK / 2).for_each(|line| self.prefetch_slot(first.wrapping_add(2 * line)));
    }

    #[inline(always)]
    fn prefetch_slot(&self, slot: u32) {
        branches::prefetch_read_data::<StoredFrame, 0>(
            self.slots.as_ptr().wrapping_add(slot as i32 as usize),
        );
    }

    /// Returns the first slot of a free block.
    #[inline(always)]
    fn take_block(&mut self) -> u32 {
        if self.free == NONE {
            self.grow();
        }
        let next = self.links[(self.free / BLOCK) as usize];
        std::mem::replace(&mut self.free, next)
    }

    /// Frees the block of `slot`, and returns its link.
    #[inline(always)]
    fn free_block(&mut self, slot: u32) -> u32 {
        let next_free = std::mem::replace(&mut self.free, slot / BLOCK * BLOCK);
        std::mem::replace(&mut self.links[(slot / BLOCK) as usize], next_free)
    }

    #[cold]
    fn grow(&mut self) {
        self.free = self.slots.len() as u32;
        self.slots.extend([StoredFrame::default(); BLOCK as usize]);
        self.links.push(NONE);
    }
}

#[inline(always)]
fn ends_block(slot: u32) -> bool {
    slot % BLOCK == BLOCK - 1
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::topology::hash::Random;

    #[test]
    fn fifos_keep_their_order_and_reuse_blocks() {
        const DEEPEST: usize = 3 * BLOCK as usize;
        let mut random = Random::seed_from_u64(1);
        let mut memory = Memory::new();
        let mut queues = [(); 3].map(|()| (Fifo::EMPTY, VecDeque::new()));
        for number in 0..20_000 {
            let (fifo, expected) = &mut queues[random.random_range(0..3)];
            if random.random_bool(0.5) && expected.len() < DEEPEST {
                memory.push(fifo, &Packet::default(), number, 1);
                expected.push_back(number);
            } else if let Some(oldest) = expected.pop_front() {
                assert_eq!(memory.pop(fifo).ingress, oldest);
            }
            assert!(memory.ingress_ports(*fifo).eq(expected.iter().copied()));
        }
        // Three blocks' worth of frames lie in four blocks at most.
        assert!(memory.links.len() <= queues.len() * 4);
    }
}
