//! Where pauses most likely begin, by counters alone.

use super::port::PortTotals;
use crate::analysis::wording::size;
use crate::results::Finding;

const CAVEAT: &str =
    "Sums of counters cannot rule out several roots, a cycle, or pauses from other traffic";
/// One pause of a NIC may cause many at a port upstream, but hardly this many.
const MAX_GROWTH: u64 = 128;

/// A NIC as the root, unless it sent too few PFC frames to explain those of the switches.
pub(super) fn at_nic(nic: String, sent: u64, ports: &[PortTotals]) -> Option<Finding> {
    let most = ports.iter().map(|port| port.sum("pfc", "_tx")).max().unwrap_or(0);
    let message = format!(
        "the pauses most likely begin here: this NIC sent {sent} PFC frames, so its host took in less than arrived. {CAVEAT}. Next: check its PCIe link and the NUMA placement of the job"
    );
    (sent >= most / MAX_GROWTH).then(|| Finding::warning("likely_pause_root", nic, message))
}

/// The likely root of the pauses: a switch that sends far more PFC frames than it receives, or else
/// the device beyond the most paused port.
pub(super) fn among_switches(switches: &[&[PortTotals]]) -> Option<Finding> {
    let count = |ports: &[PortTotals], direction| {
        ports.iter().map(|port| port.sum("pfc", direction)).fold(0, u64::saturating_add)
    };
    let source = switches
        .iter()
        .map(|switch| (count(switch, "_tx"), count(switch, "_rx"), switch))
        .filter(|(sent, received, _)| *sent / 2 > *received)
        .max_by_key(|(sent, received, _)| sent - received);
    let Some((sent, received, switch)) = source else {
        let port = switches
            .iter()
            .copied()
            .flatten()
            .max_by_key(|port| port.sum("pfc", "_rx"))
            .filter(|port| port.sum("pfc", "_rx") > 0)?;
        let message = format!(
            "the pauses most likely come from what it leads to, a slow NIC or a switch that is not in these files: it received {} PFC frames, and no switch here sent twice as many as it received. {CAVEAT}. Next: read that device's counters",
            port.sum("pfc", "_rx")
        );
        return Some(Finding::warning("likely_pause_root", port.place(), message));
    };
    let indicators = [
        ("_watermark", "had its deepest queue"),
        ("_marks", "marked most"),
        ("_packets", "sent most"),
    ];
    let busiest = indicators.iter().find_map(|(suffix, what)| {
        switch
            .iter()
            .max_by_key(|port| port.sum("queue", suffix))
            .filter(|port| port.sum("queue", suffix) > 0)
            .map(|port| (port, what))
    });
    let (place, which) = busiest.map_or(
        (switch[0].node.into(), "Its queue counters or watermarks would show which port".into()),
        |(port, what)| {
            let depth = Some(port.sum("queue", "_watermark"))
                .filter(|&bytes| bytes > 0)
                .map_or(String::new(), |bytes| format!(" ({})", size(bytes)));
            (port.place(), format!("This port {what}{depth}"))
        },
    );
    let message = format!(
        "the pauses most likely begin here: {} sent {sent} PFC frames and received {received}. {which}. {CAVEAT}. Next: simulate the job, and see whether ECN acts first there",
        switch[0].node
    );
    Some(Finding::warning("likely_pause_root", place, message))
}
