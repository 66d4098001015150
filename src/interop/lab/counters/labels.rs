//! The one table of what switches call their counters, in tables, listings and JSON alike.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Each counter's name, in which `N` stands for the queue or priority, and its labels as
/// [`plain`](super::cells::plain) gives them. `a/b` is the label `b` under the heading or key `a`.
/// Labels that `+` joins are parts of a sum, and those that a space separates are the same count.
const LABELS: &[(&str, &str)] = &[
    (
        "pfcN_rx",
        "rxpfc rxppp rxcount rxpauseframes interfacecounters/rxframes rxpfcstats/pausepackets",
    ),
    (
        "pfcN_tx",
        "txpfc txppp txcount txpauseframes interfacecounters/txframes txpfcstats/pausepackets",
    ),
    ("port_pause_rx", "rxpause pauseinput"),
    ("port_pause_tx", "txpause pauseoutput"),
    (
        "queueN_packets",
        "counterpkts totalpacket outenqpkts enqueuedpackets txpkts transmittedpackets \
         transmitted/packets trafficclass/txframes egressqueuestats/txframes",
    ),
    (
        "queueN_bytes",
        "counterbytes totalbytes outenqoctets enqueuedoctets txbyts transmitted/bytes \
         trafficclass/txbytes egressqueuestats/txbytes",
    ),
    (
        "queueN_marks",
        "ecnmarkedpkts ecnmarkedpacket ecnmarkedpackets ecnmarkedframes markedpackets marked \
         intfqueuecounters/queuecounters ecnpkts ecncepackets",
    ),
    (
        "queueN_drops",
        "droppkts droppacket outdroppkts droppedpkts droppedpackets totaldroppedpackets \
         wredafdtaildroppkts taildroppedpackets+reddroppedpackets+rldroppedpackets \
         txucbufferdiscards+wreddiscards+txwreddiscards",
    ),
    ("queueN_wred_drops", "wreddrppkts wreddroppacket wreddroppkts"),
    ("queueN_tail_drops", "wdtaildroppkts"),
    (
        "queueN_ingress_drops",
        "ingressmmudroppkts pktsdiscardedoningress rxbufferdiscards+rxsharedbufferdiscards \
         ingressvoqcounters/droppedpackets",
    ),
    ("port_drops", "txdrp txdrops outdiscards outputdiscards outputdiscard outputerrors/drops"),
    ("port_ingress_drops", "rxdrp rxdrops indiscards inputdiscards inputdiscard inputerrors/drops"),
    ("queueN_storms", "stormdetected stuckcount deadlockcount watchdog/shutdown"),
    ("queueN_watchdog_drops", "watchdog/txdrop aggregatepktsdropped txqueues/droppedpackets"),
    ("queueN_watchdog_ingress_drops", "watchdog/rxdrop aggregateingresspktsdropped"),
    // NVUE calls the lossless class `roce`, whatever its number.
    ("queueroce_marks", "txecnstats/ecnmarkedpackets"),
    ("queueroce_ingress_drops", "rxrocestats/nobufferdiscard"),
    ("queueother_ingress_drops", "rxnonrocestats/nobufferdiscard"),
    ("queueroce_drops", "txrocestats/unicastnobufferdiscard"),
    ("queuecnp_drops", "txcnpstats/unicastnobufferdiscard"),
    ("queueroce_packets", "txrocestats/rocepackets"),
    ("queueroce_watermark", "txrocestats/tcmaxusage"),
    ("pgroce_watermark", "rxrocestats/pgmaxusage"),
];

/// What a label stands for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Known {
    /// The counter's name, in which `N` stands for the queue or priority.
    pub pattern: &'static str,
    /// The sum that the label is a part of.
    pub sum: &'static str,
}

static BY_LABEL: LazyLock<HashMap<&str, Known>> = LazyLock::new(|| {
    let sums = LABELS.iter().flat_map(|&(pattern, sums)| {
        sums.split_whitespace().map(move |sum| Known { pattern, sum })
    });
    sums.flat_map(|known| known.sum.split('+').map(move |label| (label, known))).collect()
});

impl Known {
    /// A counter that its place in the output identifies, and not a label.
    pub fn by_place(pattern: &'static str) -> Self {
        Self { pattern, sum: pattern }
    }

    /// The meaning of a plain label under any of these headings, or else anywhere.
    pub fn find(headings: &[String], label: &str) -> Option<Self> {
        let under = |heading: &String| BY_LABEL.get(&format!("{heading}/{label}")[..]);
        headings.iter().find_map(under).or(BY_LABEL.get(label)).copied()
    }

    /// The counter's name for one queue, or for the whole port.
    pub fn name(self, queue: Option<&str>) -> String {
        match queue {
            Some(queue) => self.pattern.replace('N', queue),
            None => self.pattern.replace("queueN", "port").replace('N', ""),
        }
    }
}
