//! What counters can say of a run whatever its length: shares, ratios and peaks.

use super::table::{PortKind, Ports};
use crate::results::signals::Signal::*;
use crate::results::signals::{Signal, Signals};

/// Each signal of congestion or loss, with the count that hardly matters: in any run, and for each
/// gigabyte.
const EVENTS: [(Signal, f64, f64); 11] = [
    (PfcSent, 20.0, 100.0),
    (PausingUs, 50.0, 200.0),
    (Marks, 100.0, 500.0),
    (CnpsSent, 50.0, 200.0),
    (CnpsHandled, 50.0, 200.0),
    (CnpsIgnored, 2.0, 1.0),
    (RxDrops, 0.5, 0.1),
    (TxDrops, 2.0, 0.1),
    (OutOfSequence, 2.0, 0.1),
    (Timeouts, 2.0, 0.1),
    (LossyBytes, 0.0, 2e7),
];
/// A NIC's pauses matter this much more than a switch's, since congestion never causes them.
const NIC_PAUSES: f64 = 5.0;
const NEGLIGIBLE_QUEUE_BYTES: f64 = 20e3;
/// A link is idle under this share of its kind's mean bytes.
const IDLE: f64 = 1e-4;
/// The ratios at which two counts, two usual depths, and two imbalances are wholly unlike.
const UNLIKE_COUNTS: f64 = 100.0;
const UNLIKE_DEPTHS: f64 = 10.0;
const UNLIKE_IMBALANCES: f64 = 2.0;

/// Brings tables to the ports and signals that were measured, and to one amount of traffic.
pub(crate) struct Scale<'a> {
    pub ports: &'a Ports<'a>,
    /// NaN where the measurement or the simulator lacks a count.
    known: Vec<Signals>,
    /// Bytes if they were measured, and else packets.
    volume: Signal,
    /// The volume and the bytes of one simulated run, on the measured ports.
    reference: f64,
    gigabytes: f64,
}

/// One thing that a table shows.
#[derive(Debug, Clone)]
pub(crate) struct Feature {
    /// What it is about, in words.
    pub name: String,
    value: FeatureValue,
}

#[derive(Debug, Clone)]
enum FeatureValue {
    /// The square root of each port's count, and the counts' sum with half of what hardly matters.
    ByPort(Vec<f64>, f64),
    /// A logarithm, scaled so that values 1 apart are wholly unlike.
    Level(f64),
}

impl Feature {
    /// From 0 if the two are equal to 1 if they have nothing in common. By port it is Hellinger's.
    pub fn distance(&self, other: &Self) -> f64 {
        use FeatureValue::*;
        match (&self.value, &other.value) {
            (ByPort(own, own_sum), ByPort(theirs, their_sum)) => {
                let squares = own.iter().zip(theirs).map(|(a, b)| (a - b).powi(2));
                (squares.sum::<f64>() / (own_sum + their_sum)).sqrt()
            }
            (Level(own), Level(theirs)) => (own - theirs).abs().min(1.0),
            _ => 1.0,
        }
    }

    fn by_port(name: String, counts: impl Iterator<Item = f64>, negligible: f64) -> Self {
        let roots = Vec::from_iter(counts.map(f64::sqrt));
        let sum = roots.iter().map(|root| root * root).sum::<f64>() + negligible / 2.0;
        Self { name, value: FeatureValue::ByPort(roots, sum) }
    }

    fn level(name: String, value: f64, unlike: f64) -> Self {
        Self { name, value: FeatureValue::Level(value.log(unlike)) }
    }
}

impl<'a> Scale<'a> {
    /// `None` if the measurement has no bytes or packets on the ports that `simulated` used.
    pub fn new(ports: &'a Ports<'a>, measured: &[Signals], simulated: &[Signals]) -> Option<Self> {
        let known = Vec::from_iter(measured.iter().zip(simulated).map(|(a, b)| a.known_in(b)));
        let mut scale = Self { ports, known, volume: TxBytes, reference: 1.0, gigabytes: 1.0 };
        let [measured, masked] = [measured, simulated].map(|table| scale.masked(table));
        let has_both =
            |&signal: &Signal| sum(&measured, signal) > 0.0 && sum(&masked, signal) > 0.0;
        scale.volume = [TxBytes, TxPackets].into_iter().find(has_both)?;
        scale.reference = sum(&masked, scale.volume);
        scale.gigabytes = sum(simulated, TxBytes) / 1e9;
        Some(scale)
    }

    fn masked(&self, table: &[Signals]) -> Vec<Signals> {
        let mut table = Vec::from_iter(table.iter().zip(&self.known).map(|(a, b)| a.known_in(b)));
        self.ports.complete(&mut table);
        table
    }

    /// What `table` would be if it were measured as the measurement was, for one run's traffic.
    pub fn apply(&self, table: &[Signals]) -> Vec<Signals> {
        let mut table = self.masked(table);
        let factor = self.reference / sum(&table, self.volume).max(1.0);
        for (own, signal) in table.iter_mut().map(|own| (own, Signal::ALL)) {
            signal.iter().filter(|&&it| it != PeakQueue).for_each(|&it| own[it] *= factor);
        }
        table
    }

    /// The count of a signal that hardly matters, if it is one of congestion or loss.
    pub fn negligible(&self, signal: Signal) -> Option<f64> {
        let (_, least, per_gigabyte) = EVENTS.iter().find(|it| it.0 == signal)?;
        Some(least.max(per_gigabyte * self.gigabytes))
    }

    /// The features of a table that has been scaled. All such tables have the same, in one order.
    pub fn features(&self, table: &[Signals]) -> Vec<Feature> {
        let mut features = Vec::new();
        for kind in PortKind::ALL {
            let rows =
                Vec::from_iter(self.ports.rows().filter(|&row| self.ports.kind(row) == kind));
            let own = Vec::from_iter(rows.iter().map(|&row| table[row]));
            EVENTS.iter().for_each(|it| features.extend(self.of_events(&own, it.0, kind)));
            features.extend(self.of_traffic(table, &rows, kind));
            features.extend(of_pauses(&own, kind));
            features.extend(of_queues(&own, kind));
        }
        features.extend(of_marking(table));
        let imbalances = self.ports.uplink_imbalances(table);
        if !imbalances.is_empty() {
            let mean = imbalances.iter().map(|it| it.1).sum::<f64>() / imbalances.len() as f64;
            features.push(Feature::level("the balance of uplinks".into(), mean, UNLIKE_IMBALANCES));
        }
        features
    }

    /// Where the events are, how many there are, and the most that a port has for its own traffic.
    fn of_events(&self, ports: &[Signals], signal: Signal, kind: PortKind) -> Vec<Feature> {
        let ports = Vec::from_iter(ports.iter().filter(|port| port.get(signal).is_some()));
        let Some(mut negligible) = self.negligible(signal).filter(|_| !ports.is_empty()) else {
            return Vec::new();
        };
        if kind == PortKind::Nic && [PfcSent, PausingUs].contains(&signal) {
            negligible /= NIC_PAUSES;
        }
        let is_of_sender = [Marks, CnpsHandled, CnpsIgnored, TxDrops, LossyBytes].contains(&signal);
        let traffic = |port: &Signals| port.get(if is_of_sender { TxBytes } else { RxBytes });
        let all_traffic = ports.iter().filter_map(|port| traffic(port)).sum::<f64>();
        let mean = (all_traffic / ports.len() as f64).max(1.0);
        let density =
            |port: &&Signals| port[signal] / (traffic(port).unwrap_or(mean) / mean + 0.25);
        let peak = ports.iter().map(density).fold(0.0, f64::max);
        let counts = || ports.iter().map(|port| port[signal]);
        let name = || named(signal.words(), kind);
        vec![
            Feature::by_port(name(), counts(), negligible),
            Feature::level(name(), counts().sum::<f64>() + negligible, UNLIKE_COUNTS),
            Feature::level(name(), peak + negligible / 2.0, UNLIKE_COUNTS),
        ]
    }

    fn of_traffic(&self, table: &[Signals], rows: &[usize], kind: PortKind) -> Vec<Feature> {
        let sent = || rows.iter().filter_map(|&row| table[row].get(self.volume));
        let is_idle = self.idle_links(table, kind);
        let idle = rows.iter().map(|row| f64::from(u8::from(is_idle.binary_search(row).is_ok())));
        vec![
            Feature::by_port(named(self.volume.words(), kind), sent(), 1e-3 * self.reference),
            Feature::by_port(named("idle links", kind), idle, 1.0),
        ]
    }

    /// The ports of one kind whose links carried next to nothing either way.
    pub fn idle_links(&self, table: &[Signals], kind: PortKind) -> Vec<usize> {
        let rows = self.ports.rows().filter(|&row| self.ports.kind(row) == kind);
        let larger =
            |row: usize| table[row][self.volume].max(table[self.ports.peer(row)][self.volume]);
        let links = Vec::from_iter(rows.map(|row| (row, larger(row))).filter(|it| !it.1.is_nan()));
        let mean = links.iter().map(|it| it.1).sum::<f64>() / links.len() as f64;
        links.iter().filter(|it| it.1 <= IDLE * mean).map(|it| it.0).collect()
    }
}

/// The deepest of some ports' peaks, and their mean.
fn of_queues(ports: &[Signals], kind: PortKind) -> Vec<Feature> {
    let peaks = Vec::from_iter(ports.iter().filter_map(|port| port.get(PeakQueue)));
    let Some(deepest) = peaks.iter().copied().reduce(f64::max) else { return Vec::new() };
    let mean = peaks.iter().sum::<f64>() / peaks.len() as f64;
    let level = |bytes: f64, unlike| {
        Feature::level(named("peak queues", kind), bytes + NEGLIGIBLE_QUEUE_BYTES, unlike)
    };
    vec![level(deepest, UNLIKE_COUNTS), level(mean, UNLIKE_DEPTHS)]
}

/// What shows Kmin: the shallowest peak of a port that marked, and how many ports did.
fn of_marking(table: &[Signals]) -> Vec<Feature> {
    let marking = || table.iter().filter(|port| port[Marks] > 0.0);
    let peaks = table.iter().filter_map(|port| port.get(PeakQueue));
    let shallowest = marking().filter_map(|port| port.get(PeakQueue)).reduce(f64::min);
    let depth = shallowest
        .or(peaks.reduce(f64::max))
        .map(|bytes| ("the depth at which ports mark", bytes + NEGLIGIBLE_QUEUE_BYTES));
    let count = ("the number of ports that mark", marking().count() as f64 + 2.0);
    depth
        .into_iter()
        .chain([count])
        .map(|(name, value)| Feature::level(name.into(), value, UNLIKE_DEPTHS))
        .collect()
}

/// What tells NICs' faults apart: how long their pauses last, and whether they obey those they get.
fn of_pauses(ports: &[Signals], kind: PortKind) -> Vec<Feature> {
    if kind != PortKind::Nic {
        return Vec::new();
    }
    let timed = ports.iter().filter(|port| !(port[PausingUs] + port[PfcSent]).is_nan());
    let sums: Signals = timed.sum();
    let length = (sums[PausingUs].max(0.0) + 1.0) / (sums[PfcSent].max(0.0) + 1.0);
    let ignored = ports.iter().map(ignored_pauses);
    vec![
        Feature::level(named("the length of pauses", kind), length, UNLIKE_COUNTS),
        Feature::by_port(named("PFC frames that stopped nothing", kind), ignored, 2.0),
    ]
}

/// The PFC frames that a port received, if it was never paused.
pub(crate) fn ignored_pauses(port: &Signals) -> f64 {
    if port[PausedUs] == 0.0 { port[PfcReceived].max(0.0) } else { 0.0 }
}

fn named(what: &str, kind: PortKind) -> String {
    format!("{what} {}", kind.words())
}

/// The sum over the ports that have a signal.
pub(crate) fn sum(table: &[Signals], signal: Signal) -> f64 {
    table.iter().filter_map(|port| port.get(signal)).sum()
}
