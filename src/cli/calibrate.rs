//! `rocelab calibrate`.

use std::path::{Path, PathBuf};
use std::time::Duration;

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
use crate::scenario::values::Fraction;
use crate::store::resume::progress::Progress;
use crate::store::{OutputKind, names};
use crate::units::{Time, UnitError};
use crate::{Error, Scenario, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The scenarios, faults included, in which the settings must work
    #[arg(required = true, num_args = 1..=64)]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    /// The most runs to make with the assumed values, including those on held-out seeds; doubts and the stress test take further runs [default: 200 for each scenario, or 400 with --dcqcn; 25 or 35 if a run takes over 5 s]
    #[arg(long, value_name = "RUNS")]
    budget: Option<u64>,
    /// End in about this time, as in 10min, by making fewer runs if need be
    #[arg(long, value_name = "TIME")]
    time: Option<Time>,
    /// The number of seeds on which the search runs each point [default: 2, or 1 if a run takes over 5 s]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: Option<u64>,
    /// The number of held-out seeds, on which the result is tested against the starting settings [default: 8, or 3 if a run takes over 5 s]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(2..=1000))]
    held_out: Option<u64>,
    /// Search the NICs' DCQCN parameters too
    #[arg(long, conflicts_with = "vary")]
    dcqcn: bool,
    /// Search these keys and values in place of the default ones, written as for sweep; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    /// A condition that every run must meet; may be repeated [default: "totals.drops == 0" and "totals.busy_paused_share <= 0.05"]
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// The result key to optimise, or several as KEY:WEIGHT,KEY:WEIGHT; rates are maximised and all else is minimised [default: the scenario's `objective`, or totals.tail_us]
    #[arg(long, value_name = "KEY")]
    objective: Option<String>,
    /// How much worse any workload's tail may get, or `off`
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = parse_margin)]
    tail_margin: Margin,
    /// Exit 1 unless the verdict holds whatever the values that are only assumed and on every seed tried, and recommend a change that brings only that
    #[arg(long)]
    robust: bool,
    /// Take the assumed values as true and skip the stress test, so that no run is outside the budget
    #[arg(long, conflicts_with = "robust")]
    no_doubts: bool,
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

#[derive(Debug, Clone, Copy)]
struct Margin(Option<f64>);

fn parse_margin(text: &str) -> Result<Margin, UnitError> {
    match text.eq_ignore_ascii_case("off") {
        true => Ok(Margin(None)),
        false => text.parse().map(|Fraction(share)| Margin(Some(share))),
    }
}

pub(super) fn calibrate(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { changes, batch, .. } = arguments;
    let inputs = Vec::from_iter(arguments.scenarios.iter().map(PathBuf::as_path));
    let load = |file: &&Path| arguments.dialect.apply(changes.load(file)?);
    let mut scenarios = inputs.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    let axes = Axis::parse_all(&arguments.vary, &mut scenarios)?;
    let options = Options {
        budget: arguments.budget,
        seeds: arguments.seeds,
        held_out: arguments.held_out,
        search_seed: arguments.search_seed,
        time: arguments.time.map(|time| Duration::from_secs_f64(time.as_us() / 1e6)),
        with_dcqcn: arguments.dcqcn,
        with_doubts: !arguments.no_doubts,
        must_be_robust: arguments.robust,
        may_choose_fast: true,
        tail_margin: arguments.tail_margin.0,
        axes: &axes,
        constraints: &arguments.constraint,
        objective: arguments.objective.as_deref(),
        on_note: Some(&|note| terminal::note(&format!("note: {}", terminal::sanitised(note)))),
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
    let is_sure =
        !arguments.robust || calibration.robust == Some(true) && !calibration.has_rare_failure();
    Ok(ExitStatus::of(calibration.status.is_success() && is_sure))
}
