//! The shared buffer's accounts: how many cells each group, queue and pool holds.

use crate::fabric::BufferPlan;
use crate::scenario::limits;
use crate::topology::PortId;

pub(super) const MAX_SLICES: usize = limits::SLICES as usize;

/// Converts between frame bytes and cells without a division.
#[derive(Debug, Clone, Copy)]
pub(super) struct CellSize {
    bytes: u32,
    round_up: u32,
    reciprocal: u64,
}

impl CellSize {
    pub fn new(plan: &BufferPlan) -> Self {
        let reciprocal = (1u64 << 32).div_ceil(plan.cell.into());
        Self { bytes: plan.cell, round_up: plan.cell_overhead + plan.cell - 1, reciprocal }
    }

    #[inline]
    pub fn cells_of(self, frame: u16) -> u32 {
        ((u64::from(u32::from(frame) + self.round_up) * self.reciprocal) >> 32) as u32
    }

    pub fn bytes_of(self, cells: u32) -> u64 {
        u64::from(cells) * u64::from(self.bytes)
    }
}

/// The cells that a priority group or an egress queue holds. Its reserved cells fill first, and
/// the rest come from a shared pool.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Occupancy {
    pub cells: u32,
    /// The size of the reservation, whether or not it is in use.
    pub reserved: u32,
}

impl Occupancy {
    #[inline(always)]
    pub fn shared(self) -> u32 {
        self.cells.saturating_sub(self.reserved)
    }

    /// How many of the last `cells` that it holds are shared.
    #[inline(always)]
    fn shared_of_last(self, cells: u32) -> u32 {
        if self.reserved == 0 {
            cells
        } else {
            std::hint::cold_path();
            self.shared().min(cells)
        }
    }
}

/// An ingress priority group: the account of the frames of one priority that came in by one port.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct PriorityGroup {
    /// Reserved and shared cells, without headroom.
    pub occupancy: Occupancy,
    /// Headroom cells in use.
    pub headroom: u32,
    /// The highest `occupancy` and `headroom` so far.
    pub peak: u32,
    pub peak_headroom: u32,
    /// The occupancy and the XOFF threshold, when the first was the largest share of the second.
    pub closest_to_xoff: (u32, u32),
    /// The egress port at which the group's frames last met the deepest queue.
    pub congested_port: PortId,
}

impl PriorityGroup {
    /// Reserved, shared and headroom cells together.
    #[inline(always)]
    pub fn total_cells(&self) -> u32 {
        self.occupancy.cells + self.headroom
    }

    /// Updates `peak` and `closest_to_xoff`.
    #[inline]
    pub fn record_peak(&mut self, xoff_threshold: u32) {
        let cells = self.occupancy.cells;
        let (cells_then, threshold_then) = self.closest_to_xoff;
        if u64::from(cells) * u64::from(threshold_then)
            >= u64::from(cells_then) * u64::from(xoff_threshold)
        {
            self.closest_to_xoff = (cells, xoff_threshold);
        }
        self.peak = self.peak.max(cells);
    }
}

/// The part of its priority group's buffer that a frame is stored in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BufferRegion {
    ReservedOrShared,
    Headroom,
}

/// Cells that many groups or queues draw from.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pool {
    pub size: u32,
    pub used: u32,
}

impl Pool {
    pub fn empty(size: u32) -> Self {
        Self { size, used: 0 }
    }

    #[inline]
    pub fn free(&self) -> u32 {
        self.size.saturating_sub(self.used)
    }

    #[inline(always)]
    pub fn charge(&mut self, occupancy: &mut Occupancy, cells: u32) {
        occupancy.cells += cells;
        self.used += occupancy.shared_of_last(cells);
    }

    #[inline(always)]
    pub fn refund(&mut self, occupancy: &mut Occupancy, cells: u32) {
        self.used -= occupancy.shared_of_last(cells);
        occupancy.cells -= cells;
    }
}

/// The ingress pools of one slice of the buffer.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Slice {
    pub shared: Pool,
    /// Unlimited in size where each group has headroom of its own.
    pub headroom: Pool,
}

impl Slice {
    /// `headroom_pool` is `None` where each group has headroom of its own.
    pub fn empty(shared_pool: u32, headroom_pool: Option<u32>) -> Self {
        Self {
            shared: Pool::empty(shared_pool),
            headroom: Pool::empty(headroom_pool.unwrap_or(u32::MAX)),
        }
    }

    #[inline]
    pub fn charge(&mut self, group: &mut PriorityGroup, cells: u32, region: BufferRegion) {
        match region {
            BufferRegion::ReservedOrShared => self.shared.charge(&mut group.occupancy, cells),
            BufferRegion::Headroom => {
                self.headroom.used += cells;
                group.headroom += cells;
                group.peak_headroom = group.peak_headroom.max(group.headroom);
            }
        }
    }

    /// Headroom is given back first, so that it is whole again before the next pause.
    #[inline(always)]
    pub fn refund(&mut self, group: &mut PriorityGroup, mut cells: u32) {
        if group.headroom > 0 {
            let from_headroom = cells.min(group.headroom);
            group.headroom -= from_headroom;
            self.headroom.used -= from_headroom;
            cells -= from_headroom;
        }
        self.shared.refund(&mut group.occupancy, cells);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_gives_back_headroom_then_shared_then_reserved_cells() {
        let mut slice = Slice::empty(100, None);
        let mut group = PriorityGroup::default();
        group.occupancy.reserved = 5;
        slice.charge(&mut group, 5 + 20, BufferRegion::ReservedOrShared);
        slice.charge(&mut group, 7, BufferRegion::Headroom);
        let after_each_refund = [0, 4, 3 + 10, 10 + 2].map(|cells| {
            slice.refund(&mut group, cells);
            (slice.headroom.used, slice.shared.used, group.total_cells())
        });
        assert_eq!(after_each_refund, [(7, 20, 32), (3, 20, 28), (0, 10, 15), (0, 0, 3)]);
    }

    #[test]
    fn closest_to_xoff_is_the_largest_share_and_not_the_peak() {
        let mut group = PriorityGroup::default();
        for (cells, threshold) in [(10, 100), (30, 40), (50, 100)] {
            group.occupancy.cells = cells;
            group.record_peak(threshold);
        }
        assert_eq!((group.peak, group.closest_to_xoff), (50, (30, 40)));
    }
}
