//! The `annealer` heuristic: simulated annealing of one RED curve for all switches, over
//! throughput, queueing delay and paused time.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::experiment::heuristics::{Context, Control, Failure, Online, Settings};
use crate::results::Observation;

/// A queueing delay of this length costs as much utility as losing half of the throughput.
const DELAY_US: f64 = 100.0;
const INITIAL_TEMPERATURE: f64 = 0.1;
const COOLING: f64 = 0.85;
/// The intervals over which a candidate is measured, once it is in force.
const MEASURED_INTERVALS: u64 = 2;

/// A RED curve: Kmin in bytes, Kmax over Kmin, and Pmax.
type Curve = [f64; 3];
const BOUNDS: [[f64; 2]; 3] = [[5e3, 4e6], [1.0, 16.0], [0.01, 1.0]];

/// The fabric's counters at one observation.
#[derive(Clone, Copy, Default)]
struct Sample {
    time_us: f64,
    host_tx_bytes: f64,
    /// Summed over all ports.
    paused_us: f64,
}

pub(in crate::experiment) struct Annealer<'a> {
    context: &'a Context,
    rng: Xoshiro256PlusPlus,
    /// The intervals that a change takes to come into force.
    settling: u64,
    /// The intervals since the last change was asked for.
    age: u64,
    candidate: Curve,
    /// The last accepted curve, and its utility.
    accepted: Option<(Curve, f64)>,
    temperature: f64,
    /// The counters when the candidate came into force.
    start: Sample,
    /// The longest queue since then, as the time that it takes to drain.
    peak_delay_us: f64,
}

impl<'a> Annealer<'a> {
    pub fn new(context: &'a Context, control: &Control) -> Self {
        let kmin = context.kmin_bytes.max(1) as f64;
        let settling = control.delay.as_ps().div_ceil(control.interval.as_ps());
        let candidate = [kmin, (context.kmax_bytes as f64 / kmin).max(1.0), context.pmax];
        Self {
            context,
            rng: SeedableRng::seed_from_u64(context.seed),
            settling,
            age: settling,
            candidate,
            accepted: None,
            temperature: INITIAL_TEMPERATURE,
            start: Sample::default(),
            peak_delay_us: 0.0,
        }
    }

    /// Accepts or rejects the candidate, which reached `utility`, and chooses the next one.
    fn anneal(&mut self, utility: f64) {
        // A worse curve is accepted when its loss is small beside the temperature.
        let tolerated = 2.0 * self.temperature * self.rng.random::<f64>();
        let (mut next, _) = *self.accepted.insert(
            self.accepted
                .filter(|(_, accepted)| utility < accepted - tolerated)
                .unwrap_or((self.candidate, utility)),
        );
        let index = self.rng.random_range(0..3u32) as usize;
        let factor = if self.rng.random() { 2.0 } else { 0.5 };
        next[index] = (next[index] * factor).clamp(BOUNDS[index][0], BOUNDS[index][1]);
        self.candidate = next;
        self.temperature *= COOLING;
    }
}

impl Online for Annealer<'_> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let Observation { time_us, ports, .. } = observation;
        let hosts = || ports.iter().filter(|port| port.is_host);
        let now = Sample {
            time_us: *time_us,
            host_tx_bytes: hosts().map(|port| port.tx_bytes as f64).sum(),
            paused_us: ports.iter().map(|port| port.paused_us).sum(),
        };
        self.age += 1;
        if self.age <= self.settling {
            self.start = now;
            return Ok(Settings::new());
        }
        self.peak_delay_us = ports
            .iter()
            .map(|port| port.watermark_bytes as f64 / (125.0 * port.rate_gbps))
            .fold(self.peak_delay_us, f64::max);
        if self.age < self.settling + MEASURED_INTERVALS {
            return Ok(Settings::new());
        }
        let span_us = now.time_us - self.start.time_us;
        let bytes = now.host_tx_bytes - self.start.host_tx_bytes;
        let paused_us = now.paused_us - self.start.paused_us;
        let throughput =
            bytes / (span_us * 125.0 * hosts().map(|port| port.rate_gbps).sum::<f64>());
        let utility = throughput
            - self.peak_delay_us / (self.peak_delay_us + DELAY_US)
            - paused_us / (span_us * hosts().count() as f64);
        self.anneal(utility);
        self.age = 0;
        self.start = now;
        self.peak_delay_us = 0.0;
        let [kmin, kmax_ratio, pmax] = self.candidate;
        Ok(self.context.ecn(kmin as u64, (kmin * kmax_ratio) as u64, pmax))
    }
}
