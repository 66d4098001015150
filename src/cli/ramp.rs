//! `rocelab ramp`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::command_line;
use super::input::Input;
use super::lab::ReplayArguments;
use super::status::ExitStatus;
use crate::experiment::axis::Axis;
use crate::experiment::ramp::{self, Intensity, Options};
use crate::experiment::replay::ramp::{measure_onsets, step_settings};
use crate::lab::Lab;
use crate::store::{Claim, OutputFolder, OutputKind, names};
use crate::units::Bytes;
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The workload to ramp up [default: the first that has a load, or else a fan-in, or else a size]
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// What to raise: load, fan_in or size
    #[arg(long, value_name = "WHAT", conflicts_with = "vary")]
    by: Option<Intensity>,
    /// Raise any key over a range, as in incast.size=10KB..10MB:8:log
    #[arg(long, value_name = "PATH=RANGE")]
    vary: Option<String>,
    /// Run the ramped workload alone, so that no other workload causes an onset
    #[arg(long)]
    alone: bool,
    /// The number of seeds on which to find each onset
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// The depth above which a queue counts as having built up
    #[arg(long, value_name = "SIZE", default_value = "32KiB")]
    queue: Bytes,
    /// Run the same ramp on the real NICs of this lab file too
    #[arg(long, value_name = "FILE")]
    lab: Option<PathBuf>,
    #[command(flatten)]
    replay: ReplayArguments,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn ramp(
    Arguments { input, workload, by, vary, alone, seeds, queue, lab, replay, batch }: &Arguments,
) -> Result<ExitStatus, Error> {
    let mut scenario = input.load()?;
    let axis = Axis::parse_all(vary.as_slice(), std::slice::from_mut(&mut scenario))?.pop();
    let lab = lab.as_deref().map(Lab::read).transpose()?;
    let options = Options {
        workload: workload.as_deref(),
        by: *by,
        alone: *alone,
        axis,
        seeds: *seeds,
        queue: *queue,
    };
    let mut folder = batch.folder(OutputKind::Ramp)?;
    let replays = lab.is_some() && !replay.dry_run;
    let out = batch.out.as_ref().filter(|_| replays).map(|out| out.join(names::RAMP_REPLAY));
    if let Some(out) = &out {
        // The replay's folder is refused before the simulation, if it is to be.
        OutputFolder::open(out, Claim::new(OutputKind::Replay, batch.force))?;
    }
    let Some((mut ramp, ramped)) = batch.run(|runner| ramp::ramp(runner, &scenario, &options))?
    else {
        return Ok(ExitStatus::Failed);
    };
    if let Some(lab) = &lab {
        let steps = step_settings(&ramp);
        if replay.dry_run {
            return replay.print_commands(&ramped, lab, &steps);
        }
        ramp.measured_onsets = replay
            .run(&ramped, lab, &steps, out.as_deref(), batch.force, |replay, on_repeat_end| {
                measure_onsets(replay, &ramp, on_repeat_end)
            })?
            .outcome;
    }
    if let Some(folder) = &mut folder {
        folder.add_text(names::RESOLVED_SCENARIO, &scenario.to_json())?;
        folder.add(names::RAMP_TABLE, |file| report::ramp_csv(&ramp, file))?;
    }
    let provenance =
        command_line::provenance(&[(&input.scenario, &scenario)], ramp.seeds.clone(), None);
    batch.finish(folder, &ramp, Some(provenance), || report::ramp(&ramp))?;
    Ok(ExitStatus::of(lab.is_some() == ramp.measured_onsets.is_some()))
}
