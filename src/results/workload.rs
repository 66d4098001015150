//! What a result says of each workload.

use serde::{Deserialize, Serialize};

use super::distribution::Percentiles;
use super::record::record;

record! {
    /// How one workload fared. With flows unfinished, its times are lower bounds.
    WorkloadResult {
        /// The workload's kind, as in the scenario.
        kind: String,
        /// All flows over the fabric, started or not.
        flows: u64,
        /// Flows acknowledged to their last byte.
        flows_completed: u64,
        /// Payload delivered in order, inside servers too.
        payload_bytes: u64,
        /// When the workload was due to start.
        start_us: f64,
        /// The time from `start_us` to the end of the last flow or iteration.
        completion_us: f64,
        /// The payload that crossed the fabric over `completion_us`, for all flows together.
        goodput_gbps: f64,
        /// Each size of a collective that ran at several, smallest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        sizes: Vec<SizeResult>,
        /// Where the time of a finished job with an ideal time went, with the most time lost first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        time_parts: Vec<TimePart>,
    } maybe {
        /// Flow completion times, from start to last ACK. An unfinished flow counts with its age.
        fct_us: Percentiles,
        /// Completion times of the small flows of `elephants_and_mice`.
        mice_fct_us: Percentiles,
        /// How many incasts an `incast` with a `load` has, or how many requests `inference` has.
        incasts: u64,
        /// Their times, each from its first flow's start to its last flow's end.
        incast_us: Percentiles,
        /// Each flow's completion time over the time that it would take alone on its path.
        slowdown: Percentiles,
        /// The same for each class of flow sizes.
        slowdown_by_size: SlowdownBySize,
        /// The part of the payload that never crossed the fabric.
        local_bytes: u64,
        /// A finished collective's largest size over its time, in 10^9 bytes a second.
        algbw_gbytes_s: f64,
        /// The algorithm bandwidth times the collective's factor in nccl-tests.
        busbw_gbytes_s: f64,
        /// The iterations that every rank has ended; of a collective, those of its largest size.
        iterations: u64,
        /// The times of those iterations.
        iteration_us: Percentiles,
        /// The standard deviation of the iteration times.
        iteration_stddev_us: f64,
        /// A job in a few words, such as its model and its parallelism.
        title: String,
        /// The ranks of a job that has an ideal time.
        ranks: u64,
        /// The time that a rank of such a job spent not computing, in the mean iteration.
        exposed_communication_us: f64,
        /// The time that the whole job would take if only the rates of NICs and of servers' links
        /// held it up.
        ideal_us: f64,
        /// A finished job's completion time over `ideal_us`.
        time_over_ideal: f64,
        /// The most time that one of the workload's steady flows lost to a burst of other flows.
        burst_loss_us: f64,
        /// The time from the end of that burst until that flow was back at 95% of its rate.
        recovery_us: f64,
    }
}

record! {
    /// Slowdowns by the size of the flow. Each class begins where the one before it ends, and is
    /// absent if it has no flow.
    SlowdownBySize {} maybe {
        /// Flows of up to 10,000 bytes.
        to_10kb: Percentiles,
        /// Up to 100 KB.
        to_100kb: Percentiles,
        /// Up to 1 MB.
        to_1mb: Percentiles,
        /// Up to 10 MB.
        to_10mb: Percentiles,
        /// All larger flows.
        over_10mb: Percentiles,
    }
}

impl SlowdownBySize {
    pub(crate) const CLASSES: usize = 5;

    pub(crate) fn class_of(bytes: u64) -> usize {
        [10_000, 100_000, 1_000_000, 10_000_000].iter().filter(|&&most| bytes > most).count()
    }

    /// `None` if no class has a flow.
    pub(crate) fn new(classes: [Option<Percentiles>; Self::CLASSES]) -> Option<Self> {
        let [to_10kb, to_100kb, to_1mb, to_10mb, over_10mb] = classes;
        Some(Self { to_10kb, to_100kb, to_1mb, to_10mb, over_10mb })
            .filter(|all| *all != Self::default())
    }
}

record! {
    /// One line of the table of nccl-tests.
    SizeResult {
        /// The size of the whole buffer.
        size_bytes: u64,
        /// The mean time of the iterations, each from the first rank's start to the last rank's
        /// end.
        time_us: f64,
        /// Size over time, in 10^9 bytes a second.
        algbw_gbytes_s: f64,
        /// The algorithm bandwidth times the collective's factor.
        busbw_gbytes_s: f64,
    }
}

record! {
    /// A part of the mean rank's time over a whole job. The parts add up to the job's
    /// `completion_us` and `ideal_us`.
    TimePart {
        /// The name of the steps, which are summed if several have it.
        label: String,
        /// What the rank did.
        kind: TimePartKind,
        /// How long the rank computed, or was blocked.
        time_us: f64,
        /// The same in the ideal job.
        ideal_us: f64,
        /// `time_us` less `ideal_us`.
        lost_us: f64,
    }
}

/// What a rank did in a part of its time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimePartKind {
    /// All compute. What it lost is what jitter and stragglers added.
    Compute,
    /// Blocked by a collective, a send or a checkpoint.
    Communication,
    /// Waiting for a receive. Its ideal is the pipeline's bubble.
    Receive,
    /// From the rank's last step to the job's end.
    End,
    /// The sum of the labels that lost least, in a job with very many.
    #[default]
    Other,
}
