//! A store-and-forward switch with a shared buffer. A frame is charged to its ingress group and
//! its egress queue from its admission to the start of its departure.

mod egress;
mod ingress;
mod memory;
mod pools;
mod port;
mod steering;
mod watchdog;

use egress::Timers;
use memory::Memory;
use pools::{Calm, Pool, Slice};
use port::{Lane, Port};
use rand::RngExt;
use steering::Steering;
use watchdog::WatchdogState;

use super::counters::Closest;
use super::{
    CounterSample, Device, DropLog, Mac, Output, Packet, PortCounters, prefetch, priorities,
};
use crate::fabric::faults::Impairment;
use crate::fabric::port::Classifier;
use crate::fabric::switch::RedCurve;
use crate::fabric::{BufferPlan, Fabric, wire};

use crate::scenario::limits;
use crate::topology::hash::{self, Purpose, Random};
use crate::topology::{NodeId, PortId, RouteTable};
use crate::units::Time;

const MOST_SLICES: usize = limits::SLICES as usize;

#[derive(Debug, Clone)]
pub(crate) struct Switch {
    timers: Timers,
    ports: Vec<Port>,
    routes: RouteTable,
    steering: Option<Box<Steering>>,
    cells: Cells,
    /// The largest frame that every port is sure to pass.
    safe_frame: u16,
    /// That is 0 while faults make any port lose frames, and otherwise this.
    safe_by_rules: u16,
    lossy_ports: u16,
    calm: Calm,
    /// While the egress pool holds less than this, every group is calm and none need be looked at.
    /// It follows from the most that any group has held, and from the egress queues' reservations.
    all_calm_below: u32,
    highest_peak: u32,
    egress_reserved: u32,
    slice_count: usize,
    /// The classifier of every port, if they agree.
    classifier: Option<Classifier>,
    /// As many as there can be. The unused ones are empty.
    slices: [Slice; MOST_SLICES],
    egress_pool: Pool,
    memory: Memory,
    random: Random,
    /// Two readers restart each port's peak: the series and an observer. These are the peaks that
    /// each has yet to see of those that the other ended. It is empty until there is an observer.
    unseen_peaks: Vec<[u32; 2]>,
}

impl Device for Switch {
    #[inline(always)]
    fn wake(&self) -> Time {
        self.timers.wake
    }

    #[inline(always)]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        self.run_timer(now, out);
    }

    #[inline(always)]
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output) {
        self.receive(now, port.into(), packet, out);
    }
}

/// Draws against a ramp. Nothing is drawn up to Kmin.
#[inline]
fn strikes(ramp: &RedCurve, depth: u32, random: &mut Random) -> bool {
    depth > ramp.kmin && random.random::<f64>() < ramp.probability(depth)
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
    pub(super) fn new(fabric: &Fabric, id: NodeId, mailboxes: &[u32]) -> Self {
        let plan = fabric.switch(id);
        let port = |((cable, rules), &slice)| Port::new(Mac::new(cable, mailboxes), rules, slice);
        let mut switch = Self {
            timers: Timers::new(plan.ports.len()),
            ports: fabric
                .cables(id)
                .iter()
                .zip(&plan.ports)
                .zip(&plan.buffer.slice_of)
                .map(port)
                .collect(),
            routes: fabric.routes.table(id).clone(),
            steering: Steering::new(fabric, id),
            safe_by_rules: 0,
            lossy_ports: 0,
            cells: Cells::new(&plan.buffer),
            safe_frame: 0,
            calm: Calm::default(),
            all_calm_below: 0,
            highest_peak: 0,
            egress_reserved: 0,
            slice_count: plan.buffer.ingress_pools.len(),
            classifier: None,
            slices: Default::default(),
            egress_pool: Pool::default(),
            memory: Memory::new(),
            unseen_peaks: Vec::new(),
            random: hash::stream(fabric.seed, Purpose::Node, id.into()),
        };
        switch.set_rules(fabric, id);
        switch
    }

    fn set_rules(&mut self, fabric: &Fabric, id: NodeId) {
        let plan = fabric.switch(id);
        let pool = |size| Pool { size, used: 0 };
        self.safe_by_rules = (plan
            .ports
            .iter()
            .map(|port| if port.loss > 0.0 { 0 } else { port.mtu + wire::ETHERNET })
            .min()
            .unwrap_or(0)) as u16;
        self.calm = Calm::under(
            plan.ports.iter().flat_map(|port| &port.queues).map(|queue| &queue.ingress),
        );
        let mut classifiers = plan.ports.iter().map(|port| &port.classifier);
        self.classifier =
            classifiers.next().filter(|first| classifiers.all(|next| next == *first)).cloned();
        self.egress_pool = pool(plan.buffer.egress_pool);
        for (slice, &size) in self.slices.iter_mut().zip(&plan.buffer.ingress_pools) {
            *slice = Slice {
                shared: pool(size),
                headroom: pool(plan.buffer.headroom_pool.unwrap_or(u32::MAX)),
            };
        }
        // New reservations change how much of what is stored counts as shared.
        for (port, rules) in self.ports.iter_mut().zip(&plan.ports) {
            port.set_rules(rules);
            let slice = &mut self.slices[usize::from(port.slice)];
            for Lane { queue, group } in &port.lanes.0 {
                slice.shared.used += group.held.shared();
                slice.headroom.used += group.headroom;
                self.egress_pool.used += queue.depth.shared();
            }
        }
        self.egress_reserved = plan
            .ports
            .iter()
            .flat_map(|port| &port.queues)
            .map(|queue| queue.egress.reserved)
            .sum();
        self.set_shortcuts();
    }

    /// Takes in that a group has held `cells`.
    fn note_peak(&mut self, cells: u32) {
        if cells > self.highest_peak {
            self.highest_peak = cells;
            self.set_shortcuts();
        }
    }

    fn set_shortcuts(&mut self) {
        self.safe_frame = if self.lossy_ports > 0 { 0 } else { self.safe_by_rules };
        let most = self.highest_peak + self.cells.of(self.safe_frame);
        let below =
            self.slices[..self.slice_count].iter().map(|slice| self.calm.below(slice, most)).min();
        self.all_calm_below = below.unwrap_or(0).saturating_sub(self.egress_reserved);
    }

    pub(super) fn reconfigure(
        &mut self,
        now: Time,
        fabric: &Fabric,
        id: NodeId,
        out: &mut impl Output,
    ) {
        let old: Vec<_> = self.ports.iter().map(|port| port.rules.pause).collect();
        self.set_rules(fabric, id);
        for (number, old) in old.iter().enumerate() {
            let port = &mut self.ports[number];
            port.mac.reconfigure(now, old, &port.rules.pause);
            self.timers.expect_pfc(now, port, number);
            self.offer(now, number, out);
            priorities(self.ports[number].mac.holding)
                .for_each(|p| self.consider_resume(now, number, p, out));
        }
    }

    pub(super) fn impair(
        &mut self,
        now: Time,
        number: usize,
        faults: Impairment,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        self.lossy_ports -= u16::from(port.mac.is_lossy());
        port.mac.impair(now, faults, &port.rules.pause);
        self.lossy_ports += u16::from(port.mac.is_lossy());
        self.timers.expect_pfc(now, port, number);
        self.set_shortcuts();
        self.offer(now, number, out);
    }

    pub(super) fn reroute(&mut self, routes: &RouteTable) {
        self.routes = routes.clone();
    }

    /// Begins to fetch the ports and their oldest frames, if so many `arrivals` will need most of
    /// them. It tells `sends_to` each port's mailbox.
    #[inline]
    pub fn prefetch(&self, arrivals: usize, sends_to: impl Fn(u32)) {
        if 2 * arrivals < self.ports.len() {
            return;
        }
        self.ports.iter().for_each(|port| prefetch(std::slice::from_ref(port), 2));
        for port in &self.ports {
            self.memory.prefetch(port.lanes.0[0].queue.fifo);
            sends_to(port.mac.peer);
        }
    }

    fn port(&self, port: PortId) -> &Port {
        &self.ports[usize::from(port)]
    }

    pub(super) fn mac_mut(&mut self, port: PortId) -> &mut Mac {
        &mut self.ports[usize::from(port)].mac
    }

    pub(super) fn mac(&self, port: PortId) -> &Mac {
        &self.port(port).mac
    }

    pub(super) fn drops(&self, port: PortId) -> &DropLog {
        &self.port(port).rarely.drops
    }

    pub fn first_mark(&self, port: PortId) -> Time {
        self.port(port).rarely.first_mark
    }

    /// What a port's watchdog has done, by priority.
    pub fn storms(&self, port: PortId) -> &[WatchdogState] {
        &self.port(port).rarely.storms
    }

    /// The ingress port of each frame in an egress queue.
    pub fn sources(&self, port: PortId, priority: usize) -> impl Iterator<Item = PortId> {
        self.memory.sources(self.port(port).lanes[priority].queue.fifo)
    }

    /// The egress port that an ingress group mostly waits on.
    pub fn blocker(&self, port: PortId, priority: usize) -> PortId {
        self.port(port).lanes[priority].group.blocker
    }

    #[inline]
    pub(super) fn reading(&self, port: PortId, now: Time) -> CounterSample {
        let unseen = self.unseen_peaks.get(usize::from(port)).map_or(0, |unseen| unseen[0]);
        let port = self.port(port);
        let mut reading = CounterSample {
            peak_queue_bytes: self.cells.bytes(port.recent_peak.max(unseen)),
            ..port.mac.reading(now)
        };
        for priority in priorities(port.rules.pause.lossless) {
            let group = &port.lanes[priority].group;
            if group.peak > 0 && group.held.cells + group.headroom >= reading.ingress[0] {
                let xoff =
                    self.slices[usize::from(port.slice)].xoff(group, &port.rules.queues[priority]);
                reading.ingress = [group.held.cells + group.headroom, xoff + 1];
            }
        }
        if port.eventful {
            (reading.marks, reading.drops) = (port.rarely.marks, port.rarely.drops.total());
        }
        reading
    }

    pub(super) fn take_readings(&mut self, now: Time, readings: &mut Vec<CounterSample>) {
        for number in 0..self.ports.len() as PortId {
            readings.push(self.reading(number, now));
            let peak = self.end_peak(number);
            if let Some(unseen) = self.unseen_peaks.get_mut(usize::from(number)) {
                *unseen = [0, unseen[1].max(peak)];
            }
        }
    }

    pub(super) fn take_watermark(&mut self, number: PortId) -> (u64, u64) {
        self.unseen_peaks.resize(self.ports.len(), [0; 2]);
        let peak = self.end_peak(number);
        let unseen = &mut self.unseen_peaks[usize::from(number)];
        let [_, missed] = std::mem::replace(unseen, [unseen[0].max(peak), 0]);
        (self.cells.bytes(peak.max(missed)), self.cells.bytes(self.port(number).recent_peak))
    }

    /// Gives a port's peak, and starts the next from its present depth.
    fn end_peak(&mut self, number: PortId) -> u32 {
        let port = &mut self.ports[usize::from(number)];
        let deepest = priorities(port.backlog)
            .map(|priority| port.lanes[priority].queue.depth.cells)
            .max()
            .unwrap_or(0);
        std::mem::replace(&mut port.recent_peak, deepest)
    }

    pub(super) fn counters(&self, number: PortId) -> PortCounters {
        let port = self.port(number);
        let group = |priority: usize| &port.lanes[priority].group;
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
            peak_ingress: most(&|priority| group(priority).peak),
            peak_headroom: most(&|priority| group(priority).peak_headroom),
            headroom: most(&|priority| port.rules.queues[priority].headroom),
            closest: closest.reduce(Closest::nearer),
        }
    }

    /// Every count of cells, summed. All must be zero once the traffic has drained.
    #[cfg(test)]
    pub fn cells_in_use(&self) -> u64 {
        let lanes = self.ports.iter().flat_map(|port| &port.lanes.0);
        let held = lanes
            .map(|Lane { queue, group }| queue.depth.cells + group.held.cells + group.headroom);
        let pools = self.slices.iter().map(|slice| slice.shared.used + slice.headroom.used);
        held.chain(pools).chain([self.egress_pool.used]).map(u64::from).sum()
    }
}
