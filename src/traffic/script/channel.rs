//! The script of one rank in one channel of a collective. It is a list of stages, and each stage is
//! a run of rounds that receive and then send.

use std::sync::Arc;

use super::Cursor;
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

    fn send(self, stripe: u32, size: u64) -> Option<Step> {
        match self {
            Self::Fabric { first, stripes, .. } => {
                let transfer = Transfer::signalled(even_share(size, stripes.into(), stripe.into()));
                (stripe < stripes.into()).then_some(Step::Send(first + stripe, transfer))
            }
            Self::Local(id) => (stripe == 0).then_some(Step::SendLocal(id, size)),
            Self::Signal(id) => (stripe == 0).then_some(Step::Signal(SignalId::Local(id))),
        }
    }

    fn receive(self, stripe: u32) -> Option<Step> {
        match self {
            Self::Fabric { first, stripes, .. } => {
                (stripe < stripes.into()).then_some(Step::Receive(first + stripe))
            }
            Self::Local(id) | Self::Signal(id) => (stripe == 0).then_some(Step::ReceiveLocal(id)),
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
    /// next chunks start.
    Ring { size: u64, ranks: u32, first_block: u32, steps: u32 },
    /// Output k leads to the rank that is k + 1 after `rank`, and `amounts` has the bytes for each
    /// rank.
    ByReceiver { amounts: Arc<[u64]>, rank: u32 },
}

/// `count` messages from each input and to each output. Message m is sent once message m −
/// `send_ahead` has been received.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub inputs: Box<[PeerLink]>,
    pub outputs: Box<[PeerLink]>,
    pub count: u64,
    pub send_ahead: u64,
    pub sizes: Sizes,
}

impl Stage {
    fn size(&self, output: usize, message: u64) -> u64 {
        match self.sizes {
            Sizes::Ring { size, ranks, first_block, steps } => {
                let ranks = u64::from(ranks);
                let steps = u64::from(steps);
                let ring_step = message / self.send_ahead;
                let block = (u64::from(first_block) + 2 * ranks - ring_step % steps) % ranks;
                even_share(
                    even_share(size, ranks, block),
                    self.count / steps,
                    ring_step / steps * self.send_ahead + message % self.send_ahead,
                )
            }
            _ => even_share(self.bytes(output), self.count, message),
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
        }
    }
}

/// One rank's stages in one channel. It runs them at each signal of `start`, and then signals
/// `done`.
#[derive(Debug, Clone)]
pub(crate) struct ChannelScript {
    pub stages: Box<[Stage]>,
    pub stripes: u32,
    pub clear_to_send: bool,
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
                cursor.stage = 1;
                let Some(start) = self.start else { continue };
                return Some(Step::Await(start, cursor.pass + 1));
            }
            let Some(stage) = self.stages.get(cursor.stage as usize - 1) else {
                cursor.pass += 1;
                cursor.stage = 0;
                return Some(Step::Signal(self.done));
            };
            let step = self.step(stage, *cursor);
            cursor.position += 1;
            if cursor.position > (stage.inputs.len() + stage.outputs.len()) as u32 * self.stride() {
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

    /// The positions in a round that each peer link takes.
    fn stride(&self) -> u32 {
        self.stripes + u32::from(self.clear_to_send)
    }

    /// The number of rounds at the start of a stage that only send clear-to-send.
    fn credit_rounds(&self, stage: &Stage) -> u64 {
        if self.clear_to_send { stage.count.min(SLOTS) } else { 0 }
    }

    /// The step at a cursor. A round has positions for the inputs, one for computing on what was
    /// received, and positions for the outputs. A position with nothing to do in this round gives
    /// `None`.
    fn step(
        &self,
        stage: &Stage,
        Cursor { stage: number, round, position, .. }: Cursor,
    ) -> Option<Step> {
        let stride = self.stride();
        let credit_rounds = self.credit_rounds(stage);
        let received = round
            .checked_sub(credit_rounds + stage.send_ahead)
            .filter(|_| !stage.inputs.is_empty());
        let Some(position) = position.checked_sub(stage.inputs.len() as u32 * stride) else {
            let input = stage.inputs[(position / stride) as usize];
            if position % stride < self.stripes {
                return received.and(input.receive(position % stride));
            }
            let grants_credit = received
                .map_or(round < credit_rounds, |message| message + credit_rounds < stage.count);
            return input
                .cts_connection()
                .filter(|_| grants_credit)
                .map(|cts_connection| Step::Send(cts_connection, Transfer::signalled(0)));
        };
        let message = round
            .checked_sub(credit_rounds)
            .filter(|&message| message < stage.count && !stage.outputs.is_empty())?;
        let Some(position) = position.checked_sub(1) else {
            // A cursor's stage 0 awaits `start`, so `number` 1 is the first stage.
            let follows_a_receive = received.is_some() || message == 0 && number > 1;
            return (follows_a_receive && self.step_time > Time::ZERO)
                .then_some(Step::Compute(self.step_time));
        };
        let output = (position / stride) as usize;
        match (position % stride).checked_sub(self.clear_to_send.into()) {
            None => stage.outputs[output].cts_connection().map(Step::Receive),
            Some(stripe) => stage.outputs[output].send(stripe, stage.size(output, message)),
        }
    }
}
