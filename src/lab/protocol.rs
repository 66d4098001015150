//! What the coordinator and an agent say, as a line of JSON each way for each step.
//!
//! A repeat is `Create`, `Connect`, `Count`, `Compare`, `Run`, `Compare`, `Count` and perhaps
//! `Verify`. Both sides also speak every [`BEAT`], so that each can tell when the other has gone.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verbs::Endpoint;
use crate::results::Finding;
use crate::results::measured::DeviceRecord;
use crate::scenario::Error;
use crate::topology::NodeId;
use crate::traffic::{ConnectionId, Span, Transfer};
use crate::units::Time;

/// Both sides must have the same, so nothing here need stay compatible but `Hello`.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");
pub(super) const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Open(Box<AgentConfig>),
    /// New queue pairs, so that no repeat inherits another's DCQCN state.
    CreateQps,
    /// The peer of each end, in the order of `Layout::ends_of`.
    Connect(Vec<Endpoint>),
    ReadCounters,
    /// Clocks, over the fabric.
    CompareClocks,
    /// From this time on the agent's own clock.
    Run(Time),
    Verify,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct AgentConfig {
    /// Resolved.
    pub scenario: String,
    pub fingerprint: u32,
    pub host: NodeId,
    pub ports: Vec<PortChoice>,
    pub library: String,
    pub buffer: u32,
    pub verify: bool,
    pub idle_sleep: Option<Time>,
    pub stall_timeout: Duration,
}

/// The device that stands for one NIC of a scenario's host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PortChoice {
    pub device: String,
    pub port: u8,
    pub gid_index: Option<u8>,
    pub address: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Hello {
        version: String,
        process: u32,
    },
    /// A count that rises while the run gets on, or waits on the clock.
    Heartbeat(u64),
    Opened(Vec<DeviceRecord>, Vec<Finding>),
    QpsCreated(Vec<Endpoint>),
    Done,
    /// For each NIC, lines of `name: value`.
    Counters(Vec<String>),
    /// The leader gives when each ping left and its answer came, host by host, and the others when
    /// each ping came. Then comes the time now.
    ClockTimes(Vec<Time>, Time),
    RunLog(Log),
    Failed {
        cause: String,
        remedy: String,
    },
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::Failed { cause: error.0.cause, remedy: error.0.remedy }
    }
}

/// What a host did. Times are from when it was told to begin.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Log {
    pub began: Time,
    /// Those that ended, by connection and in order.
    pub flows: Vec<(ConnectionId, Vec<Flow>)>,
    /// What was acknowledged of those that a `stop` cut short.
    pub unfinished_bytes: Vec<(ConnectionId, u64)>,
    pub spans: Vec<Span>,
    /// Each with its workload.
    pub local_bytes: Vec<(u16, u64)>,
}

/// With its start and its end.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Flow(pub Transfer, pub [Time; 2]);
