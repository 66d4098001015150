//! Runs one host's lanes of the traffic program on its NICs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use super::Output;
use super::nic::Nic;
use crate::traffic::{ConnectionId, Program, Step};
use crate::units::Time;

/// Lanes are numbered within their host.
#[derive(Debug, Clone)]
pub(super) struct Lanes {
    /// The soonest alarm.
    pub wake: Time,
    state: Box<State>,
}

#[derive(Debug, Clone)]
struct State {
    program: Arc<Program>,
    cursors: Vec<Cursor>,
    asleep: BinaryHeap<Reverse<(Time, Alarm)>>,
    triggers: BTreeMap<u32, Trigger>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Alarm {
    /// A signal of this trigger arrives.
    Signal(u32),
    /// This lane starts, or has finished computing.
    Lane(u32),
}

#[derive(Debug, Clone, Default)]
struct Trigger {
    signals: u32,
    /// Lanes by the count that they wait for.
    waiting: BinaryHeap<Reverse<(u32, u32)>>,
}

#[derive(Debug, Clone, Copy)]
struct Cursor {
    /// In the whole program.
    lane: u32,
    step: u64,
}

impl Cursor {
    fn step(self, program: &Program) -> Option<Step> {
        program.lanes[self.lane as usize].script.step(self.step)
    }
}

impl Lanes {
    pub fn new(program: &Arc<Program>) -> Self {
        let state = State {
            program: Arc::clone(program),
            cursors: Vec::new(),
            asleep: BinaryHeap::new(),
            triggers: BTreeMap::new(),
        };
        Self { wake: Time::NEVER, state: Box::new(state) }
    }

    pub fn add(&mut self, lane: u32, start: Time) {
        self.state.cursors.push(Cursor { lane, step: 0 });
        self.set(start, Alarm::Lane(self.state.cursors.len() as u32 - 1));
    }

    /// The connection on which a lane waits to receive.
    pub fn awaited(&self, lane: u32) -> Option<ConnectionId> {
        match self.state.cursors[lane as usize].step(&self.state.program)? {
            Step::Receive(connection) => Some(connection),
            _ => None,
        }
    }

    pub fn awaited_triggers(&self) -> impl Iterator<Item = u32> {
        self.state
            .triggers
            .iter()
            .filter(|(_, trigger)| !trigger.waiting.is_empty())
            .map(|(&id, _)| id)
    }

    pub fn signal(&mut self, time: Time, trigger: u32) {
        self.set(time, Alarm::Signal(trigger));
    }

    fn set(&mut self, time: Time, alarm: Alarm) {
        self.state.asleep.push(Reverse((time, alarm)));
        self.wake = self.wake.min(time);
    }

    #[inline(never)]
    pub fn on_timer(&mut self, now: Time, nics: &mut [Nic], out: &mut impl Output) {
        let State { asleep, triggers, .. } = &mut *self.state;
        let alarm = asleep.pop().map(|Reverse((_, alarm))| alarm);
        if let Some(Alarm::Signal(id)) = alarm {
            let trigger = triggers.entry(id).or_default();
            trigger.signals += 1;
            while let Some(&Reverse((_, lane))) =
                trigger.waiting.peek().filter(|next| next.0.0 <= trigger.signals)
            {
                trigger.waiting.pop();
                asleep.push(Reverse((now, Alarm::Lane(lane))));
            }
        }
        self.wake = asleep.peek().map_or(Time::NEVER, |next| next.0.0);
        if let Some(Alarm::Lane(lane)) = alarm {
            self.run(now, lane, nics, out);
        }
    }

    /// Takes a lane's steps until one of them has to wait.
    #[inline(never)]
    pub fn run(&mut self, now: Time, lane: u32, nics: &mut [Nic], out: &mut impl Output) {
        let State { program, cursors, triggers, .. } = &mut *self.state;
        let cursor = &mut cursors[lane as usize];
        while let Some(step) = cursor.step(program) {
            match step {
                Step::Send(connection, transfer) => {
                    let from = program.connection(connection).from;
                    let nic = &mut nics[usize::from(from.nic)];
                    nic.post(now, from.slot, transfer);
                    nic.pump(now, out);
                }
                Step::Receive(connection) => {
                    let to = program.connection(connection).to;
                    let responder = &mut nics[usize::from(to.nic)].responders[to.slot as usize];
                    if responder.arrived == 0 {
                        responder.waiting_lane = Some(lane);
                        return;
                    }
                    responder.arrived -= 1;
                }
                Step::Await { trigger, count } => {
                    let trigger = triggers.entry(trigger).or_default();
                    if trigger.signals < count {
                        return trigger.waiting.push(Reverse((count, lane)));
                    }
                }
                Step::Compute(Time::ZERO) => {}
                Step::Compute(time) => {
                    cursor.step += 1;
                    return self.set(now + time, Alarm::Lane(lane));
                }
            }
            cursor.step += 1;
        }
    }
}
