//! `explanation.json`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::ports::{JoinAccount, Onset, PauseBranch, PortDifferences};
use crate::results::Finding;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Explanation {
    pub format: u32,
    pub status: ExplanationStatus,
    /// The likeliest first.
    pub causes: Vec<Cause>,
    /// What the scenario's seeds do not reproduce, in words.
    pub anomalies: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onset: Option<Onset>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<Cure>,
    pub pause_tree: Vec<PauseBranch>,
    /// The measurement beside the scenario without a cause.
    pub differences: PortDifferences,
    pub joined: JoinAccount,
    /// The seeds of the scenario without a cause, and the causes that were simulated.
    pub seeds: usize,
    pub tried: usize,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExplanationStatus {
    /// The counters are as the scenario's seeds make them.
    AsExpected,
    Explained,
    /// They are not, and no cause that was tried reproduces them.
    Unexplained,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CauseKind {
    SlowReceiver,
    PauseStorm,
    SlowLink,
    BitErrors,
    LinkDown,
    SwitchDown,
    IgnoreCnps,
    IgnorePauses,
    WrongClass,
    HashCollisions,
    Thresholds,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub kind: CauseKind,
    /// A NIC, a switch's end of a link, a switch, a workload, or `fabric`.
    #[serde(rename = "where")]
    pub place: String,
    pub description: String,
    /// How much it removes of the misfit between the measurement and the scenario, up to 1.
    pub explained_share: f64,
    /// Whether the counters cannot tell it from the first cause.
    pub as_likely: bool,
    /// The counter or setting that would confirm it.
    pub check: String,
    /// What gives the scenario this cause, as `--set` takes it.
    pub settings: IndexMap<String, String>,
}

/// The simulated tail of the job, which is absent where work was left unfinished.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Cure {
    pub without_cause_us: Option<f64>,
    pub with_cause_us: Option<f64>,
    /// None are if the cause costs little, or if no traffic is lossless.
    #[serde(default)]
    pub thresholds_tried: usize,
    /// With the cause, and the best of the thresholds that were tried.
    pub with_thresholds_us: Option<f64>,
    /// Whether those win back most of the time that the cause costs.
    pub thresholds_cure: bool,
}
