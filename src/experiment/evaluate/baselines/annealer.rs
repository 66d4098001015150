//! Simulated annealing of one ECN ramp for all switches, over throughput, delay and pause time.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::experiment::heuristics::{Context, Control, Failure, Online, Settings};
use crate::results::Observation;

/// A queue of this long counts as much as half of the throughput would.
const DELAY_US: f64 = 100.0;
const FIRST_TEMPERATURE: f64 = 0.1;
const COOLING: f64 = 0.85;
/// The intervals over which a ramp is judged, once it is in force.
const JUDGED: u64 = 2;

/// Kmin, Kmax over Kmin, and Pmax.
type Ramp = [f64; 3];
const BOUNDS: [[f64; 2]; 3] = [[5e3, 4e6], [1.0, 16.0], [0.01, 1.0]];

pub(in crate::experiment) struct Annealer<'a> {
    context: &'a Context,
    dice: Xoshiro256PlusPlus,
    /// The intervals until a change is in force, and those since the last was asked for.
    settling: u64,
    age: u64,
    trying: Ramp,
    accepted: Option<(Ramp, f64)>,
    temperature: f64,
    /// When judging began, with the hosts' bytes and all ports' paused time until then.
    since: [f64; 3],
    deepest_us: f64,
}

impl<'a> Annealer<'a> {
    pub fn new(context: &'a Context, control: &Control) -> Self {
        let kmin = context.kmin_bytes.max(1) as f64;
        let settling = control.delay.as_ps().div_ceil(control.interval.as_ps());
        let trying = [kmin, (context.kmax_bytes as f64 / kmin).max(1.0), context.pmax];
        Self {
            context,
            dice: SeedableRng::seed_from_u64(context.seed),
            settling,
            age: settling,
            trying,
            accepted: None,
            temperature: FIRST_TEMPERATURE,
            since: [0.0; 3],
            deepest_us: 0.0,
        }
    }
}

impl Online for Annealer<'_> {
    fn act(&mut self, Observation { time_us, ports }: &Observation) -> Result<Settings, Failure> {
        let hosts = || ports.iter().filter(|port| port.is_host);
        let now = [
            *time_us,
            hosts().map(|port| port.tx_bytes as f64).sum(),
            ports.iter().map(|port| port.paused_us).sum(),
        ];
        self.age += 1;
        if self.age <= self.settling {
            self.since = now;
            return Ok(Settings::new());
        }
        self.deepest_us = ports
            .iter()
            .map(|port| port.watermark_bytes as f64 / (125.0 * port.rate_gbps))
            .fold(self.deepest_us, f64::max);
        if self.age < self.settling + JUDGED {
            return Ok(Settings::new());
        }
        let [span, bytes, paused] = std::array::from_fn(|index| now[index] - self.since[index]);
        let throughput = bytes / (span * 125.0 * hosts().map(|port| port.rate_gbps).sum::<f64>());
        let utility = throughput
            - self.deepest_us / (self.deepest_us + DELAY_US)
            - paused / (span * hosts().count() as f64);
        // A worse ramp is kept when its loss is small beside the temperature.
        let tolerated = 2.0 * self.temperature * self.dice.random::<f64>();
        let (mut next, _) = *self.accepted.insert(
            self.accepted
                .filter(|(_, best)| utility < best - tolerated)
                .unwrap_or((self.trying, utility)),
        );
        let knob = self.dice.random_range(0..3u32) as usize;
        next[knob] = (next[knob] * if self.dice.random() { 2.0 } else { 0.5 })
            .clamp(BOUNDS[knob][0], BOUNDS[knob][1]);
        (self.trying, self.temperature, self.age, self.since, self.deepest_us) =
            (next, self.temperature * COOLING, 0, now, 0.0);
        Ok(self.context.ecn(next[0] as u64, (next[0] * next[1]) as u64, next[2]))
    }
}
