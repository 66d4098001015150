//! Time, and the delivery of events to devices.

mod calendar;
mod collect;
mod inboxes;
mod ledger;
mod order;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod reference;
mod run;
mod series;
mod shard;

mod stuck;
mod tap;
mod windowed;

use std::sync::Arc;

use ledger::Ledger;
pub(crate) use run::Run;
pub(crate) use tap::Tapped;
pub(crate) use windowed::{Tuning, Windowed};

use crate::device::Node;
use crate::fabric::Fabric;
use crate::topology::NodeId;
use crate::traffic::Program;
use crate::units::Time;

/// What is being simulated.
#[derive(Debug, Clone)]
pub(crate) struct Model {
    pub fabric: Arc<Fabric>,
    pub program: Arc<Program>,
    /// The run is complete when this many flows are.
    flows: u64,
}

impl Model {
    /// When a complete run ends. No window that holds the last flow's end reaches past it, so what
    /// has been simulated by then does not depend on the windows.
    fn finish<'a>(&self, ledgers: impl Iterator<Item = &'a Ledger>) -> Option<Time> {
        let (flows, last_end) = ledgers.fold((0, Time::ZERO), |(flows, end), each| {
            (flows + each.completed, end.max(each.last_end))
        });
        (flows == self.flows).then(|| last_end + order::WIDEST)
    }
}

/// Delivers events in one total order: by time, a node's timers before its arrivals, then by
/// port, and a PFC frame before any other. Nothing else about a scheduler shows in the results.
pub(crate) trait Scheduler {
    /// Runs events before `until`, and returns the time before which all have run. That is less
    /// than `until` only at the run's finish, or if it stopped to let its caller look up.
    fn advance(&mut self, until: Time, model: &Model) -> Time;
    /// Gives every node the rules of `model`.
    fn reconfigure(&mut self, now: Time, model: &Model);
    fn node(&self, id: NodeId) -> &Node;
    fn node_mut(&mut self, id: NodeId) -> &mut Node;
    fn ledgers(&self) -> impl Iterator<Item = &Ledger>;
}
