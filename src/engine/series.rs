//! Every port's counters over time, in a fixed number of bins that merge as the run grows.

use crate::device::CounterSample;
use crate::scenario::{Document, Error, limits};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct TimeSeries {
    ports: usize,
    pub max_bins: usize,
    /// The width of a bin, which doubles when the bins run out.
    pub width: Time,
    /// The samples at the end of each bin, by bin and then by port.
    dense: Vec<DenseSample>,
    /// Marks, CNPs, drops, pauses and paused time, by port and then by bin. On many ports they stay
    /// 0, and those ports' pages are never touched.
    sparse: Vec<[u64; 5]>,
    /// Whether each port has written to `sparse`.
    has_sparse: Vec<bool>,
    /// Each port's deepest queue over all closed bins.
    peaks: Vec<u64>,
    /// Each port's deepest queue in the samples that were taken within the open bin.
    open_peaks: Vec<u64>,
    /// The series as it was before idle time began to merge the bins of the traffic.
    before_idling: Option<Box<TimeSeries>>,
}

/// The part of a sample that changes on every port in use.
#[derive(Debug, Clone, Copy)]
struct DenseSample {
    wire_bytes: u64,
    peak_queue_bytes: u64,
    queue_bytes: u64,
    ingress: [u32; 2],
}

impl TimeSeries {
    /// The run will last for `min_duration`, so narrower bins would only be merged again.
    pub fn new(document: &Document, ports: usize, min_duration: Time) -> Result<Self, Error> {
        let auto = ((1 << 17) / ports.next_power_of_two()).clamp(16, 512);
        // Bins merge in pairs.
        let bins = document.telemetry.bins.0.map_or(auto, |bins| bins.0 as usize & !1);
        if (bins * ports) as u64 > limits::SERIES_POINTS && bins > auto {
            let cause = format!(
                "{bins} bins for {ports} ports are over the limit of {}",
                limits::SERIES_POINTS
            );
            return Err(Error::new("telemetry.bins", cause, "use fewer bins"));
        }
        // Start wide: few runs end at their lower bound, and each doubling costs half as many
        // samples again.
        let auto_width =
            Time::from_ns(125) * (min_duration.as_ps() / 62_500 / bins as u64).next_power_of_two();
        let width = document.telemetry.interval.0.map_or(auto_width, |given| given.0);
        if width == Time::ZERO {
            return Err(Error::new(
                "telemetry.interval",
                "a bin needs a width",
                "give a time such as 1us",
            ));
        }
        Ok(Self {
            ports,
            max_bins: bins,
            width,
            dense: Vec::with_capacity(bins * ports),
            sparse: vec![[0; 5]; bins * ports],
            has_sparse: vec![false; ports],
            peaks: vec![0; ports],
            open_peaks: vec![0; ports],
            before_idling: None,
        })
    }

    pub fn bins(&self) -> usize {
        self.dense.len() / self.ports
    }

    /// How many bins begin before `time`.
    pub fn bins_until(&self, time: Time) -> usize {
        time.as_ps().div_ceil(self.width.as_ps()) as usize
    }

    /// The series with narrower bins that covers all the traffic, if the fabric has been idle since.
    pub fn before_idling(&self, quiet_since: Time) -> Option<&Self> {
        self.before_idling.as_deref().filter(|earlier| earlier.is_half_idle(quiet_since))
    }

    fn is_half_idle(&self, quiet_since: Time) -> bool {
        (1..=self.max_bins / 2).contains(&self.bins_until(quiet_since))
    }

    /// When the open bin ends.
    pub fn next_sample(&self) -> Time {
        self.width * (self.bins() as u64 + 1)
    }

    /// Closes the open bin. `samples` has one for each port, in parts of any length.
    pub fn record<'a>(&mut self, samples: impl Iterator<Item = &'a [CounterSample]>) {
        let bin = self.bins();
        let mut port = 0;
        for part in samples {
            for sample in part {
                let &CounterSample { wire_bytes, peak_queue_bytes, queue_bytes, ingress, .. } =
                    sample;
                let peak_queue_bytes =
                    std::mem::take(&mut self.open_peaks[port]).max(peak_queue_bytes);
                self.peaks[port] = self.peaks[port].max(peak_queue_bytes);
                self.dense.push(DenseSample { wire_bytes, peak_queue_bytes, queue_bytes, ingress });
                let &CounterSample { marks, cnps, drops, pauses, paused, .. } = sample;
                self.has_sparse[port] |= marks | cnps | drops | pauses | paused.as_ps() != 0;
                if self.has_sparse[port] {
                    self.sparse[port * self.max_bins + bin] =
                        [marks, cnps, drops, pauses, paused.as_ps()];
                }
                port += 1;
            }
        }
    }

    /// Keeps the peaks of samples within the open bin, since taking a sample restarts them.
    pub fn note_peaks<'a>(&mut self, samples: impl Iterator<Item = &'a [CounterSample]>) {
        for (peak, sample) in self.open_peaks.iter_mut().zip(samples.flatten()) {
            *peak = sample.peak_queue_bytes.max(*peak);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bins() >= self.max_bins
    }

    /// Merges the bins in pairs. No traffic has been sent after `quiet_since`.
    pub fn merge_bins(&mut self, quiet_since: Time) {
        if self.before_idling(quiet_since).is_none() {
            self.before_idling = None;
            self.before_idling = self.is_half_idle(quiet_since).then(|| Box::new(self.clone()));
        }
        for bin in 0..self.max_bins / 2 {
            for port in 0..self.ports {
                let first = self.dense[2 * bin * self.ports + port];
                let second = self.dense[(2 * bin + 1) * self.ports + port];
                // Keeping the maximum is what lets a microburst survive.
                let peak_queue_bytes = first.peak_queue_bytes.max(second.peak_queue_bytes);
                self.dense[bin * self.ports + port] = DenseSample { peak_queue_bytes, ..second };
            }
        }
        for (own, _) in self
            .sparse
            .chunks_mut(self.max_bins)
            .zip(&self.has_sparse)
            .filter(|(_, has_sparse)| **has_sparse)
        {
            (0..own.len() / 2).for_each(|bin| own[bin] = own[2 * bin + 1]);
        }
        self.dense.truncate(self.max_bins / 2 * self.ports);
        self.width = self.width * 2;
    }

    /// A port's deepest queue of the whole run, given its sample of the open bin.
    pub fn peak(&self, port: usize, open: &CounterSample) -> u64 {
        self.peaks[port].max(self.open_peak(port, open))
    }

    /// As [`Self::peak`], for the open bin alone.
    pub fn open_peak(&self, port: usize, open: &CounterSample) -> u64 {
        self.open_peaks[port].max(open.peak_queue_bytes)
    }

    /// The deepest queue of any port at the end of each closed bin.
    pub fn deepest_queues(&self) -> impl Iterator<Item = u64> {
        let bins = self.dense.chunks(self.ports);
        bins.map(|ports| ports.iter().map(|sample| sample.queue_bytes).max().unwrap_or(0))
    }

    pub fn sample(&self, bin: usize, port: usize) -> CounterSample {
        let DenseSample { wire_bytes, peak_queue_bytes, queue_bytes, ingress } =
            self.dense[bin * self.ports + port];
        let [marks, cnps, drops, pauses, paused] =
            if self.has_sparse[port] { self.sparse[port * self.max_bins + bin] } else { [0; 5] };
        CounterSample {
            wire_bytes,
            marks,
            cnps,
            drops,
            pauses,
            paused: Time::from_ps(paused),
            peak_queue_bytes,
            queue_bytes,
            ingress,
        }
    }
}
