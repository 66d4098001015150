//! Every port's counters over time, in a fixed number of bins that merge as the run grows.

use crate::device::Reading;
use crate::scenario::{Document, Error, limits};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct Series {
    ports: usize,
    most_bins: usize,
    pub width: Time,
    /// The readings at the end of each bin, port by port.
    readings: Vec<Reading>,
    peaks: Vec<u64>,
}

impl Series {
    /// The run will last for `at_least`, so narrower bins would only be merged again.
    pub fn new(document: &Document, ports: usize, at_least: Time) -> Result<Self, Error> {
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
        // Few runs end at their bound, and each doubling costs half as many readings again.
        let auto_width =
            Time::from_ns(125) * (at_least.as_ps() / 62_500 / bins as u64).next_power_of_two();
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
            most_bins: bins,
            width,
            readings: Vec::with_capacity(bins * ports),
            peaks: vec![0; ports],
        })
    }

    pub fn bins(&self) -> usize {
        self.readings.len() / self.ports
    }

    /// When the open bin ends.
    pub fn next_reading(&self) -> Time {
        self.width * (self.bins() as u64 + 1)
    }

    /// Closes the open bin with a reading of each port.
    pub fn record(&mut self, readings: impl Iterator<Item = Reading>) {
        let mut peaks = self.peaks.iter_mut();
        readings.for_each(|reading| {
            peaks.next().into_iter().for_each(|peak| *peak = reading.peak_queue_bytes.max(*peak));
            self.readings.push(reading);
        });
        if self.bins() < self.most_bins {
            return;
        }
        for (bin, port) in
            (0..self.most_bins / 2).flat_map(|bin| (0..self.ports).map(move |port| (bin, port)))
        {
            let (first, second) = (self.at(2 * bin, port), self.at(2 * bin + 1, port));
            // Keeping the maximum is what lets a microburst survive.
            let peak_queue_bytes = first.peak_queue_bytes.max(second.peak_queue_bytes);
            self.readings[bin * self.ports + port] = Reading { peak_queue_bytes, ..second };
        }
        self.readings.truncate(self.most_bins / 2 * self.ports);
        self.width = self.width * 2;
    }

    /// A port's deepest queue of the whole run, given its reading of the open bin.
    pub fn peak(&self, port: usize, open: &Reading) -> u64 {
        self.peaks[port].max(open.peak_queue_bytes)
    }

    pub fn at(&self, bin: usize, port: usize) -> Reading {
        self.readings[bin * self.ports + port]
    }
}
