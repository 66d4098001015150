//! DCQCN's reaction point: the rate of one queue pair.
//!
//! No timer is ever scheduled. They are caught up when the queue pair is next touched, and the
//! result does not depend on when that is.

use crate::device::power;
use crate::fabric::dcqcn::{Clamp, RateRules};
use crate::scenario::dcqcn::Variant;
use crate::units::{ByteTime, Rate, Time};

#[derive(Debug, Clone)]
#[repr(C)]
pub(crate) struct RateControl {
    /// The sooner of `increase_at` and `cut_at`.
    next_change: Time,
    /// `Time::NEVER` while the rate is at its ceiling.
    increase_at: Time,
    pace: ByteTime,
    /// Sent since the byte counter last fired.
    bytes: u64,
    rate: u64,
    target: u64,
    /// The line rate, or the flow's own if that is lower.
    line: u64,
    /// A cut that waits for the end of the monitor period.
    cut_at: Time,
    /// `None` before the first CNP.
    last_cut: Option<Time>,
    alpha: f64,
    /// The start of the alpha period that `alpha` is for, and whether that period has seen a CNP.
    alpha_at: Time,
    notified: bool,
    timer_steps: u32,
    byte_steps: u32,
}

impl RateControl {
    pub fn new(line: Rate, rules: &RateRules) -> Self {
        let rate = line.min(rules.max_rate);
        Self {
            next_change: Time::NEVER,
            increase_at: Time::NEVER,
            pace: rate.byte_time(),
            rate: rate.as_bps(),
            target: rate.as_bps(),
            line: line.as_bps(),
            cut_at: Time::NEVER,
            last_cut: None,
            alpha: rules.initial_alpha,
            alpha_at: Time::ZERO,
            notified: false,
            timer_steps: 0,
            byte_steps: 0,
            bytes: 0,
        }
    }

    pub fn rate(&self) -> Rate {
        Rate::from_bps(self.rate)
    }

    #[inline]
    pub fn pace(&self) -> ByteTime {
        self.pace
    }

    /// `bytes` scaled by the rate over the line rate.
    pub fn scale(&self, bytes: u64) -> u64 {
        (u128::from(bytes) * u128::from(self.rate) / u128::from(self.line)) as u64
    }

    #[inline]
    pub fn next_increase(&self) -> Time {
        self.increase_at
    }

    #[inline]
    pub fn catch_up(&mut self, now: Time, rules: &RateRules) {
        if self.next_change <= now {
            self.run_timers(now, rules);
        }
    }

    #[inline]
    pub fn on_sent(&mut self, bytes: u32, rules: &RateRules) {
        if self.increase_at != Time::NEVER {
            self.bytes += u64::from(bytes);
            if self.bytes >= rules.increase_bytes {
                self.bytes = 0;
                self.increase(rules);
                self.byte_steps = self.byte_steps.saturating_add(1);
                self.settle();
            }
        }
    }

    pub fn on_cnp(&mut self, now: Time, rules: &RateRules) {
        self.catch_up(now, rules);
        if self.last_cut.is_none() {
            (self.alpha, self.alpha_at) = (rules.initial_alpha, now);
        }
        match (rules.variant, self.last_cut, rules.first_rate) {
            (Variant::Paper, ..) => {
                self.cut(now, rules);
                self.alpha = rules.alpha_keep * self.alpha + (1.0 - rules.alpha_keep);
                self.alpha_at = now;
            }
            (Variant::Nvidia, None, Some(first_rate)) => {
                self.restart(now, first_rate, rules);
                self.target = self.rate;
            }
            (Variant::Nvidia, None, None) if rules.periodic_cuts => {
                (self.last_cut, self.cut_at) = (Some(now), now + rules.cut_period);
            }
            (Variant::Nvidia, None, None) => self.cut(now, rules),
            (Variant::Nvidia, Some(last_cut), _) => {
                self.update_alpha(now, rules);
                self.notified = true;
                let ticks = if rules.periodic_cuts {
                    (now - last_cut).as_ps() / rules.cut_period.as_ps()
                } else {
                    0
                };
                self.cut_at = now.max(last_cut + rules.cut_period * (ticks + 1));
            }
        }
        self.run_timers(now, rules);
    }

    /// Goes on under other rules, which may have another ceiling.
    pub fn reconfigure(&mut self, now: Time, old: &RateRules, new: &RateRules) {
        self.catch_up(now, old);
        self.update_alpha(now, old);
        let ceiling = self.ceiling(new);
        if self.increase_at == Time::NEVER || self.rate >= ceiling {
            (self.rate, self.target, self.increase_at) = (ceiling, ceiling, Time::NEVER);
        }
        self.settle();
    }

    #[inline(never)]
    fn run_timers(&mut self, now: Time, rules: &RateRules) {
        while self.increase_at.min(self.cut_at) <= now {
            if self.cut_at <= self.increase_at {
                self.cut(self.cut_at, rules);
                continue;
            }
            self.increase_at += rules.increase_period;
            self.increase(rules);
            self.timer_steps = self.timer_steps.saturating_add(1);
        }
        self.settle();
    }

    fn settle(&mut self) {
        self.next_change = self.increase_at.min(self.cut_at);
        self.pace = Rate::from_bps(self.rate).byte_time();
    }

    fn ceiling(&self, rules: &RateRules) -> u64 {
        self.line.min(rules.max_rate.as_bps())
    }

    fn update_alpha(&mut self, now: Time, rules: &RateRules) {
        let periods = (now - self.alpha_at).as_ps() / rules.alpha_period.as_ps();
        if periods > 0 {
            let gain =
                if std::mem::take(&mut self.notified) { 1.0 - rules.alpha_keep } else { 0.0 };
            self.alpha =
                (rules.alpha_keep * self.alpha + gain) * power(rules.alpha_keep, periods - 1);
            self.alpha_at += rules.alpha_period * periods;
        }
    }

    fn cut(&mut self, now: Time, rules: &RateRules) {
        self.update_alpha(now, rules);
        let clamp = match rules.clamp {
            Clamp::Always => true,
            Clamp::AfterAnyIncrease => self.byte_steps > 0 || self.timer_steps > 0,
            Clamp::AfterByteIncrease => self.byte_steps > 0,
        };
        if clamp {
            self.target = self.rate;
        }
        let kept = (1.0 - self.alpha * rules.cut_gain).max(rules.least_kept);
        self.restart(now, (self.rate as f64 * kept) as u64, rules);
    }

    /// Begins recovery from `rate`.
    fn restart(&mut self, now: Time, rate: u64, rules: &RateRules) {
        self.rate = rate.max(rules.min_rate).min(self.ceiling(rules));
        (self.timer_steps, self.byte_steps, self.bytes) = (0, 0, 0);
        (self.last_cut, self.cut_at) = (Some(now), Time::NEVER);
        self.increase_at = now + rules.increase_period;
    }

    /// The counts are of earlier increases, so fast recovery lasts for F of them.
    fn increase(&mut self, rules: &RateRules) {
        let fewer = self.timer_steps.min(self.byte_steps);
        let more = self.timer_steps.max(self.byte_steps);
        let step = match fewer.checked_sub(rules.fast_steps) {
            _ if rules.hyper_by_timer && self.timer_steps > rules.fast_steps => rules.hyper_step,
            Some(beyond) if !rules.hyper_by_timer => {
                rules.hyper_step.saturating_mul(u64::from(beyond) + 1)
            }
            _ if more >= rules.fast_steps => rules.additive_step,
            _ => 0,
        };
        self.target = self.target.saturating_add(step).min(self.ceiling(rules));
        self.rate = (self.rate + self.target).div_ceil(2);
        if self.rate == self.ceiling(rules) {
            self.increase_at = Time::NEVER;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::dcqcn::Dcqcn;

    const LINE: Rate = Rate::from_mbps(100_000);

    fn start(variant: Variant) -> (RateControl, RateRules) {
        let rules = RateRules::resolve(&Dcqcn { variant, ..Dcqcn::default() }).unwrap();
        (RateControl::new(LINE, &rules), rules)
    }

    #[track_caller]
    fn assert_gbps(control: &RateControl, gbps: f64) {
        assert!((control.rate().as_gbps() - gbps).abs() < 1e-8, "{} is not {gbps}", control.rate());
    }

    #[test]
    fn the_paper_recovers_in_five_steps_and_then_adds() {
        let (mut control, rules) = start(Variant::Paper);
        control.on_cnp(Time::ZERO, &rules);
        control.on_cnp(Time::from_us(50), &rules);
        assert_gbps(&control, 25.0);
        control.catch_up(Time::from_us(50 + 5 * 55), &rules);
        let recovered = 50.0 - 25.0 / 32.0;
        assert_gbps(&control, recovered);
        control.catch_up(Time::from_us(50 + 6 * 55), &rules);
        let added = (recovered + 50.04) / 2.0;
        assert_gbps(&control, added);
        control.on_cnp(Time::from_us(50 + 6 * 55), &rules);
        assert_gbps(&control, added * (1.0 - (255.0f64 / 256.0).powi(6) / 2.0));
    }

    #[test]
    fn nvidia_cuts_once_a_period_and_keeps_its_target_through_a_burst() {
        let (mut control, rules) = start(Variant::Nvidia);
        (0..3).for_each(|us| control.on_cnp(Time::from_us(us), &rules));
        let first = 100.0 * (1.0 - 1023.0 / 2048.0);
        assert_gbps(&control, first);
        // Of the four periods to the second cut, the middle two saw a CNP.
        let keep = 1019.0 / 1024.0;
        let alpha = [0.0, 1.0, 1.0, 0.0]
            .iter()
            .fold(1023.0 / 1024.0, |a, cnp| keep * a + (1.0 - keep) * cnp);
        control.catch_up(Time::from_us(303), &rules);
        let second = first * (1.0 - alpha / 2.0);
        assert_gbps(&control, second);
        control.catch_up(Time::from_us(304), &rules);
        assert_gbps(&control, (second + 100.0) / 2.0);
    }

    #[test]
    fn both_counters_past_the_threshold_give_hyper_steps() {
        let (mut control, rules) = start(Variant::Nvidia);
        control.restart(Time::ZERO, 10_000_000_000, &rules);
        control.target = control.rate;
        control.run_timers(Time::from_us(300), &rules);
        assert_eq!(control.target, 10_000_000_000);
        control.on_sent(32_767 * 64, &rules);
        assert_eq!(control.target, 10_005_000_000);
        control.catch_up(Time::from_us(600), &rules);
        assert_eq!(control.target, 10_055_000_000);
    }

    #[test]
    fn how_often_it_is_looked_at_changes_nothing() {
        for variant in [Variant::Nvidia, Variant::Paper] {
            let (mut watched, rules) = start(variant);
            let mut ignored = watched.clone();
            for us in 0..20_000 {
                watched.catch_up(Time::from_us(us), &rules);
                if us % 1777 < 9 && us % 3 == 0 {
                    watched.on_cnp(Time::from_us(us), &rules);
                    ignored.on_cnp(Time::from_us(us), &rules);
                }
            }
            ignored.catch_up(Time::from_us(19_999), &rules);
            assert!(watched.rate() < LINE);
            assert_eq!(format!("{watched:?}"), format!("{ignored:?}"));
        }
    }
}
