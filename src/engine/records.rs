//! Records of the flows and spans that have ended: statistics of all, and a list of a bounded
//! number.

use super::Model;
use super::flow_list::{FlowList, Path, TimedFlow};
use super::flow_sample::MAX_LISTED;
use super::traffic_time::TrafficTime;
use crate::device::{FlowEnd, HostEvent};
use crate::results::{Distribution, SlowdownBySize};
use crate::traffic::ideal::IdealFct;
use crate::traffic::job::Activity;
use crate::traffic::{
    Amounts, CallEvent, Connection, ConnectionId, Program, RankSpan, Role, WorkloadPlan,
};
use crate::units::Time;

/// One iteration of a job, over its ranks, or one random incast, over its flows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Iteration {
    pub start: Time,
    /// When the last rank ended the iteration, and which rank that was.
    pub end: (Time, u32),
    pub ranks_ended: u32,
    /// Time spent blocked on communication, summed over the ranks, in picoseconds.
    pub blocked: u128,
}

impl Iteration {
    const NONE: Self =
        Self { start: Time::NEVER, end: (Time::ZERO, 0), ranks_ended: 0, blocked: 0 };
}

/// How long a workload's clear-to-send messages took, from posting to their ACK.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ClearToSendDelay {
    pub messages: u64,
    /// Their times, and their times on an idle fabric, summed in picoseconds.
    pub total: u128,
    pub total_ideal: u128,
    /// The most that one took beyond its ideal time, and its connection.
    pub worst: (Time, ConnectionId),
}

impl ClearToSendDelay {
    fn of(timed: &TimedFlow) -> Self {
        Self {
            messages: 1,
            total: timed.fct().as_ps().into(),
            total_ideal: timed.ideal.as_ps().into(),
            worst: (timed.fct().saturating_sub(timed.ideal), timed.flow.connection),
        }
    }

    fn merge(&mut self, other: Self) {
        self.messages += other.messages;
        self.total += other.total;
        self.total_ideal += other.total_ideal;
        self.worst = self.worst.max(other.worst);
    }
}

/// Statistics of one workload's flows and iterations.
#[derive(Debug, Clone, Default)]
pub(crate) struct WorkloadStats {
    pub work: u64,
    pub flows: u64,
    pub last_end: Time,
    pub fct: Distribution,
    pub mice_fct: Distribution,
    /// By class of size.
    pub slowdowns: [Distribution; SlowdownBySize::CLASSES],
    pub clear_to_send: ClearToSendDelay,
    pub iterations: Vec<Iteration>,
    /// By label, the picoseconds that a job's ranks computed or were blocked, summed over them.
    pub label_times: Vec<u128>,
}

impl WorkloadStats {
    pub fn merge(&mut self, other: &Self) {
        self.work += other.work;
        self.flows += other.flows;
        self.last_end = self.last_end.max(other.last_end);
        self.fct.merge(&other.fct);
        self.mice_fct.merge(&other.mice_fct);
        self.slowdowns.iter_mut().zip(&other.slowdowns).for_each(|(own, part)| own.merge(part));
        self.clear_to_send.merge(other.clear_to_send);
        other
            .iterations
            .iter()
            .enumerate()
            .for_each(|(index, part)| self.add_to_iteration(index, *part));
        for (label, &time) in other.label_times.iter().enumerate() {
            self.add_to_label(label, time);
        }
    }

    fn add_to_label(&mut self, label: usize, picoseconds: u128) {
        self.label_times.resize(self.label_times.len().max(label + 1), 0);
        self.label_times[label] += picoseconds;
    }

    fn add_to_iteration(&mut self, index: usize, part: Iteration) {
        self.iterations.resize(self.iterations.len().max(index + 1), Iteration::NONE);
        let sum = &mut self.iterations[index];
        sum.start = sum.start.min(part.start);
        sum.end = sum.end.max(part.end);
        sum.ranks_ended += part.ranks_ended;
        sum.blocked += part.blocked;
    }

    /// Extends the time of the flow's incast, if the workload has random incasts.
    pub fn add_to_incast(&mut self, plan: &WorkloadPlan, flow: &FlowEnd) {
        let begun = plan.incasts.partition_point(|&first| first <= flow.connection);
        if let Some(index) = begun.checked_sub(1) {
            let part = Iteration { start: flow.start, end: (flow.end, 0), ..Iteration::NONE };
            self.add_to_iteration(index, part);
        }
    }

    /// The times of the random incasts that have started.
    pub fn incast_times(&self) -> Distribution {
        let mut times = Distribution::default();
        for each in self.iterations.iter().filter(|each| each.start != Time::NEVER) {
            times.record(each.end.0.saturating_sub(each.start).as_ps());
        }
        times
    }

    /// `slowdown` is in millionths.
    pub fn record_fct(&mut self, role: Role, timed: &TimedFlow, slowdown: u64) {
        let fct = timed.fct();
        self.fct.record(fct.as_ps());
        self.slowdowns[SlowdownBySize::class_of(timed.flow.transfer.bytes())].record(slowdown);
        if role == Role::Mouse {
            self.mice_fct.record(fct.as_ps());
        }
    }
}

/// What has ended in one partition, or in one replay.
#[derive(Debug, Clone, Default)]
pub(crate) struct WorkloadRecords {
    pub work: u64,
    pub last_end: Time,
    /// By workload. Trailing workloads of which nothing has ended are left out.
    pub workloads: Vec<WorkloadStats>,
    pub flows: FlowList,
    /// The first spans of each lane.
    pub spans: Vec<RankSpan>,
    /// All spans, and the times of all flows, since the run last took them.
    pub new_spans: Vec<RankSpan>,
    pub new_traffic: TrafficTime,
    /// The gates' reports that the run has not taken, and the time of the earliest.
    call_events: Vec<CallEvent>,
    pub first_call_event: Option<Time>,
    /// The earliest post that the run awaits and has not taken.
    pub first_post: Option<Time>,
    ideal: IdealFct,
}

impl WorkloadRecords {
    /// A connection's present path, if faults have rerouted it.
    pub fn detour(connection: &Connection, model: &Model) -> Option<Path> {
        let routes = model.detour.as_ref()?;
        let fabric = &*model.fabric;
        let route_key = connection.forward(fabric);
        route_key
            .path_by(routes, fabric)
            .ne(route_key.path(fabric))
            .then(|| route_key.path_by(routes, fabric).collect())
    }

    pub fn record(&mut self, event: HostEvent, model: &Model) {
        match event {
            HostEvent::Flow(flow) => self.record_flow(flow, model),
            HostEvent::Span(span) => self.record_span(span, &model.program),
            HostEvent::Call(event) => {
                keep_earliest(&mut self.first_call_event, event.time);
                self.call_events.push(event);
            }
            HostEvent::Post(time) if model.awaits_posts => {
                keep_earliest(&mut self.first_post, time)
            }
            HostEvent::Signal { .. } | HostEvent::Post(_) => {}
        }
    }

    pub fn take_call_events(&mut self, all: &mut Vec<CallEvent>) {
        all.append(&mut self.call_events);
        self.first_call_event = None;
    }

    /// Counts flows that were skipped as ended.
    pub fn add_skipped(&mut self, workload: u16, amounts: Amounts) {
        self.work += amounts.completions;
        let stats = self.stats(workload);
        stats.work += amounts.completions;
        stats.flows += amounts.flows;
    }

    fn record_flow(&mut self, flow: FlowEnd, model: &Model) {
        let connection = model.program.connection(flow.connection);
        let workload = connection.attributes.workload;
        let role = connection.attributes.role;
        self.count_work(workload, flow.end);
        self.new_traffic.add((flow.start, flow.end));
        let timed = TimedFlow::new(flow, &mut self.ideal, model);
        let stats = self.stats(workload);
        if role == Role::ClearToSend {
            return stats.clear_to_send.merge(ClearToSendDelay::of(&timed));
        }
        stats.flows += 1;
        stats.record_fct(role, &timed, timed.slowdown());
        stats.add_to_incast(&model.program.workloads[usize::from(workload)], &flow);
        if model.flow_sample.lists(flow.connection, flow.index, flow.index) {
            self.flows.push((timed, Self::detour(connection, model)), model.flow_sample);
        }
    }

    fn record_span(&mut self, span: RankSpan, program: &Program) {
        let mark = span.info;
        let mut part = Iteration { start: span.start, ..Iteration::NONE };
        let length = (span.end - span.start).as_ps().into();
        match mark.activity {
            Activity::End => {
                self.count_work(mark.workload, span.end);
                part.end = (span.end, mark.rank);
                part.ranks_ended = 1;
            }
            Activity::Blocked => part.blocked = length,
            Activity::Compute | Activity::Overlapped => {}
        }
        self.stats(mark.workload).add_to_iteration(mark.iteration as usize, part);
        if mark.activity == Activity::End {
            return;
        }
        if mark.activity != Activity::Overlapped {
            self.stats(mark.workload).add_to_label(mark.label as usize, length);
        }
        self.new_spans.push(span);
        if span.index as usize <= MAX_LISTED / program.driver_lanes as usize {
            self.spans.push(span);
        }
    }

    fn count_work(&mut self, workload: u16, end: Time) {
        self.work += 1;
        self.last_end = self.last_end.max(end);
        let stats = self.stats(workload);
        stats.work += 1;
        stats.last_end = stats.last_end.max(end);
    }

    fn stats(&mut self, workload: u16) -> &mut WorkloadStats {
        if self.workloads.len() <= workload.into() {
            self.workloads.resize_with(usize::from(workload) + 1, WorkloadStats::default);
        }
        &mut self.workloads[usize::from(workload)]
    }
}

fn keep_earliest(earliest: &mut Option<Time>, time: Time) {
    *earliest = Some(earliest.map_or(time, |known| known.min(time)));
}
