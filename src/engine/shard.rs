//! One thread's nodes, and how they run through one window.

use std::sync::Arc;

use super::calendar::{Calendar, WIDEST};
use super::{Ledger, Model};
use crate::device::{Arrival, Device, FlowEnd, Kind, Node, Output, Stamp};
use crate::topology::NodeId;
use crate::units::Time;

/// Where a node lives.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub shard: u32,
    pub index: u32,
}

/// Arrivals on their way from one shard to another.
#[derive(Debug, Clone)]
pub(super) struct Mail {
    pub arrivals: Vec<Arrival>,
    pub soonest: Time,
}

/// Aligned so that no two threads write to one cache line.
#[derive(Debug, Clone)]
#[repr(align(128))]
pub(super) struct Shard {
    pub nodes: Vec<Node>,
    pub post: Post,
    /// From each shard.
    pub inbox: Vec<Mail>,
    pub ledger: Ledger,
    /// The nodes with work in this window.
    active: Vec<u32>,
    /// For each node, its arrivals in this window; then where their keys end. Zero between windows.
    counts: Vec<u32>,
    keys: Vec<u64>,
}

/// Where a shard's nodes put what they send.
#[derive(Debug, Clone)]
pub(super) struct Post {
    shard: u32,
    places: Arc<[Place]>,
    pub calendar: Calendar,
    /// To each shard.
    pub outbox: Vec<Mail>,
    ended: Vec<FlowEnd>,
}

impl Output for Post {
    #[inline]
    fn send(&mut self, mut arrival: Arrival) {
        let place = self.places[arrival.node as usize];
        arrival.node = place.index;
        if place.shard == self.shard {
            return self.calendar.push(arrival);
        }
        let mail = &mut self.outbox[place.shard as usize];
        mail.soonest = mail.soonest.min(arrival.stamp.time());
        mail.arrivals.push(arrival);
    }

    fn flow_ended(&mut self, flow: FlowEnd) {
        self.ended.push(flow);
    }
}

/// A sort key holds an arrival's stamp within its window, whether it is PFC, and its index.
const INDEX_BITS: u32 = 64 - WIDEST.as_ps().ilog2() - Stamp::PORT_BITS - 1;
/// In `counts`: the node is active. This tells a node that only wakes from one without work.
const ACTIVE: u32 = 1 << 31;

impl Shard {
    pub fn new(
        number: u32,
        shards: usize,
        nodes: Vec<Node>,
        places: Arc<[Place]>,
        width: Time,
    ) -> Self {
        let mut calendar = Calendar::new(width, nodes.len());
        (0..).zip(&nodes).for_each(|(index, node)| calendar.wake(index, node.wake()));
        let mail = vec![Mail { arrivals: Vec::new(), soonest: Time::NEVER }; shards];
        Self {
            post: Post { shard: number, places, calendar, outbox: mail.clone(), ended: Vec::new() },
            inbox: mail,
            ledger: Ledger::default(),
            active: Vec::with_capacity(nodes.len()),
            counts: vec![0; nodes.len()],
            keys: Vec::new(),
            nodes,
        }
    }

    /// Runs `window` from `start` up to `end`, which may cut it short. Returns the work done.
    pub fn run(&mut self, window: u64, start: Time, end: Time, model: &Model) -> usize {
        let calendar = &mut self.post.calendar;
        calendar.move_to(window);
        for mail in &mut self.inbox {
            mail.arrivals.drain(..).for_each(|arrival| calendar.push(arrival));
            mail.soonest = Time::NEVER;
        }
        let mut bucket = calendar.take();
        if end - start < calendar.width() {
            let late = bucket.arrivals.extract_if(.., |arrival| arrival.stamp.time() >= end);
            late.for_each(|arrival| calendar.push(arrival));
        }
        self.sort_by_node(&bucket.arrivals, &bucket.wakes, start);

        let mut first = 0;
        for &index in &self.active {
            let last = std::mem::take(&mut self.counts[index as usize]) as usize;
            let keys = &mut self.keys[std::mem::replace(&mut first, last)..last];
            keys.sort_unstable();
            let wake = match &mut self.nodes[index as usize] {
                Node::Host(host) => visit(host, keys, &bucket.arrivals, end, &mut self.post),
                Node::Switch(switch) => {
                    visit(&mut **switch, keys, &bucket.arrivals, end, &mut self.post)
                }
            };
            self.post.calendar.wake(index, wake);
        }
        self.post.ended.drain(..).for_each(|flow| self.ledger.record(flow, model));
        self.post.calendar.recycle(bucket);
        first + self.active.len()
    }

    /// A counting sort, which leaves each active node's keys together.
    fn sort_by_node(&mut self, arrivals: &[Arrival], wakes: &[u32], start: Time) {
        self.active.clear();
        let mut count = |node: u32, arrivals: u32| {
            let count = &mut self.counts[node as usize];
            if *count == 0 {
                self.active.push(node);
            }
            *count = (*count | ACTIVE) + arrivals;
        };
        wakes.iter().for_each(|&node| count(node, 0));
        arrivals.iter().for_each(|arrival| count(arrival.node, 1));
        let mut total = 0;
        for &node in &self.active {
            total += std::mem::replace(&mut self.counts[node as usize], total) & !ACTIVE;
        }
        if self.keys.len() < arrivals.len() {
            self.keys.resize(arrivals.len(), 0);
        }
        let origin = Stamp::new(start, 0).0;
        for (index, arrival) in (0..).zip(arrivals) {
            let order =
                (arrival.stamp.0 - origin) << 1 | u64::from(arrival.packet.kind != Kind::Pfc);
            let place = &mut self.counts[arrival.node as usize];
            self.keys[*place as usize] = order << INDEX_BITS | index;
            *place += 1;
        }
    }

    pub fn reconfigure(&mut self, index: u32, id: NodeId, now: Time, model: &Model) {
        let node = &mut self.nodes[index as usize];
        node.reconfigure(now, &model.fabric, id, &mut self.post);
        self.post.calendar.wake(index, node.wake());
    }
}

/// Runs one node's sorted arrivals against its own timers, and returns its next wake.
#[inline(never)]
fn visit(
    device: &mut impl Device,
    keys: &[u64],
    arrivals: &[Arrival],
    end: Time,
    out: &mut Post,
) -> Time {
    let mut keys = keys.iter();
    loop {
        let arrival = keys.next().map(|key| &arrivals[(key % (1 << INDEX_BITS)) as usize]);
        let now = arrival.map_or(end - Time::TICK, |arrival| arrival.stamp.time());
        while device.wake() <= now {
            device.on_timer(device.wake(), out);
        }
        let Some(arrival) = arrival else { return device.wake() };
        device.on_frame(now, arrival.stamp.port(), arrival.packet, out);
    }
}
