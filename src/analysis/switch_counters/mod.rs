//! Totals and findings from the counters of real switches, with those of the NICs beside them.
//!
//! A counter is filed under `NODE PORT`, with a name such as `pfc3_tx`, `queue3_drops` or, for the
//! whole port, `pfc_tx` and `port_drops`.

mod losses;
mod pause_root;
mod port;

use port::{EGRESS, INGRESS, PortTotals, ports};

use super::counters::{self, Count, drop_findings, lossless_priorities, nic_drops, pausing_nic};
use super::wording::list_first_few;
use crate::results::measured::Counters;
use crate::results::{Finding, Severity, Totals};

/// An uplink is overloaded if it sent more than this many times the mean of its switch's uplinks.
const UNEVEN_RATIO: f64 = 1.25;

pub(crate) fn has_switch_ports(counters: &Counters) -> bool {
    !ports(counters).is_empty()
}

/// The totals from switch counters. Those that switches do not count are taken from the NICs'.
pub(crate) fn totals(counters: &Counters) -> Totals {
    let ports = ports(counters);
    let sum = |count: &dyn Fn(&PortTotals) -> Count| ports.iter().map(count).sum::<Count>();
    let drops = sum(&|port| port.drops(EGRESS) + port.drops(INGRESS));
    let of_nics = counters::totals(counters, true, Some(drops));
    let watermarks = ports.iter().flat_map(|port| port.values("queue", "_watermark"));
    Totals {
        ecn_marks: sum(&|port| port.count("queue", "_marks")).exact().or(of_nics.ecn_marks),
        pfc_frames: sum(&|port| port.count("pfc", "_tx")).exact(),
        watchdog_storms: sum(&|port| port.count("queue", "_storms")).exact(),
        watchdog_drops: sum(&|port| port.watchdog_drops()).exact(),
        peak_queue_bytes: watermarks
            .filter_map(|(_, bytes)| bytes.exact())
            .max()
            .or(of_nics.peak_queue_bytes),
        ..of_nics
    }
}

/// Sentences on which ports had PFC frames, and on what the total of drops leaves out.
pub(crate) fn notes(counters: &Counters) -> Vec<String> {
    let ports = ports(counters);
    let mut notes = Vec::new();
    for (suffix, verb) in [("_tx", "sent"), ("_rx", "received")] {
        let frames = ports.iter().map(|port| (port.sum("pfc", suffix), port));
        let mut frames = Vec::from_iter(frames.filter(|(frames, _)| *frames > 0));
        frames.sort_by_key(|(frames, _)| std::cmp::Reverse(*frames));
        let list = frames.iter().map(|(frames, port)| format!("{frames} by {}", port.place()));
        notes.extend(
            (!frames.is_empty()).then(|| format!("PFC frames {verb}: {}", list_first_few(list))),
        );
    }
    let is_counted = |port: &PortTotals, suffix| port.count("queue", suffix).is_present();
    if ports.iter().any(|port| (port.drops(EGRESS) + port.drops(INGRESS)).is_present()) {
        for (suffix, side) in [("_drops", "egress queues"), ("_ingress_drops", "ingress")] {
            notes.extend((!ports.iter().any(|port| is_counted(port, suffix))).then(|| {
                format!("the dumps have no full count of drops at {side}, so there may be more than the total")
            }));
        }
    }
    notes
}

/// `lossless` lists the priorities that are known to have PFC, to which any that paused are added.
/// `is_uplink` takes a port's name.
pub(crate) fn findings(
    counters: &Counters,
    lossless: &[u8],
    is_uplink: Option<&dyn Fn(&str) -> bool>,
) -> Vec<Finding> {
    let ports = ports(counters);
    let switches = Vec::from_iter(ports.chunk_by(|a, b| a.node == b.node));
    let paused = ports
        .iter()
        .flat_map(|port| port.values("pfc", "_rx").chain(port.values("pfc", "_tx")))
        .filter(|(_, frames)| frames.at_least > 0)
        .filter_map(|(priority, _)| priority.parse().ok());
    let lossless = std::collections::BTreeSet::from_iter(
        paused.chain(lossless_priorities(counters)).chain(lossless.iter().copied()),
    );
    let lossless = Vec::from_iter(lossless);
    let mut drops = nic_drops(counters, &lossless);
    drops.extend(ports.iter().map(|port| losses::port_drops(port, &lossless)));

    let at_nic =
        pausing_nic(counters).and_then(|(nic, sent)| pause_root::at_nic(nic, sent, &ports));
    let mut findings = Vec::from_iter(at_nic.or_else(|| pause_root::among_switches(&switches)));
    findings.extend(drop_findings(&drops));
    findings.extend(losses::watchdog(&ports));
    findings.extend(losses::link_pauses(&ports));
    findings.extend(counters::nic_findings(counters));
    let has_loads = ports.iter().any(|port| port.values("queue", "_packets").next().is_some());
    match is_uplink {
        Some(is_uplink) => {
            findings.extend(switches.iter().filter_map(|ports| {
                uneven_uplinks(ports.iter().filter(|port| is_uplink(port.name)))
            }))
        }
        None if has_loads => {
            let message = "they do not say which ports are uplinks, so balance is not judged. Next: name them with --uplinks";
            findings.push(Finding::new(
                Severity::Info,
                "uplinks_unknown",
                "the counters".into(),
                message.into(),
            ));
        }
        None => {}
    }
    findings
}

/// The busiest of one switch's uplinks, if it is overloaded.
fn uneven_uplinks<'a>(uplinks: impl Iterator<Item = &'a PortTotals<'a>>) -> Option<Finding> {
    let uplinks =
        Vec::from_iter(uplinks.filter(|port| port.values("queue", "_packets").next().is_some()));
    let (suffix, unit) =
        if uplinks.iter().all(|port| port.values("queue", "_bytes").next().is_some()) {
            ("_bytes", "bytes")
        } else {
            ("_packets", "packets")
        };
    let loads = Vec::from_iter(uplinks.iter().map(|port| (port.sum("queue", suffix) as f64, port)));
    let mean = loads.iter().map(|(load, _)| load).sum::<f64>() / loads.len() as f64;
    let by_load = |a: &&(f64, _), b: &&(f64, _)| a.0.total_cmp(&b.0);
    let most = loads.iter().max_by(by_load).filter(|most| most.0 > UNEVEN_RATIO * mean)?;
    let least = loads.iter().min_by(by_load)?;
    let message = format!(
        "it sent {:.2} times the mean {unit} of its switch's {} uplinks, and {} sent {:.2} times. Counters cannot rule out links of different speeds, a link that was down, or traffic that had only this way. Next: if they are alike, use more queue pairs or adaptive routing",
        most.0 / mean,
        loads.len(),
        least.1.name,
        least.0 / mean
    );
    Some(Finding::warning("uneven_uplinks", most.1.place(), message))
}
