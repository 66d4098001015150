//! `rocelab calibrate`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::batch::Batch;
use super::dialect::DialectArguments;
use super::input::Changes;
use super::slurm::{SlurmArguments, SlurmArray};
use super::status::ExitStatus;
use super::{command_line, terminal, trials};
use crate::experiment::axis::Axis;
use crate::experiment::calibrate::{self, Options};
use crate::experiment::trial::Runner;
use crate::store::resume::progress::Progress;
use crate::store::{OutputKind, names};
use crate::{Error, Scenario, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The scenarios, faults included, in which the settings must work
    #[arg(required = true, num_args = 1..=64)]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    /// The most runs to make, including those on held-out seeds [default: 200 for each scenario]
    #[arg(long, value_name = "RUNS")]
    budget: Option<u64>,
    /// The number of seeds on which the search runs each point
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// The number of held-out seeds, on which the result is tested against the starting settings
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u64).range(2..=1000))]
    held_out: u64,
    /// Search the NICs' DCQCN parameters too
    #[arg(long, conflicts_with = "vary")]
    dcqcn: bool,
    /// Search these keys and values in place of the default ones, written as for sweep; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    /// A condition that every run must meet; may be repeated [default: "totals.drops == 0" and "totals.paused_share <= 0.05"]
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// The result key to optimise; rates are maximised and all else is minimised [default: totals.tail_us]
    #[arg(long, value_name = "KEY")]
    objective: Option<String>,
    /// The seed of the search's random choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    search_seed: u64,
    #[command(flatten)]
    dialect: DialectArguments,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    slurm: SlurmArguments,
}

pub(super) fn calibrate(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { changes, batch, .. } = arguments;
    let inputs = Vec::from_iter(arguments.scenarios.iter().map(PathBuf::as_path));
    let load = |file: &&Path| arguments.dialect.apply(changes.load(file)?);
    let mut scenarios = inputs.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    let axes = Axis::parse_all(&arguments.vary, &mut scenarios)?;
    let options = Options {
        budget: arguments.budget.unwrap_or(200 * scenarios.len() as u64),
        seeds: arguments.seeds,
        held_out: arguments.held_out,
        search_seed: arguments.search_seed,
        with_dcqcn: arguments.dcqcn,
        axes: &axes,
        constraints: &arguments.constraint,
        objective: arguments.objective.as_deref(),
        on_note: &|note| terminal::note(&format!("note: {}", terminal::sanitised(note))),
    };
    let scenario_names = names::calibrated_scenarios(scenarios.len());
    let mut folder = batch.folder_with(OutputKind::Calibration, scenario_names.clone())?;
    // The search depends on nothing but its runs, each of which is known by its whole scenario.
    let progress = folder.as_ref().map(|folder| Progress::open(folder, &(), &[]));
    let slurm = arguments.slurm.array(batch);
    let search = |runner: &Runner| {
        let Some(slurm) = &slurm else { return calibrate::calibrate(runner, &scenarios, &options) };
        let on_slurm = |candidates: &[Scenario], seeds: &[u64]| {
            trials::run_on_slurm(slurm, runner, candidates, seeds)
        };
        let runner = Runner { remote: Some(&on_slurm), ..*runner };
        calibrate::calibrate(&runner, &scenarios, &options)
    };
    let Some((calibration, calibrated)) = batch.resume(progress, search)? else {
        return Ok(ExitStatus::Failed);
    };
    if let Some(folder) = folder.as_mut().filter(|_| calibration.status.is_success()) {
        for (name, scenario) in scenario_names.iter().zip(&calibrated) {
            folder.add_text(name, &scenario.as_edited())?;
        }
    }
    let seeds = [
        &calibration.search_seeds[..],
        &calibration.confirmation_seeds,
        &calibration.held_out_seeds,
    ];
    let originals = Vec::from_iter(inputs.into_iter().zip(&scenarios));
    let provenance = command_line::provenance(&originals, seeds.concat(), None);
    let written = Vec::from_iter(
        batch.out.iter().flat_map(|out| scenario_names.iter().map(|name| out.join(name))),
    );
    batch.finish(folder, &calibration, Some(provenance), || {
        report::calibration(&calibration, &arguments.scenarios, &written)
    })?;
    slurm.into_iter().for_each(SlurmArray::clean_up);
    Ok(ExitStatus::of(calibration.status.is_success()))
}
