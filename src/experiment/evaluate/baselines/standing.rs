//! The `standing-queue` heuristic. A burst drains by itself, so marking it only costs throughput.
//! A queue that stands delays all that passes it. So each port marks late until its queue has stood
//! for a while, and then early until the port has been quiet.

use crate::experiment::heuristics::{Context, Failure, Online, Settings};
use crate::results::{Observation, QueueObservation};

/// Kmin and Kmax, as the microseconds that the port takes to send them, and Pmax.
const LATE: [f64; 3] = [25.0, 200.0, 0.01];
const EARLY: [f64; 3] = [4.0, 8.0, 1.0];
/// How long a queue must stand, and how long its port must then be quiet.
const STANDING_US: f64 = 400.0;
const QUIET_US: f64 = 200.0;
/// The utilisations above which a port is busy, and below which it is quiet.
const BUSY: f64 = 0.9;
const QUIET: f64 = 0.5;
/// PFC is to be the safety net alone.
const PFC_ALPHA: u32 = 8;

#[derive(Debug, Clone, Default)]
struct PortState {
    tx_bytes: u64,
    standing_us: f64,
    quiet_us: f64,
    /// `None` until the port has been given a curve.
    marks_early: Option<bool>,
}

impl PortState {
    /// Takes in `span_us` more of the port's life, and returns its curve if that changes.
    fn update(&mut self, queue: &QueueObservation, span_us: f64, per_us: f64) -> Option<[f64; 3]> {
        let sent = queue.tx_bytes - std::mem::replace(&mut self.tx_bytes, queue.tx_bytes);
        let utilisation = sent as f64 / (span_us * per_us);
        let has_queue = queue.watermark_bytes as f64 > EARLY[0] * per_us;
        let lasted = |so_far: f64, goes_on: bool| if goes_on { so_far + span_us } else { 0.0 };
        self.standing_us = lasted(self.standing_us, has_queue && utilisation > BUSY);
        self.quiet_us = lasted(self.quiet_us, !has_queue && utilisation < QUIET);
        let is_early = self.standing_us >= STANDING_US
            || self.marks_early == Some(true) && self.quiet_us < QUIET_US;
        (self.marks_early.replace(is_early) != Some(is_early)).then_some(if is_early {
            EARLY
        } else {
            LATE
        })
    }
}

pub(in crate::experiment) struct StandingQueue<'a> {
    context: &'a Context,
    time_us: f64,
    /// In the order of an observation's ports.
    ports: Vec<PortState>,
}

impl<'a> StandingQueue<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, time_us: 0.0, ports: Vec::new() }
    }
}

impl Online for StandingQueue<'_> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let priority = self.context.priority;
        let mut changes = Vec::new();
        if self.ports.is_empty() {
            self.ports.resize(observation.ports.len(), PortState::default());
            changes.push((format!("switch.queues.{priority}.pfc.alpha"), PFC_ALPHA.to_string()));
        }
        let span_us =
            observation.time_us - std::mem::replace(&mut self.time_us, observation.time_us);
        for (port, state) in observation.ports.iter().zip(&mut self.ports) {
            let per_us = 125.0 * port.rate_gbps;
            let queue = port.queues.iter().find(|queue| queue.priority == priority);
            let Some([kmin, kmax, pmax]) = queue.and_then(|it| state.update(it, span_us, per_us))
            else {
                continue;
            };
            let curve = self.context.ecn((kmin * per_us) as u64, (kmax * per_us) as u64, pmax);
            let on_port = |key| format!("{}:{}:{key}", port.node, port.port);
            changes.extend(curve.iter().map(|(key, value)| (on_port(key), value.to_owned())));
        }
        Ok(changes.into_iter().collect())
    }
}
