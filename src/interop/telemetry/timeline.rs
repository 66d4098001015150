//! Amounts over time, in a fixed number of bins that merge as the time grows, whatever its order.

use super::time::{Micros, seconds};

const BINS: i64 = 256;

/// One signal of one port. Bin number n is at the index n modulo [`BINS`].
#[derive(Debug)]
struct Track {
    is_peak: bool,
    /// Empty while all are 0, as most are.
    amounts: Vec<f64>,
    /// The seconds of each bin that had samples, summed over the counters that add to the track.
    covered: Vec<f32>,
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// Where bin 0 begins, and the width of a bin. The first span sets them.
    origin: Micros,
    width: Micros,
    /// The earliest and the latest time.
    span: Option<[Micros; 2]>,
    tracks: Vec<Track>,
}

fn index(bin: i64) -> usize {
    bin.rem_euclid(BINS) as usize
}

impl Track {
    fn add(&mut self, bin: i64, amount: f64, covered: f32) {
        self.covered.resize(BINS as usize, 0.0);
        self.covered[index(bin)] += covered;
        if amount > 0.0 {
            self.amounts.resize(BINS as usize, 0.0);
            let sum = &mut self.amounts[index(bin)];
            *sum = if self.is_peak { sum.max(amount) } else { *sum + amount };
        }
    }

    fn get(&self, bin: i64) -> Option<(f64, f32)> {
        let covered = *self.covered.get(index(bin)).filter(|&&covered| covered > 0.0)?;
        Some((self.amounts.get(index(bin)).copied().unwrap_or(0.0), covered))
    }
}

impl Timeline {
    pub fn new_track(&mut self, is_peak: bool) -> usize {
        self.tracks.push(Track { is_peak, amounts: Vec::new(), covered: Vec::new() });
        self.tracks.len() - 1
    }

    fn bins_of(&self, [start, end]: [Micros; 2]) -> std::ops::Range<i64> {
        let bin = |time: Micros| (time - self.origin).div_euclid(self.width);
        bin(start)..bin(end - 1) + 1
    }

    /// Spreads `amount` evenly over `span`, or gives a peak to all of it.
    pub fn add(&mut self, track: usize, span @ [start, end]: [Micros; 2], amount: f64) {
        if self.span.is_none_or(|[first, last]| start < first || end > last) {
            self.grow(span);
        }
        for bin in self.bins_of(span) {
            let edge = self.origin + bin * self.width;
            let overlap = end.min(edge + self.width) - start.max(edge);
            let track = &mut self.tracks[track];
            let share = if track.is_peak { 1.0 } else { overlap as f64 / (end - start) as f64 };
            track.add(bin, amount * share, seconds(overlap) as f32);
        }
    }

    fn grow(&mut self, [start, end]: [Micros; 2]) {
        if self.span.is_none() {
            (self.origin, self.width) = (start, end - start);
        }
        let [first, last] = self.span.unwrap_or([start, end]);
        let whole = *self.span.insert([first.min(start), last.max(end)]);
        while self.bins_of(whole).count() > BINS as usize {
            let bins = self.bins_of([first, last]);
            for track in &mut self.tracks {
                let empty = Track { amounts: Vec::new(), covered: Vec::new(), ..*track };
                let old = std::mem::replace(track, empty);
                for (bin, (amount, covered)) in
                    bins.clone().filter_map(|it| Some((it, old.get(it)?)))
                {
                    track.add(bin.div_euclid(2), amount, covered);
                }
            }
            self.width *= 2;
        }
    }

    /// The bins' edges, in seconds. The first and the last are those of the samples.
    pub fn edges(&self) -> Vec<f64> {
        let Some(span @ [first, last]) = self.span else { return Vec::new() };
        let bins = self.bins_of(span);
        let edges = (bins.start..=bins.end).map(|bin| self.origin + bin * self.width);
        edges.map(|edge| seconds(edge.clamp(first, last))).collect()
    }

    /// The amount in the bin that begins at edge number `edge`, and its covered seconds.
    pub fn get(&self, track: usize, edge: usize) -> Option<(f64, f32)> {
        self.tracks[track].get(self.bins_of(self.span?).start + edge as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_merge_and_keep_every_amount_in_any_order() {
        let mut timeline = Timeline::default();
        let [sum, peak] = [false, true].map(|is_peak| timeline.new_track(is_peak));
        for second in (500..1000).chain(0..500) {
            let span = [second, second + 1].map(|time| time * 1_000_000);
            timeline.add(sum, span, 3.0);
            timeline.add(peak, span, second as f64);
        }
        let edges = timeline.edges();
        assert_eq!((edges.len(), edges[1], edges[250]), (251, 4.0, 1000.0));
        assert!((0..250).all(|bin| timeline.get(sum, bin) == Some((12.0, 4.0))));
        assert_eq!(timeline.get(peak, 1), Some((7.0, 4.0)));
    }
}
