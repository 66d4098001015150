//! HPCC (Li et al., SIGCOMM 2019): a rate and a window that follow the switches' telemetry.
//!
//! Each ACK echoes a record from each switch. Against the previous ACK's record, a hop's
//! utilisation is its sending rate over its link's rate, plus its standing queue over the
//! bandwidth-delay product. The highest of them moves U, an average over one base round trip.
//!
//! Each ACK then sets the rate to the reference rate × η / U, plus a step. While U is under η, the
//! first `max_stage` rounds only add the step. The reference takes the rate once a round, so that
//! one queue is not acted on twice.

use super::algorithm::{Ack, Algorithm, Path, Rounds};
use crate::device::{HopRecord, Options};
use crate::scenario::congestion;
use crate::units::Rate;

#[derive(Debug, Clone)]
pub(super) struct Hpcc {
    settings: congestion::Hpcc,
    path: Path,
    rate: Rate,
    reference: Rate,
    utilisation: f64,
    /// The rounds of additive increase so far.
    stage: u64,
    rounds: Rounds,
    previous: Options,
}

impl Hpcc {
    pub fn new(settings: congestion::Hpcc, path: Path) -> Self {
        Self {
            settings,
            path,
            rate: path.line_rate,
            reference: path.line_rate,
            utilisation: 1.0,
            stage: 0,
            rounds: Rounds::default(),
            previous: Options::default(),
        }
    }

    /// A hop's utilisation between two records, and the nanoseconds between them.
    fn hop_utilisation(&self, hop: HopRecord, before: HopRecord) -> Option<(f64, f64)> {
        let auto = (self.path.line_rate.as_bps() / 25_000_000_000).max(1);
        let multiplier = self.settings.int_multiplier.0.map_or(auto, |given| given.0);
        let [sent_unit, queue_unit] = [128 * multiplier, 80 * multiplier];
        let [ns, sent] = hop.since(&before);
        // The header counts whole units of a running total, so their rounding adds noise.
        let sent = (before.sent_bytes % sent_unit + sent) / sent_unit * sent_unit;
        let queued = hop.queued_bytes.min(before.queued_bytes) / queue_unit * queue_unit;
        let link_bps = hop.rate.as_bps() as f64;
        let sending = 8e9 * sent as f64 / ns as f64 / link_bps;
        let standing = queued as f64 * self.path.line_bps() / link_bps / self.path.window as f64;
        (ns > 0).then_some((sending + standing, ns as f64))
    }
}

impl Algorithm for Hpcc {
    fn on_ack(&mut self, ack: &Ack) {
        let ends_round = self.rounds.ends_at(ack);
        let previous = std::mem::replace(&mut self.previous, *ack.options);
        if previous.hops().len() != ack.options.hops().len() {
            return;
        }
        let hops = ack.options.hops().zip(previous.hops());
        let busiest = hops
            .filter_map(|(hop, before)| self.hop_utilisation(hop, before))
            .reduce(|first, next| if next.0 > first.0 { next } else { first });
        let Some((utilisation, ns)) = busiest else { return };
        let weight = (ns / 1000.0 / self.path.base_rtt.as_us()).min(1.0);
        self.utilisation += weight * (utilisation - self.utilisation);

        let load = self.utilisation / self.settings.target_utilisation.0;
        let is_additive = load < 1.0 && self.stage < self.settings.max_stage.0;
        let scaled = self.reference.as_bps() as f64 / if is_additive { 1.0 } else { load };
        let step = self.path.step(self.settings.rate_ai.0, 0.0004);
        self.rate = self.path.bounded(scaled + step, self.settings.min_rate);
        if ends_round {
            self.reference = self.rate;
            self.stage = if is_additive { self.stage + 1 } else { 0 };
        }
    }

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn window(&self) -> Option<u64> {
        Some(self.path.window_at(self.rate))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::cc::algorithm::fixtures::{PATH, ack};
    use crate::units::Time;

    /// An ACK from a hop that has sent at the line rate since time 0, with this queue.
    fn hear(hpcc: &mut Hpcc, [sent_us, now_us]: [u64; 2], queued_bytes: u64) {
        let mut options = Options::of_timestamp(Time::from_us(sent_us));
        let [time_ns, sent_bytes] = [now_us * 1000, now_us * 12_500];
        options.add_hop(HopRecord { time_ns, sent_bytes, queued_bytes, rate: PATH.line_rate });
        hpcc.on_ack(&Ack { options: &options, ..ack(sent_us, now_us) });
    }

    #[test]
    fn a_standing_queue_of_one_window_halves_the_rate_once_a_round() {
        let mut hpcc = Hpcc::new(congestion::Hpcc::default(), PATH);
        hear(&mut hpcc, [0, 20], PATH.window);
        // U is 2. The second ACK is of the same round, so it starts from the same reference.
        for times in [[1, 30], [2, 40]] {
            hear(&mut hpcc, times, PATH.window);
            assert!((hpcc.rate.as_gbps() - (100.0 * 0.95 / 2.0 + 0.04)).abs() < 0.2, "{hpcc:?}");
        }
        hear(&mut hpcc, [20, 50], PATH.window);
        hear(&mut hpcc, [21, 60], PATH.window);
        assert!((hpcc.rate.as_gbps() - (47.54 * 0.95 / 2.0 + 0.04)).abs() < 0.2, "{hpcc:?}");
    }
}
