//! The plain scheduler that the fast one must match: one event at a time, in one global order, and
//! with the switches' fast paths off.

use std::collections::{BTreeMap, BTreeSet};

use super::{Model, Scheduler, WorkloadRecords};
use crate::device::{
    CounterSample, Device, HostEvent, Kind, Node, NodeChange, Output, Packet, Stamp,
};
use crate::topology::NodeId;
use crate::units::Time;

/// What the nodes have sent and reported, and the scheduler has yet to handle.
#[derive(Default)]
struct Events {
    /// A frame comes after the words of its options, which have their index in the key.
    arrivals: BTreeMap<(Stamp, NodeId, u8), Packet>,
    host_events: Vec<HostEvent>,
}

impl Output for Events {
    fn send(&mut self, stamp: Stamp, node: NodeId, packet: &Packet) {
        let order = if packet.kind == Kind::Options { packet.flags } else { u8::MAX };
        let tie = self.arrivals.insert((stamp, node, order), *packet);
        assert!(tie.is_none(), "the order of events is not total");
    }

    fn report(&mut self, event: HostEvent) {
        self.host_events.push(event);
    }
}

pub(super) struct Reference {
    nodes: Vec<Node>,
    samples: Vec<CounterSample>,
    timers: BTreeSet<(Time, NodeId)>,
    events: Events,
    records: WorkloadRecords,
}

impl Reference {
    pub fn new(model: &Model) -> Self {
        let mut nodes = Node::build_all(
            &model.fabric,
            &model.program,
            &Vec::from_iter(model.fabric.topology.nodes()),
        );
        for node in &mut nodes {
            if let Node::Switch(switch) = node {
                switch.turn_fast_paths_off();
            }
        }
        let timers = nodes.iter().map(Node::wake).zip(0..).collect();
        Self {
            samples: Vec::new(),
            nodes,
            timers,
            events: Events::default(),
            records: WorkloadRecords::default(),
        }
    }

    /// Lets `act` change a node, and keeps the node's timer up to date.
    fn with_node(&mut self, id: NodeId, now: Time, act: impl FnOnce(&mut Node, &mut Events)) {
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
            while let Some(event) = self.events.host_events.pop() {
                self.records.record(event, model);
                for (time, host, trigger) in model.signals(&event) {
                    self.with_node(host, Time::ZERO, |node, _| node.signal(time, trigger));
                }
            }
            let &(timer, id) = self.timers.first().unwrap();
            let arrival =
                self.events.arrivals.first_key_value().map_or(Time::NEVER, |(key, _)| key.0.time());
            let until = until.min(model.halt(self));
            if timer.min(arrival) >= until {
                return until;
            }
            if timer <= arrival {
                self.with_node(id, timer, |node, out| match node {
                    Node::Host(host) => host.as_device().on_timer(timer, out),
                    Node::Switch(switch) => switch.on_timer(timer, out),
                });
            } else {
                let ((stamp, id, _), packet) = self.events.arrivals.pop_first().unwrap();
                let now = stamp.time();
                let port = stamp.port();
                self.with_node(id, now, |node, out| match node {
                    Node::Host(host) => host.as_device().on_frame(now, port, &packet, out),
                    Node::Switch(switch) => switch.on_frame(now, port, &packet, out),
                });
            }
        }
    }

    fn change(&mut self, now: Time, changes: &[(NodeId, NodeChange)]) {
        for (id, change) in changes {
            self.with_node(*id, now, |node, out| node.change(now, *id, change, out));
        }
    }

    fn take_samples(&mut self, now: Time, _: &Model) -> impl Iterator<Item = &[CounterSample]> {
        self.samples.clear();
        self.nodes.iter_mut().for_each(|node| node.take_samples(now, &mut self.samples));
        std::iter::once(&self.samples[..])
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    fn records(&self) -> impl Iterator<Item = &WorkloadRecords> {
        std::iter::once(&self.records)
    }

    fn records_mut(&mut self) -> impl Iterator<Item = &mut WorkloadRecords> {
        std::iter::once(&mut self.records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scenario;
    use crate::engine::{EngineTuning, Run, Windowed};

    /// How many frames of a small incast bypassed a queue, and how many were stored unchecked.
    fn fast_path_uses<S: Scheduler>(scheduler: impl FnOnce(&Model) -> S) -> [u64; 2] {
        let incast = r#"{
            "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3 },
            "workloads": [{ "kind": "flows", "flows": [
                { "from": "host1", "to": "host0", "size": 20000 },
                { "from": "host2", "to": "host0", "size": 20000 }
            ] }]
        }"#;
        let scenario: Scenario = incast.parse().unwrap();
        let mut run = Run::new(&scenario.document, scheduler).unwrap();
        while run.ending.is_none() {
            run.step(Time::NEVER);
        }
        let (_, switch) = run.switches().next().unwrap();
        let uses = switch.fast_path_uses();
        [uses.bypassed_queue, uses.stored_unchecked]
    }

    #[test]
    fn the_fast_paths_are_off_here_and_on_in_the_engine() {
        assert_eq!(fast_path_uses(Reference::new), [0, 0]);
        let in_the_engine = fast_path_uses(|model| Windowed::new(model, EngineTuning::new(1)));
        assert!(in_the_engine.iter().all(|&frames| frames > 0), "{in_the_engine:?}");
    }
}
