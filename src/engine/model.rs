//! The fabric and the traffic that a run simulates.

use std::sync::Arc;

use super::flow_sample::FlowSample;
use crate::device::HostEvent;
use crate::fabric::Fabric;
use crate::topology::{NodeId, Routes};
use crate::traffic::Program;
use crate::units::Time;

/// Cheap to clone, so that each worker thread can hold one.
#[derive(Debug, Clone)]
pub(crate) struct Model {
    pub fabric: Arc<Fabric>,
    pub program: Arc<Program>,
    /// The routes around faults, while they differ from the fabric's own.
    pub detour: Option<Arc<Routes>>,
    /// How many flows and iterations of ranks must end for the run to be complete.
    pub(super) work: u64,
    pub flow_sample: FlowSample,
    /// Whether the next post is to end the scheduler's advance.
    pub(super) awaits_posts: bool,
}

impl Model {
    pub fn new(fabric: Arc<Fabric>, program: Arc<Program>) -> Self {
        let work = program.workloads.iter().map(|workload| workload.completions).sum();
        let flow_sample = FlowSample::new(&program);
        Self { flow_sample, fabric, program, detour: None, work, awaits_posts: false }
    }

    pub fn routes(&self) -> &Routes {
        self.detour.as_deref().unwrap_or(&self.fabric.routes)
    }

    /// The trigger signals that an event sends, each as its time, its host and its trigger.
    pub(super) fn signals(&self, event: &HostEvent) -> impl Iterator<Item = (Time, NodeId, u32)> {
        let sent = match *event {
            HostEvent::Flow(flow) => self
                .program
                .connection(flow.connection)
                .attributes
                .signals
                .map(|trigger| (trigger, flow.end)),
            HostEvent::Signal { trigger, time } => Some((trigger, time)),
            HostEvent::Span(_) | HostEvent::Post(_) | HostEvent::Call(_) => None,
        };
        sent.into_iter().flat_map(|(trigger, time)| self.program.signal_arrivals(trigger, time))
    }
}
