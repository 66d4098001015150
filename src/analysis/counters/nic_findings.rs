//! Findings from the counters of real NICs.

use super::names::Direction::{Rx, Tx};
use super::names::Meaning::{self, *};
use super::nic::{Nic, nics, sum};
use super::port_findings::{self, PortDrops};
use crate::analysis::wording::size;
use crate::results::Finding;
use crate::results::measured::Counters;
use crate::units::Time;

/// The NIC that counted most of these events, and their sum there, if any counted one.
fn busiest(nics: &[Nic], meanings: &[Meaning]) -> Option<(String, u64)> {
    let own = |nic: &Nic| {
        meanings.iter().map(|&meaning| nic.count(meaning).at_least).fold(0, u64::saturating_add)
    };
    let nic = nics.iter().rev().max_by_key(|nic| own(nic)).filter(|nic| own(nic) > 0)?;
    Some((nic.name.into(), own(nic)))
}

/// Such as `12 timeouts`, for each of these meanings that the NICs counted.
fn figures(nics: &[Nic], meanings: &[(Meaning, &str)]) -> String {
    let counts = meanings.iter().map(|&(meaning, what)| (sum(nics, meaning).at_least, what));
    let counted = counts.filter(|(count, _)| *count > 0);
    Vec::from_iter(counted.map(|(count, what)| format!("{count} {what}"))).join(", ")
}

/// The priorities on which any NIC counted PFC.
pub(crate) fn lossless_priorities(counters: &Counters) -> Vec<u8> {
    let nics = nics(counters);
    let signs = [Rx, Tx].map(|way| [PfcFrames(way), Pauses(way), PausedUs(way)]);
    Vec::from_iter((0..8).filter(|&priority| {
        let shows = |nic: &Nic, sign| nic.on_priority(sign, priority).at_least > 0;
        nics.iter().any(|nic| signs.as_flattened().iter().any(|&sign| shows(nic, sign)))
    }))
}

/// What each NIC dropped at its own port.
pub(crate) fn nic_drops(counters: &Counters, lossless: &[u8]) -> Vec<PortDrops> {
    Vec::from_iter(nics(counters).iter().map(|nic| {
        let mut port = PortDrops { place: nic.name.into(), ..PortDrops::default() };
        let mut rest = nic.count(Drops(Rx)).at_least;
        for priority in 0..8 {
            let lost = nic.on_priority(Drops(Rx), priority).at_least;
            rest = rest.saturating_sub(lost);
            let class =
                if lossless.contains(&priority) { &mut port.lossless } else { &mut port.lossy };
            class.push((format!("priority {priority}"), lost));
        }
        port.unclassified = vec![
            ("the NIC's count of receive discards".into(), rest),
            ("the NIC's count of transmit discards".into(), nic.count(Drops(Tx)).at_least),
        ];
        port
    }))
}

/// Findings on what the NICs' transport and links counted, other than drops.
pub(crate) fn nic_findings(counters: &Counters) -> Vec<Finding> {
    let nics = nics(counters);
    let exhausted = busiest(&nics, &[RetriesExhausted]).map(|(place, count)| {
        let message = format!(
            "its queue pairs ran out of retries {count} times, which ends a connection. Next: look for a dead link, a pause storm or heavy loss on their paths"
        );
        Finding::error("retry_exhausted", place, message)
    });
    let all = [exhausted, packet_loss(&nics), adaptive_retransmission(counters), link_pause(&nics)];
    all.into_iter().flatten().collect()
}

fn packet_loss(nics: &[Nic]) -> Option<Finding> {
    let signs = [
        (OutOfSequence, "packets out of sequence"),
        (NaksReceived, "NAKs received"),
        (Timeouts, "timeouts"),
        (Resends, "other resends"),
    ];
    let (place, _) = busiest(nics, &signs.map(|(meaning, _)| meaning))?;
    let message = format!(
        "the NICs counted signs of packet loss: {}. A receiver counts packets out of sequence, and their sender counts the NAKs. Reordering, or a pause that outlasts the timeout, shows in the same way. Next: import the switches' drop counters, and those of the NICs at the other end",
        figures(nics, &signs)
    );
    Some(Finding::warning("packet_loss", place, message))
}

/// A warning if mlx5 resent on its own timer. How such resends overlap with its count of timeouts
/// is unverified, so they are kept apart.
pub(crate) fn adaptive_retransmission(counters: &Counters) -> Option<Finding> {
    let nics = nics(counters);
    let (place, _) = busiest(&nics, &[AdaptiveResends])?;
    let message = format!(
        "the NICs counted {} adaptive retransmissions (`roce_adp_retrans`), which are possible loss, and are not among the timeouts. They come from a timer shorter than the queue pair's. The model has it only with `nic.adaptive_retransmission.enabled`, and otherwise recovers later from a lost last packet. Next: import the switches' drop counters",
        sum(&nics, AdaptiveResends).at_least
    );
    Some(Finding::warning("adaptive_retransmission", place, message))
}

fn link_pause(nics: &[Nic]) -> Option<Finding> {
    let (place, _) = busiest(nics, &[LinkPauseFrames(Rx), LinkPauseFrames(Tx)])
        .or_else(|| busiest(nics, &[LinkPausedUs(Rx), LinkPausedUs(Tx)]))?;
    let ways = [(Rx, "received", "paused"), (Tx, "sent", "pausing the switch")];
    let figures = Vec::from_iter(ways.into_iter().flat_map(|(way, verb, state)| {
        let frames = sum(nics, LinkPauseFrames(way)).at_least;
        let us = sum(nics, LinkPausedUs(way)).at_least;
        let frames = (frames > 0).then(|| format!("{frames} frames {verb}"));
        frames.into_iter().chain((us > 0).then(|| format!("{} {state}", Time::rounded(us as f64))))
    }));
    Some(port_findings::link_pause(place, &figures.join(", ")))
}

/// The NIC that sent most PFC frames, and how many. Nothing lies behind a NIC, so its pauses are
/// always a root.
pub(crate) fn pausing_nic(counters: &Counters) -> Option<(String, u64)> {
    busiest(&nics(counters), &[PfcFrames(Tx)])
}

/// A warning if a device sent under half of the bytes `intended` for a priority, and sent the rest
/// on another.
pub(crate) fn wrong_priority(
    device: &str,
    counters: &Counters,
    intended: [u64; 8],
) -> Option<Finding> {
    let nic = Nic::new(device, counters.get(device)?);
    let sent = |priority: usize| nic.on_priority(SentBytes, priority as u8).exact();
    let short = (0..8)
        .find(|&priority| sent(priority).is_some_and(|sent| sent < intended[priority] / 2))?;
    let surpluses = (0..8)
        .filter_map(|priority| Some((sent(priority)?.checked_sub(intended[priority])?, priority)));
    let (extra, other) = surpluses.max()?;
    let message = format!(
        "{} was meant for priority {short}, which sent {}, while priority {other} sent {} more than its own. Fix: make the NIC trust DSCP and map it as the scenario does (`mlnx_qos -i IF --trust dscp`), and clear any forced `traffic_class` in sysfs",
        size(intended[short]),
        size(sent(short)?),
        size(extra),
    );
    (extra >= intended[short] / 2)
        .then(|| Finding::warning("wrong_priority", device.into(), message))
}
