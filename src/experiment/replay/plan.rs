//! One setting of a replay, checked and laid out on the lab's hosts.

use crate::lab::coordinator::{self, shell_quoted};
use crate::lab::{Lab, QpLayout};
use crate::results::measured::{ChangedKeys, settings_label};
use crate::{Error, Scenario};

/// The most repeats over all settings. `result.json` holds them all, and is rewritten after each.
pub(crate) const MAX_REPEATS: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    pub repeats: usize,
    pub warm_ups: usize,
    /// Whether receivers check every byte.
    pub verify: bool,
    /// Whether the lab's own commands may be run.
    pub allow_commands: bool,
}

/// One setting that is ready to measure.
pub(super) struct SettingPlan {
    pub scenario: Scenario,
    pub layout: QpLayout,
    /// Describes how the repeats are measured. A resumed replay must have the same.
    pub setup: String,
    /// Whether the lab's `apply` and `restore` commands are needed.
    pub changes_devices: bool,
}

impl SettingPlan {
    pub fn new(
        base: &Scenario,
        settings: &ChangedKeys,
        lab: &Lab,
        options: Options,
    ) -> Result<Self, Error> {
        let scenario = base.with_settings(settings)?;
        if !scenario.document.fast.is_off() {
            let cause = "a replay sends all of the traffic, and cannot skip any";
            return Err(Error::new("fast", cause, "leave it out of the settings"));
        }
        let layout = QpLayout::new(&scenario.document, lab.buffer, options.verify)
            .map_err(|error| scenario.locate(error))?;
        if options.verify && scenario.document.stop.is_some() {
            return Err(scenario.locate(Error::new(
                "stop",
                "a run that is cut short cannot be verified",
                "remove `stop`, or leave out --verify",
            )));
        }
        let old = &base.document;
        let new = &scenario.document;
        let changes_devices = (&old.switch, &old.nic, &old.overrides, &old.routing, &old.topology)
            != (&new.switch, &new.nic, &new.overrides, &new.routing, &new.topology);
        if changes_devices && lab.apply.is_empty() {
            return Err(Error::new(
                "",
                format!(
                    "{} changes devices, and rocelab never does that itself",
                    settings_label(settings)
                ),
                "give your own `apply` and `restore` commands in the lab file",
            ));
        }
        Ok(Self { scenario, setup: lab.setup(&layout)?, layout, changes_devices })
    }

    /// The lines that `--dry-run` prints for setting `number`: every command, in order.
    pub fn describe(
        &self,
        number: usize,
        settings: &ChangedKeys,
        lab: &Lab,
        options: Options,
    ) -> Result<Vec<String>, Error> {
        let caveat = if options.allow_commands { "" } else { "  # only with --allow-commands" };
        let lab_command = |name, words: &[String], runs: bool| {
            (runs && !words.is_empty())
                .then(|| format!("  {name}: {}{caveat}", shell_quoted(words)))
        };
        let mut lines = vec![format!(
            "Setting {number}: {}; {} to warm up and {} to measure",
            settings_label(settings),
            options.warm_ups,
            options.repeats
        )];
        lines.extend(lab_command("apply", &lab.apply, self.changes_devices));
        lines.extend(
            coordinator::agent_commands(lab, &self.layout)?
                .iter()
                .map(|[host, devices, command]| format!("  {host} on {devices}: {command}")),
        );
        lines.extend(lab_command("collect", &lab.collect, true));
        lines.extend(lab_command("restore", &lab.restore, self.changes_devices));
        Ok(lines)
    }
}
