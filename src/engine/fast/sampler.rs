//! Decides which units of one call are simulated, and which sample stands for each of the others.
//!
//! DCQCN's rates carry over from unit to unit, and take a dozen or more to settle. So units are
//! simulated in a row until their times hold steady. After that a few are, as checks, with the
//! rates as the last one left them. Rates recover in a rest, so each burst opens as a sampled one
//! did. A minor call is sampled for its counters, which depend on whether it meets other traffic.

use std::sync::Arc;

use super::bursts::Bursts;
use super::counts::Count;
use super::demand::Demand;
use super::estimate::Estimate;
use super::skipped::LinkCounts;
use crate::units::Time;

/// The most samples that are kept of a burst's opening, and of the latest units.
const MAX_KEPT: usize = 64;
/// No skip is longer than this many times the units before it.
const GROWTH: u64 = 12;
/// A link that is paused for this share of a unit spreads its pauses to others.
const MUCH_PAUSED: f64 = 0.25;
/// What the steadiest samples are taken to be off by: of a call that meets nobody, of one that is
/// congested, and for each factor of e by which a marked call has outrun its samples.
const QUIET_BIAS: f64 = 0.005;
const CONGESTED_BIAS: f64 = 0.02;
const DRIFT_BIAS: f64 = 0.015;

/// One simulated unit.
#[derive(Debug)]
pub(super) struct Sample {
    /// By member, the time from the last member's start to its own end.
    pub ends: Vec<Time>,
    /// The time from the first member's start to the last one's.
    pub spread: Time,
    /// The time from the end of the unit before, if that was simulated too.
    pub period: Option<Time>,
    /// Its place in its burst, if all units before it there were simulated.
    pub opening_place: Option<usize>,
    pub is_of_first_burst: bool,
    /// Whether it and other calls offered some link more than it can send.
    pub has_met: bool,
    /// The longest that it shared a link with another simulated unit.
    pub shared: Time,
    pub is_marked: bool,
    /// Whether it left some queue pair below its full rate.
    pub is_slowed: bool,
    pub counts: LinkCounts,
    /// The error of its time that comes from skipping within its flows.
    pub own_error: Time,
}

impl Sample {
    pub fn time(&self) -> Time {
        self.ends.iter().copied().max().unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sampler {
    pub bursts: Bursts,
    opening: Vec<Arc<Sample>>,
    /// The latest samples, oldest first, of which the last `steady` stand for skipped units.
    latest: Vec<Arc<Sample>>,
    steady: usize,
    samples: usize,
    /// The shortest and the longest sample.
    range: Option<[Time; 2]>,
    is_congested: bool,
    is_marked: bool,
    pub is_much_paused: bool,
    pub is_minor: bool,
    pub is_settled: bool,
    /// Whether the second burst is to be sampled anew, if that costs little. DCQCN began the first
    /// with no history, and so it is unlike all the others.
    relearns: bool,
    /// The units to skip before the next check.
    skips_left: u64,
    /// The standard error of a skipped unit's time, in microseconds.
    pub standard_error_us: f64,
    units: u64,
    skipped: usize,
}

impl Sampler {
    pub fn begin_unit(&mut self, start: Time) {
        self.units += 1;
        self.bursts.begin_unit(start);
        if self.bursts.last_length.is_some() && std::mem::take(&mut self.relearns) {
            self.relearn();
        }
    }

    /// Drops the samples of a call that meets congestion.
    pub fn relearn(&mut self) {
        let Self { bursts, units, is_much_paused, .. } = std::mem::take(self);
        *self = Self { bursts, units, is_congested: true, is_much_paused, ..Self::default() };
    }

    /// Whether the unit that has just begun must be simulated. A check waits for the end of the
    /// opening or, if bursts are no longer than that, takes a whole one.
    pub fn is_due(&self) -> bool {
        let Bursts { place, last_length, is_unbroken, .. } = self.bursts;
        let is_all_opening = last_length.is_some_and(|length| length <= self.opening.len());
        match place {
            _ if !self.is_settled => true,
            _ if self.is_minor || place >= self.opening.len() => self.skips_left == 0,
            0 => self.skips_left == 0 && is_all_opening,
            _ => is_unbroken && is_all_opening,
        }
    }

    /// The sample that would stand for the present unit, which so far has or has not met others.
    pub fn sample(&self, has_met: bool) -> Option<&Arc<Sample>> {
        match self.is_minor {
            true => self.alike(has_met).or(self.latest.last()),
            false => self.opening.get(self.bursts.place).or_else(|| self.next_steady()),
        }
    }

    fn next_steady(&self) -> Option<&Arc<Sample>> {
        self.steady().get(self.skipped % self.steady.max(1))
    }

    /// The counters of a unit that `sample` stands for. A queue pair's first congestion brings far
    /// more marks and pauses than any later opening does.
    pub fn counts_like(&self, sample: &Sample) -> LinkCounts {
        let steady = self.next_steady().filter(|_| sample.is_of_first_burst && !self.is_minor);
        Arc::clone(steady.map_or(&sample.counts, |steady| &steady.counts))
    }

    /// The share of its time by which the present unit may be off, beyond what the samples show.
    pub fn bias(&self) -> f64 {
        let outrun = (self.skipped as f64 / self.samples.max(1) as f64).ln_1p();
        let drift = if self.is_marked { DRIFT_BIAS * outrun } else { 0.0 };
        drift + if self.is_congested { CONGESTED_BIAS } else { QUIET_BIAS }
    }

    /// Whether one of the steady samples has met other calls.
    pub fn knows_meetings(&self) -> bool {
        self.steady().iter().any(|sample| sample.has_met)
    }

    /// One of the samples that did, or did not, meet others.
    pub fn alike(&self, has_met: bool) -> Option<&Arc<Sample>> {
        let mut alike = self.latest.iter().rev().filter(|sample| sample.has_met == has_met);
        // The first sample found DCQCN in its initial state, so it stands only for want of others.
        let count = alike.clone().count().saturating_sub(1).max(1);
        alike.nth(self.skipped % count)
    }

    /// Notes that the present unit is skipped.
    pub fn skip(&mut self) {
        self.skipped += 1;
        self.bursts.is_unbroken = false;
        self.skips_left = self.skips_left.saturating_sub(1);
    }

    /// Makes the next unit a check.
    pub fn doubt(&mut self) {
        self.skips_left = 0;
    }

    fn steady(&self) -> &[Arc<Sample>] {
        &self.latest[self.latest.len() - self.steady..]
    }

    /// Takes a sample, and returns the mean time of the steady ones in microseconds.
    pub fn add(&mut self, sample: Sample) -> f64 {
        let sample = Arc::new(sample);
        let time = sample.time();
        let [least, most] = self.range.unwrap_or([time; 2]);
        self.range = Some([least.min(time), most.max(time)]);
        self.is_congested |= sample.counts.iter().any(|(_, counts)| counts.is_congested());
        self.is_congested |= sample.has_met || sample.is_slowed;
        self.is_marked |= sample.is_marked;
        let paused = sample.counts.iter().map(|(_, counts)| counts[Count::PausedPs]);
        self.is_much_paused = paused.fold(0.0, f64::max) > MUCH_PAUSED * time.as_ps() as f64;
        self.samples += 1;
        match sample.opening_place.filter(|&place| place < MAX_KEPT) {
            Some(place) if place < self.opening.len() => self.opening[place] = Arc::clone(&sample),
            Some(place) if place == self.opening.len() => self.opening.push(Arc::clone(&sample)),
            _ => {}
        }
        self.latest.drain(..self.latest.len().saturating_sub(MAX_KEPT - 1));
        self.latest.push(sample);
        // An even number keeps the mean of a call whose uses alternate.
        let steady = (self.samples / 3).next_multiple_of(2).max(2).min(self.samples - 1);
        self.steady = steady.clamp(1, self.latest.len());
        self.estimate(|sample| Some(sample.time())).0.mean
    }

    /// The estimate of some time of the steady samples, and how many of them have it.
    fn estimate(&self, time: impl Fn(&Sample) -> Option<Time>) -> (Estimate, usize) {
        let times = |samples: &[Arc<Sample>]| {
            Vec::from_iter(samples.iter().filter_map(|sample| Some(time(sample)?.as_us())))
        };
        let earlier = &self.latest[..self.latest.len() - self.steady];
        let earlier = times(&earlier[earlier.len().saturating_sub(self.steady)..]);
        let steady = times(self.steady());
        (Estimate::of(&steady).after(&earlier), steady.len())
    }

    fn is_recovering(&self) -> bool {
        self.steady().iter().any(|sample| sample.is_slowed)
            && !self.steady().iter().any(|sample| sample.is_marked)
    }

    /// Decides whether and when more samples are needed.
    pub fn judge(&mut self, demand: Demand) {
        let Demand { error, units, is_minor, .. } = demand;
        let (own, _) = self.estimate(|sample| Some(sample.time()));
        // Calls that overlap trade time with each other, while the loop that has them holds steady.
        let (period, periods) = self.estimate(|sample| sample.period);
        let estimates = [Some(own), Some(period).filter(|_| periods >= 4)].into_iter().flatten();
        let excess = |each: &Estimate| each.standard_error / demand.allowed_us(each.mean).max(1e-9);
        let best = estimates.min_by(|a, b| excess(a).total_cmp(&excess(b))).unwrap_or(own);
        let [least, most] = self.range.unwrap_or_default();
        let varies = (most - least).as_us() > demand.allowed_us(own.mean);
        // A marked call of very many units can afford to wait for slower drifts.
        let affordable = units as f64 * f64::from(self.is_marked) * 1.5e-5 / (error * error);
        let affordable = affordable.min(MAX_KEPT as f64);
        let checks = (0.06 / error).ceil() as u64;
        let needed = match (self.is_congested, varies) {
            _ if is_minor => 1.0,
            (_, true) => (0.3 / error).clamp(3.0, 48.0).max(affordable),
            (true, false) => (0.12 / error).clamp(2.0, 24.0).max(affordable / 2.0),
            (false, false) => 2.0,
        };
        let sampled_time = self.bursts.period().unwrap_or_default() * self.samples as u64;
        let rates_had_time = !self.is_marked || sampled_time >= demand.settling_time();
        let has_enough = self.is_settled || self.samples as f64 >= needed && rates_had_time;
        let most_excess = if self.is_settled { 2.0 } else { 1.0 };
        self.is_settled = is_minor || has_enough && excess(&best) <= most_excess;
        self.is_minor = is_minor;
        self.standard_error_us =
            (best.standard_error.min(own.standard_error) - demand.slack_us / 2.0).max(0.0);
        self.relearns = self.is_marked
            && !is_minor
            && self.bursts.last_length.is_none()
            && (!varies && error <= 0.05 || 2.0 * affordable >= needed.max(self.samples as f64));
        self.skips_left = match (is_minor, self.is_congested) {
            (true, false) => u64::MAX,
            (false, false) => GROWTH * self.units,
            // Rates that are recovering keep changing, and no sample of theirs stands for long.
            (false, true) if self.is_recovering() => self.samples as u64,
            (_, true) => (units / (checks + 1)).max(4).min(GROWTH * self.units),
        };
    }
}
