//! A scenario on real NICs, at one setting after another.

pub(crate) mod ramp;
mod repeat;
pub(crate) mod settings;

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::Recording;
pub(crate) use crate::lab::coordinator::Stop;
use crate::lab::coordinator::{self, Coordinator, quoted, run_command};
use crate::lab::{Lab, Layout};
use crate::results::measured::{Measured, Measurement, Point, REPLAY, Settings, label};
use crate::results::{Finding, RunResult, Status};
use crate::scenario::json;
use crate::{Error, Scenario};

/// Of all settings together. `result.json` holds them all, and is written after each.
pub(super) const MOST_REPEATS: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    pub repeats: usize,
    pub warm_ups: usize,
    pub verify: bool,
    /// Whether the lab's own commands may be run.
    pub commands: bool,
}

/// Told of a repeat as it ends, with its point and its own number from 1, and all that there is so far.
pub(crate) type OnRepeatEnd<'a> =
    dyn FnMut([usize; 2], &Recording, &Measurement) -> Result<(), Error> + 'a;

pub(crate) struct Replay<'a> {
    pub scenario: &'a Scenario,
    pub lab: &'a Lab,
    pub options: Options,
    pub interrupted: &'a AtomicBool,
    pub say: &'a dyn Fn(&str),
    /// Those that are here already are not measured again.
    pub points: Vec<Point>,
}

/// One setting, checked and ready.
struct Plan {
    scenario: Scenario,
    layout: Layout,
    setup: String,
    changes_devices: bool,
}

impl Replay<'_> {
    fn plan(&self, settings: &Settings) -> Result<Plan, Error> {
        let scenario = self.scenario.with_settings(settings)?;
        let layout = Layout::new(&scenario.document, self.lab.buffer, self.options.verify)
            .map_err(|error| scenario.locate(error))?;
        if self.options.verify && scenario.document.stop.is_some() {
            return Err(scenario.locate(Error::new(
                "stop",
                "a run that is cut short cannot be verified",
                "remove it, or --verify",
            )));
        }
        let old = &self.scenario.document;
        let new = &scenario.document;
        let changes_devices = (&old.switch, &old.nic, &old.overrides, &old.routing, &old.topology)
            != (&new.switch, &new.nic, &new.overrides, &new.routing, &new.topology);
        if changes_devices && self.lab.apply.is_empty() {
            return Err(Error::new(
                "",
                format!("{} changes devices, and rocelab never does that itself", label(settings)),
                "give your own `apply` and `restore` commands in the lab file",
            ));
        }
        Ok(Plan { scenario, setup: self.lab.setup(&layout)?, layout, changes_devices })
    }

    /// What would be run for these settings. Whatever is wrong with one is found here, before any is run.
    pub fn rehearse(&self, list: &[Settings], is_dry: bool) -> Result<Vec<String>, Error> {
        if list.len().saturating_mul(self.options.repeats) > MOST_REPEATS {
            return Err(Error::new(
                "",
                format!("that is over the limit of {MOST_REPEATS} repeats in all"),
                "use fewer settings or repeats",
            ));
        }
        let lab = self.lab;
        let mut lines = Vec::new();
        for (number, settings) in (1..).zip(list) {
            let plan = self.plan(settings)?;
            if plan.changes_devices && !self.options.commands && !is_dry {
                return Err(Error::new(
                    "",
                    format!("{} needs the lab's `apply` command", label(settings)),
                    "pass --allow-commands to let it change devices, after a look at --dry-run",
                ));
            }
            let allowed = if self.options.commands { "" } else { "  # only with --allow-commands" };
            let own = |name, words: &[String], runs: bool| {
                (runs && !words.is_empty()).then(|| format!("  {name}: {}{allowed}", quoted(words)))
            };
            lines.push(format!(
                "Setting {number}: {}; {} to warm up and {} to measure",
                label(settings),
                self.options.warm_ups,
                self.options.repeats
            ));
            lines.extend(own("apply", &lab.apply, plan.changes_devices));
            lines.extend(
                coordinator::commands(lab, &plan.layout)?
                    .iter()
                    .map(|[host, devices, command]| format!("  {host} on {devices}: {command}")),
            );
            lines.extend(own("collect", &lab.collect, true).into_iter().chain(own(
                "restore",
                &lab.restore,
                plan.changes_devices,
            )));
        }
        Ok(lines)
    }

    /// Makes the repeats that this setting still lacks.
    pub fn measure(&mut self, settings: &Settings, keep: &mut OnRepeatEnd) -> Result<&Point, Stop> {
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
        let listed = json(settings).to_string();
        let path = resolved.path().display().to_string();
        let variables = [("ROCELAB_SETTINGS", listed.as_str()), ("ROCELAB_SCENARIO", &path)];
        if !plan.changes_devices {
            return self
                .make_repeats(index, settings, &plan, &variables, keep)
                .map(|()| &self.points[index]);
        }
        let applied = run_command(lab, "apply", &lab.apply, &variables, || {
            self.interrupted.load(Ordering::Relaxed)
        });
        let measured =
            applied.and_then(|_| self.make_repeats(index, settings, &plan, &variables, keep));
        // Even an `apply` that failed may have changed something, and Ctrl-C must not cut this short.
        if let Err(restoring) = run_command(lab, "restore", &lab.restore, &variables, || false) {
            if let Err(Stop::Refused(first) | Stop::Broken(first)) = &measured {
                (self.say)(&format!("error: {first}"));
            }
            (self.say)(&format!("warning: the devices may still have {}", label(settings)));
            return Err(restoring);
        }
        measured.map(|()| &self.points[index])
    }

    fn make_repeats(
        &mut self,
        index: usize,
        settings: &Settings,
        plan: &Plan,
        variables: &[(&str, &str)],
        keep: &mut OnRepeatEnd,
    ) -> Result<(), Stop> {
        let lab = self.lab;
        let interrupted = self.interrupted;
        let Options { repeats, warm_ups, commands, .. } = self.options;
        let mut crew = Coordinator::launch(
            lab,
            &plan.layout,
            &json(&plan.scenario.document).to_string(),
            interrupted,
        )?;
        for number in 1..=warm_ups {
            (self.say)(&format!("{}: warm-up {number} of {warm_ups}", label(settings)));
            crew.repeat(|| Ok(()))?;
        }
        for number in self.points.get(index).map_or(0, |point| point.repeats.len()) + 1..=repeats {
            (self.say)(&format!("{}: repeat {number} of {repeats}", label(settings)));
            let mut collected = Vec::new();
            let take = crew.repeat(|| {
                if commands && !lab.collect.is_empty() {
                    collected.push(run_command(lab, "collect", &lab.collect, variables, || {
                        interrupted.load(Ordering::Relaxed)
                    })?);
                }
                Ok(())
            })?;
            let (repeat, recording, findings) =
                repeat::digest(&plan.layout, &crew.devices, take, &collected);
            if index == self.points.len() {
                let devices = crew.devices.clone();
                let findings = crew.findings.clone();
                self.points.push(Point {
                    settings: settings.clone(),
                    setup: plan.setup.clone(),
                    devices,
                    repeats: Vec::new(),
                    findings,
                });
            }
            let point = &mut self.points[index];
            point.repeats.push(repeat);
            add_new(&mut point.findings, findings);
            let so_far = self.measurement(false).ok_or_else(|| {
                Error::new("", "the repeats in --out are damaged", "name another folder")
            })?;
            keep([index + 1, number], &recording, &so_far).map_err(Stop::Broken)?;
        }
        Ok(())
    }

    /// Its result is the first setting's median repeat. `None` until there is one.
    pub fn measurement(&self, is_whole: bool) -> Option<Measurement> {
        let first = self.points.first()?;
        let mut result: RunResult =
            serde_json::from_value(first.repeats[first.typical()?].result.clone()).ok()?;
        let mut repeats = self.points.iter().flat_map(|point| &point.repeats);
        result.status =
            match (is_whole, repeats.all(|repeat| repeat.result["status"] == "complete")) {
                (false, _) => Status::Interrupted,
                (true, all_complete) => {
                    if all_complete {
                        Status::Complete
                    } else {
                        Status::Incomplete
                    }
                }
            };
        self.points.iter().for_each(|point| add_new(&mut result.findings, point.findings.clone()));
        let measured = Measured {
            source: REPLAY.into(),
            scenario: Some(json(&self.scenario.document)),
            points: self.points.clone(),
        };
        Some(Measurement { result, measured })
    }
}

/// Each repeat would say the same again.
fn add_new(findings: &mut Vec<Finding>, more: Vec<Finding>) {
    for finding in more {
        if !findings.iter().any(|old| (&old.code, &old.place) == (&finding.code, &finding.place)) {
            findings.push(finding);
        }
    }
}
