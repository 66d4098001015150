//! A FIFO of queue pairs that are ready to send, linked through the queue pairs so that it never
//! allocates.

/// A queue pair's link to the next slot in its list, which is valid only while it is in one.
pub(super) trait ReadyLink {
    fn next_ready(&mut self) -> &mut u32;
}

#[derive(Debug, Clone, Copy)]
pub(super) struct ReadyList {
    first: u32,
    last: u32,
}

impl ReadyList {
    pub const EMPTY: Self = Self { first: u32::MAX, last: u32::MAX };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == u32::MAX
    }

    /// The first slot, or `u32::MAX` if the list is empty.
    #[inline]
    pub fn front(&self) -> u32 {
        self.first
    }

    #[inline]
    pub fn push_back(&mut self, slot: u32, queue_pairs: &mut [impl ReadyLink]) {
        if self.is_empty() {
            self.first = slot;
        } else {
            *queue_pairs[self.last as usize].next_ready() = slot;
        }
        self.last = slot;
    }

    #[inline]
    pub fn pop_front(&mut self, queue_pairs: &mut [impl ReadyLink]) -> Option<u32> {
        let slot = (!self.is_empty()).then_some(self.first)?;
        self.first =
            if slot == self.last { u32::MAX } else { *queue_pairs[slot as usize].next_ready() };
        Some(slot)
    }
}
