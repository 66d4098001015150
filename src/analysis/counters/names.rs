//! The one table of what NICs' counters mean, for the importer and the lab alike.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Direction {
    Rx,
    Tx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    MarksReceived,
    CnpsSent,
    CnpsReceived,
    NaksReceived,
    Timeouts,
    /// Packets that came before their turn.
    OutOfSequence,
    /// Resends whose cause the counter does not say.
    Resends,
    /// Resends on mlx5's own timer, which is shorter than the queue pair's.
    AdaptiveResends,
    RetriesExhausted,
    /// XOFF and XON frames together.
    PfcFrames(Direction),
    /// Starts of pauses.
    Pauses(Direction),
    PausedUs(Direction),
    /// IEEE 802.3x pause, which stops every priority.
    LinkPauseFrames(Direction),
    LinkPausedUs(Direction),
    Drops(Direction),
    SentBytes,
}

use Direction::{Rx, Tx};
use Meaning::*;

/// Each meaning's names in lower case. `N` stands for a priority, and `Q` for a number that is
/// none. Names that `+` joins are parts of a sum. Names that a space separates count the same
/// events, so the largest stands for them all.
///
/// The drivers come in this order: NVIDIA's mlx5; Broadcom's bnxt_en and bnxt_re; Intel's ice, i40e
/// and irdma; Soft-RoCE; and `dcb pfc show`.
const NAMES: &[(Meaning, &str)] = &[
    (MarksReceived, "np_ecn_marked_roce_packets rx_ecn_marked_pkts rxecnmrkd"),
    (CnpsSent, "np_cnp_sent tx_cnp_pkts np_cnp_pkts cnpsent"),
    (CnpsReceived, "rp_cnp_handled rx_cnp_pkts cnphandled"),
    (NaksReceived, "packet_seq_err seq_err_naks_rcvd nak_sequence_error rcvd_seq_err"),
    (Timeouts, "local_ack_timeout_err to_retransmits rto"),
    (
        OutOfSequence,
        "out_of_sequence oos_drop_count res_oos_drop_count rcvd_out_of_order_packets \
         out_of_seq_request",
    ),
    (Resends, "implied_nak_seq_err nak_sequence_error_implied completer_retry_err"),
    (AdaptiveResends, "roce_adp_retrans roce_adp_retrans_to"),
    (RetriesExhausted, "req_transport_retries_exceeded max_retry_exceeded retry_exceeded_err"),
    (
        PfcFrames(Rx),
        "rx_prioN_pause rx_pfc_ena_frames_priN rx_pfc_frames \
         rx_priority_N_xoff.nic+rx_priority_N_xon.nic \
         port.rx_priority_N_xoff+port.rx_priority_N_xon indications_prioN",
    ),
    (
        PfcFrames(Tx),
        "tx_prioN_pause tx_pfc_ena_frames_priN tx_pfc_frames \
         tx_priority_N_xoff.nic+tx_priority_N_xon.nic \
         port.tx_priority_N_xoff+port.tx_priority_N_xon requests_prioN",
    ),
    // Whether bnxt's transition is one edge or both is unverified. Intel's XOFF frames include
    // those that repeat a pause.
    (
        Pauses(Rx),
        "rx_prioN_pause_transition pfc_priN_rx_transitions rx_priority_N_xoff.nic \
         port.rx_priority_N_xoff",
    ),
    (Pauses(Tx), "pfc_priN_tx_transitions tx_priority_N_xoff.nic port.tx_priority_N_xoff"),
    (PausedUs(Rx), "rx_prioN_pause_duration pfc_priN_rx_duration_us"),
    (PausedUs(Tx), "tx_prioN_pause_duration pfc_priN_tx_duration_us"),
    // mlx5's `pause_ctrl_phy` counts PFC frames too, so it cannot tell the two apart.
    (
        LinkPauseFrames(Rx),
        "rx_global_pause rx_pause_frames link_xoff_rx.nic+link_xon_rx.nic \
         port.link_xoff_rx+port.link_xon_rx",
    ),
    (
        LinkPauseFrames(Tx),
        "tx_global_pause tx_pause_frames link_xoff_tx.nic+link_xon_tx.nic \
         port.link_xoff_tx+port.link_xon_tx",
    ),
    (LinkPausedUs(Rx), "rx_global_pause_duration"),
    (LinkPausedUs(Tx), "tx_global_pause_duration"),
    (
        Drops(Rx),
        "rx_prioN_discards rx_prioN_buf_discard+rx_prioN_cong_discard rx_discards_phy \
         rx_stat_discard rx_discard_packets_cosQ rx_dropped.nic port.rx_dropped",
    ),
    (Drops(Tx), "tx_discards_phy tx_stat_discard"),
    (SentBytes, "tx_prioN_bytes tx_bytes_priN"),
];

/// One thing that a counter stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(super) meaning: Meaning,
    /// The sum in [`NAMES`] that the counter is a part of.
    pub(super) sum: &'static str,
    pub(super) has_priority: bool,
}

static BY_PATTERN: LazyLock<HashMap<String, Vec<Entry>>> = LazyLock::new(|| {
    let mut entries = HashMap::<_, Vec<_>>::new();
    for &(meaning, names) in NAMES {
        for sum in names.split_whitespace() {
            for name in sum.split('+') {
                let entry = Entry { meaning, sum, has_priority: name.contains('N') };
                entries.entry(name.replace('Q', "N")).or_default().push(entry);
            }
        }
    }
    entries
});

/// Rewrites a name such as `rx_prio3_pause` as `rx_prioN_pause`.
pub(crate) fn name_pattern(name: &str) -> String {
    let Some(start) = name.find(|c: char| c.is_ascii_digit()) else { return name.into() };
    let rest = name[start..].trim_start_matches(|c: char| c.is_ascii_digit());
    format!("{}N{rest}", &name[..start])
}

/// What a NIC's counter stands for, if the table has it.
pub(crate) fn meaning(name: &str) -> Option<&'static [Entry]> {
    BY_PATTERN.get(&name_pattern(name)).map(Vec::as_slice)
}

pub(crate) fn has_priority(name: &str) -> bool {
    meaning(name).into_iter().flatten().any(|entry| entry.has_priority)
}

/// How long after an event the driver that has this counter may take to show it. The kernel keeps
/// a reading of `hw_counters` for about 10 ms, and bnxt_en refreshes `ethtool -S` once a second.
pub(crate) fn refresh_time(name: &str) -> Duration {
    let is_bnxt =
        ["pfc_pri", "_pfc_ena_frames", "_stat_discard"].iter().any(|of| name.contains(of));
    Duration::from_millis(if is_bnxt { 1200 } else { 20 })
}
