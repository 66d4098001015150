//! Runs one host's lanes, both in the simulator and in the agent on real NICs. In both, the link
//! between the host's GPUs is modelled as a rate and a latency.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use foldhash::HashMap;

use super::gates::{CallEvent, Gates};
use super::script::Script;
use super::{Connection, ConnectionId, Cursor, Program, RankSpan, SignalId, Step, Transfer};
use crate::scenario::limits;
use crate::topology::ServerInterconnect;
use crate::units::Time;

/// The host's NICs and records, as its lanes use them.
pub(crate) trait HostIo {
    fn post(&mut self, now: Time, id: ConnectionId, connection: &Connection, transfer: Transfer);
    /// Consumes a message that has arrived. If none has, it returns false, and the host must run
    /// `lane` again when one does.
    fn receive(&mut self, id: ConnectionId, connection: &Connection, lane: u32) -> bool;
    fn signal(&mut self, now: Time, trigger: u32);
    fn report(&mut self, span: RankSpan);
    /// Called at each post if the program [reports posts](Program::reports_posts).
    fn report_post(&mut self, _now: Time) {}
    /// Called only on a host that has been given gates.
    fn report_call(&mut self, _event: CallEvent) {}
}

/// The lanes of one host, numbered within that host.
#[derive(Debug, Clone)]
pub(crate) struct LaneRunner {
    /// The time of the earliest timer.
    pub wake: Time,
    state: Box<State>,
}

/// Boxed, since the packet path reads only `LaneRunner::wake`.
#[derive(Debug, Clone)]
struct State {
    program: Arc<Program>,
    interconnect: ServerInterconnect,
    lanes: Vec<LaneState>,
    /// The number of lanes that have taken their last step.
    ended: usize,
    timers: BinaryHeap<Reverse<(Time, Timer)>>,
    signal_counts: HashMap<SignalId, SignalCount>,
    /// Until when each GPU's link is busy, sending and receiving. Empty until one is used.
    busy_until: Vec<[Time; 2]>,
    reports_posts: bool,
    gates: Gates,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// A signal arrives, with the bytes of its message if it is from another GPU.
    Signal(SignalId, u64),
    /// A lane starts or resumes.
    Lane(u32),
    /// A counter gains so many signals, which pass no gate.
    Release(SignalId, u32),
}

/// How often one signal has arrived, and the lanes that wait for it.
#[derive(Debug, Clone, Default)]
struct SignalCount {
    count: u64,
    /// For a path inside the server: the messages that receive steps have claimed, and the bytes
    /// that have arrived.
    claimed: u64,
    bytes: u64,
    /// The lane that waits for the lowest count, after that count. Most signals have only this one,
    /// and so never touch the heap's memory.
    first_waiting: Option<(u64, u32)>,
    later_waiting: BinaryHeap<Reverse<(u64, u32)>>,
    gate: Option<u32>,
}

impl SignalCount {
    /// Counts signals, and sets the timers of the lanes that have waited for them.
    fn add(&mut self, now: Time, count: u32, timers: &mut BinaryHeap<Reverse<(Time, Timer)>>) {
        self.count += u64::from(count);
        while let Some((_, lane)) = self.first_waiting.filter(|first| first.0 <= self.count) {
            self.first_waiting = self.later_waiting.pop().map(|next| next.0);
            timers.push(Reverse((now, Timer::Lane(lane))));
        }
    }

    fn wait_for(&mut self, count: u64, lane: u32) {
        let waiter = (count, lane);
        self.later_waiting.extend(self.first_waiting.map(|first| Reverse(first.max(waiter))));
        self.first_waiting = Some(self.first_waiting.map_or(waiter, |first| first.min(waiter)));
    }
}

#[derive(Debug, Clone)]
struct LaneState {
    /// The lane's index in the whole program.
    index: u32,
    /// A clone of the program's, which saves a lane that resumes a cache miss.
    script: Script,
    cursor: Cursor,
    /// When the current span started.
    span_start: Time,
    /// The number of spans reported.
    spans: u32,
}

impl LaneRunner {
    pub fn new(program: &Arc<Program>, interconnect: ServerInterconnect) -> Self {
        let state = State {
            program: Arc::clone(program),
            interconnect,
            lanes: Vec::new(),
            ended: 0,
            timers: BinaryHeap::new(),
            signal_counts: HashMap::default(),
            busy_until: Vec::new(),
            reports_posts: program.reports_posts(),
            gates: Gates::default(),
        };
        Self { wake: Time::NEVER, state: Box::new(state) }
    }

    pub fn add(&mut self, index: u32, start: Time) {
        self.state.lanes.push(LaneState {
            index,
            script: self.state.program.lanes[index as usize].script.clone(),
            cursor: Cursor::default(),
            span_start: start,
            spans: 0,
        });
        self.set_timer(start, Timer::Lane(self.state.lanes.len() as u32 - 1));
    }

    /// Puts a gate before one member of one of the program's calls.
    pub fn add_gate(&mut self, call: u32, member: u32) {
        let State { program, gates, signal_counts, .. } = &mut *self.state;
        let plan = &program.calls[call as usize];
        let gate = gates.add(call, plan, member);
        let member = plan.members[member as usize];
        for signal in [member.start, member.done] {
            signal_counts.entry(signal).or_default().gate = gate;
        }
    }

    /// Makes the gate of `start` hold all uses before `first_use`, and no others.
    pub fn open_gate_from(&mut self, start: SignalId, first_use: u64) {
        if let Some(gate) = self.state.signal_counts[&start].gate {
            self.state.gates.open_from(gate, first_use);
        }
    }

    /// Gives a counter `count` signals at `time`, past its gate.
    pub fn release(&mut self, time: Time, signal: SignalId, count: u32) {
        self.set_timer(time, Timer::Release(signal, count));
    }

    /// Each isolated call, with how many of its uses were skipped, and their time.
    pub fn skipped_calls(&self) -> impl Iterator<Item = (u32, u64, Time)> {
        self.state.gates.skipped()
    }

    /// Allocates all the memory that running will need. `signals` has each trigger that other hosts
    /// signal, and how often.
    pub fn reserve(&mut self, signals: impl Iterator<Item = (u32, u64)>) {
        let State { lanes, signal_counts, timers, busy_until, interconnect, .. } = &mut *self.state;
        let mut timer_count = lanes.len();
        for (trigger, count) in signals {
            signal_counts.entry(SignalId::Trigger(trigger)).or_default();
            timer_count += count as usize;
        }
        // Pairs of a signal and a lane that waits for it.
        let mut waiters = BTreeSet::new();
        for lane in lanes.iter() {
            for step in lane.script.steps() {
                let (signal, waits) = match step {
                    Step::Await(signal, _) => (signal, true),
                    Step::ReceiveLocal(id) => (SignalId::Local(id), true),
                    Step::Signal(signal) => (signal, false),
                    Step::SendLocal(id, _) => (SignalId::Local(id), false),
                    _ => continue,
                };
                timer_count += usize::from(matches!(step, Step::SendLocal(..)));
                let waiting = &mut signal_counts.entry(signal).or_default().later_waiting;
                if waits && waiters.insert((signal, lane.index)) {
                    waiting.reserve(waiters.range((signal, 0)..=(signal, u32::MAX)).count());
                }
            }
        }
        timers.reserve(timer_count);
        busy_until.resize(interconnect.gpus.into(), [Time::ZERO; 2]);
    }

    pub fn have_ended(&self) -> bool {
        self.state.ended == self.state.lanes.len() && self.wake == Time::NEVER
    }

    /// The connection on which a lane waits to receive.
    pub fn awaited_connection(&self, lane: u32) -> Option<ConnectionId> {
        let LaneState { ref script, mut cursor, .. } = self.state.lanes[lane as usize];
        match script.next(&mut cursor)? {
            Step::Receive(connection) => Some(connection),
            _ => None,
        }
    }

    pub fn awaited_triggers(&self) -> impl Iterator<Item = u32> {
        let awaited =
            self.state.signal_counts.iter().filter_map(|(signal, counter)| match signal {
                SignalId::Trigger(id) if counter.first_waiting.is_some() => Some(*id),
                _ => None,
            });
        BTreeSet::from_iter(awaited).into_iter()
    }

    /// The bytes that have arrived from other GPUs, each with the workload that sent them, in no
    /// order.
    pub fn local_bytes(&self) -> impl Iterator<Item = (u16, u64)> {
        let program = &self.state.program;
        let sent = self.state.signal_counts.iter().filter_map(|(signal, counter)| match signal {
            SignalId::Local(id) => {
                Some((program.local_paths[*id as usize].workload, counter.bytes))
            }
            _ => None,
        });
        sent.chain(self.skipped_calls().map(|(call, uses, _)| {
            let call = &program.calls[call as usize];
            (call.workload, uses * call.whole.local_bytes)
        }))
    }

    /// Schedules the arrival of a trigger's signal.
    pub fn signal(&mut self, time: Time, trigger: u32) {
        self.set_timer(time, Timer::Signal(SignalId::Trigger(trigger), 0));
    }

    fn set_timer(&mut self, time: Time, timer: Timer) {
        self.state.timers.push(Reverse((time, timer)));
        self.wake = self.wake.min(time);
    }

    #[inline(never)]
    pub fn on_timer(&mut self, now: Time, host: &mut impl HostIo) {
        match self.state.timers.pop() {
            Some(Reverse((_, Timer::Signal(signal, bytes)))) => {
                self.state.on_signal(now, signal, 1, bytes)
            }
            Some(Reverse((_, Timer::Release(signal, count)))) => {
                self.state.on_signal(now, signal, count, 0)
            }
            Some(Reverse((_, Timer::Lane(lane)))) => self.state.run(now, lane, host),
            None => {}
        }
        self.wake = self.state.next_timer();
    }

    /// Runs a lane's steps until one of them has to wait.
    #[inline(never)]
    pub fn run(&mut self, now: Time, lane: u32, host: &mut impl HostIo) {
        self.state.run(now, lane, host);
        self.wake = self.state.next_timer();
    }
}

impl State {
    fn next_timer(&self) -> Time {
        self.timers.peek().map_or(Time::NEVER, |next| next.0.0)
    }

    fn on_signal(&mut self, now: Time, signal: SignalId, count: u32, bytes: u64) {
        let counter = self.signal_counts.entry(signal).or_default();
        counter.bytes += bytes;
        counter.add(now, count, &mut self.timers);
    }

    /// A signal from one of the host's own lanes, which may have to pass a gate.
    fn on_own_signal(&mut self, now: Time, signal: SignalId, host: &mut impl HostIo) {
        let counter = self.signal_counts.entry(signal).or_default();
        let Some(gate) = counter.gate else { return counter.add(now, 1, &mut self.timers) };
        let passage = self.gates.pass(now, gate, signal);
        if passage.is_counted {
            counter.add(now, 1, &mut self.timers);
        }
        if let Some(event) = passage.event {
            host.report_call(event);
        }
        if let Some(call) = passage.complete {
            for (member, time) in self.gates.skip(call) {
                self.timers
                    .push(Reverse((now + time, Timer::Release(member.done, member.scripts))));
            }
        }
    }

    fn run(&mut self, now: Time, number: u32, host: &mut impl HostIo) {
        loop {
            let lane = &mut self.lanes[number as usize];
            let before = lane.cursor;
            let Some(step) = lane.script.next(&mut lane.cursor) else {
                self.ended += 1;
                return;
            };
            match step {
                Step::Send(id, transfer) => {
                    if self.reports_posts {
                        host.report_post(now);
                    }
                    host.post(now, id, self.program.connection(id), transfer)
                }
                Step::Receive(id) => {
                    if !host.receive(id, self.program.connection(id), number) {
                        lane.cursor = before;
                        return;
                    }
                }
                Step::SendLocal(id, bytes) => self.send_local(now, id, bytes),
                Step::ReceiveLocal(id) => {
                    let counter = self.signal_counts.entry(SignalId::Local(id)).or_default();
                    counter.claimed += 1;
                    if counter.count < counter.claimed {
                        return counter.wait_for(counter.claimed, number);
                    }
                }
                Step::Await(signal, count) => {
                    let counter = self.signal_counts.entry(signal).or_default();
                    if counter.count < count {
                        return counter.wait_for(count, number);
                    }
                }
                Step::Signal(SignalId::Trigger(trigger)) => host.signal(now, trigger),
                Step::Signal(signal) => self.on_own_signal(now, signal, host),
                Step::Compute(time) if time > Time::ZERO => {
                    return self.timers.push(Reverse((now + time, Timer::Lane(number))));
                }
                Step::Until(time) if time > now => {
                    return self.timers.push(Reverse((time, Timer::Lane(number))));
                }
                Step::Compute(_) | Step::Until(_) => {}
                Step::EndSpan(mark) => {
                    let start = std::mem::replace(&mut lane.span_start, now);
                    if let Some(mark) = mark {
                        host.report(RankSpan {
                            info: mark,
                            lane: lane.index,
                            index: lane.spans,
                            start,
                            end: now,
                        });
                        lane.spans = lane.spans.saturating_add(1);
                    }
                }
            }
        }
    }

    /// A message queues on both the sender's link and the receiver's, and arrives when both have
    /// carried it.
    fn send_local(&mut self, now: Time, id: u32, bytes: u64) {
        let local = self.program.local_paths[id as usize];
        let time = self.interconnect.rate.time_of(bytes);
        self.busy_until.resize(self.interconnect.gpus.into(), [Time::ZERO; 2]);
        let [sent, received] = [(local.from, 0), (local.to, 1)].map(|(gpu, direction)| {
            let busy_until = &mut self.busy_until[usize::from(gpu)][direction];
            *busy_until = now.max(*busy_until).saturating_add(time).min(limits::RUN_TIME);
            *busy_until
        });
        self.timers.push(Reverse((
            sent.max(received) + self.interconnect.latency,
            Timer::Signal(SignalId::Local(id), bytes),
        )));
    }
}
