//! The bounds that `fast_path` tests a frame against. They follow from the settings, and err on the
//! safe side: a frame within them is certain to be admitted, unmarked, without causing XOFF.

use super::buffer::{CellSize, Pool, Slice};
use crate::fabric::port::Classifier;
use crate::fabric::switch::{QueueRules, Quota};
use crate::fabric::{SwitchPlan, wire};

/// The bounds that hold for a whole switch.
#[derive(Debug, Clone, Default)]
pub(super) struct FastPaths {
    /// Frames up to this many bytes skip the checks of MTU, random loss and link faults. It is
    /// `safe_by_settings`, or 0 while a link is faulty.
    pub safe_frame: u16,
    /// The largest frame within every port's MTU, or 0 if any port has random loss.
    safe_by_settings: u16,
    /// How many ports' links are down or have bit errors.
    pub faulty_links: u16,
    pub group_limit: FastPathLimit,
    /// While the egress pool holds fewer cells than this, every group is within `group_limit`. Each
    /// stored frame is charged to both, so egress use bounds what the ingress pools hold.
    pub skips_group_check_below: u32,
    /// The most cells that any group has held.
    pub highest_peak: u32,
    /// The sum of the egress queues' reservations, which the egress pool does not count.
    egress_reserved: u32,
    /// The classifier of every port, if they agree.
    pub common_classifier: Option<Classifier>,
    #[cfg(test)]
    pub is_off: bool,
    #[cfg(test)]
    pub uses: FastPathUses,
}

/// How many frames have taken each fast path.
#[cfg(test)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FastPathUses {
    pub bypassed_queue: u64,
    pub stored_unchecked: u64,
}

impl FastPaths {
    /// Constant outside unit tests, so that asking costs nothing.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        #[cfg(test)]
        if self.is_off {
            return false;
        }
        true
    }

    /// The caller must [`Self::refresh`] afterwards.
    pub fn set_rules(&mut self, plan: &SwitchPlan) {
        let safe_frames = plan
            .ports
            .iter()
            .map(|port| if port.loss > 0.0 { 0 } else { port.mtu + wire::ETHERNET });
        self.safe_by_settings = safe_frames.min().unwrap_or(0) as u16;
        let queues = || plan.ports.iter().flat_map(|port| &port.queues);
        self.group_limit = FastPathLimit::new(queues().map(|queue| &queue.ingress));
        self.egress_reserved = queues().map(|queue| queue.egress.reserved).sum();
        let mut classifiers = plan.ports.iter().map(|port| &port.classifier);
        self.common_classifier =
            classifiers.next().filter(|first| classifiers.all(|next| next == *first)).cloned();
    }

    /// Recomputes the bounds that follow from the settings, `faulty_links` and `highest_peak`.
    pub fn refresh(&mut self, cell_size: CellSize, slices: &[Slice]) {
        self.safe_frame = if self.faulty_links > 0 { 0 } else { self.safe_by_settings };
        let fullest_group = self.highest_peak + cell_size.cells_of(self.safe_frame);
        let max_used =
            slices.iter().map(|slice| self.group_limit.max_used(&slice.shared, fullest_group));
        self.skips_group_check_below =
            max_used.min().unwrap_or(0).saturating_sub(self.egress_reserved);
    }
}

/// Half of the tightest ingress limit on the switch, in a form that is quick to test. A group
/// under half of its limit is far from XOFF, whatever the rounding.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct FastPathLimit {
    /// The free cells that the pool must have for each that a group holds.
    free_per_cell: u64,
    max_cells: u32,
}

impl FastPathLimit {
    fn new<'a>(quotas: impl Iterator<Item = &'a Quota>) -> Self {
        // The dynamic limit with `ONE` cells free is alpha × `ONE`. Alpha is capped at 1.
        const ONE: u32 = 1 << 16;
        let (alpha, limit) = quotas.fold((ONE, u32::MAX), |(alpha, limit), quota| {
            (alpha.min(quota.dynamic_limit(ONE)), limit.min(quota.limit(u32::MAX)))
        });
        // The 1 is for the cells that the frame itself takes from the pool.
        let free_per_cell = 2 * u64::from(ONE.div_ceil(alpha.max(1))) + 1;
        Self { free_per_cell, max_cells: limit / 2 }
    }

    /// Whether a group that would hold `cells` is within the limit.
    #[inline(always)]
    pub fn allows(&self, pool: &Pool, cells: u32) -> bool {
        cells <= self.max_cells
            && u64::from(cells) * self.free_per_cell + u64::from(pool.used) <= pool.size.into()
    }

    /// The use of the pool below which any group of at most `cells` is within the limit.
    fn max_used(&self, pool: &Pool, cells: u32) -> u32 {
        let spare = u64::from(pool.size).saturating_sub(u64::from(cells) * self.free_per_cell);
        if cells <= self.max_cells { spare as u32 } else { 0 }
    }
}

/// The bounds on one egress queue's depth, in cells. They are kept on the queue's own cache line,
/// so that most frames never read its rules.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct FastPathDepths {
    /// Below this depth, the queue neither drops nor marks an arriving frame.
    pub enqueue_below: u32,
    /// Up to this depth, the queue does not mark a departing frame.
    pub dequeue_up_to: u32,
}

impl FastPathDepths {
    pub fn new(rules: &QueueRules, watchdog_drops: bool) -> Self {
        let may_drop_at_any_depth = watchdog_drops || !rules.egress.is_unlimited();
        let lowest_kmin = rules.wred.kmin.min(rules.mark_on_enqueue.kmin);
        Self {
            enqueue_below: if may_drop_at_any_depth { 0 } else { lowest_kmin },
            dequeue_up_to: rules.mark_on_dequeue.kmin,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::super::buffer::{BufferRegion, Occupancy, PriorityGroup};
    use super::super::{admission, pfc};
    use super::*;
    use crate::scenario::values::Alpha;
    use crate::topology::hash::Random;

    #[test]
    fn a_frame_within_the_limit_always_fits_and_never_causes_xoff() {
        let mut random = Random::seed_from_u64(1);
        let mut cases_within = 0;
        for _ in 0..100_000 {
            let alpha =
                [0.0, 1.0 / 128.0, 0.11, 1.0, 8.0, f64::INFINITY][random.random_range(0..6)];
            let cap = random.random_bool(0.3).then(|| random.random_range(0..60));
            let ingress = Quota::new(0, Alpha(alpha), cap);
            let rules = QueueRules { ingress, ..QueueRules::unlimited() };
            let mut slice = Slice::empty(random.random_range(0..2000), None);
            let mut group = PriorityGroup::default();
            slice.shared.charge(&mut Occupancy::default(), random.random_range(0..300));
            slice.shared.charge(&mut group.occupancy, random.random_range(0..40));
            let cells = random.random_range(1..20);
            let limit = FastPathLimit::new([&ingress].into_iter());
            if limit.allows(&slice.shared, group.occupancy.cells + cells) {
                cases_within += 1;
                let region = BufferRegion::ReservedOrShared;
                assert_eq!(admission::ingress_region(&rules, &group, &slice, cells), Some(region));
                slice.charge(&mut group, cells, region);
                let threshold = pfc::xoff_threshold(&rules, &group, &slice.shared);
                assert!(!pfc::xoff_after_store(true, region, &group, threshold));
            }
        }
        assert!(cases_within > 10_000);
    }
}
