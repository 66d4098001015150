//! A host's side of `fast`: a gate stands between each rank and its part of a call.
//!
//! An open gate lets the call run, and reports its start and end. A closed one holds the rank until
//! the engine either starts the call or ends it unsimulated. An isolated call needs no engine: its
//! host times one use, and gives the later ones the same time.

use super::group_call::{GroupCall, Member};
use crate::units::Time;

/// The uses of an isolated call that run. The first has every rank start at once, unlike the rest.
pub(crate) const TIMED_USES: u64 = 2;
/// An isolated call with fewer uses always runs.
const MIN_ISOLATED_USES: u64 = 16;

/// What a gate reports to the engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallEvent {
    pub time: Time,
    /// An index into the program's calls.
    pub call: u32,
    pub member: u32,
    pub kind: CallEventKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallEventKind {
    /// The member's scripts have ended a unit.
    Ended,
    /// The member has begun a use.
    Began,
    /// The member has come to a use, and waits for the engine.
    Held,
}

#[derive(Debug, Clone)]
struct Gate {
    call: u32,
    number: u32,
    member: Member,
    is_sliced: bool,
    /// An index into `Gates::isolated`.
    isolated: Option<u32>,
    begun: u64,
    /// The first use that the gate lets through, counted from 0.
    open_from: u64,
    /// The scripts that have ended the present unit.
    ended_scripts: u32,
    last_end: Time,
}

/// An isolated call, whose gates are numbered in a row.
#[derive(Debug, Clone)]
struct Isolated {
    call: u32,
    first_gate: u32,
    members: u32,
    /// When the last rank began the timed use.
    timed_start: Time,
    arrived: u32,
    skipped: u64,
    /// The time of the skipped uses.
    skipped_time: Time,
}

/// The gates of one host.
#[derive(Debug, Clone, Default)]
pub(super) struct Gates {
    gates: Vec<Gate>,
    isolated: Vec<Isolated>,
}

/// What becomes of a signal at a gate.
#[derive(Debug, Default)]
pub(super) struct Passage {
    pub is_counted: bool,
    pub event: Option<CallEvent>,
    /// An isolated call that all of its ranks have now come to.
    pub complete: Option<u32>,
}

impl Gates {
    /// Adds the gate of one member, and returns its number. `None` if the call needs no gate.
    pub fn add(&mut self, index: u32, call: &GroupCall, number: u32) -> Option<u32> {
        let first_gate = self.gates.len() as u32;
        if call.is_isolated && call.uses < MIN_ISOLATED_USES {
            return None;
        }
        if call.is_isolated && number == 0 {
            self.isolated.push(Isolated {
                call: index,
                first_gate,
                members: call.members.len() as u32,
                timed_start: Time::ZERO,
                arrived: 0,
                skipped: 0,
                skipped_time: Time::ZERO,
            });
        }
        self.gates.push(Gate {
            call: index,
            number,
            member: call.members[number as usize],
            is_sliced: call.slices > 1,
            isolated: call.is_isolated.then(|| self.isolated.len() as u32 - 1),
            begun: 0,
            open_from: if call.slices > 1 { u64::MAX } else { 0 },
            ended_scripts: 0,
            last_end: Time::ZERO,
        });
        Some(first_gate)
    }

    pub fn open_from(&mut self, gate: u32, first_use: u64) {
        self.gates[gate as usize].open_from = first_use;
    }

    /// Takes a member's `start` or `done`.
    pub fn pass(&mut self, now: Time, gate: u32, signal: super::SignalId) -> Passage {
        let gate = &mut self.gates[gate as usize];
        let (call, member) = (gate.call, gate.number);
        let event = |kind| Some(CallEvent { time: now, call, member, kind });
        if signal == gate.member.done {
            gate.ended_scripts = (gate.ended_scripts + 1) % gate.member.scripts;
            gate.last_end = now;
            let reports = gate.ended_scripts == 0 && gate.isolated.is_none();
            let event = event(CallEventKind::Ended).filter(|_| reports);
            return Passage { is_counted: !gate.is_sliced, event, complete: None };
        }
        gate.begun += 1;
        let Some(index) = gate.isolated else {
            let is_counted = gate.begun > gate.open_from;
            let kind = if is_counted { CallEventKind::Began } else { CallEventKind::Held };
            return Passage { is_counted, event: event(kind), complete: None };
        };
        let call = &mut self.isolated[index as usize];
        if gate.begun <= TIMED_USES {
            call.timed_start = now;
            return Passage { is_counted: true, ..Passage::default() };
        }
        call.arrived = (call.arrived + 1) % call.members;
        Passage { complete: (call.arrived == 0).then_some(index), ..Passage::default() }
    }

    /// Skips a use of an isolated call, and returns each member with the time that it takes.
    pub fn skip(&mut self, index: u32) -> impl Iterator<Item = (Member, Time)> {
        let call = &mut self.isolated[index as usize];
        let start = call.timed_start;
        let gates = &self.gates[call.first_gate as usize..][..call.members as usize];
        let times =
            gates.iter().map(move |gate| (gate.member, gate.last_end.saturating_sub(start)));
        call.skipped += 1;
        call.skipped_time += times.clone().fold(Time::ZERO, |most, (_, time)| most.max(time));
        times
    }

    /// Each isolated call, with how many of its uses were skipped, and their time.
    pub fn skipped(&self) -> impl Iterator<Item = (u32, u64, Time)> {
        self.isolated.iter().map(|call| (call.call, call.skipped, call.skipped_time))
    }
}
