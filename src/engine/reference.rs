//! The plain scheduler that the fast one must match: one event at a time, in one global order.

use std::collections::{BTreeMap, BTreeSet};

use super::{Model, Scheduler, WorkloadRecords};
use crate::device::{Change, CounterSample, Device, HostEvent, Node, Output, Packet, Stamp};
use crate::topology::NodeId;
use crate::units::Time;

#[derive(Default)]
struct Events {
    arrivals: BTreeMap<(Stamp, NodeId), Packet>,
    notes: Vec<HostEvent>,
}

impl Output for Events {
    fn send(&mut self, stamp: Stamp, node: NodeId, packet: &Packet) {
        let tie = self.arrivals.insert((stamp, node), *packet);
        assert!(tie.is_none(), "the order of events is not total");
    }

    fn note(&mut self, note: HostEvent) {
        self.notes.push(note);
    }
}

pub(super) struct Reference {
    nodes: Vec<Node>,
    timers: BTreeSet<(Time, NodeId)>,
    events: Events,
    ledger: WorkloadRecords,
}

impl Reference {
    pub fn new(model: &Model) -> Self {
        let nodes = Node::build_all(
            &model.fabric,
            &model.program,
            &Vec::from_iter(model.fabric.topology.nodes()),
        );
        let timers = nodes.iter().map(Node::wake).zip(0..).collect();
        Self { nodes, timers, events: Events::default(), ledger: WorkloadRecords::default() }
    }

    fn touch(&mut self, id: NodeId, now: Time, act: impl FnOnce(&mut Node, &mut Events)) {
        let node = &mut self.nodes[id as usize];
        self.timers.remove(&(node.wake(), id));
        act(node, &mut self.events);
        assert!(node.wake() >= now, "a timer lies in the past");
        self.timers.insert((node.wake(), id));
    }
}

impl Scheduler for Reference {
    fn advance(&mut self, until: Time, model: &Model) -> Time {
        loop {
            while let Some(note) = self.events.notes.pop() {
                self.ledger.record(note, model);
                for (time, host, trigger) in model.signals(&note) {
                    self.touch(host, Time::ZERO, |node, _| node.signal(time, trigger));
                }
            }
            let &(timer, id) = self.timers.first().unwrap();
            let arrival =
                self.events.arrivals.first_key_value().map_or(Time::NEVER, |(key, _)| key.0.time());
            let until = model.finish(self.ledgers()).map_or(until, |finish| finish.min(until));
            if timer.min(arrival) >= until {
                return until;
            }
            if timer <= arrival {
                self.touch(id, timer, |node, out| match node {
                    Node::Host(host) => host.running().on_timer(timer, out),
                    Node::Switch(switch) => switch.on_timer(timer, out),
                });
            } else {
                let ((stamp, id), packet) = self.events.arrivals.pop_first().unwrap();
                let now = stamp.time();
                let port = stamp.port();
                self.touch(id, now, |node, out| match node {
                    Node::Host(host) => host.running().on_frame(now, port, &packet, out),
                    Node::Switch(switch) => switch.on_frame(now, port, &packet, out),
                });
            }
        }
    }

    fn change(&mut self, now: Time, changes: &[(NodeId, Change)]) {
        for (id, change) in changes {
            self.touch(*id, now, |node, out| node.change(now, *id, change, out));
        }
    }

    fn take_readings(&mut self, now: Time, _: &Model) -> impl Iterator<Item = CounterSample> {
        let mut readings = Vec::new();
        self.nodes.iter_mut().for_each(|node| node.take_readings(now, &mut readings));
        readings.into_iter()
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    fn ledgers(&self) -> impl Iterator<Item = &WorkloadRecords> {
        std::iter::once(&self.ledger)
    }
}
