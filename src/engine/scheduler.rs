//! What every scheduler must do: the order of events, and the time at which a complete run ends.

use super::window::MAX_WINDOW;
use super::{Model, WorkloadRecords};
use crate::device::{Change, CounterSample, Node};
use crate::topology::NodeId;
use crate::units::Time;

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

impl Model {
    /// When a complete run ends. No window that holds the end of its work reaches past it, so what
    /// has been simulated by then does not depend on the windows.
    pub(super) fn finish<'a>(
        &self,
        records: impl Iterator<Item = &'a WorkloadRecords>,
    ) -> Option<Time> {
        let (work, last_end) = records
            .fold((0, Time::ZERO), |(work, end), each| (work + each.work, end.max(each.last_end)));
        (work == self.work).then(|| last_end + MAX_WINDOW)
    }
}
