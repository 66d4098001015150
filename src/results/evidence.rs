//! The detail behind a result, from which findings are drawn. Nodes and ports are numbers here.

use crate::units::Time;

/// A node and one of its ports.
pub(crate) type NodePort = (u32, u16);

/// What the diagnosis reads beside the result.
pub(crate) struct Evidence<'a> {
    pub duration: Time,
    /// Indexed by node and port.
    pub ports: Vec<Vec<PortEvidence>>,
    pub pauses: Vec<PauseSpan>,
    /// The most packets first.
    pub drops: Vec<DropEvidence>,
    /// By workload. `None` for one that has no such messages.
    pub clear_to_send: Vec<Option<ClearToSendEvidence>>,
    pub victims: Vec<Victim>,
    /// The width of the series' bins.
    pub bin_width: Time,
    /// The listed flows that took at least [`SLOW_FLOW_THRESHOLD`] times their ideal, in order of connection.
    pub slow_flows: Vec<SlowFlow<'a>>,
    pub steps: Vec<StepSpan>,
    /// Gives a port's time series.
    pub series: Box<dyn Fn(NodePort) -> Vec<Bin> + 'a>,
}

/// The slowdown from which a flow counts as slow.
pub(crate) const SLOW_FLOW_THRESHOLD: f64 = 1.25;

/// One port's counters over the whole run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PortEvidence {
    pub wire_bytes: u64,
    pub peak_queue_bytes: u64,
    pub marks: u64,
    pub first_mark: Option<Time>,
    pub paused: Time,
    /// The part of `paused` that a run with `fast` skipped, and that no [`PauseSpan`] has.
    pub skipped_paused: Time,
    /// The longest time for which one of the port's priorities was paused without a break.
    pub longest_pause: Time,
    pub watchdog_fired: bool,
    /// The most headroom that one of the port's priority groups used.
    pub peak_headroom_bytes: u64,
    /// A NIC's retransmission timeouts, and the NAKs that it sent.
    pub timeouts: u64,
    pub naks: u64,
}

/// One port's drops of one priority for one reason.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DropEvidence {
    pub place: NodePort,
    pub priority: u8,
    /// As in [`Drops`](super::Drops).
    pub reason: &'static str,
    pub packets: u64,
    /// How many of `packets` were CNPs, and how many were ACKs, NAKs or READ requests.
    pub cnps: u64,
    pub acks: u64,
    pub first: Time,
    pub last: Time,
}

/// The time that a job's clear-to-send messages took beyond their ideal.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ClearToSendEvidence {
    pub mean: Time,
    pub worst: Time,
    /// The connection of the worst.
    pub connection: u32,
}

/// A steady flow whose rate fell during a burst of other flows, and which outlasted that burst.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Victim {
    pub connection: u32,
    /// The port whose series shows the flow's rate.
    pub port: NodePort,
    /// The connection of the burst's last flow, and a port that it shared with the victim.
    pub culprit: (u32, NodePort),
    /// When the burst's first flow started, and when its last ended.
    pub burst: (Time, Time),
    /// The lowest rate in a bin, as a share of the rate before the burst.
    pub lowest_share: f64,
    /// The time that the flow needed to make up for what it did not send.
    pub lost: Time,
    /// When the rate was back at 95%. `None` if the flow ended first.
    pub recovered: Option<Time>,
    pub end: Time,
}

/// One pause that a port sent to its peer, or several in a row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PauseSpan {
    pub place: NodePort,
    pub priority: u8,
    pub start: Time,
    pub end: Time,
    /// The time between `start` and `end` for which the peer was paused.
    pub paused: Time,
    /// The egress port of the same switch whose queue held the priority group's frames.
    pub cause: Option<u16>,
}

/// A flow with a slowdown of at least [`SLOW_FLOW_THRESHOLD`]. An unfinished one ends when the run does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SlowFlow<'a> {
    pub connection: u32,
    pub start: Time,
    pub end: Time,
    pub ideal: Time,
    pub bytes: u64,
    /// The flow's path, if faults had changed it.
    pub detour: Option<&'a [NodePort]>,
}

impl SlowFlow<'_> {
    pub fn slowdown(&self) -> f64 {
        (self.end - self.start).as_us() / self.ideal.as_us()
    }

    /// The time that the flow took beyond its ideal.
    pub fn excess(&self) -> Time {
        (self.end - self.start).saturating_sub(self.ideal)
    }
}

/// One step of one rank of a job.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StepSpan {
    pub workload: u16,
    pub rank: u32,
    pub iteration: u32,
    pub label: u32,
    pub computes: bool,
    pub start: Time,
    pub end: Time,
}

/// One interval of a port's time series.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Bin {
    pub start: Time,
    pub end: Time,
    pub wire_bytes: u64,
    pub peak_queue_bytes: u64,
    /// The deepest queue at the end of the bin.
    pub queue_bytes: u64,
    /// The fullest lossless priority group at the end of the bin, in cells: its occupancy, and its
    /// XOFF threshold plus 1. The second is 0 until a group has held anything.
    pub ingress: [u32; 2],
    pub marks: u64,
    pub cnps: u64,
    pub drops: u64,
    pub pauses: u64,
    pub paused: Time,
}

/// Indices grouped by a small key, each group in the order that they came in.
#[derive(Debug, Default)]
pub(crate) struct GroupedIndices {
    /// For each key, the index in `members` at which its group ends.
    ends: Vec<usize>,
    members: Vec<usize>,
}

impl GroupedIndices {
    pub fn new(keys: usize, pairs: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut ends = vec![0; keys];
        pairs.clone().for_each(|(key, _)| ends[key] += 1);
        let total = ends.iter_mut().fold(0, |before, end| before + std::mem::replace(end, before));
        let mut members = vec![0; total];
        pairs.for_each(|(key, member)| {
            members[ends[key]] = member;
            ends[key] += 1;
        });
        Self { ends, members }
    }

    pub fn of(&self, key: usize) -> &[usize] {
        &self.members[key.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[key]]
    }

    pub fn all(&self) -> &[usize] {
        &self.members
    }
}
