//! What comes first as a queue grows: a mark, a pause or a drop.
//!
//! Marks and tail drops count by egress queue, and pauses by ingress group. So a queue's depth at
//! the first pause is the sum of the limits of the groups that feed it, and each of those shrinks
//! as more groups fill. This takes the paths that the scenario's seed gives.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Notes;
use super::trace::largest_frame;
use crate::analysis::wording::{count, size};
use crate::fabric::switch::QueueRules;
use crate::fabric::{Fabric, SwitchPlan};
use crate::results::Severity::{Error, Info, Warning};
use crate::topology::{NodeId, PortId};
use crate::traffic::Program;

/// A port and a priority: an egress queue, or an ingress group.
type Lane = (PortId, usize);

/// For each ingress group, its largest frame and how many crowded queues it feeds.
type Groups = IndexMap<Lane, (u32, u64), foldhash::fast::FixedState>;

/// What passes from one ingress port to one egress queue.
#[derive(Debug, Clone, Copy, Default)]
struct Turn {
    bps: u64,
    frame: u32,
    /// Whether any of its senders would slow down for marks.
    reacts: bool,
}

/// An egress queue that is offered more than it can send, and its lossless feeders.
#[derive(Debug)]
struct Crowded {
    queue: Lane,
    feeders: Vec<(PortId, Turn)>,
}

pub(super) fn check(fabric: &Fabric, program: &Program, notes: &mut Notes) {
    let turns = turns(fabric, program);
    for of_switch in turns.chunk_by(|a, b| a.0.0 == b.0.0) {
        let node = of_switch[0].0.0;
        let plan = fabric.switch(of_switch[0].0.0);
        let crowded = of_switch.chunk_by(|a, b| a.0.1 == b.0.1).filter_map(|of_queue| {
            let queue = of_queue[0].0.1;
            let rate = |port| fabric.cable(node, port).rate.as_bps();
            let offered: u64 =
                of_queue.iter().map(|((.., from), turn)| turn.bps.min(rate(*from))).sum();
            let link = fabric.topology.port(node, queue.0);
            let taken = fabric
                .topology
                .is_host(link.peer)
                .then(|| fabric.nic(link.peer, link.peer_port).receive.rate)
                .flatten();
            let feeders: Vec<_> = of_queue
                .iter()
                .map(|((.., from), turn)| (*from, *turn))
                .filter(|(from, _)| plan.ports[usize::from(*from)].pause.is_lossless(queue.1))
                .collect();
            (offered > taken.map_or(u64::MAX, |taken| taken.as_bps()).min(rate(queue.0))
                && !feeders.is_empty())
            .then_some(Crowded { queue, feeders })
        });
        Switch { fabric, node, plan }.check(&Vec::from_iter(crowded), notes);
    }
}

/// In order of switch, egress queue and ingress port.
fn turns(fabric: &Fabric, program: &Program) -> Vec<((NodeId, Lane, PortId), Turn)> {
    // There is a lookup for every hop of every connection, so the key is one word.
    let mut turns = foldhash::HashMap::<u64, Turn>::default();
    let mut previous = None;
    let mut sent = Default::default();
    for connection in &program.connections {
        let from = connection.from;
        let terms = &*connection.attributes;
        let basis =
            Some((Arc::as_ptr(&connection.attributes), from.host, from.nic, connection.path_mtu));
        if std::mem::replace(&mut previous, basis) != basis {
            let nic = fabric.nic(from.host, from.nic);
            let rate =
                terms.rate.into_iter().fold(fabric.cable(from.host, from.nic).rate, Ord::min);
            let frame = largest_frame(fabric, program, connection);
            let reacts = nic.dcqcn && nic.ecn_capable;
            sent = (nic.class(terms.qos_tag).1, Turn { bps: rate.as_bps(), frame, reacts });
        }
        let (marking, more) = sent;
        let mut ingress = None;
        for (node, port) in connection.forward(fabric).path(fabric) {
            let Some(ingress) = ingress.replace(fabric.topology.port(node, port).peer_port) else {
                continue;
            };
            let priority =
                fabric.switch(node).ports[usize::from(ingress)].classifier.priority(marking);
            let key = u64::from(node) << 35
                | u64::from(port) << 19
                | (priority as u64) << 16
                | u64::from(ingress);
            let turn = turns.entry(key).or_default();
            *turn = Turn {
                bps: turn.bps.saturating_add(more.bps),
                frame: turn.frame.max(more.frame),
                reacts: turn.reacts || more.reacts,
            };
        }
    }
    let mut turns = Vec::from_iter(turns);
    turns.sort_unstable_by_key(|(key, _)| *key);
    let fields = |key: u64| {
        ((key >> 35) as NodeId, ((key >> 19) as PortId, (key >> 16) as usize % 8), key as PortId)
    };
    turns.into_iter().map(|(key, turn)| (fields(key), turn)).collect()
}

/// The most cells that fit, where fewer always do, or else 0.
fn largest(fits: impl Fn(u32) -> bool) -> u32 {
    (0..31)
        .rev()
        .fold(0, |cells, bit| if fits(cells | 1 << bit) { cells | 1 << bit } else { cells })
}

struct Switch<'a> {
    fabric: &'a Fabric,
    node: NodeId,
    plan: &'a SwitchPlan,
}

impl Switch<'_> {
    fn rules(&self, (port, priority): Lane) -> &QueueRules {
        &self.plan.ports[usize::from(port)].queues[priority]
    }

    fn slice(&self, (port, _): Lane) -> usize {
        self.plan.buffer.slice_of[usize::from(port)].into()
    }

    fn size(&self, cells: u64) -> String {
        size(cells * u64::from(self.plan.buffer.cell))
    }

    /// What arrives at a group after it pauses, as far as its headroom takes it.
    fn headroom_used(&self, group: Lane, frame: u32) -> u64 {
        let link = self.plan.ports[usize::from(group.0)].link;
        let buffer = &self.plan.buffer;
        link.carrying(frame)
            .headroom(buffer.cell.into(), buffer.cell_overhead.into())
            .min(self.rules(group).headroom.into())
    }

    /// The cells at which each of `groups` pauses, while all of them fill and no others do.
    fn limits(&self, groups: &[Lane]) -> Vec<u64> {
        let fair = |slice: usize| {
            let pool = self.plan.buffer.ingress_pools[slice];
            let within = Vec::from_iter(groups.iter().filter(|&&group| self.slice(group) == slice));
            let fits = |free: u32| {
                within
                    .iter()
                    .map(|&&group| u64::from(self.rules(group).ingress.limit(free)))
                    .sum::<u64>()
                    + u64::from(free)
                    <= pool.into()
            };
            let free = largest(fits);
            // With nothing left free, it is the end of the pool that pauses them.
            (free, pool / within.len().max(1) as u32)
        };
        let slices: Vec<_> = (0..self.plan.buffer.ingress_pools.len()).map(fair).collect();
        let limit = |&group: &Lane| {
            let quota = self.rules(group).ingress;
            let (free, share) = slices[self.slice(group)];
            u64::from(quota.reserved)
                + u64::from(if free == 0 { quota.limit(1).min(share) } else { quota.limit(free) })
        };
        groups.iter().map(limit).collect()
    }

    fn check(&self, crowded: &[Crowded], notes: &mut Notes) {
        let mut groups = Groups::default();
        for (group, turn) in crowded
            .iter()
            .flat_map(|each| each.feeders.iter().map(|(from, turn)| ((*from, each.queue.1), turn)))
        {
            let (frame, queues) = groups.entry(group).or_default();
            (*frame, *queues) = (turn.frame.max(*frame), *queues + 1);
        }
        let limits = self.limits(&Vec::from_iter(groups.keys().copied()));
        for each in crowded {
            let shares = each
                .feeders
                .iter()
                .filter_map(|(from, _)| groups.get_full(&(*from, each.queue.1)))
                .map(|(index, _, (_, queues))| (limits[index], limits[index] / queues));
            let depths =
                shares.fold([0, 0], |[whole, spread], share| [whole + share.0, spread + share.1]);
            self.marks_first(each, depths, groups.len(), notes);
            self.pauses_first(each, notes);
        }
        (0..self.plan.buffer.ingress_pools.len())
            .for_each(|slice| self.promises(slice, &groups, notes));
    }

    /// `depths` are the queue's as its feeders pause: with all their frames in it, and with them
    /// spread over all the crowded queues that they feed.
    fn marks_first(
        &self,
        Crowded { queue, feeders }: &Crowded,
        [whole, spread]: [u64; 2],
        groups: usize,
        notes: &mut Notes,
    ) {
        let rules = self.rules(*queue);
        let priority = queue.1;
        let fan_in = feeders.len();
        let kmin = rules.kmin();
        if !feeders.iter().any(|(_, turn)| turn.reacts) || spread > kmin.into() {
            return;
        }
        let place = self.fabric.topology.describe(self.node, queue.0);
        let key = format!("switch.queues.{priority}");
        if kmin == u32::MAX {
            let what = format!(
                "priority {priority} can be congested here and does not mark, so only PFC slows its senders"
            );
            return notes.add(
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
        notes.add(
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

    /// A queue is deepest when it alone is crowded.
    fn pauses_first(&self, Crowded { queue, feeders }: &Crowded, notes: &mut Notes) {
        let quota = self.rules(*queue).egress;
        let priority = queue.1;
        if quota.is_unlimited() {
            return;
        }
        let at_pause: u64 = self
            .limits(&Vec::from_iter(feeders.iter().map(|(from, _)| (*from, priority))))
            .iter()
            .sum();
        let after: u64 = feeders
            .iter()
            .map(|(from, turn)| self.headroom_used((*from, priority), turn.frame))
            .sum();
        let pool = self.plan.buffer.egress_pool;
        let shared = largest(|held| held <= pool && held <= quota.limit(pool - held));
        let allowed = u64::from(quota.reserved + shared);
        if allowed < at_pause + after {
            let what = format!(
                "this queue drops priority {priority} from {}, but its {} pause only at {} together, and {} more can arrive after that",
                self.size(allowed),
                count(feeders.len(), "ingress group"),
                self.size(at_pause),
                self.size(after),
            );
            let fix = format!(
                "remove `switch.queues.{priority}.egress.limit` and `alpha` here, or raise the limit to {}",
                self.size(at_pause + after)
            );
            notes.add(
                Error,
                "drop_before_pause",
                self.fabric.topology.describe(self.node, queue.0),
                what,
                fix,
            );
        }
    }

    /// Whether a slice has what its groups have been promised, if all that can fill do so.
    fn promises(&self, slice: usize, groups: &Groups, notes: &mut Notes) {
        let within = || groups.iter().filter(|(group, _)| self.slice(**group) == slice);
        let Some((&(port, priority), _)) = within().next() else { return };
        let place = self.fabric.topology.describe(self.node, port);
        let filling = count(within().count(), "ingress group");
        let needed: u64 =
            within().map(|(group, (frame, _))| self.headroom_used(*group, *frame)).sum();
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
            notes.add(Error, "buffer_overcommitted", place.clone(), what, fix);
        }
        let (fixed, pool): (u64, u64) = (
            within()
                .filter_map(|(group, _)| self.rules(*group).ingress.fixed_limit())
                .map(u64::from)
                .sum(),
            self.plan.buffer.ingress_pools[slice].into(),
        );
        if fixed > pool {
            let what = format!(
                "{filling} can fill together, and their static limits add up to {}, in a shared pool of {}; they would leave no room for other ports and priorities",
                self.size(fixed),
                self.size(pool)
            );
            notes.add(
                Warning,
                "buffer_overcommitted",
                place,
                what,
                format!("lower `switch.queues.{priority}.pfc.xoff`, or use `alpha`"),
            );
        }
    }
}
