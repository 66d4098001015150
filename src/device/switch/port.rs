//! The state of one switch port, in both directions.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::buffer::{CellSize, Occupancy, PriorityGroup};
use super::fast_path_limits::FastPathDepths;
use super::memory::{Fifo, Memory};
use crate::device::scheduler::EgressScheduler;
use crate::device::{DropLog, DropReason, Kind, Mac, Options, Output, Packet, priorities};
use crate::fabric::switch::PortRules;
use crate::scenario::qos::ROCE_PRIORITY;
use crate::scenario::switch::WatchdogAction;
use crate::topology::PortId;
use crate::units::Time;

#[derive(Debug, Clone)]
#[repr(C, align(128))]
pub(super) struct Port {
    pub mac: Mac,
    /// The deepest queue since the last sample, in cells.
    pub recent_peak: u32,
    /// A bit for each queue that holds frames.
    pub backlog: u8,
    /// Whether the port has a transmit timer, or is starting a frame at this moment.
    pub is_scheduled: bool,
    /// The slice of the buffer that the port's priority groups draw from.
    pub slice: u8,
    /// Whether the port has ever marked or dropped, or its watchdog has fired. Until then `cold`
    /// need not be read for any of those.
    pub has_cold_events: bool,
    pub priorities: ByPriority,
    pub rules: Arc<PortRules>,
    pub cold: Box<ColdState>,
}

/// Indexed by priority. The usual RoCE priority is stored first, so that a processor which fetches
/// cache lines in pairs gets it with the head of the port.
#[derive(Debug, Clone)]
pub(super) struct ByPriority(pub [PortPriority; 8]);

impl Index<usize> for ByPriority {
    type Output = PortPriority;
    #[inline(always)]
    fn index(&self, priority: usize) -> &PortPriority {
        &self.0[(priority ^ ROCE_PRIORITY) % 8]
    }
}

impl IndexMut<usize> for ByPriority {
    #[inline(always)]
    fn index_mut(&mut self, priority: usize) -> &mut PortPriority {
        &mut self.0[(priority ^ ROCE_PRIORITY) % 8]
    }
}

/// One priority of a port, on one cache line: its egress queue and its ingress group.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct PortPriority {
    pub queue: Queue,
    pub group: PriorityGroup,
}

/// An egress queue.
#[derive(Debug, Clone, Copy)]
pub(super) struct Queue {
    pub fifo: Fifo,
    pub depth: Occupancy,
    pub fast_path: FastPathDepths,
    /// The bytes that the port has begun to send on this priority, as the wire counts them.
    pub wire_bytes: u64,
}

const _: () = assert!(size_of::<PortPriority>() == 64);

/// The state that an uncongested port does not touch.
#[derive(Debug, Clone)]
#[repr(C)]
pub(super) struct ColdState {
    /// By priority, the deepest queue that a frame has left since the last observation, in cells.
    /// A queue is deepest just before a frame leaves it, or now.
    pub watermarks: [u32; 8],
    pub scheduler: EgressScheduler,
    /// When the port's earliest PFC timer is due.
    pub pfc_timer: Time,
    /// By priority.
    pub marks: [u64; 8],
    pub first_mark: Time,
    pub drops: DropLog,
    /// By priority. Empty until the watchdog first fires.
    pub watchdog: Vec<WatchdogState>,
    /// By priority, those of the queued frames that have any. Empty until one does.
    pub options: Vec<VecDeque<Options>>,
    pub trims: u64,
    /// The part of a frame that periodic loss has yet to take.
    pub loss_due: f64,
}

/// What a port's PFC watchdog has done on one priority.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WatchdogState {
    /// How many storms it has detected.
    pub count: u64,
    /// When it detected the first.
    pub first: Time,
    /// The action in force, from a storm's detection to the queue's restoration.
    pub action: Option<WatchdogAction>,
    /// When the last detection or restoration was.
    pub changed: Time,
}

impl Port {
    pub fn new(mac: Mac, rules: &Arc<PortRules>, slice: u8) -> Self {
        let queue = Queue {
            fifo: Fifo::EMPTY,
            depth: Occupancy::default(),
            fast_path: FastPathDepths::default(),
            wire_bytes: 0,
        };
        let cold = ColdState {
            watermarks: [0; 8],
            scheduler: EgressScheduler::default(),
            pfc_timer: Time::NEVER,
            marks: [0; 8],
            first_mark: Time::NEVER,
            drops: DropLog::default(),
            watchdog: Vec::new(),
            options: Vec::new(),
            trims: 0,
            loss_due: 0.0,
        };
        Self {
            mac,
            recent_peak: 0,
            backlog: 0,
            is_scheduled: false,
            slice,
            has_cold_events: false,
            priorities: ByPriority([PortPriority { queue, group: PriorityGroup::default() }; 8]),
            rules: Arc::clone(rules),
            cold: Box::new(cold),
        }
    }

    pub fn set_rules(&mut self, rules: &Arc<PortRules>) {
        self.rules = Arc::clone(rules);
        (0..8).for_each(|priority| self.cache_thresholds(priority));
    }

    /// Copies to a priority's cache line what every frame needs of its rules.
    pub fn cache_thresholds(&mut self, priority: usize) {
        let rules = &self.rules.queues[priority];
        let watchdog_drops = self.watchdog_drops(priority);
        let PortPriority { queue, group } = &mut self.priorities[priority];
        group.occupancy.reserved = rules.ingress.reserved;
        queue.depth.reserved = rules.egress.reserved;
        queue.fast_path = FastPathDepths::new(rules, watchdog_drops);
    }

    /// Sets CE on a packet, and counts the mark. `ecn` decides which packets.
    pub fn mark(&mut self, now: Time, priority: usize, packet: &mut Packet) {
        packet.flags |= Packet::ECN_CE;
        self.has_cold_events = true;
        self.cold.marks[priority] += 1;
        self.cold.first_mark = self.cold.first_mark.min(now);
    }

    #[inline(always)]
    pub fn transmit(&mut self, now: Time, priority: usize, packet: &Packet, out: &mut impl Output) {
        self.priorities[priority].queue.wire_bytes += u64::from(packet.wire_bytes());
        self.mac.transmit(now, packet, out);
    }

    /// Call it before a frame leaves the queue.
    #[inline(always)]
    pub fn raise_watermark(&mut self, priority: usize) {
        let watermark = &mut self.cold.watermarks[priority % 8];
        *watermark = self.priorities[priority].queue.depth.cells.max(*watermark);
    }

    /// The cells in the deepest queue now.
    #[inline]
    pub fn deepest_queue(&self) -> u32 {
        let depth = |priority: usize| self.priorities[priority].queue.depth.cells;
        priorities(self.backlog).map(depth).max().unwrap_or(0)
    }

    /// The probability that `loss` takes the frame that has just arrived.
    #[inline(always)]
    pub fn loss_of_arrival(&mut self) -> f64 {
        if !self.rules.has_periodic_loss {
            return self.rules.loss;
        }
        let due = self.cold.loss_due + self.rules.loss;
        self.cold.loss_due = due.fract();
        due.trunc()
    }

    pub fn count_drop(&mut self, now: Time, priority: usize, reason: DropReason, kind: Kind) {
        self.has_cold_events = true;
        self.cold.drops.record(now, priority, reason, kind);
    }

    pub fn watchdog_state(&self, priority: usize) -> WatchdogState {
        self.cold.watchdog.get(priority).copied().unwrap_or_default()
    }

    /// Whether the watchdog is dropping all frames for a queue.
    #[inline]
    pub fn watchdog_drops(&self, priority: usize) -> bool {
        self.has_cold_events && self.watchdog_state(priority).action == Some(WatchdogAction::Drop)
    }

    /// Whether the transmitter is free and the priority is not paused.
    #[inline(always)]
    pub fn is_idle(&self, now: Time, priority: usize) -> bool {
        self.mac.busy_until <= now && self.mac.paused >> priority & 1 == 0
    }

    /// Whether a PFC frame is pending, or a queue that is not paused holds frames.
    #[inline(always)]
    pub fn has_frame_to_send(&self) -> bool {
        self.mac.pfc_pending | self.backlog & !self.mac.paused != 0
    }

    /// The key by which load balancing sorts ports: whether the priority is paused, and then how
    /// long its queue would take to drain.
    #[inline]
    pub fn load(&self, now: Time, priority: usize, cell_size: CellSize) -> (bool, Time) {
        let queued = cell_size.bytes_of(self.priorities[priority].queue.depth.cells);
        (self.mac.paused >> priority & 1 != 0, self.mac.time_to_drain(now, queued))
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
        let queue = &mut self.priorities[priority].queue;
        self.backlog |= 1 << priority;
        self.recent_peak = self.recent_peak.max(queue.depth.cells);
        memory.push(&mut queue.fifo, packet, from as PortId, cells)
    }
}
