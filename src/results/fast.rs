//! What a run with `fast` says of what it skipped.

use serde::{Deserialize, Serialize};

use super::record::record;

record! {
    /// How much of a run with `fast` was simulated, and how far its times may be off.
    FastResult {
        /// The error that was asked for.
        target: f64,
        /// The share by which a job's time may differ from the exact engine's, in nine runs of ten.
        /// It is that of the least certain job or, without jobs, workload. An exact run's is 0.
        error: f64,
        /// The share of the payload on the fabric that was simulated packet by packet.
        simulated_share: f64,
        /// Each step of a job that was not always simulated.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        steps: Vec<FastStep>,
        /// The stretches of the run in which something was skipped, in order and at most 256.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        stretches: Vec<FastStretch>,
    } maybe {
        /// Why nothing was skipped, if so. The result is then the exact engine's.
        exact: String,
    }
}

record! {
    /// One step of a job, over all of its groups.
    FastStep {
        /// The workload's name.
        workload: String,
        /// The step's name.
        step: String,
        /// How often a group ran it.
        calls: u64,
        /// The share of its payload that was simulated.
        simulated_share: f64,
        /// The mean time of a call, from its last rank's start to its last rank's end.
        mean_us: f64,
    }
}

record! {
    /// A stretch of a run in which something was skipped.
    FastStretch {
        /// Its start.
        start_us: f64,
        /// Its end.
        end_us: f64,
        /// The share of its payload on the fabric that was simulated.
        simulated_share: f64,
    }
}
