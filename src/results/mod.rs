//! What a run measured, wherever it ran.
//!
//! These types are `result.json`, field for field. A value that was not measured is `None` here
//! and absent there, never zero. Nothing in them depends on the wall clock.

mod distribution;
pub(crate) mod evidence;
mod finding;
pub(crate) mod measured;
pub(crate) mod metrics;
mod observation;
pub(crate) mod provenance;
pub(crate) mod recorded;
mod summary;
pub(crate) mod tables;
mod workload;

use std::collections::BTreeMap;

pub(crate) use distribution::Distribution;
pub use distribution::Percentiles;
pub use finding::{Finding, PausedPort, Severity};
pub use observation::{Observation, PortObservation, View};
use serde::{Deserialize, Serialize};
pub(crate) use summary::RunSummary;
pub use workload::{SizeResult, WorkloadResult};

/// The version of `result.json` and of the tables beside it.
pub(crate) const FORMAT: u32 = 1;

/// Declares a record of `result.json`: one that may gain fields, and leaves out what is `None`.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$each:meta])* $field:ident: $type:ty,)*
    } $(maybe { $($(#[$other:meta])* $optional:ident: $inner:ty,)* })?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$each])* pub $field: $type,)*
            $($(
                $(#[$other])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$inner>,
            )*)?
        }
        $(impl $name {
            /// With a zero for each value that may be absent, to show what keys there can be.
            #[allow(dead_code, reason = "not every record can be named in a condition")]
            pub(crate) fn filled() -> Self {
                let mut record = Self::default();
                $(record.$optional.get_or_insert_default();)*
                record
            }
        })?
    };
}

use record;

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
        /// When congestion first showed in each way.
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
        /// What needs attention.
        findings: Vec<Finding>,
/// The values that the run relied on and that no source confirms.
#[serde(default)]
assumed: Vec<Assumption>,
    } maybe {
        /// The lossless ingress group that came nearest to pausing, if none paused.
        closest_to_xoff: XoffMargin,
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
    /// Some flow was not: the run is stuck, reached its stop time, or has not been run to its end.
    #[default]
    Incomplete,
    /// The run was ended from outside.
    Interrupted,
}

record! {
    /// Sums over the whole fabric.
    Totals {
        /// To the end of the last flow or iteration or, with work unfinished, to the end of the run.
        duration_us: f64,
        /// All flows of the program, started or not.
        flows: u64,
        /// Those acknowledged to their last byte.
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
        /// The part of the payload that went between the GPUs of a server, and never crossed the fabric.
        local_bytes: u64,
        /// The geometric mean of the jobs' p99 iteration times or, without jobs, of the workloads' p99 FCTs.
        tail_us: f64,
        /// The share of the run for which a switch held its peer paused, at the worst port and priority.
        paused_share: f64,
        /// Times that a PFC watchdog fired.
        watchdog_storms: u64,
        /// The part of the drops that watchdogs made.
        watchdog_drops: u64,
    }
}

record! {
    /// When congestion first showed in each way; absent if it never did.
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
        /// Its node.
        node: String,
        /// Its number.
        port: u16,
        /// The node that it leads to.
        peer: String,
        /// The share of the run that it spent sending.
        utilisation: f64,
        /// Its deepest queue.
        peak_queue_bytes: u64,
        /// Packets that it marked.
        ecn_marks: u64,
        /// Time for which its peer paused it.
        paused_us: f64,
        /// Frames dropped at it.
        drops: u64,
    }
}

record! {
    /// The frames dropped in one place for one reason.
    Drops {
        /// The node.
        node: String,
        /// The port that they came in by or were bound for, as the reason says.
        port: u16,
        /// The node that this port leads to.
        peer: String,
        /// Their priority there.
        priority: u8,
        /// A code such as `headroom_full` or `egress_limit`.
        reason: String,
        /// How many.
        packets: u64,
        /// When the first was dropped.
        first_us: f64,
    }
}

record! {
    /// How near an ingress group came to pausing.
    XoffMargin {
        /// The node.
        node: String,
        /// The port that it receives on.
        port: u16,
        /// The node that it would have paused.
        peer: String,
        /// The priority.
        priority: u8,
        /// What the group held at that moment.
        held_bytes: u64,
        /// The level at which it would have paused at that moment.
        xoff_bytes: u64,
    }
}

record! {
    /// Something that a fault did.
    Event {
        /// When.
        time_us: f64,
        /// The fault's place in the scenario's list.
        fault: u32,
        /// Its kind.
        kind: String,
        /// `start`, `end`, `routes_withdrawn` or `routes_restored`.
        what: String,
        /// The nodes or links that it is on.
        #[serde(rename = "where")]
        place: String,
    }
}

record! {
    /// A setting whose value is assumed.
    Assumption {
        /// Its key in the scenario.
        key: String,
        /// Its value.
        value: String,
        /// The profile that it came from, or `default`.
        profile: String,
        /// What is known about it.
        reason: String,
    }
}

record! {
/// One `expect` condition and its verdict.
    Expectation {
        /// As written.
        expect: String,
        /// Whether it held.
        passed: bool,
        /// The value that it was judged on.
        actual: String,
    }
}
