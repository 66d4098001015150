//! The congestion control of a NIC, other than DCQCN's own section. Doc comments here are the
//! descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Auto, Delay, Fraction, Int, Span, keywords};
use crate::units::{Bytes, Rate, Time};

keywords! {
    /// A NIC's congestion control. Each is set in the section of its name.
    CongestionControl {
        /// RoCE's own: a rate that CNPs cut.
        Dcqcn = "dcqcn",
        /// Ultra Ethernet's: a window, with spraying and selective resending.
        Nscc = "nscc",
        /// A rate and a window that follow the switches' telemetry.
        Hpcc = "hpcc",
        /// A rate that follows the gradient of the round-trip time.
        Timely = "timely",
        /// A rate and a window that follow the share of marked packets.
        Dctcp = "dctcp",
    }
}

impl CongestionControl {
    /// The name in a sentence.
    pub fn name(self) -> String {
        self.to_string().to_uppercase()
    }

    pub fn reacts_to_ecn(self) -> bool {
        matches!(self, Self::Dcqcn | Self::Nscc | Self::Dctcp)
    }

    /// The bytes that its header adds to each data packet and each ACK.
    pub fn header_bytes(self) -> u32 {
        match self {
            Self::Hpcc => 42,
            Self::Timely => 8,
            Self::Dcqcn | Self::Nscc | Self::Dctcp => 0,
        }
    }

    /// Whether a NIC that runs it has no use for this key of `nic`.
    pub fn ignores(self, key: &str) -> bool {
        match key.split('.').next().unwrap_or(key) {
            "slow_restart" | "cnp_on_gap" | "ack_every" => self != Self::Dcqcn,
            "base_rtt" => matches!(self, Self::Dcqcn | Self::Timely),
            "adaptive_retransmission"
            | "nak_repeat"
            | "out_of_order"
            | "reorder_wait"
            | "selective_repeat"
            | "window_follows_rate" => self == Self::Nscc,
            section => section.parse().is_ok_and(|owner: Self| owner != self),
        }
    }

    /// The algorithm of a whole `nic` section. Any other section has none.
    pub fn of_settings(settings: &serde_json::Value) -> Option<Self> {
        settings["congestion_control"].as_str()?.parse().ok()
    }
}

const MIN_RATE: Rate = Rate::from_mbps(1000);

/// HPCC. The defaults are those of its authors' simulator.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hpcc {
    /// η, the utilisation that it aims for on the busiest link of its path.
    pub target_utilisation: Fraction,
    /// The rounds of additive increase before a multiplicative one.
    pub max_stage: Int<0, 1000>,
    /// The additive step; "auto" is 0.04% of the line rate.
    pub rate_ai: Auto<Rate>,
    /// The floor of the rate.
    pub min_rate: Rate,
    /// Telemetry counts bytes sent in 128 times this, and bytes queued in 80 times this; "auto" is 1 for each 25 Gb/s.
    pub int_multiplier: Auto<Int<1, 4096>>,
}

impl Default for Hpcc {
    fn default() -> Self {
        Self {
            target_utilisation: Fraction(0.95),
            max_stage: Int(0),
            rate_ai: Auto(None),
            min_rate: MIN_RATE,
            int_multiplier: Auto(None),
        }
    }
}

/// TIMELY. The defaults are those of the HPCC simulator.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Timely {
    /// Under this round trip the rate always rises.
    pub t_low: Delay,
    /// Over this round trip the rate always falls.
    pub t_high: Delay,
    /// β, the depth of a cut.
    pub beta: Fraction,
    /// The gradient is the change in the round trip over this.
    pub min_rtt: Delay,
    /// The additive step; "auto" is 0.1% of the line rate.
    pub rate_ai: Auto<Rate>,
    /// The step after five increases in a row; "auto" is 0.5% of the line rate.
    pub rate_hai: Auto<Rate>,
    /// The floor of the rate.
    pub min_rate: Rate,
}

impl Default for Timely {
    fn default() -> Self {
        Self {
            t_low: Span(Time::from_us(50)),
            t_high: Span(Time::from_us(500)),
            beta: Fraction(0.8),
            min_rtt: Span(Time::from_us(20)),
            rate_ai: Auto(None),
            rate_hai: Auto(None),
            min_rate: MIN_RATE,
        }
    }
}

/// DCTCP for RoCE. The defaults are those of the HPCC simulator.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dctcp {
    /// The weight of each round's share of marks in alpha.
    pub g: Fraction,
    /// The additive step of each round.
    pub rate_ai: Rate,
    /// The floor of the rate.
    pub min_rate: Rate,
}

impl Default for Dctcp {
    fn default() -> Self {
        Self { g: Fraction(1.0 / 16.0), rate_ai: Rate::from_mbps(615), min_rate: MIN_RATE }
    }
}

keywords! {
    /// How a sender chooses each packet's entropy value.
    Spraying {
        /// It reuses the values of unmarked packets, and avoids those of marked and trimmed ones.
        Mixed = "mixed",
        /// It takes all the values in turn.
        Oblivious = "oblivious",
    }
}

/// NSCC. The defaults are those of uet-htsim.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Nscc {
    /// The entropy values that a connection sprays over, a power of two. With 1 it keeps to one path.
    pub entropies: Int<1, 256>,
    /// How a sender chooses each packet's entropy value.
    pub spraying: Spraying,
    /// The queueing delay that it aims for; "auto" is 3/4 of `base_rtt`, or all of it without trimming.
    pub target_delay: Auto<Delay>,
    /// The first window; "auto" is 1.5 times the bandwidth-delay product, which is the largest.
    pub initial_window: Auto<Bytes>,
    /// A packet is resent after this long without a reply; "auto" is 15 us and six times the delay of the last hop's full queue.
    pub timeout: Auto<Delay>,
}

impl Default for Nscc {
    fn default() -> Self {
        Self {
            entropies: Int(64),
            spraying: Spraying::Mixed,
            target_delay: Auto(None),
            initial_window: Auto(None),
            timeout: Auto(None),
        }
    }
}
