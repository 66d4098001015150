//! The time with traffic: that in which some flow had started and had not ended.

use crate::units::Time;

/// The union of the flows' times.
#[derive(Debug, Clone, Default)]
pub(crate) struct TrafficTime {
    /// The length of the spans that no later flow can touch, and that are no longer listed.
    settled: Time,
    /// Starts and ends. Flows end nearly in order, so few of these overlap.
    spans: Vec<(Time, Time)>,
    /// How many spans the last settling left.
    left: usize,
}

impl TrafficTime {
    pub fn add(&mut self, (mut start, mut end): (Time, Time)) {
        while let Some(last) = self.spans.pop_if(|last| last.0 <= end && start <= last.1) {
            start = start.min(last.0);
            end = end.max(last.1);
        }
        self.spans.push((start, end));
    }

    pub fn take_from(&mut self, other: &mut Self) {
        other.spans.drain(..).for_each(|span| self.add(span));
    }

    /// Whether there are enough spans to pay for a pass over so many connections.
    pub fn is_worth_settling(&self, connections: usize) -> bool {
        self.spans.len() > 2 * self.left + connections + 256
    }

    /// Sums the spans that end by `time`, before which no flow that is yet to be added starts.
    pub fn settle(&mut self, time: Time) {
        self.spans.sort_unstable();
        self.spans.dedup_by(|next, last| {
            let overlaps = next.0 <= last.1;
            if overlaps {
                last.1 = last.1.max(next.1);
            }
            overlaps
        });
        let ended = self.spans.partition_point(|span| span.1 <= time);
        self.spans.drain(..ended).for_each(|(start, end)| self.settled += end - start);
        self.left = self.spans.len();
    }

    /// The time with traffic, with the flows that are still `open`.
    pub fn total(&self, open: impl Iterator<Item = (Time, Time)>) -> Time {
        let mut all = self.clone();
        open.for_each(|span| all.add(span));
        all.settle(Time::NEVER);
        all.settled
    }
}
