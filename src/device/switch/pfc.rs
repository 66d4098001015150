//! When an ingress priority group pauses its peer (XOFF), and when it resumes it (XON).
//!
//! A group is one priority of one ingress port. Its pool is the shared cells of that port's slice of
//! the buffer. Its `occupancy` counts reserved and shared cells, and `total_cells` headroom too.
//!
//! - **XOFF** is decided as a frame arrives, on lossless priorities only. It is asserted if storing
//!   the frame took the group to its threshold or used headroom, or if a group that holds frames
//!   dropped it for want of headroom. A frame that leaves at once by an idle port never counts.
//! - **XON** is decided while XOFF is asserted, as one of the group's stored frames leaves its
//!   queue and when the settings change. A threshold that rises because other groups drain does not
//!   resume the peer by itself.
//!
//! The setting `pfc.xoff` counts shared cells alone, on top of the reservation, while `pfc.xon`
//! counts reserved cells too. All sizes are in cells. `device::mac` sends, refreshes and obeys the
//! PFC frames.

use super::buffer::{BufferRegion, Pool, PriorityGroup};
use crate::device::DropReason;
use crate::fabric::switch::QueueRules;

/// The most that the group may hold now, without headroom: its reservation, and then the lesser of
/// its limit and all that it could get from the pool. The limit is the fixed `pfc.xoff` if that is
/// set, and otherwise alpha times the pool's free cells.
#[inline]
pub(super) fn xoff_threshold(rules: &QueueRules, group: &PriorityGroup, pool: &Pool) -> u32 {
    let limit = rules.ingress.limit(pool.free());
    let obtainable = group.occupancy.shared() + pool.free();
    group.occupancy.reserved + limit.min(obtainable)
}

/// Whether to assert XOFF once a frame has been stored in `region`. `group` and `threshold`, which
/// is from [`xoff_threshold`], already count that frame.
#[inline]
pub(super) fn xoff_after_store(
    is_lossless: bool,
    region: BufferRegion,
    group: &PriorityGroup,
    threshold: u32,
) -> bool {
    let at_xoff = group.occupancy.cells >= threshold;
    (at_xoff || region == BufferRegion::Headroom) && is_lossless
}

/// Whether to assert XOFF once a frame has been dropped. Only a lossless priority drops for
/// `HeadroomFull`. An empty group must not pause, since no departure would ever resume it.
#[inline]
pub(super) fn xoff_after_drop(reason: DropReason, group: &PriorityGroup) -> bool {
    reason == DropReason::HeadroomFull && group.total_cells() > 0
}

/// Whether to assert XON. By SAI's rule, the headroom must be empty, and the group hold at most the
/// larger of `xon` and the XOFF threshold less `xon_offset`. A priority whose PFC has been turned
/// off resumes at once.
#[inline]
pub(super) fn xon(
    is_lossless: bool,
    rules: &QueueRules,
    group: &PriorityGroup,
    pool: &Pool,
) -> bool {
    let below_xoff = xoff_threshold(rules, group, pool).saturating_sub(rules.xon_offset);
    let at_xon = group.headroom == 0 && group.occupancy.cells <= rules.xon.max(below_xoff);
    at_xon || !is_lossless
}

#[cfg(test)]
mod tests {
    use super::BufferRegion::{Headroom, ReservedOrShared};
    use super::*;
    use crate::fabric::switch::Quota;
    use crate::scenario::values::Alpha;

    fn rules(alpha: f64, xoff: Option<u32>) -> QueueRules {
        let ingress = Quota::new(5, Alpha(alpha), xoff);
        QueueRules { ingress, xon_offset: 10, ..QueueRules::unlimited() }
    }

    /// A group with 5 reserved cells, alone in a pool of 100.
    fn holding(cells: u32) -> (PriorityGroup, Pool) {
        let mut group = PriorityGroup::default();
        let mut pool = Pool::empty(100);
        group.occupancy.reserved = 5;
        pool.charge(&mut group.occupancy, cells);
        (group, pool)
    }

    fn first_xoff(rules: &QueueRules) -> Option<u32> {
        (1..=105).find(|&cells| {
            let (group, pool) = holding(cells);
            xoff_after_store(true, ReservedOrShared, &group, xoff_threshold(rules, &group, &pool))
        })
    }

    fn first_xon(rules: &QueueRules) -> Option<u32> {
        (0..=105).rev().find(|&cells| {
            let (group, pool) = holding(cells);
            xon(true, rules, &group, &pool)
        })
    }

    #[test]
    fn xoff_comes_at_the_reservation_plus_the_limit() {
        // A lone group meets a dynamic limit at alpha × pool ÷ (1 + alpha).
        assert_eq!(first_xoff(&rules(1.0, None)), Some(5 + 50));
        assert_eq!(first_xoff(&rules(0.25, None)), Some(5 + 20));
        assert_eq!(first_xoff(&rules(1.0, Some(30))), Some(5 + 30));
    }

    #[test]
    fn a_limit_beyond_the_pool_pauses_when_the_pool_is_full() {
        assert_eq!(first_xoff(&rules(1.0, Some(1000))), Some(5 + 100));
    }

    #[test]
    fn headroom_in_use_asserts_xoff_and_prevents_xon() {
        let (mut group, pool) = holding(0);
        group.headroom = 1;
        assert!(xoff_after_store(true, Headroom, &group, 1000));
        assert!(!xon(true, &rules(1.0, None), &group, &pool));
    }

    #[test]
    fn xon_comes_at_the_larger_of_its_two_levels() {
        assert_eq!(first_xon(&rules(1.0, Some(30))), Some(5 + 30 - 10));
        assert_eq!(first_xon(&QueueRules { xon: 28, ..rules(1.0, Some(30)) }), Some(28));
        // 45 shared cells leave 55 free, which puts the limit 10 above them.
        assert_eq!(first_xon(&rules(1.0, None)), Some(5 + 45));
    }

    #[test]
    fn a_lossy_priority_never_pauses_and_always_resumes() {
        let (group, pool) = holding(105);
        assert!(!xoff_after_store(false, ReservedOrShared, &group, 0));
        assert!(xon(false, &rules(1.0, None), &group, &pool));
    }

    #[test]
    fn only_a_headroom_drop_from_a_group_that_holds_frames_asserts_xoff() {
        assert!(xoff_after_drop(DropReason::HeadroomFull, &holding(1).0));
        assert!(!xoff_after_drop(DropReason::HeadroomFull, &holding(0).0));
        assert!(!xoff_after_drop(DropReason::EgressLimit, &holding(1).0));
    }
}
