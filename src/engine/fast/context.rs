//! What the ways of skipping see of a run at one control time, and what they do to it.

use super::counts::Counts;
use super::links::{LinkId, Links};
use super::skipped::SkippedCounts;
use crate::device::nic::Nic;
use crate::device::{NodeChange, Skip};
use crate::engine::{Model, Scheduler};
use crate::topology::NodeId;
use crate::traffic::{ConnectionId, End};
use crate::units::Time;

pub(super) struct Context<'a, S> {
    pub scheduler: &'a mut S,
    pub model: &'a Model,
    pub links: &'a Links,
    pub now: Time,
    /// The error to aim for.
    pub error: f64,
    /// What is skipped must end by then.
    pub horizon: Time,
    /// The counters of what long flows have skipped.
    pub of_flows: &'a mut SkippedCounts,
    /// Set by whoever sees that a packet was lost.
    pub has_loss: bool,
    /// The hosts' changes, which are made together at the end.
    pub changes: Vec<(NodeId, NodeChange<'static>)>,
}

impl<S: Scheduler> Context<'_, S> {
    pub fn tell(&mut self, host: NodeId, skip: Skip) {
        self.changes.push((host, NodeChange::Skip(skip)));
    }

    pub fn nic(&self, end: End) -> &Nic {
        self.scheduler.node(end.host).endpoint().expect("it has queue pairs").nic(end.nic)
    }

    pub fn is_slowed(&self, connection: ConnectionId) -> bool {
        let from = self.model.program.connection(connection).from;
        self.nic(from).is_slowed(from.slot)
    }

    /// What the devices have counted on a link.
    pub fn simulated(&self, link: LinkId) -> Counts {
        self.links.read(link, self.scheduler, self.model, self.now)
    }

    /// The same, with what long flows have skipped.
    pub fn counts(&self, link: LinkId) -> Counts {
        let mut counts = self.simulated(link);
        counts.add(&self.of_flows.by_link[link as usize], 1.0);
        counts
    }
}
