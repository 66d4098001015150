//! The script of a driver lane, which takes a rank through its iterations: it computes, starts
//! collective calls and waits for them.

use std::sync::Arc;

use super::Cursor;
use super::actions::{Action, Actions, Counter, Found, Turns};
use crate::scenario::Numbers;
use crate::topology::hash::{self, Purpose};
use crate::traffic::span::SpanInfo;
use crate::traffic::{SignalId, Step};
use crate::units::Time;

/// The actions of one pass, shared by all ranks that do the same.
#[derive(Debug, Clone, Default)]
pub(crate) struct Routine {
    pub workload: u16,
    pub actions: Actions,
    pub passes: u64,
    pub iterations_per_pass: u32,
    pub compute_jitter: f64,
    pub seed: u64,
}

/// A straggler's factor on compute time, and the iterations that it applies to if not to all.
pub(crate) type Slowdown = (f64, Option<Arc<Numbers>>);

/// One rank's run of a routine.
#[derive(Debug, Clone)]
pub(crate) struct DriverScript {
    pub routine: Arc<Routine>,
    pub rank: u32,
    pub first_counter: u32,
    /// The number of channel scripts that the rank has in each call.
    pub channel_scripts: Arc<[u32]>,
    pub slowdowns: Vec<Slowdown>,
}

impl DriverScript {
    /// The cursor's `round` is the position in the pass.
    pub fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        let Routine { actions, passes, .. } = &*self.routine;
        while cursor.pass < *passes {
            let Cursor { pass, round: position, .. } = *cursor;
            let found = actions.at(pass, position);
            cursor.round += if let Found::Skipped(positions) = found { positions } else { 1 };
            if cursor.round == actions.positions() {
                cursor.pass += 1;
                cursor.round = 0;
            }
            if let Found::Action(action, turns) = found {
                return Some(self.step(action, turns, pass, position));
            }
        }
        None
    }

    fn step(&self, action: Action, turns: Turns, pass: u64, position: u64) -> Step {
        let routine = &*self.routine;
        let iteration = |nth: u32| pass as u32 * routine.iterations_per_pass + nth;
        let draw = || {
            hash::uniform(
                routine.seed,
                Purpose::Timing,
                &[routine.workload.into(), self.rank.into(), pass, position],
            )
        };
        match action {
            Action::Compute(time) => {
                let slow = self.slowdowns.iter().filter(|(_, only)| {
                    only.as_ref().is_none_or(|only| only.contains(pass as u32))
                });
                let slowdown = slow.fold(1.0, |max, (factor, _)| factor.max(max));
                Step::Compute(time.scaled(slowdown * (1.0 + routine.compute_jitter * draw())))
            }
            Action::Signal { call, counter } => {
                Step::Signal(counter.signal_id(self.first_counter, call))
            }
            Action::Await { call, counter, nth } => {
                let calls_made = nth.number(pass, turns);
                let signals =
                    if counter == Counter::Done { self.channel_scripts[call as usize] } else { 1 };
                Step::Await(
                    counter.signal_id(self.first_counter, call),
                    calls_made * u64::from(signals),
                )
            }
            Action::EndSpan { label, activity, nth } => Step::EndSpan(Some(SpanInfo {
                workload: routine.workload,
                rank: self.rank,
                iteration: iteration(nth),
                label,
                activity,
            })),
            Action::DiscardSpan => Step::EndSpan(None),
            Action::Arrive(trigger) => Step::Signal(SignalId::Trigger(trigger)),
            Action::Release { trigger, nth } => {
                Step::Await(SignalId::Trigger(trigger), iteration(nth).into())
            }
            Action::Stagger { max, nth } => {
                Step::Compute(if iteration(nth) == 0 { Time::ZERO } else { max.scaled(draw()) })
            }
        }
    }
}
