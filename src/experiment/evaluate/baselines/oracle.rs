//! The `oracle` heuristic, which knows a scenario's phases. It shows what adapting can gain there.

use std::collections::VecDeque;

use serde::Deserialize;

use crate::Error;
use crate::experiment::evaluate::suite;
use crate::experiment::heuristics::{Control, Failure, Online, Settings};
use crate::results::Observation;
use crate::scenario::{Source, decode};
use crate::units::Time;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Phase {
    at: Time,
    set: Settings,
}

pub(in crate::experiment) struct Oracle {
    phases: VecDeque<Phase>,
    delay: Time,
}

impl Oracle {
    /// The oracle of the standard suite's scenario of this name.
    pub fn new(name: &str, control: &Control) -> Result<Self, Error> {
        let text = suite::schedule(name).ok_or_else(|| {
            let known =
                Vec::from_iter(suite::all_names().filter(|it| suite::schedule(it).is_some()));
            let remedy = format!("evaluate it on {}", known.join(", "));
            Error::new(
                "--builtin",
                format!("`oracle` does not know the phases of `{name}`"),
                remedy,
            )
        })?;
        Ok(Self { phases: decode(&Source::new(name, text)?.value()?)?, delay: control.delay })
    }
}

impl Online for Oracle {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let in_force_us = observation.time_us + self.delay.as_us();
        let mut settings = Settings::new();
        while let Some(phase) = self.phases.pop_front_if(|next| next.at.as_us() <= in_force_us) {
            settings = settings.followed_by(&phase.set);
        }
        Ok(settings)
    }
}
