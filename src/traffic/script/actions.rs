//! The actions of a driver lane, with its loops kept as loops.

use crate::traffic::SignalId;
use crate::traffic::graph::MAX_DEPTH;
use crate::traffic::span::Activity;
use crate::units::Time;

/// The turn of each loop around an action, outermost first. [`Actions::push_loop`] with a period
/// takes a place too.
pub(crate) type Turns = [u32; MAX_DEPTH + 1];

/// The signals that a rank counts for each call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
    const ALL: [Self; 4] = [Self::Start, Self::Done, Self::Queued, Self::Finished];
    pub const PER_CALL: u32 = Self::ALL.len() as u32;

    /// `first` is the rank's first counter.
    pub fn signal_id(self, first: u32, call: u32) -> SignalId {
        SignalId::Counter(first + call * Self::PER_CALL + self as u32)
    }

    /// The call and counter of an offset from the rank's first counter.
    pub fn of(offset: u32) -> (u32, Self) {
        (offset / Self::PER_CALL, Self::ALL[(offset % Self::PER_CALL) as usize])
    }
}

/// One use of a call, counted from 1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NthUse {
    /// Its number within the pass, in the first turn of each loop. It may not exist yet.
    pub first: i64,
    /// The uses in one turn of each loop.
    pub per_turn: Turns,
    /// The uses in every `period`th pass.
    pub per_pass: u32,
    pub period: u32,
}

impl NthUse {
    /// The use of a call that each pass makes once.
    pub const ONLY: Self = Self { first: 1, per_turn: [0; MAX_DEPTH + 1], per_pass: 1, period: 1 };

    /// Its number since the start of the run.
    pub fn number(&self, pass: u64, turns: Turns) -> u64 {
        let earlier = turns.iter().zip(self.per_turn).map(|(&turn, uses)| turn * uses);
        let in_pass = (self.first + i64::from(earlier.sum::<u32>())).max(0) as u64;
        pass / u64::from(self.period) * u64::from(self.per_pass) + in_pass
    }
}

/// One entry of a routine, from which each rank and pass makes a [`Step`](crate::traffic::Step).
#[derive(Debug, Clone, Copy)]
pub(crate) enum Action {
    Compute(Time),
    Signal {
        call: u32,
        counter: Counter,
    },
    /// Waits until the call's `nth` use has signalled `counter`.
    Await {
        call: u32,
        counter: Counter,
        nth: NthUse,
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

#[derive(Debug, Clone)]
enum Entry {
    Action(Action),
    Loop { period: u32, body: Actions },
}

/// A list of actions and loops. A position counts actions as if the loops were written out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Actions {
    /// Each entry with its first position.
    entries: Vec<(u64, Entry)>,
    positions: u64,
}

/// What stands at a position.
pub(super) enum Found {
    Action(Action, Turns),
    /// The first of so many positions that this pass leaves out.
    Skipped(u64),
}

impl Actions {
    pub fn positions(&self) -> u64 {
        self.positions
    }

    /// Adds a loop of `turns`, which runs in every `period`th pass.
    pub fn push_loop(&mut self, turns: u32, period: u32, body: Self) {
        let positions = body.positions * u64::from(turns);
        if positions > 0 {
            self.entries.push((self.positions, Entry::Loop { period, body }));
            self.positions += positions;
        }
    }

    /// Records how often one turn of the loop at `depth`, whose body this is, uses each call.
    pub fn set_uses_per_turn(&mut self, depth: usize, uses: &impl Fn(u32) -> u32) {
        for (_, entry) in &mut self.entries {
            match entry {
                Entry::Action(Action::Await { call, nth, .. }) => nth.per_turn[depth] = uses(*call),
                Entry::Action(_) => {}
                Entry::Loop { body, .. } => body.set_uses_per_turn(depth, uses),
            }
        }
    }

    pub(super) fn at(&self, pass: u64, mut position: u64) -> Found {
        let mut turns = Turns::default();
        let mut actions = self;
        for depth in 0.. {
            let index = actions.entries.partition_point(|(first, _)| *first <= position) - 1;
            let (first, entry) = &actions.entries[index];
            match entry {
                Entry::Action(action) => return Found::Action(*action, turns),
                Entry::Loop { period, body } if !(pass + 1).is_multiple_of((*period).into()) => {
                    return Found::Skipped(body.positions);
                }
                Entry::Loop { body, .. } => {
                    turns[depth] = ((position - first) / body.positions) as u32;
                    position = (position - first) % body.positions;
                    actions = body;
                }
            }
        }
        unreachable!("loops end in actions")
    }
}

impl Extend<Action> for Actions {
    fn extend<T: IntoIterator<Item = Action>>(&mut self, actions: T) {
        for action in actions {
            self.entries.push((self.positions, Entry::Action(action)));
            self.positions += 1;
        }
    }
}
