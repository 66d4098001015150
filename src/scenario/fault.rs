//! The `faults` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::{Numbers, Selector};
use super::values::{Fraction, Int, RunTime, keywords};
use crate::units::Rate;

keywords! {
    /// What goes wrong.
    FaultKind {
        /// Links carry nothing, and routes avoid them after `reconvergence`.
        LinkDown = "link_down",
        /// Links are `down` and `up` in turn.
        Flap = "flap",
        /// Links run at `rate`.
        SlowLink = "slow_link",
        /// Links corrupt each bit with probability `ber`.
        BitErrors = "bit_errors",
        /// All links of a switch are down.
        SwitchDown = "switch_down",
        /// A host takes payload at `rate`.
        SlowReceiver = "slow_receiver",
        /// A NIC pauses its lossless priorities without end.
        PauseStorm = "pause_storm",
        /// A NIC sends through pauses.
        IgnorePauses = "ignore_pauses",
        /// A NIC does not slow down for CNPs.
        IgnoreCnps = "ignore_cnps",
    }
}

/// Something that goes wrong during a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fault {
    /// What goes wrong.
    pub kind: FaultKind,
    /// The nodes.
    pub on: Selector,
    /// Only their ports with these numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<Numbers>,
    /// Only their ports that lead to these nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facing: Option<Selector>,
    /// When it starts.
    #[serde(default, alias = "start")]
    pub at: RunTime,
    /// When it ends, if it does.
    #[serde(default, alias = "end", skip_serializing_if = "Option::is_none")]
    pub until: Option<RunTime>,
    /// From a link going down, or coming back, to the routes following; 10ms by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reconvergence: Option<RunTime>,
    /// The rate of a slow link or a slow receiver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The probability that a bit is corrupted, such as 1e-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ber: Option<Fraction>,
    /// How long a flapping link is down each time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub down: Option<RunTime>,
    /// How long a flapping link is up in between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up: Option<RunTime>,
    /// How many times a flapping link goes down. By default it does so for as long as the fault lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<Int<1, 1_000_000_000>>,
}
