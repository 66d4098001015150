//! Heuristics that act inside a run.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Failure, Settings, failed, refusal};
use crate::experiment::trial::Abort;
use crate::results::{Observation, RunResult, View};
use crate::units::Time;
use crate::{Error, Scenario, Simulation};

/// Of one run, so that one which stalls for simulated minutes still ends soon.
const MOST_STEPS: u64 = 1_000_000;

/// Sees telemetry at a fixed interval, and changes settings. Simulated time waits for it.
pub trait Online {
    /// What it returns is laid over all that it has set before.
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure>;
}

/// How an [`Online`] heuristic is joined to the fabric.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Control {
    /// Between observations. The default is 100 µs.
    pub interval: Time,
    /// From an observation to its changes taking effect. The default is 100 µs.
    pub delay: Time,
    /// What it is shown.
    pub view: View,
}

impl Default for Control {
    fn default() -> Self {
        Self { interval: Time::from_us(100), delay: Time::from_us(100), view: View::Counters }
    }
}

impl Control {
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self.interval < Time::from_us(1) {
            true => Err(Error::new(
                "interval",
                format!("{} is too short", self.interval),
                "give at least 1us",
            )),
            false => Ok(()),
        }
    }
}

/// Runs `scenario` to its end under `heuristic`.
pub fn steer(
    scenario: &Scenario,
    heuristic: &mut dyn Online,
    control: &Control,
) -> Result<RunResult, Error> {
    drive(scenario, heuristic, control, &|| false)
        .map(|simulation| simulation.result())
        .map_err(refusal)
}

/// Gives the simulation once it has ended.
pub(crate) fn drive(
    scenario: &Scenario,
    heuristic: &mut dyn Online,
    control: &Control,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Simulation, Abort> {
    control.check()?;
    let mut simulation = Simulation::new(scenario)?;
    let mut pending = VecDeque::<(Time, Settings)>::new();
    let mut next_look = control.interval;
    let mut steps = 0;
    loop {
        let until = pending.front().map_or(next_look, |(due, _)| next_look.min(*due));
        while simulation.now() < until && !simulation.has_ended() {
            (!is_interrupted()).then(|| simulation.run.step(until)).ok_or(Abort::Interrupted)?;
        }
        if simulation.has_ended() {
            // What came too late to act must still have been possible.
            if !pending.is_empty() {
                let mut copy = simulation.clone();
                pending.iter().try_for_each(|(_, settings)| copy.change(settings))?;
            }
            return Ok(simulation);
        }
        if let Some((_, settings)) = pending.pop_front_if(|(due, _)| *due == until) {
            simulation.change(&settings)?;
            continue;
        }
        if steps == MOST_STEPS {
            return Err(Error::new(
                "",
                format!("the run is not over after the limit of {MOST_STEPS} observations"),
                "lengthen the interval, or give the scenario a `stop`",
            )
            .into());
        }
        let settings = heuristic.act(&simulation.observe(control.view)).map_err(failed)?;
        if !settings.is_empty() {
            pending.push_back((until.saturating_add(control.delay), settings.on_devices()?));
        }
        (next_look, steps) = (next_look.saturating_add(control.interval), steps + 1);
    }
}
