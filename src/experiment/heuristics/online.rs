//! Heuristics that act inside a run.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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

    /// The run is over. `reward` is that since the last observation.
    fn end(&mut self, _result: &RunResult, _reward: f64) -> Result<(), Failure> {
        Ok(())
    }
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
    /// What the protocol's start tells an online heuristic.
    pub(crate) fn parameters(&self) -> Value {
        json!({
            "kind": "online",
            "interval_us": self.interval.as_us(),
            "delay_us": self.delay.as_us(),
            "view": self.view,
        })
    }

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
    let mut simulation = simulation_to_steer(scenario)?;
    let reward = run_steered(&mut simulation, heuristic, control, &|| false, &mut |_, _| {})
        .map_err(expect_refused)?;
    let result = simulation.result();
    heuristic.end(&result, reward).map_err(into_error).map(|()| result)
}

pub(crate) const WHY_EXACT: &str = "nothing may be skipped across an online heuristic's steps";

pub(crate) fn simulation_to_steer(scenario: &Scenario) -> Result<Simulation, Error> {
    Simulation::exact(scenario, 1, WHY_EXACT)
}

/// Runs `simulation` to its end under `heuristic`, and returns the last reward. `on_change` gets
/// the time and the settings of each change that is applied.
pub(crate) fn run_steered(
    simulation: &mut Simulation,
    heuristic: &mut dyn Online,
    control: &Control,
    is_interrupted: &dyn Fn() -> bool,
    on_change: &mut dyn FnMut(Time, &Settings),
) -> Result<f64, Abort> {
    control.check()?;
    let mut pending = VecDeque::<(Time, Settings)>::new();
    let mut next_observation = control.interval;
    let mut observations = 0;
    loop {
        let until = pending.front().map_or(next_observation, |(due, _)| next_observation.min(*due));
        if !simulation.advance_unless(until, &mut || is_interrupted()) {
            return Err(Abort::Interrupted);
        }
        if simulation.has_ended() {
            // Changes that came too late to take effect must still be valid.
            if !pending.is_empty() {
                let mut copy = simulation.clone();
                pending.iter().try_for_each(|(_, settings)| copy.change(settings))?;
            }
            return Ok(simulation.observe(control.view).reward);
        }
        if let Some((_, settings)) = pending.pop_front_if(|(due, _)| *due == until) {
            simulation.change(&settings)?;
            on_change(until, &settings);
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
