//! The part of `calibration.json` that a ticket quotes. Earlier releases wrote fewer of its keys.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::outcome::{Effect, WorldEffect};
use crate::analysis::doubts::Doubt;
use crate::experiment::calibrate::fidelity::Fidelity;
use crate::experiment::calibrate::{
    CalibrationStatus, ExactCheck, HeldOut, StressTest, WorldOutcome,
};
use crate::results::FastRuns;

#[derive(Debug, Deserialize)]
pub(crate) struct Advice {
    pub status: CalibrationStatus,
    pub recommended: IndexMap<String, String>,
    objective: String,
    pub(super) held_out_seeds: Vec<u64>,
    held_out: Option<HeldOut>,
    pub(super) robust: Option<bool>,
    #[serde(default)]
    pub(super) doubts: Vec<Doubt>,
    #[serde(default)]
    worlds: Vec<WorldOutcome>,
    #[serde(default)]
    fidelity: Fidelity,
    fast: Option<FastRuns>,
    exact_check: Option<ExactCheck>,
    #[serde(default)]
    stress_tests: Vec<StressTest>,
}

impl Advice {
    /// The error that `fast` aimed for in the held-out runs, if the calibration says so.
    pub fn fast(&self) -> Option<f64> {
        self.fidelity.confirmation
    }

    /// The held-out test of the first scenario, whose own `fast` is `own_fast`.
    pub(super) fn effect(&self, own_fast: Option<f64>) -> Option<Effect> {
        let held_out = self.held_out.as_ref()?;
        let elsewhere = WorldOutcome::first_failing_before(&self.worlds)
            .filter(|_| held_out.shortfalls_before.is_empty() && self.robust == Some(true));
        let stress_seeds = self.stress_tests.first().filter(|_| held_out.stressed.is_some());
        Some(Effect {
            objective: self.objective.clone(),
            change: held_out.effect().change,
            metrics: held_out.effect().metrics.first()?.clone(),
            seeds: stress_seeds.map_or(self.held_out_seeds.len(), |test| test.seeds),
            held_out: true,
            fast: self.fast().or(own_fast).filter(|_| self.fast.is_none_or(FastRuns::has_skipped)),
            exact_check: self.exact_check.clone(),
            stress_tests: self.stress_tests.clone(),
            mends: elsewhere.map_or(&held_out.shortfalls_before[..], |(_, failed)| failed).into(),
            mends_in: elsewhere.map(|(world, _)| world.clone()),
        })
    }

    pub(super) fn worlds(&self) -> Vec<WorldEffect> {
        let effect = |WorldOutcome { world, holds, held_out, .. }: &WorldOutcome| {
            let samples = held_out.iter().flat_map(|test| [test, test.effect()]);
            let shortfalls = samples.flat_map(|sample| &sample.shortfalls_after);
            let broken = IndexSet::<_>::from_iter(shortfalls.map(|each| each.constraint.clone()));
            WorldEffect {
                world: world.clone(),
                holds: *holds,
                change: held_out.as_ref().map(|test| test.effect().change),
                broken: broken.into_iter().collect(),
            }
        };
        self.worlds.iter().map(effect).collect()
    }
}
