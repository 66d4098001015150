//! Decides which units of one call are simulated, and which sample stands for each of the others.
//!
//! DCQCN's rates carry over from unit to unit, and take a dozen or more to settle. So units are
//! simulated in a row until their times hold steady. After that a few are, as checks, with the
//! rates as the last one left them. A **burst** is a run of units without a long rest, such as a
//! pass through the layers. Rates recover in a rest, so each burst opens as the first one did.

use std::sync::Arc;

use super::skipped::LinkCounts;
use crate::units::Time;

/// A rest is this many times as long as the usual time from one unit to the next.
const REST: f64 = 8.0;
/// The most units of a burst's opening that are kept.
const MAX_OPENING: usize = 64;
/// The most samples that stand for the units after the opening.
const MAX_STEADY: usize = 64;
/// The checks that are spread over the units of a call that meets congestion.
const CHECKS: u64 = 3;
/// No skip is longer than this many times the units before it.
const GROWTH: u64 = 12;

/// One simulated unit.
#[derive(Debug)]
pub(super) struct Sample {
    /// By member, the time from the last member's start to its own end.
    pub ends: Vec<Time>,
    /// The time from the first member's start to the last one's.
    pub spread: Time,
    pub counts: LinkCounts,
    pub is_congested: bool,
    pub has_pauses: bool,
    /// The error of its time that comes from skipping within its flows.
    pub own_error: Time,
}

impl Sample {
    pub fn time(&self) -> Time {
        self.ends.iter().copied().max().unwrap_or_default()
    }
}

/// What is asked of a call's samples.
#[derive(Debug, Clone, Copy)]
pub(super) struct Demand {
    /// The error to aim for in the job's time, and the error in this call's that it allows.
    pub error: f64,
    pub tolerance: f64,
    /// The call's units in the whole run.
    pub units: u64,
}

/// Where a unit stands in its burst, if all units before it there were simulated.
pub(super) type OpeningPlace = Option<usize>;

#[derive(Debug, Clone, Default)]
pub(super) struct Sampler {
    opening: Vec<Arc<Sample>>,
    /// The latest samples, oldest first, of which the last `steady` stand for skipped units.
    latest: Vec<Arc<Sample>>,
    steady: usize,
    samples: usize,
    /// The shortest and the longest sample.
    range: Option<[Time; 2]>,
    is_congested: bool,
    pub has_pauses: bool,
    is_settled: bool,
    /// The units to skip before the next check.
    skips_left: u64,
    /// The standard error of a skipped unit's time, in microseconds.
    pub standard_error_us: f64,
    units: u64,
    /// The present unit's place in its burst, and the length of the burst before.
    place: usize,
    last_burst: Option<usize>,
    is_unbroken: bool,
    last_start: Option<Time>,
    /// The times between the starts of units, outside rests: their sum and their number.
    periods: (Time, u64),
    next_steady: usize,
}

impl Sampler {
    /// Notes the start of a unit, and says whether a rest came before it.
    pub fn begin_unit(&mut self, start: Time) -> bool {
        self.units += 1;
        let Some(last) = self.last_start.replace(start) else {
            self.is_unbroken = true;
            return true;
        };
        let period = start.saturating_sub(last);
        let has_rested = self.period().is_some_and(|usual| period > usual.scaled(REST));
        if has_rested {
            self.last_burst = Some(self.place + 1);
            self.place = 0;
            self.is_unbroken = true;
        } else {
            self.place += 1;
            self.periods = (self.periods.0 + period, self.periods.1 + 1);
        }
        has_rested
    }

    /// The usual time from one unit to the next.
    pub fn period(&self) -> Option<Time> {
        self.periods.0.as_ps().checked_div(self.periods.1).map(Time::from_ps)
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// Whether the unit that has just begun must be simulated. A check waits for the end of the
    /// opening or, if bursts are no longer than that, takes a whole one.
    pub fn is_due(&self) -> bool {
        let is_all_opening = self.last_burst.is_some_and(|length| length <= self.opening.len());
        let is_past_opening = self.place >= self.opening.len();
        let is_check = self.skips_left == 0 && (is_past_opening || is_all_opening);
        let goes_on = is_all_opening && self.is_unbroken && self.place > 0 && !is_past_opening;
        !self.is_settled || goes_on || is_check && (is_past_opening || self.place == 0)
    }

    pub fn opening_place(&self) -> OpeningPlace {
        Some(self.place).filter(|&place| self.is_unbroken && place < MAX_OPENING)
    }

    /// The sample that would stand for the present unit.
    pub fn sample(&self) -> Option<&Arc<Sample>> {
        let steady = || self.steady().get(self.next_steady % self.steady.max(1));
        self.opening.get(self.place).or_else(steady)
    }

    /// Notes that the present unit is skipped.
    pub fn skip(&mut self) {
        self.next_steady += 1;
        self.is_unbroken = false;
        self.skips_left = self.skips_left.saturating_sub(1);
    }

    /// Makes the next unit a check.
    pub fn doubt(&mut self) {
        self.skips_left = 0;
    }

    pub fn is_congested(&self) -> bool {
        self.is_congested
    }

    fn steady(&self) -> &[Arc<Sample>] {
        &self.latest[self.latest.len() - self.steady..]
    }

    pub fn add(&mut self, sample: Sample, place: OpeningPlace, demand: Demand) {
        let sample = Arc::new(sample);
        let time = sample.time();
        let [least, most] = self.range.unwrap_or([time; 2]);
        self.range = Some([least.min(time), most.max(time)]);
        self.is_congested |= sample.is_congested;
        self.has_pauses |= sample.has_pauses;
        self.samples += 1;
        match place {
            Some(place) if place < self.opening.len() => self.opening[place] = Arc::clone(&sample),
            Some(place) if place == self.opening.len() => self.opening.push(Arc::clone(&sample)),
            _ => {}
        }
        self.latest.drain(..self.latest.len().saturating_sub(MAX_STEADY - 1));
        self.latest.push(sample);
        self.judge(demand);
    }

    /// Chooses the steady samples, and whether and when more are needed.
    fn judge(&mut self, Demand { error, tolerance, units }: Demand) {
        let [least, most] = self.range.unwrap_or_default();
        let varies = (most - least).as_us() > tolerance * most.as_us();
        // Congestion that costs the job little needs only a unit to warm up, and one to stand.
        let needed = match (self.is_congested, varies) {
            (_, true) => (0.36 / error).clamp(4.0, 48.0) as usize,
            (true, false) if tolerance < 0.25 => (0.15 / error).clamp(3.0, 24.0) as usize,
            (true, false) => 2,
            (false, false) if tolerance < 0.25 => 2,
            (false, false) => 1,
        };
        let steady = (self.samples / 3).next_multiple_of(2).max(2).min(self.samples - 1).max(1);
        self.steady = steady.min(self.latest.len());
        let times = Vec::from_iter(self.steady().iter().map(|sample| sample.time().as_us()));
        let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len().max(1) as f64;
        let count = times.len() as f64;
        let squares: f64 = times.iter().map(|time| (time - mean(&times)).powi(2)).sum();
        let (older, newer) = times.split_at(times.len() / 2);
        let drift = if older.is_empty() { 0.0 } else { mean(newer) - mean(older) };
        let variance = squares / (count - 1.0).max(1.0) / count;
        self.standard_error_us = variance.max(drift * drift / 2.0).sqrt();
        let is_known = self.standard_error_us <= tolerance * mean(&times);
        self.is_settled = self.samples >= needed && is_known;
        let spread_out = if self.is_congested { units / (CHECKS + 1) } else { units };
        self.skips_left = spread_out.max(4).min(GROWTH * self.units);
    }
}
