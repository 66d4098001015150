//! The messages between the coordinator and an agent: one line of JSON each way for each step.
//!
//! A repeat is `CreateQps`, `Connect`, `ReadCounters`, `CompareClocks`, `Run`, `CompareClocks`,
//! `ReadCounters` and perhaps `Verify`. Both sides also write a line every [`HEARTBEAT`], so that
//! each can tell when the other has gone.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verbs::Endpoint;
use crate::results::Finding;
use crate::results::measured::DeviceRecord;
use crate::scenario::Error;
use crate::topology::NodeId;
use crate::traffic::{ConnectionId, RankSpan, Transfer};
use crate::units::Time;

/// Both sides must have the same version, so only `Hello` need stay compatible.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 3)");
pub(super) const HEARTBEAT: Duration = Duration::from_millis(250);

/// One NIC's counters, by their names in lower case.
pub(crate) type NicCounters = BTreeMap<String, u64>;

/// From the coordinator to an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Open(Box<AgentConfig>),
    /// Creates new queue pairs, so that no repeat inherits another's DCQCN state.
    CreateQps,
    /// Gives the peer of each queue pair, in the order of `Layout::qps_of`.
    Connect(Vec<Endpoint>),
    ReadCounters,
    /// Exchanges pings over the fabric.
    CompareClocks,
    /// Runs the traffic, starting at this time on the agent's own clock.
    Run(Time),
    Verify,
}

/// What an agent needs to play one host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct AgentConfig {
    /// The resolved scenario, as JSON.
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

/// The device that stands for one NIC of a scenario's host. A checksum of its JSON is stored with
/// each replay, so the fields keep their names and order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PortChoice {
    pub device: String,
    pub port: u8,
    pub gid_index: Option<u8>,
    pub address: Option<String>,
}

/// From an agent to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Hello {
        version: String,
        process: u32,
    },
    /// Carries a count that rises while the run makes progress or waits for a timer.
    Heartbeat(u64),
    Opened(Vec<DeviceRecord>, Vec<Finding>),
    QpsCreated(Vec<Endpoint>),
    Done,
    Counters(Vec<NicCounters>),
    /// The times of the pings, and the time now. The leader gives when each ping left and when its
    /// answer came, host by host. The others give when each ping came.
    ClockTimes(Vec<Time>, Time),
    RunLog(HostLog),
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

/// What a host did in one repeat. Times count from the start that it was given.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct HostLog {
    /// How late the host really started.
    pub began: Time,
    /// The flows that ended, by connection and in order.
    pub flows: Vec<(ConnectionId, Vec<FlowTimes>)>,
    /// The acknowledged bytes of the flows that `stop` cut short.
    pub unfinished_bytes: Vec<(ConnectionId, u64)>,
    pub spans: Vec<RankSpan>,
    /// Bytes moved inside the server, by workload.
    pub local_bytes: Vec<(u16, u64)>,
}

/// A transfer, with its start and end times.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FlowTimes(pub Transfer, pub [Time; 2]);
