//! NCCL 2.30's choices of channels and message sizes, for a communicator that spans servers.

use crate::traffic::script::channel::SLOTS;
use crate::traffic::script::messages::Part;
use crate::units::Rate;

pub(super) const MAX_CHANNELS: usize = 64;
/// A ring's largest message: two of the eight slots of a 4 MiB buffer.
pub(super) const RING_SLICE: u64 = 1 << 20;
/// A clear-to-send has so many bytes for each receive that it offers.
pub(super) const CLEAR_TO_SEND_BYTES: u32 = 64;
/// The most sends, and receives, that a channel runs side by side.
pub(super) const BATCH: usize = 8;
/// The slots that the receives of a batch share.
const SHARED_SLOTS: u64 = 16;
/// The largest message of a send.
const SEND_CHUNK: u64 = 128 << 10;
/// A send is divided among channels in multiples of this.
const PART_ALIGNMENT: u64 = 4 << 10;
/// A ring or tree leaves out channels that would have less than 64 bytes for each of 512 threads.
const LEAST_PER_CHANNEL: u64 = 32 << 10;
/// What one channel of a send is taken to carry, in GB/s.
const CHANNEL_GBYTES: u64 = 14;

fn gbytes(rate: Rate) -> u64 {
    rate.as_bps() / 8_000_000_000
}

/// The channels of a communicator with `nics` NICs of `rate` in a server. The search finds a ring
/// for each NIC, and doubles fast ones. All are then doubled.
pub(super) fn channels(nics: usize, rate: Rate) -> usize {
    // The search takes a 200G NIC for 24 GB/s and a 400G one for 48, just under its thresholds.
    let is_fast = gbytes(rate) > if nics > 4 { 50 } else { 25 };
    (2 * nics * if is_fast { 2 } else { 1 }).clamp(1, MAX_CHANNELS)
}

/// How many of `channels` a ring or tree of `size` bytes uses.
pub(super) fn channels_used(channels: usize, size: u64) -> usize {
    (size / LEAST_PER_CHANNEL).clamp(1, channels as u64) as usize
}

/// The messages under way for each of `receives` that a channel runs side by side.
pub(super) fn window(receives: usize) -> u64 {
    (SHARED_SLOTS / receives as u64).clamp(1, SLOTS)
}

/// How a communicator divides its sends among channels.
#[derive(Debug, Clone, Copy)]
pub(super) struct SendChannels {
    /// All channels, a power of two.
    pub count: usize,
    /// The channels of a large send, a power of two.
    pub per_peer: usize,
    /// The channels that a send starts from, and that leave some for every other peer.
    least: usize,
    chunk: Option<u64>,
}

impl SendChannels {
    /// `nics` of `rate` serve each of `ranks` ranks. `chunk` is the user's.
    pub fn new(channels: usize, ranks: usize, nics: usize, rate: Rate, chunk: Option<u64>) -> Self {
        let count = channels.next_power_of_two();
        let wanted = nics.max((nics as u64 * gbytes(rate)).div_ceil(CHANNEL_GBYTES) as usize);
        let fitting = |peers: usize| 1 << (count / peers).max(1).ilog2();
        let per_peer = wanted.next_power_of_two().min(fitting(ranks.div_ceil(BATCH)));
        Self { count, per_peer, least: per_peer.min(fitting(ranks)), chunk }
    }

    /// The channel of part `index` of the sends at position `round` in the order of peers.
    pub fn channel(self, round: usize, index: usize) -> usize {
        let first = round.reverse_bits().checked_shr(usize::BITS - self.count.ilog2());
        (first.unwrap_or(0) + index) % self.count
    }

    /// Part `index` of a send of `size` bytes, if it has so many.
    pub fn part(self, size: u64, index: usize) -> Option<Part> {
        let mut parts = size.div_ceil(SEND_CHUNK / 2).clamp(1, self.least as u64);
        while size.div_ceil(parts) > SEND_CHUNK && parts <= self.per_peer as u64 / 2 {
            parts *= 2;
        }
        let each = size.div_ceil(parts).checked_next_multiple_of(PART_ALIGNMENT).unwrap_or(size);
        let bytes = Part { bytes: size, chunk: each }.size(index as u64);
        let chunk = self.chunk.unwrap_or(match size / SEND_CHUNK {
            0 => SEND_CHUNK / 4,
            1..SLOTS => SEND_CHUNK / 2,
            _ => SEND_CHUNK,
        });
        (bytes > 0 || index == 0).then_some(Part { bytes, chunk })
    }
}

/// The distances at which each of `groups` groups takes its peers: 0, 1, 3, 6, 10 and so on, modulo
/// the next power of two.
pub(super) fn peer_offsets(groups: usize) -> impl Iterator<Item = usize> {
    let modulus = groups.next_power_of_two();
    (0..modulus).map(move |n| n * (n + 1) / 2 % modulus).filter(move |&offset| offset < groups)
}
