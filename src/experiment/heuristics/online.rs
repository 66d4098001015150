//! Heuristics that act inside a run.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::failure::{Failure, expect_refused, into_error};
use crate::experiment::Abort;
use crate::results::{Observation, RunResult, View};
use crate::units::Time;
use crate::{Error, Scenario, Simulation};

/// The limit for one run, so that a run which stalls for simulated minutes still ends soon.
const MAX_OBSERVATIONS: u64 = 1_000_000;

/// Sees telemetry at a fixed interval, and changes settings. Simulated time waits for it.
pub trait Online {
    /// The settings returned are applied on top of all earlier ones.
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure>;
}

/// How an [`Online`] heuristic is joined to the fabric.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Control {
    /// The time between observations. The default is 100 µs.
    pub interval: Time,
    /// The time from an observation to its changes taking effect. The default is 100 µs.
    pub delay: Time,
    /// What the heuristic is shown.
    pub view: View,
}

impl Default for Control {
    fn default() -> Self {
        Self { interval: Time::from_us(100), delay: Time::from_us(100), view: View::Counters }
    }
}

impl Control {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.interval < Time::from_us(1) {
            let cause = format!("{} is too short", self.interval);
            return Err(Error::new("interval", cause, "give at least 1us"));
        }
        Ok(())
    }
}

/// Runs `scenario` to its end under `heuristic`. The run is exact, even if the scenario has `fast`.
pub fn steer(
    scenario: &Scenario,
    heuristic: &mut dyn Online,
    control: &Control,
) -> Result<RunResult, Error> {
    run_steered(scenario, heuristic, control, &|| false)
        .map(|simulation| simulation.result())
        .map_err(expect_refused)
}

pub(crate) fn simulation_to_steer(scenario: &Scenario) -> Result<Simulation, Error> {
    Simulation::exact(scenario, 1, "nothing may be skipped across an online heuristic's steps")
}

/// [`steer`] for a caller that may interrupt it. Returns the ended simulation.
pub(crate) fn run_steered(
    scenario: &Scenario,
    heuristic: &mut dyn Online,
    control: &Control,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Simulation, Abort> {
    control.check()?;
    let mut simulation = simulation_to_steer(scenario)?;
    let mut pending = VecDeque::<(Time, Settings)>::new();
    let mut next_observation = control.interval;
    let mut observations = 0;
    loop {
        let until = pending.front().map_or(next_observation, |(due, _)| next_observation.min(*due));
        while simulation.now() < until && !simulation.has_ended() {
            if is_interrupted() {
                return Err(Abort::Interrupted);
            }
            simulation.run.step(until);
        }
        if simulation.has_ended() {
            // Changes that came too late to take effect must still be valid.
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
        if observations == MAX_OBSERVATIONS {
            return Err(Error::new(
                "",
                format!("the run is not over after the limit of {MAX_OBSERVATIONS} observations"),
                "lengthen the interval, or give the scenario a `stop`",
            )
            .into());
        }
        let settings = heuristic.act(&simulation.observe(control.view)).map_err(into_error)?;
        if !settings.is_empty() {
            pending.push_back((until.saturating_add(control.delay), settings.normalized()?));
        }
        next_observation = next_observation.saturating_add(control.interval);
        observations += 1;
    }
}
