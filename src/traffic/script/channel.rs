//! What one rank does in a collective: stages, each a run of rounds that receive and then send.

use std::sync::Arc;

use super::Cursor;
use crate::traffic::transfer::share;
use crate::traffic::{ConnectionId, SignalId, Step, Transfer};
use crate::units::Time;

/// The messages that a receiver has room for, which are NCCL's steps.
pub(crate) const SLOTS: u64 = 8;

/// The way from one rank to another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Pipe {
    /// `stripes` connections from `first` on and then, with clear-to-send, one that leads back.
    Fabric {
        first: ConnectionId,
        stripes: u8,
        clear_to_send: bool,
    },
    Local(u32),
}

impl Pipe {
    pub fn back(self) -> Option<ConnectionId> {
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
                let transfer = Transfer::signalled(share(size, stripes.into(), stripe.into()));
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
    /// A lap takes `lead` pieces of each block through all the steps.
    Ring { size: u64, ranks: u32, first_block: u32, steps: u32 },
    /// Output k leads to the rank that is k + 1 after `rank`, which gets its own amount.
    ByReceiver { amounts: Arc<[u64]>, rank: u32 },
}

/// `count` messages from each input and to each output. Message m leaves once m − `lead` has come.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub inputs: Box<[Pipe]>,
    pub outputs: Box<[Pipe]>,
    pub count: u64,
    pub lead: u64,
    pub sizes: Sizes,
}

impl Stage {
    fn size(&self, output: usize, message: u64) -> u64 {
        match self.sizes {
            Sizes::Ring { size, ranks, first_block, steps } => {
                let ranks = u64::from(ranks);
                let steps = u64::from(steps);
                let turn = message / self.lead;
                let block = (u64::from(first_block) + 2 * ranks - turn % steps) % ranks;
                share(
                    share(size, ranks, block),
                    self.count / steps,
                    turn / steps * self.lead + message % self.lead,
                )
            }
            _ => share(self.bytes(output), self.count, message),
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

/// One rank's stages in one channel. It does them at each signal of `go`, and then signals `done`.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub stages: Box<[Stage]>,
    pub stripes: u32,
    pub clear_to_send: bool,
    pub step_time: Time,
    pub times: u64,
    pub go: SignalId,
    pub done: SignalId,
}

impl Part {
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        while cursor.pass < self.times {
            if cursor.stage == 0 {
                cursor.stage = 1;
                return Some(Step::Await(self.go, cursor.pass + 1));
            }
            let Some(stage) = self.stages.get(cursor.stage as usize - 1) else {
                (cursor.pass, cursor.stage) = (cursor.pass + 1, 0);
                return Some(Step::Signal(self.done));
            };
            let step = self.step(stage, *cursor);
            cursor.slot += 1;
            if cursor.slot > (stage.inputs.len() + stage.outputs.len()) as u32 * self.stride() {
                (cursor.round, cursor.slot) = (cursor.round + 1, 0);
            }
            if cursor.round == self.offers(stage) + stage.count + stage.lead {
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
    fn offers(&self, stage: &Stage) -> u64 {
        if self.clear_to_send { stage.count.min(SLOTS) } else { 0 }
    }

    /// A round has slots for the inputs, one for the work on what came, and slots for the outputs.
    /// Those with nothing to do in this round are `None`.
    fn step(
        &self,
        stage: &Stage,
        Cursor { stage: number, round, slot, .. }: Cursor,
    ) -> Option<Step> {
        let stride = self.stride();
        let offers = self.offers(stage);
        let received = round.checked_sub(offers + stage.lead).filter(|_| !stage.inputs.is_empty());
        let Some(slot) = slot.checked_sub(stage.inputs.len() as u32 * stride) else {
            let input = stage.inputs[(slot / stride) as usize];
            if slot % stride < self.stripes {
                return received.and(input.receive(slot % stride));
            }
            let frees_a_slot =
                received.map_or(round < offers, |message| message + offers < stage.count);
            return input
                .back()
                .filter(|_| frees_a_slot)
                .map(|back| Step::Send(back, Transfer::signalled(0)));
        };
        let message = round
            .checked_sub(offers)
            .filter(|&message| message < stage.count && !stage.outputs.is_empty())?;
        let Some(slot) = slot.checked_sub(1) else {
            let follows_a_receive = received.is_some() || message == 0 && number > 1;
            return (follows_a_receive && self.step_time > Time::ZERO)
                .then_some(Step::Compute(self.step_time));
        };
        let output = (slot / stride) as usize;
        match (slot % stride).checked_sub(self.clear_to_send.into()) {
            None => stage.outputs[output].back().map(Step::Receive),
            Some(stripe) => stage.outputs[output].send(stripe, stage.size(output, message)),
        }
    }
}
