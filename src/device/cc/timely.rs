//! TIMELY (Mittal et al., SIGCOMM 2015): a rate that follows the round-trip time, once a round.
//!
//! | The round trip | The rate |
//! |---|---|
//! | Is under `t_low` | Gains a step |
//! | Is over `t_high` | Is multiplied by 1 − β × (1 − `t_high` / round trip) |
//! | Is between them, and not rising | Gains a step |
//! | Is between them, and rising | Is multiplied by 1 − β × gradient |
//!
//! The gradient is the smoothed change in the round trip, over `min_rtt`.

use super::algorithm::{Ack, Algorithm, Path, Rounds};
use crate::scenario::congestion;
use crate::units::{Rate, Time};

/// The weight of the newest change in the round trip.
const SMOOTHING: f64 = 0.875;
/// After so many increases in a row, the step is `rate_hai`.
const INCREASES_BEFORE_HYPER: u32 = 5;

#[derive(Debug, Clone)]
pub(super) struct Timely {
    settings: congestion::Timely,
    path: Path,
    rate: Rate,
    previous_rtt: Option<Time>,
    change_us: f64,
    increases: u32,
    rounds: Rounds,
}

impl Timely {
    pub fn new(settings: congestion::Timely, path: Path) -> Self {
        Self {
            settings,
            path,
            rate: path.line_rate,
            previous_rtt: None,
            change_us: 0.0,
            increases: 0,
            rounds: Rounds::default(),
        }
    }
}

impl Algorithm for Timely {
    fn on_ack(&mut self, ack: &Ack) {
        let Some(rtt) = ack.rtt().filter(|_| self.rounds.ends_at(ack)) else { return };
        let Some(previous) = self.previous_rtt.replace(rtt) else { return };
        self.change_us += SMOOTHING * (rtt.as_us() - previous.as_us() - self.change_us);
        let congestion::Timely { t_low, t_high, beta, min_rtt, .. } = self.settings;
        let excess = match rtt {
            _ if rtt < t_low.0 => 0.0,
            _ if rtt > t_high.0 => 1.0 - t_high.0.as_us() / rtt.as_us(),
            _ => self.change_us / min_rtt.0.as_us(),
        };
        let bps = self.rate.as_bps() as f64;
        let bps = match self.increases {
            _ if excess > 0.0 => bps * (1.0 - beta.0 * excess),
            0..INCREASES_BEFORE_HYPER => bps + self.path.step(self.settings.rate_ai.0, 0.001),
            _ => bps + self.path.step(self.settings.rate_hai.0, 0.005),
        };
        self.increases = if excess > 0.0 { 0 } else { self.increases.saturating_add(1) };
        self.rate = self.path.bounded(bps, self.settings.min_rate);
    }

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::cc::algorithm::fixtures::{PATH, ack};

    /// The rate in Mb/s after rounds with these round trips.
    fn mbps_after(rtts_us: &[u64]) -> u64 {
        let mut timely = Timely::new(congestion::Timely::default(), PATH);
        rtts_us.iter().fold(0, |now, rtt| {
            timely.on_ack(&ack(now, now + rtt));
            now + rtt
        });
        (timely.rate.as_gbps() * 1000.0).round() as u64
    }

    #[test]
    fn each_range_of_round_trips_has_its_rule() {
        assert_eq!(mbps_after(&[10, 45]), 100_000);
        // 1 − 0.8 × (0.875 × 10 / 20)
        assert_eq!(mbps_after(&[50, 60]), 65_000);
        // 1 − 0.8 × (1 − 500 / 1000)
        assert_eq!(mbps_after(&[1000, 1000]), 60_000);
        assert_eq!(mbps_after(&[1000, 1000, 400, 9, 9, 9, 9, 9]), 60_000 + 5 * 100 + 500);
    }
}
