//! `rocelab ramp`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::input::Input;
use super::provenance::Origin;
use super::{ExitStatus, Failure, lab};
use crate::experiment::axis::Axis;
use crate::experiment::ramp::{self, Intensity, Options};
use crate::experiment::replay::ramp::{climb, ladder};
use crate::lab::Lab;
use crate::report;
use crate::units::Bytes;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The workload to raise [default: the first that has a load, or else a fan-in, or else a size]
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// What to raise: load, fan_in or size
    #[arg(long, value_name = "WHAT", conflicts_with = "vary")]
    by: Option<Intensity>,
    /// Raise any key over a range, as in incast.size=10KB..10MB:8:log
    #[arg(long, value_name = "PATH=RANGE")]
    vary: Option<String>,
    /// Leave the other workloads out, so that the onsets are this one's own
    #[arg(long)]
    alone: bool,
    /// Seeds to find each onset on
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// A queue has built once it is deeper than this
    #[arg(long, value_name = "SIZE", default_value = "32KiB")]
    queue: Bytes,
    /// Climb the same ramp on the real NICs of this lab file too
    #[arg(long, value_name = "FILE")]
    lab: Option<PathBuf>,
    #[command(flatten)]
    conduct: lab::Conduct,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn ramp(
    Arguments { input, workload, by, vary, alone, seeds, queue, lab, conduct, batch }: &Arguments,
) -> Result<ExitStatus, Failure> {
    let scenario = input.load()?;
    let axis = Axis::parse_all(vary.as_slice())?.pop();
    let lab = lab.as_deref().map(Lab::read).transpose()?;
    let options = Options {
        workload: workload.as_deref(),
        by: *by,
        alone: *alone,
        axis,
        seeds: *seeds,
        queue: *queue,
    };
    let mut folder =
        batch.folder(&[&input.scenario], &["ramp.json", "ramp.csv", "scenario.resolved.json"])?;
    let Some((mut ramp, raised)) = batch.run(|runner| ramp::ramp(runner, &scenario, &options))?
    else {
        return Ok(ExitStatus::Failed);
    };
    if let Some(lab) = &lab {
        let ladder = ladder(&ramp);
        let out = batch.out.as_ref().map(|out| out.join("lab"));
        if conduct.dry_run {
            return conduct.rehearse(&raised, lab, &ladder);
        }
        ramp.measured_onsets = conduct
            .work(&raised, lab, &ladder, out.as_deref(), |replay, keep| climb(replay, &ramp, keep))?
            .1;
    }
    if let Some(folder) = &mut folder {
        folder.add_text("scenario.resolved.json", &scenario.to_json())?;
        folder.add("ramp.csv", |file| report::ramp_table(&ramp, file))?;
    }
    let origin = Origin {
        scenarios: vec![(&input.scenario, &scenario)],
        seeds: ramp.seeds.clone(),
        totals: None,
    };
    batch.finish(folder, "ramp.json", &ramp, Some(origin.into()), || report::ramp(&ramp))?;
    Ok(ExitStatus::of(lab.is_some() == ramp.measured_onsets.is_some()))
}
