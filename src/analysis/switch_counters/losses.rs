//! What switches dropped, and their watchdogs and link pauses.

use std::cmp::Reverse;

use super::port::{EGRESS, INGRESS, PortTotals};
use crate::analysis::counters::{PortDrops, link_pause};
use crate::analysis::wording::list_first_few;
use crate::results::Finding;

/// A port's drops by class. Those that only the watchdog counted are left to [`watchdog`].
pub(super) fn port_drops(port: &PortTotals, lossless: &[u8]) -> PortDrops {
    let mut drops = PortDrops { place: port.place(), ..PortDrops::default() };
    let sides = [
        (EGRESS, "queue", "its count of output discards (TX_DRP)"),
        (INGRESS, "priority group", "its count of input discards (RX_DRP)"),
    ];
    for (side, noun, counter) in sides {
        for (queue, lost) in port.queue_drops(side, false) {
            let is_lossless = queue == "roce" || queue.parse().is_ok_and(|n| lossless.contains(&n));
            let class = if is_lossless { &mut drops.lossless } else { &mut drops.lossy };
            class.push((format!("{noun} {queue}"), lost.at_least));
        }
        let by_queue = port.queue_drops(side, true).into_values().map(|lost| lost.at_least);
        let rest = by_queue.fold(port.drops(side).at_least, u64::saturating_sub);
        drops.unclassified.push((counter.into(), rest));
    }
    drops
}

pub(super) fn watchdog(ports: &[PortTotals]) -> Option<Finding> {
    let counts = |port: &PortTotals| (port.sum("queue", "_storms"), port.watchdog_drops().at_least);
    let mut fired = Vec::from_iter(ports.iter().filter(|port| counts(port) != (0, 0)));
    fired.sort_by_key(|port| Reverse(counts(port)));
    let list = list_first_few(fired.iter().map(|port| {
        let lost = port.watchdog_drops().exact().map(|lost| format!(" and {lost} packets dropped"));
        format!("{} new storms{} at {}", counts(port).0, lost.unwrap_or_default(), port.place())
    }));
    let message = format!(
        "the PFC watchdog acted on a queue that stayed paused: {list}. Next: read the counters of the device beyond that port, which did not stop pausing it"
    );
    Some(Finding::error("pfc_watchdog", fired.first()?.place(), message))
}

pub(super) fn link_pauses(ports: &[PortTotals]) -> Option<Finding> {
    let frames = |port: &PortTotals| {
        ["rx", "tx"].map(|way| port.named(&format!("port_pause_{way}")).at_least)
    };
    let port = ports.iter().rev().max_by_key(|port| frames(port).into_iter().max())?;
    let [received, sent] = frames(port);
    (received > 0 || sent > 0)
        .then(|| link_pause(port.place(), &format!("{received} frames received, {sent} sent")))
}
