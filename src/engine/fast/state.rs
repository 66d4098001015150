//! When a run with `fast` may skip, and the order in which its ways act.

use super::calls::Calls;
use super::context::Context;
use super::counts::Count;
use super::links::Links;
use super::long_flows::LongFlows;
use super::skipped::{SkippedCounts, Stretches};
use super::units::Units;
use crate::device::CounterSample;
use crate::engine::faults::FaultState;
use crate::engine::window::MAX_WINDOW;
use crate::engine::{Model, Scheduler};
use crate::topology::{NodeId, PortId, Topology};
use crate::traffic::{CallEvent, Script};
use crate::units::Time;

/// Why nothing may be skipped for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Bar {
    /// A lost packet can cost a timeout, which is too rare and too long to be sampled.
    Loss,
    RandomLoss,
    /// Flows that start at their own times must find the queues as they would be.
    OpenLoop,
    /// Flows that belong to no job must meet all of a job's traffic. Long flows may be skipped.
    OtherFlows,
}

#[derive(Debug, Clone)]
pub(crate) struct Fast {
    pub(super) target: f64,
    pub(super) links: Links,
    pub(super) calls: Calls,
    pub(super) flows: LongFlows,
    of_flows: SkippedCounts,
    pub(super) stretches: Stretches,
    /// The run's stop, and the coming starts of workloads and of the flows that belong to no job.
    /// The latest is first.
    starts: Vec<Time>,
    /// The workloads that have ended, as of the last control time.
    ended_workloads: usize,
    /// Whether flows that belong to no job were under way then. Beside them no call is sampled.
    has_other_flows: bool,
    /// Whether a packet has been lost since the faults or the settings last changed.
    has_loss: bool,
    pub(super) has_ever_lost: bool,
    /// The first reason for which something was not skipped.
    pub(super) first_bar: Option<Bar>,
    events: Vec<CallEvent>,
}

impl Fast {
    pub(in crate::engine) fn new(model: &Model, target: f64, stop: Time) -> Self {
        let program = &model.program;
        let links = Links::new(model);
        let flows = program.lanes.iter().filter(|lane| matches!(lane.script, Script::Once { .. }));
        let starts = program.workloads.iter().map(|workload| workload.start);
        let mut starts = Vec::from_iter(starts.chain(flows.map(|lane| lane.start)).chain([stop]));
        starts.sort_unstable_by(|a, b| b.cmp(a));
        starts.dedup();
        Self {
            target,
            calls: Calls::new(model, Units::new(model, &links, target)),
            flows: LongFlows::new(model, target),
            of_flows: SkippedCounts::new(&links),
            links,
            stretches: Stretches::default(),
            starts,
            ended_workloads: 0,
            has_other_flows: false,
            has_loss: false,
            has_ever_lost: false,
            first_bar: None,
            events: Vec::new(),
        }
    }

    /// The next time at which it acts unless a host reports something sooner.
    pub(in crate::engine) fn next_timer(&self) -> Time {
        self.calls.next_timer().min(self.flows.until)
    }

    /// Whether it will set a rank or a flow going again.
    pub(in crate::engine) fn has_pending_work(&self, model: &Model) -> bool {
        self.calls.has_skipped_slices(model) || self.is_holding()
    }

    pub(in crate::engine) fn is_holding(&self) -> bool {
        self.flows.is_holding()
    }

    pub(in crate::engine) fn awaits_posts(&self) -> bool {
        self.flows.awaits_posts()
    }

    /// Acts if `now` is one of its control times. `has_post` says that a post has just been noticed,
    /// and `has_changed` that faults or settings just have.
    pub(in crate::engine) fn control(
        &mut self,
        (scheduler, model, faults): (&mut impl Scheduler, &Model, &FaultState),
        now: Time,
        has_post: bool,
        has_changed: bool,
    ) {
        let reported = scheduler.records().filter_map(|records| records.first_call_event).min();
        let has_reports = reported.is_some_and(|time| time.saturating_add(MAX_WINDOW) <= now);
        let is_posted = has_post && self.awaits_posts();
        if !has_reports && !is_posted && !has_changed && now < self.next_timer() {
            return;
        }
        self.has_loss &= !has_changed;
        let (has_other_workloads, bar) = self.look_at_workloads(scheduler, model, now);
        let bar = (self.has_loss.then_some(Bar::Loss))
            .or(faults.has_random_loss().then_some(Bar::RandomLoss))
            .or(bar);
        self.first_bar = self.first_bar.or(bar);
        let boundary = faults.next_change().min(self.starts.last().copied().unwrap_or(Time::NEVER));
        self.events.clear();
        scheduler.records_mut().for_each(|records| records.take_call_events(&mut self.events));
        self.events.sort_unstable();
        let mut context = Context {
            scheduler,
            model,
            links: &self.links,
            now,
            error: self.target,
            horizon: if bar.is_none_or(|bar| bar == Bar::OtherFlows) { boundary } else { now },
            of_flows: &mut self.of_flows,
            has_loss: false,
            changes: Vec::new(),
        };
        let restarts = has_changed || has_other_workloads;
        self.flows.control(is_posted || has_changed, &mut context);
        context.horizon = if bar.is_none() { boundary } else { now };
        if restarts {
            self.calls.restart(&context);
        }
        self.calls.units.flows_error = self.flows.error;
        self.calls.control(&self.events, &mut context);
        if context.has_loss && !std::mem::replace(&mut self.has_loss, true) {
            self.has_ever_lost = true;
            self.first_bar.get_or_insert(Bar::Loss);
            self.calls.restart(&context);
        }
        self.calls.set_gates(&mut context);
        if !context.changes.is_empty() {
            context.scheduler.change(now, &context.changes);
        }
    }

    /// Says whether a workload has started or ended since the last look, and what those that are
    /// under way forbid.
    fn look_at_workloads(
        &mut self,
        scheduler: &impl Scheduler,
        model: &Model,
        now: Time,
    ) -> (bool, Option<Bar>) {
        let starts = self.starts.len();
        let first_past = self.starts.partition_point(|&start| start > now);
        self.starts.truncate(first_past);
        let mut ended = 0;
        let mut bar = None;
        for (index, workload) in model.program.workloads.iter().enumerate() {
            let parts = scheduler.records().filter_map(|records| records.workloads.get(index));
            if parts.map(|stats| stats.work).sum::<u64>() == workload.completions {
                ended += 1;
            } else if workload.start <= now && workload.open_loop {
                bar = Some(Bar::OpenLoop);
            } else if workload.start <= now && workload.job.is_none() {
                bar = bar.or(Some(Bar::OtherFlows));
            }
        }
        let has_ended = std::mem::replace(&mut self.ended_workloads, ended) != ended;
        let has_samples = !std::mem::replace(&mut self.has_other_flows, bar.is_some());
        (has_ended || first_past < starts && has_samples, bar)
    }

    /// Brings the skipped counters up to `now`, at which the time series takes a sample.
    pub(in crate::engine) fn accrue(&mut self, nodes: &impl Scheduler, model: &Model, now: Time) {
        self.of_flows.accrue(now);
        self.calls.units.counts.accrue(now);
        let topology = &model.fabric.topology;
        let mut packets = [0.0; 2];
        for place in topology.all_ports().take_while(|(node, _)| topology.is_host(*node)) {
            packets[0] += nodes.node(place.0).mac(place.1).data_packets as f64;
            packets[1] += self.skipped(topology, place, Count::DataPackets) as f64;
        }
        self.stretches.add(now, packets);
    }

    /// What a port would have counted in all that was skipped.
    pub(in crate::engine) fn skipped(
        &self,
        topology: &Topology,
        place: (NodeId, PortId),
        count: Count,
    ) -> u64 {
        let link = match count.is_of_sender() {
            true => self.links.of(place),
            false => self.links.towards(topology, place),
        };
        (self.of_flows.get(link, count) + self.calls.units.counts.get(link, count)).round() as u64
    }

    /// Adds what was skipped to a sample of a port's counters.
    pub(in crate::engine) fn complete(
        &self,
        topology: &Topology,
        place: (NodeId, PortId),
        sample: CounterSample,
    ) -> CounterSample {
        let skipped = |count| self.skipped(topology, place, count);
        CounterSample {
            wire_bytes: sample.wire_bytes + skipped(Count::WireBytes),
            marks: sample.marks + skipped(Count::Marks),
            cnps: sample.cnps + skipped(Count::Cnps),
            pauses: sample.pauses + skipped(Count::Pauses),
            paused: sample.paused + Time::from_ps(skipped(Count::PausedPs)),
            ..sample
        }
    }

    /// A workload's skipped payload that no host has counted: on the fabric, and inside servers.
    pub(crate) fn skipped_payload(&self, workload: usize) -> [u64; 2] {
        self.calls.units.payload[workload]
    }
}
