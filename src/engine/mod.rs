//! Time, and the delivery of events to devices.

mod arrivals;
mod calendar;
mod collect;
mod deadlock;
mod faults;
mod inboxes;
mod partition;
#[cfg(test)]
mod properties;
mod records;
#[cfg(test)]
mod reference;
mod run;
mod series;
mod workers;

mod stuck;
mod tap;
mod windowed;

use std::sync::Arc;

pub(crate) use collect::Recording;
pub(crate) use records::WorkloadRecords;
pub(crate) use run::Run;
pub(crate) use tap::Tapped;
pub(crate) use windowed::{Tuning, Windowed};

use crate::device::{Change, CounterSample, HostEvent, Node};
use crate::fabric::Fabric;
use crate::topology::{NodeId, Routes};
use crate::traffic::Program;
use crate::units::Time;

/// What is being simulated.
#[derive(Debug, Clone)]
pub(crate) struct Model {
    pub fabric: Arc<Fabric>,
    pub program: Arc<Program>,
    /// The routes, while they are not the fabric's own.
    pub detour: Option<Arc<Routes>>,
    /// The run is complete when so much of its work is.
    work: u64,
}

impl Model {
    pub fn new(fabric: Arc<Fabric>, program: Arc<Program>) -> Self {
        let work = program.workloads.iter().map(|workload| workload.work).sum();
        Self { fabric, program, detour: None, work }
    }

    /// When a complete run ends. No window that holds the end of its work reaches past it, so what
    /// has been simulated by then does not depend on the windows.
    fn finish<'a>(&self, records: impl Iterator<Item = &'a WorkloadRecords>) -> Option<Time> {
        let (work, last_end) = records
            .fold((0, Time::ZERO), |(work, end), each| (work + each.work, end.max(each.last_end)));
        (work == self.work).then(|| last_end + arrivals::MAX_WINDOW)
    }

    pub fn routes(&self) -> &Routes {
        self.detour.as_deref().unwrap_or(&self.fabric.routes)
    }

    /// The signals that follow from a note: when, to whom and of which trigger.
    fn signals(&self, event: &HostEvent) -> impl Iterator<Item = (Time, NodeId, u32)> {
        let sent = match *event {
            HostEvent::Flow(flow) => self
                .program
                .connection(flow.connection)
                .attributes
                .signals
                .map(|trigger| (trigger, flow.end)),
            HostEvent::Signal { trigger, time } => Some((trigger, time)),
            HostEvent::Span(_) => None,
        };
        sent.into_iter().flat_map(|(trigger, time)| self.program.signals(trigger, time))
    }
}

/// Delivers events in one total order: by time, a node's timers before its arrivals, then by
/// port, and a PFC frame before any other. Nothing else about a scheduler shows in the results.
pub(crate) trait Scheduler {
    /// Runs events before `until`, and returns the time before which all have run. That is less
    /// than `until` only at the run's finish, or if it stopped to let its caller look up.
    fn advance(&mut self, until: Time, model: &Model) -> Time;
    fn change(&mut self, now: Time, changes: &[(NodeId, Change)]);
    /// Of every port in order, which restarts its peak.
    fn take_readings(&mut self, now: Time, model: &Model) -> impl Iterator<Item = CounterSample>;
    fn node(&self, id: NodeId) -> &Node;
    fn node_mut(&mut self, id: NodeId) -> &mut Node;
    fn ledgers(&self) -> impl Iterator<Item = &WorkloadRecords>;
}
