//! What `replay` and `ramp --lab` have in common.

use std::path::Path;

use clap::Args;

use super::logbook::Logbook;
use super::{ExitStatus, Failure, files, interrupt};
use crate::Scenario;
use crate::analysis::count;
use crate::experiment::replay::{OnRepeatEnd, Options, Replay, Stop};
use crate::lab::Lab;
use crate::results::measured::{Measurement, Settings};

#[derive(Debug, Args)]
pub(super) struct Conduct {
    /// Runs to measure at each setting
    #[arg(long, value_name = "N", default_value_t = 5, requires = "lab", value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// Runs to make before those, and leave out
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

impl Conduct {
    fn replay<'a>(&self, scenario: &'a Scenario, lab: &'a Lab) -> Replay<'a> {
        let options = Options {
            repeats: self.repeats.into(),
            warm_ups: self.warm_up.into(),
            verify: self.verify,
            commands: self.allow_commands,
        };
        Replay {
            scenario,
            lab,
            options,
            interrupted: interrupt::flag(),
            say: &files::note,
            points: Vec::new(),
        }
    }

    pub fn rehearse(
        &self,
        scenario: &Scenario,
        lab: &Lab,
        list: &[Settings],
    ) -> Result<ExitStatus, Failure> {
        let lines = self.replay(scenario, lab).rehearse(list, true)?;
        files::print(&String::from_iter(
            lines.iter().map(|line| line.replace(char::is_control, "?") + "\n"),
        ))
        .map(|()| ExitStatus::Passed)
    }

    /// Does `work`, which begins with the settings in `list`, and keeps each repeat in `out`. Gives
    /// all that was measured, and what came of the work unless it was cut short.
    pub fn work<T>(
        &self,
        scenario: &Scenario,
        lab: &Lab,
        list: &[Settings],
        out: Option<&Path>,
        work: impl FnOnce(&mut Replay, &mut OnRepeatEnd) -> Result<T, Stop>,
    ) -> Result<(Option<Measurement>, Option<T>), Failure> {
        let mut replay = self.replay(scenario, lab);
        replay.rehearse(list, false)?;
        if !lab.collect.is_empty() && !self.allow_commands {
            files::note("warning: the lab's `collect` command runs only with --allow-commands");
        }
        let (logbook, done) = out.map(|out| Logbook::open(out, scenario)).transpose()?.unzip();
        replay.points = done.unwrap_or_default();
        let repeats = |replay: &Replay| replay.points.iter().map(|point| point.repeats.len()).sum();
        let before: usize = repeats(&replay);
        if before > 0 {
            files::note(&format!(
                "Resuming: --out has {} already. Name another folder to measure afresh.",
                count(repeats(&replay), "repeat")
            ));
        }
        let outcome = work(&mut replay, &mut |place, recording, so_far| {
            logbook
                .iter()
                .try_for_each(|logbook| logbook.add(place, recording, so_far))
                .map_err(Failure::into_error)
        });
        let measurement = replay.measurement(outcome.is_ok());
        logbook
            .iter()
            .zip(&measurement)
            .filter(|_| outcome.is_ok() || repeats(&replay) > before)
            .try_for_each(|(logbook, measurement)| logbook.close(measurement))?;
        match outcome {
            Ok(outcome) => return Ok((measurement, Some(outcome))),
            Err(Stop::Refused(error)) => return Err(error.into()),
            Err(Stop::Broken(error)) => files::note(&Failure::from(error).render()),
            Err(Stop::Interrupted) => files::note("Interrupted."),
        }
        let rest = if out.is_some() {
            "The same command goes on from here"
        } else {
            "With --out, a replay can be resumed"
        };
        files::note(&format!("Kept {}. {rest}.", count(repeats(&replay), "finished repeat")));
        Ok((measurement, None))
    }
}
