//! What one rank does in a collective: stages, each a run of rounds that receive and then send.

use std::sync::Arc;

use super::Cursor;
use crate::traffic::transfer::even_share;
use crate::traffic::{ConnectionId, SignalId, Step, Transfer};
use crate::units::Time;

/// The messages that a receiver has room for, which are NCCL's steps.
pub(crate) const SLOTS: u64 = 8;

/// The way from one rank to another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum PeerLink {
    /// `stripes` connections from `first` on and then, with clear-to-send, one that leads back.
    Fabric {
        first: ConnectionId,
        stripes: u8,
        clear_to_send: bool,
    },
    Local(u32),
}

impl PeerLink {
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
        }
    }

    fn receive(self, stripe: u32) -> Option<Step> {
        match self {
            Self::Fabric { first, stripes, .. } => {
                (stripe < stripes.into()).then_some(Step::Receive(first + stripe))
            }
            Self::Local(id) => (stripe == 0).then_some(Step::ReceiveLocal(id)),
        }
    }
}

/// The bytes of each message that a stage sends.
#[derive(Debug, Clone)]
pub(crate) enum Sizes {
    /// So many to each output, evenly over the messages.
    Even(u64),
    /// `size` is in one block for each rank, and each step sends the block before the last one.
    /// A lap takes `send_ahead` pieces of each block through all the steps.
    Ring { size: u64, ranks: u32, first_block: u32, steps: u32 },
    /// Output k leads to the rank that is k + 1 after `rank`, which gets its own amount.
    ByReceiver { amounts: Arc<[u64]>, rank: u32 },
}

/// `count` messages from each input and to each output. Message m leaves once m − `send_ahead` has come.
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

    /// All that an output gets. For a ring, it is rounded up as if all blocks were the largest.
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

/// One rank's stages in one channel. It does them at each signal of `start`, and then signals `done`.
#[derive(Debug, Clone)]
pub(crate) struct ChannelScript {
    pub stages: Box<[Stage]>,
    pub stripes: u32,
    pub clear_to_send: bool,
    pub step_time: Time,
    pub times: u64,
    pub start: SignalId,
    pub done: SignalId,
}

impl ChannelScript {
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        while cursor.pass < self.times {
            if cursor.stage == 0 {
                cursor.stage = 1;
                return Some(Step::Await(self.start, cursor.pass + 1));
            }
            let Some(stage) = self.stages.get(cursor.stage as usize - 1) else {
                (cursor.pass, cursor.stage) = (cursor.pass + 1, 0);
                return Some(Step::Signal(self.done));
            };
            let step = self.step(stage, *cursor);
            cursor.position += 1;
            if cursor.position > (stage.inputs.len() + stage.outputs.len()) as u32 * self.stride() {
                (cursor.round, cursor.position) = (cursor.round + 1, 0);
            }
            if cursor.round == self.credit_rounds(stage) + stage.count + stage.send_ahead {
                (cursor.stage, cursor.round) = (cursor.stage + 1, 0);
            }
            if step.is_some() {
                return step;
            }
        }
        None
    }

    /// The slots of a round that each pipe has.
    fn stride(&self) -> u32 {
        self.stripes + u32::from(self.clear_to_send)
    }

    /// The rounds that open a stage, and only offer slots.
    fn credit_rounds(&self, stage: &Stage) -> u64 {
        if self.clear_to_send { stage.count.min(SLOTS) } else { 0 }
    }

    /// A round has slots for the inputs, one for the work on what came, and slots for the outputs.
    /// Those with nothing to do in this round are `None`.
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
