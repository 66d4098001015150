//! Optional headers: a timestamp, the switches' telemetry, or a selective ACK.
//!
//! A [`Packet`] has no room for them, and a larger one would slow every run. So each word of them
//! crosses a link as a `Kind::Options` value, which takes no time on the wire and arrives just
//! before its frame, with the same stamp. That frame has the flag `Packet::OPTIONS`.

use super::packet::{Kind, Packet};
use crate::units::{Rate, Time};

/// HPCC's header has room for five switches.
const MAX_HOPS: usize = 5;

/// A frame's options. The first word is a timestamp or a [`Sack`], and the others are hops.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Options {
    words: [u128; 1 + MAX_HOPS],
    count: usize,
}

/// The telemetry of a switch port as a packet begins to leave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct HopRecord {
    /// The time and the bytes sent so far both wrap around.
    pub time_ns: u64,
    pub sent_bytes: u64,
    /// The bytes waiting on all priorities.
    pub queued_bytes: u64,
    pub rate: Rate,
}

impl HopRecord {
    /// The bits of the time, the bytes sent, the bytes queued, and the rate in Mb/s.
    const BITS: [u32; 4] = [36, 40, 28, 24];

    /// The nanoseconds that have passed, and the bytes that were sent, since an earlier record.
    pub fn since(&self, earlier: &Self) -> [u64; 2] {
        [
            self.time_ns.wrapping_sub(earlier.time_ns) & mask(Self::BITS[0]),
            self.sent_bytes.wrapping_sub(earlier.sent_bytes) & mask(Self::BITS[1]),
        ]
    }

    fn pack(self) -> u128 {
        let queued = self.queued_bytes.min(mask(Self::BITS[2]));
        let mbps = (self.rate.as_bps() / 1_000_000).clamp(1, mask(Self::BITS[3]));
        let fields = [self.time_ns, self.sent_bytes, queued, mbps].into_iter().zip(Self::BITS);
        fields.rev().fold(0, |word, (field, bits)| word << bits | u128::from(field & mask(bits)))
    }

    fn unpack(mut word: u128) -> Self {
        let [time_ns, sent_bytes, queued_bytes, mbps] = Self::BITS.map(|bits| {
            let field = word as u64 & mask(bits);
            word >>= bits;
            field
        });
        Self { time_ns, sent_bytes, queued_bytes, rate: Rate::from_mbps(mbps) }
    }
}

const fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// What a selective ACK says beside the next PSN that its sender expects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Sack {
    /// The packet that brought the ACK about.
    pub psn: u32,
    /// Bit n is set if packet `psn` − n is held out of order.
    pub held: u64,
    /// The bytes on the wire of all the distinct packets received. It wraps around.
    pub received_bytes: u32,
}

impl Options {
    pub fn of_timestamp(now: Time) -> Self {
        Self::of_word(now.as_ps().into())
    }

    pub fn of_sack(Sack { psn, held, received_bytes }: Sack) -> Self {
        Self::of_word(u128::from(psn) << 96 | u128::from(received_bytes) << 64 | u128::from(held))
    }

    fn of_word(word: u128) -> Self {
        let mut options = Self { count: 1, ..Self::default() };
        options.words[0] = word;
        options
    }

    pub fn timestamp(&self) -> Time {
        Time::from_ps(self.words[0] as u64)
    }

    pub fn sack(&self) -> Sack {
        let word = self.words[0];
        Sack { psn: (word >> 96) as u32, received_bytes: (word >> 64) as u32, held: word as u64 }
    }

    /// A hop past the last that has room is not recorded.
    pub fn add_hop(&mut self, hop: HopRecord) {
        if let Some(word) = self.words.get_mut(self.count) {
            *word = hop.pack();
            self.count += 1;
        }
    }

    pub fn hops(&self) -> impl ExactSizeIterator<Item = HopRecord> {
        self.words[..self.count].iter().skip(1).map(|&word| HopRecord::unpack(word))
    }

    /// Each word as it crosses a link, with its index in `flags`.
    pub fn carriers(&self) -> impl Iterator<Item = Packet> {
        (0..).zip(&self.words[..self.count]).map(|(index, &word)| Packet {
            kind: Kind::Options,
            flags: index,
            hash: (word >> 96) as u32,
            slot: (word >> 64) as u32,
            psn: (word >> 32) as u32,
            frame: (word >> 16) as u16,
            payload: word as u16,
            ..Packet::default()
        })
    }

    /// Takes in one of [`Self::carriers`]. The first one replaces an earlier frame's options.
    pub fn receive(&mut self, carrier: &Packet) {
        self.count = usize::from(carrier.flags) + 1;
        self.words[self.count - 1] = u128::from(carrier.hash) << 96
            | u128::from(carrier.slot) << 64
            | u128::from(carrier.psn) << 32
            | u128::from(carrier.frame) << 16
            | u128::from(carrier.payload);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hop(time_ns: u64, sent_bytes: u64) -> HopRecord {
        HopRecord { time_ns, sent_bytes, queued_bytes: 70_000, rate: Rate::from_mbps(800_000) }
    }

    #[test]
    fn options_cross_a_link_whole_and_replace_those_before_them() {
        let mut sent = Options::of_timestamp(Time::from_us(1_000_000_000));
        (0..7).for_each(|number| sent.add_hop(hop(number, 1 << 39)));
        let mut arrived = Options::default();
        sent.carriers().for_each(|carrier| arrived.receive(&carrier));
        assert_eq!(arrived.timestamp(), Time::from_us(1_000_000_000));
        assert!(arrived.hops().eq((0..5).map(|number| hop(number, 1 << 39))));

        let sack = Sack { psn: u32::MAX, held: 1 << 63 | 1, received_bytes: 4178 };
        Options::of_sack(sack).carriers().for_each(|carrier| arrived.receive(&carrier));
        assert_eq!((arrived.sack(), arrived.hops().len()), (sack, 0));
    }

    #[test]
    fn differences_survive_the_counters_wrapping_around() {
        let stored = |time_ns, sent_bytes| HopRecord::unpack(hop(time_ns, sent_bytes).pack());
        let before = stored((1 << 36) - 10, (1 << 40) - 1000);
        assert_eq!(stored((1 << 36) + 77, (1 << 40) + 90).since(&before), [87, 1090]);
    }
}
