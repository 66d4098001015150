//! The rules that switch ports and NICs have in common.

use super::headroom::QUANTUM_BYTES;
use super::wire;
use crate::scenario::qos::{PRIORITIES, Pause, PriorityMap, Trust};
use crate::units::{Rate, Time};

/// A packet's DSCP, and its PCP if it has a VLAN tag.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub(crate) struct QosTag {
    pub dscp: u8,
    pub pcp: u8,
}

impl QosTag {
    /// The `pcp` of a frame that has no tag.
    pub const UNTAGGED: u8 = 8;

    pub fn is_tagged(self) -> bool {
        self.pcp != Self::UNTAGGED
    }
}

/// Maps a QoS tag to a priority.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Classifier {
    /// Selects the byte of the tag to look up: 0 for the DSCP, and 8 for the PCP.
    shift: u8,
    table: [u8; 64],
    pub trust: Trust,
}

impl Classifier {
    pub(super) fn new(
        trust: Trust,
        dscp: &PriorityMap<63>,
        pcp: &PriorityMap<7>,
        default: u8,
    ) -> Self {
        let priority = |code: usize| match trust {
            Trust::Dscp => dscp.get(code as u32).unwrap_or(code as u8 / 8),
            Trust::Pcp if code < PRIORITIES => pcp.get(code as u32).unwrap_or(code as u8),
            Trust::Pcp | Trust::None => default,
        };
        Self {
            shift: if trust == Trust::Pcp { 8 } else { 0 },
            table: std::array::from_fn(priority),
            trust,
        }
    }

    #[inline]
    pub fn priority(&self, tag: QosTag) -> usize {
        let code = u16::from_le_bytes([tag.dscp, tag.pcp]) >> self.shift;
        usize::from(self.table[usize::from(code & 63)] & 7)
    }
}

/// How a port shares its link among priorities.
#[derive(Debug, Clone)]
pub(crate) struct Scheduling {
    /// A bit for each strict priority.
    pub strict: u8,
    pub weights: [u32; PRIORITIES],
}

/// How a port sends and obeys PFC frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PauseRules {
    /// A bit for each priority with PFC.
    pub lossless: u8,
    pub quanta: u16,
    /// The time between refreshes of a pause, or `Time::NEVER` if it is not refreshed.
    pub refresh: Time,
    /// Whether a refresh always leaves before the pause has expired, even behind a largest frame.
    pub refresh_is_in_time: bool,
}

impl PauseRules {
    pub(super) fn new(pause: &Pause, lossless: u8, rate: Rate) -> Self {
        let quanta = pause.quanta.0 as u16;
        let refresh = (Self::length(quanta, rate).as_ps() as f64 * pause.refresh.0).ceil() as u64;
        Self {
            lossless,
            quanta,
            refresh_is_in_time: refresh > 0
                && Time::from_ps(refresh) + rate.time_of(wire::MAX_FRAME.into())
                    < Self::length(quanta, rate),
            refresh: if refresh == 0 { Time::NEVER } else { Time::from_ps(refresh) },
        }
    }

    /// How long a pause of `quanta` lasts at `rate`.
    pub fn length(quanta: u16, rate: Rate) -> Time {
        rate.time_of(u64::from(quanta) * QUANTUM_BYTES)
    }

    #[inline]
    pub fn is_lossless(&self, priority: usize) -> bool {
        self.lossless >> priority & 1 != 0
    }
}

/// A bit for each priority that passes `test`.
pub(super) fn mask(test: impl Fn(usize) -> bool) -> u8 {
    (0..PRIORITIES)
        .filter(|&priority| test(priority))
        .fold(0, |mask, priority| mask | 1 << priority)
}
