//! The seeded hashes behind ECMP, and the random streams that follow from a seed.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// A named algorithm, so that a new version of `rand` cannot change results.
pub(crate) type Random = Xoshiro256PlusPlus;

/// What a hash or stream is for. No two uses of one seed may be correlated.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    FiveTuple = 1,
    SwitchSalt,
    Node,
    Workload,
    NicChoice,
    Timing,
    BitErrors,
    Search,
    Entropy,
}

/// Folds words together with the finaliser of SplitMix64.
pub(crate) fn mix(seed: u64, purpose: Purpose, words: &[u64]) -> u64 {
    [seed, purpose as u64].iter().chain(words).fold(0, |state, &word| {
        let x = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    })
}

/// A number from 0 up to 1, for a draw that must not depend on those before it.
pub(crate) fn uniform(seed: u64, purpose: Purpose, words: &[u64]) -> f64 {
    (mix(seed, purpose, words) >> 11) as f64 / (1u64 << 53) as f64
}

pub(crate) fn stream(seed: u64, purpose: Purpose, index: u64) -> Random {
    Random::seed_from_u64(mix(seed, purpose, &[index]))
}

/// The hash that a packet carries, so that each switch need only salt it.
pub(crate) fn five_tuple(seed: u64, source: u64, destination: u64, source_port: u16) -> u32 {
    const UDP: u64 = 17;
    const ROCE_PORT: u64 = 4791;
    mix(seed, Purpose::FiveTuple, &[source, destination, UDP, source_port.into(), ROCE_PORT]) as u32
}

/// One of `choices`, evenly, and independently from one odd salt to another so that tiers do not polarise.
#[inline]
pub(crate) fn choose(hash: u32, salt: u64, choices: u16) -> u32 {
    let mixed = u64::from(hash).wrapping_mul(salt) >> 32;
    ((mixed * u64::from(choices)) >> 32) as u32
}
