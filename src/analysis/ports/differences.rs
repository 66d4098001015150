//! The sums and the ports in which a measurement differs most from simulated runs.

use serde::{Deserialize, Serialize};

use super::features::Scale;
use crate::results::signals::{Signal, Signals};
use crate::units::number::significant;

const MAX_PORTS: usize = 10;
/// A port is listed if it has this much of the distance that a signal can have.
const LEAST_DISTANCE: f64 = 0.002;

/// Every count is for the traffic of one simulated run, on the ports that were measured.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct PortDifferences {
    pub sums: Vec<Difference>,
    /// The ports that differ most, each by the signal in which it does.
    pub ports: Vec<Difference>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Difference {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    pub signal: Signal,
    pub measured: f64,
    /// The mean of the seeds, and their least and greatest.
    pub simulated: f64,
    pub range: [f64; 2],
}

impl Difference {
    fn new(signal: Signal, measured: f64, simulated: impl Iterator<Item = f64> + Clone) -> Self {
        let mean = simulated.clone().sum::<f64>() / simulated.clone().count() as f64;
        let range = [f64::min, f64::max].map(|end| simulated.clone().fold(f64::NAN, end));
        Self { port: None, signal, measured, simulated: mean, range }
    }

    fn rounded(self) -> Self {
        let round = |value| significant(value, 4);
        let [measured, simulated] = [self.measured, self.simulated].map(round);
        Self { measured, simulated, range: self.range.map(round), ..self }
    }

    /// How far the measurement is outside the seeds' range, between square roots.
    fn excess(&self) -> f64 {
        (self.measured.sqrt() - self.measured.clamp(self.range[0], self.range[1]).sqrt()).powi(2)
    }
}

impl PortDifferences {
    /// All the tables have been scaled.
    pub fn of(scale: &Scale, measured: &[Signals], simulated: &[&[Signals]]) -> Self {
        let all: Signals = measured.iter().sum();
        let runs = Vec::from_iter(simulated.iter().map(|run| run.iter().sum::<Signals>()));
        let is_shown = |&(signal, _): &(Signal, f64)| {
            scale.negligible(signal).is_some()
                || [Signal::TxBytes, Signal::PeakQueue].contains(&signal)
        };
        let sums = all.known().filter(is_shown);
        let sums = sums
            .map(|(signal, sum)| Difference::new(signal, sum, runs.iter().map(|run| run[signal])));
        let sums = Vec::from_iter(sums.filter(|sum| sum.measured + sum.simulated > 0.0));
        let of_port = |row: usize| {
            let each =
                sums.iter().filter(|sum| sum.signal != Signal::PeakQueue).filter_map(|sum| {
                    let signal = sum.signal;
                    let runs = simulated.iter().map(|run| run[row][signal]);
                    let own = Difference::new(signal, measured[row].get(signal)?, runs);
                    let whole =
                        sum.measured + sum.simulated + scale.negligible(signal).unwrap_or(0.0);
                    Some((own.excess() / whole, row, own))
                });
            each.filter(|it| it.0 >= LEAST_DISTANCE).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let mut ports = Vec::from_iter(scale.ports.rows().filter_map(of_port));
        ports.sort_by(|a, b| b.0.total_cmp(&a.0));
        let named = |(_, row, own): (f64, usize, Difference)| Difference {
            port: Some(scale.ports.name(row)),
            ..own.rounded()
        };
        let ports = ports.into_iter().take(MAX_PORTS).map(named).collect();
        Self { sums: sums.into_iter().map(Difference::rounded).collect(), ports }
    }
}
