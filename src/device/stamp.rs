//! The sort key of an event.

use crate::scenario::limits;
use crate::topology::PortId;
use crate::units::Time;

/// A time, a port and whether the frame is PFC, in one word that sorts in the order of delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(pub u64);

impl Stamp {
    /// The bits below the time, which break ties.
    pub const TIE_BITS: u32 = limits::PORTS_PER_NODE.ilog2() + 1;

    /// The stamp that sorts before all others at `time`.
    #[inline]
    pub fn at(time: Time) -> Self {
        debug_assert!(time.as_ps().leading_zeros() >= Self::TIE_BITS);
        Self(time.as_ps() << Self::TIE_BITS)
    }

    #[inline]
    pub fn new(time: Time, port: PortId, pfc: bool) -> Self {
        Self(Self::at(time).0 | u64::from(port) << 1 | u64::from(!pfc))
    }

    #[inline]
    pub fn time(self) -> Time {
        Time::from_ps(self.0 >> Self::TIE_BITS)
    }

    #[inline]
    pub fn port(self) -> PortId {
        (self.0 / 2 % limits::PORTS_PER_NODE) as PortId
    }
}
