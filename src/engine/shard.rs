//! One thread's nodes, and how they run through one window.

use super::inboxes::{Arrival, Grid, Inboxes};
use super::order::Order;
use super::tap::Tap;
use super::{Model, WorkloadRecords};
use crate::device::{
    Change, CounterSample, Device, HostEvent, Node, Output, Packet, Stamp, prefetch,
};
use crate::topology::NodeId;
use crate::units::Time;

/// Fewer nodes than this stay in cache from one window to the next.
const PREFETCH_FROM: usize = 64;

/// Where a node lives: its shard, and its index there. This is also its mailbox.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place(pub u32);

impl Place {
    const INDEX_BITS: u32 = 24;
    /// Not a shard: a tapped port sends here, so that other ports pay nothing for the feature.
    pub const TAPS: usize = 255;

    pub fn new(shard: usize, index: usize) -> Self {
        Self((shard << Self::INDEX_BITS | index) as u32)
    }

    pub fn shard(self) -> usize {
        self.0 as usize >> Self::INDEX_BITS
    }

    pub fn index(self) -> u32 {
        self.0 % (1 << Self::INDEX_BITS)
    }
}

/// Arrivals on their way from one shard to the nodes of another.
#[derive(Debug, Clone)]
pub(super) struct Mail {
    pub arrivals: Vec<(u32, Arrival)>,
    pub soonest: Time,
}

/// A window of one side, perhaps cut short.
#[derive(Debug, Clone, Copy)]
pub(super) struct Turn {
    pub side: usize,
    /// The side that its nodes send to.
    pub other: usize,
    pub window: u64,
    pub start: Time,
    pub end: Time,
    pub whole: bool,
}

/// Aligned so that no two threads write to one cache line.
#[derive(Debug, Clone)]
#[repr(align(128))]
pub(super) struct Shard {
    pub nodes: Vec<Node>,
    first: u32,
    /// For each side.
    pub inboxes: [Inboxes; 2],
    /// To each shard.
    pub outgoing: Vec<Mail>,
    notes: Vec<HostEvent>,
    /// For each side, from each shard.
    pub incoming: [Vec<Mail>; 2],
    pub ledger: WorkloadRecords,
    /// For the scheduler to hand on: when, to whom and of which trigger.
    pub signals: Vec<(Time, NodeId, u32)>,
    pub taps: Vec<Tap>,
    /// The latest of each port.
    pub readings: Vec<CounterSample>,
    /// The nodes with work in this window.
    active: Vec<u32>,
    order: Order,
}

/// Where a shard's nodes put what they send.
#[derive(Debug)]
struct Post<'a> {
    /// The mailbox of the shard's first node.
    first: u32,
    inboxes: &'a mut Inboxes,
    outgoing: &'a mut [Mail],
    notes: &'a mut Vec<HostEvent>,
    taps: &'a mut [Tap],
}

impl Post<'_> {
    #[inline(never)]
    fn mail(&mut self, to: Place, stamp: Stamp, packet: &Packet) {
        if to.shard() == Place::TAPS {
            let mailbox = self.taps[to.index() as usize].record(stamp, packet);
            return self.send(stamp, mailbox, packet);
        }
        let mail = &mut self.outgoing[to.shard()];
        mail.soonest = mail.soonest.min(stamp.time());
        // Another core read these lines last, and must give them up.
        branches::prefetch_write_data::<_, 0>(mail.arrivals.as_ptr_range().end.wrapping_add(8));
        mail.arrivals.push((to.index(), Arrival { stamp, packet: *packet }));
    }
}

impl Output for Post<'_> {
    #[inline(always)]
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet) {
        if !self.inboxes.push(mailbox.wrapping_sub(self.first), stamp, packet) {
            self.mail(Place(mailbox), stamp, packet);
        }
    }

    fn note(&mut self, note: HostEvent) {
        self.notes.push(note);
    }
}

impl Shard {
    /// Each node comes with its side.
    pub fn new(number: usize, shards: usize, nodes: Vec<(Node, usize)>, grids: [Grid; 2]) -> Self {
        let mut inboxes = grids.map(|grid| Inboxes::new(grid, nodes.len()));
        (0..).zip(&nodes).for_each(|(index, (node, side))| inboxes[*side].wake(index, node.wake()));
        let mail = vec![Mail { arrivals: Vec::new(), soonest: Time::NEVER }; shards];
        let first = Place::new(number, 0).0;
        Self {
            first,
            inboxes,
            outgoing: mail.clone(),
            notes: Vec::new(),
            incoming: [mail.clone(), mail],
            ledger: WorkloadRecords::default(),
            signals: Vec::new(),
            taps: Vec::new(),
            readings: Vec::new(),
            active: Vec::with_capacity(nodes.len()),
            order: Order::new(grids[0].width),
            nodes: nodes.into_iter().map(|(node, _)| node).collect(),
        }
    }

    /// Returns the work done.
    pub fn run(&mut self, turn: Turn, model: &Model) -> usize {
        let inboxes = &mut self.inboxes[turn.side];
        inboxes.move_to(turn.window);
        for mail in &mut self.incoming[turn.side] {
            for (place, (node, arrival)) in mail.arrivals.iter().enumerate() {
                prefetch(mail.arrivals.get(place + 32..).unwrap_or_default(), 1);
                inboxes.push(*node, arrival.stamp, &arrival.packet);
            }
            mail.arrivals.clear();
            mail.soonest = Time::NEVER;
        }
        inboxes.take_active(&mut self.active);
        let mut work = self.active.len();
        for next in 0..self.active.len() {
            if self.nodes.len() >= PREFETCH_FROM {
                self.look_ahead(next, turn.side);
            }
            work += self.visit(self.active[next], turn);
        }
        for note in self.notes.drain(..) {
            self.ledger.record(note, model);
            self.signals.extend(model.signals(&note));
        }
        work
    }

    /// Fetches the state of the next nodes while this one runs, outer parts before inner.
    #[inline]
    fn look_ahead(&mut self, next: usize, side: usize) {
        if let Some(&index) = self.active.get(next + 3) {
            prefetch(&self.nodes[index as usize..], 1);
            prefetch(std::slice::from_ref(self.inboxes[side].of(index)), 1);
        }
        if let Some(&index) = self.active.get(next + 2) {
            self.nodes[index as usize].prefetch_outer();
            prefetch(self.inboxes[side].of(index), 4);
        }
        if let Some(&index) = self.active.get(next + 1) {
            let arrivals = self.inboxes[side].of(index).iter();
            self.nodes[index as usize]
                .prefetch_inner(arrivals.map(|each| (each.stamp.port(), &each.packet)));
        }
    }

    #[inline(never)]
    fn visit(&mut self, index: u32, Turn { side, other, start, end, whole, .. }: Turn) -> usize {
        let mut inbox = std::mem::take(self.inboxes[side].of(index));
        let arrivals = inbox.len();
        let cold = self.nodes.len() >= PREFETCH_FROM;
        let node = &mut self.nodes[index as usize];
        let post = Post {
            first: self.first,
            inboxes: &mut self.inboxes[other],
            outgoing: &mut self.outgoing,
            notes: &mut self.notes,
            taps: &mut self.taps,
        };
        match node {
            Node::Host(host) => match host.with_one_nic() {
                // One link delivers in order, unless a PFC frame overtakes.
                Some(mut host) if whole && inbox.is_sorted_by_key(|arrival| arrival.stamp) => {
                    deliver(&mut host, inbox.iter(), end, post)
                }
                _ => deliver(&mut host.running(), self.order.of(&inbox, start, end), end, post),
            },
            Node::Switch(switch) => {
                if cold {
                    switch.prefetch(arrivals, |mailbox| {
                        post.inboxes.prefetch(mailbox.wrapping_sub(post.first))
                    });
                }
                deliver(&mut **switch, self.order.of(&inbox, start, end), end, post);
            }
        }
        if whole {
            inbox.clear();
        } else {
            inbox.retain(|arrival| arrival.stamp.time() >= end);
        }
        let wake = if inbox.is_empty() { node.wake() } else { end };
        self.inboxes[side].give_back(index, inbox);
        self.inboxes[side].wake(index, wake);
        arrivals
    }

    /// Returns how many.
    pub fn take_readings(&mut self, now: Time) -> usize {
        self.readings.clear();
        self.nodes.iter_mut().for_each(|node| node.take_readings(now, &mut self.readings));
        self.readings.len()
    }

    pub fn change(
        &mut self,
        index: u32,
        id: NodeId,
        [side, other]: [usize; 2],
        now: Time,
        change: &Change,
    ) {
        if let Change::Port(port, faults) = *change {
            self.taps
                .iter_mut()
                .filter(|tap| tap.port == (id, port))
                .for_each(|tap| tap.rate = faults.rate);
        }
        let node = &mut self.nodes[index as usize];
        let mut post = Post {
            first: self.first,
            inboxes: &mut self.inboxes[other],
            outgoing: &mut self.outgoing,
            notes: &mut self.notes,
            taps: &mut self.taps,
        };
        node.change(now, id, change, &mut post);
        self.inboxes[side].wake(index, node.wake());
    }
}

/// Runs one node's sorted arrivals against its own timers, up to `end`.
#[inline(always)]
fn deliver<'a>(
    device: &mut impl Device,
    mut arrivals: impl Iterator<Item = &'a Arrival>,
    end: Time,
    mut post: Post,
) {
    let out = &mut post;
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
