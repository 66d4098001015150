//! Queue pairs waiting their turn, linked through themselves so that waiting needs no memory.

/// The slot of the next in line. It means something only while its owner is in one.
pub(super) trait InLine {
    fn behind(&mut self) -> &mut u32;
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Line {
    first: u32,
    last: u32,
}

impl Line {
    pub const EMPTY: Self = Self { first: u32::MAX, last: u32::MAX };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == u32::MAX
    }

    /// Past any slot, if it is empty.
    #[inline]
    pub fn first(&self) -> u32 {
        self.first
    }

    #[inline]
    pub fn join(&mut self, slot: u32, all: &mut [impl InLine]) {
        if self.is_empty() {
            self.first = slot;
        } else {
            *all[self.last as usize].behind() = slot;
        }
        self.last = slot;
    }

    #[inline]
    pub fn leave(&mut self, all: &mut [impl InLine]) -> Option<u32> {
        let slot = (!self.is_empty()).then_some(self.first)?;
        self.first = if slot == self.last { u32::MAX } else { *all[slot as usize].behind() };
        Some(slot)
    }
}
