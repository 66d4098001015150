//! The frames that a switch holds, as FIFOs linked through one reused array.

use crate::device::Packet;
use crate::topology::PortId;

const NONE: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
pub(super) struct Stored {
    pub packet: Packet,
    pub ingress: PortId,
    pub cells: u16,
    next: u32,
}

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
    slots: Vec<Stored>,
    /// The last slot freed is used first, while it is still in cache.
    free: u32,
}

impl Memory {
    pub fn new() -> Self {
        Self { slots: Vec::new(), free: NONE }
    }

    #[inline]
    pub fn push(&mut self, fifo: &mut Fifo, packet: Packet, ingress: PortId, cells: u32) {
        let stored = Stored { packet, ingress, cells: cells as u16, next: NONE };
        let index = match self.slots.get_mut(self.free as usize) {
            Some(slot) => std::mem::replace(&mut self.free, std::mem::replace(slot, stored).next),
            None => {
                self.slots.push(stored);
                self.slots.len() as u32 - 1
            }
        };
        if fifo.is_empty() {
            fifo.head = index;
        } else {
            self.slots[fifo.tail as usize].next = index;
        }
        fifo.tail = index;
    }

    /// The FIFO must not be empty.
    #[inline]
    pub fn pop(&mut self, fifo: &mut Fifo) -> Stored {
        let slot = &mut self.slots[fifo.head as usize];
        let stored = *slot;
        slot.next = std::mem::replace(&mut self.free, fifo.head);
        fifo.head = stored.next;
        stored
    }
}
