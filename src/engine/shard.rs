//! One thread's nodes, and how they run through one window.

use std::sync::Arc;

use super::inboxes::{Arrival, Inboxes};
use super::{Ledger, Model};
use crate::device::{Device, FlowEnd, Kind, Node, Output, Packet, Stamp, prefetch};
use crate::topology::NodeId;
use crate::units::Time;

/// The longest window. An offset in it, a port, a kind and an index then share one sort key.
pub(super) const WIDEST: Time = Time::from_ps(1 << 22);
const INDEX_BITS: u32 = 64 - WIDEST.as_ps().ilog2() - Stamp::PORT_BITS - 1;
/// Fewer nodes than this stay in cache from one window to the next.
const PREFETCH_FROM: usize = 200;

/// Where a node lives.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub shard: u32,
    pub index: u32,
}

/// Arrivals on their way from one shard to the nodes of another.
#[derive(Debug, Clone)]
pub(super) struct Mail {
    pub arrivals: Vec<(u32, Arrival)>,
    pub soonest: Time,
}

impl Mail {
    #[inline(never)]
    fn push(&mut self, node: u32, stamp: Stamp, packet: &Packet) {
        self.soonest = self.soonest.min(stamp.time());
        self.arrivals.push((node, Arrival { stamp, packet: *packet }));
    }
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
    keys: Vec<u64>,
}

/// Where a shard's nodes put what they send.
#[derive(Debug, Clone)]
pub(super) struct Post {
    shard: u32,
    places: Arc<[Place]>,
    pub inboxes: Inboxes,
    /// To each shard.
    pub outgoing: Vec<Mail>,
    ended: Vec<FlowEnd>,
}

impl Output for Post {
    #[inline(always)]
    fn send(&mut self, stamp: Stamp, node: NodeId, packet: &Packet) {
        let place = self.places[node as usize];
        if place.shard == self.shard {
            self.inboxes.push(place.index, stamp, packet);
        } else {
            self.outgoing[place.shard as usize].push(place.index, stamp, packet);
        }
    }

    fn flow_ended(&mut self, flow: FlowEnd) {
        self.ended.push(flow);
    }
}

impl Shard {
    pub fn new(
        number: u32,
        shards: usize,
        nodes: Vec<Node>,
        places: Arc<[Place]>,
        width: Time,
    ) -> Self {
        let mut inboxes = Inboxes::new(width, nodes.len());
        (0..).zip(&nodes).for_each(|(index, node)| inboxes.wake(index, node.wake()));
        let mail = vec![Mail { arrivals: Vec::new(), soonest: Time::NEVER }; shards];
        Self {
            post: Post {
                shard: number,
                places,
                inboxes,
                outgoing: mail.clone(),
                ended: Vec::new(),
            },
            incoming: mail,
            ledger: Ledger::default(),
            active: Vec::with_capacity(nodes.len()),
            keys: Vec::new(),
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
                .for_each(|(node, arrival)| inboxes.push(node, arrival.stamp, &arrival.packet));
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
        match node {
            // One link delivers in order, unless a PFC frame overtakes.
            Node::Host(host) if inbox.is_sorted_by(|a, b| a.stamp < b.stamp) => {
                deliver(host, inbox.iter(), end, &mut self.post);
            }
            Node::Host(host) => {
                deliver(host, in_order(&inbox, start, &mut self.keys), end, &mut self.post)
            }
            Node::Switch(switch) => {
                switch.prefetch(arrivals, self.active.len() >= PREFETCH_FROM);
                deliver(
                    &mut **switch,
                    in_order(&inbox, start, &mut self.keys),
                    end,
                    &mut self.post,
                );
            }
        }
        if end - start == self.post.inboxes.width {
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

/// By time, then by port, and a PFC frame first. Only keys are moved, not frames.
#[inline]
fn in_order<'a>(
    inbox: &'a [Arrival],
    start: Time,
    keys: &'a mut Vec<u64>,
) -> impl Iterator<Item = &'a Arrival> {
    let origin = Stamp::new(start, 0).0;
    keys.clear();
    keys.extend(inbox.iter().enumerate().map(|(index, arrival)| {
        ((arrival.stamp.0 - origin) << 1 | u64::from(arrival.packet.kind != Kind::Pfc))
            << INDEX_BITS
            | index as u64
    }));
    keys.sort_unstable();
    keys.iter().map(|key| &inbox[(key % (1 << INDEX_BITS)) as usize])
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
        let arrival = arrivals.next().filter(|arrival| arrival.stamp.time() < end);
        let now = arrival.map_or(end - Time::TICK, |arrival| arrival.stamp.time());
        while device.wake() <= now {
            device.on_timer(device.wake(), out);
        }
        let Some(arrival) = arrival else { return };
        device.on_frame(now, arrival.stamp.port(), &arrival.packet, out);
    }
}
