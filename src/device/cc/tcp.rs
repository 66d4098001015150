//! TCP's window and timers (RFCs 5681, 6298 and 6928), as Reno, CUBIC and DCTCP have them.
//!
//! The window starts at ten segments, and gains one for each that is acknowledged until its first
//! cut. There is at most one cut for each window of data.
//!
//! | | Grows each round trip by | A loss multiplies it by | A mark multiplies it by |
//! |---|---|---|---|
//! | Reno | One segment | 1/2 | 1/2 |
//! | CUBIC | As `cubic.rs` says | 0.7 | 0.7 |
//! | DCTCP (RFC 8257) | One segment | 1/2 | 1 − α/2, where α averages the share of bytes marked |
//!
//! A timeout also sets the window to one segment. The first wait after any progress is shorter, and
//! ends in a tail-loss probe (RFC 8985), which is no timeout.

use super::algorithm::{Ack, Algorithm, Loss, LossSignal, Path, Rounds, window_rate};
use super::cubic::{self, Cubic};
use crate::scenario::workload::tcp::TcpVariant;
use crate::traffic::TcpOptions;
use crate::units::{Rate, Time};

const INITIAL_SEGMENTS: f64 = 10.0;
const MIN_SEGMENTS: f64 = 2.0;
/// The weight of each round's share of marks in DCTCP's α.
const ALPHA_GAIN: f64 = 1.0 / 16.0;
/// What Linux adds to two round trips before a tail-loss probe.
const PROBE_MARGIN: Time = Time::from_us(2000);
const MAX_TIMEOUT: Time = Time::from_us(120_000_000);

#[derive(Debug, Clone)]
pub(super) struct Tcp {
    variant: Variant,
    segment_bytes: f64,
    /// The congestion window and the slow-start threshold, in segments.
    window: f64,
    threshold: f64,
    /// When the window was last cut. Packets sent before that neither cut nor grow it.
    last_cut: Time,
    smoothed_rtt_us: f64,
    rtt_deviation_us: f64,
    min_timeout: Time,
}

#[derive(Debug, Clone)]
enum Variant {
    Reno,
    Cubic(Cubic),
    Dctcp(MarkedShare),
}

/// DCTCP's α, and this round's counts.
#[derive(Debug, Clone, Default)]
struct MarkedShare {
    alpha: f64,
    bytes: u64,
    marked_bytes: u64,
    rounds: Rounds,
}

impl MarkedShare {
    fn on_ack(&mut self, ack: &Ack) {
        self.bytes += ack.bytes;
        self.marked_bytes += if ack.is_marked { ack.bytes } else { 0 };
        if self.bytes > 0 && self.rounds.ends_at(ack) {
            self.alpha += ALPHA_GAIN * (self.marked_bytes as f64 / self.bytes as f64 - self.alpha);
            (self.bytes, self.marked_bytes) = (0, 0);
        }
    }
}

impl Tcp {
    /// The path's `base_rtt` stands for the handshake's sample.
    pub fn new(options: TcpOptions, path: Path, min_timeout: Time) -> Self {
        Self {
            variant: match options.variant {
                TcpVariant::Reno => Variant::Reno,
                TcpVariant::Cubic => Variant::Cubic(Cubic::new(options.has_fast_convergence)),
                TcpVariant::Dctcp => {
                    Variant::Dctcp(MarkedShare { alpha: 1.0, ..Default::default() })
                }
            },
            segment_bytes: path.packet_bytes as f64,
            window: INITIAL_SEGMENTS,
            threshold: f64::INFINITY,
            last_cut: Time::ZERO,
            smoothed_rtt_us: path.base_rtt.as_us(),
            rtt_deviation_us: path.base_rtt.as_us() / 2.0,
            min_timeout,
        }
    }

    /// Cuts the window for a loss, or with `None` for a mark.
    fn cut(&mut self, now: Time, loss: Option<LossSignal>) {
        let share = match &mut self.variant {
            Variant::Cubic(cubic) => {
                cubic.on_cut(self.window, loss == Some(LossSignal::Timeout));
                cubic::BETA
            }
            Variant::Dctcp(marked) if loss.is_none() => 1.0 - marked.alpha / 2.0,
            Variant::Reno | Variant::Dctcp(_) => 0.5,
        };
        self.threshold = (share * self.window).max(MIN_SEGMENTS);
        self.window = self.threshold;
        self.last_cut = now;
    }

    fn grow(&mut self, now: Time, segments: f64) {
        let rtt = microseconds(self.smoothed_rtt_us);
        self.window = match &mut self.variant {
            _ if self.window < self.threshold => (self.window + segments).min(self.threshold),
            Variant::Cubic(cubic) => cubic.grown(self.window, segments, now, rtt),
            Variant::Reno | Variant::Dctcp(_) => self.window + segments / self.window,
        };
    }
}

fn microseconds(us: f64) -> Time {
    Time::from_us(1).scaled(us)
}

impl Algorithm for Tcp {
    fn on_ack(&mut self, ack: &Ack) {
        if let Some(rtt) = ack.rtt() {
            let error = rtt.as_us() - self.smoothed_rtt_us;
            self.rtt_deviation_us += (error.abs() - self.rtt_deviation_us) / 4.0;
            self.smoothed_rtt_us += error / 8.0;
        }
        if let Variant::Dctcp(marked) = &mut self.variant {
            marked.on_ack(ack);
        }
        if !ack.is_since(self.last_cut) {
            return;
        }
        // A window that the sender does not use says nothing of the path, so it does not grow.
        let used = (ack.in_flight + ack.bytes) as f64 / self.segment_bytes;
        if ack.is_marked {
            self.cut(ack.now, None);
        } else if 2.0 * used >= self.window.floor() {
            self.grow(ack.now, ack.bytes as f64 / self.segment_bytes);
        }
    }

    fn on_loss(&mut self, loss: &Loss) {
        // Further timeouts in a row leave the threshold as the first set it.
        if loss.sent_at >= self.last_cut && self.window >= MIN_SEGMENTS {
            self.cut(loss.now, Some(loss.signal));
        }
        if loss.signal == LossSignal::Timeout {
            (self.window, self.last_cut) = (1.0, loss.now);
        }
    }

    fn window(&self) -> Option<u64> {
        Some((self.window * self.segment_bytes) as u64)
    }

    fn allowed_rate(&self) -> Option<Rate> {
        Some(window_rate(self.window * self.segment_bytes, self.smoothed_rtt_us))
    }

    /// Adding the silence so far doubles the wait at each timeout.
    fn timeout(&self, silence: Time) -> Time {
        let usual = microseconds(self.smoothed_rtt_us + 4.0 * self.rtt_deviation_us);
        let timeout = usual.max(self.min_timeout);
        match silence {
            Time::ZERO => timeout.min(microseconds(2.0 * self.smoothed_rtt_us) + PROBE_MARGIN),
            _ => timeout.saturating_add(silence).min(MAX_TIMEOUT.max(timeout)),
        }
    }

    fn alpha(&self) -> Option<f64> {
        if let Variant::Dctcp(marked) = &self.variant { Some(marked.alpha) } else { None }
    }
}
