//! The signal that each counter of a switch port or a NIC adds to.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::names::Direction::{Rx, Tx};
use super::names::{Meaning, meaning, name_pattern};
use crate::results::signals::Signal::*;
use crate::results::signals::{Signal, Signals};
use crate::scenario::qos::CNP_PRIORITY;

/// A signal, and one way of counting it. The counters of one way add up. Different ways count the
/// same events, as a port's own counter and those of its queues do, so the largest stands for all.
pub(crate) type Part = (Signal, &'static str);

/// What follows `queueN_` or `port_` in the name of a switch's counter.
const OF_QUEUES: [(&str, Signal, &str); 12] = [
    ("lossy_bytes", LossyBytes, "queues"),
    ("bytes", TxBytes, "queues"),
    ("packets", TxPackets, "queues"),
    ("rx_bytes", RxBytes, "queues"),
    ("rx_packets", RxPackets, "queues"),
    ("marks", Marks, "queues"),
    ("watermark", PeakQueue, "queues"),
    ("drops", TxDrops, "queues"),
    ("tail_drops", TxDrops, "by cause"),
    ("wred_drops", TxDrops, "by cause"),
    ("ingress_drops", RxDrops, "queues"),
    ("errors", RxDrops, "queues"),
];

/// What follows `pfcN_`.
const OF_PFC: [(&str, Signal); 4] =
    [("rx", PfcReceived), ("tx", PfcSent), ("rx_us", PausedUs), ("tx_us", PausingUs)];

/// The counters of NICs that no total or finding uses.
const OF_NICS: [(&str, Part); 12] = [
    ("rp_cnp_ignored", (CnpsIgnored, "")),
    ("rx_crc_errors_phy", (RxDrops, "rx_discards_phy")),
    ("tx_bytes_phy", (TxBytes, "phy")),
    ("rx_bytes_phy", (RxBytes, "phy")),
    ("tx_packets_phy", (TxPackets, "phy")),
    ("rx_packets_phy", (RxPackets, "phy")),
    ("rx_prioN_bytes", (RxBytes, "priorities")),
    ("tx_prioN_packets", (TxPackets, "priorities")),
    ("rdma_tx_bytes", (TxBytes, "rdma")),
    ("rdma_rx_bytes", (RxBytes, "rdma")),
    ("rdma_tx_packets", (TxPackets, "rdma")),
    ("rdma_rx_packets", (RxPackets, "rdma")),
];

/// The parts of a switch's counter. Its queue is lossy if its number is not among `lossless`.
pub(crate) fn switch_parts(name: &str, lossless: &[u8]) -> SmallVec<[Part; 2]> {
    let (owner, what) = name.split_once('_').unwrap_or_default();
    if let Some(priority) = owner.strip_prefix("pfc") {
        let way = if priority.is_empty() { "port" } else { "priorities" };
        return OF_PFC.iter().filter(|it| it.0 == what).map(|it| (it.1, way)).collect();
    }
    let queue = owner.strip_prefix("queue");
    let known = OF_QUEUES.iter().find(|it| it.0 == what && (queue.is_some() || owner == "port"));
    let mut parts = SmallVec::new();
    // A port's errors include these.
    parts.extend((name == "port_fcs_errors").then_some((RxDrops, "fcs")));
    parts.extend(
        known.map(|&(_, signal, way)| (signal, if queue.is_some() { way } else { "port" })),
    );
    let priority = queue.and_then(|queue| queue.parse::<u8>().ok()).filter(|_| what == "bytes");
    // Routing protocols share the highest queue, as CNPs do the next.
    if priority.is_some_and(|it| usize::from(it) < CNP_PRIORITY && !lossless.contains(&it)) {
        parts.push((LossyBytes, "queues"));
    }
    parts
}

pub(crate) fn nic_parts(name: &str) -> SmallVec<[Part; 2]> {
    let known = meaning(name).into_iter().flatten().filter_map(|entry| {
        let signal = match entry.meaning {
            Meaning::MarksReceived => MarksReceived,
            Meaning::CnpsSent => CnpsSent,
            Meaning::CnpsReceived => CnpsHandled,
            Meaning::Timeouts => Timeouts,
            Meaning::OutOfSequence => OutOfSequence,
            Meaning::PfcFrames(Rx) => PfcReceived,
            Meaning::PfcFrames(Tx) => PfcSent,
            Meaning::PausedUs(Rx) => PausedUs,
            Meaning::PausedUs(Tx) => PausingUs,
            Meaning::Drops(Rx) => RxDrops,
            Meaning::Drops(Tx) => TxDrops,
            Meaning::SentBytes => TxBytes,
            _ => return None,
        };
        Some((signal, entry.sum))
    });
    let pattern = name_pattern(name);
    known.chain(OF_NICS.iter().filter(|it| it.0 == pattern).map(|it| it.1)).collect()
}

/// One port's signals, from the values of its counters' parts.
pub(crate) fn signals(values: impl Iterator<Item = (Part, f64)>) -> Signals {
    let mut by_way = BTreeMap::<Part, f64>::new();
    for (part, value) in values {
        by_way.entry(part).and_modify(|sum| *sum = part.0.combine(*sum, value)).or_insert(value);
    }
    let mut signals = Signals::default();
    by_way
        .into_iter()
        .for_each(|((signal, _), value)| signals[signal] = signals[signal].max(value));
    signals
}

/// The signals of one device of a measurement. One that has a counter of unknown rise is unknown.
pub(crate) fn of_counters(
    own: &BTreeMap<String, Option<u64>>,
    of_switch: bool,
    lossless: &[u8],
) -> Signals {
    let parts = own.iter().flat_map(|(name, rise)| {
        let parts = if of_switch { switch_parts(name, lossless) } else { nic_parts(name) };
        parts.into_iter().map(move |part| (part, *rise))
    });
    let mut all = signals(parts.clone().filter_map(|(part, rise)| Some((part, rise? as f64))));
    parts.filter(|(_, rise)| rise.is_none()).for_each(|((signal, _), _)| all[signal] = f64::NAN);
    all
}
