//! One thread's nodes, and how they run through one window.

use super::inboxes::{Arrival, Inboxes};
use super::order::Order;
use super::{Ledger, Model};
use crate::device::{Device, FlowEnd, Node, Output, Packet, Stamp, prefetch};
use crate::topology::NodeId;
use crate::units::Time;

/// Fewer nodes than this stay in cache from one window to the next.
const PREFETCH_FROM: usize = 200;

/// Where a node lives: its shard, and its index there. This is also its mailbox.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place(pub u32);

impl Place {
    const INDEX_BITS: u32 = 24;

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

/// Aligned so that no two threads write to one cache line.
#[derive(Debug, Clone)]
#[repr(align(128))]
pub(super) struct Shard {
    pub nodes: Vec<Node>,
    pub post: Post,
    /// From each shard.
    pub incoming: Vec<Mail>,
    pub ledger: Ledger,
    /// The nodes with work in this window.
    active: Vec<u32>,
    order: Order,
}

/// Where a shard's nodes put what they send.
#[derive(Debug, Clone)]
pub(super) struct Post {
    /// The mailbox of this shard's first node.
    first: u32,
    pub inboxes: Inboxes,
    /// To each shard.
    pub outgoing: Vec<Mail>,
    ended: Vec<FlowEnd>,
}

impl Post {
    #[inline(never)]
    fn mail(&mut self, to: Place, stamp: Stamp, packet: &Packet) {
        let mail = &mut self.outgoing[to.shard()];
        mail.soonest = mail.soonest.min(stamp.time());
        mail.arrivals.push((to.index(), Arrival { stamp, packet: *packet }));
    }
}

impl Output for Post {
    #[inline(always)]
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet) {
        if !self.inboxes.push(mailbox.wrapping_sub(self.first), stamp, packet) {
            self.mail(Place(mailbox), stamp, packet);
        }
    }

    fn flow_ended(&mut self, flow: FlowEnd) {
        self.ended.push(flow);
    }
}

impl Shard {
    pub fn new(number: usize, shards: usize, nodes: Vec<Node>, width: Time) -> Self {
        let mut inboxes = Inboxes::new(width, nodes.len());
        (0..).zip(&nodes).for_each(|(index, node)| inboxes.wake(index, node.wake()));
        let mail = vec![Mail { arrivals: Vec::new(), soonest: Time::NEVER }; shards];
        Self {
            post: Post {
                first: Place::new(number, 0).0,
                inboxes,
                outgoing: mail.clone(),
                ended: Vec::new(),
            },
            incoming: mail,
            ledger: Ledger::default(),
            active: Vec::with_capacity(nodes.len()),
            order: Order::new(width),
            nodes,
        }
    }

    /// Runs `window` from `start` up to `end`, which may cut it short. Returns the work done.
    pub fn run(&mut self, window: u64, start: Time, end: Time, model: &Model) -> usize {
        let inboxes = &mut self.post.inboxes;
        inboxes.move_to(window);
        for mail in &mut self.incoming {
            mail.arrivals
                .drain(..)
                .for_each(|(node, arrival)| _ = inboxes.push(node, arrival.stamp, &arrival.packet));
            mail.soonest = Time::NEVER;
        }
        inboxes.take_active(&mut self.active);
        let mut work = self.active.len();
        for turn in 0..self.active.len() {
            if self.active.len() >= PREFETCH_FROM {
                self.look_ahead(turn);
            }
            work += self.visit(self.active[turn], start, end);
        }
        self.post.ended.drain(..).for_each(|flow| self.ledger.record(flow, model));
        work
    }

    /// Fetches the state of the next nodes while this one runs, outer parts before inner.
    #[inline]
    fn look_ahead(&mut self, turn: usize) {
        if let Some(&index) = self.active.get(turn + 2) {
            self.nodes[index as usize].prefetch_outer();
            prefetch(self.post.inboxes.of(index), 4);
        }
        if let Some(&index) = self.active.get(turn + 1) {
            self.nodes[index as usize].prefetch_inner();
        }
    }

    #[inline]
    fn visit(&mut self, index: u32, start: Time, end: Time) -> usize {
        let mut inbox = std::mem::take(self.post.inboxes.of(index));
        let arrivals = inbox.len();
        let node = &mut self.nodes[index as usize];
        let whole = end - start == self.post.inboxes.width;
        match node {
            // One link delivers in order, unless a PFC frame overtakes.
            Node::Host(host) if whole && inbox.is_sorted_by(|a, b| a.stamp < b.stamp) => {
                deliver(host, inbox.iter(), end, &mut self.post);
            }
            Node::Host(host) => {
                deliver(host, self.order.of(&inbox, start, end), end, &mut self.post)
            }
            Node::Switch(switch) => {
                if self.active.len() >= PREFETCH_FROM {
                    switch.prefetch(arrivals);
                }
                deliver(&mut **switch, self.order.of(&inbox, start, end), end, &mut self.post);
            }
        }
        if whole {
            inbox.clear();
        } else {
            inbox.retain(|arrival| arrival.stamp.time() >= end);
        }
        let wake = if inbox.is_empty() { node.wake() } else { end };
        *self.post.inboxes.of(index) = inbox;
        self.post.inboxes.wake(index, wake);
        arrivals
    }

    pub fn reconfigure(&mut self, index: u32, id: NodeId, now: Time, model: &Model) {
        let node = &mut self.nodes[index as usize];
        node.reconfigure(now, &model.fabric, id, &mut self.post);
        self.post.inboxes.wake(index, node.wake());
    }
}

/// Runs one node's sorted arrivals against its own timers, up to `end`.
#[inline(never)]
fn deliver<'a>(
    device: &mut impl Device,
    mut arrivals: impl Iterator<Item = &'a Arrival>,
    end: Time,
    out: &mut Post,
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
