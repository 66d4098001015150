//! Jobs that run an imported trace.

use super::collective::{Algorithm, CollectiveTuning, Iterations, Placement, job};
use super::common::workload;
use super::training::Straggler;
use crate::scenario::data_file::DataFile;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Auto, Flag, Fraction, Int, RunTime};
use crate::units::Bytes;

job!(Trace, Nccl {
    /// The trace of one iteration, as `rocelab import` writes it.
    pub file: DataFile,
    /// For its AllReduces; a ring by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// Each compute step takes longer by a random share of up to this.
    #[serde(default)]
    pub compute_jitter: Fraction,
    /// Ranks that compute slowly.
    #[serde(default)]
    pub stragglers: Vec<Straggler>,
});
