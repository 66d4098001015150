//! A store-and-forward switch with a shared buffer. A frame is charged to its ingress group and
//! its egress queue from its admission to the start of its departure.

mod forward;
mod memory;
mod pools;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use memory::{Fifo, Memory};
use pools::{Group, Pool, Slice};

use super::counters::Closest;
use super::scheduler::Scheduler;
use super::{DropLog, Mac, Output, PortCounters, Reading, Stamp, prefetch, priorities};
use crate::fabric::switch::PortRules;
use crate::fabric::{BufferPlan, Fabric};
use crate::scenario::qos::ROCE_PRIORITY;
use crate::topology::hash::{self, Purpose, Random};
use crate::topology::{NodeId, PortId, RouteTable};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct Switch {
    wake: Time,
    ports: Vec<Port>,
    /// Priority by priority, so that the few in use lie together.
    groups: Vec<Group>,
    queues: Vec<Queue>,
    slices: Vec<Slice>,
    egress_pool: Pool,
    memory: Memory,
    cells: Cells,
    routes: Arc<RouteTable>,
    /// When each port that has more to send comes free.
    departures: BinaryHeap<Reverse<Stamp>>,
    pfc_timers: BinaryHeap<Reverse<(Time, PortId)>>,
    random: Random,
}

#[derive(Debug, Clone)]
#[repr(align(128))]
struct Port {
    mac: Mac,
    rules: Arc<PortRules>,
    /// A bit for each queue that holds frames.
    backlog: u8,
    /// Whether it is in `departures`.
    waiting: bool,
    slice: u8,
    /// The deepest queue since the last reading.
    recent_peak: u32,
    rarely: Box<Rarely>,
}

/// What an uncongested port does not touch.
#[derive(Debug, Clone)]
struct Rarely {
    scheduler: Scheduler,
    /// Its earliest entry in `pfc_timers`.
    pfc_timer: Time,
    earlier_peak: u32,
    marks: u64,
    first_mark: Time,
    drops: DropLog,
}

#[derive(Debug, Clone, Copy)]
struct Queue {
    fifo: Fifo,
    depth: u32,
}

/// Frame bytes to cells without a division.
#[derive(Debug, Clone, Copy)]
struct Cells {
    size: u32,
    round_up: u32,
    reciprocal: u64,
}

impl Cells {
    fn new(plan: &BufferPlan) -> Self {
        let reciprocal = (1u64 << 32).div_ceil(plan.cell.into());
        Self { size: plan.cell, round_up: plan.cell_overhead + plan.cell - 1, reciprocal }
    }

    #[inline]
    fn of(self, frame: u16) -> u32 {
        ((u64::from(u32::from(frame) + self.round_up) * self.reciprocal) >> 32) as u32
    }

    fn bytes(self, cells: u32) -> u64 {
        u64::from(cells) * u64::from(self.size)
    }
}

impl Switch {
    pub(super) fn new(fabric: &Fabric, id: NodeId) -> Self {
        let plan = fabric.switch(id);
        let port = |((cable, rules), &slice)| Port {
            mac: Mac::new(cable),
            rules: Arc::clone(rules),
            backlog: 0,
            waiting: false,
            slice,
            recent_peak: 0,
            rarely: Box::new(Rarely {
                scheduler: Scheduler::default(),
                pfc_timer: Time::NEVER,
                earlier_peak: 0,
                marks: 0,
                first_mark: Time::NEVER,
                drops: DropLog::default(),
            }),
        };
        let mut switch = Self {
            wake: Time::NEVER,
            ports: fabric
                .cables(id)
                .iter()
                .zip(&plan.ports)
                .zip(&plan.buffer.slice_of)
                .map(port)
                .collect(),
            groups: vec![Group::default(); 8 * plan.ports.len()],
            queues: vec![Queue { fifo: Fifo::EMPTY, depth: 0 }; 8 * plan.ports.len()],
            slices: Vec::new(),
            egress_pool: Pool::default(),
            memory: Memory::new(),
            cells: Cells::new(&plan.buffer),
            routes: Arc::clone(fabric.routes.table(id)),
            departures: BinaryHeap::with_capacity(plan.ports.len()),
            pfc_timers: BinaryHeap::new(),
            random: hash::stream(fabric.seed, Purpose::Node, id.into()),
        };
        switch.empty_pools(&plan.buffer);
        switch
    }

    fn empty_pools(&mut self, plan: &BufferPlan) {
        let pool = |size| Pool { size, used: 0 };
        let headroom = pool(plan.headroom_pool.unwrap_or(u32::MAX));
        self.slices =
            plan.ingress_pools.iter().map(|&size| Slice { shared: pool(size), headroom }).collect();
        self.egress_pool = pool(plan.egress_pool);
    }

    pub(super) fn reconfigure(
        &mut self,
        now: Time,
        fabric: &Fabric,
        id: NodeId,
        out: &mut impl Output,
    ) {
        let plan = fabric.switch(id);
        self.routes = Arc::clone(fabric.routes.table(id));
        self.empty_pools(&plan.buffer);
        for (number, rules) in plan.ports.iter().enumerate() {
            self.ports[number].rules = Arc::clone(rules);
            // New reservations change how much of what is stored counts as shared.
            for (priority, rules) in rules.queues.iter().enumerate() {
                let index = self.index(number, priority);
                let slice = &mut self.slices[usize::from(self.ports[number].slice)];
                slice.shared.used += rules.ingress.shared(self.groups[index].held);
                slice.headroom.used += self.groups[index].headroom;
                self.egress_pool.used += rules.egress.shared(self.queues[index].depth);
            }
        }
        for number in 0..self.ports.len() {
            priorities(self.ports[number].mac.holding)
                .for_each(|p| self.consider_resume(now, number, p, out));
        }
    }

    /// Begins to fetch the ports, if they are `cold` and most will be needed.
    #[inline]
    pub fn prefetch(&self, arrivals: usize, cold: bool) {
        if cold && arrivals >= self.ports.len() {
            let roce = self.index(0, ROCE_PRIORITY)..self.index(0, ROCE_PRIORITY + 1);
            prefetch(&self.ports, usize::MAX);
            prefetch(&self.groups[roce.clone()], usize::MAX);
            prefetch(&self.queues[roce], usize::MAX);
        }
    }

    #[inline]
    fn index(&self, port: usize, priority: usize) -> usize {
        priority * self.ports.len() + port
    }

    fn port(&self, port: PortId) -> &Port {
        &self.ports[usize::from(port)]
    }

    pub(super) fn mac(&self, port: PortId) -> &Mac {
        &self.port(port).mac
    }

    pub(super) fn drops(&self, port: PortId) -> &DropLog {
        &self.port(port).rarely.drops
    }

    pub fn first_mark(&self) -> Time {
        self.ports.iter().map(|port| port.rarely.first_mark).min().unwrap_or(Time::NEVER)
    }

    /// The egress port that an ingress group mostly waits on.
    pub fn blocker(&self, port: PortId, priority: usize) -> PortId {
        self.groups[self.index(port.into(), priority)].blocker
    }

    pub(super) fn reading(&self, port: PortId, now: Time) -> Reading {
        let Port { mac, rarely, recent_peak, .. } = self.port(port);
        let peak_queue_bytes = self.cells.bytes(*recent_peak);
        Reading {
            marks: rarely.marks,
            drops: rarely.drops.total(),
            peak_queue_bytes,
            ..mac.reading(now)
        }
    }

    pub(super) fn restart_peak(&mut self, number: PortId) {
        let depth = |priority| self.queues[self.index(number.into(), priority)].depth;
        let deepest = priorities(self.port(number).backlog).map(depth).max().unwrap_or(0);
        let port = &mut self.ports[usize::from(number)];
        port.rarely.earlier_peak = port.rarely.earlier_peak.max(port.recent_peak);
        port.recent_peak = deepest;
    }

    pub(super) fn counters(&self, number: PortId) -> PortCounters {
        let port = self.port(number);
        let group = |priority| &self.groups[self.index(number.into(), priority)];
        let most =
            |cells: &dyn Fn(usize) -> u32| self.cells.bytes((0..8).map(cells).max().unwrap_or(0));
        let closest = priorities(port.rules.pause.lossless).filter_map(|priority| {
            let (held, xoff) = Some(group(priority).closest).filter(|(held, _)| *held > 0)?;
            Some(Closest {
                priority: priority as u8,
                held: self.cells.bytes(held),
                xoff: self.cells.bytes(xoff),
            })
        });
        PortCounters {
            peak_queue: self.cells.bytes(port.recent_peak.max(port.rarely.earlier_peak)),
            peak_ingress: most(&|priority| group(priority).peak),
            peak_headroom: most(&|priority| group(priority).peak_headroom),
            headroom: most(&|priority| port.rules.queues[priority].headroom),
            closest: closest.reduce(Closest::nearer),
        }
    }

    /// Every count of cells, summed. All must be zero once the traffic has drained.
    #[cfg(test)]
    pub fn cells_in_use(&self) -> u64 {
        let groups = self.groups.iter().map(|group| group.held + group.headroom);
        let pools = self.slices.iter().map(|slice| slice.shared.used + slice.headroom.used);
        let queues = self.queues.iter().map(|queue| queue.depth);
        groups.chain(pools).chain(queues).chain([self.egress_pool.used]).map(u64::from).sum()
    }
}
