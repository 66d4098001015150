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
    /// The counters and watermarks, and also the state inside the devices.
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
    /// The reward for the flows that have ended since the last observation. Over a whole run the
    /// rewards add up to minus the mean, over the workloads, of ln(mean slowdown).
    #[serde(default)]
    pub reward: f64,
}

/// One port, over all its priorities. Counters are totals since the run began, and what is optional
/// needs [`View::Everything`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortObservation<'a> {
    /// The host or switch.
    pub node: Cow<'a, str>,
    /// The port's number on that node.
    pub port: u16,
    /// The node at the other end of the link.
    pub peer: Cow<'a, str>,
    /// Whether the port is a NIC.
    pub is_host: bool,
    /// The configured rate.
    pub rate_gbps: f64,
    /// Bytes sent, as the wire counts them.
    pub tx_bytes: u64,
    /// Packets that the port marked.
    pub ecn_marks: u64,
    /// CNPs that a NIC sent.
    pub cnps_sent: u64,
    /// Pauses that the port started.
    pub pauses_sent: u64,
    /// The time for which the peer has paused the port.
    pub paused_us: f64,
    /// Packets that the port dropped.
    pub drops: u64,
    /// The port's deepest queue since the last observation. It is not a total.
    pub watermark_bytes: u64,
    /// A switch's deepest queue now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_bytes: Option<u64>,
    /// The occupancy of a switch port's fullest lossless priority group, once one has held
    /// anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress_bytes: Option<u64>,
    /// That group's XOFF threshold now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub xoff_bytes: Option<u64>,
    /// The payload that a NIC has taken in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivered_bytes: Option<u64>,
    /// A NIC's queue pairs that have work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_queue_pairs: Option<u32>,
    /// The mean of the rates that DCQCN allows those queue pairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_gbps: Option<f64>,
    /// Each priority of a switch port that has PFC or ECN on, or has had frames.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueueObservation>,
}

/// One priority of a switch port: its part of the port's counters, and its present thresholds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueObservation {
    /// From 0 to 7.
    pub priority: u8,
    /// Bytes sent, as the wire counts them, with all of a frame that has begun.
    pub tx_bytes: u64,
    /// Packets that the queue marked.
    pub ecn_marks: u64,
    /// Pauses that the port started.
    pub pauses_sent: u64,
    /// The time for which the peer has paused the queue.
    pub paused_us: f64,
    /// Packets dropped.
    pub drops: u64,
    /// The queue's greatest depth since the last observation.
    pub watermark_bytes: u64,
    /// Its depth now, with [`View::Everything`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_bytes: Option<u64>,
    /// Kmin in whole cells, if the queue marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kmin_bytes: Option<u64>,
    /// Kmax, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kmax_bytes: Option<u64>,
    /// Pmax, from 0 to 1, if the queue marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pmax: Option<f64>,
    /// The alpha of the XOFF threshold, if the priority is lossless and has a finite one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pfc_alpha: Option<f64>,
    /// The XOFF threshold, if that is static.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pfc_xoff_bytes: Option<u64>,
}
