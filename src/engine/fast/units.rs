//! Simulates or skips each unit of each call, and turns the simulated ones into samples.

use std::sync::Arc;

use super::call_units::{CallUnits, Running, Tally};
use super::claims::Claims;
use super::context::Context;
use super::counts::Count;
use super::demand::{Demands, ideal_time, meeting_budget};
use super::links::{Links, Route};
use super::sampler::Sample;
use super::skipped::SkippedCounts;
use crate::device::Skip;
use crate::device::nic::SkippedCalls;
use crate::engine::window::MAX_WINDOW;
use crate::engine::{Model, Scheduler};
use crate::units::Time;

/// The engine answers a gate within [`MAX_WINDOW`], which would show in shorter units.
const SHORTEST_SKIPPED: Time = Time::from_ps(8 * MAX_WINDOW.as_ps());
/// A unit is no sample if skipped ones would have used its links for more of its time.
const MAX_MISSED: f64 = 0.08;
/// The share of that time by which the unit is taken to have been too short.
const MISSED_BIAS: f64 = 0.8;
/// After so many such units in a row, the next is a sample all the same.
const MAX_MISSES: u32 = 2;
/// How many times larger a unit may be that is simulated for a sample's sake: while the sample runs,
/// and in the far longer time until it does.
const COST_RATIO: u64 = 32;
const COST_RATIO_BETWEEN_UNITS: u64 = 4;
/// What a simulated unit that meets congestion is taken to be off by, as its run takes another
/// course than the exact one. A slice also ends with a drain of the queues.
const DIVERGENCE: f64 = 0.012;
const SLICE_DIVERGENCE: f64 = 0.035;

#[derive(Debug, Clone)]
pub(super) struct Units {
    pub(super) calls: Vec<CallUnits>,
    pub(super) claims: Claims,
    demands: Demands,
    /// The payload that has been simulated for minor calls' meetings, and its limits.
    pub(super) meeting_bytes: f64,
    pub(super) meeting_budget: [f64; 2],
    /// The calls that want all links. Long pauses reach links that a call does not use.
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
            meeting_bytes: 0.0,
            meeting_budget: meeting_budget(payload, error),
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
            let CallUnits { mut running, tally, skips_in_a_row, .. } = std::mem::take(call);
            running.iter_mut().for_each(|unit| (unit.claim, unit.is_needed) = (None, false));
            *call = CallUnits { running, tally, skips_in_a_row, ..CallUnits::default() };
            call.sampler.bursts.began_earlier = call.tally.units() > 0;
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

    pub fn route(&mut self, index: usize, context: &Context<impl Scheduler>) -> Arc<Route> {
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
        self.finish_skipped(index, context);
        self.calls[index].sampler.begin_unit(start);
        let is_new_load = self.meet(index, &route, context);
        let call = &mut self.calls[index];
        // A job's last traffic is simulated, so that nothing of another is skipped across its end.
        let is_last = call.tally.units() + 1 == plan.units();
        let is_needed = call.sampler.is_due() || is_last && program.workloads.len() > 1;
        let sample = call.sampler.sample(call.has_met).cloned();
        let time = sample.as_ref().map_or(Time::ZERO, |sample| sample.time());
        let end = start + time + sample.as_ref().map_or(Time::ZERO, |sample| sample.spread);
        let is_free = is_held && !is_needed && time >= SHORTEST_SKIPPED && end <= context.horizon;
        if !is_free
            || self.want_all > 0
            || self.claims.is_wanted(&route, plan.unit.bytes(), end + time)
        {
            self.claims.add_simulated(&route, start + time);
            self.simulate(index, start, [is_held, is_needed], context);
            return None;
        }
        call.sampler.skip();
        call.last_end = None;
        if call.skips_in_a_row == [0; 2] {
            for &(id, _) in &plan.connections {
                let since = &mut self.skipped_since[id as usize];
                *since = start.min(*since);
            }
        }
        let is_marked = sample.as_ref().is_some_and(|sample| sample.is_marked);
        call.skips_in_a_row[usize::from(is_marked)] += 1;
        if is_new_load {
            self.repeat(index, context);
        }
        self.follow_up(index, context);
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
        let [unmarked, marked] = std::mem::take(&mut call.skips_in_a_row);
        // Rates do recover in a rest.
        let marked = if bursts.place > 0 { marked } else { 0 };
        let marked_share = marked as f64 / (marked + unmarked).max(1) as f64;
        self.update_wants(index, context);
        for &(id, bytes) in &program.calls[index].connections {
            let since = std::mem::replace(&mut self.skipped_since[id as usize], Time::NEVER);
            if since != Time::NEVER && is_held {
                let from = program.connection(id).from;
                let calls = SkippedCalls { since, unmarked_bytes: unmarked * bytes, marked_share };
                context.tell(from.host, Skip::Bridge(from, calls));
            }
        }
    }

    /// Has a call's next unit simulated, and all others on its links until then.
    pub fn repeat(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let plan = &context.model.program.calls[index];
        let call = &mut self.calls[index];
        let is_soon = |period| period * 8 < ideal_time(context.model, plan);
        // Its neighbours are not kept waiting for a unit that is far off.
        call.must_repeat = call.tally.units() + 1 < plan.units()
            && call.sampler.bursts.period().is_some_and(is_soon);
        call.sampler.doubt();
        self.update_wants(index, context);
    }

    fn update_wants(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        let is_sampling = call.running.iter().any(|unit| unit.is_needed);
        let ratio = match (is_sampling, call.must_repeat) {
            (true, _) => COST_RATIO,
            (false, true) => COST_RATIO_BETWEEN_UNITS,
            (false, false) => 0,
        };
        let bytes = context.model.program.calls[index].unit.bytes().max(1).saturating_mul(ratio);
        let change = bytes as i64 - std::mem::replace(&mut call.wanted_bytes, bytes) as i64;
        let wants_all = is_sampling && call.sampler.is_much_paused;
        self.want_all += u32::from(wants_all);
        self.want_all -= u32::from(std::mem::replace(&mut call.wants_all, wants_all));
        if change != 0 {
            let route = self.route(index, context);
            self.claims.want(&route, change);
        }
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
        let (counts, missed, shared) =
            self.claims.settle(index, &route, claim, context.now, |link| context.counts(link));
        context.has_loss |= counts.iter().any(|(_, counts)| counts[Count::Losses] > 0.0);
        let spread = last_start - unit.start;
        let missed_error = missed.scaled(MISSED_BIAS).min(time);
        let plan = &context.model.program.calls[index];
        let is_congested = counts.iter().any(|(_, counts)| counts.is_congested());
        let divergence = if plan.slices > 1 { SLICE_DIVERGENCE } else { DIVERGENCE };
        let divergence = time.scaled(f64::from(is_congested || call.has_met) * divergence);
        call.tally.bias_us += (missed_error + divergence).as_us();
        let is_whole = missed <= (time + spread).scaled(MAX_MISSED);
        call.misses = if is_whole { 0 } else { call.misses + u32::from(unit.is_needed) };
        if is_whole || call.misses > MAX_MISSES {
            call.misses = 0;
            let before = before.filter(|_| unit.opening_place != Some(0));
            let unit_us = call.sampler.add(Sample {
                ends,
                spread,
                period: before.map(|before| (last_start + time).saturating_sub(before)),
                opening_place: unit.opening_place,
                has_met: call.has_met && is_whole,
                shared,
                is_marked: counts.iter().any(|(_, counts)| counts[Count::Marks] > 0.0),
                is_slowed: plan.connections.iter().any(|&(id, _)| context.is_slowed(id)),
                counts,
                own_error: self.flows_error - unit.flows_error + missed_error,
                is_of_first_burst: call.sampler.bursts.last_length.is_none(),
            });
            call.sampler.judge(self.demands.on(index, unit_us, context.model, context.error));
            call.must_repeat = false;
            self.follow_up(index, context);
        } else if unit.is_needed || call.must_repeat {
            self.repeat(index, context);
        }
        self.update_wants(index, context);
    }
}
