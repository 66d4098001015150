//! The rows of the CSV files that go with `result.json`. Field names are the column labels.

use serde::{Serialize, Serializer};

use super::fast::FastResult;

/// Free text from a user's file, which a spreadsheet must not take for a formula.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CsvText<'a>(pub &'a str);

pub(super) fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

impl std::fmt::Display for CsvText<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{}", if is_formula(self.0) { "'" } else { "" }, self.0)
    }
}

impl Serialize for CsvText<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FlowStatus {
    Complete,
    /// The flow's queue pair ran out of retries.
    Failed,
    Unfinished,
    #[default]
    NotStarted,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct FlowRow<'a> {
    pub workload: CsvText<'a>,
    pub queue_pair: u32,
    /// The flow's index among the flows of its queue pair.
    pub step: u32,
    pub from: &'a str,
    pub to: &'a str,
    pub from_gpu: u16,
    pub to_gpu: u16,
    pub dscp: u8,
    pub status: FlowStatus,
    pub size_bytes: Option<u64>,
    pub acked_bytes: u64,
    pub start_us: Option<f64>,
    pub fct_us: Option<f64>,
    pub ideal_fct_us: Option<f64>,
    pub slowdown: Option<f64>,
    /// `cnps` and `retransmitted_packets` are empty for a READ.
    pub cnps: Option<u32>,
    pub retransmitted_packets: Option<u64>,
    pub path: String,
    pub from_nic: u16,
    pub to_nic: u16,
}

/// What one rank of a job did for a stretch of time.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct StepRow<'a> {
    pub workload: CsvText<'a>,
    pub rank: u32,
    pub gpu: String,
    pub iteration: u32,
    pub step: CsvText<'a>,
    pub activity: &'a str,
    pub start_us: f64,
    pub end_us: f64,
}

/// One iteration of a job, over all its ranks.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct IterationRow<'a> {
    pub workload: CsvText<'a>,
    pub iteration: u32,
    /// Empty for a job that has an ideal time.
    pub size_bytes: Option<u64>,
    pub start_us: f64,
    pub end_us: f64,
    pub time_us: f64,
    /// The mean over the ranks.
    pub exposed_communication_us: f64,
    pub last_rank: u32,
    pub last_gpu: String,
}

/// The shares of a job's ranks that computed and that were blocked, in one bin of time.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct JobSeriesRow<'a> {
    pub workload: CsvText<'a>,
    pub start_us: f64,
    pub end_us: f64,
    pub compute_share: f64,
    pub exposed_share: f64,
}

/// One port's counters over the whole run.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct PortRow<'a> {
    pub node: &'a str,
    pub port: u16,
    pub peer: &'a str,
    pub peer_port: u16,
    /// The number of links to the nearest host; 0 for a host.
    pub tier: u8,
    pub rate_gbps: f64,
    pub tx_data_packets: u64,
    pub tx_wire_bytes: u64,
    pub utilisation: f64,
    pub peak_queue_bytes: u64,
    pub peak_ingress_bytes: u64,
    pub peak_headroom_bytes: u64,
    pub headroom_bytes: u64,
    /// The ECN thresholds of the port's first lossless queue that marks, or else of its first queue
    /// that marks.
    pub kmin_bytes: Option<u64>,
    pub kmax_bytes: Option<u64>,
    pub ecn_marks: u64,
    pub cnps_sent: u64,
    pub naks_sent: u64,
    pub timeouts: u64,
    pub drops: u64,
    pub pauses_sent: u64,
    pub pause_refreshes_sent: u64,
    pub pause_resumes_sent: u64,
    pub paused_us: f64,
    /// As `utilisation`, over the time with traffic.
    pub busy_utilisation: f64,
    /// Empty unless the peer is a host with several NICs.
    pub peer_nic: Option<String>,
    /// A NIC's CNPs received, and what a switch sent from queues without PFC below the CNPs' priority.
    /// They are empty in a fast run.
    pub cnps_handled: Option<u64>,
    pub cnps_ignored: Option<u64>,
    pub tx_lossy_bytes: Option<u64>,
}

/// One bin of one port's time series.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct SeriesRow<'a> {
    pub node: &'a str,
    pub port: u16,
    pub peer: &'a str,
    pub start_us: f64,
    pub end_us: f64,
    pub tx_gbps: f64,
    pub peak_queue_bytes: u64,
    /// The occupancy and XOFF threshold of the port's fullest lossless priority group at the end
    /// of the bin. They are empty until a group has held anything.
    pub ingress_bytes: Option<u64>,
    pub xoff_bytes: Option<u64>,
    pub ecn_marks: u64,
    pub cnps_sent: u64,
    pub drops: u64,
    pub pauses_sent: u64,
    pub paused_us: f64,
    /// The deepest queue at the end of the bin.
    pub queue_bytes: u64,
}

/// The rate that congestion control allows one queue pair at one time.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct RateRow<'a> {
    pub workload: CsvText<'a>,
    pub queue_pair: u32,
    pub from: &'a str,
    pub to: &'a str,
    pub time_us: f64,
    pub rate_gbps: f64,
    /// Empty before the first CNP.
    pub alpha: Option<f64>,
}

/// One setting that an online heuristic changed.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct ActionRow<'a> {
    pub observed_us: f64,
    pub applied_us: f64,
    /// The nodes, and any ports, as the heuristic named them.
    pub on: CsvText<'a>,
    pub key: CsvText<'a>,
    pub value: CsvText<'a>,
}

/// One pause that a port sent to its peer or, on a port with very many, several in a row.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct PauseRow<'a> {
    pub node: &'a str,
    pub port: u16,
    pub peer: &'a str,
    pub priority: u8,
    pub start_us: f64,
    pub end_us: f64,
    pub pauses: u64,
    pub held_us: f64,
    /// The egress port whose queue held the group's frames. Empty for a NIC's receive buffer.
    pub cause_port: Option<u16>,
    pub cause_peer: Option<&'a str>,
}

/// A row of `skipped.csv`: a step of a job, or a stretch of the run.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct SkippedRow<'a> {
    /// `step` or `stretch`.
    pub kind: &'static str,
    pub workload: CsvText<'a>,
    pub step: CsvText<'a>,
    pub calls: Option<u64>,
    pub mean_us: Option<f64>,
    pub start_us: Option<f64>,
    pub end_us: Option<f64>,
    pub simulated_share: f64,
}

impl FastResult {
    pub(crate) fn skipped_rows(&self) -> impl Iterator<Item = SkippedRow<'_>> {
        let steps = self.steps.iter().map(|step| SkippedRow {
            kind: "step",
            workload: CsvText(&step.workload),
            step: CsvText(&step.step),
            calls: Some(step.calls),
            mean_us: Some(step.mean_us),
            simulated_share: step.simulated_share,
            ..SkippedRow::default()
        });
        steps.chain(self.stretches.iter().map(|stretch| SkippedRow {
            kind: "stretch",
            start_us: Some(stretch.start_us),
            end_us: Some(stretch.end_us),
            simulated_share: stretch.simulated_share,
            ..SkippedRow::default()
        }))
    }
}
