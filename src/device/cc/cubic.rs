//! CUBIC's window (RFC 9438), in segments. `tcp.rs` has what it shares with the other variants.
//!
//! After a cut the window follows a cubic curve in time, back to where it was cut and on past it.
//! Where Reno would have grown faster, as it does at a data centre's round trips, the window is
//! Reno's.

use crate::units::Time;

/// The curve's scale, in segments for each second cubed.
const C: f64 = 0.4;
/// The share of the window that a cut keeps.
pub(super) const BETA: f64 = 0.7;

#[derive(Debug, Clone)]
pub(super) struct Cubic {
    has_fast_convergence: bool,
    /// The window at the curve's plateau, and the window before the last cut.
    plateau: f64,
    before_cut: f64,
    /// `None` until congestion avoidance begins, and again after each cut.
    epoch: Option<Epoch>,
}

#[derive(Debug, Clone)]
struct Epoch {
    start: Time,
    seconds_to_plateau: f64,
    /// The window that Reno would have.
    reno_window: f64,
}

impl Cubic {
    pub fn new(has_fast_convergence: bool) -> Self {
        Self { has_fast_convergence, plateau: 0.0, before_cut: 0.0, epoch: None }
    }

    /// After a timeout the curve has no plateau to return to.
    pub fn on_cut(&mut self, window: f64, is_timeout: bool) {
        let gives_way = self.has_fast_convergence && window < self.plateau;
        let share = if gives_way { (1.0 + BETA) / 2.0 } else { 1.0 };
        self.plateau = if is_timeout { 0.0 } else { share * window };
        self.before_cut = window;
        self.epoch = None;
    }

    /// The window once `segments` more have been acknowledged.
    pub fn grown(&mut self, window: f64, segments: f64, now: Time, rtt: Time) -> f64 {
        let epoch = self.epoch.get_or_insert_with(|| {
            self.plateau = self.plateau.max(window);
            let seconds_to_plateau = ((self.plateau - window) / C).cbrt();
            Epoch { start: now, seconds_to_plateau, reno_window: window }
        });
        // With this step, a cut to β gives the same mean window as Reno's cut to a half.
        let is_past_cut = epoch.reno_window >= self.before_cut;
        let step = if is_past_cut { 1.0 } else { 3.0 * (1.0 - BETA) / (1.0 + BETA) };
        epoch.reno_window += step * segments / window;
        let curve = |at: Time| {
            let seconds = (at - epoch.start).as_us() / 1e6 - epoch.seconds_to_plateau;
            C * seconds * seconds * seconds + self.plateau
        };
        if curve(now) < epoch.reno_window {
            return epoch.reno_window.max(window);
        }
        window + (curve(now + rtt).clamp(window, 1.5 * window) - window) * segments / window
    }
}
