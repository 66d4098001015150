//! A port's time series, from the samples of its counters.

use super::flows::unstarted_row;
use crate::device::CounterSample;
use crate::engine::Scheduler;
use crate::engine::fast::Count;
use crate::engine::run::Run;
use crate::engine::series::TimeSeries;
use crate::results::evidence::{Bin, NodePort};
use crate::results::tables::{FlowRow, RateRow};
use crate::results::{Distribution, Percentiles};
use crate::units::Time;

/// The samples that every port's series is made from, and its number of bins.
#[derive(Debug, Clone, Copy)]
pub(super) struct BinLayout<'a> {
    pub series: &'a TimeSeries,
    bins: usize,
}

impl<S: Scheduler> Run<S> {
    /// An unfinished run that has long been idle keeps the bins of its traffic, and has one more
    /// for all the idle time.
    pub(super) fn bin_layout(&self) -> BinLayout<'_> {
        let quiet_since = self.quiet_since();
        match self.series.before_idling(quiet_since).filter(|_| !self.all_complete()) {
            Some(series) => BinLayout { series, bins: series.bins_until(quiet_since) + 1 },
            None => {
                BinLayout { series: &self.series, bins: self.series.bins_until(self.duration()) }
            }
        }
    }

    /// The distribution over time of the fabric's deepest queue. A run that has skipped has none,
    /// since its queues were unknown meanwhile.
    pub(super) fn queue_percentiles(&self) -> Option<Percentiles> {
        let BinLayout { series, bins } = self.bin_layout();
        let mut depths = Distribution::default();
        for bytes in series.deepest_queues().take(bins.saturating_sub(1)) {
            depths.record(bytes * 1_000_000);
        }
        let has_skipped =
            self.topology().all_ports().any(|it| self.skipped(it, Count::WireBytes) > 0);
        depths.percentiles().filter(|_| !has_skipped)
    }

    /// The samples of `telemetry.senders`.
    pub(crate) fn rate_rows(&self) -> impl Iterator<Item = RateRow<'_>> {
        self.rate_series.samples.iter().map(|sample| {
            let FlowRow { workload, queue_pair, from, to, .. } =
                unstarted_row(&self.model, sample.connection);
            RateRow {
                workload,
                queue_pair,
                from,
                to,
                time_us: sample.time.as_us(),
                rate_gbps: sample.rate.as_gbps(),
                alpha: sample.alpha,
            }
        })
    }

    /// The time series of a port, which is number `index` of [`Self::ports`]. The last bin ends
    /// where the results do, and has all that was counted afterwards.
    pub(super) fn bins<'a>(
        &'a self,
        BinLayout { series, bins }: BinLayout<'a>,
        index: usize,
        (id, port): NodePort,
    ) -> impl Iterator<Item = Bin> {
        let duration = self.duration();
        let rate = self.model.fabric.cable(id, port).rate;
        let mut latest = self.counters((id, port));
        let later = bins.saturating_sub(1)..series.bins();
        latest.peak_queue_bytes = later
            .map(|bin| series.sample(bin, index).peak_queue_bytes)
            .fold(self.series.open_peak(index, &latest), u64::max);
        let used = latest.wire_bytes > 0 || latest.drops > 0 || latest.peak_queue_bytes > 0;
        (0..if used { bins } else { 0 }).map(move |bin| {
            let at = |bin| series.sample(bin, index);
            let is_last = bin + 1 == bins;
            let before = bin.checked_sub(1).map_or(CounterSample::default(), at);
            let after = if is_last { latest } else { at(bin) };
            let start = series.width * bin as u64;
            let end = if is_last { duration } else { start + series.width };
            let mut bin = bin_between([start, end], [before, after]);
            if is_last || self.fast.is_some() {
                // Frames sent after the end, and estimates, must not take a bin over the line rate.
                bin.wire_bytes = bin.wire_bytes.min(rate.bytes_in(end - start));
            }
            bin
        })
    }
}

pub(super) fn bin_between([start, end]: [Time; 2], [before, after]: [CounterSample; 2]) -> Bin {
    Bin {
        start,
        end,
        // A link that changes its rate in the middle of a frame can seem to lose a few bytes.
        wire_bytes: after.wire_bytes.saturating_sub(before.wire_bytes),
        peak_queue_bytes: after.peak_queue_bytes,
        queue_bytes: after.queue_bytes,
        ingress: after.ingress,
        marks: after.marks - before.marks,
        cnps: after.cnps - before.cnps,
        drops: after.drops - before.drops,
        pauses: after.pauses - before.pauses,
        paused: after.paused - before.paused,
    }
}
