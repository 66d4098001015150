//! A run from control time to control time: readings, the stop, and knowing when it is over.

use std::sync::Arc;

use super::series::Series;
use super::{Model, Scheduler};
use crate::device::{Host, Node};
use crate::fabric::Fabric;
use crate::scenario::{Document, Error, limits};
use crate::topology::{NodeId, PortId, Topology};
use crate::traffic::Program;
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Complete,
    Stuck,
    /// At the scenario's `stop`, or at the longest run.
    Stopped,
}

#[derive(Debug, Clone)]
pub(crate) struct Run<S> {
    pub scheduler: S,
    pub model: Model,
    pub now: Time,
    pub ending: Option<Ending>,
    pub series: Series,
    stop: Time,
    planned_flows: u64,
    /// The bytes sent so far, PFC apart, and the first reading that saw that many.
    traffic: u64,
    pub quiet_since: Time,
    /// With no frame sent for this long, none is still on its way.
    patience: Time,
}

impl<S: Scheduler> Run<S> {
    pub fn new(document: &Document, scheduler: impl FnOnce(&Model) -> S) -> Result<Self, Error> {
        let fabric = Arc::new(Fabric::resolve(document)?);
        let model = Model { program: Arc::new(Program::compile(document, &fabric)?), fabric };
        let stop = document.stop.map_or(limits::RUN_TIME, |stop| stop.0);
        Ok(Self {
            series: Series::new(
                document,
                model.fabric.topology.port_count(),
                model.program.shortest_run.min(stop),
            )?,
            scheduler: scheduler(&model),
            now: Time::ZERO,
            ending: None,
            stop,
            planned_flows: model.program.workloads.iter().map(|workload| workload.flows).sum(),
            traffic: 0,
            quiet_since: Time::ZERO,
            patience: model.fabric.patience(),
            model,
        })
    }

    /// Goes some way towards `until`. The end is only looked for at readings and at the stop, whose
    /// times depend on nothing but the scenario.
    pub fn step(&mut self, until: Time) {
        let reading = self.series.next_reading();
        self.now = self.scheduler.advance(until.min(reading).min(self.stop), &self.model);
        if self.now == reading {
            self.take_readings();
        } else if self.now < self.stop {
            return;
        }
        self.ending = if self.all_complete() {
            Some(Ending::Complete)
        } else if self.now == self.stop {
            Some(Ending::Stopped)
        } else {
            // Pause refreshes go on for ever, so running out of events is no test of being stuck.
            let quiet = self.now - self.quiet_since >= self.patience;
            (quiet && !self.hosts().any(Host::has_initiative)).then_some(Ending::Stuck)
        };
    }

    pub fn reconfigure(&mut self, fabric: Fabric) {
        (self.patience, self.quiet_since) = (fabric.patience().max(self.patience), self.now);
        self.model.fabric = Arc::new(fabric);
        self.scheduler.reconfigure(self.now, &self.model);
        self.ending = self.ending.filter(|&ending| ending != Ending::Stuck);
    }

    fn take_readings(&mut self) {
        let mut traffic = 0u64;
        self.series.record(ports(&self.model.fabric.topology).map(|(id, port)| {
            let node = self.scheduler.node_mut(id);
            let reading = node.reading(port, self.now);
            node.restart_peak(port);
            traffic = traffic.wrapping_add(node.mac(port).traffic_bytes());
            reading
        }));
        if traffic != self.traffic {
            (self.traffic, self.quiet_since) = (traffic, self.now);
        }
    }

    pub fn all_complete(&self) -> bool {
        self.scheduler.ledgers().map(|ledger| ledger.completed).sum::<u64>() == self.planned_flows
    }

    pub fn topology(&self) -> &Topology {
        &self.model.fabric.topology
    }

    pub fn host(&self, id: NodeId) -> &Host {
        self.scheduler.node(id).as_host().expect("hosts are numbered first")
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.topology().hosts().map(|id| self.host(id))
    }

    /// Every port, in the order of the series.
    pub fn ports(&self) -> impl Iterator<Item = (NodeId, PortId, &Node)> {
        ports(self.topology()).map(|(id, port)| (id, port, self.scheduler.node(id)))
    }
}

fn ports(topology: &Topology) -> impl Iterator<Item = (NodeId, PortId)> {
    topology
        .nodes()
        .flat_map(|id| (0..topology.ports(id).len() as PortId).map(move |port| (id, port)))
}
