//! DCQCN's reaction point: when, and by how much, a queue pair's rate is cut and raised.
//!
//! The state is the current rate, a target rate that recovery climbs towards, and α, an estimate of
//! congestion from 0 to 1. Both rates start at the ceiling: the line rate, or the flow's own rate
//! or `rpg_max_rate` if lower. CNPs come from the notification point in `device/nic/cnp.rs`.
//!
//! # Cuts
//!
//! | | `paper` | `nvidia` |
//! |---|---|---|
//! | A cut comes | at each CNP | at a CNP, or deferred to the end of the monitor period |
//! | Before the cut, the target is set to the current rate | always | as the two clamp flags say |
//! | The rate is multiplied by | 1 − α/2 | max(1 − α × 1024 / 2^`rpg_gd`, `rpg_min_dec_fac` %) |
//! | α starts, at the first CNP, from | 1 | `initial_alpha_value` / 1024 |
//! | α becomes (1 − g)α + g | after each cut | at the end of each α period with a CNP other than the first |
//! | α becomes (1 − g)α | after each α period without a CNP | likewise |
//!
//! No cut goes below the minimum rate. `on_first_cnp_nvidia` and `on_later_cnp_nvidia` have the
//! exact time of an `nvidia` cut. That cut sets the target always with `clamp_tgt_rate`. Otherwise
//! it does so only if the byte counter has expired since the last cut or, with
//! `clamp_tgt_rate_after_time_inc`, the increase timer has.
//!
//! # Increases
//!
//! A cut restarts the increase timer and the byte counter, and zeroes the count of each one's
//! expiries. At each expiry of either, the target gains a step, and the rate then moves half way to
//! the target. The step depends on the two counts of earlier expiries:
//!
//! | Counts | Phase | Step |
//! |---|---|---|
//! | Both are under F | Fast recovery | None |
//! | One has reached F | Additive increase | The additive step |
//! | Both have reached F | Hyper increase | The hyper step × (the smaller count − F + 1) |
//!
//! With `hyper_increase: timer`, hyper increase instead begins once the timer's count is above F,
//! and adds one hyper step each time. Increases stop when the rate is back at the ceiling.
//!
//! # Settings
//!
//! | | `paper` | `nvidia` |
//! |---|---|---|
//! | g | `g` | 1 − `dce_tcp_g` / 1024 |
//! | α period | `alpha_timer` | `dce_tcp_rtt` |
//! | Monitor period | | `rate_reduce_monitor_period` |
//! | Minimum rate | `min_rate` | `rpg_min_rate` |
//! | Increase timer | `increase_timer` | `rpg_time_reset` |
//! | Byte counter | `byte_counter` | `rpg_byte_reset` × `rpg_byte_reset_unit` |
//! | F | `fast_recovery_steps` | `rpg_threshold` |
//! | Additive step, hyper step | `rate_ai`, `rate_hai` | `rpg_ai_rate`, `rpg_hai_rate` |
//!
//! `nvidia` is the default variant, and `docs/settings.md` has each setting's default.
//!
//! No timer is scheduled with the engine. Timers are caught up when the queue pair is next touched,
//! and the result does not depend on when that is.

use crate::device::power;
use crate::fabric::dcqcn::{ReactionPointRules, TargetClamp};
use crate::scenario::dcqcn::Variant;
use crate::units::{ByteTime, Rate, Time};

/// The DCQCN state of one queue pair. Rates are in bits a second. The fields that every packet
/// reads come first.
#[derive(Debug, Clone)]
#[repr(C)]
pub(crate) struct ReactionPoint {
    /// The sooner of `increase_at` and `cut_at`.
    next_timer: Time,
    /// When the increase timer expires, or `Time::NEVER` while the rate is at its ceiling.
    increase_at: Time,
    /// `rate` as the time for one byte.
    byte_time: ByteTime,
    /// The bytes sent since the last cut, or since the byte counter last expired.
    byte_counter: u64,
    rate: u64,
    target: u64,
    /// The line rate, or the flow's own rate if that is lower.
    line_rate: u64,
    /// The time of a cut that waits for the end of the monitor period, or `Time::NEVER`.
    cut_at: Time,
    /// When the monitor period began: at the last cut or, until a periodic one, at the first CNP.
    /// `None` before the first CNP.
    monitor_start: Option<Time>,
    alpha: f64,
    alpha_period_start: Time,
    cnp_in_alpha_period: bool,
    /// Whether the rate is doubled until `next_timer`: see [`Self::refill`].
    is_refilling: bool,
    /// Whether the rate has yet to reach its ceiling since [`Self::halve`].
    is_restarting: bool,
    /// The expiries of the increase timer and of the byte counter since the last cut.
    timer_expiries: u32,
    byte_expiries: u32,
}

impl ReactionPoint {
    pub fn new(line_rate: Rate, rules: &ReactionPointRules) -> Self {
        let rate = line_rate.min(rules.max_rate);
        Self {
            next_timer: Time::NEVER,
            increase_at: Time::NEVER,
            byte_time: rate.byte_time(),
            byte_counter: 0,
            rate: rate.as_bps(),
            target: rate.as_bps(),
            line_rate: line_rate.as_bps(),
            cut_at: Time::NEVER,
            monitor_start: None,
            alpha: rules.initial_alpha,
            alpha_period_start: Time::ZERO,
            cnp_in_alpha_period: false,
            is_refilling: false,
            is_restarting: false,
            timer_expiries: 0,
            byte_expiries: 0,
        }
    }

    pub fn on_cnp(&mut self, now: Time, rules: &ReactionPointRules) {
        self.catch_up(now, rules);
        if self.monitor_start.is_none() {
            self.alpha = rules.initial_alpha;
            self.alpha_period_start = now;
        }
        match (rules.variant, self.monitor_start) {
            (Variant::Paper, _) => self.on_cnp_paper(now, rules),
            (Variant::Nvidia, None) => self.on_first_cnp_nvidia(now, rules),
            (Variant::Nvidia, Some(monitor_start)) => {
                self.on_later_cnp_nvidia(now, monitor_start, rules)
            }
        }
        self.run_timers(now, rules);
    }

    /// Cuts the rate at once, then raises α and restarts the α period.
    fn on_cnp_paper(&mut self, now: Time, rules: &ReactionPointRules) {
        self.cut(now, rules);
        self.alpha = rules.one_minus_g * self.alpha + (1.0 - rules.one_minus_g);
        self.alpha_period_start = now;
    }

    /// A queue pair's first CNP sets both rates to `rate_to_set_on_first_cnp`, if that is given.
    /// Otherwise it cuts at once or, with `cut_timing: periodic`, one monitor period later. It does
    /// not raise α.
    fn on_first_cnp_nvidia(&mut self, now: Time, rules: &ReactionPointRules) {
        if let Some(rate) = rules.rate_on_first_cnp {
            self.start_recovery(now, rate, rules);
            self.target = self.rate;
        } else if rules.periodic_cuts {
            self.monitor_start = Some(now);
            self.cut_at = now + rules.monitor_period;
        } else {
            self.cut(now, rules);
        }
    }

    /// Schedules a later CNP's cut: for `now` if a monitor period has passed since the last cut,
    /// and otherwise for the end of that period. With `cut_timing: periodic`, the cut always waits
    /// for the next whole number of monitor periods. CNPs that wait for one time make one cut.
    fn on_later_cnp_nvidia(&mut self, now: Time, monitor_start: Time, rules: &ReactionPointRules) {
        self.update_alpha(now, rules);
        self.cnp_in_alpha_period = true;
        let periods_passed = if rules.periodic_cuts {
            (now - monitor_start).as_ps() / rules.monitor_period.as_ps()
        } else {
            0
        };
        self.cut_at = now.max(monitor_start + rules.monitor_period * (periods_passed + 1));
    }

    /// Slow restart's deep cut, after a loss. It halves the rate and the target, and rules out
    /// hyper increase until the rate is back at its ceiling.
    pub fn halve(&mut self, now: Time, rules: &ReactionPointRules) {
        const LEAST_GAP: Time = Time::from_us(300);
        self.catch_up(now, rules);
        match self.monitor_start {
            Some(last_cut) if now - last_cut < LEAST_GAP => return,
            Some(_) => {}
            None => self.alpha_period_start = now,
        }
        self.start_recovery(now, self.rate / 2, rules);
        self.target = self.rate;
        self.is_restarting = true;
        self.update_cached();
    }

    /// The multiplicative decrease.
    fn cut(&mut self, now: Time, rules: &ReactionPointRules) {
        self.update_alpha(now, rules);
        let clamps_target = match rules.clamp {
            TargetClamp::Always => true,
            TargetClamp::AfterAnyIncrease => self.byte_expiries > 0 || self.timer_expiries > 0,
            TargetClamp::AfterByteIncrease => self.byte_expiries > 0,
        };
        if clamps_target {
            self.target = self.rate;
        }
        // `cut_gain` is 1/2 for `paper`, and 1024 / 2^rpg_gd for `nvidia`.
        let factor = (1.0 - self.alpha * rules.cut_gain).max(rules.min_cut_factor);
        self.start_recovery(now, (self.rate as f64 * factor) as u64, rules);
    }

    /// Sets the rate, and restarts the increase timer and the byte counter.
    fn start_recovery(&mut self, now: Time, rate: u64, rules: &ReactionPointRules) {
        self.rate = rate.max(rules.min_rate).min(self.ceiling(rules));
        self.monitor_start = Some(now);
        self.cut_at = Time::NEVER;
        self.increase_at = now + rules.increase_period;
        self.byte_counter = 0;
        self.timer_expiries = 0;
        self.byte_expiries = 0;
    }

    /// Applies the α periods that have ended. Only the first of them can have seen a CNP.
    fn update_alpha(&mut self, now: Time, rules: &ReactionPointRules) {
        let periods = (now - self.alpha_period_start).as_ps() / rules.alpha_period.as_ps();
        if periods > 0 {
            let saw_cnp = std::mem::take(&mut self.cnp_in_alpha_period);
            let gain = if saw_cnp { 1.0 - rules.one_minus_g } else { 0.0 };
            self.alpha =
                (rules.one_minus_g * self.alpha + gain) * power(rules.one_minus_g, periods - 1);
            self.alpha_period_start += rules.alpha_period * periods;
        }
    }

    /// Runs the byte counter, which counts whole frames while the rate is below its ceiling.
    #[inline]
    pub fn on_sent(&mut self, frame_bytes: u32, rules: &ReactionPointRules) {
        if self.increase_at != Time::NEVER {
            self.byte_counter += u64::from(frame_bytes);
            if self.byte_counter >= rules.increase_bytes {
                self.byte_counter = 0;
                self.increase(rules);
                self.byte_expiries = self.byte_expiries.saturating_add(1);
                self.update_cached();
            }
        }
    }

    /// Applies the cuts and timer increases that are due by `now`.
    #[inline]
    pub fn catch_up(&mut self, now: Time, rules: &ReactionPointRules) {
        if self.next_timer <= now {
            self.run_timers(now, rules);
        }
    }

    /// A deferred cut that is due at the same time as an increase comes first, and so cancels it.
    #[inline(never)]
    fn run_timers(&mut self, now: Time, rules: &ReactionPointRules) {
        self.is_refilling = false;
        while self.increase_at.min(self.cut_at) <= now {
            if self.cut_at <= self.increase_at {
                self.cut(self.cut_at, rules);
                continue;
            }
            self.increase_at += rules.increase_period;
            self.increase(rules);
            self.timer_expiries = self.timer_expiries.saturating_add(1);
        }
        self.update_cached();
    }

    /// One increase. The caller counts the expiry afterwards, so fast recovery lasts for F of them.
    fn increase(&mut self, rules: &ReactionPointRules) {
        self.target = self.target.saturating_add(self.target_step(rules)).min(self.ceiling(rules));
        self.rate = (self.rate + self.target).div_ceil(2);
        if self.rate == self.ceiling(rules) {
            self.increase_at = Time::NEVER;
            self.is_restarting = false;
        }
    }

    /// The target's gain at an increase: hyper, additive, or none in fast recovery.
    fn target_step(&self, rules: &ReactionPointRules) -> u64 {
        let threshold = rules.fast_recovery_steps;
        let smaller = self.timer_expiries.min(self.byte_expiries);
        let larger = self.timer_expiries.max(self.byte_expiries);
        if self.is_restarting {
            rules.additive_step
        } else if rules.hyper_by_timer && self.timer_expiries > threshold {
            rules.hyper_step
        } else if !rules.hyper_by_timer && smaller >= threshold {
            rules.hyper_step.saturating_mul(u64::from(smaller - threshold) + 1)
        } else if larger >= threshold {
            rules.additive_step
        } else {
            0
        }
    }

    /// Continues under new rules. A rate that was at the old ceiling, or is above the new one,
    /// moves to the new ceiling.
    pub fn reconfigure(&mut self, now: Time, old: &ReactionPointRules, new: &ReactionPointRules) {
        self.catch_up(now, old);
        self.update_alpha(now, old);
        let ceiling = self.ceiling(new);
        if self.increase_at == Time::NEVER || self.rate >= ceiling {
            self.rate = ceiling;
            self.target = ceiling;
            self.increase_at = Time::NEVER;
        }
        self.update_cached();
    }

    /// Moves every timer on by the time from `since` to `now`.
    pub fn postpone(&mut self, since: Time, now: Time, rules: &ReactionPointRules) {
        let Some(monitor_start) = self.monitor_start else { return };
        self.catch_up(since, rules);
        let later = self.monitor_start.unwrap_or(monitor_start).max(self.alpha_period_start);
        let delay = now.saturating_sub(since.max(later));
        let times = [&mut self.increase_at, &mut self.cut_at, &mut self.alpha_period_start];
        for time in times.into_iter().chain(&mut self.monitor_start) {
            *time = time.saturating_add(delay);
        }
        self.update_cached();
    }

    /// Sends at twice the rate for `length`, while the timers wait. A CNP ends it.
    pub fn refill(&mut self, now: Time, length: Time, rules: &ReactionPointRules) {
        self.catch_up(now, rules);
        if self.increase_at == Time::NEVER {
            return;
        }
        for time in [&mut self.increase_at, &mut self.cut_at] {
            *time = time.saturating_add(length);
        }
        (self.is_refilling, self.next_timer) = (true, now + length);
        self.update_cached();
    }

    /// Runs the byte counter and the timers in their order, for frames sent at an even pace.
    pub fn on_skipped(
        &mut self,
        [since, now]: [Time; 2],
        frames: u64,
        frame_bytes: u32,
        rules: &ReactionPointRules,
    ) {
        let mut sent = 0;
        while sent < frames && self.increase_at != Time::NEVER {
            let to_expiry = rules.increase_bytes.saturating_sub(self.byte_counter);
            let batch = to_expiry.div_ceil(frame_bytes.into()).clamp(1, frames - sent);
            sent += batch;
            self.catch_up(since + (now - since).scaled(sent as f64 / frames as f64), rules);
            self.byte_counter += (batch - 1) * u64::from(frame_bytes);
            self.on_sent(frame_bytes, rules);
        }
    }

    /// Recomputes the two fields that are derived for the packet path.
    fn update_cached(&mut self) {
        if self.is_refilling {
            self.byte_time = Rate::from_bps((2 * self.rate).min(self.line_rate)).byte_time();
            return;
        }
        self.next_timer = self.increase_at.min(self.cut_at);
        self.byte_time = Rate::from_bps(self.rate).byte_time();
    }

    fn ceiling(&self, rules: &ReactionPointRules) -> u64 {
        self.line_rate.min(rules.max_rate.as_bps())
    }

    pub fn rate(&self) -> Rate {
        Rate::from_bps(self.rate)
    }

    /// α at `now`, or `None` before the first CNP. The caller has caught up to `now`.
    pub fn alpha(&self, now: Time, rules: &ReactionPointRules) -> Option<f64> {
        self.monitor_start?;
        let mut present = self.clone();
        present.update_alpha(now.max(self.alpha_period_start), rules);
        Some(present.alpha)
    }

    pub fn line_rate(&self) -> Rate {
        Rate::from_bps(self.line_rate)
    }

    #[inline]
    pub fn byte_time(&self) -> ByteTime {
        self.byte_time
    }

    #[inline]
    pub fn next_increase(&self) -> Time {
        self.increase_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::dcqcn::Dcqcn;

    const LINE: Rate = Rate::from_mbps(100_000);

    fn start(variant: Variant) -> (ReactionPoint, ReactionPointRules) {
        let rules = ReactionPointRules::resolve(&Dcqcn { variant, ..Dcqcn::default() }).unwrap();
        (ReactionPoint::new(LINE, &rules), rules)
    }

    #[track_caller]
    fn assert_gbps(point: &ReactionPoint, gbps: f64) {
        assert!((point.rate().as_gbps() - gbps).abs() < 1e-8, "{} is not {gbps}", point.rate());
    }

    #[test]
    fn the_paper_recovers_in_five_steps_and_then_adds() {
        let (mut point, rules) = start(Variant::Paper);
        point.on_cnp(Time::ZERO, &rules);
        point.on_cnp(Time::from_us(50), &rules);
        assert_gbps(&point, 25.0);
        point.catch_up(Time::from_us(50 + 5 * 55), &rules);
        let recovered = 50.0 - 25.0 / 32.0;
        assert_gbps(&point, recovered);
        point.catch_up(Time::from_us(50 + 6 * 55), &rules);
        let added = (recovered + 50.04) / 2.0;
        assert_gbps(&point, added);
        point.on_cnp(Time::from_us(50 + 6 * 55), &rules);
        assert_gbps(&point, added * (1.0 - (255.0f64 / 256.0).powi(6) / 2.0));
    }

    #[test]
    fn nvidia_cuts_once_a_period_and_keeps_its_target_through_a_burst() {
        let (mut point, rules) = start(Variant::Nvidia);
        (0..3).for_each(|us| point.on_cnp(Time::from_us(us), &rules));
        let first = 100.0 * (1.0 - 1023.0 / 2048.0);
        assert_gbps(&point, first);
        // Of the four periods to the second cut, the middle two saw a CNP.
        let keep = 1019.0 / 1024.0;
        let alpha = [0.0, 1.0, 1.0, 0.0]
            .iter()
            .fold(1023.0 / 1024.0, |a, cnp| keep * a + (1.0 - keep) * cnp);
        point.catch_up(Time::from_us(303), &rules);
        let second = first * (1.0 - alpha / 2.0);
        assert_gbps(&point, second);
        point.catch_up(Time::from_us(304), &rules);
        assert_gbps(&point, (second + 100.0) / 2.0);
    }

    #[test]
    fn both_counters_past_the_threshold_give_hyper_steps() {
        let (mut point, rules) = start(Variant::Nvidia);
        point.start_recovery(Time::ZERO, 10_000_000_000, &rules);
        point.target = point.rate;
        point.run_timers(Time::from_us(300), &rules);
        assert_eq!(point.target, 10_000_000_000);
        point.on_sent(32_767 * 64, &rules);
        assert_eq!(point.target, 10_005_000_000);
        point.catch_up(Time::from_us(600), &rules);
        assert_eq!(point.target, 10_055_000_000);
    }

    #[test]
    fn a_refill_doubles_the_rate_and_delays_the_timer() {
        let (mut point, rules) = start(Variant::Nvidia);
        point.start_recovery(Time::ZERO, 10_000_000_000, &rules);
        point.run_timers(Time::ZERO, &rules);
        point.refill(Time::ZERO, Time::from_us(100), &rules);
        for (us, ns_a_kilobyte) in [(99, 400), (100, 800), (399, 800)] {
            point.catch_up(Time::from_us(us), &rules);
            assert_eq!(point.byte_time().of(1000), Time::from_ns(ns_a_kilobyte), "{us}");
        }
        assert_eq!(point.next_increase(), Time::from_us(400));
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
