//! Simulates or skips each unit of each call, and turns the simulated ones into samples.

use std::collections::VecDeque;
use std::sync::Arc;

use super::claims::{Claim, Claims};
use super::context::Context;
use super::counts::Count;
use super::demand::{Demands, ideal_time};
use super::links::{Links, Route};
use super::sampler::{Sample, Sampler};
use super::skipped::SkippedCounts;
use crate::device::Skip;
use crate::engine::window::MAX_WINDOW;
use crate::engine::{Model, Scheduler};
use crate::traffic::Amounts;
use crate::units::Time;

/// The engine answers a gate within [`MAX_WINDOW`], which would show in shorter units.
const SHORTEST_SKIPPED: Time = Time::from_ps(8 * MAX_WINDOW.as_ps());
/// A unit is no sample if skipped ones would have used its links for more of its time.
const MAX_MISSED: f64 = 0.15;
/// A meeting that offers a link this much more than any before it asks for a sample.
const NEW_LOAD: f64 = 1.25;
/// Meetings come in runs, so a minor call that has met others is simulated until it has not for
/// this many units. At an error of 3%, that may take this share of the run's payload.
const UNMET_UNITS: u32 = 2;
const MEETINGS_SHARE: f64 = 0.015;
/// What the steadiest samples of a congested call are taken to be off by. Rates drift for far
/// longer than samples can show.
const CONGESTED_BIAS: f64 = 0.03;
/// The same for a call that meets nobody.
const QUIET_BIAS: f64 = 0.003;

/// A unit that is being simulated.
#[derive(Debug, Clone)]
struct Running {
    start: Time,
    /// When its last member started it.
    last_start: Option<Time>,
    opening_place: Option<usize>,
    is_needed: bool,
    /// `None` if it is no sample, since the run has changed or nothing may be skipped.
    claim: Option<Claim>,
    flows_error: Time,
}

/// What one call has done over the whole run.
#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    pub simulated: u64,
    pub skipped: u64,
    pub time: Time,
    /// The standard error and the likely bias of the skipped units' time, in microseconds.
    pub standard_error_us: f64,
    pub bias_us: f64,
}

impl Tally {
    pub fn units(&self) -> u64 {
        self.simulated + self.skipped
    }
}

#[derive(Debug, Clone, Default)]
struct CallUnits {
    sampler: Sampler,
    running: VecDeque<Running>,
    route: Option<Arc<Route>>,
    /// Whether it has its links wanted, and all links.
    wants: [bool; 2],
    /// Whether it needs a sample beside its neighbours' traffic.
    must_repeat: bool,
    has_skipped_last: bool,
    /// When its last unit ended, if that was simulated.
    last_end: Option<Time>,
    /// Whether its present unit has met others, and the highest load of any meeting.
    has_met: bool,
    known_load: f64,
    /// The units that a minor call is still to be simulated for, in case it meets others again.
    follow_ups: u32,
    /// The sample and the end of its present unit, if that is minor and skipped.
    skipped_minor: Option<(Arc<Sample>, Time)>,
    tally: Tally,
}

#[derive(Debug, Clone)]
pub(super) struct Units {
    calls: Vec<CallUnits>,
    claims: Claims,
    demands: Demands,
    /// The payload that may still be simulated for minor calls' meetings.
    spare_bytes: f64,
    /// The calls that want all links. Pauses reach links that a call does not use.
    want_all: u32,
    /// By connection, since when its units have been skipped.
    skipped_since: Vec<Time>,
    pub counts: SkippedCounts,
    /// By workload, the skipped payload: on the fabric, and inside servers.
    pub payload: Vec<[u64; 2]>,
    /// The error of all that long flows have skipped so far.
    pub flows_error: Time,
}

impl Units {
    pub fn new(model: &Model, links: &Links, error: f64) -> Self {
        let program = &model.program;
        let payload: f64 = program.workloads.iter().map(|each| each.fabric_bytes as f64).sum();
        let connections = if program.calls.is_empty() { 0 } else { program.connections.len() };
        Self {
            calls: vec![CallUnits::default(); program.calls.len()],
            claims: Claims::new(links.count()),
            demands: Demands::new(model),
            spare_bytes: payload * MEETINGS_SHARE * (0.03 / error).powi(2),
            want_all: 0,
            skipped_since: vec![Time::NEVER; connections],
            counts: SkippedCounts::new(links),
            payload: vec![[0; 2]; program.workloads.len()],
            flows_error: Time::ZERO,
        }
    }

    /// Drops all samples, since the run has changed.
    pub fn restart(&mut self, context: &Context<impl Scheduler>) {
        self.claims.restart(|link| context.counts(link));
        self.want_all = 0;
        for call in &mut self.calls {
            let CallUnits { mut running, tally, has_skipped_last, .. } = std::mem::take(call);
            running.iter_mut().for_each(|unit| (unit.claim, unit.is_needed) = (None, false));
            *call = CallUnits { running, tally, has_skipped_last, ..CallUnits::default() };
        }
    }

    pub fn tally(&self, call: usize) -> &Tally {
        &self.calls[call].tally
    }

    /// Whether some of a call's next units are likely to be skipped.
    pub fn may_skip(&self, call: usize) -> bool {
        let sampler = &self.calls[call].sampler;
        sampler.is_settled
            && sampler.sample(false).is_some_and(|each| each.time() >= SHORTEST_SKIPPED)
    }

    /// When the oldest simulated unit of a call began.
    pub fn running_since(&self, call: usize) -> Option<Time> {
        self.calls[call].running.front().map(|unit| unit.start)
    }

    fn route(&mut self, index: usize, context: &Context<impl Scheduler>) -> Arc<Route> {
        Arc::clone(self.calls[index].route.get_or_insert_with(|| {
            let call = &context.model.program.calls[index];
            // A unit's weight is the share of a link that it takes if nothing holds it up.
            let time = (call.least_time.as_us() / f64::from(call.slices)).max(1e-3);
            let connections = call.connections.iter().map(|&(id, bytes)| (id, bytes.max(1) as f64));
            let mut route = context.links.route(context.model, connections, &call.local_senders);
            for (link, bytes) in &mut route {
                *bytes /= time * context.links.capacity(*link, context.model);
            }
            route.into()
        }))
    }

    /// Begins a unit whose traffic starts at `start`. Returns its sample if it is skipped, which it
    /// can be only if all of its members are held.
    pub fn begin(
        &mut self,
        index: usize,
        start: Time,
        is_held: bool,
        context: &mut Context<impl Scheduler>,
    ) -> Option<Arc<Sample>> {
        let program = &context.model.program;
        let plan = &program.calls[index];
        let route = self.route(index, context);
        self.finish_skipped(index);
        let meeting = self.claims.meeting(index, &route, context.now);
        meeting.calls.iter().for_each(|&other| self.note_meeting(other, context));
        let call = &mut self.calls[index];
        call.sampler.begin_unit(start);
        call.has_met = !meeting.calls.is_empty();
        // A job's last traffic is simulated, so that nothing of another is skipped across its end.
        let is_last = call.tally.units() + 1 == plan.units();
        let is_needed = call.sampler.is_due() || is_last && program.workloads.len() > 1;
        let sample = call.sampler.sample(call.has_met).cloned();
        let time = sample.as_ref().map_or(Time::ZERO, |sample| sample.time());
        let end = start + time + sample.as_ref().map_or(Time::ZERO, |sample| sample.spread);
        let is_free = is_held && !is_needed && time >= SHORTEST_SKIPPED && end <= context.horizon;
        let is_new_load = meeting.load > NEW_LOAD * call.known_load;
        call.known_load = call.known_load.max(meeting.load);
        if !is_free || self.want_all > 0 || self.claims.is_wanted(&route, end + time) {
            self.claims.add_simulated(&route, start + time);
            self.simulate(index, start, [is_held, is_needed], context);
            return None;
        }
        call.sampler.skip();
        call.last_end = None;
        if is_new_load {
            self.repeat(index, context);
        }
        self.follow_up(index, context);
        if !std::mem::replace(&mut self.calls[index].has_skipped_last, true) {
            for &(id, _) in &plan.connections {
                let since = &mut self.skipped_since[id as usize];
                *since = start.min(*since);
            }
        }
        sample
    }

    fn simulate(
        &mut self,
        index: usize,
        start: Time,
        [is_held, is_needed]: [bool; 2],
        context: &mut Context<impl Scheduler>,
    ) {
        let program = &context.model.program;
        let route = self.route(index, context);
        let call = &mut self.calls[index];
        call.tally.simulated += 1;
        call.tally.bias_us += if is_held { (context.now - start).as_us() } else { 0.0 };
        let is_sampled = context.horizon > context.now;
        let claim = is_sampled
            .then(|| self.claims.claim(index, &route, context.now, |link| context.counts(link)));
        let bursts = &call.sampler.bursts;
        call.running.push_back(Running {
            start: if is_held { context.now } else { start },
            last_start: None,
            opening_place: bursts.is_unbroken.then_some(bursts.place),
            is_needed: is_needed && is_sampled,
            claim,
            flows_error: self.flows_error,
        });
        // A rest is real time, in which rates do recover.
        let postpones = is_held && bursts.place > 0;
        call.has_skipped_last = false;
        self.update_wants(index, &route);
        for &(id, _) in &program.calls[index].connections {
            let since = std::mem::replace(&mut self.skipped_since[id as usize], Time::NEVER);
            if since != Time::NEVER && postpones {
                let from = program.connection(id).from;
                context.tell(from.host, Skip::Postpone(from, since));
            }
        }
    }

    /// Has a call's next unit simulated, and all others on its links until then.
    fn repeat(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let plan = &context.model.program.calls[index];
        let route = self.route(index, context);
        let call = &mut self.calls[index];
        let is_soon = |period| period * 8 < ideal_time(context.model, plan);
        // Its neighbours are not kept waiting for a unit that is far off.
        call.must_repeat = call.tally.units() + 1 < plan.units()
            && call.sampler.bursts.period().is_some_and(is_soon);
        call.sampler.doubt();
        self.update_wants(index, &route);
    }

    /// Another call has come to a link of this one's present unit. If that is being skipped as a
    /// minor one that meets nobody, it gains the marks and pauses of one that does.
    fn note_meeting(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        if !std::mem::replace(&mut call.has_met, true)
            && let Some((used, end)) = &call.skipped_minor
            && let Some(met) = call.sampler.alike(true).filter(|_| !used.has_met)
        {
            let pairs = met.counts.iter().zip(used.counts.iter());
            let more = pairs.map(|((link, met), (_, used))| (*link, met.since(used, 1.0)));
            self.counts.add(more.collect(), context.now, context.now.max(*end));
        }
        if call.skipped_minor.is_some() {
            self.follow_up(index, context);
        }
    }

    /// Has a minor call's next unit simulated, if one of its last has met others.
    fn follow_up(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        let was_due = call.must_repeat;
        call.follow_ups =
            if call.has_met { UNMET_UNITS } else { call.follow_ups.saturating_sub(1) };
        if call.sampler.is_minor && call.follow_ups > 0 && !was_due && self.spare_bytes > 0.0 {
            self.spare_bytes -= context.model.program.calls[index].unit.fabric_bytes as f64;
            self.repeat(index, context);
        }
    }

    /// Asks for a sample if a minor call's last unit had none of its kind.
    fn finish_skipped(&mut self, index: usize) {
        let call = &mut self.calls[index];
        if call.skipped_minor.take().is_some() && call.sampler.alike(call.has_met).is_none() {
            call.sampler.doubt();
        }
    }

    fn update_wants(&mut self, index: usize, route: &Route) {
        let call = &mut self.calls[index];
        let is_sampling = call.running.iter().any(|unit| unit.is_needed);
        let wants = [is_sampling || call.must_repeat, is_sampling && call.sampler.has_pauses];
        let before = std::mem::replace(&mut call.wants, wants);
        let [own, all] = [0, 1].map(|which| i32::from(wants[which]) - i32::from(before[which]));
        if own != 0 {
            self.claims.want(route, own);
        }
        self.want_all = self.want_all.saturating_add_signed(all);
    }

    /// Notes that the last member of a simulated unit has started it.
    pub fn note_last_start(&mut self, index: usize, time: Time) {
        let mut running = self.calls[index].running.iter_mut();
        if let Some(unit) = running.find(|unit| unit.last_start.is_none()) {
            unit.last_start = Some(time.max(unit.start));
        }
    }

    /// Ends a call's oldest simulated unit, whose members ended at these times.
    pub fn end(&mut self, index: usize, ends: &[Time], context: &mut Context<impl Scheduler>) {
        let route = self.route(index, context);
        let call = &mut self.calls[index];
        let unit = call.running.pop_front().expect("only a simulated unit ends");
        let last_start = unit.last_start.unwrap_or(unit.start);
        let ends = Vec::from_iter(ends.iter().map(|end| end.saturating_sub(last_start)));
        let time = ends.iter().copied().max().unwrap_or_default();
        call.tally.time += time;
        let before = call.last_end.replace(last_start + time);
        let Some(claim) = &unit.claim else { return };
        let (counts, missed) =
            self.claims.settle(index, &route, claim, context.now, |link| context.counts(link));
        context.has_loss |= counts.iter().any(|(_, counts)| counts[Count::Losses] > 0.0);
        let spread = last_start - unit.start;
        if missed <= (time + spread).scaled(MAX_MISSED) {
            let before = before.filter(|_| unit.opening_place != Some(0));
            let unit_us = call.sampler.add(Sample {
                ends,
                spread,
                period: before.map(|before| (last_start + time).saturating_sub(before)),
                opening_place: unit.opening_place,
                has_met: call.has_met,
                counts,
                own_error: self.flows_error - unit.flows_error,
            });
            call.sampler.judge(self.demands.on(index, unit_us, context.model, context.error));
            call.must_repeat = false;
            self.follow_up(index, context);
        } else if unit.is_needed || call.must_repeat {
            self.repeat(index, context);
        }
        self.update_wants(index, &route);
    }

    /// Counts a skipped unit, whose traffic would have lasted from `start` on. Its members came
    /// over a time of `spread`. Returns the factor on the sample's times.
    pub fn count_skipped(
        &mut self,
        index: usize,
        sample: &Arc<Sample>,
        [start, spread]: [Time; 2],
        context: &mut Context<impl Scheduler>,
    ) -> f64 {
        let plan = &context.model.program.calls[index];
        let route = self.route(index, context);
        let call = &mut self.calls[index];
        // Slices leave a few messages over, whose time the skipped ones take.
        let bytes = |amounts: Amounts| (amounts.fabric_bytes + amounts.local_bytes).max(1) as f64;
        let factor = bytes(plan.whole) / bytes(plan.unit) / f64::from(plan.slices);
        let time = sample.time().scaled(factor);
        let bias = if call.sampler.is_congested { CONGESTED_BIAS } else { QUIET_BIAS };
        let refill = if plan.slices > 1 { 2.0 * MAX_WINDOW.as_us() } else { 0.0 };
        call.tally.skipped += 1;
        call.tally.time += time;
        call.tally.standard_error_us += call.sampler.standard_error_us;
        call.tally.bias_us += time.as_us() * bias + sample.own_error.as_us() + refill;
        // Ranks that come far sooner than in the sample have sent more by the last one's start.
        if spread > sample.spread * 2 + time {
            call.sampler.doubt();
        }
        let (from, to) = (context.now, context.now.max(start + time));
        call.skipped_minor = call.sampler.is_minor.then(|| (Arc::clone(sample), to));
        self.claims.add_skipped(index, &route, from, to);
        self.counts.add(Arc::clone(&sample.counts), from, to);
        let records = context.scheduler.records_mut().next().expect("there is a partition");
        if plan.unit.flows > 0 {
            records.new_traffic.add((from, to.min(context.horizon.max(from))));
        }
        self.credit(plan.workload, plan.unit, context);
        factor
    }

    /// Adds traffic that no packet carried to a workload's totals.
    pub fn credit(&mut self, workload: u16, amounts: Amounts, to: &mut Context<impl Scheduler>) {
        let records = to.scheduler.records_mut().next().expect("there is a partition");
        records.add_skipped(workload, amounts);
        let payload = &mut self.payload[usize::from(workload)];
        *payload = [payload[0] + amounts.fabric_bytes, payload[1] + amounts.local_bytes];
    }
}
