//! Where an arriving frame is stored, or why it is dropped.
//!
//! A frame must fit both its egress queue and its ingress priority group. Each fills its reserved
//! cells first, and then shared ones up to its limit. A lossless group then fills its headroom.
//! A limit is fixed, or dynamic: alpha times the free cells of the pool. A lossy priority's
//! guarantee is admitted even when other traffic has filled the pool. All sizes are in cells.

use rand::RngExt;

use super::buffer::{BufferRegion, Occupancy, Pool, PriorityGroup, Slice};
use super::ecn;
use crate::device::{DropReason, Packet};
use crate::fabric::switch::{QueueRules, Quota};
use crate::topology::hash::Random;

/// What admission needs to know of the port and priority that a frame came in by.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ingress<'a> {
    /// Set if a dead link or a bit error has cost the frame.
    pub link_fault: Option<DropReason>,
    /// The frame's size on arrival, before it entered or left a tunnel.
    pub frame_bytes: u16,
    pub mtu: u32,
    /// The probability of a random loss.
    pub loss: f64,
    pub is_lossless: bool,
    pub rules: &'a QueueRules,
    pub group: &'a PriorityGroup,
    pub slice: &'a Slice,
}

/// What admission needs to know of the queue that a frame is routed to.
#[derive(Debug, Clone, Copy)]
pub(super) struct Egress<'a> {
    pub mtu: u32,
    /// Whether the PFC watchdog has fired on the queue, with the action `drop`.
    pub watchdog_drops: bool,
    pub rules: &'a QueueRules,
    pub depth: Occupancy,
    pub pool: &'a Pool,
}

/// Why a frame is dropped, and which of its two ports counts the drop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Discard {
    AtIngress(DropReason),
    AtEgress(DropReason),
}

/// Decides on a frame that takes `cells`. The first check that fails gives the reason for the drop.
/// `egress` is `None` if there is no route.
#[inline(always)]
pub(super) fn check_admission(
    packet: &Packet,
    cells: u32,
    ingress: Ingress,
    egress: Option<Egress>,
    random: &mut Random,
) -> Result<BufferRegion, Discard> {
    use Discard::{AtEgress, AtIngress};

    if let Some(reason) = ingress.link_fault {
        return Err(AtIngress(reason));
    }
    let Some(egress) = egress else {
        return Err(AtIngress(DropReason::NoRoute));
    };
    let as_it_arrived = Packet { frame: ingress.frame_bytes, ..*packet };
    if as_it_arrived.exceeds(ingress.mtu) {
        return Err(AtIngress(DropReason::Mtu));
    }
    if packet.exceeds(egress.mtu) {
        return Err(AtEgress(DropReason::Mtu));
    }
    if egress.watchdog_drops {
        return Err(AtEgress(DropReason::Watchdog));
    }
    if ingress.loss > 0.0 && random.random_bool(ingress.loss) {
        return Err(AtIngress(DropReason::LinkError));
    }
    // A queue with no limit, as a lossless one has by default, is bounded by its ingress groups.
    let egress_quota = &egress.rules.egress;
    if !egress_quota.is_unlimited()
        && !fits(egress_quota, egress.depth, egress.pool, cells)
        && egress.depth.cells + cells > egress.rules.guaranteed
    {
        return Err(AtEgress(DropReason::EgressLimit));
    }
    if ecn::wred_drops(egress.rules, packet, egress.depth.cells, random) {
        return Err(AtEgress(DropReason::Wred));
    }
    match ingress_region(ingress.rules, ingress.group, ingress.slice, cells) {
        Some(region) => Ok(region),
        None if ingress.is_lossless => Err(AtIngress(DropReason::HeadroomFull)),
        None => Err(AtIngress(DropReason::IngressLimit)),
    }
}

/// Whether an admitted frame is stored, and so charged to its group and its queue. One that finds
/// its egress port idle is held for no time and charged nothing, unless it needed headroom.
#[inline(always)]
pub(super) fn is_stored(region: BufferRegion, egress_is_idle: bool) -> bool {
    region == BufferRegion::Headroom || !egress_is_idle
}

/// Where a group has room for `cells` more. A lossy group's headroom is zero.
#[inline]
pub(super) fn ingress_region(
    rules: &QueueRules,
    group: &PriorityGroup,
    slice: &Slice,
    cells: u32,
) -> Option<BufferRegion> {
    if fits(&rules.ingress, group.occupancy, &slice.shared, cells)
        || group.occupancy.cells + cells <= rules.guaranteed
    {
        Some(BufferRegion::ReservedOrShared)
    } else if group.headroom + cells <= rules.headroom && cells <= slice.headroom.free() {
        Some(BufferRegion::Headroom)
    } else {
        None
    }
}

/// Whether a group or queue may grow by `cells`: the pool must have the shared cells that the frame
/// takes, and the shared cells held with the frame must be within the limit as it stood before.
#[inline]
fn fits(quota: &Quota, occupancy: Occupancy, pool: &Pool, cells: u32) -> bool {
    let shared_after = Occupancy { cells: occupancy.cells + cells, ..occupancy }.shared();
    shared_after.min(cells) <= pool.free() && shared_after <= quota.limit(pool.free())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::Discard::{AtEgress, AtIngress};
    use super::*;
    use crate::fabric::switch::RedCurve;
    use crate::scenario::values::Alpha;

    fn rules(alpha: f64, headroom: u32) -> QueueRules {
        let ingress = Quota::new(0, Alpha(alpha), None);
        QueueRules { ingress, headroom, ..QueueRules::unlimited() }
    }

    /// Stores frames of one cell until one does not fit.
    fn fill(rules: &QueueRules, group: &mut PriorityGroup, slice: &mut Slice) {
        while let Some(region) = ingress_region(rules, group, slice, 1) {
            slice.charge(group, 1, region);
        }
    }

    #[test]
    fn equal_groups_settle_at_the_dynamic_fixed_point() {
        let rules = rules(0.5, 0);
        let mut slice = Slice::empty(30_000, None);
        let mut groups = [PriorityGroup::default(); 4];
        for _ in 0..30_000 {
            for group in &mut groups {
                if let Some(region) = ingress_region(&rules, group, &slice, 1) {
                    slice.charge(group, 1, region);
                }
            }
        }
        // alpha × pool ÷ (1 + N × alpha)
        assert!(groups.iter().all(|group| group.total_cells().abs_diff(5000) <= 1), "{groups:?}");
    }

    #[test]
    fn a_group_fills_reserved_then_shared_cells_then_headroom() {
        let mut slice = Slice::empty(100, None);
        let mut group = PriorityGroup::default();
        group.occupancy.reserved = 5;
        fill(&rules(1.0, 7), &mut group, &mut slice);
        assert_eq!((group.occupancy.cells, slice.shared.used, group.headroom), (5 + 50, 50, 7));
    }

    #[test]
    fn a_full_pool_leaves_a_group_its_guarantee() {
        let mut slice = Slice::empty(0, None);
        let mut group = PriorityGroup::default();
        fill(&QueueRules { guaranteed: 36, ..rules(1.0, 0) }, &mut group, &mut slice);
        assert_eq!(group.total_cells(), 36);
    }

    #[test]
    fn pooled_headroom_runs_out_for_the_later_group() {
        let mut slice = Slice::empty(0, Some(10));
        let mut groups = [PriorityGroup::default(); 2];
        groups.iter_mut().for_each(|group| fill(&rules(1.0, 7), group, &mut slice));
        assert_eq!(groups.map(|group| group.headroom), [7, 3]);
    }

    /// Begins with a frame that fails every check, and mends one thing at a time.
    #[test]
    fn the_first_check_that_fails_gives_the_reason() {
        let check = |ingress: Ingress, egress: Option<Egress>| {
            // An untagged frame of 1518 bytes just meets an MTU of 1500.
            let mut packet = Packet { frame: 1518, ..Packet::default() };
            packet.qos_tag.pcp = crate::fabric::port::QosTag::UNTAGGED;
            check_admission(&packet, 6, ingress, egress, &mut Random::seed_from_u64(1))
        };
        let unlimited = QueueRules::unlimited();
        let with_wred = QueueRules { wred: RedCurve { kmin: 0, kmax: 9, pmax: 0.0 }, ..unlimited };
        let capped = |cap| QueueRules { egress: Quota::new(0, Alpha(1.0), Some(cap)), ..with_wred };
        let [one_cell_short, just_enough] = [10 + 5, 10 + 6].map(capped);
        let with_headroom = rules(1.0, 6);
        let roomy_slice = Slice::empty(100, None);
        let mut ingress = Ingress {
            link_fault: Some(DropReason::LinkDown),
            frame_bytes: 1518,
            mtu: 1499,
            loss: 1.0,
            is_lossless: false,
            rules: &unlimited,
            group: &PriorityGroup::default(),
            slice: &Slice::empty(5, None),
        };
        let mut egress = Egress {
            mtu: 1499,
            watchdog_drops: true,
            rules: &one_cell_short,
            depth: Occupancy { cells: 10, reserved: 0 },
            pool: &Pool { size: 100, used: 10 },
        };

        assert_eq!(check(ingress, None), Err(AtIngress(DropReason::LinkDown)));
        ingress.link_fault = None;
        assert_eq!(check(ingress, None), Err(AtIngress(DropReason::NoRoute)));
        assert_eq!(check(ingress, Some(egress)), Err(AtIngress(DropReason::Mtu)));
        ingress.mtu = 1500;
        assert_eq!(check(ingress, Some(egress)), Err(AtEgress(DropReason::Mtu)));
        egress.mtu = 1500;
        assert_eq!(check(ingress, Some(egress)), Err(AtEgress(DropReason::Watchdog)));
        egress.watchdog_drops = false;
        assert_eq!(check(ingress, Some(egress)), Err(AtIngress(DropReason::LinkError)));
        ingress.loss = 0.0;
        assert_eq!(check(ingress, Some(egress)), Err(AtEgress(DropReason::EgressLimit)));
        egress.rules = &just_enough;
        assert_eq!(check(ingress, Some(egress)), Err(AtEgress(DropReason::Wred)));
        egress.rules = &unlimited;
        assert_eq!(check(ingress, Some(egress)), Err(AtIngress(DropReason::IngressLimit)));
        ingress.is_lossless = true;
        assert_eq!(check(ingress, Some(egress)), Err(AtIngress(DropReason::HeadroomFull)));
        ingress.rules = &with_headroom;
        assert_eq!(check(ingress, Some(egress)), Ok(BufferRegion::Headroom));
        ingress.slice = &roomy_slice;
        assert_eq!(check(ingress, Some(egress)), Ok(BufferRegion::ReservedOrShared));
    }
}
