//! A partition: the nodes of one thread, and how they run through one window.

use super::arrivals::{Arrival, ArrivalSorter};
use super::inboxes::Inboxes;
use super::tap::Tap;
use super::window::{Window, WindowGrid};
use super::{Model, WorkloadRecords};
use crate::device::{
    CounterSample, Device, Host, HostEvent, Node, NodeChange, Output, Packet, Stamp, prefetch,
};
use crate::topology::NodeId;
use crate::units::Time;

/// Fewer nodes than this stay in cache from one window to the next.
const MIN_NODES_TO_PREFETCH: usize = 64;
/// So do any number of nodes, in windows with fewer visits and arrivals than this.
const MIN_WORK_TO_PREFETCH: usize = 128;

/// A node's address for arrivals: its partition, and its index there.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mailbox(pub u32);

impl Mailbox {
    const INDEX_BITS: u32 = 24;
    /// The partition number that stands for taps. A tapped port sends there, so other ports pay
    /// nothing for the feature.
    pub const TAPS: usize = 255;

    pub fn new(partition: usize, index: usize) -> Self {
        Self((partition << Self::INDEX_BITS | index) as u32)
    }

    pub fn partition(self) -> usize {
        self.0 as usize >> Self::INDEX_BITS
    }

    pub fn index(self) -> u32 {
        self.0 % (1 << Self::INDEX_BITS)
    }
}

/// Arrivals on their way from one partition to the nodes of another.
#[derive(Debug, Clone)]
pub(super) struct RemoteArrivals {
    pub arrivals: Vec<(u32, Arrival)>,
    pub earliest: Time,
}

/// Aligned so that no two threads write to one cache line.
#[derive(Debug, Clone)]
#[repr(align(128))]
pub(super) struct Partition {
    pub nodes: Vec<Node>,
    first_mailbox: u32,
    /// By side.
    pub inboxes: [Inboxes; 2],
    /// By the partition that they go to.
    pub outgoing: Vec<RemoteArrivals>,
    /// What the hosts reported in this window.
    host_events: Vec<HostEvent>,
    /// By side, and then by the partition that they come from.
    pub incoming: [Vec<RemoteArrivals>; 2],
    pub records: WorkloadRecords,
    /// Trigger signals for the scheduler to deliver, each as its time, its host and its trigger.
    pub signals: Vec<(Time, NodeId, u32)>,
    pub taps: Vec<Tap>,
    /// The latest sample of each port.
    pub samples: Vec<CounterSample>,
    /// The nodes with work in this window.
    active: Vec<u32>,
    /// By side: the visits and arrivals of the last window.
    last_work: [usize; 2],
    sorter: ArrivalSorter,
}

/// Where a partition's nodes put what they send.
#[derive(Debug)]
struct PartitionOutput<'a> {
    /// The mailbox of the partition's first node.
    first_mailbox: u32,
    inboxes: &'a mut Inboxes,
    outgoing: &'a mut [RemoteArrivals],
    host_events: &'a mut Vec<HostEvent>,
    taps: &'a mut [Tap],
}

impl PartitionOutput<'_> {
    #[inline(never)]
    fn send_remote(&mut self, to: Mailbox, stamp: Stamp, packet: &Packet) {
        if to.partition() == Mailbox::TAPS {
            let mailbox = self.taps[to.index() as usize].record(stamp, packet);
            return self.send(stamp, mailbox, packet);
        }
        let remote = &mut self.outgoing[to.partition()];
        remote.earliest = remote.earliest.min(stamp.time());
        // Another core read these lines last, and must give them up.
        branches::prefetch_write_data::<_, 0>(remote.arrivals.as_ptr_range().end.wrapping_add(8));
        remote.arrivals.push((to.index(), Arrival { stamp, packet: *packet }));
    }
}

impl Output for PartitionOutput<'_> {
    #[inline(always)]
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet) {
        if !self.inboxes.push(mailbox.wrapping_sub(self.first_mailbox), stamp, packet) {
            self.send_remote(Mailbox(mailbox), stamp, packet);
        }
    }

    fn report(&mut self, event: HostEvent) {
        self.host_events.push(event);
    }
}

impl Partition {
    /// Each node comes with its side.
    pub fn new(
        number: usize,
        partitions: usize,
        nodes: Vec<(Node, usize)>,
        grids: [WindowGrid; 2],
    ) -> Self {
        let mut inboxes = grids.map(|grid| Inboxes::new(grid, nodes.len()));
        (0..).zip(&nodes).for_each(|(index, (node, side))| inboxes[*side].wake(index, node.wake()));
        let remote =
            vec![RemoteArrivals { arrivals: Vec::new(), earliest: Time::NEVER }; partitions];
        let first_mailbox = Mailbox::new(number, 0).0;
        Self {
            first_mailbox,
            inboxes,
            outgoing: remote.clone(),
            host_events: Vec::new(),
            incoming: [remote.clone(), remote],
            records: WorkloadRecords::default(),
            signals: Vec::new(),
            taps: Vec::new(),
            samples: Vec::new(),
            active: Vec::with_capacity(nodes.len()),
            last_work: [0; 2],
            sorter: ArrivalSorter::new(grids[0].width),
            nodes: nodes.into_iter().map(|(node, _)| node).collect(),
        }
    }

    /// Runs one window, and returns how many nodes and arrivals it handled.
    pub fn run(&mut self, window: Window, model: &Model) -> usize {
        let inboxes = &mut self.inboxes[window.side];
        inboxes.move_to(window.number);
        for remote in &mut self.incoming[window.side] {
            for (position, (node, arrival)) in remote.arrivals.iter().enumerate() {
                prefetch(remote.arrivals.get(position + 32..).unwrap_or_default(), 1);
                inboxes.push(*node, arrival.stamp, &arrival.packet);
            }
            remote.arrivals.clear();
            remote.earliest = Time::NEVER;
        }
        inboxes.take_active(&mut self.active);
        let mut work = self.active.len();
        let is_cold = self.nodes.len() >= MIN_NODES_TO_PREFETCH
            && self.last_work[0] + self.last_work[1] >= MIN_WORK_TO_PREFETCH;
        for next in 0..self.active.len() {
            if is_cold {
                self.prefetch_nodes(next, window.side);
            }
            work += self.visit(self.active[next], window, is_cold);
        }
        self.last_work[window.side] = work;
        for event in self.host_events.drain(..) {
            self.records.record(event, model);
            self.signals.extend(model.signals(&event));
        }
        work
    }

    /// Prefetches the next nodes while this one runs, outer structs before what they point to.
    #[inline]
    fn prefetch_nodes(&mut self, next: usize, side: usize) {
        if let Some(&index) = self.active.get(next + 3) {
            prefetch(&self.nodes[index as usize..], 1);
            prefetch(std::slice::from_ref(self.inboxes[side].current(index)), 1);
        }
        if let Some(&index) = self.active.get(next + 2) {
            self.nodes[index as usize].prefetch_outer();
            prefetch(self.inboxes[side].current(index), 4);
        }
        if let Some(&index) = self.active.get(next + 1) {
            let arrivals = self.inboxes[side].current(index).iter();
            self.nodes[index as usize]
                .prefetch_inner(arrivals.map(|each| (each.stamp.port(), &each.packet)));
        }
    }

    /// Runs one node through a window, and returns how many arrivals its inbox had.
    #[inline(never)]
    fn visit(
        &mut self,
        index: u32,
        Window { side, peer_side, start, end, is_whole, .. }: Window,
        is_cold: bool,
    ) -> usize {
        let mut inbox = std::mem::take(self.inboxes[side].current(index));
        let arrivals = inbox.len();
        let node = &mut self.nodes[index as usize];
        let mut output = PartitionOutput {
            first_mailbox: self.first_mailbox,
            inboxes: &mut self.inboxes[peer_side],
            outgoing: &mut self.outgoing,
            host_events: &mut self.host_events,
            taps: &mut self.taps,
        };
        match node {
            Node::Host(host) => match host.as_single_nic_device() {
                // One link delivers in order, unless a PFC frame overtakes.
                Some(mut host) if is_whole && inbox.is_sorted_by_key(|arrival| arrival.stamp) => {
                    deliver(&mut host, inbox.iter(), end, &mut output)
                }
                _ => deliver_to_nics(host, self.sorter.sorted(&inbox, start, end), end, output),
            },
            Node::Switch(switch) => {
                if is_cold {
                    switch.prefetch(arrivals, |mailbox| {
                        output.inboxes.prefetch(mailbox.wrapping_sub(output.first_mailbox))
                    });
                }
                deliver(&mut **switch, self.sorter.sorted(&inbox, start, end), end, &mut output);
            }
        }
        if is_whole {
            inbox.clear();
        } else {
            inbox.retain(|arrival| arrival.stamp.time() >= end);
        }
        let wake = if inbox.is_empty() { node.wake() } else { end };
        self.inboxes[side].put_back(index, inbox);
        self.inboxes[side].wake(index, wake);
        arrivals
    }

    pub fn take_samples(&mut self, now: Time) {
        self.samples.clear();
        self.nodes.iter_mut().for_each(|node| node.take_samples(now, &mut self.samples));
    }

    pub fn change(
        &mut self,
        index: u32,
        id: NodeId,
        [side, peer_side]: [usize; 2],
        now: Time,
        change: &NodeChange,
    ) {
        if let NodeChange::Port(port, faults) = *change {
            self.taps
                .iter_mut()
                .filter(|tap| tap.port == (id, port))
                .for_each(|tap| tap.rate = faults.rate);
        }
        let node = &mut self.nodes[index as usize];
        let mut output = PartitionOutput {
            first_mailbox: self.first_mailbox,
            inboxes: &mut self.inboxes[peer_side],
            outgoing: &mut self.outgoing,
            host_events: &mut self.host_events,
            taps: &mut self.taps,
        };
        node.change(now, id, change, &mut output);
        self.inboxes[side].wake(index, node.wake());
    }
}

/// As [`deliver`], for a host with any number of NICs.
#[inline(never)]
fn deliver_to_nics<'a>(
    host: &mut Host,
    arrivals: impl Iterator<Item = &'a Arrival>,
    end: Time,
    mut output: PartitionOutput,
) {
    match host.as_lazy_device() {
        Some(mut host) => {
            deliver(&mut host, arrivals, end, &mut output);
            host.run_nic_timers(end - Time::TICK, &mut output);
        }
        None => deliver(&mut host.as_device(), arrivals, end, &mut output),
    }
}

/// Runs one node's sorted arrivals against its own timers, up to `end`.
#[inline(always)]
fn deliver<'a>(
    device: &mut impl Device,
    mut arrivals: impl Iterator<Item = &'a Arrival>,
    end: Time,
    out: &mut PartitionOutput,
) {
    loop {
        let arrival = arrivals.next();
        let now = arrival.map_or(end - Time::TICK, |arrival| arrival.stamp.time());
        while device.wake() <= now {
            device.on_timer(device.wake(), out);
        }
        let Some(arrival) = arrival else { return };
        device.on_frame(now, arrival.stamp.port(), &arrival.packet, out);
    }
}
