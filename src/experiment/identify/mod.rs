//! `identify`: the lab experiments that settle a scenario's doubts.
//!
//! The experiments are simulated as if they had been replayed, and fitted to. A doubt counts as
//! settled only if that fit determines it, and so rules out its alternatives.

mod designs;
mod rack;

use rack::{Design, Rack};
use serde::Serialize;
use serde_json::Value;

use super::compare::RunSet;
use super::fit::{self, DEFAULT_SEEDS, Fit, FitCase, FitOptions, FitStatus, is_configured};
use super::trial::Runner;
use super::{Abort, FORMAT, holdable};
use crate::analysis::doubts::{Doubt, doubts};
use crate::fabric::Fabric;
use crate::interop::devices::export::Probe;
use crate::results::measured::{ChangedKeys, MeasuredPoint, Repeat, SIMULATION};
use crate::results::metrics::Total;
use crate::{Error, Scenario};

/// `identify.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Identification {
    pub format: u32,
    pub hosts: &'static str,
    pub rate: String,
    pub experiments: Vec<Experiment>,
    pub doubts: Vec<TestedDoubt>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Experiment {
    pub name: &'static str,
    pub description: &'static str,
    /// What the lab must set first, by the scenario's keys.
    pub settings: ChangedKeys,
    /// Those of `settings` that the switch's dialect has no near value for.
    #[serde(skip_serializing_if = "ChangedKeys::is_empty")]
    pub cannot_set: ChangedKeys,
    /// Whether host2 and host3 must be cabled to each other.
    pub back_to_back: bool,
    pub duration_us: f64,
    #[serde(skip)]
    pub scenario: Value,
}

#[derive(Debug, Serialize)]
pub(crate) struct TestedDoubt {
    pub key: String,
    pub values: Vec<String>,
    /// The experiment that settles it, and then any whose help that needs.
    pub settled_by: Vec<&'static str>,
    /// Why none does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsettled: Option<&'static str>,
}

/// The experiments that may bear on a scenario's doubts, not yet tried.
pub(crate) struct Candidates {
    rack: Rack,
    /// The switch, if its dialect is known.
    switch: Option<Probe>,
    doubts: Vec<Doubt>,
    designs: Vec<Design>,
}

/// A doubt's key without the override that it is in.
fn bare_key(doubt: &Doubt) -> &str {
    doubt.key.split_once("].").map_or(&doubt.key, |(_, key)| key)
}

fn names(endings: &[&str], doubt: &Doubt) -> bool {
    endings.iter().any(|ending| doubt.key.ends_with(ending))
}

impl Candidates {
    pub fn new(scenario: &Scenario) -> Result<Self, Error> {
        let rack = Rack::like(scenario)?;
        let doubts = doubts(scenario);
        let doubts_message_rate = doubts.iter().any(|doubt| names(&["message_rate"], doubt));
        let mut designs = designs::all(&rack, doubts_message_rate);
        designs.retain(|own| {
            doubts.iter().any(|doubt| names(own.shows, doubt) || names(own.supports, doubt))
        });
        let switch = holdable::device(scenario, &Fabric::resolve(&scenario.document)?, "switch")?;
        let switch = switch.filter(|_| !scenario.document.dialects.is_empty());
        Ok(Self { rack, switch, doubts, designs })
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.designs.iter().map(|design| design.name)
    }

    /// Tries the experiments, and keeps those that help to settle a doubt.
    pub fn identify(&self, runner: &Runner) -> Result<Identification, Abort> {
        runner.add_planned(self.designs.len());
        let tried = runner.map(&self.designs, |design| self.simulate(runner, design))?;
        let (mut experiments, cases): (Vec<_>, Vec<_>) = tried.into_iter().flatten().unzip();
        let options = FitOptions { only: &[], tolerances: &[], seeds: DEFAULT_SEEDS.into() };
        let fit = (!cases.is_empty()).then(|| fit::fit(runner, &cases, options)).transpose()?;
        let designs = self.designs.iter();
        let designs = designs.filter(|own| experiments.iter().any(|kept| kept.name == own.name));
        let designs = Vec::from_iter(designs);
        let doubts =
            Vec::from_iter(self.doubts.iter().map(|own| judge(own, &designs, fit.as_ref())));
        experiments.retain(|own| doubts.iter().any(|doubt| doubt.settled_by.contains(&own.name)));
        let rate = self.rack.rate().to_string();
        Ok(Identification { format: FORMAT, hosts: rack::HOSTS, rate, experiments, doubts })
    }

    fn cannot_set(&self, design: &Design) -> ChangedKeys {
        let is_held = |key: &str, value: &str| {
            let of_switch = self.switch.as_ref().zip(key.strip_prefix("switch."));
            of_switch.is_none_or(|(switch, key)| holdable::holds(switch, key, value))
        };
        design.settings_as_text().into_iter().filter(|(key, value)| !is_held(key, value)).collect()
    }

    /// An experiment and its run as a measurement. `None` if these devices cannot run it without
    /// loss, whose recovery would hide what it is to show.
    fn simulate(
        &self,
        runner: &Runner,
        design: &Design,
    ) -> Result<Option<(Experiment, FitCase)>, Abort> {
        let file = self.rack.scenario(design)?;
        let scenario = Scenario::from_value(design.name, &file)?;
        let run = match runner.simulate(&scenario) {
            Ok((run, _)) if run.is_complete() && run.total(Total::Drops) == 0.0 => run,
            Err(Abort::Interrupted) => return Err(Abort::Interrupted),
            _ => return Ok(None),
        };
        let experiment = Experiment {
            name: design.name,
            description: design.description,
            settings: design.settings_as_text(),
            cannot_set: self.cannot_set(design),
            back_to_back: design.is_back_to_back,
            duration_us: run.total(Total::Duration),
            scenario: file,
        };
        let repeats = vec![Repeat { result: run.into_json(), ..Repeat::default() }];
        let measured = RunSet {
            name: design.name.into(),
            source: SIMULATION.into(),
            scenario: Some(scenario.clone()),
            points: vec![MeasuredPoint { repeats, ..MeasuredPoint::default() }],
        };
        Ok(FitCase::all(&scenario, &measured, false)?.pop().map(|case| (experiment, case)))
    }
}

fn judge(doubt: &Doubt, designs: &[&Design], fit: Option<&Fit>) -> TestedDoubt {
    let key = bare_key(doubt);
    let value = fit.and_then(|fit| fit.values.iter().find(|value| value.key == key));
    let showing = designs.iter().filter(|design| names(design.shows, doubt));
    let supporting = designs.iter().filter(|design| names(design.supports, doubt));
    let is_same_device =
        |value: &&fit::FittedValue| key == doubt.key || value.before == doubt.values[0];
    let unsettled = match value.filter(is_same_device).map(|value| value.status) {
        _ if is_configured(key) => Some("it is a setting: read it from the device, or `import` it"),
        _ if showing.clone().next().is_none() => Some("no experiment shows it on these devices"),
        Some(FitStatus::Fitted) => None,
        Some(FitStatus::NoEffect) => Some("it has no effect on these devices"),
        Some(_) => Some("the experiments cannot tell its values apart on these devices"),
        None => Some("it belongs to other devices than the first host's NIC and switch"),
    };
    let settled_by = showing.chain(supporting).filter(|_| unsettled.is_none());
    TestedDoubt {
        key: doubt.key.clone(),
        values: doubt.values.clone(),
        settled_by: settled_by.map(|design| design.name).collect(),
        unsettled,
    }
}
