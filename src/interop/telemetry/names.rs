//! The counter that each known series is. Counters are named as `import counters` names them.

use super::labels::SeriesName;
use crate::analysis::counters::signals::nic_parts;
use crate::analysis::counters::{is_understood, name_pattern};

/// The ends of the names of switches' series, as gnmic's Prometheus output would spell them, with
/// each one's counter and the factor to that counter's unit. `N` is a queue or a priority.
const OF_SWITCHES: &[(&str, &str, f64)] = &[
    // OpenConfig.
    ("interface_state_counters_out_octets", "port_bytes", 1.0),
    ("interface_state_counters_in_octets", "port_rx_bytes", 1.0),
    ("interface_state_counters_out_pkts", "port_packets", 1.0),
    ("interface_state_counters_in_pkts", "port_rx_packets", 1.0),
    ("interface_state_counters_out_discards", "port_drops", 1.0),
    ("interface_state_counters_in_discards", "port_ingress_drops", 1.0),
    ("interface_state_counters_in_errors", "port_errors", 1.0),
    ("interface_state_counters_in_fcs_errors", "port_fcs_errors", 1.0),
    ("output_queues_queue_state_transmit_octets", "queueN_bytes", 1.0),
    ("output_queues_queue_state_transmit_pkts", "queueN_packets", 1.0),
    ("output_queues_queue_state_dropped_pkts", "queueN_drops", 1.0),
    ("output_queues_queue_state_ecn_marked_pkts", "queueN_marks", 1.0),
    ("output_queues_queue_state_max_queue_len", "queueN_watermark", 1.0),
    // EOS.
    ("pfc_priorities_priority_state_in_frames", "pfcN_rx", 1.0),
    ("pfc_priorities_priority_state_out_frames", "pfcN_tx", 1.0),
    ("pfc_priorities_priority_state_pfc_on_total_rx_time", "pfcN_rx_us", 1e-3),
    ("pfc_watchdog_tx_queues_tx_queue_state_stuck_count", "queueN_storms", 1.0),
    // Cumulus Linux.
    ("switch_priority_state_counters_in_pause_pkts", "pfcN_rx", 1.0),
    ("switch_priority_state_counters_out_pause_pkts", "pfcN_tx", 1.0),
    ("switch_priority_state_counters_in_discards", "queueN_ingress_drops", 1.0),
    ("switch_priority_state_in_pause_duration", "pfcN_rx_us", 1.0),
    ("switch_priority_state_out_pause_duration", "pfcN_tx_us", 1.0),
    ("output_queues_queue_state_no_buffer_uc_dropped_pkts", "queueN_tail_drops", 1.0),
    ("output_queues_queue_state_wred_dropped_pkts", "queueN_wred_drops", 1.0),
    // SR Linux.
    ("interface_statistics_out_octets", "port_bytes", 1.0),
    ("interface_statistics_in_octets", "port_rx_bytes", 1.0),
    ("interface_statistics_in_error_packets", "port_errors", 1.0),
    ("interface_statistics_in_fcs_error_packets", "port_fcs_errors", 1.0),
    ("pfc_priority_pfc_pause_frames_received", "pfcN_rx", 1.0),
    ("pfc_priority_pfc_pause_frames_generated", "pfcN_tx", 1.0),
    // SONiC, and our own metrics.
    ("sai_port_stat_if_out_octets", "port_bytes", 1.0),
    ("sai_port_stat_if_in_octets", "port_rx_bytes", 1.0),
    ("sai_port_stat_if_out_ucast_pkts", "port_packets", 1.0),
    ("sai_port_stat_if_in_ucast_pkts", "port_rx_packets", 1.0),
    ("sai_port_stat_if_out_discards", "port_drops", 1.0),
    ("sai_port_stat_if_in_discards", "port_ingress_drops", 1.0),
    ("sai_port_stat_if_in_errors", "port_errors", 1.0),
    ("sai_port_stat_ecn_marked_packets", "port_marks", 1.0),
    ("sai_port_stat_pfc_N_rx_pkts", "pfcN_rx", 1.0),
    ("sai_port_stat_pfc_N_tx_pkts", "pfcN_tx", 1.0),
    ("sai_port_stat_pfc_N_rx_pause_duration_us", "pfcN_rx_us", 1.0),
    ("sai_port_stat_pfc_N_tx_pause_duration_us", "pfcN_tx_us", 1.0),
    ("sai_port_stat_pfc_N_rx_pause_duration_seconds", "pfcN_rx_us", 1e6),
    ("sai_port_stat_pfc_N_tx_pause_duration_seconds", "pfcN_tx_us", 1e6),
    ("sai_queue_stat_bytes", "queueN_bytes", 1.0),
    ("sai_queue_stat_packets", "queueN_packets", 1.0),
    ("sai_queue_stat_dropped_packets", "queueN_drops", 1.0),
    ("sai_queue_stat_wred_ecn_marked_packets", "queueN_marks", 1.0),
    ("sai_queue_stat_watermark_bytes", "queueN_watermark", 1.0),
    ("sai_queue_stat_shared_watermark_bytes", "queueN_watermark", 1.0),
    ("rocelab_port_lossy_bytes", "port_lossy_bytes", 1.0),
    // sonic-exporter.
    ("sonic_interface_transmit_bytes", "port_bytes", 1.0),
    ("sonic_interface_receive_bytes", "port_rx_bytes", 1.0),
    ("sonic_queue_bytes", "queueN_bytes", 1.0),
    ("sonic_queue_packets", "queueN_packets", 1.0),
    ("sonic_queue_dropped_packets", "queueN_drops", 1.0),
    ("sonic_queue_watermark_bytes", "queueN_watermark", 1.0),
    ("sonic_queue_shared_watermark_bytes", "queueN_watermark", 1.0),
];

/// The series of NICs whose names are not their counters'.
const OF_NICS: &[(&str, &str, f64)] = &[
    ("node_infiniband_port_data_transmitted_bytes", "rdma_tx_bytes", 1.0),
    ("node_infiniband_port_data_received_bytes", "rdma_rx_bytes", 1.0),
    ("node_infiniband_port_packets_transmitted", "rdma_tx_packets", 1.0),
    ("node_infiniband_port_packets_received", "rdma_rx_packets", 1.0),
    ("node_infiniband_np_ecn_marked_roce_packets_received", "np_ecn_marked_roce_packets", 1.0),
    ("node_infiniband_np_cnp_packets_sent", "np_cnp_sent", 1.0),
    ("node_infiniband_rp_cnp_packets_handled", "rp_cnp_handled", 1.0),
    ("node_infiniband_rp_cnp_ignored_packets_received", "rp_cnp_ignored", 1.0),
    ("node_infiniband_out_of_sequence_packets_received", "out_of_sequence", 1.0),
    ("node_infiniband_packet_sequence_errors", "packet_seq_err", 1.0),
    ("node_infiniband_local_ack_timeout_errors", "local_ack_timeout_err", 1.0),
    ("node_infiniband_roce_adp_retransmits", "roce_adp_retrans", 1.0),
    // rdma_exporter keeps the kernel's words of four bytes.
    ("rdma_port_xmit_data", "rdma_tx_bytes", 4.0),
    ("rdma_port_rcv_data", "rdma_rx_bytes", 4.0),
    ("rdma_port_xmit_packets", "rdma_tx_packets", 1.0),
    ("rdma_port_rcv_packets", "rdma_rx_packets", 1.0),
];

const NODE_LABELS: [&str; 6] = ["node", "source", "hostname", "host", "switch", "instance"];
const SWITCH_PORT_LABELS: [&str; 6] =
    ["interface_name", "interface_interface_id", "interface", "ifname", "port", "device"];
const CLASS_LABELS: [&str; 8] = [
    "queue_name",
    "queue",
    "priority_index",
    "switch_priority_priority",
    "pfc_priority_index",
    "tx_queue_index",
    "tx_queue_name",
    "priority",
];

/// What a series counts.
#[derive(Debug, Clone)]
pub(super) struct Identity {
    /// It may have an `N`, for the series' queue or priority.
    pub counter: String,
    /// From the series' unit to the counter's.
    pub factor: f64,
}

impl Identity {
    pub fn is_of_switch(&self) -> bool {
        ["queue", "pfc", "port_"].iter().any(|start| self.counter.starts_with(start))
            && !is_nic_counter(&self.counter.replace('N', "0"))
    }
}

pub(super) fn is_nic_counter(name: &str) -> bool {
    is_understood(name, false) && crate::analysis::counters::meaning(name).is_some()
        || !nic_parts(name).is_empty()
}

/// A gNMI path or a metric's name, in lower case with `_` for punctuation, and without YANG's
/// prefixes of modules or Prometheus's `_total`.
fn plain(name: &str) -> String {
    let is_path = name.contains('/');
    let elements = name.split('/').map(|element| match element.split_once(':') {
        // SONiC's `Ethernet0:3` is a queue.
        Some((_, rest)) if is_path && !rest.starts_with(|c: char| c.is_ascii_digit()) => rest,
        _ => element,
    });
    let name = Vec::from_iter(elements).join("_").to_lowercase().replace(['-', ':', '.'], "_");
    name.strip_suffix("_total").unwrap_or(&name).into()
}

/// SONiC's port and queue, which are elements of the path in front of the counter's name.
fn sonic_place(name: &str) -> Option<(String, Option<String>)> {
    let name = plain(name);
    let (_, place) = name.split_once("_sai_")?.0.rsplit_once("ethernet")?;
    let mut parts = place.split('_');
    let port = format!("Ethernet{}", parts.next()?.parse::<u32>().ok()?);
    Some((port, parts.next().filter(|queue| queue.parse::<u32>().is_ok()).map(String::from)))
}

pub(super) fn identify(series: &SeriesName) -> Option<Identity> {
    let name = plain(&series.name);
    let identity = |counter: &str, factor| Some(Identity { counter: counter.into(), factor });
    // Only SAI has a priority in the counter's own name.
    let own = name.rfind("sai_").map_or(&name[..], |start| &name[start..]);
    let priority = own.chars().find(char::is_ascii_digit).filter(|_| own.starts_with("sai_"));
    let pattern = if priority.is_some() { name_pattern(own) } else { name.clone() };
    let ends_with = |end: &str| {
        pattern.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'))
    };
    if let Some((_, counter, factor)) = OF_SWITCHES.iter().chain(OF_NICS).find(|it| ends_with(it.0))
    {
        return identity(&counter.replace('N', &priority.unwrap_or('N').to_string()), *factor);
    }
    if let Some(what) = name.strip_prefix("rdma_roce_pfc_pause_") {
        let direction = series.label(&["direction"]).filter(|it| ["rx", "tx"].contains(it))?;
        let suffix = [("frames", ""), ("duration", "_duration")].iter().find(|it| it.0 == what)?.1;
        return identity(&format!("{direction}_prioN_pause{suffix}"), 1.0);
    }
    let own = ["node_ethtool_", "ethtool_", "rdma_"].iter().find_map(|it| name.strip_prefix(it))?;
    let own = own.replace("received", "rx").replace("transmitted", "tx");
    let (own, factor) = own.strip_suffix("_seconds").map_or((&own[..], 1.0), |own| (own, 1e6));
    identity(own, factor).filter(|_| is_nic_counter(own))
}

/// The device that a series is of, without the port at which it was asked.
pub(super) fn node(series: &SeriesName) -> Option<&str> {
    let address = series.label(&NODE_LABELS)?;
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let with_port = address
        .rsplit_once(':')
        .filter(|(host, port)| is_port(port) && (!host.contains(':') || host.ends_with(']')));
    Some(with_port.map_or(address, |(host, _)| host))
}

pub(super) fn port(series: &SeriesName, is_of_switch: bool) -> Option<String> {
    if is_of_switch {
        let labelled = series.label(&SWITCH_PORT_LABELS).map(String::from);
        return sonic_place(&series.name).map(|(port, _)| port).or(labelled);
    }
    match (series.label(&["device", "netdev", "interface"]), series.label(&["port"])) {
        (Some(device), None | Some("1")) | (None, Some(device)) => Some(device.into()),
        (Some(device), Some(port)) => Some(format!("{device}/{port}")),
        (None, None) => None,
    }
}

/// The name of a series' queue or priority.
pub(super) fn class(series: &SeriesName) -> Option<String> {
    sonic_place(&series.name)
        .and_then(|(_, queue)| queue)
        .or(series.label(&CLASS_LABELS).map(String::from))
}
