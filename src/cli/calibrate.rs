//! `rocelab calibrate`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::input::Changes;
use super::provenance::Origin;
use super::shards::{Slurm, SlurmArray};
use super::{ExitStatus, Failure, files, trials};
use crate::experiment::axis::Axis;
use crate::experiment::calibrate::{self, Options};
use crate::experiment::trial::Runner;
use crate::{Scenario, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The scenarios that the settings must suit, with any faults in them
    #[arg(required = true, num_args = 1..=64)]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    /// The most runs to make, the held-out ones included [default: 200 for each scenario]
    #[arg(long, value_name = "RUNS")]
    budget: Option<u64>,
    /// Seeds on which the search runs each point
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// Other seeds, for the before-and-after test
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u64).range(2..=1000))]
    held_out: u64,
    /// Search the NICs' DCQCN knobs too
    #[arg(long, conflicts_with = "vary")]
    dcqcn: bool,
    /// Search these keys and values in place of the usual knobs, written as for sweep; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    /// A condition that every run must meet; may be repeated [default: "totals.drops == 0" and "totals.paused_share <= 0.05"]
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// The result key to make best; rates are raised and all else is lowered [default: totals.tail_us]
    #[arg(long, value_name = "KEY")]
    objective: Option<String>,
    /// The seed of the search's own choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    search_seed: u64,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    slurm: Slurm,
}

pub(super) fn calibrate(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let scenarios = arguments
        .scenarios
        .iter()
        .map(|file| arguments.changes.load(file))
        .collect::<Result<Vec<_>, _>>()?;
    let options = Options {
        budget: arguments.budget.unwrap_or(200 * scenarios.len() as u64),
        seeds: arguments.seeds,
        held_out: arguments.held_out,
        search_seed: arguments.search_seed,
        with_dcqcn: arguments.dcqcn,
        axes: &Axis::parse_all(&arguments.vary)?,
        constraints: &arguments.constraint,
        objective: arguments.objective.as_deref(),
    };
    let name = |index: usize| {
        if scenarios.len() == 1 {
            "calibrated.json".into()
        } else {
            format!("calibrated-{}.json", index + 1)
        }
    };
    let written: Vec<PathBuf> = arguments
        .batch
        .out
        .iter()
        .flat_map(|out| (0..scenarios.len()).map(|index| out.join(name(index))))
        .collect();
    let names = Vec::from_iter((0..scenarios.len()).map(name).chain(["calibration.json".into()]));
    let mut folder = arguments
        .batch
        .folder(&Vec::from_iter(arguments.scenarios.iter().map(PathBuf::as_path)), &names)?;
    let farm = arguments.slurm.farm(&arguments.batch);
    let search = |runner: &Runner| {
        let Some(farm) = &farm else { return calibrate::calibrate(runner, &scenarios, &options) };
        let on_slurm =
            |batch: &[Scenario], seeds: &[u64]| trials::on_slurm(farm, runner, batch, seeds);
        calibrate::calibrate(
            &Runner { elsewhere: Some(&on_slurm), ..*runner },
            &scenarios,
            &options,
        )
    };
    let Some((calibration, changed)) = arguments.batch.run(search)? else {
        farm.inspect(|_| files::note("The same command goes on from here."));
        return Ok(ExitStatus::Failed);
    };
    if let Some(folder) = folder.as_mut().filter(|_| calibration.status.is_success()) {
        changed.iter().enumerate().try_for_each(|(index, scenario)| {
            folder.add_text(name(index), &scenario.as_edited())
        })?;
    }
    let origin = Origin {
        scenarios: arguments.scenarios.iter().map(PathBuf::as_path).zip(&scenarios).collect(),
        seeds: [
            &calibration.search_seeds[..],
            &calibration.confirmation_seeds,
            &calibration.held_out_seeds,
        ]
        .concat(),
        totals: None,
    };
    arguments.batch.finish(
        folder,
        "calibration.json",
        &calibration,
        Some(origin.into()),
        || report::calibration(&calibration, &arguments.scenarios, &written),
    )?;
    farm.into_iter().for_each(SlurmArray::clear);
    Ok(ExitStatus::of(calibration.status.is_success()))
}
