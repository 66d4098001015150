//! DCTCP for RoCE: a rate and a window that follow the share of marked packets. It starts at the
//! line rate, with no slow start. TCP's own DCTCP is in `tcp.rs`.
//!
//! Once a round, α moves by g towards the share of that round's packets that were marked. A marked
//! ACK multiplies the rate by 1 − α/2, and further cuts then wait for the ACK of a packet sent
//! since. A round that ends outside that wait adds a step.

use super::algorithm::{Ack, Algorithm, Path, Rounds};
use crate::scenario::congestion;
use crate::units::{Rate, Time};

#[derive(Debug, Clone)]
pub(super) struct Dctcp {
    settings: congestion::Dctcp,
    path: Path,
    rate: Rate,
    alpha: f64,
    marked_bytes: u64,
    /// The bytes that this round's ACKs will cover. `None` before the first ACK.
    round_bytes: Option<u64>,
    /// The time of the last cut, while further ones wait.
    held_since: Option<Time>,
    rounds: Rounds,
}

impl Dctcp {
    pub fn new(settings: congestion::Dctcp, path: Path) -> Self {
        Self {
            settings,
            path,
            rate: path.line_rate,
            alpha: 1.0,
            marked_bytes: 0,
            round_bytes: None,
            held_since: None,
            rounds: Rounds::default(),
        }
    }
}

impl Algorithm for Dctcp {
    fn on_ack(&mut self, ack: &Ack) {
        self.marked_bytes += if ack.is_marked { ack.bytes } else { 0 };
        let ends_round = self.rounds.ends_at(ack);
        if ends_round {
            let mut next_bytes = ack.in_flight + self.path.packet_bytes;
            match self.round_bytes {
                // The first ACK counts in the round that it begins.
                None => next_bytes += ack.bytes,
                Some(bytes) => {
                    let share = std::mem::take(&mut self.marked_bytes) as f64 / bytes as f64;
                    self.alpha += self.settings.g.0 * (share.min(1.0) - self.alpha);
                }
            }
            self.round_bytes = Some(next_bytes);
        }
        self.held_since = self.held_since.filter(|&cut| !ack.is_since(cut));
        let mut bps = self.rate.as_bps() as f64;
        if self.held_since.is_none() && ack.is_marked {
            bps *= 1.0 - self.alpha / 2.0;
            self.held_since = Some(ack.now);
        } else if self.held_since.is_none() && ends_round {
            bps += self.settings.rate_ai.as_bps() as f64;
        }
        self.rate = self.path.bounded(bps, self.settings.min_rate);
    }

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn window(&self) -> Option<u64> {
        Some(self.path.window_at(self.rate))
    }

    fn alpha(&self) -> Option<f64> {
        Some(self.alpha)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::cc::algorithm::fixtures::{PATH, ack};

    #[test]
    fn marks_cut_once_for_each_window_and_a_clean_round_adds_the_step() {
        let mut dctcp = Dctcp::new(congestion::Dctcp::default(), PATH);
        (0..5).for_each(|sent| dctcp.on_ack(&Ack { is_marked: true, ..ack(sent, 10 + sent) }));
        assert_eq!((dctcp.rate, dctcp.window()), (Rate::from_mbps(50_000), Some(62_500)));
        dctcp.on_ack(&ack(10, 20));
        assert_eq!(dctcp.rate, Rate::from_mbps(50_615));
        // Five of the 127 packets of the first round were marked.
        assert!((dctcp.alpha - (15.0 + 5.0 / 127.0) / 16.0).abs() < 1e-12);
    }
}
