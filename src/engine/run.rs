//! A run, stepped from one control time to the next: counter samples, faults, stall checks and the
//! end.

use std::sync::Arc;

use super::deadlock::{Deadlock, DeadlockDetector};
use super::faults::FaultState;
use super::series::TimeSeries;
use super::{Model, Scheduler};
use crate::device::{Host, Node, NodeChange, QpProgress, Switch};
use crate::fabric::Fabric;
use crate::scenario::{Document, Error, limits};
use crate::topology::{NodeId, PortId, Topology};
use crate::traffic::{Connection, Program};
use crate::units::Time;

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Complete,
    /// Work is left, and nothing can move.
    Stuck,
    /// At the scenario's `stop`, or at the longest run.
    Stopped,
}

/// One simulation in progress.
#[derive(Debug, Clone)]
pub(crate) struct Run<S> {
    pub scheduler: S,
    pub model: Model,
    pub now: Time,
    pub ending: Option<Ending>,
    pub series: TimeSeries,
    pub(super) fault_state: FaultState,
    /// The deadlocks found so far, each as it was first seen.
    pub(super) deadlocks: Vec<Deadlock>,
    pub stop: Time,
    /// When to check next for deadlocks and for being stuck.
    next_stall_check: Time,
    /// Once no frame has been sent for this long, none is still in flight.
    stall_timeout: Time,
}

impl<S: Scheduler> Run<S> {
    pub fn new(document: &Document, scheduler: impl FnOnce(&Model) -> S) -> Result<Self, Error> {
        let fabric = Arc::new(Fabric::resolve(document)?);
        let fault_state = FaultState::new(document, &fabric)?;
        let program = Arc::new(Program::compile(document, &fabric)?);
        let model = Model::new(fabric, program);
        let stop = document.stop.map_or(limits::RUN_TIME, |stop| stop.0);
        let stall_timeout = model.fabric.stall_timeout();
        let mut run = Self {
            fault_state,
            deadlocks: Vec::new(),
            series: TimeSeries::new(
                document,
                model.fabric.topology.port_count(),
                model.program.shortest_run.min(stop),
            )?,
            scheduler: scheduler(&model),
            now: Time::ZERO,
            ending: None,
            stop,
            next_stall_check: stall_timeout,
            stall_timeout,
            model,
        };
        run.apply_faults();
        Ok(run)
    }

    /// Advances towards `until`, as far as the next control time at most. Control times depend on
    /// nothing but the scenario: a sample, a fault, a stall check, the finish and the stop.
    pub fn step(&mut self, until: Time) {
        let sample = self.series.next_sample();
        let limit = self.finish().map_or(self.stop, |finish| finish.min(self.stop));
        self.now = self.scheduler.advance(
            until
                .min(sample)
                .min(self.next_stall_check)
                .min(self.fault_state.next_change())
                .min(limit),
            &self.model,
        );
        if self.now == sample {
            self.series.record(self.scheduler.take_samples(self.now, &self.model));
            if self.series.is_full() {
                self.series.merge_bins(self.quiet_since());
            }
        }
        if self.now == self.stop || Some(self.now) == self.finish() {
            self.ending =
                Some(if self.all_complete() { Ending::Complete } else { Ending::Stopped });
            return;
        }
        if self.now == self.next_stall_check {
            self.next_stall_check += self.stall_timeout.max(Time::from_ps(self.now.as_ps() / 16));
            let found = self.deadlock_detector().find_new(&self.deadlocks);
            self.deadlocks.extend(found);
            self.ending = self.is_stuck().then_some(Ending::Stuck);
        }
        self.apply_faults();
    }

    pub(super) fn apply_faults(&mut self) {
        self.fault_state.apply_due(self.now, &mut self.model, &mut self.scheduler);
    }

    pub(super) fn deadlock_detector(&self) -> DeadlockDetector<'_, S> {
        DeadlockDetector {
            scheduler: &self.scheduler,
            topology: self.topology(),
            now: self.now,
            stall_timeout: self.stall_timeout,
        }
    }

    /// Whether nothing will ever move again. Pause refreshes may go on for ever, so an empty event
    /// queue is no test of this.
    fn is_stuck(&self) -> bool {
        let fault_state = &self.fault_state;
        let stall_timeout =
            self.stall_timeout + self.fault_state.schedule.extra_stall_timeout(self.now);
        let is_past = |time: Time| self.now.saturating_sub(time) >= stall_timeout;
        // A fault event can restart only traffic that is paused.
        let awaits_fault = || {
            (fault_state.next_change() != Time::NEVER || !is_past(fault_state.last_change))
                && self.ports().any(|(_, port, node)| node.mac(port).paused != 0)
        };
        self.ports().all(|(_, port, node)| is_past(node.mac(port).traffic_until()))
            && !self.endpoints().any(Host::has_pending_work)
            && !self.switches().any(|(_, switch)| switch.watchdog_will_unblock())
            && !awaits_fault()
    }

    /// Gives every node the settings of `fabric`, which may free a run that was stuck.
    pub fn reconfigure(&mut self, fabric: Fabric) {
        self.model.fabric = Arc::new(fabric);
        let fabric = &*self.model.fabric;
        self.scheduler.change(
            self.now,
            &Vec::from_iter(fabric.topology.nodes().map(|id| (id, NodeChange::Rules(fabric)))),
        );
        self.ending = self.ending.filter(|&ending| ending != Ending::Stuck);
    }

    /// When the last frame other than PFC had been sent.
    pub fn quiet_since(&self) -> Time {
        self.ports().map(|(_, port, node)| node.mac(port).traffic_until()).max().unwrap_or_default()
    }

    fn finish(&self) -> Option<Time> {
        self.model.finish(self.scheduler.records())
    }

    /// The time that results cover: to the end of the work or, while work is left, to the present.
    pub(super) fn duration(&self) -> Time {
        let ends = self.scheduler.records().map(|records| records.last_end);
        ends.max().filter(|_| self.all_complete()).unwrap_or(self.now)
    }

    pub fn all_complete(&self) -> bool {
        self.finish().is_some()
    }

    pub fn topology(&self) -> &Topology {
        &self.model.fabric.topology
    }

    /// A host, or the aggregation node of a switch that is an end of a connection.
    pub fn host(&self, id: NodeId) -> &Host {
        self.scheduler.node(id).endpoint().expect("it is a host, or has queue pairs")
    }

    /// The hosts, and the switches' aggregation nodes.
    pub fn endpoints(&self) -> impl Iterator<Item = &Host> {
        self.topology().nodes().filter_map(|id| self.scheduler.node(id).endpoint())
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.topology().hosts().map(|id| self.host(id))
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &Switch)> {
        self.topology().switches().filter_map(|id| Some((id, self.scheduler.node(id).as_switch()?)))
    }

    pub(super) fn qp_progress(&self, connection: &Connection) -> QpProgress {
        self.host(connection.initiator().host).qp_progress(connection, self.now)
    }

    /// Every port, in the order of the series.
    pub fn ports(&self) -> impl Iterator<Item = (NodeId, PortId, &Node)> {
        ports(self.topology()).map(|(id, port)| (id, port, self.scheduler.node(id)))
    }
}

pub(super) fn ports(topology: &Topology) -> impl Iterator<Item = (NodeId, PortId)> {
    topology
        .nodes()
        .flat_map(|id| (0..topology.ports(id).len() as PortId).map(move |port| (id, port)))
}
