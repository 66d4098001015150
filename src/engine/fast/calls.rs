//! Follows each call's members through its uses, by what their gates report, and answers the gates.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use super::context::Context;
use super::sampler::Sample;
use super::skipped_units::add_traffic;
use super::units::Units;
use crate::device::Skip;
use crate::engine::window::MAX_WINDOW;
use crate::engine::{Model, Scheduler};
use crate::traffic::{CallEvent, CallEventKind, GroupCall, Onset};
use crate::units::Time;

/// A use that some member has yet to begin.
#[derive(Debug, Clone, Default)]
struct Use {
    first_start: Time,
    members: usize,
    /// The members that wait for an answer.
    held: Vec<u32>,
    has_passed_a_gate: bool,
    /// `None` until its traffic starts, and then its sample if it is skipped.
    decision: Option<Option<Arc<Sample>>>,
    /// When a skipped send that did not wait for its receive has arrived.
    arrival: Time,
}

#[derive(Debug, Clone)]
struct CallState {
    /// By member, the uses that it has begun.
    begun: Vec<u64>,
    /// The uses that all members have begun, and the later ones.
    complete_uses: u64,
    uses: VecDeque<Use>,
    /// By member, when it ended each of the units that some member has yet to end.
    ends: Vec<VecDeque<Time>>,
    members_ended: usize,
    slices_left: u32,
    is_open: bool,
    /// When the last skipped send arrives.
    last_arrival: Time,
}

#[derive(Debug, Clone)]
pub(super) struct Calls {
    calls: Vec<CallState>,
    pub units: Units,
    /// The ends of skipped slices, and the times to look whether a send has arrived.
    timers: BinaryHeap<Reverse<(Time, usize)>>,
    /// The calls whose gates may have to open or close.
    touched: BTreeSet<usize>,
    /// Whether a gate has held a rank, which no exact run does.
    pub has_held: bool,
}

impl Calls {
    pub fn new(model: &Model, units: Units) -> Self {
        let state = |call: &GroupCall| CallState {
            begun: vec![0; call.members.len()],
            complete_uses: 0,
            uses: VecDeque::new(),
            ends: vec![VecDeque::new(); call.members.len()],
            members_ended: 0,
            slices_left: 0,
            is_open: true,
            last_arrival: Time::ZERO,
        };
        Self {
            calls: model.program.calls.iter().map(state).collect(),
            units,
            timers: BinaryHeap::new(),
            touched: BTreeSet::new(),
            has_held: false,
        }
    }

    pub fn next_timer(&self) -> Time {
        self.timers.peek().map_or(Time::NEVER, |next| next.0.0)
    }

    /// Whether ranks wait for a skipped slice to end.
    pub fn has_skipped_slices(&self, model: &Model) -> bool {
        self.timers.iter().any(|timer| model.program.calls[timer.0.1].slices > 1)
    }

    /// Drops all samples, since the run has changed.
    pub fn restart(&mut self, context: &Context<impl Scheduler>) {
        self.units.restart(context);
        self.touched.extend((0..self.calls.len()).filter(|&index| !self.calls[index].is_open));
    }

    /// Takes the gates' reports, which are in order, and the timers that are due.
    pub fn control(&mut self, events: &[CallEvent], context: &mut Context<impl Scheduler>) {
        for event in events {
            match event.kind {
                CallEventKind::Ended => self.on_end(event, context),
                CallEventKind::Began | CallEventKind::Held => self.on_begin(event, context),
            }
        }
        while self.next_timer() <= context.now {
            let Some(Reverse((_, index))) = self.timers.pop() else { break };
            match context.model.program.calls[index].slices {
                1 => self.look_for_arrival(index, context),
                _ => self.next_slice(index, context),
            }
        }
    }

    /// Opens the gates of the calls that are simulated for now, so that no rank of theirs waits
    /// for the engine, and closes the others'.
    pub fn set_gates(&mut self, context: &mut Context<impl Scheduler>) {
        for index in std::mem::take(&mut self.touched) {
            let plan = &context.model.program.calls[index];
            let call = &mut self.calls[index];
            let is_open = !self.units.may_skip(index);
            if plan.slices == 1 && std::mem::replace(&mut call.is_open, is_open) != is_open {
                let unbegun = call.complete_uses + call.uses.len() as u64;
                let first_use = if is_open { unbegun } else { u64::MAX };
                for member in &plan.members {
                    context.tell(member.host, Skip::OpenGate { start: member.start, first_use });
                }
            }
        }
    }

    fn on_begin(&mut self, event: &CallEvent, context: &mut Context<impl Scheduler>) {
        let &CallEvent { time, member, .. } = event;
        let index = event.call as usize;
        let plan = &context.model.program.calls[index];
        let call = &mut self.calls[index];
        let place = (call.begun[member as usize] - call.complete_uses) as usize;
        call.begun[member as usize] += 1;
        if place == call.uses.len() {
            call.uses.push_back(Use { first_start: time, ..Use::default() });
        }
        let this = &mut call.uses[place];
        let is_held = event.kind == CallEventKind::Held;
        self.has_held |= is_held;
        this.members += 1;
        this.has_passed_a_gate |= !is_held;
        this.held.extend(is_held.then_some(member));
        let is_last = this.members == plan.members.len();
        if plan.slices == 1 {
            self.answer(event, place, context);
        }
        if is_last {
            let call = &mut self.calls[index];
            call.uses.pop_front();
            call.complete_uses += 1;
            if plan.slices > 1 {
                call.slices_left = plan.slices;
                self.next_slice(index, context);
            }
        }
    }

    /// Decides a use when its traffic starts, and lets each held member go on as soon as it can.
    fn answer(&mut self, event: &CallEvent, place: usize, context: &mut Context<impl Scheduler>) {
        let (index, time, now) = (event.call as usize, event.time, context.now);
        let plan = &context.model.program.calls[index];
        let call = &mut self.calls[index];
        let this = &mut call.uses[place];
        let is_last = this.members == plan.members.len();
        let starts = match plan.onset {
            Onset::LastRank => is_last,
            Onset::FirstRank => this.members == 1,
            Onset::Sender => event.member == 0,
        };
        if starts {
            let was_idle = self.units.running_since(index).is_none();
            let sample = self.units.begin(index, time, !this.has_passed_a_gate, context);
            match (&sample, plan.onset) {
                (Some(sample), Onset::Sender) => {
                    let start = time.max(call.last_arrival);
                    self.units.count_skipped(index, sample, [start, Time::ZERO], context);
                    call.last_arrival = start + sample.time();
                    this.arrival = call.last_arrival;
                }
                (Some(sample), Onset::FirstRank) => {
                    add_traffic(time, time + sample.spread.min(plan.least_time), context)
                }
                (None, Onset::Sender) if was_idle => {
                    self.timers.push(Reverse((on_grid(now + plan.least_time), index)))
                }
                _ => {}
            }
            this.decision = Some(sample);
        }
        match &this.decision {
            None if !this.has_passed_a_gate => {}
            None | Some(None) => {
                if is_last && plan.onset != Onset::Sender {
                    self.units
                        .note_last_start(index, if this.held.is_empty() { time } else { now });
                }
                this.held.drain(..).for_each(|member| start(plan, member, context));
            }
            Some(Some(_)) if plan.onset == Onset::Sender => {
                for member in this.held.drain(..) {
                    finish(plan, member, if member == 0 { now } else { this.arrival }, context);
                }
            }
            Some(Some(sample)) if is_last => {
                let is_early = plan.onset == Onset::FirstRank;
                let spread = if is_early { time - this.first_start } else { Time::ZERO };
                self.units.count_skipped(index, sample, [time, spread], context);
                for member in this.held.drain(..) {
                    finish(plan, member, time + sample.ends[member as usize], context);
                }
            }
            Some(Some(_)) => {}
        }
    }

    fn on_end(&mut self, event: &CallEvent, context: &mut Context<impl Scheduler>) {
        let index = event.call as usize;
        let plan = &context.model.program.calls[index];
        if plan.onset == Onset::Sender {
            return;
        }
        let call = &mut self.calls[index];
        let own = &mut call.ends[event.member as usize];
        call.members_ended += usize::from(own.is_empty());
        own.push_back(event.time);
        if call.members_ended < plan.members.len() {
            return;
        }
        let ends = Vec::from_iter(call.ends.iter_mut().filter_map(VecDeque::pop_front));
        call.members_ended = call.ends.iter().filter(|ends| !ends.is_empty()).count();
        self.units.end(index, &ends, context);
        self.touched.insert(index);
        if plan.slices > 1 {
            self.next_slice(index, context);
        }
    }

    /// No rank need wait for a send as it arrives, so its queue pairs are watched.
    fn look_for_arrival(&mut self, index: usize, context: &mut Context<impl Scheduler>) {
        let program = &context.model.program;
        let Some(since) = self.units.running_since(index) else { return };
        let mut senders = program.calls[index].connections.iter().map(|&(id, _)| {
            let from = program.connection(id).from;
            &context.nic(from).send_qps[from.slot as usize]
        });
        if senders.any(|send_qp| send_qp.is_busy()) {
            let wait = (context.now - since).scaled(1.0 / 64.0) + Time::TICK;
            return self.timers.push(Reverse((on_grid(context.now + wait), index)));
        }
        // It arrived since the last look, and its ACK has come back too.
        let arrival = context.now - MAX_WINDOW;
        while self.units.running_since(index).is_some() {
            self.units.end(index, &[Time::ZERO, arrival], context);
        }
        self.touched.insert(index);
    }

    /// Begins a call's next slice or, after the last, ends its use.
    fn next_slice(&mut self, index: usize, context: &mut Context<impl Scheduler>) {
        let plan = &context.model.program.calls[index];
        let members = 0..plan.members.len() as u32;
        let now = context.now;
        let Some(left) = self.calls[index].slices_left.checked_sub(1) else {
            self.units.credit(plan.workload, plan.whole.less(plan.slices, plan.unit), context);
            return members.for_each(|member| finish(plan, member, now, context));
        };
        self.calls[index].slices_left = left;
        match self.units.begin(index, now, true, context) {
            Some(sample) => {
                let factor = self.units.count_skipped(index, &sample, [now, Time::ZERO], context);
                self.timers.push(Reverse((now + sample.time().scaled(factor), index)));
            }
            None => members.for_each(|member| start(plan, member, context)),
        }
    }
}

/// Looks at many calls share one control time if they fall on a grid.
fn on_grid(time: Time) -> Time {
    Time::from_ps(time.as_ps().next_multiple_of(MAX_WINDOW.as_ps()))
}

/// Starts a held member's scripts.
fn start(call: &GroupCall, member: u32, context: &mut Context<impl Scheduler>) {
    let member = call.members[member as usize];
    context.tell(member.host, Skip::Release { time: context.now, signal: member.start, count: 1 });
}

/// Tells a held member that its use has ended at `time`.
fn finish(call: &GroupCall, member: u32, time: Time, context: &mut Context<impl Scheduler>) {
    let member = call.members[member as usize];
    let time = time.max(context.now);
    context.tell(member.host, Skip::Release { time, signal: member.done, count: member.scripts });
}
