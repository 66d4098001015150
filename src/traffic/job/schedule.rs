//! The order of one training iteration, and the least time that it could take.

use crate::traffic::graph::Node;
use crate::units::Time;

/// One entry of the user's `forward`, `backward` or `steps`. A call's number is also its label.
#[derive(Debug, Clone, Copy)]
pub(super) enum Task {
    Compute { label: u32, time: Time },
    Call { call: u32, overlap: bool },
    Wait,
}

/// The pipeline's calls come first, so that they have fixed numbers.
const SEND_FORWARD: u32 = 0;
const RECEIVE_FORWARD: u32 = 1;
const SEND_BACKWARD: u32 = 2;
const RECEIVE_BACKWARD: u32 = 3;

/// The tasks of one iteration, and how often they repeat.
#[derive(Debug)]
pub(super) struct Schedule {
    pub forward: Vec<Task>,
    pub backward: Vec<Task>,
    pub steps: Vec<Task>,
    pub layers: u64,
    pub microbatches: u64,
    pub stages: u64,
}

impl From<&Task> for Node {
    fn from(task: &Task) -> Self {
        match *task {
            Task::Compute { label, time } => Self::Compute(label, time),
            Task::Call { call, overlap: true } => {
                Self::Start { operation: call, after: Vec::new() }
            }
            Task::Call { call, overlap: false } => Self::Call(call),
            Task::Wait => Self::WaitAll,
        }
    }
}

impl Schedule {
    fn layers<'a>(&self, tasks: &'a [Task]) -> impl Iterator<Item = Task> + use<'a> {
        tasks.iter().copied().cycle().take(tasks.len() * self.layers as usize)
    }

    /// A stage's graph under the 1F1B schedule: one warm-up forward pass for each later stage, and
    /// then one forward and one backward pass in turn.
    pub fn nodes(&self, stage: u64) -> Vec<Node> {
        let pass = |tasks: &[Task], receive: Option<u32>, send: Option<u32>| {
            let layers = Node::Repeat(self.layers as u32, tasks.iter().map(Node::from).collect());
            Vec::from_iter(
                receive.map(Node::Call).into_iter().chain([layers]).chain(send.map(Node::Post)),
            )
        };
        let has_earlier = stage > 0;
        let has_later = stage + 1 < self.stages;
        let forward = pass(
            &self.forward,
            has_earlier.then_some(RECEIVE_FORWARD),
            has_later.then_some(SEND_FORWARD),
        );
        let backward = pass(
            &self.backward,
            has_later.then_some(RECEIVE_BACKWARD),
            has_earlier.then_some(SEND_BACKWARD),
        );
        let warmup = (self.stages - 1 - stage).min(self.microbatches) as u32;
        let steady =
            Node::Repeat(self.microbatches as u32 - warmup, [&forward[..], &backward].concat());
        let passes = [Node::Repeat(warmup, forward), steady, Node::Repeat(warmup, backward)];
        passes.into_iter().chain(self.steps.iter().map(Node::from)).collect()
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
