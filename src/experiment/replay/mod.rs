//! `rocelab replay`: a scenario run on real NICs, at one setting after another.

mod plan;
pub(crate) mod ramp;
mod repeat;
pub(crate) mod settings;

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use plan::SettingPlan;
pub(crate) use plan::{MAX_REPEATS, Options};

use crate::engine::ReplayRecords;
use crate::lab::Lab;
pub(crate) use crate::lab::coordinator::ReplayError;
use crate::lab::coordinator::{Coordinator, run_command};
use crate::results::measured::{
    ChangedKeys, Measured, MeasuredPoint, Measurement, REPLAY, settings_label,
};
use crate::results::{Finding, RunResult, Status};
use crate::scenario::json;
use crate::{Error, Scenario};

/// Callback for each finished repeat. It gets the numbers of the setting and of the repeat, both
/// from 1, the repeat's recording, and the measurement so far.
pub(crate) type OnRepeatEnd<'a> =
    dyn FnMut([usize; 2], &ReplayRecords, &Measurement) -> Result<(), Error> + 'a;

/// A replay in progress.
pub(crate) struct Replay<'a> {
    pub scenario: &'a Scenario,
    pub lab: &'a Lab,
    pub options: Options,
    pub interrupted: &'a AtomicBool,
    /// Callback for progress lines and warnings.
    pub on_message: &'a dyn Fn(&str),
    /// The repeats so far, by setting. Those of a resumed replay are not measured again.
    pub points: Vec<MeasuredPoint>,
}

impl Replay<'_> {
    fn plan(&self, settings: &ChangedKeys) -> Result<SettingPlan, Error> {
        SettingPlan::new(self.scenario, settings, self.lab, self.options)
    }

    /// Checks every setting before any is run, and returns the lines that `--dry-run` prints.
    pub fn check_settings(
        &self,
        list: &[ChangedKeys],
        is_dry_run: bool,
    ) -> Result<Vec<String>, Error> {
        if list.len().saturating_mul(self.options.repeats) > MAX_REPEATS {
            return Err(Error::new(
                "",
                format!("the replay is over the limit of {MAX_REPEATS} repeats in all"),
                "use fewer settings or repeats",
            ));
        }
        let mut lines = Vec::new();
        for (number, settings) in (1..).zip(list) {
            let plan = self.plan(settings)?;
            if plan.changes_devices && !self.options.allow_commands && !is_dry_run {
                return Err(Error::new(
                    "",
                    format!("{} needs the lab's `apply` command", settings_label(settings)),
                    "pass --allow-commands to let that command change devices, after a look at --dry-run",
                ));
            }
            lines.extend(plan.describe(number, settings, self.lab, self.options)?);
        }
        Ok(lines)
    }

    /// Measures the repeats that this setting still lacks.
    pub fn measure(
        &mut self,
        settings: &ChangedKeys,
        on_repeat_end: &mut OnRepeatEnd,
    ) -> Result<&MeasuredPoint, ReplayError> {
        let index = self
            .points
            .iter()
            .position(|point| point.settings == *settings)
            .unwrap_or(self.points.len());
        let plan = self.plan(settings)?;
        let lab = self.lab;
        if let Some(point) = self.points.get(index).filter(|point| point.setup != plan.setup) {
            let cause = format!(
                "the repeats in --out were measured otherwise: {} then, and {} now",
                point.setup, plan.setup
            );
            return Err(Error::new("", cause, "name another folder").into());
        }
        if self.points.get(index).is_some_and(|point| point.repeats.len() >= self.options.repeats) {
            return Ok(&self.points[index]);
        }
        let resolved = tempfile::NamedTempFile::with_suffix(".json")
            .and_then(|mut file| file.write_all(plan.scenario.to_json().as_bytes()).map(|()| file));
        let resolved = resolved.map_err(|cause| {
            Error::new("", format!("cannot write a temporary file: {cause}"), "check TMPDIR")
        })?;
        let settings_json = json(settings).to_string();
        let path = resolved.path().display().to_string();
        let environment =
            [("ROCELAB_SETTINGS", settings_json.as_str()), ("ROCELAB_SCENARIO", &path)];
        if !plan.changes_devices {
            return self
                .run_repeats(index, settings, &plan, &environment, on_repeat_end)
                .map(|()| &self.points[index]);
        }
        let applied = run_command(lab, "apply", &lab.apply, &environment, || {
            self.interrupted.load(Ordering::Relaxed)
        });
        let measured = applied
            .and_then(|_| self.run_repeats(index, settings, &plan, &environment, on_repeat_end));
        // Even an `apply` that failed may have changed something, and Ctrl-C must not cut this short.
        if let Err(restore_error) =
            run_command(lab, "restore", &lab.restore, &environment, || false)
        {
            if let Err(ReplayError::Refused(first) | ReplayError::Failed(first)) = &measured {
                (self.on_message)(&format!("error: {first}"));
            }
            (self.on_message)(&format!(
                "warning: the devices may still have {}",
                settings_label(settings)
            ));
            return Err(restore_error);
        }
        measured.map(|()| &self.points[index])
    }

    /// Starts the agents, and measures the missing repeats of `points[index]`.
    fn run_repeats(
        &mut self,
        index: usize,
        settings: &ChangedKeys,
        plan: &SettingPlan,
        environment: &[(&str, &str)],
        on_repeat_end: &mut OnRepeatEnd,
    ) -> Result<(), ReplayError> {
        let lab = self.lab;
        let interrupted = self.interrupted;
        let Options { repeats, warm_ups, allow_commands: commands, .. } = self.options;
        let mut coordinator = Coordinator::launch(
            lab,
            &plan.layout,
            &json(&plan.scenario.document).to_string(),
            interrupted,
        )?;
        for number in 1..=warm_ups {
            (self.on_message)(&format!(
                "{}: warm-up {number} of {warm_ups}",
                settings_label(settings)
            ));
            coordinator.repeat(|| Ok(()))?;
        }
        for number in self.points.get(index).map_or(0, |point| point.repeats.len()) + 1..=repeats {
            (self.on_message)(&format!(
                "{}: repeat {number} of {repeats}",
                settings_label(settings)
            ));
            let mut collected = Vec::new();
            let log = coordinator.repeat(|| {
                if commands && !lab.collect.is_empty() {
                    collected.push(run_command(lab, "collect", &lab.collect, environment, || {
                        interrupted.load(Ordering::Relaxed)
                    })?);
                }
                Ok(())
            })?;
            let (repeat, recording, findings) =
                repeat::summarize(&plan.layout, &coordinator.devices, log, &collected);
            if index == self.points.len() {
                let devices = coordinator.devices.clone();
                let findings = coordinator.findings.clone();
                self.points.push(MeasuredPoint {
                    settings: settings.clone(),
                    setup: plan.setup.clone(),
                    devices,
                    repeats: Vec::new(),
                    findings,
                });
            }
            let point = &mut self.points[index];
            point.repeats.push(repeat);
            add_new_findings(&mut point.findings, findings);
            let so_far = self.measurement(false).ok_or_else(|| {
                Error::new("", "the repeats in --out are damaged", "name another folder")
            })?;
            on_repeat_end([index + 1, number], &recording, &so_far).map_err(ReplayError::Failed)?;
        }
        Ok(())
    }

    /// Everything measured so far, with the first setting's median repeat as its result. `None`
    /// before the first repeat.
    pub fn measurement(&self, is_finished: bool) -> Option<Measurement> {
        let first = self.points.first()?;
        let mut result: RunResult =
            serde_json::from_value(first.repeats[first.median_repeat()?].result.clone()).ok()?;
        let mut repeats = self.points.iter().flat_map(|point| &point.repeats);
        result.status = if !is_finished {
            Status::Interrupted
        } else if repeats.all(|repeat| repeat.result["status"] == "complete") {
            Status::Complete
        } else {
            Status::Incomplete
        };
        self.points
            .iter()
            .for_each(|point| add_new_findings(&mut result.findings, point.findings.clone()));
        let measured = Measured {
            source: REPLAY.into(),
            scenario: Some(json(&self.scenario.document)),
            points: self.points.clone(),
            telemetry: None,
        };
        Some(Measurement { result, measured })
    }
}

/// Adds the findings whose code and place are new, since each repeat reports the same ones.
fn add_new_findings(findings: &mut Vec<Finding>, more: Vec<Finding>) {
    for finding in more {
        if !findings.iter().any(|old| (&old.code, &old.place) == (&finding.code, &finding.place)) {
            findings.push(finding);
        }
    }
}
