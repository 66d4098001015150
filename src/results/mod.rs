//! What a run measured, wherever it ran.
//!
//! These types are `result.json`, field for field. A value that was not measured is `None` here
//! and absent there, never zero. Nothing in them depends on the wall clock.

mod distribution;
pub(crate) mod evidence;
mod fast;
mod fast_runs;
mod finding;
pub(crate) mod measured;
pub(crate) mod metrics;
mod observation;
mod overview;
pub(crate) mod provenance;
mod record;
pub(crate) mod recorded;
#[cfg(feature = "cli")]
pub(crate) mod signals;
mod summary;
pub(crate) mod tables;
#[cfg(feature = "cli")]
pub(crate) mod telemetry;
mod workload;

use std::collections::BTreeMap;

pub(crate) use distribution::Distribution;
pub use distribution::Percentiles;
pub use fast::{FastResult, FastStep, FastStretch};
pub(crate) use fast_runs::{FastRuns, FastTally};
pub use finding::{Finding, PausedPort, Severity};
pub use observation::{Observation, PortObservation, QueueObservation, View};
pub use overview::{FabricSize, WorstEpisode};
use record::record;
use serde::{Deserialize, Serialize};
pub(crate) use summary::RunSummary;
pub use workload::{SizeResult, SlowdownBySize, TimePart, TimePartKind, WorkloadResult};

/// The version of `result.json` and of the tables beside it.
pub(crate) const FORMAT: u32 = 1;

record! {
    /// The result of one run.
    RunResult {
        /// The version of this format.
        format: u32,
        /// Whether the work finished.
        status: Status,
        /// Sums over the whole fabric.
        totals: Totals,
        /// Each workload by its name.
        workloads: BTreeMap<String, WorkloadResult>,
        /// The times of the first ECN mark, pause and drop.
        onsets: Onsets,
        /// The ports with the deepest queues, and then those that sent most.
        busiest_ports: Vec<BusyPort>,
        /// Every drop, by place and reason.
        drops: Vec<Drops>,
        /// The first thousand things that faults did.
        #[serde(default)]
        events: Vec<Event>,
        /// The scenario's `expect` conditions.
        expectations: Vec<Expectation>,
        /// Problems and notes, the most severe first.
        findings: Vec<Finding>,
        /// The values that the run relied on and that no source confirms.
        #[serde(default)]
        assumed: Vec<Assumption>,
    } maybe {
        /// The lossless priority group that came nearest to XOFF, if none paused.
        closest_to_xoff: XoffMargin,
        /// The depth of the fabric's deepest queue, sampled at the end of each bin of the time
        /// series.
        queue_bytes: Percentiles,
        /// The rows of `flows.csv`, if it has only a sample of the flows.
        listed_flows: u64,
        /// The size of the simulated fabric.
        fabric: FabricSize,
        /// The worst stretch of traffic, in a run with a job that has an ideal time.
        worst_episode: WorstEpisode,
        /// What was skipped, in a run with `fast`.
        fast: FastResult,
    }
}

impl RunResult {
    /// Whether all work finished and every expectation held.
    pub fn passed(&self) -> bool {
        self.status == Status::Complete && self.expectations.iter().all(|each| each.passed)
    }
}

/// Whether a run's work finished.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Every flow was acknowledged to its last byte.
    Complete,
    /// Some flow is unfinished: the run is stuck, reached its stop time, or has not been run to its
    /// end.
    #[default]
    Incomplete,
    /// The run was ended from outside.
    Interrupted,
}

record! {
    /// Sums over the whole fabric.
    Totals {
        /// The time to the end of the last flow or iteration or, with work unfinished, to the end
        /// of the run.
        duration_us: f64,
        /// All flows of the program, started or not.
        flows: u64,
        /// Flows acknowledged to their last byte.
        flows_completed: u64,
        /// Payload delivered in order, inside servers too.
        payload_bytes: u64,
    } maybe {
        /// Data packets that NICs sent, repeats included.
        data_packets: u64,
        /// Crossings of a link by a data packet.
        data_packet_hops: u64,
        /// Frames dropped, of any kind.
        drops: u64,
        /// Data packets that had been sent before.
        retransmitted_packets: u64,
        /// Packets that a switch marked; a packet counts once.
        ecn_marks: u64,
        /// CNPs sent.
        cnps: u64,
        /// Starts of pauses, for each priority.
        pause_frames: u64,
        /// Repeats of a pause that was in force.
        pause_refreshes: u64,
        /// Pauses ended by a frame.
        pause_resumes: u64,
        /// Starts, repeats and ends of pauses together, which is what switches count.
        pfc_frames: u64,
        /// Time spent paused, summed over ports and priorities.
        paused_us: f64,
        /// The deepest that any egress queue got, in whole cells.
        peak_queue_bytes: u64,
        /// ACKs sent.
        acks: u64,
        /// NAKs sent.
        naks: u64,
        /// Retransmission timeouts.
        timeouts: u64,
        /// The part of the payload that went between the GPUs of a server, and never crossed the
        /// fabric.
        local_bytes: u64,
        /// The geometric mean of the jobs' p99 iteration times or, without jobs, of the workloads'
        /// p99 FCTs.
        tail_us: f64,
        /// The share of the run for which a switch held its peer paused, at the worst port and
        /// priority.
        paused_share: f64,
        /// Times that a PFC watchdog fired.
        watchdog_storms: u64,
        /// The part of the drops that watchdogs made.
        watchdog_drops: u64,
        /// The time with traffic: that in which some flow had started and had not ended.
        busy_us: f64,
        /// As `paused_share`, over the time with traffic.
        busy_paused_share: f64,
        /// Packets that a switch cut to their headers. They are not among the drops.
        trims: u64,
    }
}

record! {
    /// The times of the first ECN mark, pause and drop. Each is absent if it never happened.
    Onsets {} maybe {
        /// The first ECN mark.
        first_mark_us: f64,
        /// The first PFC frame.
        first_pause_us: f64,
        /// The first drop.
        first_drop_us: f64,
    }
}

record! {
    /// One of the busiest ports.
    BusyPort {
        /// The host or switch.
        node: String,
        /// The port's number on that node.
        port: u16,
        /// The node at the other end of the link.
        peer: String,
        /// The share of the run that the port spent sending.
        utilisation: f64,
        /// The port's deepest queue.
        peak_queue_bytes: u64,
        /// Packets that the port marked.
        ecn_marks: u64,
        /// Time for which the peer paused the port.
        paused_us: f64,
        /// Frames dropped at the port.
        drops: u64,
    } maybe {
        /// The share of the time with traffic that the port spent sending.
        busy_utilisation: f64,
        /// The peer's NIC, such as `host3:5`, if the peer is a host with several.
        peer_nic: String,
    }
}

record! {
    /// The frames dropped in one place for one reason.
    Drops {
        /// The host or switch.
        node: String,
        /// The frames' ingress or egress port, depending on the reason.
        port: u16,
        /// The node that this port leads to.
        peer: String,
        /// The frames' priority on that node.
        priority: u8,
        /// A code such as `headroom_full` or `egress_limit`.
        reason: String,
        /// The number of frames dropped.
        packets: u64,
        /// When the first frame was dropped.
        first_us: f64,
    } maybe {
        /// The peer's NIC, such as `host3:5`, if the peer is a host with several.
        peer_nic: String,
    }
}

record! {
    /// How near a priority group came to its XOFF threshold.
    XoffMargin {
        /// The host or switch.
        node: String,
        /// The ingress port.
        port: u16,
        /// The node that would have been paused.
        peer: String,
        /// The priority.
        priority: u8,
        /// The group's occupancy when it was nearest to XOFF.
        held_bytes: u64,
        /// The XOFF threshold at that moment.
        xoff_bytes: u64,
    } maybe {
        /// The peer's NIC, such as `host3:5`, if the peer is a host with several.
        peer_nic: String,
    }
}

record! {
    /// Something that a fault did.
    Event {
        /// The simulated time.
        time_us: f64,
        /// The fault's index in the scenario's list.
        fault: u32,
        /// The fault's kind.
        kind: String,
        /// `start`, `end`, `routes_withdrawn` or `routes_restored`.
        what: String,
        /// The nodes or links that the fault is on.
        #[serde(rename = "where")]
        place: String,
    }
}

record! {
    /// A setting whose value is assumed.
    Assumption {
        /// The setting's key in the scenario.
        key: String,
        /// The assumed value.
        value: String,
        /// The profile that the value came from, or `default`.
        profile: String,
        /// What is known about the value.
        reason: String,
    }
}

record! {
    /// One `expect` condition and whether it held.
    Expectation {
        /// The condition as written.
        expect: String,
        /// Whether the condition held.
        passed: bool,
        /// The value of the condition's left side.
        actual: String,
    }
}

impl Drops {
    /// Whether the frames were dropped at the port's queue, and not as they arrived.
    #[cfg(feature = "cli")]
    pub(crate) fn is_at_egress(&self) -> bool {
        ["egress_limit", "wred", "watchdog"].contains(&self.reason.as_str())
    }
}
