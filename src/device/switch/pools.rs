//! Admission to the shared buffer, and when an ingress group pauses and resumes. All in cells.

use crate::fabric::switch::{QueueRules, Quota};
use crate::topology::PortId;

/// What an ingress group or an egress queue holds. Its own reserved cells fill first.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Holding {
    pub cells: u32,
    pub reserved: u32,
}

impl Holding {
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

/// What the frames of one priority that came in by one port hold.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Group {
    pub held: Holding,
    pub headroom: u32,
    /// The most that `held` and `headroom` have each been.
    pub peak: u32,
    pub peak_headroom: u32,
    /// What it held and its XOFF level, when the first was the largest share of the second.
    pub closest: (u32, u32),
    /// The egress port at which its frames last met the deepest queue.
    pub blocker: PortId,
}

/// Where a frame can be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Main,
    Headroom,
    None,
}

/// Shared cells.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pool {
    pub size: u32,
    pub used: u32,
}

impl Pool {
    #[inline]
    fn free(&self) -> u32 {
        self.size.saturating_sub(self.used)
    }

    /// Whether `held` may grow by `cells` under `quota`.
    #[inline]
    pub fn fits(&self, quota: &Quota, held: Holding, cells: u32) -> bool {
        let after = Holding { cells: held.cells + cells, ..held }.shared();
        after.min(cells) <= self.free() && after <= quota.limit(self.free())
    }

    #[inline(always)]
    pub fn charge(&mut self, held: &mut Holding, cells: u32) {
        held.cells += cells;
        self.used += held.shared_of_last(cells);
    }

    #[inline(always)]
    pub fn refund(&mut self, held: &mut Holding, cells: u32) {
        self.used -= held.shared_of_last(cells);
        held.cells -= cells;
    }
}

/// The ingress side of one slice of the buffer.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Slice {
    pub shared: Pool,
    /// With private headroom, its size is no limit.
    pub headroom: Pool,
}

/// A quick test that a group is under half of the tightest limit on the switch. Most frames pass
/// it, and then need none of the rules below.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Calm {
    /// The free cells needed for each that is held.
    factor: u64,
    most: u32,
}

impl Calm {
    pub fn under<'a>(quotas: impl Iterator<Item = &'a Quota>) -> Self {
        const PROBE: u32 = 1 << 16;
        let (share, most) = quotas.fold((PROBE, u32::MAX), |(share, most), quota| {
            (share.min(quota.dynamic_limit(PROBE)), most.min(quota.limit(u32::MAX)))
        });
        // One more, for the cells that the frame itself takes from the pool.
        Self { factor: 2 * u64::from(PROBE.div_ceil(share.max(1))) + 1, most: most / 2 }
    }

    /// The shared cells in use short of which any group that holds at most `cells` is calm.
    pub fn below(&self, slice: &Slice, cells: u32) -> u32 {
        let spare = u64::from(slice.shared.size).saturating_sub(u64::from(cells) * self.factor);
        if cells <= self.most { spare as u32 } else { 0 }
    }

    #[inline(always)]
    pub fn holds(&self, slice: &Slice, cells: u32) -> bool {
        cells <= self.most
            && u64::from(cells) * self.factor + u64::from(slice.shared.used)
                <= slice.shared.size.into()
    }
}

impl Slice {
    #[inline]
    pub fn room(&self, group: &Group, rules: &QueueRules, cells: u32) -> Room {
        if self.shared.fits(&rules.ingress, group.held, cells) {
            Room::Main
        } else if group.headroom + cells <= rules.headroom && cells <= self.headroom.free() {
            Room::Headroom
        } else {
            Room::None
        }
    }

    /// Stores a frame where [`Self::room`] found space, and says whether the group is at XOFF.
    #[inline]
    pub fn admit(&mut self, group: &mut Group, rules: &QueueRules, cells: u32, room: Room) -> bool {
        if room == Room::Main {
            self.shared.charge(&mut group.held, cells);
        } else {
            self.headroom.used += cells;
            group.headroom += cells;
            group.peak_headroom = group.peak_headroom.max(group.headroom);
        }
        self.measure(group, rules) || room == Room::Headroom
    }

    /// Notes how near the group is to XOFF, and says whether it is there.
    #[inline(never)]
    pub fn measure(&self, group: &mut Group, rules: &QueueRules) -> bool {
        let held = group.held.cells;
        let xoff = self.xoff(group, rules);
        let (held_then, xoff_then) = group.closest;
        if u64::from(held) * u64::from(xoff_then) >= u64::from(held_then) * u64::from(xoff) {
            group.closest = (held, xoff);
        }
        group.peak = group.peak.max(held);
        held >= xoff
    }

    /// Headroom is given back first, so that it is whole again before the next pause.
    #[inline(always)]
    pub fn release(&mut self, group: &mut Group, mut cells: u32) {
        if group.headroom > 0 {
            let from_headroom = cells.min(group.headroom);
            group.headroom -= from_headroom;
            self.headroom.used -= from_headroom;
            cells -= from_headroom;
        }
        self.shared.refund(&mut group.held, cells);
    }

    /// SAI's rule: resume at or below the larger of `xon` and the limit less `xon_offset`.
    pub fn at_xon(&self, group: &Group, rules: &QueueRules) -> bool {
        let level = rules.xon.max(self.xoff(group, rules).saturating_sub(rules.xon_offset));
        group.headroom == 0 && group.held.cells <= level
    }

    /// The most that the group may hold now: its limit, or else all that the pool has left.
    #[inline]
    pub fn xoff(&self, group: &Group, rules: &QueueRules) -> u32 {
        let free = self.shared.free();
        group.held.reserved + rules.ingress.limit(free).min(group.held.shared() + free)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::fabric::switch::RedCurve;
    use crate::scenario::values::Alpha;
    use crate::topology::hash::Random;

    fn rules(alpha: f64, cap: Option<u32>, headroom: u32) -> QueueRules {
        let ingress = Quota::new(0, Alpha(alpha), cap);
        let mark_on_enqueue = RedCurve::OFF;
        let mark_on_dequeue = RedCurve::OFF;
        let wred = RedCurve::OFF;
        QueueRules {
            ingress,
            egress: ingress,
            headroom,
            xon: 0,
            xon_offset: 10,
            mark_on_enqueue,
            mark_on_dequeue,
            wred,
        }
    }

    fn slice(size: u32) -> Slice {
        Slice { shared: Pool { size, used: 0 }, headroom: Pool { size: u32::MAX, used: 0 } }
    }

    #[test]
    fn equal_groups_settle_at_the_dynamic_fixed_point() {
        let rules = rules(0.5, None, 0);
        let mut slice = slice(30_000);
        let mut groups = [Group::default(); 4];
        for _ in 0..30_000 {
            for group in &mut groups {
                if slice.room(group, &rules, 1) == Room::Main {
                    slice.admit(group, &rules, 1, Room::Main);
                }
            }
        }
        // alpha × pool ÷ (1 + N × alpha)
        assert!(groups.iter().all(|group| group.held.cells.abs_diff(5000) <= 1), "{groups:?}");
    }

    #[test]
    fn a_group_fills_reserved_then_shared_then_headroom_and_empties_headroom_first() {
        let rules = rules(1.0, None, 7);
        let mut slice = slice(100);
        let mut group = Group { held: Holding { cells: 0, reserved: 5 }, ..Group::default() };
        let mut first_xoff = None;
        while let room @ (Room::Main | Room::Headroom) = slice.room(&group, &rules, 1) {
            if slice.admit(&mut group, &rules, 1, room) {
                first_xoff.get_or_insert(group.held.cells);
            }
        }
        assert_eq!(
            (first_xoff, group.held.cells, group.headroom, slice.shared.used),
            (Some(55), 55, 7, 50)
        );
        slice.release(&mut group, 7 + 4);
        assert!(!slice.at_xon(&group, &rules), "46 shared and 54 free are only 8 apart");
        slice.release(&mut group, 1);
        assert!(slice.at_xon(&group, &rules));
    }

    #[test]
    fn a_calm_frame_always_fits_and_never_pauses() {
        let mut random = Random::seed_from_u64(1);
        let mut calm_cases = 0;
        for _ in 0..100_000 {
            let alpha =
                [0.0, 1.0 / 128.0, 0.11, 1.0, 8.0, f64::INFINITY][random.random_range(0..6)];
            let rules =
                rules(alpha, random.random_bool(0.3).then(|| random.random_range(0..60)), 0);
            let mut slice = slice(random.random_range(0..2000));
            let mut group = Group::default();
            slice.shared.charge(&mut Holding::default(), random.random_range(0..300));
            slice.shared.charge(&mut group.held, random.random_range(0..40));
            let cells = random.random_range(1..20);
            if Calm::under([&rules.ingress].into_iter()).holds(&slice, group.held.cells + cells) {
                calm_cases += 1;
                assert_eq!(slice.room(&group, &rules, cells), Room::Main);
                assert!(!slice.admit(&mut group, &rules, cells, Room::Main));
            }
        }
        assert!(calm_cases > 10_000);
    }
}
