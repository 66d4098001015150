//! Checks which comes first as a queue grows: a mark, a pause or a drop.
//!
//! Marks and tail drops count by egress queue, and pauses by ingress priority group. So a queue's
//! depth at the first pause is the sum of the XOFF thresholds of the groups that feed it, and each
//! threshold shrinks as more groups fill.

use indexmap::IndexMap;

use super::collector::FindingCollector;
use super::offered_load::{CongestedQueue, OfferedLoad, PortPriority, congested_queues};
use super::switch_audit::{Queues, SwitchAudit, largest_fitting};
use crate::analysis::wording::count;
use crate::fabric::Fabric;
use crate::results::Severity::{Error, Info, Warning};
use crate::topology::PortId;
use crate::traffic::Program;

/// The traffic of an ingress priority group to congested queues.
#[derive(Default)]
struct GroupLoad {
    largest_frame: u32,
    /// How many congested queues the group feeds.
    queues: u64,
}

/// The priority groups of a switch that fill, because they feed a congested queue.
type FillingGroups = IndexMap<PortPriority, GroupLoad, foldhash::fast::FixedState>;

/// An egress queue's depth in cells when its feeders pause.
#[derive(Default)]
struct DepthAtPause {
    /// If all the feeders' frames are in this queue.
    whole: u64,
    /// If each feeder's frames are spread over all the congested queues that it feeds.
    spread: u64,
}

/// `reported` has the queues that are known never to reach Kmin.
pub(super) fn check(
    fabric: &Fabric,
    program: &Program,
    reported: &Queues,
    findings: &mut FindingCollector,
) {
    for congested in congested_queues(fabric, program).chunk_by(|a, b| a.node == b.node) {
        let node = congested[0].node;
        SwitchAudit::new(fabric, node).check(congested, reported, findings);
    }
}

impl SwitchAudit<'_> {
    fn check(
        &self,
        congested: &[CongestedQueue],
        reported: &Queues,
        findings: &mut FindingCollector,
    ) {
        let mut groups = FillingGroups::default();
        for each in congested {
            for (from, load) in &each.feeders {
                let group = groups.entry((*from, each.queue.1)).or_default();
                group.largest_frame = group.largest_frame.max(load.largest_frame);
                group.queues += 1;
            }
        }
        let thresholds = self.xoff_thresholds(&Vec::from_iter(groups.keys().copied()));
        for each in congested {
            let mut depth = DepthAtPause::default();
            for (index, _, group) in
                each.feeders.iter().filter_map(|(from, _)| groups.get_full(&(*from, each.queue.1)))
            {
                depth.whole += thresholds[index];
                depth.spread += thresholds[index] / group.queues;
            }
            if !reported.contains(&(self.node, each.queue)) {
                self.check_ecn_before_pfc(each, depth, groups.len(), findings);
            }
            self.check_pause_before_drop(each, findings);
            self.check_pause_before_wred(each, findings);
        }
        for slice in 0..self.plan.buffer.ingress_pools.len() {
            self.check_overcommitment(slice, &groups, findings);
        }
    }

    /// Checks that a queue reaches Kmin before its feeders pause, with so many `groups` filling.
    fn check_ecn_before_pfc(
        &self,
        CongestedQueue { queue, feeders, .. }: &CongestedQueue,
        DepthAtPause { whole, spread }: DepthAtPause,
        groups: usize,
        findings: &mut FindingCollector,
    ) {
        let rules = self.rules(*queue);
        let priority = queue.1;
        let fan_in = feeders.len();
        let kmin = rules.kmin();
        if !feeders.iter().any(|(_, load)| load.reacts_to_ecn) || spread > kmin.into() {
            return;
        }
        let place = self.fabric.topology.describe(self.node, queue.0);
        let key = format!("switch.queues.{priority}");
        if kmin == u32::MAX {
            let what = format!(
                "priority {priority} can be congested here and does not mark, so only PFC slows its senders"
            );
            return findings.add(
                Warning,
                "pfc_before_ecn",
                place,
                what,
                format!("set `{key}.ecn.enabled` here, or turn DCQCN off to run on PFC alone"),
            );
        }
        let (severity, depth, how) = match whole <= kmin.into() {
            true => (Warning, whole, String::new()),
            false => (
                Info,
                spread,
                format!(
                    ", or {} if they are spread over all the congested queues that they feed",
                    self.size(spread)
                ),
            ),
        };
        let what = format!(
            "priority {priority} pauses before it marks: with {} of the switch filling, each pauses at {}, so a fan-in of {fan_in} makes this queue {} deep{how}, and Kmin is {}",
            count(groups, "ingress group"),
            self.size(whole / fan_in as u64),
            self.size(whole),
            self.size(kmin.into()),
        );
        findings.add(
            severity,
            "pfc_before_ecn",
            place,
            what,
            format!(
                "lower `{key}.ecn.kmin` well under {}, or raise `{key}.pfc.alpha` or `xoff`",
                self.size(depth)
            ),
        );
    }

    /// The cells that `feeders` hold when they pause, and those that arrive after that. The worst
    /// case is that no other queue is congested, since the feeders' thresholds are then highest.
    fn worst_depth(&self, feeders: &[(PortId, OfferedLoad)], priority: usize) -> (u64, u64) {
        let at_pause: u64 = self
            .xoff_thresholds(&Vec::from_iter(feeders.iter().map(|(from, _)| (*from, priority))))
            .iter()
            .sum();
        let after_pause: u64 = feeders
            .iter()
            .map(|(from, load)| self.headroom_used((*from, priority), load.largest_frame))
            .sum();
        (at_pause, after_pause)
    }

    /// Checks that a queue's feeders pause before WRED drops. WRED spares what ECN can mark.
    fn check_pause_before_wred(
        &self,
        CongestedQueue { queue, feeders, .. }: &CongestedQueue,
        findings: &mut FindingCollector,
    ) {
        let rules = self.rules(*queue);
        let priority = queue.1;
        let is_spared =
            rules.kmin() != u32::MAX && !feeders.iter().any(|(_, load)| load.unmarkable);
        if !rules.wred.is_on() || is_spared {
            return;
        }
        let (at_pause, after_pause) = self.worst_depth(feeders, priority);
        if u64::from(rules.wred.kmin) < at_pause + after_pause {
            let what = format!(
                "WRED drops lossless priority {priority} here from its Kmin of {}, and drops everything above its Kmax of {}, but the queue's {} pause only at {} together. The order must be ECN's Kmin, then XOFF, then any drop",
                self.size(rules.wred.kmin.into()),
                self.size(rules.wred.kmax.into()),
                count(feeders.len(), "ingress group"),
                self.size(at_pause),
            );
            let fix = format!(
                "turn `switch.queues.{priority}.wred.enabled` off here, or raise `wred.kmin` above {}",
                self.size(at_pause + after_pause)
            );
            findings.add(
                Error,
                "drop_before_pause",
                self.fabric.topology.describe(self.node, queue.0),
                what,
                fix,
            );
        }
    }

    /// Checks that a queue's feeders pause before it reaches its limit.
    fn check_pause_before_drop(
        &self,
        CongestedQueue { queue, feeders, .. }: &CongestedQueue,
        findings: &mut FindingCollector,
    ) {
        let quota = self.rules(*queue).egress;
        let priority = queue.1;
        if quota.is_unlimited() {
            return;
        }
        let (at_pause, after_pause) = self.worst_depth(feeders, priority);
        let pool = self.plan.buffer.egress_pool;
        let shared = largest_fitting(|cells| cells <= pool && cells <= quota.limit(pool - cells));
        let allowed = u64::from(quota.reserved + shared);
        if allowed < at_pause + after_pause {
            let what = format!(
                "this queue drops priority {priority} from {}, but its {} pause only at {} together, and {} more can arrive after that",
                self.size(allowed),
                count(feeders.len(), "ingress group"),
                self.size(at_pause),
                self.size(after_pause),
            );
            let fix = format!(
                "remove `switch.queues.{priority}.egress.limit` and `alpha` here, or raise the limit to {}",
                self.size(at_pause + after_pause)
            );
            findings.add(
                Error,
                "drop_before_pause",
                self.fabric.topology.describe(self.node, queue.0),
                what,
                fix,
            );
        }
    }

    /// Checks that a slice's pools cover the headroom and static limits of all its filling groups.
    fn check_overcommitment(
        &self,
        slice: usize,
        groups: &FillingGroups,
        findings: &mut FindingCollector,
    ) {
        let in_slice = || groups.iter().filter(|(group, _)| self.slice(**group) == slice);
        let Some((&(port, priority), _)) = in_slice().next() else { return };
        let place = self.fabric.topology.describe(self.node, port);
        let filling = count(in_slice().count(), "ingress group");
        let needed: u64 =
            in_slice().map(|(group, load)| self.headroom_used(*group, load.largest_frame)).sum();
        if let Some(pool) = self.plan.buffer.headroom_pool.filter(|&pool| needed > pool.into()) {
            let what = format!(
                "{filling} can pause together and then take {} of headroom, from a pool of {}",
                self.size(needed),
                self.size(pool.into())
            );
            let fix = format!(
                "raise `switch.buffer.headroom_pool` to {}",
                self.size(needed * self.plan.buffer.ingress_pools.len() as u64)
            );
            findings.add(Error, "buffer_overcommitted", place.clone(), what, fix);
        }
        let static_limits: u64 = in_slice()
            .filter_map(|(group, _)| self.rules(*group).ingress.fixed_limit())
            .map(u64::from)
            .sum();
        let pool = u64::from(self.plan.buffer.ingress_pools[slice]);
        if static_limits > pool {
            let what = format!(
                "{filling} can fill together, and their static limits add up to {}, in a shared pool of {}; they would leave no room for other ports and priorities",
                self.size(static_limits),
                self.size(pool)
            );
            findings.add(
                Warning,
                "buffer_overcommitted",
                place,
                what,
                format!("lower `switch.queues.{priority}.pfc.xoff`, or use `alpha`"),
            );
        }
    }
}
