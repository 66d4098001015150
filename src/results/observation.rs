//! What can be seen of a run while it goes on.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// How much an observer is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum View {
    /// The counters and watermarks that real switches and NICs expose.
    #[default]
    Counters,
    /// Those, and the state inside the devices.
    Everything,
}

/// Every port at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observation<'a> {
    /// The simulated time.
    pub time_us: f64,
    /// Hosts' ports and then switches', always in the same order.
    pub ports: Vec<PortObservation<'a>>,
}

/// One port, over all its priorities. Counters are totals since the run began, and what is optional
/// needs [`View::Everything`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortObservation<'a> {
    /// Its host or switch.
    pub node: Cow<'a, str>,
    /// Its number there.
    pub port: u16,
    /// The node that it leads to.
    pub peer: Cow<'a, str>,
    /// Whether it is a NIC.
    pub is_host: bool,
    /// The rate that it is configured to.
    pub rate_gbps: f64,
    /// Bytes sent, as the wire counts them.
    pub tx_bytes: u64,
    /// Packets that it marked.
    pub ecn_marks: u64,
    /// CNPs that a NIC sent.
    pub cnps_sent: u64,
    /// Pauses that it started.
    pub pauses_sent: u64,
    /// The time for which its peer has paused it.
    pub paused_us: f64,
    /// Packets that it dropped.
    pub drops: u64,
    /// Not a total: its deepest queue since the last observation.
    pub watermark_bytes: u64,
    /// A switch's deepest queue now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_bytes: Option<u64>,
    /// What a switch's fullest lossless ingress group holds, once one has held anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress_bytes: Option<u64>,
    /// The level at which that group would pause now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub xoff_bytes: Option<u64>,
    /// The payload that a NIC has taken in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivered_bytes: Option<u64>,
    /// A NIC's queue pairs that have work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_queue_pairs: Option<u32>,
    /// The mean of the rates that DCQCN allows those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_gbps: Option<f64>,
}
