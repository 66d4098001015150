//! Ultra Ethernet's NSCC, as uet-htsim runs it: a window, with no pacing. It acts on each ACK's
//! mark and queueing delay, which is the round trip less the least one seen.
//!
//! | | The delay is under the target | It is not |
//! |---|---|---|
//! | Unmarked | An increase in proportion to the gap, or a fast one after a window with no queue | An increase by a fair share |
//! | Marked | Nothing, since spraying avoids the path | A decrease by the average delay, once a round trip |
//!
//! Increases add up, and reach the window every eight packets. *Quick adapt* overrides all of this
//! after a trim or a very long delay: it shrinks the window to what the last period delivered, and
//! then ignores the marks of the packets that were in flight. Each loss takes a packet from the
//! window. Sizes are bytes on the wire.

use super::algorithm::{Ack, Algorithm, Loss, LossSignal, Path, window_rate};
use crate::scenario::congestion;
use crate::units::{Rate, Time};

/// The gains were chosen for 100 Gb/s and 12 us, and scale with the bandwidth-delay product.
const REFERENCE_BDP: f64 = 150_000.0;
const REFERENCE_RTT_US: f64 = 12.0;
/// The weight of a sample in the average delay.
const DELAY_GAIN: f64 = 0.0125;
/// A delay under this counts as no queue.
const CALM_DELAY_US: f64 = 1.0;
/// The largest window, in bandwidth-delay products.
const MAX_WINDOW_BDPS: f64 = 1.5;

#[derive(Debug, Clone)]
pub(super) struct Nscc {
    path: Path,
    target_us: f64,
    timeout: Time,
    /// The bandwidth-delay product over the reference one.
    scale: f64,
    least_rtt: Time,
    window: f64,
    max_window: f64,
    average_delay_us: f64,
    /// The increase that has yet to reach the window, times the window; and the bytes it is from.
    pending_increase: f64,
    pending_bytes: u64,
    /// When the window last gained its step for each round trip.
    last_step: Time,
    last_decrease: Time,
    /// The bytes acknowledged in a row with no queue.
    calm_bytes: u64,
    is_fast: bool,
    quick_adapt: QuickAdapt,
}

#[derive(Debug, Clone, Default)]
struct QuickAdapt {
    /// Whether a packet has been trimmed since it last fired.
    is_armed: bool,
    period_end: Option<Time>,
    delivered_bytes: u64,
    /// What is left of the bytes that were in flight when it last fired.
    bytes_to_ignore: u64,
}

impl Nscc {
    pub fn new(settings: congestion::Nscc, path: Path, trims: bool, timeout: Time) -> Self {
        let auto_target = path.base_rtt.scaled(if trims { 0.75 } else { 1.0 });
        let bdp = path.line_rate.bytes_in(path.base_rtt) as f64;
        let max_window = (MAX_WINDOW_BDPS * bdp).max(path.packet_bytes as f64);
        let first_window = settings.initial_window.0.map_or(max_window, |size| size.get() as f64);
        Self {
            path,
            target_us: settings.target_delay.0.map_or(auto_target, |given| given.0).as_us(),
            timeout,
            scale: bdp / REFERENCE_BDP,
            least_rtt: path.base_rtt,
            window: first_window.clamp(path.packet_bytes as f64, max_window),
            max_window,
            average_delay_us: 0.0,
            pending_increase: 0.0,
            pending_bytes: 0,
            last_step: Time::ZERO,
            last_decrease: Time::ZERO,
            calm_bytes: 0,
            is_fast: false,
            quick_adapt: QuickAdapt::default(),
        }
    }

    fn set_window(&mut self, window: f64) {
        self.window = window.min(self.max_window).max(self.path.packet_bytes as f64);
    }

    /// The unit of the gains: a packet's payload, scaled.
    fn gain(&self) -> f64 {
        self.path.payload_bytes as f64 * self.scale
    }

    /// Takes in a round trip, and returns its queueing delay in microseconds.
    fn queueing_delay(&mut self, rtt: Time) -> f64 {
        if rtt < self.least_rtt {
            self.least_rtt = rtt;
            self.max_window = MAX_WINDOW_BDPS * self.path.line_rate.bytes_in(rtt) as f64;
        }
        (rtt - self.least_rtt).as_us()
    }

    fn average_in(&mut self, delay_us: f64) {
        self.average_delay_us += DELAY_GAIN * (delay_us - self.average_delay_us);
    }

    /// Runs quick adapt, and returns whether it has taken the place of the usual response.
    fn adapts_quickly(
        &mut self,
        now: Time,
        is_marked: bool,
        delay_us: f64,
        in_flight: u64,
    ) -> bool {
        let state = &mut self.quick_adapt;
        let mut fires = is_marked && state.bytes_to_ignore > 0;
        if !fires && state.period_end.is_none_or(|end| now > end) {
            let delivered = std::mem::take(&mut state.delivered_bytes) as f64;
            let period = self.least_rtt + Time::from_us(1).scaled(self.target_us);
            fires = state.period_end.replace(now + period).is_some()
                && delivered < self.max_window / 8.0
                && (state.is_armed || delay_us > 4.0 * self.target_us);
            if fires {
                (state.is_armed, state.bytes_to_ignore) = (false, in_flight);
                self.set_window(delivered);
            }
        }
        if fires {
            (self.pending_increase, self.pending_bytes) = (0.0, 0);
        }
        fires
    }

    /// For an unmarked ACK whose delay is under the target.
    fn increase(&mut self, bytes: u64, delay_us: f64) {
        let is_calm = delay_us < CALM_DELAY_US;
        self.calm_bytes = if is_calm { self.calm_bytes + bytes } else { 0 };
        self.is_fast = is_calm && (self.is_fast || self.calm_bytes as f64 > self.window);
        if self.is_fast {
            self.window += 0.25 * self.scale * bytes as f64;
        } else {
            let gap = (self.target_us - delay_us) / REFERENCE_RTT_US;
            self.pending_increase += 4.0 * self.gain() * gap * bytes as f64;
        }
    }

    fn decrease(&mut self, now: Time) {
        (self.is_fast, self.calm_bytes) = (false, 0);
        let excess = 1.0 - self.target_us / self.average_delay_us;
        if excess > 0.0 && now - self.last_decrease > self.least_rtt {
            self.window *= (1.0 - 0.8 * excess).max(0.5);
            self.last_decrease = now;
        }
    }

    fn apply_increases(&mut self, now: Time) {
        let is_step_due = now - self.last_step >= self.path.base_rtt;
        if is_step_due || self.pending_bytes > 8 * self.path.packet_bytes {
            let step = if is_step_due { 0.15 * self.gain() } else { 0.0 };
            self.set_window(self.window + self.pending_increase / self.window + step);
            (self.pending_increase, self.pending_bytes) = (0.0, 0);
            self.last_step = if is_step_due { now } else { self.last_step };
        }
    }
}

impl Algorithm for Nscc {
    fn on_ack(&mut self, ack: &Ack) {
        self.pending_bytes += ack.bytes;
        let state = &mut self.quick_adapt;
        state.delivered_bytes += ack.bytes;
        state.bytes_to_ignore = state.bytes_to_ignore.saturating_sub(ack.bytes);
        let sample = ack.rtt().map(|rtt| self.queueing_delay(rtt));
        if let Some(delay_us) = sample {
            // A long delay without a mark was on one path, or in a queue that has drained.
            let is_stray = !ack.is_marked && delay_us > self.target_us;
            self.average_in(if is_stray { self.least_rtt.as_us() / 4.0 } else { delay_us });
        }
        let delay_us = sample.unwrap_or(self.average_delay_us);
        if self.adapts_quickly(ack.now, ack.is_marked, delay_us, ack.in_flight) {
            return;
        }
        match (ack.is_marked, delay_us < self.target_us) {
            (false, true) => self.increase(ack.bytes, delay_us),
            (false, false) => self.pending_increase += 5.0 * self.gain() * ack.bytes as f64,
            (true, true) => {}
            (true, false) => self.decrease(ack.now),
        }
        self.set_window(self.window);
        self.apply_increases(ack.now);
    }

    fn on_loss(&mut self, loss: &Loss) {
        if loss.signal == LossSignal::Trimmed {
            loss.rtt.inspect(|&rtt| _ = self.queueing_delay(rtt));
            self.average_in(self.path.base_rtt.as_us());
            let state = &mut self.quick_adapt;
            state.bytes_to_ignore = state.bytes_to_ignore.saturating_sub(loss.bytes);
            state.is_armed = true;
            if self.adapts_quickly(loss.now, true, 0.0, loss.in_flight) {
                return;
            }
        }
        self.set_window(self.window - loss.bytes as f64);
    }

    fn window(&self) -> Option<u64> {
        Some(self.window as u64)
    }

    fn allowed_rate(&self) -> Option<Rate> {
        Some(window_rate(self.window, self.least_rtt.as_us() + self.average_delay_us))
    }

    /// The timeout is fixed, until eight have passed in silence. It then grows, so that a sender
    /// whose path is gone does not fill the run with resends.
    fn timeout(&self, silence: Time) -> Time {
        self.timeout.max(silence.scaled(1.0 / 8.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::cc::algorithm::fixtures::{PATH, ack};

    fn nscc() -> Nscc {
        Nscc::new(congestion::Nscc::default(), PATH, true, Time::from_us(70))
    }

    fn trim(now_us: u64) -> Loss {
        let now = Time::from_us(now_us);
        let signal = LossSignal::Trimmed;
        Loss { now, signal, sent_at: Time::ZERO, rtt: None, bytes: 1000, in_flight: 50_000 }
    }

    #[test]
    fn after_a_trim_the_window_becomes_what_one_period_delivered() {
        let mut nscc = nscc();
        nscc.on_loss(&trim(10));
        assert_eq!(nscc.window(), Some(187_500 - 1000));
        // The period is the round trip and the target, 17.5 us.
        (11..16).for_each(|now| nscc.on_ack(&Ack { is_marked: true, ..ack(now - 11, now) }));
        nscc.on_loss(&trim(28));
        assert_eq!(nscc.window(), Some(5000));
        // The other packets that were in flight then change nothing.
        (0..49).for_each(|_| nscc.on_loss(&trim(29)));
        assert_eq!(nscc.window(), Some(5000));
        nscc.on_loss(&trim(29));
        assert_eq!(nscc.window(), Some(4000));
    }

    #[test]
    fn a_mark_cuts_only_if_the_delay_is_over_the_target_too() {
        let after = |delay_us: u64| {
            let mut nscc = Nscc { average_delay_us: delay_us as f64, ..nscc() };
            nscc.last_step = Time::from_us(100);
            nscc.on_ack(&Ack { is_marked: true, ..ack(90 - delay_us, 100) });
            nscc.window.round()
        };
        // 1 − 0.8 × (10 − 7.5) / 10, and then the floor of a half.
        assert_eq!([5, 10, 29].map(after), [187_500.0, 150_000.0, 93_750.0]);
    }
}
