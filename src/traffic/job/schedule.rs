//! The order of one training iteration, and the least time that it could take.

use crate::traffic::script::driver::{Action, Counter};
use crate::traffic::span::Activity;
use crate::units::Time;

/// One entry of the user's `forward`, `backward` or `steps`. A call's number is also its label.
#[derive(Debug, Clone, Copy)]
pub(super) enum Task {
    Compute { label: u32, time: Time },
    Call { call: u32, overlap: bool },
    Wait,
}

/// The pipeline's calls come first, so that they have fixed numbers.
pub(super) const SEND_FORWARD: u32 = 0;
pub(super) const RECEIVE_FORWARD: u32 = 1;
pub(super) const SEND_BACKWARD: u32 = 2;
pub(super) const RECEIVE_BACKWARD: u32 = 3;
pub(super) const PIPELINE_LABELS: [&str; 4] =
    ["send activations", "receive activations", "send gradients", "receive gradients"];

/// The tasks of one iteration, and how often they repeat.
#[derive(Debug)]
pub(super) struct Schedule {
    pub forward: Vec<Task>,
    pub backward: Vec<Task>,
    pub steps: Vec<Task>,
    pub layers: u64,
    pub microbatches: u64,
    pub stages: u64,
    /// The number of calls.
    pub calls: usize,
}

/// The actions of one pipeline stage, under construction.
struct ActionList {
    actions: Vec<Action>,
    /// How often each call has been made so far.
    call_counts: Vec<u32>,
    /// The overlapped calls that nothing has waited for yet.
    pending: indexmap::IndexSet<u32>,
}

impl ActionList {
    fn add(&mut self, task: Task) {
        let end_span = |label, activity| Action::EndSpan { label, activity, nth: 0 };
        match task {
            Task::Compute { label, time } => {
                self.actions.extend([Action::Compute(time), end_span(label, Activity::Compute)])
            }
            Task::Call { call, overlap: true } => {
                self.start(call, Counter::Queued);
                self.pending.insert(call);
            }
            Task::Call { call, overlap: false } => {
                self.start(call, Counter::Start);
                let nth = self.call_counts[call as usize];
                self.actions.extend([
                    Action::Await { call, counter: Counter::Done, nth },
                    end_span(call, Activity::Blocked),
                ]);
            }
            Task::Wait => {
                for call in self.pending.drain(..) {
                    let nth = self.call_counts[call as usize];
                    self.actions.extend([
                        Action::Await { call, counter: Counter::Finished, nth },
                        end_span(call, Activity::Blocked),
                    ]);
                }
            }
        }
    }

    fn start(&mut self, call: u32, counter: Counter) {
        self.call_counts[call as usize] += 1;
        self.actions.push(Action::Signal { call, counter });
    }
}

impl Schedule {
    fn layers<'a>(&self, tasks: &'a [Task]) -> impl Iterator<Item = Task> + use<'a> {
        tasks.iter().copied().cycle().take(tasks.len() * self.layers as usize)
    }

    /// A stage's actions under the 1F1B schedule: one warm-up forward pass for each later stage,
    /// and then one forward and one backward pass in turn.
    pub fn actions(&self, stage: u64) -> Vec<Action> {
        let mut list = ActionList {
            actions: Vec::new(),
            call_counts: vec![0; self.calls],
            pending: Default::default(),
        };
        let has_earlier = stage > 0;
        let has_later = stage + 1 < self.stages;
        let mut pass = |tasks, receive: Option<u32>, send: Option<u32>| {
            let receive = receive.map(|call| Task::Call { call, overlap: false });
            receive.into_iter().chain(self.layers(tasks)).for_each(|task| list.add(task));
            send.inspect(|&call| list.start(call, Counter::Start));
        };
        let warmup = (self.stages - 1 - stage).min(self.microbatches);
        for turn in 0..self.microbatches + warmup {
            if turn < self.microbatches {
                pass(
                    &self.forward,
                    has_earlier.then_some(RECEIVE_FORWARD),
                    has_later.then_some(SEND_FORWARD),
                );
            }
            if turn >= warmup {
                pass(
                    &self.backward,
                    has_later.then_some(RECEIVE_BACKWARD),
                    has_earlier.then_some(SEND_BACKWARD),
                );
            }
        }
        self.steps.iter().chain(&[Task::Wait]).for_each(|&task| list.add(task));
        list.actions.push(Action::EndSpan { label: 0, activity: Activity::End, nth: 0 });
        list.actions
    }

    /// The time of an iteration in which no rank is slow, and each call occupies the NICs and the
    /// links inside servers for its two times in `rooflines`.
    pub fn ideal(&self, rooflines: &[[Time; 2]]) -> Time {
        let alone = |call: u32| rooflines[call as usize][0].max(rooflines[call as usize][1]);
        let time_of = |tasks: &mut dyn Iterator<Item = Task>| {
            let mut now = Time::ZERO;
            let mut busy_until = [Time::ZERO; 2];
            for task in tasks {
                match task {
                    Task::Compute { time, .. } => now = now.saturating_add(time),
                    Task::Call { call, overlap } => {
                        busy_until = [0, 1].map(|links| {
                            now.max(busy_until[links])
                                .saturating_add(rooflines[call as usize][links])
                        });
                        now = now.saturating_add(if overlap { Time::ZERO } else { alone(call) });
                    }
                    Task::Wait => now = now.max(busy_until[0]).max(busy_until[1]),
                }
            }
            now
        };
        let microbatch = || self.layers(&self.forward).chain(self.layers(&self.backward));
        let all = (0..self.microbatches).flat_map(|_| microbatch());
        // The pipeline fills and drains once, which takes one microbatch through each other stage.
        let crossing = alone(SEND_FORWARD).saturating_add(alone(SEND_BACKWARD));
        let bubble = time_of(&mut microbatch()).saturating_add(crossing) * (self.stages - 1);
        time_of(&mut all.chain(self.steps.iter().copied()).chain([Task::Wait]))
            .saturating_add(bubble)
    }
}

/// The actions of the background lane that makes an overlapped call `times` times in an iteration,
/// one at a time.
pub(super) fn background(call: u32, times: u32) -> Vec<Action> {
    let once = |nth| {
        [
            Action::Await { call, counter: Counter::Queued, nth },
            Action::DiscardSpan,
            Action::Signal { call, counter: Counter::Start },
            Action::Await { call, counter: Counter::Done, nth },
            Action::EndSpan { label: call, activity: Activity::Overlapped, nth: 0 },
            Action::Signal { call, counter: Counter::Finished },
        ]
    };
    (1..=times).flat_map(once).collect()
}
