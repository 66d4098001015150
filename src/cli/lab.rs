//! What `replay` and `ramp --lab` have in common.

use std::path::Path;

use clap::Args;

use super::status::ExitStatus;
use super::{interrupt, terminal};
use crate::analysis::count;
use crate::experiment::replay::{OnRepeatEnd, Options, Replay, ReplayError};
use crate::lab::Lab;
use crate::results::measured::{ChangedKeys, Measurement};
use crate::store::resume::replay::ReplayFolder;
use crate::{Error, Scenario};

#[derive(Debug, Args)]
pub(super) struct ReplayArguments {
    /// The number of measured runs at each setting
    #[arg(long, value_name = "N", default_value_t = 5, requires = "lab", value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// The number of unmeasured runs before the repeats
    #[arg(long, value_name = "N", default_value_t = 1, requires = "lab")]
    warm_up: u8,
    /// Number every work request, and check order, counts and bytes; this costs speed
    #[arg(long, requires = "lab")]
    verify: bool,
    /// Let the lab file's own apply, restore and collect commands run
    #[arg(long, requires = "lab")]
    allow_commands: bool,
    /// Print what would be run, and run nothing
    #[arg(long, requires = "lab")]
    pub dry_run: bool,
}

/// How far a replay got.
pub(super) struct Replayed<T> {
    /// All that was measured, by this command and by those that it resumed.
    pub measurement: Option<Measurement>,
    /// What the work returned, unless it was cut short.
    pub outcome: Option<T>,
}

impl ReplayArguments {
    fn replay<'a>(&self, scenario: &'a Scenario, lab: &'a Lab) -> Replay<'a> {
        let options = Options {
            repeats: self.repeats.into(),
            warm_ups: self.warm_up.into(),
            verify: self.verify,
            allow_commands: self.allow_commands,
        };
        Replay {
            scenario,
            lab,
            options,
            interrupted: interrupt::flag(),
            on_message: &terminal::note,
            points: Vec::new(),
        }
    }

    /// `--dry-run`: prints the commands that a replay of `settings` would run.
    pub fn print_commands(
        &self,
        scenario: &Scenario,
        lab: &Lab,
        settings: &[ChangedKeys],
    ) -> Result<ExitStatus, Error> {
        let scenario = &for_real_nics(scenario)?;
        let lines = self.replay(scenario, lab).check_settings(settings, true)?;
        terminal::print(&String::from_iter(
            lines.iter().map(|line| terminal::sanitised(line) + "\n"),
        ))?;
        Ok(ExitStatus::Passed)
    }

    /// Checks the `settings` that `work` begins with, then does it, and stores each repeat in `out`.
    pub fn run<T>(
        &self,
        scenario: &Scenario,
        lab: &Lab,
        settings: &[ChangedKeys],
        out: Option<&Path>,
        force: bool,
        work: impl FnOnce(&mut Replay, &mut OnRepeatEnd) -> Result<T, ReplayError>,
    ) -> Result<Replayed<T>, Error> {
        let scenario = &for_real_nics(scenario)?;
        let mut replay = self.replay(scenario, lab);
        replay.check_settings(settings, false)?;
        if !lab.collect.is_empty() && !self.allow_commands {
            terminal::note("warning: the lab's `collect` command runs only with --allow-commands");
        }
        let (mut folder, done) =
            out.map(|out| ReplayFolder::open(out, scenario, force)).transpose()?.unzip();
        replay.points = done.unwrap_or_default();
        let resumed = repeat_count(&replay);
        if resumed > 0 {
            terminal::note(&format!(
                "Resuming: --out has {} already. Name another folder to measure afresh.",
                count(resumed, "repeat")
            ));
        }
        let outcome = work(&mut replay, &mut |numbers, recording, so_far| {
            folder.as_mut().map_or(Ok(()), |folder| folder.add_repeat(numbers, recording, so_far))
        });
        let measurement = replay.measurement(outcome.is_ok());
        if let Some(folder) = &mut folder
            && let Some(measurement) = &measurement
            && (outcome.is_ok() || repeat_count(&replay) > resumed)
        {
            folder.finish(measurement)?;
        }
        match outcome {
            Ok(outcome) => return Ok(Replayed { measurement, outcome: Some(outcome) }),
            Err(ReplayError::Refused(error)) => return Err(error),
            Err(ReplayError::Failed(error)) => terminal::show_error(&error),
            Err(ReplayError::Interrupted) => terminal::note("Interrupted."),
        }
        let kept = count(repeat_count(&replay), "finished repeat");
        let advice = if out.is_some() {
            terminal::CAN_RESUME
        } else {
            "With --out, a replay can be resumed."
        };
        terminal::note(&format!("Kept {kept}. {advice}"));
        Ok(Replayed { measurement, outcome: None })
    }
}

fn for_real_nics(scenario: &Scenario) -> Result<Scenario, Error> {
    if !scenario.document.fast.is_off() {
        terminal::note("note: `fast` is for simulations, and a replay sends all of the traffic");
    }
    scenario.without_fast()
}

fn repeat_count(replay: &Replay) -> usize {
    replay.points.iter().map(|point| point.repeats.len()).sum()
}
