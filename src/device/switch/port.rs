//! The state of one switch port, in both directions.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::memory::{Fifo, Memory};
use super::pools::{Group, Holding};
use super::watchdog::WatchdogState;
use crate::device::scheduler::Scheduler;
use crate::device::{DropLog, DropReason, Mac, Packet};
use crate::fabric::switch::PortRules;
use crate::scenario::qos::ROCE_PRIORITY;
use crate::topology::PortId;
use crate::units::Time;

#[derive(Debug, Clone)]
#[repr(C, align(128))]
pub(super) struct Port {
    pub mac: Mac,
    /// The deepest queue since the last reading.
    pub recent_peak: u32,
    /// A bit for each queue that holds frames.
    pub backlog: u8,
    /// Whether a timer is set for when it comes free.
    pub waiting: bool,
    pub slice: u8,
    /// Whether it has ever marked, dropped or been stormed, which spares a look at `rarely`.
    pub eventful: bool,
    pub lanes: Lanes,
    pub rules: Arc<PortRules>,
    pub rarely: Box<Rarely>,
}

/// Indexed by priority. The usual RoCE priority is stored first, so that a processor which fetches
/// cache lines in pairs gets it with the head of the port.
#[derive(Debug, Clone)]
pub(super) struct Lanes(pub [Lane; 8]);

impl Index<usize> for Lanes {
    type Output = Lane;
    #[inline(always)]
    fn index(&self, priority: usize) -> &Lane {
        &self.0[(priority ^ ROCE_PRIORITY) % 8]
    }
}

impl IndexMut<usize> for Lanes {
    #[inline(always)]
    fn index_mut(&mut self, priority: usize) -> &mut Lane {
        &mut self.0[(priority ^ ROCE_PRIORITY) % 8]
    }
}

/// One priority of a port, on one cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lane {
    pub queue: Queue,
    pub group: Group,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Queue {
    pub fifo: Fifo,
    pub depth: Holding,
    /// The depths short of which its rules need no look, on enqueue and on dequeue.
    pub judged_from: u32,
    pub marked_above: u32,
}

impl Queue {
    #[inline(always)]
    pub fn is_calm(&self) -> bool {
        self.depth.cells < self.judged_from
    }
}

/// What an uncongested port does not touch.
#[derive(Debug, Clone)]
pub(super) struct Rarely {
    pub scheduler: Scheduler,
    /// Its earliest PFC timer.
    pub pfc_timer: Time,

    pub marks: u64,
    pub first_mark: Time,
    pub drops: DropLog,
    /// By priority. Empty until the watchdog first fires.
    pub storms: Vec<WatchdogState>,
}

impl Port {
    /// Marks a packet that can be marked and is not yet.
    pub fn mark(&mut self, now: Time, packet: &mut Packet) {
        if packet.has(Packet::ECN_CAPABLE) && !packet.has(Packet::ECN_CE) {
            packet.flags |= Packet::ECN_CE;
            self.eventful = true;
            self.rarely.marks += 1;
            self.rarely.first_mark = self.rarely.first_mark.min(now);
        }
    }

    pub fn new(mac: Mac, rules: &Arc<PortRules>, slice: u8) -> Self {
        let queue =
            Queue { fifo: Fifo::EMPTY, depth: Holding::default(), judged_from: 0, marked_above: 0 };
        let rarely = Rarely {
            scheduler: Scheduler::default(),
            pfc_timer: Time::NEVER,

            marks: 0,
            first_mark: Time::NEVER,
            drops: DropLog::default(),
            storms: Vec::new(),
        };
        Self {
            mac,
            rules: Arc::clone(rules),
            rarely: Box::new(rarely),
            recent_peak: 0,
            backlog: 0,
            waiting: false,
            slice,
            eventful: false,
            lanes: Lanes([Lane { queue, group: Group::default() }; 8]),
        }
    }

    pub fn set_rules(&mut self, rules: &Arc<PortRules>) {
        self.rules = Arc::clone(rules);
        (0..8).for_each(|priority| self.set_thresholds(priority));
    }

    pub fn set_thresholds(&mut self, priority: usize) {
        let rules = &self.rules.queues[priority];
        let discards = self.discards(priority);
        let Lane { queue, group } = &mut self.lanes[priority];
        (group.held.reserved, queue.depth.reserved) =
            (rules.ingress.reserved, rules.egress.reserved);
        let random_from = rules.wred.kmin.min(rules.mark_on_enqueue.kmin);
        queue.judged_from = if rules.egress.is_unlimited() && !discards { random_from } else { 0 };
        queue.marked_above = rules.mark_on_dequeue.kmin;
    }

    pub fn discard(&mut self, now: Time, priority: usize, reason: DropReason) {
        self.eventful = true;
        self.rarely.drops.record(now, priority, reason);
    }

    /// Timers run before arrivals, so a free port has nothing else that it could be sending. A
    /// frame that finds it so is held for no time, and need not be charged.
    #[inline(always)]
    pub fn is_idle(&self, now: Time, priority: usize) -> bool {
        self.mac.busy_until <= now && self.mac.paused >> priority & 1 == 0
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.mac.due | self.backlog & !self.mac.paused != 0
    }

    /// Queues a frame whose cells have been charged, and returns the stored copy.
    #[inline(always)]
    pub fn enqueue<'a>(
        &mut self,
        priority: usize,
        memory: &'a mut Memory,
        packet: &Packet,
        from: usize,
        cells: u32,
    ) -> &'a mut Packet {
        let queue = &mut self.lanes[priority].queue;
        self.backlog |= 1 << priority;
        self.recent_peak = self.recent_peak.max(queue.depth.cells);
        memory.push(&mut queue.fifo, packet, from as PortId, cells)
    }
}
