//! The change of settings that a writer is asked to make.

use indexmap::IndexMap;

use crate::scenario::qos::{ROCE_PRIORITY, Trust};
use crate::scenario::routing::Routing;
use crate::scenario::switch::{Queue, Switch};
use crate::scenario::values::Space;

/// The settings before and after, for ports that are alike in both.
#[derive(Debug)]
pub(crate) struct ConfigChange {
    pub ports: Vec<String>,
    pub old: Switch,
    pub new: Switch,
    /// The device's queue number for each priority.
    pub queue_of: [u8; 8],
    /// The bytes that each priority's automatic headroom comes to in the scenario.
    pub auto_headroom: [u64; 8],
}

/// A switch's load balancing before and after.
#[derive(Debug)]
pub(crate) struct RoutingChange {
    /// The ports that face other switches, or all ports if those are not known.
    pub ports: Vec<String>,
    pub old: Routing,
    pub new: Routing,
}

/// One priority's settings before and after.
#[derive(Clone, Copy)]
pub(crate) struct QueueChange<'a> {
    pub priority: usize,
    /// The device's number for the queue.
    pub queue: u8,
    pub old: &'a Queue,
    pub new: &'a Queue,
}

impl QueueChange<'_> {
    pub fn enables_pfc(&self) -> bool {
        self.new.pfc.enabled.0 && !self.old.pfc.enabled.0
    }

    pub fn changes_ecn_or_wred(&self) -> bool {
        self.old.ecn != self.new.ecn || self.old.wred != self.new.wred
    }
}

/// A queue's RED curve on a device that has only one: that of ECN if it is on, or else of WRED.
pub(crate) struct ActiveCurve {
    /// Kmin and Kmax.
    pub thresholds: [Space; 2],
    pub pmax_percent: u64,
    pub is_ecn: bool,
}

impl ActiveCurve {
    pub fn of(queue: &Queue) -> Option<Self> {
        let Queue { ecn, wred, .. } = queue;
        let is_ecn = ecn.enabled.0;
        let (thresholds, pmax) = match (is_ecn, wred.enabled.0) {
            (true, _) => ([ecn.kmin, ecn.kmax], ecn.pmax),
            (_, true) => ([wred.kmin, wred.kmax], wred.pmax),
            _ => return None,
        };
        Some(Self { thresholds, pmax_percent: pmax.whole_percent(), is_ecn })
    }
}

impl ConfigChange {
    /// The change of each priority's queue.
    pub fn queues(&self) -> impl Iterator<Item = QueueChange<'_>> {
        (0..8).map(|priority| QueueChange {
            priority,
            queue: self.queue_of[priority],
            old: &self.old.queues[priority],
            new: &self.new.queues[priority],
        })
    }

    /// Whether any priority becomes lossless.
    pub fn enables_pfc(&self) -> bool {
        self.queues().any(|queue| queue.enables_pfc())
    }

    /// Whether any priority becomes lossless or stops being so.
    pub fn toggles_pfc(&self) -> bool {
        self.queues().any(|queue| queue.old.pfc.enabled != queue.new.pfc.enabled)
    }

    /// The priorities that are to be lossless.
    pub fn lossless_priorities(&self) -> Vec<usize> {
        (0..8).filter(|&priority| self.new.queues[priority].pfc.enabled.0).collect()
    }

    /// Whether the trust mode changes, or a trusted code point moves to another priority.
    pub fn reclassifies(&self) -> bool {
        self.old.trust != self.new.trust
            || !self.dscp_moves().is_empty()
            || !self.pcp_moves().is_empty()
    }

    /// Whether this priority's pause threshold is the one to write, where a device has one for all.
    pub fn sets_shared_threshold(&self, priority: usize) -> bool {
        [ROCE_PRIORITY].into_iter().chain(0..8).find(|&each| self.new.queues[each].pfc.enabled.0)
            == Some(priority)
    }

    pub fn bytes(&self, space: Space) -> u64 {
        space.in_bytes(self.new.buffer.cell.0)
    }

    /// Kmin and Kmax as EOS and NX-OS write them. The two differ in the size of a `kbyte`, and in
    /// the most bytes that they take.
    pub fn format_thresholds(&self, thresholds: [Space; 2], kbyte: u64, max_bytes: u64) -> String {
        let ([low, high], unit) = match thresholds.map(|each| self.bytes(each).clamp(1, max_bytes))
        {
            bytes if bytes.iter().all(|each| each % kbyte == 0) => {
                (bytes.map(|each| each / kbyte), "kbytes")
            }
            bytes => (bytes, "bytes"),
        };
        format!("minimum-threshold {low} {unit} maximum-threshold {high} {unit}")
    }

    pub fn headroom(&self, priority: usize) -> u64 {
        self.new.queues[priority]
            .pfc
            .headroom
            .0
            .map_or(self.auto_headroom[priority], |space| self.bytes(space))
    }

    /// The queues whose percentage of the bandwidth changes, among those that `is_weighted`. The
    /// percentages never add up to over 100, even part-way, since those that fall come first.
    pub fn changed_shares(&self, is_weighted: impl Fn(&QueueChange) -> bool) -> Vec<(u8, u64)> {
        if self.queues().all(|each| each.old.weight == each.new.weight) {
            return Vec::new();
        }
        // A queue that has no share of its own is imported with a weight of 1, and keeps none.
        let has_share = |each: &QueueChange| each.old.weight.0 > 1 || each.new.weight.0 > 1;
        let sharing = Vec::from_iter(self.queues().filter(is_weighted).filter(has_share));
        let total = sharing.iter().map(|each| each.new.weight.0).sum::<u64>().max(100);
        let mut shares = Vec::from_iter(
            sharing.iter().map(|each| (each, (100 * each.new.weight.0 / total).max(1))),
        );
        let excess = shares.iter().map(|(_, share)| share).sum::<u64>().saturating_sub(100);
        if let Some((_, largest)) = shares.iter_mut().max_by_key(|(_, share)| *share) {
            *largest -= excess;
        }
        shares.retain(|(each, share)| *share != each.old.weight.0);
        shares.sort_by_key(|(each, share)| *share > each.old.weight.0);
        shares.iter().map(|(each, share)| (each.queue, *share)).collect()
    }

    /// The new priority of each DSCP.
    pub fn dscp_priorities(&self) -> Vec<usize> {
        dscp_priorities(&self.new)
    }

    /// The new priority of each PCP.
    pub fn pcp_priorities(&self) -> Vec<usize> {
        pcp_priorities(&self.new)
    }

    /// The DSCPs that move to each priority. There are none unless DSCP is trusted.
    pub fn dscp_moves(&self) -> IndexMap<usize, Vec<usize>> {
        self.moves(Trust::Dscp, dscp_priorities)
    }

    /// The PCPs that move to each priority. There are none unless PCP is trusted.
    pub fn pcp_moves(&self) -> IndexMap<usize, Vec<usize>> {
        self.moves(Trust::Pcp, pcp_priorities)
    }

    fn moves(
        &self,
        trust: Trust,
        priorities: fn(&Switch) -> Vec<usize>,
    ) -> IndexMap<usize, Vec<usize>> {
        let mut moves = IndexMap::<_, Vec<_>>::new();
        let pairs = priorities(&self.old)
            .into_iter()
            .zip(priorities(&self.new))
            .enumerate()
            .filter(|(_, (old, new))| old != new && self.new.trust == trust);
        pairs.for_each(|(code_point, (_, new))| moves.entry(new).or_default().push(code_point));
        moves
    }
}

fn dscp_priorities(switch: &Switch) -> Vec<usize> {
    (0..64).map(|dscp| switch.dscp_map.get(dscp).map_or(dscp as usize / 8, usize::from)).collect()
}

fn pcp_priorities(switch: &Switch) -> Vec<usize> {
    (0..8).map(|pcp| switch.pcp_map.get(pcp).map_or(pcp as usize, usize::from)).collect()
}
