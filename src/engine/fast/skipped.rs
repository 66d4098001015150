//! The counters and the payload of what was skipped, which results add to the devices' own.

use std::sync::Arc;

use super::counts::{Count, Counts};
use super::links::{LinkId, Links};
use crate::results::FastStretch;
use crate::units::Time;

const MAX_STRETCHES: usize = 256;

/// What some skipped traffic would have counted on each of its links.
pub(super) type LinkCounts = Arc<[(LinkId, Counts)]>;

/// Counts that accrue evenly from `from` to `to`, of which a `share` is still to come.
#[derive(Debug, Clone)]
struct Accruing {
    counts: LinkCounts,
    from: Time,
    to: Time,
    share: f64,
}

/// Counters by link.
#[derive(Debug, Clone)]
pub(super) struct SkippedCounts {
    pub by_link: Vec<Counts>,
    accruing: Vec<Accruing>,
}

impl SkippedCounts {
    pub fn new(links: &Links) -> Self {
        Self { by_link: vec![Counts::default(); links.count()], accruing: Vec::new() }
    }

    pub fn add(&mut self, counts: LinkCounts, from: Time, to: Time) {
        if self.accruing.len() == self.accruing.capacity() {
            self.accrue(from);
            self.accruing.reserve(self.accruing.len());
        }
        self.accruing.push(Accruing { counts, from, to, share: 1.0 });
    }

    /// Brings `by_link` up to `now`.
    pub fn accrue(&mut self, now: Time) {
        self.accruing.retain_mut(|each| {
            if now <= each.from && now < each.to {
                return true;
            }
            let passed = (now - each.from).as_us() / (each.to - each.from).as_us();
            let share = each.share * if now < each.to { passed } else { 1.0 };
            for (link, counts) in each.counts.iter() {
                self.by_link[*link as usize].add(counts, share);
            }
            each.share -= share;
            each.from = now;
            now < each.to
        });
    }

    /// As [`Self::accrue`], and drops what would have come later.
    pub fn end(&mut self, now: Time) {
        self.accrue(now);
        self.accruing.clear();
    }

    pub fn get(&self, link: LinkId, count: Count) -> f64 {
        self.by_link[link as usize][count]
    }
}

/// The packets that NICs sent and skipped, over time.
#[derive(Debug, Clone, Default)]
pub(super) struct Stretches {
    /// Times, each with the packets that had been sent and skipped by then.
    points: Vec<(Time, [f64; 2])>,
}

impl Stretches {
    pub fn add(&mut self, now: Time, packets: [f64; 2]) {
        if self.points.len() == MAX_STRETCHES {
            // The points that leave the shortest stretch go first, which keeps them even.
            let start =
                |index: usize| index.checked_sub(1).map_or(Time::ZERO, |i| self.points[i].0);
            let length = |&index: &usize| self.points[index + 1].0 - start(index);
            let index = (0..MAX_STRETCHES - 1).min_by_key(length).expect("there are points");
            self.points.remove(index);
        }
        self.points.push((now, packets));
    }

    pub fn rows(&self) -> Vec<FastStretch> {
        let starts = [(Time::ZERO, [0.0; 2])].into_iter().chain(self.points.iter().copied());
        let rows = starts.zip(&self.points).filter_map(|((start, before), &(end, after))| {
            let [sent, skipped] = [0, 1].map(|column| after[column] - before[column]);
            (skipped > 0.0).then(|| FastStretch {
                start_us: start.as_us(),
                end_us: end.as_us(),
                simulated_share: (sent / (sent + skipped) * 1e4).round() / 1e4,
            })
        });
        rows.collect()
    }
}
