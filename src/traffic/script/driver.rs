//! The script of a driver lane, which takes a rank through its iterations: it computes, starts
//! collective calls and waits for them.

use std::sync::Arc;

use super::Cursor;
use crate::scenario::Numbers;
use crate::topology::hash::{self, Purpose};
use crate::traffic::span::{Activity, SpanInfo};
use crate::traffic::{SignalId, Step};
use crate::units::Time;

/// The signals that a rank counts for each call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counter {
    /// The call's channel scripts may start.
    Start,
    /// One of the call's channel scripts has ended.
    Done,
    /// An overlapped call has been handed to its background lane.
    Queued,
    /// The background lane has completed the call.
    Finished,
}

impl Counter {
    pub const PER_CALL: u32 = 4;

    /// `first` is the rank's first counter.
    pub fn signal_id(self, first: u32, call: u32) -> SignalId {
        SignalId::Counter(first + call * Self::PER_CALL + self as u32)
    }
}

/// One entry of a routine, from which each rank and pass makes a [`Step`].
#[derive(Debug, Clone, Copy)]
pub(crate) enum Action {
    Compute(Time),
    Signal {
        call: u32,
        counter: Counter,
    },
    /// Waits until the call's `nth` use in this pass has signalled `counter`.
    Await {
        call: u32,
        counter: Counter,
        nth: u32,
    },
    /// Reports the current span. Here and below, `nth` is the iteration within the pass.
    EndSpan {
        label: u32,
        activity: Activity,
        nth: u32,
    },
    /// Starts a new span, and leaves the current one unreported.
    DiscardSpan,
    /// Signals a barrier's arrival trigger.
    Arrive(u32),
    /// Waits for a barrier's release trigger. The first iteration does not wait.
    Release {
        trigger: u32,
        nth: u32,
    },
    /// Waits for a random time of up to `max`, in all iterations but the first.
    Stagger {
        max: Time,
        nth: u32,
    },
}

/// The actions of one pass, shared by all ranks that do the same.
#[derive(Debug, Clone, Default)]
pub(crate) struct Routine {
    pub workload: u16,
    pub actions: Vec<Action>,
    pub passes: u64,
    pub iterations_per_pass: u32,
    /// How often a pass makes each call.
    pub calls: Arc<[u32]>,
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
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        let routine = &*self.routine;
        let Cursor { pass, position, .. } = *cursor;
        let action = *routine.actions.get(position as usize).filter(|_| pass < routine.passes)?;
        cursor.position += 1;
        if cursor.position as usize == routine.actions.len() {
            cursor.pass = pass + 1;
            cursor.position = 0;
        }
        let iteration = |nth: u32| pass as u32 * routine.iterations_per_pass + nth;
        let draw = || {
            hash::uniform(
                routine.seed,
                Purpose::Timing,
                &[routine.workload.into(), self.rank.into(), pass, position.into()],
            )
        };
        Some(match action {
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
                let calls_made = pass * u64::from(routine.calls[call as usize]) + u64::from(nth);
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
        })
    }
}
