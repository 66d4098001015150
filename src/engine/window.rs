//! Windows: the slices of time within which no node can affect another.

use crate::units::Time;

/// The longest window. An offset in it, a port, a kind and an index then share one sort key.
pub(super) const MAX_WINDOW: Time = Time::from_ps(1 << 22);

/// Windows of equal width, numbered from 0. The first begins `lead` before the run does.
#[derive(Debug, Clone, Copy)]
pub(super) struct WindowGrid {
    pub width: Time,
    pub offset: Time,
}

impl WindowGrid {
    pub fn start(self, window: u64) -> Time {
        (self.width * window).saturating_sub(self.offset)
    }

    pub fn window_of(self, time: Time) -> u64 {
        (time + self.offset).as_ps() / self.width.as_ps()
    }
}

/// A window of one side, perhaps cut short.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub side: usize,
    /// The side that its nodes send to.
    pub peer_side: usize,
    pub number: u64,
    pub start: Time,
    pub end: Time,
    pub is_whole: bool,
}
