//! Windows: the slices of time within which no node can affect another.

use crate::units::Time;

/// The longest window. It lets an offset in the window, a port, a frame's kind and an index share
/// one 64-bit sort key.
pub(super) const MAX_WINDOW: Time = Time::from_ps(1 << 22);

/// Windows of equal width, numbered from 0. The first begins `offset` before the run does.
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

/// One window of one side of the fabric, ready to run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub side: usize,
    /// The side that this side's nodes send to.
    pub peer_side: usize,
    pub number: u64,
    pub start: Time,
    pub end: Time,
    /// False if `end` is a control time that cuts the window short.
    pub is_whole: bool,
}
