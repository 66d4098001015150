//! A run, stepped from one control time to the next: counter samples, faults, stall checks and the
//! end.

use std::sync::Arc;

use super::deadlock::{Deadlock, DeadlockDetector};
use super::episodes::Episodes;
use super::fast::{Count, Fast};
use super::faults::FaultState;
use super::job_series::JobSeries;
use super::rate_series::RateSeries;
use super::series::TimeSeries;
use super::traffic_time::TrafficTime;
use super::window::MAX_WINDOW;
use super::{Model, Scheduler};
use crate::device::{CounterSample, Host, Node, NodeChange, QpProgress, Switch};
use crate::fabric::{Fabric, SwitchPorts};
use crate::scenario::{Document, Error, limits};
use crate::topology::{NodeId, PortId, Topology};
use crate::traffic::job::JobGoal;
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
    pub(super) rate_series: RateSeries,
    /// The sum of the rewards that observations have given.
    pub(super) rewarded: f64,
    /// By workload, for each job that has an ideal time.
    pub(super) job_series: Vec<Option<JobSeries>>,
    /// Kept only if there is such a job.
    pub(super) episodes: Option<Episodes>,
    traffic_time: TrafficTime,
    pub fast: Option<Box<Fast>>,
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
        let job_series = Vec::from_iter(model.program.workloads.iter().map(|workload| {
            matches!(workload.job.as_ref()?.goal, JobGoal::Time { .. }).then(JobSeries::new)
        }));
        let ports = model.fabric.topology.port_count();
        let series = TimeSeries::new(document, ports, model.program.shortest_run.min(stop))?;
        let mut run = Self {
            episodes: job_series.iter().any(Option::is_some).then(|| Episodes::new(&model)),
            job_series,
            traffic_time: TrafficTime::default(),
            fast: model.program.fast.map(|error| Box::new(Fast::new(&model, error, stop))),
            fault_state,
            deadlocks: Vec::new(),
            rate_series: RateSeries::new(document, &model, series.max_bins)?,
            series,
            rewarded: 0.0,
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
    /// nothing but the scenario: a sample, a fault, a stall check, the finish, the stop, and those
    /// that follow from what hosts report.
    pub fn step(&mut self, until: Time) {
        let sample = self.episodes.as_ref().map_or(Time::NEVER, Episodes::next_sample);
        let sample = sample.min(self.series.next_sample());
        let timer = self.fast.as_ref().map_or(Time::NEVER, |fast| fast.next_timer());
        let limit = self.model.halt(&self.scheduler).min(timer).min(self.stop);
        self.model.awaits_posts = self.episodes.as_ref().is_some_and(|each| each.is_at_rest)
            || self.fast.as_ref().is_some_and(|fast| fast.awaits_posts());
        self.now = self.scheduler.advance(
            until
                .min(sample)
                .min(self.next_stall_check)
                .min(self.fault_state.next_change())
                .min(limit),
            &self.model,
        );
        let has_ended = self.now == self.stop || Some(self.now) == self.finish();
        let has_post = self.take_post();
        self.take_new_records();
        self.take_samples(has_ended);
        if has_ended {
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
        let has_fault = self.now == self.fault_state.next_change();
        self.apply_faults();
        self.control_skips(has_post, has_fault);
    }

    /// As [`Self::step`], for a caller that looks at every host after it. With `fast`, control
    /// times can be too close together for that.
    pub fn step_a_while(&mut self) {
        for _ in 0..if self.fast.is_some() { 64 } else { 1 } {
            if self.ending.is_none() {
                self.step(Time::NEVER);
            }
        }
    }

    /// Whether it is time to act on a post that was awaited.
    fn take_post(&mut self) -> bool {
        let first = self.scheduler.records().filter_map(|records| records.first_post).min();
        let Some(time) = first.filter(|&time| time + MAX_WINDOW <= self.now) else { return false };
        self.scheduler.records_mut().for_each(|records| records.first_post = None);
        self.episodes.iter_mut().for_each(|episodes| episodes.wake(time));
        true
    }

    fn control_skips(&mut self, has_post: bool, has_changed: bool) {
        let Some(fast) = &mut self.fast else { return };
        let was_holding = fast.is_holding();
        let run = (&mut self.scheduler, &self.model, &self.fault_state);
        fast.control(run, self.now, has_post, has_changed);
        if was_holding && !fast.is_holding() {
            self.episodes.iter_mut().for_each(|episodes| episodes.wake(self.now));
        }
    }

    /// Empties the partitions' lists of what has just ended.
    fn take_new_records(&mut self) {
        for records in self.scheduler.records_mut() {
            self.traffic_time.take_from(&mut records.new_traffic);
            for span in records.new_spans.drain(..) {
                self.episodes.iter_mut().for_each(|episodes| episodes.add_span(&span));
                if let Some(series) = &mut self.job_series[usize::from(span.info.workload)] {
                    series.add(&span);
                }
            }
        }
        if self.traffic_time.is_worth_settling(self.model.program.connections.len()) {
            let earliest = self.open_flow_times().map(|(start, _)| start).fold(self.now, Time::min);
            self.traffic_time.settle(earliest);
        }
    }

    /// Closes the bins of the series and of the episode that end now. Each sees every sample,
    /// since taking one restarts the ports' peaks.
    fn take_samples(&mut self, has_ended: bool) {
        let now = self.now;
        let ends_series_bin = now == self.series.next_sample();
        let ends_episode_bin = self.episodes.as_ref().is_some_and(|episodes| {
            now == episodes.next_sample() || has_ended && episodes.is_open_at(now)
        });
        if let Some(fast) = self.fast.as_mut().filter(|_| ends_series_bin || has_ended) {
            fast.accrue(&self.scheduler, &self.model, now);
        }
        if !ends_series_bin && !ends_episode_bin {
            return;
        }
        let mut first_port = 0;
        let samples = self.scheduler.take_samples(now, &self.model).inspect(|part| {
            self.episodes.iter_mut().for_each(|episodes| episodes.note(first_port, part));
            first_port += part.len();
        });
        match (ends_series_bin, &self.fast) {
            (true, None) => self.series.record(samples),
            (true, Some(fast)) => {
                let topology = &self.model.fabric.topology;
                let ports = samples.flatten().zip(topology.all_ports());
                let whole = ports.map(|(&sample, place)| fast.complete(topology, place, sample));
                self.series.record(std::iter::once(&Vec::from_iter(whole)[..]));
            }
            (false, _) => self.series.note_peaks(samples),
        }
        if ends_series_bin {
            self.rate_series.record(now, &self.scheduler, &self.model);
        }
        if self.series.is_full() {
            self.series.merge_bins(self.quiet_since());
            self.rate_series.merge_bins(self.series.width);
        }
        if ends_episode_bin {
            let quiet_since = self.quiet_since();
            let nodes = self.model.fabric.topology.nodes();
            let wakes = nodes.map(|id| self.scheduler.node(id).device_wake());
            let next_timer = || wakes.fold(self.fault_state.next_change(), Time::min);
            if let Some(episodes) = &mut self.episodes {
                episodes.close_bin(now, quiet_since, next_timer);
            }
        }
    }

    /// The start of each unfinished flow, with the present or the time of its failure.
    fn open_flow_times(&self) -> impl Iterator<Item = (Time, Time)> {
        let connections =
            if self.all_complete() { &[][..] } else { &self.model.program.connections };
        let open = connections.iter().flat_map(|connection| self.qp_progress(connection).open);
        // A flow may be due after the run's end, or after its queue pair has failed.
        open.filter(|flow| flow.start <= flow.end).map(|flow| (flow.start, flow.end))
    }

    /// The time in which some flow was under way.
    pub(super) fn busy_time(&self) -> Time {
        self.traffic_time.total(self.open_flow_times())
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
            && !self.fast.as_ref().is_some_and(|fast| {
                fast.has_pending_work(&self.model)
                    || self.model.halt(&self.scheduler) != Time::NEVER
            })
    }

    /// Gives every node the settings of `fabric`, which may free a run that was stuck.
    pub fn reconfigure(&mut self, fabric: Fabric) {
        self.model.fabric = Arc::new(fabric);
        self.apply_rules();
    }

    /// As [`Self::reconfigure`], with new rules for the ports of some switches alone.
    pub fn retune(&mut self, switches: Vec<SwitchPorts>) {
        Arc::make_mut(&mut self.model.fabric).set_ports(switches);
        self.apply_rules();
    }

    /// Every node takes its rules anew, changed or not. That paces senders and tests XON again, so
    /// leaving some out would change the numbers of stored baselines.
    fn apply_rules(&mut self) {
        let fabric = &*self.model.fabric;
        self.scheduler.change(
            self.now,
            &Vec::from_iter(fabric.topology.nodes().map(|id| (id, NodeChange::Rules(fabric)))),
        );
        self.ending = self.ending.filter(|&ending| ending != Ending::Stuck);
        self.control_skips(false, true);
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
        self.topology().all_ports().map(|(id, port)| (id, port, self.scheduler.node(id)))
    }

    /// A port's running totals, with those of what was skipped.
    pub(super) fn counters(&self, place: (NodeId, PortId)) -> CounterSample {
        let sample = self.scheduler.node(place.0).sample_counters(place.1, self.now);
        self.fast.as_ref().map_or(sample, |fast| fast.complete(self.topology(), place, sample))
    }

    /// What a port would have counted in all that was skipped.
    pub(super) fn skipped(&self, place: (NodeId, PortId), count: Count) -> u64 {
        self.fast.as_ref().map_or(0, |fast| fast.skipped(self.topology(), place, count))
    }

    /// The payload that has crossed the fabric to hosts, or has been skipped.
    pub fn delivered_bytes(&self) -> u64 {
        let workloads = 0..self.model.program.workloads.len();
        let skipped =
            workloads.filter_map(|index| Some(self.fast.as_ref()?.skipped_payload(index)));
        let nics = self.hosts().flat_map(|host| &host.nics);
        nics.map(|nic| nic.counts.delivered_bytes).chain(skipped.map(|[bytes, _]| bytes)).sum()
    }
}
