//! The worst episode of a run with a job, in far finer bins than the series of a long run has.
//!
//! An episode begins when the fabric leaves its rest. It ends when the fabric has been at rest for
//! a quarter of the episode's length, or after [`LONGEST`]. Two are kept: the open one and the
//! worst. No samples are taken at rest, until the next post or timer of a device.

use super::Model;
use crate::device::CounterSample;
use crate::traffic::RankSpan;
use crate::units::Time;

const NARROWEST_BIN: Time = Time::from_us(8);
const LONGEST: Time = Time::from_us(1 << 15);
/// About how many spans an episode keeps.
const MAX_SPANS: u32 = 1 << 16;

/// How bad an episode was. The fields are compared in order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EpisodeTotals {
    /// False for a stretch of pauses alone, as in a deadlock, which shows nothing of their cause.
    has_traffic: bool,
    pub drops: u64,
    pub paused_ps: u128,
    pub marks: u64,
    wire_bytes: u64,
    pub pauses: u64,
}

/// One stretch of traffic.
#[derive(Debug, Clone, Default)]
pub(crate) struct Episode {
    pub start: Time,
    pub width: Time,
    /// The end of the last bin in which a port sent or was paused.
    active_until: Time,
    sampled_until: Time,
    has_traffic: bool,
    ports: usize,
    /// The samples at the start and at the end of each bin, by time and then by port.
    samples: Vec<CounterSample>,
    /// The first spans of each lane that end after the start.
    spans: Vec<RankSpan>,
    span_counts: foldhash::HashMap<u32, u32>,
}

impl Episode {
    /// The number of bins, without those at rest at the end.
    pub fn bins(&self) -> usize {
        (self.active_until - self.start).as_ps().div_ceil(self.width.as_ps()) as usize
    }

    /// When bin number `bin` begins, or the one before it ends.
    pub fn edge(&self, bin: usize) -> Time {
        (self.start + self.width * bin as u64).min(self.sampled_until)
    }

    pub fn end(&self) -> Time {
        self.edge(self.bins())
    }

    /// Every port's sample at [`Self::edge`].
    pub fn samples(&self, edge: usize) -> &[CounterSample] {
        &self.samples[edge * self.ports..][..self.ports]
    }

    pub fn spans(&self) -> impl Iterator<Item = &RankSpan> {
        self.spans.iter().filter(|span| span.start < self.end())
    }

    pub fn totals(&self) -> EpisodeTotals {
        let mut totals = EpisodeTotals { has_traffic: self.has_traffic, ..Default::default() };
        for (first, last) in self.samples(0).iter().zip(self.samples(self.bins())) {
            totals.drops += last.drops - first.drops;
            totals.paused_ps += u128::from((last.paused - first.paused).as_ps());
            totals.marks += last.marks - first.marks;
            totals.wire_bytes += last.wire_bytes.saturating_sub(first.wire_bytes);
            totals.pauses += last.pauses - first.pauses;
        }
        totals
    }

    fn closed_bins(&self) -> usize {
        self.samples.len() / self.ports - 1
    }

    /// Begins anew, in the memory that it has.
    fn restart(&mut self, start: Time, width: Time, samples: &[CounterSample]) {
        self.start = start;
        self.width = width;
        self.active_until = start;
        self.sampled_until = start;
        self.has_traffic = false;
        self.ports = samples.len();
        self.samples.clear();
        self.samples.extend_from_slice(samples);
        self.spans.clear();
        self.span_counts.clear();
    }

    fn merge_bins(&mut self) {
        let bins = self.closed_bins() / 2;
        for bin in 1..=bins {
            for port in 0..self.ports {
                let first = self.samples[(2 * bin - 1) * self.ports + port];
                let second = self.samples[2 * bin * self.ports + port];
                let peak_queue_bytes = first.peak_queue_bytes.max(second.peak_queue_bytes);
                self.samples[bin * self.ports + port] =
                    CounterSample { peak_queue_bytes, ..second };
            }
        }
        self.samples.truncate((bins + 1) * self.ports);
        self.width = self.width * 2;
    }

    fn add_span(&mut self, span: &RankSpan, quota: u32) {
        if span.end > self.start.max(span.start) {
            let count = self.span_counts.entry(span.lane).or_default();
            *count = count.saturating_add(1);
            self.spans.extend((*count <= quota).then_some(span));
        }
    }
}

/// The open episode, and the worst of the earlier ones.
#[derive(Debug, Clone)]
pub(crate) struct Episodes {
    open: Episode,
    worst: Episode,
    worst_totals: EpisodeTotals,
    /// Each port's latest sample, with its deepest queue of the open bin.
    latest: Vec<CounterSample>,
    max_bins: usize,
    first_width: Time,
    /// Once no port has sent for this long, no frame is on a link.
    longest_flight: Time,
    spans_per_lane: u32,
    /// Whether the open episode is yet to see its first traffic.
    pub is_at_rest: bool,
}

impl Episodes {
    pub fn new(model: &Model) -> Self {
        let topology = &model.fabric.topology;
        let ports = topology.port_count().max(1);
        let max_bins = ((1 << 17) / ports.next_power_of_two()).clamp(32, 256);
        let lanes = model.program.driver_lanes.max(1);
        // A sample visits every port, so a small job on a large fabric takes fewer samples.
        let first_width =
            NARROWEST_BIN * (ports as u64 / 16 / u64::from(lanes)).next_power_of_two();
        let first_width = first_width.min(Time::from_ps(LONGEST.as_ps() / max_bins as u64));
        let flights = topology.nodes().flat_map(|node| {
            (0..)
                .zip(topology.ports(node))
                .map(move |(port, _)| model.fabric.cable(node, port).flight)
        });
        let latest = vec![CounterSample::default(); ports];
        let mut open = Episode::default();
        open.restart(Time::ZERO, first_width, &latest);
        Self {
            worst: open.clone(),
            open,
            worst_totals: EpisodeTotals::default(),
            latest,
            max_bins,
            first_width,
            longest_flight: flights.max().unwrap_or_default(),
            spans_per_lane: (MAX_SPANS / lanes).max(16),
            is_at_rest: false,
        }
    }

    /// `None` if nothing has crossed the fabric.
    pub fn worst(&self) -> Option<&Episode> {
        let worst = if self.open.totals() > self.worst_totals { &self.open } else { &self.worst };
        worst.has_traffic.then_some(worst)
    }

    /// When the open bin ends.
    pub fn next_sample(&self) -> Time {
        self.open.sampled_until.saturating_add(self.open.width)
    }

    /// Whether the open bin has begun before `now`.
    pub fn is_open_at(&self, now: Time) -> bool {
        self.open.sampled_until < now
    }

    /// Traffic has begun at `time`, less than a bin ago.
    pub fn wake(&mut self, time: Time) {
        let open = &mut self.open;
        if std::mem::take(&mut self.is_at_rest) && time < open.start {
            [open.start, open.active_until, open.sampled_until] = [time; 3];
        }
    }

    pub fn add_span(&mut self, span: &RankSpan) {
        self.open.add_span(span, self.spans_per_lane);
        if span.start < self.worst.end() {
            self.worst.add_span(span, self.spans_per_lane);
        }
    }

    /// Takes the samples of the ports from number `first` on.
    pub fn note(&mut self, first: usize, samples: &[CounterSample]) {
        for (latest, sample) in self.latest[first..].iter_mut().zip(samples) {
            let peak_queue_bytes = latest.peak_queue_bytes.max(sample.peak_queue_bytes);
            *latest = CounterSample { peak_queue_bytes, ..*sample };
        }
    }

    /// Closes the open bin with the samples noted. No traffic has been sent after `quiet_since`,
    /// and a fabric at rest stays so until `next_timer` or [`Self::wake`].
    pub fn close_bin(&mut self, now: Time, quiet_since: Time, next_timer: impl FnOnce() -> Time) {
        let open = &mut self.open;
        let has_sent = quiet_since > open.sampled_until;
        let mut pairs = open.samples(open.closed_bins()).iter().zip(&self.latest);
        if has_sent || pairs.any(|(before, after)| before.paused != after.paused) {
            open.active_until = now;
        }
        open.has_traffic |= has_sent;
        open.sampled_until = now;
        open.samples.extend_from_slice(&self.latest);
        self.latest.iter_mut().for_each(|sample| sample.peak_queue_bytes = 0);
        let rest = now - open.active_until;
        self.is_at_rest = rest > self.longest_flight && rest * 4 >= open.active_until - open.start;
        if self.is_at_rest {
            self.begin_next(next_timer().max(now));
        } else if now - open.start >= LONGEST {
            self.begin_next(now);
        } else if open.closed_bins() == self.max_bins {
            open.merge_bins();
        }
    }

    fn begin_next(&mut self, start: Time) {
        let totals = self.open.totals();
        if totals > self.worst_totals {
            self.worst_totals = totals;
            std::mem::swap(&mut self.open, &mut self.worst);
        }
        self.open.restart(start, self.first_width, &self.latest);
    }
}
