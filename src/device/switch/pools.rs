//! Admission to the shared buffer, and when an ingress group pauses and resumes. All in cells.

use crate::fabric::switch::{QueueRules, Quota};
use crate::topology::PortId;

/// What the frames of one priority that came in by one port hold.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Group {
    /// Reserved and shared.
    pub held: u32,
    pub headroom: u32,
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

    /// Whether something that holds `held` under `quota` may take `cells` more.
    #[inline]
    pub fn fits(&self, quota: &Quota, held: u32, cells: u32) -> bool {
        let after = quota.shared(held + cells);
        after - quota.shared(held) <= self.free() && after <= quota.limit(self.free())
    }

    #[inline]
    pub fn charge(&mut self, quota: &Quota, held: &mut u32, cells: u32) {
        self.used += quota.shared(*held + cells) - quota.shared(*held);
        *held += cells;
    }

    #[inline]
    pub fn refund(&mut self, quota: &Quota, held: &mut u32, cells: u32) {
        self.used -= quota.shared(*held) - quota.shared(*held - cells);
        *held -= cells;
    }
}

/// The ingress side of one slice of the buffer.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Slice {
    pub shared: Pool,
    /// With private headroom, its size is no limit.
    pub headroom: Pool,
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
            self.shared.charge(&rules.ingress, &mut group.held, cells);
        } else {
            self.headroom.used += cells;
            group.headroom += cells;
            group.peak_headroom = group.peak_headroom.max(group.headroom);
        }
        group.peak = group.peak.max(group.held + group.headroom);
        let (xoff, (held_then, xoff_then)) = (self.xoff(group, rules), group.closest);
        if u64::from(group.held) * u64::from(xoff_then) >= u64::from(held_then) * u64::from(xoff) {
            group.closest = (group.held, xoff);
        }
        room == Room::Headroom || group.held >= xoff
    }

    /// Headroom is given back first, so that it is whole again before the next pause.
    #[inline]
    pub fn release(&mut self, group: &mut Group, rules: &QueueRules, cells: u32) {
        let from_headroom = cells.min(group.headroom);
        group.headroom -= from_headroom;
        self.headroom.used -= from_headroom;
        self.shared.refund(&rules.ingress, &mut group.held, cells - from_headroom);
    }

    /// SAI's rule: resume at or below the larger of `xon` and the limit less `xon_offset`.
    pub fn at_xon(&self, group: &Group, rules: &QueueRules) -> bool {
        let level = rules.xon.max(self.xoff(group, rules).saturating_sub(rules.xon_offset));
        group.headroom == 0 && group.held <= level
    }

    /// The most that the group may hold now: its limit, or else all that the pool has left.
    #[inline]
    fn xoff(&self, group: &Group, rules: &QueueRules) -> u32 {
        let (quota, free) = (&rules.ingress, self.shared.free());
        quota.reserved + quota.limit(free).min(quota.shared(group.held) + free)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fabric::switch::Ramp;
    use crate::scenario::values::Alpha;

    fn rules(reserved: u32, alpha: f64, headroom: u32) -> QueueRules {
        let ingress = Quota::new(reserved, Alpha(alpha), None);
        let (mark_on_enqueue, mark_on_dequeue, wred) = (Ramp::OFF, Ramp::OFF, Ramp::OFF);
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
        let (rules, mut slice, mut groups) =
            (rules(0, 0.5, 0), slice(30_000), [Group::default(); 4]);
        for _ in 0..30_000 {
            for group in &mut groups {
                if slice.room(group, &rules, 1) == Room::Main {
                    slice.admit(group, &rules, 1, Room::Main);
                }
            }
        }
        // alpha × pool ÷ (1 + N × alpha)
        assert!(groups.iter().all(|group| group.held.abs_diff(5000) <= 1), "{groups:?}");
    }

    #[test]
    fn a_group_fills_reserved_then_shared_then_headroom_and_empties_headroom_first() {
        let (rules, mut slice, mut group) = (rules(5, 1.0, 7), slice(100), Group::default());
        let mut first_xoff = None;
        while let room @ (Room::Main | Room::Headroom) = slice.room(&group, &rules, 1) {
            if slice.admit(&mut group, &rules, 1, room) {
                first_xoff.get_or_insert(group.held);
            }
        }
        assert_eq!(
            (first_xoff, group.held, group.headroom, slice.shared.used),
            (Some(55), 55, 7, 50)
        );
        slice.release(&mut group, &rules, 7 + 4);
        assert!(!slice.at_xon(&group, &rules), "46 shared and 54 free are only 8 apart");
        slice.release(&mut group, &rules, 1);
        assert!(slice.at_xon(&group, &rules));
    }
}
