//! How long a job's ranks computed and were blocked, in bins that merge as the run grows.

use crate::traffic::RankSpan;
use crate::traffic::job::Activity;
use crate::units::Time;

const MAX_BINS: u64 = 256;

/// Its sums are exact, so they do not depend on the order of the spans.
#[derive(Debug, Clone)]
pub(crate) struct JobSeries {
    pub width: Time,
    /// The end of the latest span.
    pub end: Time,
    /// Picoseconds of compute and of being blocked, summed over the ranks.
    pub bins: Vec<[u128; 2]>,
}

impl JobSeries {
    pub fn new() -> Self {
        Self { width: Time::from_ns(125), end: Time::ZERO, bins: vec![[0; 2]; MAX_BINS as usize] }
    }

    pub fn add(&mut self, span: &RankSpan) {
        let column = match span.info.activity {
            Activity::Compute => 0,
            Activity::Blocked => 1,
            Activity::Overlapped | Activity::End => return,
        };
        self.end = self.end.max(span.end);
        while self.end > self.width * MAX_BINS {
            for bin in 0..self.bins.len() {
                let pair = self.bins.iter().skip(2 * bin).take(2);
                self.bins[bin] =
                    pair.fold([0; 2], |sum, each| [sum[0] + each[0], sum[1] + each[1]]);
            }
            self.width = self.width * 2;
        }
        let [start, end, width] = [span.start, span.end, self.width].map(Time::as_ps);
        for bin in start / width..end.div_ceil(width) {
            let inside = end.min((bin + 1) * width) - start.max(bin * width);
            self.bins[bin as usize][column] += u128::from(inside);
        }
    }
}
