//! Runs one host's lanes of the traffic program on its NICs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::Output;
use super::nic::Nic;
use crate::traffic::{ConnectionId, Program, Step};
use crate::units::Time;

/// Lanes are numbered within their host.
#[derive(Debug, Clone)]
pub(super) struct Lanes {
    /// The soonest of those asleep.
    pub wake: Time,
    state: Box<State>,
}

#[derive(Debug, Clone)]
struct State {
    program: Arc<Program>,
    cursors: Vec<Cursor>,
    /// Those that have yet to start, or are computing.
    asleep: BinaryHeap<Reverse<(Time, u32)>>,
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
        let state =
            State { program: Arc::clone(program), cursors: Vec::new(), asleep: BinaryHeap::new() };
        Self { wake: Time::NEVER, state: Box::new(state) }
    }

    pub fn add(&mut self, lane: u32, start: Time) {
        self.state.cursors.push(Cursor { lane, step: 0 });
        self.sleep(self.state.cursors.len() as u32 - 1, start);
    }

    /// The connection on which a lane waits to receive.
    pub fn awaited(&self, lane: u32) -> Option<ConnectionId> {
        match self.state.cursors[lane as usize].step(&self.state.program)? {
            Step::Receive(connection) => Some(connection),
            _ => None,
        }
    }

    fn sleep(&mut self, lane: u32, until: Time) {
        self.state.asleep.push(Reverse((until, lane)));
        self.wake = self.wake.min(until);
    }

    #[inline(never)]
    pub fn on_timer(&mut self, now: Time, nics: &mut [Nic], out: &mut impl Output) {
        let Some(Reverse((_, lane))) = self.state.asleep.pop() else { return };
        self.wake = self.state.asleep.peek().map_or(Time::NEVER, |next| next.0.0);
        self.run(now, lane, nics, out);
    }

    /// Takes a lane's steps until one of them has to wait.
    #[inline(never)]
    pub fn run(&mut self, now: Time, lane: u32, nics: &mut [Nic], out: &mut impl Output) {
        let State { program, cursors, .. } = &mut *self.state;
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
                Step::Compute(Time::ZERO) => {}
                Step::Compute(time) => {
                    cursor.step += 1;
                    return self.sleep(lane, now + time);
                }
            }
            cursor.step += 1;
        }
    }
}
