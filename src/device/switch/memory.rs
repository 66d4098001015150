//! The frames that a switch holds, as FIFOs linked through one reused array.

use crate::device::Packet;
use crate::topology::PortId;

const NONE: u32 = u32::MAX;

/// A frame in a queue, or a free slot.
#[derive(Debug, Clone, Copy)]
#[repr(align(32))]
pub(super) struct StoredFrame {
    pub packet: Packet,
    pub ingress: PortId,
    /// The cells that the frame is charged.
    pub cells: u16,
    /// The next slot of the same FIFO, or of the free list.
    next: u32,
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
    /// The head of the free list. The last slot freed is used first, while it is still in cache.
    free: u32,
}

impl Memory {
    pub fn new() -> Self {
        Self { slots: Vec::new(), free: NONE }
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
        if self.free == NONE {
            self.grow();
        }
        let index = self.free;
        let last = std::mem::replace(&mut fifo.tail, index);
        if fifo.is_empty() {
            fifo.head = index;
        } else {
            self.slots[last as usize].next = index;
        }
        let slot = &mut self.slots[index as usize];
        self.free = slot.next;
        *slot = StoredFrame { packet: *packet, ingress, cells: cells as u16, next: NONE };
        &mut slot.packet
    }

    /// The ports that a FIFO's frames came in by.
    pub fn ingress_ports(&self, fifo: Fifo) -> impl Iterator<Item = PortId> {
        let slot = |index: u32| self.slots.get(index as usize);
        std::iter::successors(slot(fifo.head), move |stored| slot(stored.next))
            .map(|stored| stored.ingress)
    }

    #[inline(always)]
    pub fn prefetch(&self, fifo: Fifo) {
        branches::prefetch_read_data::<StoredFrame, 0>(
            self.slots.as_ptr().wrapping_add(fifo.head as i32 as usize),
        );
    }

    #[cold]
    fn grow(&mut self) {
        self.free = self.slots.len() as u32;
        self.slots.push(StoredFrame {
            packet: Packet::default(),
            ingress: 0,
            cells: 0,
            next: NONE,
        });
    }

    /// Frees the oldest frame, which can be read until the next push. The FIFO must not be empty.
    #[inline(always)]
    pub fn pop(&mut self, fifo: &mut Fifo) -> &mut StoredFrame {
        let slots = self.slots.as_ptr();
        let slot = &mut self.slots[fifo.head as usize];
        // In a deep queue, the next frame was written long ago.
        branches::prefetch_read_data::<StoredFrame, 0>(
            slots.wrapping_add(slot.next as i32 as usize),
        );
        let freed = std::mem::replace(&mut fifo.head, slot.next);
        slot.next = std::mem::replace(&mut self.free, freed);
        slot
    }
}
