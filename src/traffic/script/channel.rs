//! The script of one rank in one channel of a collective. It is a list of stages, and each stage is
//! a run of rounds that receive and then send.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Cursor;
use super::messages::{Batch, Spread, slice_size};
use crate::traffic::transfer::even_share;
use crate::traffic::{ConnectionId, SignalId, Step, Transfer};
use crate::units::Time;

/// The messages that a receiver has buffer for: NCCL's `NCCL_STEPS`.
pub(crate) const SLOTS: u64 = 8;

/// The transport from one rank to another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum PeerLink {
    /// `stripes` connections from `first` on, followed by a reverse one if there is clear-to-send.
    Fabric { first: ConnectionId, stripes: u8, clear_to_send: bool },
    /// An index into the program's paths inside a server.
    Local(u32),
    /// As `Local`, for credits between the lanes of one host, which take no time.
    Signal(u32),
}

/// A ring's or a tree's few links lie inside their stage, which saves each step a cache miss.
pub(crate) type PeerLinks = SmallVec<[PeerLink; 2]>;

impl PeerLink {
    /// The reverse connection that carries clear-to-send messages.
    pub fn cts_connection(self) -> Option<ConnectionId> {
        match self {
            Self::Fabric { first, stripes, clear_to_send: true } => {
                Some(first + u32::from(stripes))
            }
            _ => None,
        }
    }

    /// Piece `index` of the link's message number `turn`, which has `size` bytes.
    fn send(self, spread: Spread, turn: u64, index: u32, size: u64) -> Option<Step> {
        match self {
            Self::Fabric { first, stripes, .. } => {
                let stripe = spread.stripe(stripes, turn, index)?;
                let transfer = Transfer::signalled(spread.share(size, stripes, stripe));
                Some(Step::Send(first + stripe, transfer))
            }
            Self::Local(id) => (index == 0).then_some(Step::SendLocal(id, size)),
            Self::Signal(id) => (index == 0).then_some(Step::Signal(SignalId::Local(id))),
        }
    }

    fn receive(self, spread: Spread, turn: u64, index: u32) -> Option<Step> {
        match self {
            Self::Fabric { first, stripes, .. } => {
                Some(Step::Receive(first + spread.stripe(stripes, turn, index)?))
            }
            Self::Local(id) | Self::Signal(id) => (index == 0).then_some(Step::ReceiveLocal(id)),
        }
    }
}

/// The bytes of each message that a stage sends.
#[derive(Debug, Clone)]
pub(crate) enum Sizes {
    /// This many bytes to each output, divided evenly over the messages.
    Even(u64),
    /// `size` is divided into one block for each rank, and step s sends block
    /// (`first_block` − s) mod `ranks`. `send_ahead` chunks of each block go through all the steps before the
    /// next chunks start. They are even, or else NCCL's slices of up to `slice` bytes.
    Ring { size: u64, ranks: u32, first_block: u32, steps: u32, slice: Option<u64> },
    /// Output k leads to the rank that is k + 1 after `rank`, and `amounts` has the bytes for each
    /// rank.
    ByReceiver { amounts: Arc<[u64]>, rank: u32 },
    /// Each output has its own part, which may have fewer messages than the stage.
    Batch(Box<Batch>),
}

/// `count` messages from each input and to each output. Message m is sent once message m −
/// `send_ahead` has been received.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub inputs: PeerLinks,
    pub outputs: PeerLinks,
    pub count: u64,
    pub send_ahead: u64,
    pub sizes: Sizes,
}

impl Stage {
    pub fn size(&self, output: usize, message: u64) -> u64 {
        match self.sizes {
            Sizes::Ring { size, ranks, first_block, steps, slice } => {
                let ranks = u64::from(ranks);
                let steps = u64::from(steps);
                let ring_step = message / self.send_ahead;
                let block = (u64::from(first_block) + 2 * ranks - ring_step % steps) % ranks;
                let bytes = even_share(size, ranks, block);
                let index = ring_step / steps * self.send_ahead + message % self.send_ahead;
                match slice {
                    Some(slice) => slice_size(bytes, slice, index),
                    None => even_share(bytes, self.count / steps, index),
                }
            }
            Sizes::Batch(ref batch) => batch.parts[output].size(message),
            _ => even_share(self.bytes(output), self.count, message),
        }
    }

    /// The messages to one output, from each of its senders.
    pub fn messages(&self, output: usize) -> u64 {
        match &self.sizes {
            Sizes::Batch(batch) => batch.parts[output].count(),
            _ => self.count,
        }
    }

    /// The ranks whose messages share each peer link.
    pub fn senders(&self) -> u32 {
        match &self.sizes {
            Sizes::Batch(batch) => batch.senders,
            _ => 1,
        }
    }

    /// The messages that clear-to-send allows under way on each peer link, from each sender.
    fn window(&self) -> u64 {
        match &self.sizes {
            Sizes::Batch(batch) => batch.window,
            // A slice takes two slots.
            Sizes::Ring { slice: Some(_), .. } => SLOTS / 2,
            _ => SLOTS,
        }
    }

    /// The total bytes to one output. For a ring, it is rounded up as if all blocks were the
    /// largest.
    pub fn bytes(&self, output: usize) -> u64 {
        match &self.sizes {
            Sizes::Even(size) => *size,
            Sizes::Ring { size, ranks, steps, .. } => {
                size.div_ceil((*ranks).into()).saturating_mul((*steps).into())
            }
            Sizes::ByReceiver { amounts, rank } => {
                amounts[(*rank as usize + output + 1) % amounts.len()]
            }
            Sizes::Batch(batch) => batch.parts[output].bytes,
        }
    }

    /// As [`Self::bytes`], with a ring's blocks as they are.
    pub fn exact_bytes(&self, output: usize) -> u64 {
        let Sizes::Ring { size, ranks, first_block, steps, .. } = self.sizes else {
            return self.bytes(output);
        };
        let laps = steps.div_ceil(ranks);
        let block = |step| u64::from((first_block + 2 * ranks - step) % ranks);
        let unsent = (steps..laps * ranks).map(|step| even_share(size, ranks.into(), block(step)));
        size * u64::from(laps) - unsent.sum::<u64>()
    }
}

/// One rank's stages in one channel. It runs them at each signal of `start`, and then signals
/// `done`.
#[derive(Debug, Clone)]
pub(crate) struct ChannelScript {
    /// Most scripts have one, which lies inside the script.
    pub stages: SmallVec<[Stage; 1]>,
    pub spread: Spread,
    /// The pieces of each message.
    pub stripes: u32,
    /// The bytes of a clear-to-send for one message, if there is clear-to-send.
    pub clear_to_send: Option<u32>,
    /// A signal that so many scripts of the host give as they start, and then all wait for.
    pub meeting: Option<(SignalId, u32)>,
    /// What the rank spends between receiving a message and sending the next.
    pub step_time: Time,
    /// How many signals of `start` there will be.
    pub times: u64,
    /// `None` for a script that is always ready, as storage is.
    pub start: Option<SignalId>,
    pub done: SignalId,
}

impl ChannelScript {
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        while cursor.pass < self.times {
            if cursor.stage == 0 {
                let Some(step) = self.opening_step(cursor) else { continue };
                return Some(step);
            }
            let Some(stage) = self.stages.get(cursor.stage as usize - 1) else {
                cursor.pass += 1;
                cursor.stage = 0;
                return Some(Step::Signal(self.done));
            };
            let step = self.step(stage, *cursor);
            cursor.position += 1;
            let links = (stage.inputs.len() + stage.outputs.len()) as u32;
            if cursor.position > links * self.stride(stage) {
                cursor.round += 1;
                cursor.position = 0;
            }
            if cursor.round == self.credit_rounds(stage) + stage.count + stage.send_ahead {
                cursor.stage += 1;
                cursor.round = 0;
            }
            if step.is_some() {
                return step;
            }
        }
        None
    }

    /// Takes one position of stage 0, which awaits `start` and then the meeting.
    fn opening_step(&self, cursor: &mut Cursor) -> Option<Step> {
        let passes = cursor.pass + 1;
        cursor.position += 1;
        match cursor.position {
            1 => self.start.map(|start| Step::Await(start, passes)),
            2 => self.meeting.map(|(signal, _)| Step::Signal(signal)),
            _ => {
                cursor.stage = 1;
                cursor.position = 0;
                self.meeting.map(|(signal, count)| Step::Await(signal, passes * u64::from(count)))
            }
        }
    }

    /// The positions in a round that each peer link takes.
    fn stride(&self, stage: &Stage) -> u32 {
        self.stripes * stage.senders() + u32::from(self.clear_to_send.is_some())
    }

    /// The number of rounds at the start of a stage that only send clear-to-send.
    fn credit_rounds(&self, stage: &Stage) -> u64 {
        self.clear_to_send.map_or(0, |_| stage.count.min(stage.window()))
    }

    /// The step at a cursor. A round has positions for the inputs, one for computing on what was
    /// received, and positions for the outputs. A position with nothing to do in this round gives
    /// `None`.
    fn step(
        &self,
        stage: &Stage,
        Cursor { pass, stage: number, round, position, .. }: Cursor,
    ) -> Option<Step> {
        let stride = self.stride(stage);
        let credit_rounds = self.credit_rounds(stage);
        let received = round
            .checked_sub(credit_rounds + stage.send_ahead)
            .filter(|_| !stage.inputs.is_empty());
        let Some(position) = position.checked_sub(stage.inputs.len() as u32 * stride) else {
            let input = stage.inputs[(position / stride) as usize];
            let piece = position % stride;
            if piece < self.stripes * stage.senders() {
                let turn = pass * stage.count + received?;
                return input.receive(self.spread, turn, piece % self.stripes);
            }
            let grants_credit = received
                .map_or(round < credit_rounds, |message| message + credit_rounds < stage.count);
            let offer = Transfer::signalled((self.clear_to_send? * stage.senders()).into());
            return grants_credit.then_some(Step::Send(input.cts_connection()?, offer));
        };
        let message = round
            .checked_sub(credit_rounds)
            .filter(|&message| message < stage.count && !stage.outputs.is_empty())?;
        let Some(position) = position.checked_sub(1) else {
            // A cursor's stage 0 awaits `start`, so `number` 1 is the first stage.
            let follows_a_receive = received.is_some()
                || message == 0 && number > 1
                || matches!(stage.sizes, Sizes::Batch(_)) && message >= stage.window();
            return (follows_a_receive && self.step_time > Time::ZERO)
                .then_some(Step::Compute(self.step_time));
        };
        let output = (position / stride) as usize;
        let link = stage.outputs[output];
        let messages = Some(stage.messages(output)).filter(|&messages| message < messages)?;
        match (position % stride).checked_sub(self.clear_to_send.is_some().into()) {
            None => link.cts_connection().map(Step::Receive),
            Some(piece) => {
                let turn = pass * messages + message;
                link.send(self.spread, turn, piece % self.stripes, stage.size(output, message))
            }
        }
    }
}
