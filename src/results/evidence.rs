//! The detail behind a result, from which findings are drawn. Nodes and ports are numbers here.

use crate::units::Time;

/// A node and a port of it.
pub(crate) type Place = (u32, u16);

pub(crate) struct Evidence<'a> {
    pub duration: Time,
    /// By node and port.
    pub ports: Vec<Vec<PortFacts>>,
    pub pauses: Vec<PauseSpan>,
    /// The listed flows that took at least [`SLOW`] times their ideal, in order of connection.
    pub slow_flows: Vec<SlowFlow<'a>>,
    pub steps: Vec<StepSpan>,
    /// A port's time series.
    pub series: Box<dyn Fn(Place) -> Vec<Bin> + 'a>,
}

pub(crate) const SLOW: f64 = 1.25;

#[derive(Debug, Clone, Copy)]
pub(crate) struct PortFacts {
    pub wire_bytes: u64,
    pub peak_queue_bytes: u64,
    pub marks: u64,
    pub first_mark: Option<Time>,
    pub paused: Time,
}

/// Pauses that a port asked of its peer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PauseSpan {
    pub place: Place,
    pub priority: u8,
    pub start: Time,
    pub end: Time,
    pub held: Time,
    /// The egress port of the same switch that kept its frames waiting.
    pub cause: Option<u16>,
}

/// One that is unfinished ends where the run does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SlowFlow<'a> {
    pub connection: u32,
    pub start: Time,
    pub end: Time,
    pub ideal: Time,
    /// Its path, if faults had changed that.
    pub detour: Option<&'a [Place]>,
}

impl SlowFlow<'_> {
    pub fn slowdown(&self) -> f64 {
        (self.end - self.start).as_us() / self.ideal.as_us()
    }

    /// What it took beyond its ideal.
    pub fn excess(&self) -> Time {
        (self.end - self.start).saturating_sub(self.ideal)
    }
}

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

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Bin {
    pub start: Time,
    pub end: Time,
    pub wire_bytes: u64,
    pub peak_queue_bytes: u64,
    /// As in a reading at its end.
    pub ingress: [u32; 2],
    pub marks: u64,
    pub cnps: u64,
    pub drops: u64,
    pub pauses: u64,
    pub paused: Time,
}

/// Indices grouped by a small key, each group in the order that they came in.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// Where each key's members end.
    ends: Vec<usize>,
    members: Vec<usize>,
}

impl Groups {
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
