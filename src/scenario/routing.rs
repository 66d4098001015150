//! The `routing` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Delay, Flag, Span, keywords};
use crate::units::Time;

keywords! {
    /// How a switch chooses among equal-cost paths.
    Balancing {
        /// By a hash of the packet's headers.
        Ecmp = "ecmp",
        /// By the port that the destination has on its leaf.
        Pinned = "pinned",
        /// The least loaded, chosen anew whenever a flow has been silent for `flowlet_gap`.
        Flowlet = "flowlet",
        /// The least loaded, for each data packet.
        Adaptive = "adaptive",
        /// At random, for each data packet.
        Spray = "spray",
    }
}

impl Balancing {
    /// Whether a queue pair keeps to one path.
    pub fn is_static(self) -> bool {
        matches!(self, Self::Ecmp | Self::Pinned)
    }
}

/// How packets find their way through the whole fabric.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Routing {
    /// How a switch chooses among equal-cost paths.
    pub balancing: Balancing,
    /// Whether the hash tells queue pairs apart. Without it, all between two NICs take one path.
    pub hash_queue_pair: Flag,
    /// The silence that ends a flowlet.
    pub flowlet_gap: Delay,
    /// Leaves tunnel what they send to other switches, which adds 50 bytes there.
    pub vxlan: Flag,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            balancing: Balancing::Ecmp,
            hash_queue_pair: Flag(true),
            flowlet_gap: Span(Time::from_us(64)),
            vxlan: Flag(false),
        }
    }
}
