//! The measured settings that a fit is made to, and the error of the simulation at each.

use crate::experiment::Abort;
use crate::experiment::compare::{Pairing, RunSet, Traffic, is_counter};
use crate::experiment::trial::Runner;
use crate::results::FastTally;
use crate::results::measured::{ChangedKeys, Repeat, SOFT_ROCE, settings_label};
use crate::{Error, Scenario};

/// Added to counts on both sides, so that 0 against 2 is a small error and not an infinite one.
const COUNT_FLOOR: f64 = 20.0;

/// One measured setting.
#[derive(Debug)]
pub(crate) struct FitCase {
    pub(super) name: String,
    pub(super) scenario: Scenario,
    /// The keys that the lab set, which are therefore known.
    settings: ChangedKeys,
    repeats: Vec<Repeat>,
    pub(super) is_soft_roce: bool,
    pub(super) is_held_out: bool,
    /// Its runs so far that had `fast`.
    pub(super) fast: FastTally,
}

/// The scenario with which a measurement is simulated: the measurement's own, or the user's
/// `fabric` with the measurement's traffic.
pub(crate) fn scenario_for(
    fabric: Option<&Scenario>,
    measured: &RunSet,
) -> Result<Scenario, Error> {
    measured.check_measured()?;
    match (fabric, &measured.scenario) {
        (Some(fabric), Some(own))
            if Traffic::of(measured).at(fabric, &measured.points[0]).is_err() =>
        {
            let own = crate::scenario::json(&own.document);
            fabric.with("expect", "[]")?.with_settings(
                &["workloads", "tenants", "stop", "seed"]
                    .map(|key| (key.into(), own[key].to_string()))
                    .into(),
            )
        }
        (Some(scenario), _) | (None, Some(scenario)) => Ok(scenario.clone()),
        (None, None) => Err(Error::new(
            "",
            format!("{} does not say what ran", measured.name),
            "give the scenario that was measured as the first argument",
        )),
    }
}

impl FitCase {
    /// A case for each point of a measurement.
    pub fn all(
        scenario: &Scenario,
        measured: &RunSet,
        is_held_out: bool,
    ) -> Result<Vec<Self>, Error> {
        let traffic = Traffic::of(measured);
        let cases = measured.points.iter().map(|point| {
            Ok(Self {
                name: if point.settings.is_empty() {
                    measured.name.clone()
                } else {
                    format!("{}: {}", measured.name, settings_label(&point.settings))
                },
                scenario: traffic.at(scenario, point)?,
                settings: point.settings.clone(),
                repeats: point.repeats.clone(),
                is_soft_roce: point
                    .devices
                    .iter()
                    .any(|device| device.congestion_control == SOFT_ROCE),
                is_held_out,
                fast: FastTally::default(),
            })
        });
        cases.collect()
    }

    /// The logarithm of simulated over measured, for each metric that both have. `values` are
    /// set in the scenario, except for keys that the lab set.
    pub(super) fn residuals(
        &self,
        runner: &Runner,
        values: &ChangedKeys,
    ) -> Result<Vec<f64>, Abort> {
        let unknown = values
            .iter()
            .filter(|(key, _)| !self.settings.keys().any(|set| set.eq_ignore_ascii_case(key)));
        let scenario =
            self.scenario.with_all(unknown.map(|(key, value)| (key.as_str(), value.as_str())))?;
        let runs =
            [Repeat { result: runner.simulate(&scenario)?.0.into_json(), ..Repeat::default() }];
        self.fast.add([&runs[0].result]);
        let pairing = Pairing::new(&runs, &self.repeats);
        let residuals = pairing.figures().filter_map(|figure| {
            let floor = if is_counter(&figure.metric) { COUNT_FLOOR } else { 1e-9 };
            let measured = figure.measured?.mean;
            // A counter that the lab never saw move would only dilute the other residuals.
            (measured > 0.0).then(|| ((figure.simulated + floor) / (measured + floor)).ln())
        });
        Ok(residuals.collect())
    }
}
