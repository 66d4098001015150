//! How a collective library cuts data into messages, and shares those among queue pairs.

use crate::traffic::transfer::even_share;

/// NCCL splits a message over queue pairs in multiples of this many bytes.
const SPLIT_ALIGNMENT: u64 = 128;

/// How the queue pairs of a peer link share its messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spread {
    /// Each takes an even share of every message.
    Even,
    /// The same, but with shares rounded up as NCCL rounds them, so that the last may be empty.
    Aligned,
    /// They take whole messages in turn.
    InTurn,
}

impl Spread {
    /// Which of `stripes` queue pairs carries piece `index` of a link's message number `turn`.
    pub(super) fn stripe(self, stripes: u8, turn: u64, index: u32) -> Option<u32> {
        match self {
            Self::InTurn => Some((turn % u64::from(stripes)) as u32),
            Self::Even | Self::Aligned => (index < stripes.into()).then_some(index),
        }
    }

    /// The bytes of a message of `size` that its queue pair number `stripe` carries.
    pub(super) fn share(self, size: u64, stripes: u8, stripe: u32) -> u64 {
        match self {
            Self::Even => even_share(size, stripes.into(), stripe.into()),
            Self::Aligned => {
                let chunk = size.div_ceil(stripes.into()).next_multiple_of(SPLIT_ALIGNMENT);
                Part { bytes: size, chunk }.size(stripe.into())
            }
            Self::InTurn => size,
        }
    }
}

/// Bytes that are sent in whole chunks, and then the rest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Part {
    pub bytes: u64,
    pub chunk: u64,
}

impl Part {
    /// An empty part still takes a message.
    pub fn count(self) -> u64 {
        self.bytes.div_ceil(self.chunk).max(1)
    }

    pub fn size(self, message: u64) -> u64 {
        self.bytes.saturating_sub(self.chunk.saturating_mul(message)).min(self.chunk)
    }
}

/// Sends, or receives, that NCCL runs side by side on one channel.
#[derive(Debug, Clone)]
pub(crate) struct Batch {
    /// What goes to each output.
    pub parts: Box<[Part]>,
    /// The messages that a receiver has buffer for, from each sender.
    pub window: u64,
    /// The ranks whose messages share each peer link, and one clear-to-send for a message of each.
    pub senders: u32,
}

/// The slices that a block of NCCL's ring has under way: two, unless the least slice holds it.
pub(crate) fn slices_ahead(block: u64, slice: u64) -> u64 {
    if block > least_slice(slice) { 2 } else { 1 }
}

fn least_slice(slice: u64) -> u64 {
    slice / 32
}

/// Slice number `index` of a ring's block. Each pair of slices halves a chunk of up to two whole
/// slices.
pub(super) fn slice_size(block: u64, slice: u64, index: u64) -> u64 {
    let bytes = Part { bytes: block, chunk: slice.saturating_mul(2) }.size(index / 2);
    Part { bytes, chunk: bytes.div_ceil(2).max(least_slice(slice)) }.size(index % 2)
}
