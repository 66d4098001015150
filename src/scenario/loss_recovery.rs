//! What a ConnectX NIC does about loss, beyond the standard. Doc comments here are the descriptions
//! in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Delay, Flag, Span, keywords};
use crate::units::Time;

/// A shorter timer inside `timeout`, which doubles each time that it expires.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AdaptiveRetransmission {
    /// Whether the NIC has the timer.
    pub enabled: Flag,
    /// The wait for the first resend. The default, 4.096 us × 2^12, is assumed.
    pub first: Delay,
}

impl Default for AdaptiveRetransmission {
    fn default() -> Self {
        Self { enabled: Flag(false), first: Span(Time::from_ns(4096 << 12)) }
    }
}

keywords! {
    /// How slow restart cuts DCQCN's rate.
    RestartCut {
        /// Each NAK or timeout halves the rate, unless it was cut in the last 300 us. Only additive steps bring it back.
        Halve = "halve",
        /// Each timeout acts as a CNP.
        Cnp = "cnp",
    }
}

/// A sender slows itself after a loss.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SlowRestart {
    /// Whether the sender does so.
    pub enabled: Flag,
    /// How slow restart cuts DCQCN's rate. The default is assumed.
    pub cut: RestartCut,
}

impl Default for SlowRestart {
    fn default() -> Self {
        Self { enabled: Flag(false), cut: RestartCut::Halve }
    }
}
