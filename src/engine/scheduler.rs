//! What every scheduler must do: the order of events, and the time at which a complete run ends.

use super::window::MAX_WINDOW;
use super::{Model, WorkloadRecords};
use crate::device::{CounterSample, Node, NodeChange};
use crate::topology::NodeId;
use crate::units::Time;

/// Delivers events in one total order: by time, a node's timers before its arrivals, then by
/// port, and a PFC frame before any other. Nothing else about a scheduler shows in the results.
pub(crate) trait Scheduler {
    /// Runs events before `until`, and returns the time before which all have run. That is less
    /// than `until` only at [`Model::halt`], or when the scheduler returns early so that its
    /// caller can report progress.
    fn advance(&mut self, until: Time, model: &Model) -> Time;
    /// Applies faults, routes or new settings to nodes.
    fn change(&mut self, now: Time, changes: &[(NodeId, NodeChange)]);
    /// Samples every port's counters, in order, and restarts each port's peak.
    fn take_samples(&mut self, now: Time, model: &Model) -> impl Iterator<Item = &[CounterSample]>;
    fn node(&self, id: NodeId) -> &Node;
    fn node_mut(&mut self, id: NodeId) -> &mut Node;
    /// What has ended so far, in one part for each thread.
    fn records(&self) -> impl Iterator<Item = &WorkloadRecords>;
    fn records_mut(&mut self) -> impl Iterator<Item = &mut WorkloadRecords>;
}

impl Model {
    /// When the run ends, or `None` while work is left. The end is one [`MAX_WINDOW`] after the
    /// last work, so no window reaches past it, and what has been simulated by then does not depend
    /// on the windows.
    pub(super) fn finish<'a>(
        &self,
        records: impl Iterator<Item = &'a WorkloadRecords>,
    ) -> Option<Time> {
        let (work, last_end) = records
            .fold((0, Time::ZERO), |(work, end), each| (work + each.work, end.max(each.last_end)));
        (work == self.work).then(|| last_end + MAX_WINDOW)
    }

    /// When a scheduler must return to the run: at the finish or, for the same reason, one
    /// [`MAX_WINDOW`] after a report that the run has to act on.
    pub(super) fn halt(&self, scheduler: &impl Scheduler) -> Time {
        let reports = scheduler.records().flat_map(|each| [each.first_call_event, each.first_post]);
        let halts = reports.flatten().map(|time| time + MAX_WINDOW);
        halts.chain(self.finish(scheduler.records())).fold(Time::NEVER, Time::min)
    }
}
